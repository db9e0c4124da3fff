//! Turns sorted cells into HFiles by family and region, in one pass and in bounded memory.

use anyhow::Result;

use super::Layout;
use super::family::{Cuts, FamilyFiles};
use crate::format::hfile::Written;
use crate::model::{Batch, BatchBuilder, Cell, CellType, Key, KeyRange};
use crate::runtime::Reservation;
use crate::sort::Sorter;

/// A worker's own memory covers this many open files. More need the budget, or their cells wait in the backlog.
const OWN_FILES: usize = 2;
const BACKLOG_BYTES: usize = 6 << 20;
/// An open file's output buffer, Bloom chunks, index leaf and compressor. Its data blocks come on top.
const FILE_BYTES: usize = 3 << 19;

pub struct Cutter<'a> {
    layout: &'a Layout,
    cuts: Cuts<'a>,
    /// In the order of their first cells.
    families: Vec<(Key, FamilyFiles<'a>)>,
    /// Of the family of the last cell that was written.
    current: usize,
    reservations: Vec<Reservation>,
    backlog: Option<Backlog>,
}

impl<'a> Cutter<'a> {
    pub fn new(layout: &'a Layout, cuts: Cuts<'a>) -> Cutter<'a> {
        Cutter { layout, cuts, families: Vec::new(), current: 0, reservations: Vec::new(), backlog: None }
    }

    pub fn push(&mut self, cells: &Batch) -> Result<()> {
        let mut waiting = BatchBuilder::default();
        for cell in cells.iter() {
            let family = cell.key().family();
            if self.families.get(self.current).is_some_and(|(name, _)| name.iter().eq(family))
                || self.turn_to(family)?
            {
                self.families[self.current].1.push(cell)?;
            } else {
                self.backlog.get_or_insert_with(|| Backlog::new(self.layout)).wrap(cell, &mut waiting)?;
            }
        }
        self.backlog.as_ref().map_or(Ok(()), |backlog| backlog.add(waiting.finish()))
    }

    /// Returns false if there is no room to write this family now.
    fn turn_to(&mut self, family: &[u8]) -> Result<bool> {
        if let Some(at) = self.families.iter().position(|(name, _)| **name == *family) {
            self.current = at;
            return Ok(true);
        }
        if self.families.len() >= OWN_FILES {
            // Once cells wait, a family that is not open may be among them.
            let bytes = FILE_BYTES + 3 * self.layout.options(family)?.block_size;
            let room = self.backlog.is_none().then(|| self.layout.resources.budget.try_reserve(bytes));
            let Some(reservation) = room.flatten() else { return Ok(false) };
            self.reservations.push(reservation);
        }
        self.current = self.families.len();
        self.families.push((family.into(), FamilyFiles::new(self.layout, self.cuts)));
        Ok(true)
    }

    /// Returns once all files are durable.
    pub fn finish(self) -> Result<Vec<Written>> {
        let mut written = Vec::new();
        for (_, files) in self.families {
            written.extend(files.finish()?);
        }
        let Some(backlog) = self.backlog else { return Ok(written) };
        let (mut family, mut files) = (Key::default(), FamilyFiles::new(self.layout, self.cuts));
        for batch in backlog.sorter.finish()?.open(&KeyRange::all()) {
            for wrapped in batch?.iter() {
                if wrapped.row() != &*family {
                    family.set(wrapped.row());
                    written.extend(std::mem::replace(&mut files, FamilyFiles::new(self.layout, self.cuts)).finish()?);
                }
                files.push(Cell::parse(wrapped.value())?)?;
            }
        }
        written.extend(files.finish()?);
        Ok(written)
    }
}

/// Groups cells by family. Each is the value of another, whose row is the family and whose qualifier keeps the order.
struct Backlog {
    sorter: Sorter,
    cells: u64,
}

impl Backlog {
    fn new(layout: &Layout) -> Backlog {
        Backlog {
            sorter: Sorter::new(BACKLOG_BYTES, &layout.resources.temp_dir, 1, layout.resources.stop.clone()),
            cells: 0,
        }
    }

    fn wrap(&mut self, cell: Cell, wrapped: &mut BatchBuilder) -> Result<()> {
        self.cells += 1;
        wrapped.push_fields([cell.key().family(), &[], &self.cells.to_be_bytes()], 0, CellType::Put, cell.bytes(), &[])
    }

    fn add(&self, wrapped: Batch) -> Result<()> {
        self.sorter.feed(0, Box::new(std::iter::once(Ok(wrapped))))
    }
}
