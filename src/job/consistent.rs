//! The snapshot that stands in for a table during one job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use uuid::Uuid;

use super::journal::Header;
use super::work::Past;
use super::{Root, Session, Table};
use crate::cluster::{Cluster, TableState};
use crate::format::snapshot::Snapshot;
use crate::runtime::Notes;
use crate::source::{Reading, SnapshotSource, Source, table_identity};

/// In a job's header, with the name of its snapshot.
pub const CONSISTENT: &str = "--consistent";
const PREFIX: &str = "hferry-";

/// Deletes the snapshot when it is dropped, unless a resume needs it.
pub struct Taken {
    pub name: String,
    /// That of the table.
    pub identity: String,
    cluster: Arc<dyn Cluster>,
    notes: Notes,
    is_kept: AtomicBool,
}

impl Taken {
    /// Takes a snapshot, unless the job has begun with one and has ranges left to read from it.
    pub fn open(
        (table, root): (&Table, &Root),
        past: Option<Past>,
        session: &Session,
        reading: &Reading,
    ) -> Result<(Taken, Arc<dyn Source>)> {
        let (cluster, earlier) = (session.cluster(&table.site)?, past.and_then(|past| snapshot_of(past.header)));
        let is_begun = earlier.is_some() && past.is_some_and(|past| !past.is_finished);
        // A disabled table will do.
        if !is_begun && let state @ TableState::Absent = cluster.table_state(&table.name)? {
            state.require_enabled(&table.name)?;
        }
        let root = root.find(session, &table.name)?;
        let name = earlier.map_or_else(|| format!("{PREFIX}{}", Uuid::new_v4().simple()), str::to_owned);
        let identity = table_identity(&table.name, cluster.id()?);
        let lost = "cannot go on without the job's snapshot: check --root-dir, or start anew";
        let found = is_begun.then(|| Snapshot::read(&root, &name).context(lost)).transpose()?;
        let taken = Taken { name, identity, cluster, notes: reading.notes.clone(), is_kept: is_begun.into() };
        let take = || {
            taken.cluster.take_snapshot(&taken.name, &table.name)?;
            Snapshot::read(&root, &taken.name).context("cannot read the new snapshot: check --root-dir")
        };
        let source = SnapshotSource::open(found.map_or_else(take, Ok)?, reading)?;
        Ok((taken, source))
    }

    pub fn keep(&self, is_needed: bool) {
        self.is_kept.store(is_needed, Ordering::Relaxed);
    }

    /// Deletes the snapshot of a run whose checkpoints this one has replaced.
    pub fn supersede(&self, abandoned: &Header) {
        snapshot_of(abandoned).into_iter().for_each(|name| self.delete(name));
    }

    fn delete(&self, name: &str) {
        if let Err(error) = self.cluster.delete_snapshot(name) {
            self.notes.add(format!("{error:#}; if it is there, {}", by_hand(name)));
        }
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let name = &self.name;
        match self.is_kept.load(Ordering::Relaxed) {
            true => self.notes.add(format!("the snapshot {name} is kept for --resume; to give up, {}", by_hand(name))),
            false => self.delete(name),
        }
    }
}

fn by_hand(name: &str) -> String {
    format!("run delete_snapshot '{name}' in the HBase shell")
}

/// Whatever a checkpoint says, no snapshot but one of ours is ever deleted.
fn snapshot_of(header: &Header) -> Option<&str> {
    let is_ours = |name: &&str| name.strip_prefix(PREFIX).is_some_and(|id| Uuid::try_parse(id).is_ok());
    header.job.get(CONSISTENT).map(String::as_str).filter(is_ours)
}
