//! A job as its caller describes it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Exclusion, NamedSnapshot, Root, Setting};
use crate::config::Site;
use crate::format::codec::Codec;
use crate::format::manifest::MANIFEST;
use crate::model::{Selection, TableName};
use crate::runtime::Limits;
use crate::source::{OwnCells, Reshape};
use crate::storage::Location;

/// Moves cells from inputs to outputs. All transfers share one plan and one set of workers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub transfers: Vec<Transfer>,
    /// Has each table read from a snapshot of the job's own, which will be in this root directory.
    pub consistent: Option<Root>,
    /// Tables to leave out of a namespace.
    pub exclude: Vec<Exclusion>,
    pub wanted: Wanted,
    pub reshape: Reshape,
    pub policy: Policy,
    pub running: Running,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Transfer {
    pub input: Input,
    pub output: Output,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    pub site: Arc<Site>,
    pub name: TableName,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Input {
    Table(Table),
    /// Exports or SequenceFiles.
    Files(Vec<Location>),
    /// Exports that are no chain, perhaps with SequenceFiles.
    Joined(Vec<Location>),
    /// One HFile, or a folder as a bulk load takes it.
    HFiles(Location),
    Snapshot(NamedSnapshot),
    Text(Box<super::Text>),
    #[serde(skip)]
    Own(Arc<OwnCells>),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Output {
    /// With `bases`, an increment on top of that chain of exports.
    Export { folder: Location, codec: Option<Codec>, bases: Vec<Location> },
    /// By mutations.
    Table(Table),
    /// By HFiles, which are staged in a folder of the cluster's choice unless one is given.
    Bulk { table: Table, staging: Option<Location> },
    /// Laid out for a table, whose site need not name a cluster.
    HFiles { folder: Location, table: Table },
}

/// A selection whose times may depend on when the job first started.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wanted {
    pub selection: Selection,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

/// In milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    At(i64),
    Ago(i64),
}

/// What the operator allows and asks for at the output.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Policy {
    pub allow_loss: bool,
    /// An export may hold families that HBase encrypts.
    pub plaintext: bool,
    /// The target's newer markers and versions may hide what is written.
    pub merge: bool,
    /// An absent table may be created from the data when the input has no schema.
    pub create: bool,
    pub keep_replication: bool,
    /// For a table that the job creates.
    pub settings: Vec<Setting>,
    /// Read the output back, and compare it with what was read.
    pub verify: bool,
    /// Write without the write-ahead log, and flush instead.
    pub skip_wal: bool,
    /// Have the log forced to disk, whatever the table's own DURABILITY.
    pub fsync_wal: bool,
    /// Remove the HFiles that were loaded, if they are on the cluster's file system.
    pub consume_input: bool,
    /// Take the label numbers in another tool's HFiles to be the target cluster's.
    pub trusts_labels: bool,
    /// Write only what differs.
    pub repair: bool,
    /// In a repair, delete the cells that only the target has.
    pub delete_extra: bool,
}

/// How a job runs. None of it changes the result, so a resume may differ in it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub limits: Limits,
    pub retry_for: Duration,
    pub lock_dir: PathBuf,
    /// For the checkpoints of jobs that write to a table. Without it they go beside the locks.
    pub checkpoint_dir: Option<Location>,
    pub resume: bool,
    pub dry_run: bool,
}

impl Default for Running {
    fn default() -> Running {
        // Unlike /tmp, this one is on a disk and outlives a reboot.
        let temp_dir =
            std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty()).map_or("/var/tmp".into(), PathBuf::from);
        Running {
            lock_dir: temp_dir.join(format!("hferry-{}", rustix::process::geteuid().as_raw())),
            checkpoint_dir: None,
            limits: Limits { temp_dir, ..Default::default() },
            retry_for: Duration::from_secs(600),
            resume: false,
            dry_run: false,
        }
    }
}

impl Running {
    pub(super) fn checkpoints(&self) -> anyhow::Result<Location> {
        self.checkpoint_dir.clone().map_or_else(|| Location::local(&self.lock_dir), Ok)
    }
}

impl Input {
    /// The exports and files that a glob matches. `recursive` also takes those in folders within them.
    pub fn matching(pattern: &Location, recursive: bool) -> anyhow::Result<Input> {
        let paths = crate::source::find_input(pattern, recursive)?;
        for path in paths.iter().filter(|_| paths.len() > 1) {
            if path.is_folder()? && path.join(MANIFEST).stat()?.is_some() {
                return Ok(Input::Joined(paths));
            }
        }
        Ok(Input::Files(paths))
    }
}

impl Output {
    pub fn folder(&self) -> Option<&Location> {
        match self {
            Output::Export { folder, .. } | Output::HFiles { folder, .. } => Some(folder),
            Output::Table(_) | Output::Bulk { .. } => None,
        }
    }

    pub fn table(&self) -> Option<&Table> {
        match self {
            Output::Table(table) | Output::Bulk { table, .. } | Output::HFiles { table, .. } => Some(table),
            Output::Export { .. } => None,
        }
    }
}

impl Moment {
    pub fn millis(self, started: i64) -> i64 {
        match self {
            Moment::At(millis) => millis,
            Moment::Ago(millis) => started.saturating_sub(millis).max(0),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |paths: &[Location]| paths.iter().map(Location::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Input::Table(table) => table.name.fmt(f),
            Input::Files(paths) | Input::Joined(paths) => list(paths).fmt(f),
            Input::Text(text) => list(&text.paths).fmt(f),
            Input::HFiles(path) => path.fmt(f),
            Input::Snapshot(snapshot) => snapshot.fmt(f),
            Input::Own(_) => OwnCells::NAME.fmt(f),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Output::Export { folder, .. } | Output::HFiles { folder, .. } => folder.fmt(f),
            Output::Table(table) | Output::Bulk { table, .. } => table.name.fmt(f),
        }
    }
}
