//! Leaves out the deleted cells that would cost a live one its place.
//!
//! A family that keeps deleted cells counts them as versions when it flushes. Written into one memstore, a deleted put
//! can so push out an older put that readers of the source still see. Under NEW_VERSION_BEHAVIOR it is worse: a put
//! that arrives after its marker is live again, so no deleted cell may be written at all.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Result, ensure};

use super::{Batch, BatchBuilder, Batches, Cell, Fate, Key, Retention, Tracker, filter_cells};

/// The most of one column that waits in memory for its oldest live version.
const MAX_HELD_BYTES: usize = if cfg!(test) { 1000 } else { 1 << 30 };

/// Leaves out the versions that are surplus or past their family's TTL. They only await a compaction, and are not data.
pub fn drop_surplus(cells: Batches, families: BTreeMap<Key, Retention>, now: i64) -> Batches {
    let mut tracker = Tracker::new(now);
    filter_cells(cells, move |cell| match (tracker.next(cell), families.get(cell.key().family())) {
        (Fate::Live { rank }, Some(retention)) => rank <= retention.rank_limit(cell.key().timestamp(), now),
        _ => true,
    })
}

/// Families that are not listed pass unchanged.
pub fn trim(mut cells: Batches, families: BTreeMap<Key, Retention>, now: i64) -> Batches {
    if families.is_empty() {
        return cells;
    }
    let mut trim =
        Trim { families, now, tracker: Tracker::new(now), held: Vec::new(), held_bytes: 0, deleted: VecDeque::new() };
    Box::new(std::iter::from_fn(move || {
        let mut kept = BatchBuilder::default();
        match cells.next() {
            Some(Ok(batch)) => batch.iter().for_each(|cell| trim.next(cell, &mut kept)),
            None if !trim.held.is_empty() => trim.release(&mut kept),
            ended => return ended,
        }
        Some(trim.check_held().map(|()| kept.finish()))
    }))
}

struct Trim {
    families: BTreeMap<Key, Retention>,
    now: i64,
    tracker: Tracker,
    /// The current column from its first deleted version on, a cell in each batch. One that is left out is emptied.
    held: Vec<Batch>,
    held_bytes: usize,
    /// Where the deleted versions that are still wanted lie in `held`, newest first.
    deleted: VecDeque<usize>,
}

impl Trim {
    fn next(&mut self, cell: Cell, kept: &mut BatchBuilder) {
        let key = cell.key();
        if self.held.iter().rev().find_map(Batch::first).is_some_and(|held| held.key().column() != key.column()) {
            self.release(kept);
        }
        let Some(retention) = self.families.get(key.family()) else { return kept.push(cell) };
        let limit = retention.rank_limit(key.timestamp(), self.now);
        let has_limit = retention.versions < Retention::ALL_VERSIONS || retention.min_versions > 0;
        match self.tracker.next(cell) {
            Fate::Deleted { .. } if retention.new_version_behavior => return,
            // The target would drop it at its first flush, and holding it would let one column fill the memory.
            Fate::Deleted { alone: true } if self.deleted.len() >= retention.versions as usize => return,
            Fate::Deleted { alone: true } if has_limit => self.deleted.push_back(self.held.len()),
            Fate::Live { rank } if rank <= limit => {
                let surplus = self.deleted.len().saturating_sub((limit - rank) as usize);
                self.deleted.drain(..surplus).for_each(|at| self.held[at] = Batch::default());
                // No older cell is kept by MIN_VERSIONS, so none can lack room.
                if retention.versions == Retention::ALL_VERSIONS && rank >= retention.min_versions {
                    self.deleted.clear();
                }
            }
            // No older cell is live.
            Fate::Live { .. } | Fate::Deleted { alone: false } => self.deleted.clear(),
            _ => {}
        }
        if self.deleted.is_empty() {
            self.release(kept);
            kept.push(cell);
        } else {
            let mut one = BatchBuilder::default();
            one.push(cell);
            self.held.push(one.finish());
            self.held_bytes += cell.bytes().len() + size_of::<Batch>();
        }
    }

    fn check_held(&self) -> Result<()> {
        let Some(cell) = self.held.iter().rev().find_map(Batch::first) else { return Ok(()) };
        ensure!(
            self.held_bytes <= MAX_HELD_BYTES,
            "the column of {} has over {} MiB of versions below a deleted one, which is too much to tell which of them \
             its family keeps: leave out deleted cells with --no-deletes",
            cell.key(),
            MAX_HELD_BYTES >> 20
        );
        Ok(())
    }

    fn release(&mut self, kept: &mut BatchBuilder) {
        self.held.drain(..).for_each(|cell| kept.extend(&cell));
        self.deleted.clear();
        self.held_bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{lines, stream};

    const COLUMN: [&str; 6] =
        ["r f:q 30 Delete", "r f:q 30 Put c", "r f:q 20 Delete", "r f:q 20 Put b", "r f:q 10 Put a", "s f:q 1 Put"];

    fn left_out(retention: Retention) -> Vec<&'static str> {
        let kept = lines(trim(stream(&COLUMN), [("f".into(), retention)].into(), 1000));
        assert_eq!(kept, COLUMN.into_iter().filter(|line| kept.iter().any(|kept| kept == line)).collect::<Vec<_>>());
        COLUMN.into_iter().filter(|line| !kept.iter().any(|kept| kept == line)).collect()
    }

    #[test]
    fn deleted_versions_make_room_for_live_ones() {
        let versions = |versions| Retention { versions, keeps_deleted: true, ..Retention::UNKNOWN };
        assert_eq!(left_out(versions(3)), [""; 0]);
        assert_eq!(left_out(versions(2)), ["r f:q 30 Put c"]);
        assert_eq!(left_out(versions(1)), ["r f:q 30 Put c", "r f:q 20 Put b"]);
        assert_eq!(left_out(Retention { min_versions: 2, ttl_millis: Some(1), ..versions(5) }), ["r f:q 30 Put c"]);
    }

    #[test]
    fn a_long_column_is_not_held_without_need_or_without_end() {
        let live = (1..100).rev().map(|time| format!("r f:q {time} Put v"));
        let column: Vec<_> = ["r f:q 200 Delete".into(), "r f:q 200 Put v".into()].into_iter().chain(live).collect();
        let read = |versions, min_versions| {
            let retention = Retention { versions, min_versions, keeps_deleted: true, ..Retention::UNKNOWN };
            let batches = trim(stream(&column), [("f".into(), retention)].into(), 1000);
            batches.map(|batch| Ok(batch?.iter().count())).sum::<Result<usize>>()
        };
        assert_eq!(read(Retention::ALL_VERSIONS, 3).unwrap(), 101);
        assert!(read(5000, 0).unwrap_err().to_string().contains("--no-deletes"));
    }

    #[test]
    fn new_version_behavior_gets_no_deleted_cell() {
        let retention = Retention { new_version_behavior: true, ..Retention::UNKNOWN };
        assert_eq!(left_out(retention), ["r f:q 30 Put c", "r f:q 20 Put b"]);
    }
}
