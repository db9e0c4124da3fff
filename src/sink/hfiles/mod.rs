//! HFiles, cut by family and region.

mod cutter;
mod family;
mod layout;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;
pub(super) use cutter::Cutter;
pub(super) use family::Cuts;
pub use layout::{Layout, Purpose, TableFacts};

use super::{Receipt, Sink, Target};
use crate::model::{Batch, Key, KeyRange};

pub struct HFileTarget {
    pub layout: Arc<Layout>,
    pub split_points: Vec<Key>,
    /// What the timestamp "latest" becomes.
    pub now: i64,
}

impl Target for HFileTarget {
    fn open(&self, _: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        // A range within one region has no points left, and so no row needs comparing.
        let split_points = &self.split_points[..self.split_points.partition_point(|point| range.ends_after(point))];
        Ok(Box::new(Cutter::new(&self.layout, Cuts { split_points, latest: self.now })))
    }

    fn discard(&self) -> Result<()> {
        self.layout.created.lock().iter().try_for_each(|file| file.remove())
    }
}

impl Sink for Cutter<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.push(&batch)
    }

    fn commit(self: Box<Self>, _: &KeyRange) -> Result<Receipt> {
        self.finish().map(Receipt::HFiles)
    }
}
