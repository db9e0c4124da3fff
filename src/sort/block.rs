//! Cells together with their place in the input, which decides among equal keys.

use std::ops::Range;

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use parking_lot::RwLock;

use crate::model::{Batch, BatchBuilder, Cell, KeyRange};

/// Stands for the cells that one piece of input put into one filling of an arena.
pub type Origin = u32;
pub const ORIGIN_BYTES: usize = size_of::<Origin>();

/// The `order` of the piece that each origin belongs to.
#[derive(Default)]
pub struct Origins(RwLock<Vec<u64>>);

impl Origins {
    pub fn add(&self, order: u64) -> Result<Origin> {
        let mut orders = self.0.write();
        orders.push(order);
        Origin::try_from(orders.len() - 1).context("the input is in too many pieces to sort")
    }

    /// Greater for later input.
    pub fn rank(&self, origin: Origin) -> (u64, Origin) {
        (self.0.read()[origin as usize], origin)
    }
}

/// Cells with strictly ascending keys, which go on ascending from block to block.
pub type Blocks = Box<dyn Iterator<Item = Result<Block>> + Send>;

#[derive(Default)]
pub struct Block {
    pub cells: Batch,
    /// One for each cell, or none where whole inputs are ranked.
    pub origins: Bytes,
    /// One for each cell of a store file. They outrank the order of inputs.
    pub sequence_ids: Vec<i64>,
}

impl Block {
    pub fn origin(&self, index: usize) -> Origin {
        (&self.origins[index * ORIGIN_BYTES..]).get_u32_ne()
    }

    /// Leaves out the rows outside the range. Tells whether later blocks may hold more of it.
    pub fn clip(&mut self, range: &KeyRange) -> bool {
        let before = self.cells.split_while(|cell| cell.row() < &*range.start);
        self.origins.advance(before.iter().count() * ORIGIN_BYTES);
        let length = self.cells.bytes().len();
        if self.cells.iter().last().is_some_and(|last| !range.ends_after(last.row())) {
            self.cells = self.cells.split_while(|cell| range.ends_after(cell.row()));
        }
        self.cells.bytes().len() == length
    }
}

/// Neighbouring cells of a block.
pub struct Stretch<'a> {
    pub block: &'a Block,
    pub offsets: Range<usize>,
    /// The index of the first cell.
    pub index: usize,
    /// Whether all other inputs have ended.
    pub is_last_input: bool,
}

impl Stretch<'_> {
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let mut offsets = self.offsets.clone();
        std::iter::from_fn(move || {
            let cell = self.block.cells.cell_at(offsets.start).filter(|_| !offsets.is_empty())?;
            offsets.start += cell.bytes().len();
            Some(cell)
        })
    }
}

pub struct BlockBuilder {
    cells: BatchBuilder,
    origins: Vec<u8>,
    size: usize,
}

impl BlockBuilder {
    pub fn new(size: usize) -> BlockBuilder {
        BlockBuilder { cells: BatchBuilder::with_capacity(size), origins: Vec::new(), size }
    }

    /// Refuses a cell that does not fit, unless it is the first.
    #[inline]
    pub fn push(&mut self, cell: Cell, origin: Origin) -> bool {
        let fits = self.cells.len() + cell.bytes().len() <= self.size || self.cells.is_empty();
        if fits {
            self.cells.push(cell);
            self.origins.extend_from_slice(&origin.to_ne_bytes());
        }
        fits
    }

    pub fn finish(self) -> Block {
        Block { cells: self.cells.finish(), origins: self.origins.into(), ..Block::default() }
    }
}
