//! Reads cells back from a table that they were written to.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Receipt, Sink, Stored, TableTarget, Target};
use crate::cluster::Durability;
use crate::model::{Batch, Batches, Fate, Key, KeyRange, LATEST_TIMESTAMP, Retention, Tracker};
use crate::runtime::{Resources, now_millis};
use crate::sort::{Comparison, Pair, Sorter};

/// Bounds what a worker keeps in the temporary folder.
const PIECE_BYTES: u64 = 512 << 20;

/// Tells whether a table has what was written to it. Other data in the table is no difference.
pub struct Confirmation {
    pub families: BTreeMap<Key, Retention>,
    pub stored: Stored,
}

impl Confirmation {
    /// `written` is sorted and lies in the range.
    pub fn check(&self, mut written: Batches, range: &KeyRange) -> Result<()> {
        let mut comparison = Comparison::new((self.stored)(range));
        let now = now_millis();
        let (mut merged, mut table) = (Tracker::new(now), Tracker::new(now));
        let mut see = |pair: Pair| {
            let key = pair.cell().key();
            let limit =
                || self.families.get(key.family()).map_or(0, |family| family.rank_limit(key.timestamp(), now_millis()));
            let fate = merged.next(pair.cell());
            let in_table = match pair {
                Pair::Left(_) => None,
                Pair::Right(cell) | Pair::Both(_, cell) => Some(table.next(cell)),
            };
            // A flush or compaction may drop what no reader can see, so only the effect on readers counts.
            let flaw = match (fate, in_table) {
                (Fate::Deleted { .. }, Some(Fate::Live { .. })) => "lacks the delete marker for",
                _ if pair.is_same() || matches!(pair, Pair::Right(_)) || key.timestamp() == LATEST_TIMESTAMP => {
                    return Ok(());
                }
                _ if pair.cell().expiry().is_some_and(|expiry| expiry <= now_millis()) => return Ok(()),
                (Fate::Live { rank }, None) if rank <= limit() => "lacks",
                (Fate::Live { rank }, Some(_)) if rank <= limit() => "has another value or other tags in",
                _ => return Ok(()),
            };
            Err(damaged!("after the write, the table {flaw} the cell at {key}"))
        };
        written.try_for_each(|batch| comparison.feed(&batch?, &mut see))?;
        comparison.finish(range, see)
    }
}

/// Writes by mutations, and confirms each piece before it counts as done.
pub struct Confirmed {
    pub table: TableTarget,
    pub confirmation: Confirmation,
    pub resources: Resources,
}

impl Target for Confirmed {
    fn open(&self, unit: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        let Resources { jobs, temp_dir, stop, .. } = &self.resources;
        let copy = Sorter::new(self.resources.sort_memory() / jobs / 4, temp_dir, 1, stop.clone());
        Ok(Box::new(ConfirmedSink { target: self, sink: self.table.open(unit, range)?, copy }))
    }

    fn piece_bytes(&self) -> u64 {
        PIECE_BYTES
    }
}

struct ConfirmedSink<'a> {
    target: &'a Confirmed,
    sink: Box<dyn Sink + 'a>,
    /// What was written, because the source may have changed by the time it is compared.
    copy: Sorter,
}

impl Sink for ConfirmedSink<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.copy.feed(0, Box::new([Ok(batch.clone())].into_iter()))?;
        self.sink.write(batch)
    }

    fn commit(self: Box<Self>, range: &KeyRange) -> Result<Receipt> {
        let Confirmed { table, confirmation, .. } = self.target;
        let (receipt, copy) = (self.sink.commit(range)?, self.copy.finish()?);
        if receipt == Receipt::Nothing {
            return Ok(receipt);
        }
        if table.options.durability == Durability::SkipWal {
            // A server that crashed before the flush has lost its cells without a trace, and the flush still succeeds.
            table.cluster.flush(&table.table, range)?;
            let Err(loss) = confirmation.check(copy.open(range), range) else { return Ok(receipt) };
            tracing::warn!("{loss:#}; writing {range} again, with the write-ahead log");
            let logged = table.with_log();
            let mut sink = logged.open(0, range)?;
            copy.open(range).try_for_each(|batch| sink.write(batch?))?;
            sink.commit(range)?;
        }
        confirmation.check(copy.open(range), range).map(|()| receipt)
    }
}
