//! Cells in one buffer, put into order through an index.

use std::ops::Range;

use super::block::{Block, BlockBuilder, Origin, Origins};
use crate::model::{Batch, BatchBuilder, Cell, CellKey, KeyRange, shared_length};

/// Offsets must fit an entry, and a larger arena would leave threads idle while it is sorted.
pub const MAX_ARENA_BYTES: usize = 256 << 20;
const ENTRY_BYTES: usize = size_of::<Entry>();
/// The size of a cell with a row key of one byte and nothing else.
const MIN_CELL_BYTES: usize = 25;
/// Groups up to this size are sorted by whole keys.
const SMALL_GROUP: usize = 16;
/// So are those that this many windows could not tell apart.
const MAX_WINDOWS: usize = 12;
/// In place of the offset of a cell that a later one replaces.
const REPLACED: u32 = u32::MAX;
/// Cells that are fetched from memory together.
const FETCH: usize = 32;

#[derive(Clone, Copy)]
struct Entry {
    /// Seven bytes of the key and how many of them count, or 8 if more follow: ordered as those bytes are.
    window: u64,
    offset: u32,
    origin: Origin,
}

pub struct Arena {
    cells: BatchBuilder,
    index: Vec<Entry>,
    limit: usize,
    /// The most that cells and index have held. Those pages stay resident when the arena is filled again.
    touched: [usize; 2],
}

impl Arena {
    /// Allocates nothing yet.
    pub fn new(limit: usize) -> Arena {
        Arena { cells: BatchBuilder::default(), index: Vec::new(), limit, touched: [0; 2] }
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// The memory that the contents need.
    pub fn bytes(&self) -> usize {
        self.cells.len() + self.index.len() * ENTRY_BYTES
    }

    /// Takes the cells that fit off the batch: at least one, if the arena is empty.
    pub fn add(&mut self, batch: &mut Batch, origin: Origin) {
        if self.index.capacity() == 0 {
            self.cells = BatchBuilder::with_capacity(self.limit);
            self.index = Vec::with_capacity(self.limit / (MIN_CELL_BYTES + ENTRY_BYTES) + 1);
        }
        let mut offset = self.cells.len();
        let taken = batch.split_while(|cell| {
            let end = offset + cell.bytes().len();
            let resident = end.max(self.touched[0]) + ((self.index.len() + 1) * ENTRY_BYTES).max(self.touched[1]);
            let fits = resident <= self.limit || self.index.is_empty();
            if fits {
                self.index.push(Entry { window: 0, offset: offset as u32, origin });
                offset = end;
            }
            fits
        });
        self.cells.extend(&taken);
    }

    /// Keeps the pages, because fresh ones are slow, unless their shares no longer suit the cells.
    pub fn clear(&mut self) {
        if !(self.limit - self.limit / 8..=self.limit).contains(&self.bytes()) {
            *self = Arena::new(self.limit);
        }
        self.touched = [self.touched[0].max(self.cells.len()), self.touched[1].max(self.index.len() * ENTRY_BYTES)];
        self.cells.clear();
        self.index.clear();
    }

    /// Gives back the pages that the contents do not need.
    pub fn shrink(&mut self) {
        self.cells.shrink_to_fit();
        self.index.shrink_to_fit();
    }

    /// Orders the index, and leaves only the last of equal keys in it.
    pub fn sort(&mut self, origins: &Origins) {
        self.touched[1] = self.touched[1].max(self.index.len() * ENTRY_BYTES);
        Sort { cells: &self.cells, origins }.by_windows(&mut self.index, Field::Row, 0, 0);
        self.index.retain(|entry| entry.offset != REPLACED);
    }

    /// In the order of the index.
    pub fn iter(&self) -> impl Iterator<Item = Cell<'_>> {
        self.index.iter().map(|entry| self.cell(entry))
    }

    /// Where a range lies in the sorted index.
    pub fn find(&self, range: &KeyRange) -> Range<usize> {
        let start = self.index.partition_point(|entry| self.cell(entry).row() < &*range.start);
        start..start + self.index[start..].partition_point(|entry| range.ends_after(self.cell(entry).row()))
    }

    /// Copies out the cells at the start of `positions`, and takes them off it.
    pub fn next_block(&self, positions: &mut Range<usize>, size: usize) -> Option<Block> {
        let entries = self.index.get(positions.clone()).filter(|entries| !entries.is_empty())?;
        let mut block = BlockBuilder::new(size);
        for entries in entries.chunks(FETCH) {
            // These loads do not depend on each other, so their cache misses overlap.
            let ends = entries.iter().filter_map(|entry| self.cell(entry).bytes().last());
            std::hint::black_box(ends.fold(0, |all, byte| all ^ byte));
            let taken = entries.iter().take_while(|entry| block.push(self.cell(entry), entry.origin)).count();
            positions.start += taken;
            if taken < entries.len() {
                break;
            }
        }
        Some(block.finish())
    }

    #[inline]
    fn cell(&self, entry: &Entry) -> Cell<'_> {
        self.cells.cell_at(entry.offset as usize)
    }
}

#[derive(Clone, Copy)]
enum Field {
    Row,
    Family,
    Qualifier,
}

struct Sort<'a> {
    cells: &'a BatchBuilder,
    origins: &'a Origins,
}

impl Sort<'_> {
    #[inline]
    fn key(&self, entry: &Entry) -> CellKey<'_> {
        self.cells.cell_at(entry.offset as usize).key()
    }

    /// Sorts keys that agree up to `skip` bytes into `field` by the first bytes in which they differ, then each group
    /// that still agrees. A key is thus fetched once or twice a round, not once for every comparison.
    fn by_windows(&self, entries: &mut [Entry], field: Field, skip: usize, round: usize) {
        if entries.len() <= SMALL_GROUP || round == MAX_WINDOWS {
            return self.by_keys(entries);
        }
        let rest = |entry: &Entry| match field {
            Field::Row => &self.key(entry).row()[skip..],
            Field::Family => &self.key(entry).family()[skip..],
            Field::Qualifier => &self.key(entry).qualifier()[skip..],
        };
        let shared = shared_by_all(entries.iter().map(rest));
        for entry in &mut *entries {
            entry.window = window(&rest(entry)[shared..]);
        }
        // Offsets keep each group in input order, which is often sorted already and is quicker to fetch.
        entries.sort_unstable_by_key(|entry| u128::from(entry.window) << 64 | u128::from(entry.offset));
        for group in entries.chunk_by_mut(|a, b| a.window == b.window).filter(|group| group.len() > 1) {
            match field {
                _ if group[0].window as u8 == 8 => self.by_windows(group, field, skip + shared + 7, round + 1),
                Field::Row => self.by_windows(group, Field::Family, 0, round + 1),
                Field::Family => self.by_windows(group, Field::Qualifier, 0, round + 1),
                Field::Qualifier => self.by_keys(group),
            }
        }
    }

    fn by_keys(&self, entries: &mut [Entry]) {
        if entries.is_sorted_by(|a, b| self.key(a) < self.key(b)) {
            return;
        }
        entries.sort_unstable_by_key(|entry| self.key(entry));
        for equal in entries.chunk_by_mut(|a, b| self.key(a) == self.key(b)).filter(|equal| equal.len() > 1) {
            let winner = equal.iter().copied().max_by_key(|entry| (self.origins.rank(entry.origin), entry.offset));
            equal.iter_mut().for_each(|entry| entry.offset = REPLACED);
            equal[0] = winner.unwrap_or(equal[0]);
        }
    }
}

/// The length of the prefix that all have in common.
fn shared_by_all<'a>(mut all: impl Iterator<Item = &'a [u8]>) -> usize {
    let mut shared = all.next().unwrap_or_default();
    while let Some(bytes) = all.next().filter(|_| !shared.is_empty()) {
        if !bytes.starts_with(shared) {
            shared = &shared[..shared_length(shared, bytes)];
        }
    }
    shared.len()
}

#[inline]
fn window(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(start) => u64::from_be_bytes(*start) & !0xFF | 8,
        None => {
            bytes.iter().zip((0..8).rev()).map(|(&byte, at)| u64::from(byte) << (8 * at)).sum::<u64>()
                | bytes.len() as u64
        }
    }
}
