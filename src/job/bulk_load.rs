//! The library's public face: a caller's own cells, by way of the sorter and HFiles, into a table.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::{Control, Input, Job, Output, Policy, Running, Session, Table, Task, Transfer};
use crate::config::Site;
use crate::model::{BatchBuilder, CellType, Counter, LATEST_TIMESTAMP};
use crate::sort::Sorter;
use crate::source::OwnCells;
use crate::storage::Location;

/// Sorts cells within a memory budget, writes them as HFiles for a table's regions, and has the servers load them.
///
/// Nothing reaches the table before [`finish`](Self::finish). All calls block, so async code needs a thread for them.
///
/// ```no_run
/// let mut load = hferry::BulkLoad::new("zk1,zk2,zk3", "shop:people", Default::default())?;
/// load.put(b"user2", b"d", b"name", 1_700_000_000_000, b"Bo")?;
/// load.put(b"user1", b"d", b"name", 1_700_000_000_000, b"Ann")?;
/// assert_eq!(load.finish()?.cells, 2);
/// # anyhow::Ok(())
/// ```
pub struct BulkLoad {
    job: Job,
    output: Output,
    sorter: Sorter,
    held: BatchBuilder,
    counter: Counter,
    batches: u64,
}

/// What [`BulkLoad`] may use and do. Each is the command line's option of the same name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BulkLoadOptions {
    /// Bytes for cells and for sorting. The default is 160 MiB.
    pub memory: Option<usize>,
    /// Where sorting spills. The default is `$TMPDIR`, or else `/var/tmp`.
    pub temp_dir: Option<PathBuf>,
    /// The user to act as. With Kerberos, the principal in the ticket cache.
    pub user: Option<String>,
    /// Creates an absent table, with the families and split points of the cells.
    pub create: bool,
    /// Lets the table's newer versions and delete markers hide what is loaded. Without it, that is an error.
    pub merge: bool,
    /// Loads although the table would drop cells, or its coprocessors or replication would miss them.
    pub allow_loss: bool,
    /// The URI of a folder that this process and the region servers both reach. The default is under HBase's root.
    pub staging: Option<String>,
}

/// What has arrived in the table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// How many rows got a cell.
    pub rows: u64,
    /// Without those that a later one with the same key replaced.
    pub cells: u64,
    /// What an operator should know, as the command line's summary would say it.
    pub notes: Vec<String>,
}

impl BulkLoad {
    /// `cluster` is what the command line's `-c` takes, and `table` is `NAMESPACE:NAME` or `NAME`.
    ///
    /// # Errors
    /// If the cluster does not answer, or the table is absent and not to be created, or cannot be loaded from here.
    pub fn new(cluster: &str, table: &str, options: BulkLoadOptions) -> Result<BulkLoad> {
        let BulkLoadOptions { memory, temp_dir, user, create, merge, allow_loss, staging } = options;
        let table = Table { site: Arc::new(Site::resolve(Some(cluster), user.as_deref())?), name: table.parse()? };
        let mut running = Running::default();
        (running.limits.memory, running.limits.temp_dir) = (memory, temp_dir.unwrap_or(running.limits.temp_dir));
        let session = Session::new(&running, &Control::default())?;
        if !create {
            session.cluster(&table.site)?.table_state(&table.name)?.require_enabled(&table.name)?;
        }
        let staging = staging.map(|uri| Location::parse(&uri, &table.site)).transpose()?;
        let job =
            Job { policy: Policy { create, merge, allow_loss, ..Default::default() }, running, ..Default::default() };
        // What can be told without the cells is told before they are sorted.
        let trial = Transfer { input: Input::Files(Vec::new()), output: Output::Bulk { table, staging } };
        super::destination::open(&job, &trial, &session, &Default::default())?;
        Ok(BulkLoad {
            job,
            output: trial.output,
            sorter: Sorter::for_job(&session.resources),
            held: BatchBuilder::default(),
            counter: Counter::default(),
            batches: 0,
        })
    }

    /// Adds a cell. Of those with the same row, column and timestamp, the last wins.
    ///
    /// # Errors
    /// If HBase takes no such cell, or the temporary folder is full.
    pub fn put(&mut self, row: &[u8], family: &[u8], qualifier: &[u8], timestamp: i64, value: &[u8]) -> Result<()> {
        anyhow::ensure!(
            (0..LATEST_TIMESTAMP).contains(&timestamp),
            "{timestamp} is no timestamp: give epoch milliseconds"
        );
        self.held.push_fields([row, family, qualifier], timestamp, CellType::Put, value, &[])?;
        if self.held.is_full() { self.sort_held() } else { Ok(()) }
    }

    fn sort_held(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.held).finish();
        self.counter.count(&batch);
        self.batches += 1;
        self.sorter.feed(self.batches, Box::new(std::iter::once(Ok(batch))))
    }

    /// Returns once every cell is in the table.
    ///
    /// # Errors
    /// Before anything is loaded, if the table would drop or hide a cell. After a later error some regions may have
    /// their cells, and loading all of them again does no harm.
    pub fn finish(mut self) -> Result<Loaded> {
        self.sort_held()?;
        let input = Input::Own(Arc::new(OwnCells::new(self.sorter.finish()?, self.counter.finish())));
        let job = Job { transfers: vec![Transfer { input, output: self.output }], ..self.job };
        let mut report = Task::Transfer(job).run(&Control::default());
        let table = report.tables.pop().unwrap_or_default();
        if let Some(error) = report.error.or(table.error) {
            return Err(error);
        }
        let tally = table.tally.unwrap_or_default();
        Ok(Loaded { rows: tally.rows, cells: tally.cells, notes: table.notes.get() })
    }
}
