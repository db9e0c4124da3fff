//! Compares a source with another, and tells real differences from changes to a live table.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::differences::Differences;
use super::{Receipt, Sink, Stored, Target};
use crate::model::{Batch, BatchBuilder, Batches, Cell, CellType, Key, KeyRange, Retention, Tracker};
use crate::runtime::{Resources, now_millis};
use crate::sort::{Comparison, Pair};
use crate::source::Source;

/// Differing rows that have less than this between them are read again by one scan.
const GAP_BYTES: usize = 1 << 20;
/// How far a server's clock may be ahead. A later timestamp says nothing of when the cell was written.
const CLOCK_SKEW_MILLIS: i64 = 30_000;

pub struct Side {
    pub source: Arc<dyn Source>,
    /// For a live table: what it has stored with timestamps from the comparison's start on.
    pub recent: Option<Stored>,
    /// What the families of `recent` are called in the comparison.
    pub renames: BTreeMap<Key, Key>,
}

/// The left side is the one that is written to its sinks.
pub struct Verifier<'a> {
    pub left: &'a Side,
    pub right: &'a Side,
    pub started: i64,
    pub differences: &'a Differences<'a>,
    pub resources: &'a Resources,
}

impl Target for Verifier<'_> {
    fn open(&self, _: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        let comparison = Comparison::new(self.read(self.right, range));
        Ok(Box::new(VerifySink { comparison, suspects: Suspects { verifier: self, rows: None, same_bytes: 0 } }))
    }
}

struct VerifySink<'a> {
    comparison: Comparison,
    suspects: Suspects<'a>,
}

impl Sink for VerifySink<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.comparison.feed(&batch, |pair| self.suspects.see(pair))
    }

    fn commit(self: Box<Self>, range: &KeyRange) -> Result<Receipt> {
        let mut suspects = self.suspects;
        self.comparison.finish(range, |pair| suspects.see(pair))?;
        suspects.settle().map(|()| Receipt::Nothing)
    }
}

/// Gathers neighbouring rows that differ at first sight.
struct Suspects<'a> {
    verifier: &'a Verifier<'a>,
    /// The first and last of them, and how many cells differ.
    rows: Option<(Key, Key, u64)>,
    /// Since the last difference.
    same_bytes: usize,
}

impl Suspects<'_> {
    #[inline]
    fn see(&mut self, pair: Pair) -> Result<()> {
        if pair.is_same() {
            self.same_bytes += pair.cell().bytes().len();
            return Ok(());
        }
        let (Verifier { left, right, differences, .. }, row) = (self.verifier, pair.cell().row());
        if !left.can_change() && !right.can_change() {
            return differences.add(pair);
        }
        if std::mem::take(&mut self.same_bytes) > GAP_BYTES
            && self.rows.as_ref().is_some_and(|(_, last, _)| **last != *row)
        {
            self.settle()?;
        }
        let (_, last, cells) = self.rows.get_or_insert_with(|| (row.into(), Key::default(), 0));
        last.set(row);
        *cells += 1;
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let Some((first, last, suspected)) = self.rows.take() else { return Ok(()) };
        let (verifier, rows) = (self.verifier, KeyRange::through(&first, &last));
        let mut second_look = SecondLook::new(verifier);
        let mut comparison = Comparison::new(verifier.read(verifier.right, &rows));
        verifier
            .read(verifier.left, &rows)
            .try_for_each(|batch| comparison.feed(&batch?, |pair| second_look.see(pair)))?;
        comparison.finish(&rows, |pair| second_look.see(pair))?;
        second_look.judge()?;
        verifier.differences.set_apart(suspected.max(second_look.differing) - second_look.confirmed);
        Ok(())
    }
}

/// A cell that differs on the second look too. A side that lacks it has an empty batch.
struct Doubt {
    left: Batch,
    right: Batch,
    is_explained: bool,
}

impl Doubt {
    fn pair(&self) -> Option<Pair<'_>> {
        match (self.left.first(), self.right.first()) {
            (Some(left), Some(right)) => Some(Pair::Both(left, right)),
            (left, right) => left.map(Pair::Left).or(right.map(Pair::Right)),
        }
    }

    /// Row, family and qualifier.
    fn column(&self) -> Option<[&[u8]; 3]> {
        self.pair().map(|pair| pair.cell().key()).map(|key| [key.row(), key.family(), key.qualifier()])
    }
}

struct SecondLook<'a> {
    verifier: &'a Verifier<'a>,
    tracker: Tracker,
    /// In order.
    doubts: Vec<Doubt>,
    doubt_bytes: usize,
    differing: u64,
    confirmed: u64,
}

impl<'a> SecondLook<'a> {
    fn new(verifier: &'a Verifier<'a>) -> SecondLook<'a> {
        let tracker = Tracker::new(verifier.started);
        SecondLook { verifier, tracker, doubts: Vec::new(), doubt_bytes: 0, differing: 0, confirmed: 0 }
    }

    fn see(&mut self, pair: Pair) -> Result<()> {
        self.tracker.next(pair.cell());
        if pair.is_same() {
            return Ok(());
        }
        self.differing += 1;
        let Verifier { left, right, .. } = self.verifier;
        let (left, right) = match pair {
            Pair::Left(cell) if has_expired(cell, self.tracker.live(), left, right) => return Ok(()),
            Pair::Right(cell) if has_expired(cell, self.tracker.live(), right, left) => return Ok(()),
            Pair::Left(cell) => (alone(cell), Batch::default()),
            Pair::Right(cell) => (Batch::default(), alone(cell)),
            Pair::Both(left, right) => (alone(left), alone(right)),
        };
        self.doubt_bytes += left.bytes().len() + right.bytes().len() + size_of::<Doubt>();
        self.doubts.push(Doubt { left, right, is_explained: false });
        if self.doubt_bytes > GAP_BYTES { self.judge() } else { Ok(()) }
    }

    /// Looks for recent writes only now, so that it sees every one that the doubts can have come from.
    fn judge(&mut self) -> Result<()> {
        let (mut doubts, verifier) = (std::mem::take(&mut self.doubts), self.verifier);
        self.doubt_bytes = 0;
        let row = |doubt: Option<&Doubt>| Some(Key::from(doubt?.column()?[0]));
        let Some((first, last)) = row(doubts.first()).zip(row(doubts.last())) else { return Ok(()) };
        let rows = KeyRange::through(&first, &last);
        for side in [verifier.left, verifier.right] {
            for batch in side.recent.iter().flat_map(|recent| recent(&rows)) {
                let latest = now_millis() + CLOCK_SKEW_MILLIS;
                batch?
                    .iter()
                    .filter(|cell| cell.key().timestamp() <= latest)
                    .for_each(|cell| explain(&mut doubts, cell, side));
            }
        }
        for pair in doubts.iter().filter(|doubt| !doubt.is_explained).filter_map(Doubt::pair) {
            verifier.differences.add(pair)?;
            self.confirmed += 1;
        }
        Ok(())
    }
}

/// A recent cell explains any difference in its column, and a recent family marker any in its family.
fn explain(doubts: &mut [Doubt], recent: Cell, side: &Side) {
    let key = recent.key();
    let column = [key.row(), side.renames.get(key.family()).map_or(key.family(), |name| name), key.qualifier()];
    let reach = if matches!(recent.kind(), CellType::DeleteFamily | CellType::DeleteFamilyVersion) { 2 } else { 3 };
    let order = |doubt: &Doubt| doubt.column().unwrap_or_default()[..reach].cmp(&column[..reach]);
    let (start, end) =
        (doubts.partition_point(|doubt| order(doubt).is_lt()), doubts.partition_point(|doubt| order(doubt).is_le()));
    doubts[start..end].iter_mut().for_each(|doubt| doubt.is_explained = true);
}

/// Whether a TTL explains why one side lacks a cell. A shorter TTL than the other side's does not: that is a loss.
fn has_expired(cell: Cell, rank: u32, having: &Side, lacking: &Side) -> bool {
    let (key, now) = (cell.key(), now_millis() + CLOCK_SKEW_MILLIS);
    let is_gone = |by: Retention| by.is_past_ttl(key.timestamp(), now) && rank > by.min_versions;
    let (own, other) = (having.source.description(), lacking.source.description());
    let by_family =
        is_gone(other.retention(key.family())) && (own.schema.is_none() || is_gone(own.retention(key.family())));
    lacking.can_change() && (by_family || cell.expiry().is_some_and(|expiry| expiry < now))
}

fn alone(cell: Cell) -> Batch {
    let mut batch = BatchBuilder::default();
    batch.push(cell);
    batch.finish()
}

impl Side {
    fn can_change(&self) -> bool {
        self.recent.is_some()
    }
}

impl Verifier<'_> {
    fn read(&self, side: &Side, range: &KeyRange) -> Batches {
        self.resources.paced(side.source.open(range))
    }
}
