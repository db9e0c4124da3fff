//! Hadoop's block framing, which surrounds raw snappy, LZ4 and HBase's zstd.
//!
//! ```text
//! stream: group... [i32 0]
//! group:  i32 raw length | chunk..., until they have given that length
//! chunk:  i32 compressed length | data
//! ```

use std::io::{self, BufRead};

use anyhow::Result;

use super::{Codec, undecodable};
use crate::format::pieces::{read_u32, with_bytes};

/// Java decodes into fixed buffers, which by default hold a chunk of at most 218,422 raw bytes.
const WRITTEN_CHUNK: usize = 208 << 10;
/// The size of those buffers.
const USUAL_CHUNK: usize = 256 << 10;
const MAX_CHUNK: usize = 64 << 20;

/// Writes groups of one chunk each. `compress` appends a chunk's data.
pub fn write(
    raw: &[u8],
    output: &mut Vec<u8>,
    mut compress: impl FnMut(&[u8], &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    if raw.is_empty() {
        output.extend([0; 4]);
    }
    for chunk in raw.chunks(WRITTEN_CHUNK) {
        output.extend((chunk.len() as u32).to_be_bytes());
        output.extend([0; 4]);
        let start = output.len();
        compress(chunk, output)?;
        let length = (output.len() - start) as u32;
        output[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

/// Decodes a framed stream chunk by chunk.
pub struct Unframer {
    engine: Engine,
    /// Raw bytes that the current group has yet to give.
    owed: usize,
    ended: bool,
    /// A chunk that does not lie whole in the input's buffer.
    gathered: Vec<u8>,
}

enum Engine {
    Snappy,
    Lz4,
    Zstd(zstd::bulk::Decompressor<'static>),
}

impl Unframer {
    /// `None` if the codec has no framing.
    pub fn new(codec: Codec) -> Option<Unframer> {
        let engine = match codec {
            Codec::Snappy => Engine::Snappy,
            Codec::Lz4 => Engine::Lz4,
            Codec::FramedZstd => Engine::Zstd(Default::default()),
            _ => return None,
        };
        Some(Unframer { engine, owed: 0, ended: false, gathered: Vec::new() })
    }

    pub fn restart(&mut self) {
        (self.owed, self.ended) = (0, false);
    }

    /// Decodes the next chunk into `output` from `at`, growing it if need be. Returns its length, or 0 at the end.
    pub fn next(&mut self, input: &mut impl BufRead, output: &mut Vec<u8>, at: usize) -> io::Result<usize> {
        while self.owed == 0 {
            if input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.owed = read_u32(input)? as usize;
            if self.ended && self.owed > 0 {
                return Err(undecodable("data follows the end of the stream"));
            }
            self.ended = self.owed == 0;
        }
        let length = read_u32(input)? as usize;
        if length > MAX_CHUNK {
            return Err(undecodable(format_args!("a chunk of {length} bytes is over the limit of {MAX_CHUNK}")));
        }
        let most = self.owed.min(MAX_CHUNK);
        let decoded = with_bytes(input, length, &mut self.gathered, |chunk| {
            // A chunk need not state its raw size, and its group may be huge: start small and try again.
            let mut room = most.min(USUAL_CHUNK.max(output.len() - at));
            loop {
                output.resize(output.len().max(at + room), 0);
                match self.engine.decode(chunk, &mut output[at..at + room]) {
                    Ok(0) => return Err(undecodable("a chunk is empty")),
                    Err(_) if room < most => room = most.min(room * 4),
                    decoded => return decoded,
                }
            }
        })?;
        self.owed -= decoded;
        Ok(decoded)
    }
}

impl Engine {
    fn decode(&mut self, chunk: &[u8], room: &mut [u8]) -> io::Result<usize> {
        match self {
            Engine::Snappy => snap::raw::Decoder::new().decompress(chunk, room).map_err(undecodable),
            Engine::Lz4 => lz4_flex::block::decompress_into(chunk, room).map_err(undecodable),
            Engine::Zstd(zstd) => zstd.decompress_to_buffer(chunk, room).map_err(undecodable),
        }
    }
}
