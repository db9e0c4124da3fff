//! Reads the cells of a range of rows, block after block.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::block::{BlockReader, BlockType};
use super::file_info;
use super::reader::Opened;
use crate::format::MAX_BLOCK_BYTES;
use crate::model::{Batch, BatchBuilder, KeyRange, OwnedCellKey};

pub struct Sequenced {
    pub cells: Batch,
    /// One for each cell, as stored. A file without them gives zeros.
    pub sequence_ids: Vec<i64>,
}

pub(super) struct Scan {
    file: Arc<Opened>,
    rows: KeyRange,
    batch_bytes: usize,
    /// `None` before the first read.
    blocks: Option<BlockReader>,
    seen: Seen,
    ended: bool,
}

/// All that was decoded, inside the range or not.
#[derive(Default)]
struct Seen {
    cells: u64,
    first: Option<OwnedCellKey>,
    last: Option<OwnedCellKey>,
    /// The offsets of the first and the last data block.
    data_blocks: Option<[u64; 2]>,
}

impl Scan {
    pub fn new(file: Arc<Opened>, rows: KeyRange, batch_bytes: usize) -> Scan {
        Scan { file, rows, batch_bytes, blocks: None, seen: Seen::default(), ended: false }
    }

    fn read(&mut self) -> Result<Sequenced> {
        let Scan { file, rows, seen, .. } = self;
        let is_whole = *rows == KeyRange::all();
        let blocks = match &mut self.blocks {
            Some(blocks) => blocks,
            unopened => unopened.insert(file.blocks(if is_whole { 0..u64::MAX } else { file.offsets_of(rows)? })),
        };
        blocks.read_bytes = 2 * self.batch_bytes;
        let (mut cells, mut sequence_ids) = (BatchBuilder::with_capacity(self.batch_bytes / 4 * 5), Vec::new());
        let [oldest, newest] = file.info.timestamps().unwrap_or([i64::MIN, i64::MAX]);
        while cells.len() < self.batch_bytes {
            let Some(block) = blocks.next()? else {
                self.ended = true;
                if is_whole {
                    seen.check_against(file)?;
                }
                break;
            };
            if !matches!(block.kind, BlockType::Data | BlockType::EncodedData) {
                // The number of the index's levels is in the trailer, which has no checksum.
                if !is_whole && seen.data_blocks.is_none() {
                    return Err(damaged!("its index leads to offset {}, where no cells are", block.offset));
                }
                continue;
            }
            seen.data_blocks.get_or_insert([block.offset; 2])[1] = block.offset;
            let decoded = file.layout.decode(blocks.unpack(&block)?, |key, value, tags, sequence_id| {
                match &mut seen.last {
                    Some(last) if key < last.get() => {
                        return Err(damaged!("it is not sorted: {key} follows {}", last.get()));
                    }
                    Some(last) => last.set(key),
                    None => (seen.first, seen.last) = (Some(key.to_owned()), Some(key.to_owned())),
                }
                seen.cells += 1;
                if !(oldest..=newest).contains(&key.timestamp()) {
                    return Err(damaged!("its stated time range leaves out the cell at {key}"));
                }
                if cells.len() > MAX_BLOCK_BYTES {
                    return Err(damaged!("it decodes to more than {MAX_BLOCK_BYTES} bytes"));
                }
                if is_whole || rows.contains(key.row()) {
                    sequence_ids.push(sequence_id);
                    cells.push_keyed(key, value, tags)?;
                }
                Ok(())
            });
            decoded.with_context(|| format!("the block at offset {}", block.offset))?;
        }
        Ok(Sequenced { cells: cells.finish(), sequence_ids })
    }
}

impl Seen {
    /// A region server trusts all these, and a wrong one hides cells.
    fn check_against(&self, file: &Opened) -> Result<()> {
        let fields = &file.trailer.fields;
        if self.cells != fields.cells {
            return Err(damaged!("it holds {} cells, but its trailer counts {}", self.cells, fields.cells));
        }
        let (Some(first), Some(last), Some(data_blocks)) = (&self.first, &self.last, self.data_blocks) else {
            return Ok(());
        };
        if file.root.first_key() != Some(first.get().bytes()) {
            return Err(damaged!("its index does not start at its first cell"));
        }
        if file.info.get(file_info::LAST_KEY) != Some(last.get().bytes()) {
            return Err(damaged!("its file info does not name its last cell"));
        }
        let indexed = [file.last_block_where(|_| false)?.offset, file.last_block_where(|_| true)?.offset];
        if data_blocks != [fields.first_data_offset, fields.last_data_offset] || data_blocks != indexed {
            return Err(damaged!("its trailer or its index is wrong about its first or last block"));
        }
        Ok(())
    }
}

impl Iterator for Scan {
    type Item = Result<Sequenced>;

    fn next(&mut self) -> Option<Result<Sequenced>> {
        let read = (!self.ended).then(|| self.read())?;
        self.ended |= read.is_err();
        Some(read.with_context(|| format!("cannot read the HFile {}", self.file.file.location())))
    }
}
