//! A table, written by mutations.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;

use super::{Receipt, Sink, Target};
use crate::cluster::{Cluster, Durability, WriteOptions};
use crate::model::{Batch, BatchBuilder, Key, KeyRange, TableName};
use crate::runtime::{Budget, Reservation, Task, spawn};

/// Enough to keep a server busy while the next batch is read. The cluster client has the cap for each server.
const WRITES_BEHIND: usize = 2;
const WORTH_A_CALL: usize = 64 << 10;

#[derive(Clone)]
pub struct TableTarget {
    pub cluster: Arc<dyn Cluster>,
    pub table: TableName,
    pub options: WriteOptions,
    pub budget: Budget,
    pub may_get_markers: bool,
}

impl TableTarget {
    /// The same, but never without the write-ahead log.
    pub fn with_log(&self) -> TableTarget {
        let durability = self.options.durability.max(Durability::SyncWal);
        TableTarget { options: WriteOptions { durability, ..self.options }, ..self.clone() }
    }
}

impl Target for TableTarget {
    fn open(&self, _: usize, _: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(TableSink {
            target: self,
            in_flight: VecDeque::new(),
            stragglers: BatchBuilder::default(),
            first_row: None,
        }))
    }
}

struct TableSink<'a> {
    target: &'a TableTarget,
    in_flight: VecDeque<(Task<Result<()>>, Reservation)>,
    /// Small batches of puts, which share a later call. Puts may arrive in any order.
    stragglers: BatchBuilder,
    first_row: Option<Key>,
}

impl TableSink<'_> {
    fn write_behind(&mut self, batch: Batch) -> Result<()> {
        self.wait_until_at_most(WRITES_BEHIND - 1)?;
        let TableTarget { cluster, table, options, budget, .. } = self.target.clone();
        let reservation = budget.try_reserve(batch.bytes().len());
        let write = move || cluster.write(&table, &batch, &options);
        let Some(reservation) = reservation else { return write() };
        self.in_flight.push_back((spawn(write), reservation));
        Ok(())
    }

    fn write_stragglers(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.stragglers).finish();
        self.write_behind(batch)
    }

    fn wait_until_at_most(&mut self, writes: usize) -> Result<()> {
        while let Some((task, _reservation)) =
            self.in_flight.len().checked_sub(writes + 1).and_then(|_| self.in_flight.pop_front())
        {
            task.join()?;
        }
        Ok(())
    }
}

impl Sink for TableSink<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        let Some(first) = batch.first() else { return Ok(()) };
        self.first_row.get_or_insert_with(|| first.row().into());
        if self.target.may_get_markers && batch.iter().any(|cell| cell.is_marker()) {
            // A marker must land before the cells that it hides. Were they flushed without it, they would count as
            // versions and push out a live one. It is always logged, since reading back cannot tell a lost marker
            // from one that a compaction has used up.
            let TableTarget { cluster, table, options, .. } = self.target.with_log();
            return cluster.write(&table, &batch, &options);
        }
        if batch.bytes().len() >= WORTH_A_CALL {
            return self.write_behind(batch);
        }
        self.stragglers.extend(&batch);
        if self.stragglers.is_full() { self.write_stragglers() } else { Ok(()) }
    }

    fn commit(mut self: Box<Self>, _: &KeyRange) -> Result<Receipt> {
        self.write_stragglers()?;
        self.wait_until_at_most(0)?;
        Ok(self.first_row.map_or(Receipt::Nothing, |first_row| Receipt::Written { first_row }))
    }
}
