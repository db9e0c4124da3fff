//! Merges sorted inputs in one pass.

use std::cmp::Ordering;

use anyhow::Result;

use super::block::{Block, Blocks};
use super::heap::Heap;
use super::out_of_order;
use crate::model::{Batch, BatchBuilder, Batches};

/// Checks the order of each input, and holds one batch of each. Among equal keys a later input wins.
pub fn merge(inputs: Vec<Batches>) -> Batches {
    let blocks = |input| -> Blocks {
        let mut input = Distinct { input, held: Batch::default(), checked: Batch::default() };
        let batches = std::iter::from_fn(move || input.next_batch().transpose());
        Box::new(batches.map(|cells| Ok(Block { cells: cells?, ..Block::default() })))
    };
    Heap::new(inputs.into_iter().map(blocks).collect(), None).into_batches()
}

/// Turns ascending keys into strictly ascending ones.
struct Distinct {
    input: Batches,
    /// Ready to go out next.
    checked: Batch,
    /// A copy of the last cell read, which the next batch may replace.
    held: Batch,
}

impl Distinct {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        if !self.checked.is_empty() {
            return Ok(Some(std::mem::take(&mut self.checked)));
        }
        let Some(batch) = self.input.next().transpose()? else {
            self.input = Box::new(std::iter::empty());
            return Ok(Some(std::mem::take(&mut self.held)).filter(|held| !held.is_empty()));
        };
        let Some(first) = batch.first() else { return Ok(Some(batch)) };
        let (mut last, mut has_repeats) = (first, false);
        for cell in batch.iter().skip(1) {
            match last.key().cmp(&cell.key()) {
                Ordering::Less => {}
                Ordering::Equal => has_repeats = true,
                Ordering::Greater => return Err(out_of_order(last.key(), cell.key())),
            }
            last = cell;
        }
        let released = match self.held.first().map(|held| held.key()) {
            Some(held) if held > first.key() => return Err(out_of_order(held, first.key())),
            Some(held) if held < first.key() => std::mem::take(&mut self.held),
            _ => Batch::default(),
        };
        self.checked = batch.slice(0..batch.bytes().len() - last.bytes().len());
        if has_repeats {
            let mut following = batch.iter().skip(1);
            self.checked = std::mem::take(&mut self.checked)
                .filter(|cell| following.next().is_none_or(|next| next.key() != cell.key()));
        }
        let mut held = BatchBuilder::default();
        held.push(last);
        self.held = held.finish();
        Ok(Some(released))
    }
}
