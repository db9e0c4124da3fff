//! The four compressed buffers of a block, decoded side by side.

use std::io::BufRead;

use anyhow::Result;

use crate::format::codec::{Codec, Decoder};
use crate::format::pieces::read_count;
use crate::storage::Stream;

pub struct Block {
    key_lengths: Decoder<Stream>,
    pub keys: Decoder<Stream>,
    value_lengths: Decoder<Stream>,
    pub values: Decoder<Stream>,
    records_left: usize,
}

impl Block {
    /// One without records, over an empty input.
    pub fn new(codec: Codec, nothing: &Stream) -> Result<Block> {
        let decoder = || Decoder::new(codec, nothing.clone());
        Ok(Block {
            key_lengths: decoder()?,
            keys: decoder()?,
            value_lengths: decoder()?,
            values: decoder()?,
            records_left: 0,
        })
    }

    fn buffers(&mut self) -> [&mut Decoder<Stream>; 4] {
        [&mut self.key_lengths, &mut self.keys, &mut self.value_lengths, &mut self.values]
    }

    /// Takes the next block off the input.
    pub fn load(&mut self, input: &mut Stream) -> Result<()> {
        self.records_left = read_count(input)?;
        for buffer in self.buffers() {
            let size = read_count(input)?;
            buffer.restart(input.split_to(size as u64)?);
        }
        Ok(())
    }

    /// The lengths of the next key and value.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(usize, usize)>> {
        if self.records_left > 0 {
            self.records_left -= 1;
            return Ok(Some((read_count(&mut self.key_lengths)?, read_count(&mut self.value_lengths)?)));
        }
        // Reading to the end also checks the checksums of the codecs that have one.
        for buffer in self.buffers() {
            if !buffer.fill_buf()?.is_empty() {
                return Err(damaged!("a block holds more than its count of records"));
            }
        }
        Ok(None)
    }
}
