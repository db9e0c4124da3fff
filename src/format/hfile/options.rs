//! How a file is laid out, and which family settings decide that.

use super::{BloomType, Encoding, compression};
use crate::format::codec::Codec;
use crate::model::FamilySchema;

/// The limit that HBase sets when a table is created.
const MAX_BLOCK_SIZE: i64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub compression: Option<Codec>,
    pub encoding: Encoding,
    pub bloom: Option<BloomType>,
    /// A data block is closed once its cells take this much without encoding.
    pub block_size: usize,
    pub index_block_size: usize,
    pub skips_minor_compactions: bool,
}

/// HBase's defaults for a family.
impl Default for Options {
    fn default() -> Options {
        Options {
            compression: None,
            encoding: Encoding::None,
            bloom: Some(BloomType::Row),
            block_size: 64 << 10,
            index_block_size: 128 << 10,
            skips_minor_compactions: false,
        }
    }
}

impl Options {
    /// Follows the family where possible, and returns a sentence for each departure. A server takes codec and encoding
    /// from the file, and its next compaction applies the family's own. `zstd` is the form that the cluster reads, if known.
    pub fn of(family: &FamilySchema, zstd: Option<Codec>) -> (Options, Vec<String>) {
        let (settings, mut options, mut departures) = (&family.settings, Options::default(), Vec::new());
        let name_of = |setting| settings.get(setting).map(|name| name.trim().to_ascii_uppercase());
        if let Some(name) = name_of("COMPRESSION") {
            options.compression = compression::named(&name, zstd).unwrap_or_else(|| {
                departures.push(match &*name {
                    "ZSTD" => "GZ is written in place of ZSTD, which has two forms: hbase.io.compress.zstd.codec in \
                               the configuration folder tells which one the cluster reads"
                        .to_owned(),
                    _ => format!("GZ is written in place of {name:?}, which hferry cannot write"),
                });
                Some(Codec::Gzip)
            });
        }
        if let Some(name) = name_of("DATA_BLOCK_ENCODING") {
            options.encoding = Encoding::named(name.as_bytes()).unwrap_or_else(|| {
                departures.push(format!("no encoding is written in place of {name:?}, which hferry cannot write"));
                Encoding::None
            });
        }
        let prefix =
            settings.number("RowPrefixBloomFilter.prefix_length").filter(|length| (1..=32767).contains(length));
        options.bloom = match name_of("BLOOMFILTER").as_deref() {
            None | Some("ROW") => Some(BloomType::Row),
            Some("ROWCOL") => Some(BloomType::RowColumn),
            Some("ROWPREFIX_FIXED_LENGTH") => prefix.map(|length| BloomType::RowPrefix(length as usize)),
            Some(_) => None,
        };
        if let Some(size) = settings.number("BLOCKSIZE") {
            options.block_size = size.clamp(1, MAX_BLOCK_SIZE) as usize;
        }
        (options, departures)
    }
}
