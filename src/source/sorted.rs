//! Cells that went through the external sorter.

use std::sync::Arc;

use super::{Description, Extent, PIECES_WORTH_DIVIDING, Reading, Source, middle_of};
use crate::model::{BATCH_BYTES, Batches, Key, KeyRange};
use crate::sort::Sorted;

const MAX_CUTS: u64 = 4096;

pub struct SortedSource {
    sorted: Arc<Sorted>,
    description: Description,
    reading: Reading,
    /// Rows at about equal distances.
    cuts: Vec<Key>,
}

impl SortedSource {
    pub fn new(sorted: impl Into<Arc<Sorted>>, mut description: Description, reading: Reading) -> SortedSource {
        let sorted = sorted.into();
        let ranges = KeyRange::between(&sorted.split_points(reading.resources.jobs));
        let bytes = sorted.bytes() / ranges.len() as u64;
        description.extents = ranges.into_iter().map(|range| Extent { range, server: None, bytes }).collect();
        let cuts = sorted.split_points((sorted.bytes() / BATCH_BYTES as u64).clamp(1, MAX_CUTS) as usize);
        SortedSource { sorted, description, reading, cuts }
    }
}

impl Source for SortedSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let Reading { selection, now, .. } = &self.reading;
        selection.pick(selection.match_rows(self.sorted.open(range)), *now)
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        middle_of(self.cuts.iter(), range, PIECES_WORTH_DIVIDING)
    }
}
