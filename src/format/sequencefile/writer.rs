//! Writes plain and block-compressed SequenceFiles. The caller decides where the syncs go.

use std::io::Write;

use anyhow::Result;

use super::Header;
use crate::format::codec::{Codec, Compressor};
use crate::format::varint::write_hvint;

/// Plain records are passed on in pieces that fit in the processor's cache.
const PIECE: usize = 64 << 10;
/// From this size, bytes go to the output without a stop in the buffer.
const DIRECT: usize = 4 << 10;

pub struct Writer<W> {
    output: W,
    sync: Vec<u8>,
    /// Whole plain records, or the values of a block.
    buffer: Vec<u8>,
    block: Option<Block>,
    /// Whether a record was begun since the last sync.
    in_section: bool,
}

struct Block {
    compressor: Compressor,
    records: i64,
    key_lengths: Vec<u8>,
    keys: Vec<u8>,
    value_lengths: Vec<u8>,
    compressed: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Writes the header. `classes` are the key's and the value's.
    pub fn new(
        mut output: W,
        classes: [&str; 2],
        codec: Option<Codec>,
        metadata: &[(&str, &str)],
    ) -> Result<Writer<W>> {
        let header = Header::new(classes, codec, metadata);
        output.write_all(&header.encode())?;
        let block = codec.map(|codec| Block {
            compressor: Compressor::new(codec),
            records: 0,
            key_lengths: Vec::new(),
            keys: Vec::new(),
            value_lengths: Vec::new(),
            compressed: Vec::new(),
        });
        Ok(Writer { output, sync: header.sync(), buffer: Vec::new(), block, in_section: false })
    }

    /// Starts a record, after a sync if it is a section's first. `write_key` appends `key_length` bytes, and the
    /// caller then adds `value_length` bytes. Together they are under 2 GiB.
    #[inline]
    pub fn begin_record(
        &mut self,
        key_length: usize,
        value_length: usize,
        write_key: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        if !self.in_section {
            self.output.write_all(&self.sync)?;
            self.in_section = true;
        }
        if let Some(block) = &mut self.block {
            block.records += 1;
            write_hvint(key_length as i64, &mut block.key_lengths);
            write_hvint(value_length as i64, &mut block.value_lengths);
            write_key(&mut block.keys);
            return Ok(());
        }
        if self.buffer.len() >= PIECE {
            self.write_buffer()?;
        }
        let lengths = [key_length + value_length, key_length].map(|length| (length as u32).to_be_bytes());
        self.buffer.extend_from_slice(lengths.as_flattened());
        write_key(&mut self.buffer);
        Ok(())
    }

    /// Where small pieces of the value are appended.
    #[inline]
    pub fn value(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// Appends a piece of the value that may be large.
    #[inline]
    pub fn write_value(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.len() < DIRECT || self.block.is_some() {
            self.buffer.extend_from_slice(bytes);
            return Ok(());
        }
        self.write_buffer()?;
        Ok(self.output.write_all(bytes)?)
    }

    /// Passes on every record so far; the next one starts with a sync. A compressed section is one block.
    pub fn end_section(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.in_section) {
            return Ok(());
        }
        let Some(block) = &mut self.block else { return self.write_buffer() };
        let mut numbers = Vec::new();
        write_hvint(std::mem::take(&mut block.records), &mut numbers);
        for raw in [&mut block.key_lengths, &mut block.keys, &mut block.value_lengths, &mut self.buffer] {
            block.compressed.clear();
            block.compressor.compress(raw, &mut block.compressed)?;
            raw.clear();
            write_hvint(block.compressed.len() as i64, &mut numbers);
            self.output.write_all(&numbers)?;
            self.output.write_all(&block.compressed)?;
            numbers.clear();
        }
        Ok(())
    }

    fn write_buffer(&mut self) -> Result<()> {
        self.output.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    pub fn output(&self) -> &W {
        &self.output
    }

    pub fn output_mut(&mut self) -> &mut W {
        &mut self.output
    }

    pub fn finish(mut self) -> Result<W> {
        self.end_section()?;
        Ok(self.output)
    }
}
