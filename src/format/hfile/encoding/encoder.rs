//! Fills one data block after another.

use std::ops::Range;

use super::{Encoding, diff, prefix};
use crate::format::varint;
use crate::model::{Cell, CellKey};

/// How a key follows the one before it.
#[derive(Clone, Copy)]
pub struct Step {
    /// The leading bytes that are equal, up to the timestamp.
    pub shared: usize,
    pub new_row: bool,
    pub new_column: bool,
}

/// The cell before, in the same block.
#[derive(Clone)]
pub(super) struct Previous<'a> {
    pub key: CellKey<'a>,
    /// Where in the block its value is.
    pub value: Range<usize>,
    pub step: Step,
}

pub struct Encoder {
    encoding: Encoding,
    block: Vec<u8>,
    plain_size: usize,
    last_value: Range<usize>,
    row_starts: Vec<[u8; 4]>,
}

impl Encoder {
    pub fn new(encoding: Encoding) -> Encoder {
        Encoder { encoding, block: Vec::new(), plain_size: 0, last_value: 0..0, row_starts: Vec::new() }
    }

    /// What the cells of the open block would take without encoding.
    #[inline]
    pub fn plain_size(&self) -> usize {
        self.plain_size
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell, last: CellKey, step: Step) {
        let (is_first, tags) = (self.plain_size == 0, cell.tag_bytes());
        if is_first {
            self.start();
        }
        let out = &mut self.block;
        if self.encoding.is_delta() {
            let previous = (!is_first).then(|| Previous { key: last, value: self.last_value.clone(), step });
            let needs_value = match self.encoding {
                Encoding::Prefix => prefix::put_key(out, cell, previous),
                Encoding::Diff => diff::put_key(out, cell, previous),
                _ => diff::put_fast_key(out, cell, previous),
            };
            if needs_value {
                self.last_value = out.len()..out.len() + cell.value().len();
                out.extend_from_slice(cell.value());
            }
            varint::write_uvint(tags.len() as u64, out);
        } else {
            if self.encoding == Encoding::RowIndex && (is_first || step.new_row) {
                self.row_starts.push((self.plain_size as u32).to_be_bytes());
            }
            out.extend_from_slice(cell.key_value());
            out.extend_from_slice(&(tags.len() as u16).to_be_bytes());
        }
        if !tags.is_empty() {
            out.extend_from_slice(tags);
        }
        self.plain_size += cell.key_value().len() + 2 + tags.len();
    }

    fn start(&mut self) {
        self.block.clear();
        self.row_starts.clear();
        if self.encoding != Encoding::None {
            self.block.extend((self.encoding as u16).to_be_bytes());
        }
        if self.encoding.is_delta() {
            self.block.extend([0; 4]);
        }
    }

    /// Closes the block, which has a cell. The next cell opens another.
    pub fn finish(&mut self) -> &[u8] {
        let plain_size = (std::mem::take(&mut self.plain_size) as u32).to_be_bytes();
        if self.encoding.is_delta() {
            self.block[2..6].copy_from_slice(&plain_size);
        } else if self.encoding == Encoding::RowIndex {
            self.block.extend((self.row_starts.len() as u32).to_be_bytes());
            self.block.extend_from_slice(self.row_starts.as_flattened());
            self.block.extend(plain_size);
        }
        &self.block
    }
}
