//! Compression of whole blocks.

use std::io::Write;

use anyhow::Result;
use libdeflater::CompressionLvl;

use super::{Codec, framing};

/// Level 1 of deflate and of zstd is within 4% of the default level's size, in two thirds of the time or less.
const LEVEL: i32 = 1;

/// Keeps its tables between blocks.
pub struct Compressor(Engine);

enum Engine {
    Zlib(libdeflater::Compressor),
    Gzip(libdeflater::Compressor),
    Snappy(Box<snap::raw::Encoder>),
    Lz4(Box<lz4_flex::block::CompressTable>),
    Zstd(zstd::zstd_safe::CCtx<'static>),
    FramedZstd(zstd::zstd_safe::CCtx<'static>),
    Bzip2,
}

impl Compressor {
    pub fn new(codec: Codec) -> Compressor {
        let deflate = || libdeflater::Compressor::new(CompressionLvl::new(LEVEL).unwrap_or_default());
        Compressor(match codec {
            Codec::Zlib => Engine::Zlib(deflate()),
            Codec::Gzip => Engine::Gzip(deflate()),
            Codec::Snappy => Engine::Snappy(Box::new(snap::raw::Encoder::new())),
            Codec::Lz4 => Engine::Lz4(Box::new(lz4_flex::block::CompressTable::large())),
            Codec::Zstd => Engine::Zstd(Default::default()),
            Codec::FramedZstd => Engine::FramedZstd(Default::default()),
            Codec::Bzip2 => Engine::Bzip2,
        })
    }

    /// Appends one complete stream to `output`.
    pub fn compress(&mut self, raw: &[u8], output: &mut Vec<u8>) -> Result<()> {
        match &mut self.0 {
            Engine::Zlib(zlib) => {
                append(output, zlib.zlib_compress_bound(raw.len()), |room| Ok(zlib.zlib_compress(raw, room)?))
            }
            Engine::Gzip(gzip) => {
                append(output, gzip.gzip_compress_bound(raw.len()), |room| Ok(gzip.gzip_compress(raw, room)?))
            }
            Engine::Snappy(snappy) => framing::write(raw, output, |raw, output| {
                append(output, snap::raw::max_compress_len(raw.len()), |room| Ok(snappy.compress(raw, room)?))
            }),
            Engine::Lz4(table) => framing::write(raw, output, |raw, output| {
                let bound = lz4_flex::block::get_maximum_output_size(raw.len());
                append(output, bound, |room| Ok(lz4_flex::block::compress_into_with_table(raw, room, table)?))
            }),
            Engine::Zstd(context) => zstd_frame(context, raw, output),
            Engine::FramedZstd(context) => framing::write(raw, output, |raw, output| zstd_frame(context, raw, output)),
            Engine::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(output, bzip2::Compression::best());
                encoder.write_all(raw)?;
                Ok(encoder.try_finish()?)
            }
        }
    }
}

fn zstd_frame(context: &mut zstd::zstd_safe::CCtx, raw: &[u8], output: &mut Vec<u8>) -> Result<()> {
    append(output, zstd::zstd_safe::compress_bound(raw.len()), |room| {
        context.compress(room, raw, LEVEL).map_err(|code| anyhow::anyhow!(zstd::zstd_safe::get_error_name(code)))
    })
}

/// Offers `fill` room at the end of `output`, and keeps as much as it says that it used.
fn append(output: &mut Vec<u8>, room: usize, fill: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<()> {
    let start = output.len();
    output.resize(start + room, 0);
    let used = fill(&mut output[start..])?;
    output.truncate(start + used);
    Ok(())
}
