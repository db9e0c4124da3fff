//! Cells that the library's caller has fed to the sorter.

use std::sync::Arc;

use super::sorted::SortedSource;
use super::unindexed::regions_for;
use super::{Description, Reading, Source};
use crate::model::{FamilyTally, Tally};
use crate::sort::Sorted;

pub struct OwnCells {
    sorted: Arc<Sorted>,
    families: Vec<FamilyTally>,
}

impl OwnCells {
    pub const NAME: &str = "the caller's cells";

    /// `fed` counts them in the order in which they came.
    pub fn new(sorted: Sorted, mut fed: Tally) -> OwnCells {
        fed.families.iter_mut().for_each(FamilyTally::forget_versions);
        OwnCells { sorted: Arc::new(sorted), families: fed.families }
    }

    pub fn open(&self, reading: &Reading) -> Arc<dyn Source> {
        let description = Description {
            name: OwnCells::NAME.into(),
            identity: format!("{} {}", OwnCells::NAME, uuid::Uuid::new_v4()),
            families: self.families.clone(),
            split_points: self.sorted.split_points(regions_for(self.sorted.bytes())),
            ..Default::default()
        };
        Arc::new(SortedSource::new(self.sorted.clone(), description, reading.clone()))
    }
}
