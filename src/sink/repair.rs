//! Writes to a table only what it lacks, and deletes what it has in excess if asked to.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Receipt, Sink, Stored, Target};
use crate::model::{Batch, BatchBuilder, Cell, CellType, Fate, Key, KeyRange, Retention, TimeRange, Tracker};
use crate::runtime::Notes;
use crate::sort::{Comparison, Pair};

pub struct Repair {
    pub writer: Box<dyn Target>,
    pub stored: Stored,
    pub rules: RepairRules,
    pub notes: Notes,
}

pub struct RepairRules {
    pub families: BTreeMap<Key, Retention>,
    /// The selected times. Cells outside them are not the job's concern.
    pub time: TimeRange,
    /// Extra cells from before this time are deleted.
    pub delete_before: Option<i64>,
    /// The source does not show its tags, so those in the target are no difference.
    pub ignores_tags: bool,
    pub now: i64,
}

impl Target for Repair {
    fn open(&self, unit: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        let mender = Mender {
            rules: &self.rules,
            sink: self.writer.open(unit, range)?,
            writes: BatchBuilder::default(),
            tracker: Tracker::new(self.rules.now),
            source: Tracker::new(self.rules.now),
            places: 0,
            counts: Counts::default(),
        };
        Ok(Box::new(RepairSink {
            comparison: Comparison::new((self.stored)(range)),
            mender,
            notes: &self.notes,
            first_row: None,
        }))
    }

    fn piece_bytes(&self) -> u64 {
        self.writer.piece_bytes()
    }
}

struct RepairSink<'a> {
    comparison: Comparison,
    mender: Mender<'a>,
    notes: &'a Notes,
    first_row: Option<Key>,
}

impl Sink for RepairSink<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.first_row = self.first_row.take().or_else(|| batch.first().map(|cell| cell.row().into()));
        self.comparison.feed(&batch, |pair| self.mender.see(pair))
    }

    fn commit(self: Box<Self>, range: &KeyRange) -> Result<Receipt> {
        let mut mender = self.mender;
        self.comparison.finish(range, |pair| mender.see(pair))?;
        mender.sink.write(mender.writes.finish())?;
        mender.sink.commit(range)?;
        let Counts { written, deleted, extra, hidden } = mender.counts;
        self.notes.count(&[("written", written), ("deleted", deleted), ("extra", extra), ("hidden", hidden)]);
        if extra > 0 && mender.rules.delete_before.is_none() {
            self.notes.add("extra cells are only in the target; --delete-extra deletes them");
        }
        if hidden > 0 {
            self.notes.add("hidden cells lie under the target's own markers or newer versions, and stay unseen there");
        }
        // Also if nothing had to be written, since the table may lose the piece before a resume.
        Ok(self.first_row.map_or(Receipt::Nothing, |first_row| Receipt::Written { first_row }))
    }
}

#[derive(Default)]
struct Counts {
    written: u64,
    deleted: u64,
    /// Only in the target, and left there.
    extra: u64,
    hidden: u64,
}

struct Mender<'a> {
    rules: &'a RepairRules,
    sink: Box<dyn Sink + 'a>,
    writes: BatchBuilder,
    /// Follows the cells of both sides together.
    tracker: Tracker,
    source: Tracker,
    /// How many of the current column's versions are taken once the repair is done.
    places: u32,
    counts: Counts,
}

impl Mender<'_> {
    fn see(&mut self, pair: Pair) -> Result<()> {
        let (cell, key) = (pair.cell(), pair.cell().key());
        let fate = self.tracker.next(cell);
        let Some(family) = self.rules.families.get(key.family()) else { return Ok(()) };
        if matches!(fate, Fate::Live { .. } | Fate::Deleted { .. }) && self.tracker.live() + self.tracker.deleted() == 1
        {
            self.places = 0;
        }
        let limit = family.rank_limit(key.timestamp(), self.rules.now);
        let is_seen = matches!(fate, Fate::Live { .. }) && self.places < limit;
        let mut takes_place =
            matches!(fate, Fate::Live { .. }) || family.keeps_deleted && fate == Fate::Deleted { alone: true };
        match pair {
            Pair::Right(_) if !is_seen || !self.rules.time.contains(key.timestamp()) => {}
            Pair::Right(_) if self.rules.delete_before.is_some_and(|start| key.timestamp() < start) => {
                self.delete(cell)?;
                takes_place = family.keeps_deleted;
            }
            Pair::Right(_) => self.counts.extra += 1,
            _ => {
                let is_live = matches!(self.source.next(cell), Fate::Live { rank } if rank <= limit);
                self.counts.hidden += u64::from(is_live && !is_seen);
                let has_value = || matches!(pair, Pair::Both(ours, theirs) if ours.value() == theirs.value());
                if !(pair.is_same() || self.rules.ignores_tags && has_value()) {
                    self.writes.push(cell);
                    self.counts.written += 1;
                }
            }
        }
        self.places += u32::from(takes_place);
        if self.writes.is_full() { self.sink.write(std::mem::take(&mut self.writes).finish()) } else { Ok(()) }
    }

    /// By exact version, so that no other is touched.
    fn delete(&mut self, cell: Cell) -> Result<()> {
        let key = cell.key();
        self.counts.deleted += 1;
        self.writes.push_fields([key.row(), key.family(), key.qualifier()], key.timestamp(), CellType::Delete, &[], &[])
    }
}
