//! A table as a job's output.

use std::sync::Arc;

use anyhow::{Result, bail};
use uuid::Uuid;

use super::destination::{Destination, Route, Work};
use super::loss;
use super::new_table::NewTable;
use super::plan::{Piece, Unit};
use crate::cluster::{self, Cluster, Durability, Scan, TableState, View, WriteOptions};
use crate::model::{Batches, Key, KeyRange, Retention, TableName, TableSchema, TimeRange, has_cells};
use crate::sink::{Receipt, TableTarget};
use crate::source::{Extent, Fit, Fitted};

pub struct ToTable {
    pub cluster: Arc<dyn Cluster>,
    pub table: TableName,
    cluster_id: Uuid,
    /// As the table has it or will have it. Known once the job is checked.
    pub schema: TableSchema,
    /// Whether visibility labels of unknown origin count as this cluster's, as in HFiles that were written for it.
    pub trusts_labels: bool,
    /// Where to split it, if it is to be created.
    to_create: Option<Vec<Key>>,
}

impl ToTable {
    pub fn new(cluster: Arc<dyn Cluster>, table: TableName) -> Result<ToTable> {
        if table.namespace() == "hbase" {
            return Err(usage!("{table} is one of HBase's own tables, which hferry does not write: name another"));
        }
        Ok(ToTable {
            cluster_id: cluster.id()?,
            cluster,
            table,
            schema: TableSchema::default(),
            trusts_labels: false,
            to_create: None,
        })
    }

    pub fn fit(&self, work: &Work) -> Fit {
        let same_cluster = work.source.description().cluster_id.map_or(self.trusts_labels, |id| id == self.cluster_id);
        Fit::of(&self.schema, same_cluster, work.reading.now)
    }

    /// What the table holds in a range from a time on, as far as it bears on cells that are written there.
    pub fn stored(&self, range: &KeyRange, families: &[Key], since: i64) -> Batches {
        let scan = |view, by_write_order: bool| -> Batches {
            // Under NEW_VERSION_BEHAVIOR a marker does not hide what is written after it.
            let is_wanted = |name: &&Key| {
                let family = self.schema.families.get(*name);
                family.is_some_and(|family| family.retention().new_version_behavior == by_write_order)
            };
            let families: Vec<_> = families.iter().filter(is_wanted).cloned().collect();
            if families.is_empty() || self.to_create.is_some() {
                return Box::new(std::iter::empty());
            }
            let time = TimeRange { since: since.max(0), ..TimeRange::ALL };
            let scan = Scan { range: range.clone(), families, versions: Retention::ALL_VERSIONS, time, view };
            cluster::scan(self.cluster.clone(), self.table.clone(), scan)
        };
        crate::sort::merge(vec![scan(View::Raw, false), scan(View::Visible, true)])
    }

    /// Whether the table has nothing stored in a range from a time on.
    pub fn is_empty(&self, range: &KeyRange, families: &[Key], since: i64) -> Result<bool> {
        has_cells(self.stored(range, families, since)).map(|found| !found)
    }

    /// Whether a family has any cell or marker in a range.
    pub fn has_stored(&self, range: &KeyRange, family: &Key) -> Result<bool> {
        let (families, time) = (vec![family.clone()], TimeRange::ALL);
        let scan = Scan { range: range.clone(), families, versions: 1, time, view: View::Raw };
        Ok(self.to_create.is_none() && has_cells(cluster::scan(self.cluster.clone(), self.table.clone(), scan))?)
    }

    /// Reads the schema of a table that can be written, or designs one for a table that is absent.
    pub fn find_schema(&mut self, work: &Work) -> Result<()> {
        let (table, source) = (&self.table, work.source.description());
        if source.is_live && source.table.as_ref() == Some(table) && source.cluster_id == Some(self.cluster_id) {
            return Err(usage!(
                "{table} would be copied onto itself: name another table, or another cluster with --to-cluster"
            ));
        }
        match self.cluster.table_state(table)? {
            TableState::Absent => {
                let new = NewTable::design(table, source, &work.job.policy, work.notes())?;
                (self.schema, self.to_create) = (new.schema, Some(new.split_points));
            }
            state => {
                state.require_enabled(table)?;
                self.schema = self.cluster.schema(table)?;
                if !work.job.policy.settings.is_empty() && !work.is_resumed {
                    work.notes().add(format!("--set was not applied, because {table} already exists"));
                }
            }
        }
        if self.schema.settings.is("READONLY", "true") {
            bail!("table {table} is read-only: set its READONLY to false first");
        }
        Ok(())
    }

    fn create(&self, work: &Work, split_points: &[Key]) -> Result<()> {
        if self.cluster.create_namespace(self.table.namespace(), &Default::default())? {
            work.notes().add(format!("created the namespace {}", self.table.namespace()));
        }
        self.cluster.create_table(&self.table, &self.schema, split_points)?;
        let regions = split_points.len() + 1;
        work.notes().add(format!("created {} with {regions} regions; grants and quotas do not travel", self.table));
        Ok(())
    }

    /// A table's own setting may skip the log, and then an acknowledgement would prove nothing.
    fn durability(&self) -> Durability {
        if self.schema.settings.is("DURABILITY", "FSYNC_WAL") { Durability::FsyncWal } else { Durability::SyncWal }
    }
}

impl Destination for ToTable {
    fn identity(&self) -> String {
        format!("table {} of cluster {}", self.table, self.cluster_id)
    }

    /// The table may have been dropped or truncated since.
    fn still_holds(&self, work: &Work, pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        if self.cluster.table_state(&self.table)? != TableState::Enabled {
            return Ok(Vec::new());
        }
        let has_row = |row: &Key| {
            let range = KeyRange::new(row.clone(), row.successor());
            let scan = Scan { range, families: Vec::new(), versions: 1, time: TimeRange::ALL, view: View::Raw };
            has_cells(cluster::scan(self.cluster.clone(), self.table.clone(), scan))
        };
        let held = work.session.resources.each(&pieces, |piece| match &piece.receipt {
            Receipt::Written { first_row } => has_row(first_row),
            _ => Ok(true),
        })?;
        Ok(pieces.into_iter().zip(held).filter_map(|(piece, held)| held.then_some(piece)).collect())
    }

    fn check(&mut self, work: &Work, units: &[Unit]) -> Result<()> {
        self.find_schema(work)?;
        loss::check(self, work, units)
    }

    fn begin(&self, work: &Work, _: &[Piece]) -> Result<Route> {
        if let Some(split_points) = &self.to_create {
            self.create(work, split_points)?;
        }
        let origin = work.source.description().cluster_id.unwrap_or(self.cluster_id);
        let target = TableTarget {
            cluster: self.cluster.clone(),
            table: self.table.clone(),
            options: WriteOptions { origin, durability: self.durability() },
            budget: work.session.resources.budget.clone(),
        };
        Ok(Route {
            source: Arc::new(Fitted::new(work.source.clone(), self.fit(work), work.job.policy.allow_loss)),
            target: Box::new(target),
            regions: self.cluster.regions(&self.table)?.into_iter().map(Extent::from).collect(),
            cut_at_source: true,
        })
    }
}
