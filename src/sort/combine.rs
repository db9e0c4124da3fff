//! Orders the cells within each row.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Sorter, out_of_order};
use crate::model::{BATCH_BYTES, Batch, BatchBuilder, Batches, Cell, KeyRange, OwnedCellKey};
use crate::runtime::Stop;

/// For input whose rows ascend, which is checked. A row that exceeds `memory` is sorted in files under `temp`.
pub fn combine(input: Batches, memory: usize, temp: &Path, stop: Stop) -> Batches {
    let row = OpenRow { cells: BatchBuilder::default(), sorter: None, memory, temp: temp.to_owned(), stop };
    let mut combiner = Combiner { input, row, first_key: None };
    let steps = std::iter::from_fn(move || combiner.step().transpose());
    Box::new(steps.flat_map(|ready| ready.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))))
}

struct Combiner {
    input: Batches,
    row: OpenRow,
    /// Of the open row.
    first_key: Option<OwnedCellKey>,
}

impl Combiner {
    /// Reads a batch, and gives the rows that it completes.
    fn step(&mut self) -> Result<Option<Batches>> {
        self.row.stop.check()?;
        let Some(mut batch) = self.input.next().transpose()? else {
            self.input = Box::new(std::iter::empty());
            return self.first_key.take().map(|_| self.row.close()).transpose();
        };
        let open = self.first_key.as_ref().map(OwnedCellKey::get);
        self.row.extend(batch.split_while(|cell| Some(cell.row()) == open.map(|key| key.row())))?;
        let Some(mut last) = batch.first() else { return Ok(Some(Box::new(std::iter::empty()))) };
        if let Some(open) = open.filter(|open| open.row() > last.row()) {
            return Err(out_of_order(open, last.key()));
        }
        let (mut last_row_at, mut offset, mut in_order) = (0, 0, true);
        for cell in batch.iter().skip(1) {
            offset += last.bytes().len();
            match last.row().cmp(cell.row()) {
                std::cmp::Ordering::Less => last_row_at = offset,
                std::cmp::Ordering::Equal => in_order = in_order && last.key() < cell.key(),
                std::cmp::Ordering::Greater => return Err(out_of_order(last.key(), cell.key())),
            }
            last = cell;
        }
        let closed = self.row.close()?;
        let whole = batch.slice(0..last_row_at);
        let whole = if in_order { whole } else { sort_each_row(&whole) };
        self.first_key = Some(last.key().to_owned());
        // The closed row may still hold its sorter's memory, and what is left of one batch needs none.
        self.row.cells.extend(&batch.slice(last_row_at..batch.bytes().len()));
        Ok(Some(Box::new(closed.chain([Ok(whole)]).filter(|batch| !batch.as_ref().is_ok_and(Batch::is_empty)))))
    }
}

/// The last row seen, which the next batch may continue.
struct OpenRow {
    cells: BatchBuilder,
    /// Takes over the cells of a long row.
    sorter: Option<Sorter>,
    memory: usize,
    temp: PathBuf,
    stop: Stop,
}

impl OpenRow {
    fn extend(&mut self, cells: Batch) -> Result<()> {
        if cells.is_empty() || self.cells.len() + cells.bytes().len() <= BATCH_BYTES.min(self.memory) {
            self.cells.extend(&cells);
            return Ok(());
        }
        let sorter = self.sorter.get_or_insert_with(|| Sorter::new(self.memory, &self.temp, 1, self.stop.clone()));
        sorter.feed(0, Box::new([std::mem::take(&mut self.cells).finish(), cells].into_iter().map(Ok)))
    }

    fn close(&mut self) -> Result<Batches> {
        let cells = std::mem::take(&mut self.cells).finish();
        let Some(sorter) = self.sorter.take() else { return Ok(Box::new(std::iter::once(Ok(sort_each_row(&cells))))) };
        sorter.feed(0, Box::new(std::iter::once(Ok(cells))))?;
        Ok(sorter.finish()?.open(&KeyRange::all()))
    }
}

fn sort_each_row(rows: &Batch) -> Batch {
    let mut sorted = BatchBuilder::with_capacity(rows.bytes().len());
    let mut cells = rows.iter().peekable();
    let mut row: Vec<Cell> = Vec::new();
    while let Some(first) = cells.next() {
        row.clear();
        row.push(first);
        row.extend(std::iter::from_fn(|| cells.next_if(|cell| cell.row() == first.row())));
        row.sort_by_key(|cell| cell.key());
        row.chunk_by(|a, b| a.key() == b.key()).filter_map(<[Cell]>::last).for_each(|cell| sorted.push(*cell));
    }
    sorted.finish()
}
