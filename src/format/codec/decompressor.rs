//! Decompression of whole blocks whose raw size is known.

use std::io::{self, Read};

use anyhow::Result;

use super::framing::Unframer;
use super::{Codec, Decoder, undecodable};
use crate::format::MAX_BLOCK_BYTES;

/// Up to this size a block gets its memory at once. Above it, memory follows what the data really gives.
const TRUSTED_SIZE: usize = 4 << 20;

/// Keeps its tables between blocks.
pub struct Decompressor {
    codec: Codec,
    engine: Engine,
}

enum Engine {
    Zlib(libdeflater::Decompressor),
    Gzip(libdeflater::Decompressor),
    Zstd(zstd::bulk::Decompressor<'static>),
    Framed(Unframer),
    Streaming,
}

impl Decompressor {
    pub fn new(codec: Codec) -> Decompressor {
        let engine = match codec {
            Codec::Zlib => Engine::Zlib(libdeflater::Decompressor::new()),
            Codec::Gzip => Engine::Gzip(libdeflater::Decompressor::new()),
            Codec::Zstd => Engine::Zstd(Default::default()),
            _ => Unframer::new(codec).map_or(Engine::Streaming, Engine::Framed),
        };
        Decompressor { codec, engine }
    }

    /// Appends exactly `size` bytes to `output`. Data that gives more or fewer is damaged.
    pub fn decompress(&mut self, compressed: &[u8], size: usize, output: &mut Vec<u8>) -> Result<()> {
        if size > MAX_BLOCK_BYTES {
            return Err(damaged!("a block claims {size} bytes, over the limit of {MAX_BLOCK_BYTES}"));
        }
        if self.decode(compressed, size, output)? != size {
            return Err(damaged!("a block does not decompress to the {size} bytes that it claims"));
        }
        Ok(())
    }

    /// Stops soon after `size` bytes, and returns how many there were.
    fn decode(&mut self, mut compressed: &[u8], size: usize, output: &mut Vec<u8>) -> io::Result<usize> {
        let start = output.len();
        let mut at_once = |decode: &mut dyn FnMut(&mut [u8]) -> io::Result<usize>| {
            output.resize(start + size, 0);
            decode(&mut output[start..])
        };
        match (&mut self.engine, size <= TRUSTED_SIZE) {
            (Engine::Zlib(zlib), true) => {
                at_once(&mut |room| zlib.zlib_decompress(compressed, room).map_err(undecodable))
            }
            (Engine::Gzip(gzip), true) => {
                at_once(&mut |room| gzip.gzip_decompress(compressed, room).map_err(undecodable))
            }
            (Engine::Zstd(zstd), true) => {
                at_once(&mut |room| zstd.decompress_to_buffer(compressed, room).map_err(undecodable))
            }
            (Engine::Framed(unframer), _) => {
                unframer.restart();
                let mut length = 0;
                while length <= size {
                    match unframer.next(&mut compressed, output, start + length)? {
                        0 => break,
                        more => length += more,
                    }
                }
                output.truncate(start + length);
                Ok(length)
            }
            _ => Decoder::new(self.codec, compressed)?.take(size as u64 + 1).read_to_end(output),
        }
    }
}
