//! The names and numbers that HBase gives its codecs.

use anyhow::{Result, bail};

use crate::format::codec::Codec;

/// In the order of their numbers. The inner `None` is no compression; the outer one a codec that we lack.
const ALGORITHMS: [(&str, Option<Option<Codec>>); 9] = [
    ("LZO", None),
    ("GZ", Some(Some(Codec::Gzip))),
    ("NONE", Some(None)),
    ("SNAPPY", Some(Some(Codec::Snappy))),
    ("LZ4", Some(Some(Codec::Lz4))),
    ("BZIP2", Some(Some(Codec::Bzip2))),
    ("ZSTD", Some(Some(Codec::Zstd))),
    ("LZMA", None),
    ("BROTLI", None),
];

pub fn named(name: &str, zstd: Option<Codec>) -> Option<Option<Codec>> {
    match ALGORITHMS.iter().find(|(known, _)| *known == name)?.1? {
        Some(Codec::Zstd) => zstd.map(Some),
        codec => Some(codec),
    }
}

pub fn number_of(codec: Option<Codec>) -> u32 {
    let codec = codec.map(|codec| if codec == Codec::FramedZstd { Codec::Zstd } else { codec });
    ALGORITHMS.iter().take_while(|(_, known)| *known != Some(codec)).count() as u32
}

pub fn name_of(codec: Option<Codec>) -> &'static str {
    ALGORITHMS.get(number_of(codec) as usize).map_or("", |(name, _)| name)
}

/// The two forms of ZSTD share a number, so the start of any compressed block must tell them apart.
pub fn numbered(number: u32, payload: &[u8]) -> Result<Option<Codec>> {
    match ALGORITHMS.get(number as usize) {
        Some((_, Some(Some(Codec::Zstd)))) if !payload.starts_with(b"\x28\xB5\x2F\xFD") => Ok(Some(Codec::FramedZstd)),
        Some((_, Some(codec))) => Ok(*codec),
        Some((name, None)) => bail!("it is compressed with {name}, which hferry cannot read"),
        None => Err(damaged!("its trailer names the unknown codec {number}")),
    }
}
