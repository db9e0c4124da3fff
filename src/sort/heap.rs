//! The merge of ascending inputs.

use std::cmp::Ordering;
use std::sync::Arc;

use anyhow::Result;

use super::block::{Block, Blocks, Origins, Stretch};
use crate::model::{BATCH_BYTES, Batch, BatchBuilder, Batches, CellKey};

/// A stretch this long is forwarded as a batch of its own; shorter ones are copied together.
const FORWARD_BYTES: usize = 32 << 10;

struct Cursor {
    /// The start of the current row, which settles most comparisons.
    prefix: u128,
    block: Block,
    offset: usize,
    /// Where the current cell ends.
    end: usize,
    index: usize,
    rest: Blocks,
    input: usize,
}

impl Cursor {
    #[inline]
    fn key(&self) -> Option<CellKey<'_>> {
        self.block.cells.cell_at(self.offset).map(|cell| cell.key())
    }

    #[inline]
    fn compare(&self, other: &Cursor) -> Ordering {
        self.prefix.cmp(&other.prefix).then_with(|| self.key().cmp(&other.key()))
    }

    /// Tells whether the block has a cell at the offset.
    #[inline]
    fn move_to(&mut self, offset: usize, index: usize) -> bool {
        (self.offset, self.index) = (offset, index);
        let Some(cell) = self.block.cells.cell_at(offset) else { return false };
        self.end = offset + cell.bytes().len();
        // A key goes on after its row, so most short rows can be read at once too, and masked.
        let row = cell.row();
        self.prefix = match cell.key().bytes()[2..].first_chunk() {
            Some(bytes) if row.len() >= 16 => u128::from_be_bytes(*bytes),
            Some(bytes) => u128::from_be_bytes(*bytes) & !(u128::MAX >> (8 * row.len())),
            None => row.iter().zip((0..16).rev()).map(|(&byte, at)| u128::from(byte) << (8 * at)).sum(),
        };
        true
    }

    #[inline]
    fn step(&mut self) -> bool {
        self.move_to(self.end, self.index + 1)
    }

    /// Tells whether the input has another cell, fetching blocks as needed.
    #[inline]
    fn fill(&mut self) -> Result<bool> {
        while self.offset == self.block.cells.bytes().len() {
            self.block = Block::default();
            let Some(block) = self.rest.next() else { return Ok(false) };
            self.block = block?;
            self.move_to(0, 0);
        }
        Ok(true)
    }
}

pub struct Heap {
    /// Inputs are first read when cells are first asked for.
    unread: Vec<Blocks>,
    /// A binary heap with the least key first. Boxes make swaps cheap.
    #[expect(clippy::vec_box)]
    cursors: Vec<Box<Cursor>>,
    /// Without these, a later input wins.
    origins: Option<Arc<Origins>>,
}

impl Heap {
    pub fn new(inputs: Vec<Blocks>, origins: Option<Arc<Origins>>) -> Heap {
        Heap { unread: inputs, cursors: Vec::new(), origins }
    }

    pub fn into_batches(mut self) -> Batches {
        let mut forwarded = None;
        Box::new(std::iter::from_fn(move || self.next_batch(&mut forwarded).transpose()))
    }

    fn next_batch(&mut self, forwarded: &mut Option<Batch>) -> Result<Option<Batch>> {
        let mut copied = BatchBuilder::default();
        while forwarded.is_none() && copied.len() < BATCH_BYTES {
            let take = |stretch: Stretch| {
                if stretch.offsets.len() >= FORWARD_BYTES || stretch.is_last_input && copied.is_empty() {
                    *forwarded = Some(stretch.block.cells.slice(stretch.offsets));
                } else {
                    if copied.is_empty() {
                        copied = BatchBuilder::with_capacity(BATCH_BYTES + FORWARD_BYTES);
                    }
                    stretch.cells().for_each(|cell| copied.push(cell));
                }
                Ok(())
            };
            if !self.advance(take)? {
                break;
            }
        }
        if copied.len() < BATCH_BYTES {
            copied.shrink_to_fit();
        }
        Ok(if copied.is_empty() { forwarded.take() } else { Some(copied.finish()) })
    }

    /// Shows `take` the next cells, which come from one input. False at the end.
    #[inline]
    pub fn advance(&mut self, take: impl FnOnce(Stretch) -> Result<()>) -> Result<bool> {
        if !self.unread.is_empty() {
            self.start()?;
        }
        let second = loop {
            match self.least_child(0) {
                Some(second) if self.cursors[0].compare(&self.cursors[second]).is_eq() => {
                    let loser = if self.outranks(0, second) { second } else { 0 };
                    self.cursors[loser].step();
                    self.settle(loser)?;
                }
                second => break second,
            }
        };
        let Some((first, others)) = self.cursors.split_first_mut() else { return Ok(false) };
        let (start, index) = (first.offset, first.index);
        match second {
            Some(second) => while first.step() && first.compare(&others[second - 1]).is_lt() {},
            None => first.offset = first.block.cells.bytes().len(),
        }
        take(Stretch { block: &first.block, offsets: start..first.offset, index, is_last_input: second.is_none() })?;
        self.settle(0)?;
        Ok(true)
    }

    fn start(&mut self) -> Result<()> {
        for (input, rest) in std::mem::take(&mut self.unread).into_iter().enumerate() {
            let mut cursor = Cursor { prefix: 0, block: Block::default(), offset: 0, end: 0, index: 0, rest, input };
            if cursor.fill()? {
                self.cursors.push(Box::new(cursor));
            }
        }
        self.cursors.sort_by(|a, b| a.compare(b));
        Ok(())
    }

    fn outranks(&self, a: usize, b: usize) -> bool {
        let (a, b) = (&self.cursors[a], &self.cursors[b]);
        match &self.origins {
            Some(origins) => origins.rank(a.block.origin(a.index)) > origins.rank(b.block.origin(b.index)),
            None => (a.block.sequence_ids.get(a.index), a.input) > (b.block.sequence_ids.get(b.index), b.input),
        }
    }

    #[inline]
    fn least_child(&self, parent: usize) -> Option<usize> {
        let left = 2 * parent + 1;
        match self.cursors.get(left..)? {
            [] => None,
            [_] => Some(left),
            [a, b, ..] => Some(left + usize::from(b.compare(a).is_lt())),
        }
    }

    /// Restores the heap after the first cursor, or a child of it, has moved on.
    #[inline]
    fn settle(&mut self, mut at: usize) -> Result<()> {
        if !self.cursors[at].fill()? {
            self.cursors.swap_remove(at);
        }
        while let Some(child) = self.least_child(at)
            && self.cursors[child].compare(&self.cursors[at]).is_lt()
        {
            self.cursors.swap(at, child);
            at = child;
        }
        Ok(())
    }
}
