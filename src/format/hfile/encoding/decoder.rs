//! Takes a data block apart.

use anyhow::{Result, anyhow, ensure};

use super::tags::Dictionary;
use super::{Encoding, diff, prefix};
use crate::format::hfile::file_info::{self, FileInfo};
use crate::format::hfile::input::Input;
use crate::model::{CellKey, Escaped};

/// The cell read last, from which the next one differs.
#[derive(Default)]
pub(super) struct Current<'a> {
    /// Empty at the start of a block.
    pub key: Vec<u8>,
    pub family: &'a [u8],
    pub value: &'a [u8],
}

impl Current<'_> {
    /// Cuts the key down to what the next one shares with it.
    #[inline]
    pub fn keep(&mut self, shared: usize) -> Option<()> {
        (shared <= self.key.len()).then(|| self.key.truncate(shared))
    }
}

/// How the cells of one file are laid out.
#[derive(Clone, Copy)]
pub struct CellLayout {
    pub encoding: Encoding,
    has_tags: bool,
    compresses_tags: bool,
    has_sequence_ids: bool,
}

impl CellLayout {
    pub fn of(info: &FileInfo) -> Result<CellLayout> {
        let index = info.get("INDEX_BLOCK_ENCODING").unwrap_or(b"NONE");
        ensure!(index == b"NONE", "its index has the encoding {}, which hferry cannot read", Escaped(index));
        let name = info.get(file_info::ENCODING).unwrap_or(b"NONE");
        Ok(CellLayout {
            encoding: Encoding::named(name)
                .ok_or_else(|| anyhow!("its cells have the encoding {}, which hferry cannot read", Escaped(name)))?,
            has_tags: info.get(file_info::MAX_TAGS_LENGTH).is_some(),
            compresses_tags: info.is_true(file_info::TAGS_COMPRESSED),
            has_sequence_ids: info.get("KEY_VALUE_VERSION") == Some(&1_u32.to_be_bytes()),
        })
    }

    /// Gives `visit` the key, value, tags and sequence id of each cell.
    #[inline]
    pub fn decode(self, block: &[u8], mut visit: impl FnMut(CellKey, &[u8], &[u8], i64) -> Result<()>) -> Result<()> {
        let malformed = || damaged!("its cells are not in the {} layout", self.encoding.name());
        let mut input = self.cells_of(block).ok_or_else(malformed)?;
        let (mut current, mut dictionary) = (Current::default(), Dictionary::default());
        while !input.0.is_empty() {
            let cell = match self.encoding.is_delta() {
                true => self.read_delta(&mut input, &mut current, &mut dictionary),
                false => self.read_plain(&mut input),
            };
            let [key, value, tags] = cell.ok_or_else(malformed)?;
            let sequence_id = if self.has_sequence_ids { input.hadoop_number().ok_or_else(malformed)? } else { 0 };
            visit(CellKey::parse(key)?, value, tags, sequence_id)?;
        }
        Ok(())
    }

    fn cells_of(self, block: &[u8]) -> Option<Input<'_>> {
        if self.encoding == Encoding::None {
            return Some(Input(block));
        }
        let body = block.strip_prefix(&(self.encoding as u16).to_be_bytes())?;
        let cells = if self.encoding.is_delta() {
            body.get(4..)
        } else {
            body.get(..u32::from_be_bytes(*body.last_chunk()?) as usize)
        };
        cells.map(Input)
    }

    #[inline(always)]
    fn read_plain<'a>(self, input: &mut Input<'a>) -> Option<[&'a [u8]; 3]> {
        let (key, value) = (input.u32()?, input.u32()?);
        let (key, value) = (input.take(key as usize)?, input.take(value as usize)?);
        let tags = if self.has_tags { input.u16()? } else { 0 };
        Some([key, value, input.take(tags.into())?])
    }

    #[inline(always)]
    fn read_delta<'a: 'b, 'b>(
        self,
        input: &mut Input<'a>,
        current: &'b mut Current<'a>,
        dictionary: &'b mut Dictionary<'a>,
    ) -> Option<[&'b [u8]; 3]> {
        match self.encoding {
            Encoding::Prefix => prefix::read(input, current)?,
            Encoding::Diff => diff::read(input, current)?,
            _ => diff::read_fast(input, current)?,
        }
        let length = if self.has_tags { input.length()? } else { 0 };
        let tags = if self.compresses_tags { dictionary.read(input, length)? } else { input.take(length)? };
        Some([&current.key, current.value, tags])
    }
}
