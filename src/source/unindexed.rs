//! Files that have no manifest: text, and SequenceFiles of other writers. They are read through, and sorted if need
//! be, before a range of them can be opened.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::files::check_own_parts;
use super::sorted::SortedSource;
use super::stock::{self, Run, StockSource};
use super::{BadLines, Description, Reading, Source, TextFormat, text};
use crate::model::{FamilyTally, Key};
use crate::sort::Sorted;
use crate::storage::{Entry, Location};

/// A table that is created from the data gets regions of at most this size, well below where HBase splits them.
pub(super) const REGION_BYTES: u64 = 4 << 30;

pub struct Unindexed {
    pub name: String,
    pub identity: String,
    /// In input order.
    pub files: Arc<[(Location, Entry)]>,
    pub text: Option<(TextFormat, BadLines)>,
}

/// What reading through some of the files gives.
pub(super) struct Ordered {
    pub cells: Cells,
    pub families: Vec<FamilyTally>,
    pub bad_lines: u64,
}

pub(super) enum Cells {
    /// The files are in order as they lie.
    InPlace(Vec<Run>),
    Sorted(Sorted),
}

impl Unindexed {
    pub fn open(&self, reading: &Reading) -> Result<Arc<dyn Source>> {
        let Ordered { cells, families, .. } = self.order(0..self.files.len(), reading)?;
        let bytes = if let Cells::Sorted(sorted) = &cells { sorted.bytes() } else { 0 };
        let description = self.describe(families, bytes, reading)?;
        Ok(match cells {
            Cells::InPlace(runs) => Arc::new(StockSource::new(self.files.clone(), runs, description, reading)),
            Cells::Sorted(sorted) => {
                let split_points: Vec<Key> = sorted.split_points(regions_for(sorted.bytes()));
                Arc::new(SortedSource::new(sorted, Description { split_points, ..description }, reading.clone()))
            }
        })
    }

    pub(super) fn order(&self, which: Range<usize>, reading: &Reading) -> Result<Ordered> {
        let files = &self.files[which.clone()];
        match &self.text {
            Some((format, bad_lines)) => text::sort(files, format, bad_lines, reading),
            None => check_own_parts(files, reading).and_then(|()| stock::order(files, which.start, reading)),
        }
    }

    pub(super) fn describe(&self, families: Vec<FamilyTally>, bytes: u64, reading: &Reading) -> Result<Description> {
        let (name, identity) = (self.name.clone(), self.identity.clone());
        let mut description = Description {
            name,
            identity,
            families,
            bytes_with_repeats: self.text.as_ref().map(|_| bytes),
            ..Default::default()
        };
        description.narrow(&reading.selection).map(|()| description)
    }
}

pub(super) fn regions_for(bytes: u64) -> usize {
    bytes.div_ceil(REGION_BYTES).max(1) as usize
}
