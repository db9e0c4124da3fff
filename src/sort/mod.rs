//! Puts cells into order within a memory budget. Among equal keys, the last in input order wins.

mod arena;
mod block;
mod combine;
mod compare;
mod heap;
mod merge;
mod sequenced;
mod sorted;
mod sorter;
mod spill;
#[cfg(test)]
mod tests;

pub use combine::combine;
pub use compare::{Comparison, Pair};
pub use merge::merge;
pub use sequenced::{SequencedCells, merge_sequenced};
pub use sorted::Sorted;
pub use sorter::Sorter;

use crate::model::CellKey;

/// Marks the error of input that was promised to be in order: `error.is::<OutOfOrder>()` finds it.
#[derive(Debug, thiserror::Error)]
#[error("cells are out of order")]
pub struct OutOfOrder;

fn out_of_order(earlier: CellKey, later: CellKey) -> anyhow::Error {
    damaged!("the cell at {later} follows the one at {earlier}").context(OutOfOrder)
}
