//! The files of one family, one after another.

use anyhow::{Context, Result};

use super::Layout;
use crate::format::hfile::{Writer, Written};
use crate::model::{Batch, BatchBuilder, Cell, Key, LATEST_TIMESTAMP};
use crate::storage::Location;

/// Where files end besides at their size, and what the timestamp "latest" stands for.
#[derive(Clone, Copy)]
pub struct Cuts<'a> {
    pub split_points: &'a [Key],
    pub latest: i64,
}

pub(super) struct FamilyFiles<'a> {
    layout: &'a Layout,
    cuts: Cuts<'a>,
    open: Option<OpenFile<'a>>,
    /// Cells that had the timestamp "latest". They wait for those of their column that lie in the future.
    restamped: Batch,
    written: Vec<Written>,
}

struct OpenFile<'a> {
    writer: Writer,
    name: String,
    path: Location,
    region_end: Option<&'a [u8]>,
}

impl<'a> FamilyFiles<'a> {
    pub fn new(layout: &'a Layout, cuts: Cuts<'a>) -> FamilyFiles<'a> {
        FamilyFiles { layout, cuts, open: None, restamped: Batch::default(), written: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) -> Result<()> {
        match cell.key().timestamp() != LATEST_TIMESTAMP && self.restamped.is_empty() {
            true => self.append(cell),
            false => self.push_near_latest(cell),
        }
    }

    #[cold]
    fn push_near_latest(&mut self, cell: Cell) -> Result<()> {
        let key = cell.key();
        let column_ended = |held: Cell| held.key().column() != key.column();
        let is_latest = key.timestamp() == LATEST_TIMESTAMP;
        let due = self.restamped.split_while(|held| column_ended(held) || !is_latest && held.key() <= key);
        due.iter().try_for_each(|held| self.append(held))?;
        if is_latest {
            let mut held = BatchBuilder::default();
            held.extend(&self.restamped);
            let column = [key.row(), key.family(), key.qualifier()];
            held.push_fields(column, self.cuts.latest, cell.kind(), cell.value(), cell.tag_bytes())?;
            self.restamped = held.finish();
        } else if due.iter().all(|held| held.key() != key) {
            self.append(cell)?;
        }
        Ok(())
    }

    #[inline]
    fn append(&mut self, cell: Cell) -> Result<()> {
        match &mut self.open {
            Some(file) if !file.ends_before(cell, self.layout.max_file_bytes) => {
                file.writer.push(cell).with_context(|| format!("cannot write {}", file.path))
            }
            _ => self.start_file(cell),
        }
    }

    #[cold]
    fn start_file(&mut self, first: Cell) -> Result<()> {
        self.close_file()?;
        let (layout, family, points) = (self.layout, first.key().family(), self.cuts.split_points);
        let (options, (name, path)) = (layout.options(family)?, layout.new_file(family)?);
        let writer = Writer::new(path.create(layout.access())?, options, first)?;
        let region_end = points.get(points.partition_point(|point| **point <= *first.row())).map(|end| &**end);
        self.open = Some(OpenFile { writer, name, path, region_end });
        Ok(())
    }

    fn close_file(&mut self) -> Result<()> {
        if let Some(OpenFile { writer, name, path, .. }) = self.open.take() {
            let contents = writer.finish().with_context(|| format!("cannot write {path}"))?;
            self.written.push(Written { name, contents });
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Written>> {
        std::mem::take(&mut self.restamped).iter().try_for_each(|held| self.append(held))?;
        self.close_file()?;
        Ok(self.written)
    }
}

impl OpenFile<'_> {
    #[inline]
    fn ends_before(&self, cell: Cell, max_bytes: u64) -> bool {
        self.region_end.is_some_and(|end| cell.row() >= end)
            || self.writer.length() >= max_bytes && cell.row() > self.writer.last_row()
    }
}
