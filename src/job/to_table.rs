//! A table as a job's output.

use std::sync::Arc;

use anyhow::{Result, bail};
use uuid::Uuid;

use super::destination::{Destination, Route};
use super::new_table::NewTable;
use super::plan::{Piece, Unit};
use super::work::Work;
use super::{carry, loss};
use crate::cluster::{self, Carries, Cluster, Durability, Right, Scan, TableState, View, WriteOptions};
use crate::model::{FamilyTally, Key, KeyRange, Retention, TableName, TableSchema, TimeRange, Unseen, has_cells};
use crate::runtime::{now_millis, read_ahead};
use crate::sink::{Confirmation, Confirmed, Receipt, Repair, RepairRules, Stored, TableTarget, Target};
use crate::sort::merge;
use crate::source::{Extent, Fit, Fitted, Labelling};

/// As much as Kerberos tolerates. The servers judge expiry by their own.
const CLOCKS_DIFFER_MILLIS: i64 = 300_000;

pub struct ToTable {
    pub cluster: Arc<dyn Cluster>,
    pub table: TableName,
    cluster_id: Uuid,
    pub carries: Carries,
    /// As the table has it or will have it. Known once the job is checked.
    pub schema: TableSchema,
    /// Whether visibility labels of unknown origin count as this cluster's, as in HFiles that were written for it.
    pub trusts_labels: bool,
    /// Known with the schema.
    labels: Labelling,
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
            carries: cluster.carries()?,
            cluster,
            table,
            schema: TableSchema::default(),
            trusts_labels: false,
            labels: Labelling::Kept,
            to_create: None,
        })
    }

    pub fn fit(&self, work: &Work) -> Fit {
        Fit::of(&self.schema, self.labels.clone(), work.reading.now)
    }

    /// Reads what the table holds of these families from a time on, as far as it bears on cells written there.
    pub fn stored(&self, families: &[Key], since: i64) -> Stored {
        let (cluster, table, time) =
            (self.cluster.clone(), self.table.clone(), TimeRange { since: since.max(0), ..TimeRange::ALL });
        let view = if self.carries.markers { View::Raw } else { View::Visible };
        // Under NEW_VERSION_BEHAVIOR a marker does not hide what is written after it.
        let scans = [(view, false), (View::Visible, true)].map(|(view, by_write_order)| {
            let retention = |name: &Key| self.schema.families.get(name).map(|family| family.retention());
            let is_wanted =
                |name: &&Key| retention(name).is_some_and(|kept| kept.new_version_behavior == by_write_order);
            let families = families.iter().filter(is_wanted).cloned().collect();
            Scan { range: KeyRange::all(), families, versions: Retention::ALL_VERSIONS, time, view }
        });
        Arc::new(move |range| {
            let scans = scans.iter().filter(|scan| !scan.families.is_empty());
            let open = |scan: &Scan| {
                cluster::scan(cluster.clone(), table.clone(), Scan { range: range.clone(), ..scan.clone() })
            };
            merge(scans.map(open).collect())
        })
    }

    /// Whether the table still has what was written to a range, going by the range's first row. A resume writes the
    /// range again if not. A finish would fail for good, so where that row may have expired, it looks for any cell of
    /// each family that cannot have expired whole.
    pub fn still_has(&self, written: &KeyRange, families: &[FamilyTally], work: &Work) -> Result<bool> {
        let has_row = self.has_traces(Scan::newest(KeyRange::through(&written.start, &written.start)))?;
        if has_row || !work.session.step.follows_plan() {
            return Ok(has_row);
        }
        let (schema, soon) = (self.cluster.schema(&self.table)?, now_millis() + CLOCKS_DIFFER_MILLIS);
        let mut may_have_expired = false;
        for FamilyTally { name, oldest, newest, first_expiry, last_expiry, .. } in families {
            let Some(kept) = schema.families.get(name).map(|family| family.retention()) else { return Ok(false) };
            let is_over = |timestamp, expiry| kept.rank_limit(timestamp, soon) == 0 || expiry <= soon;
            may_have_expired |= is_over(*oldest, first_expiry.unwrap_or(i64::MAX));
            let time = TimeRange { until: newest.saturating_add(1), ..TimeRange::ALL };
            let scan = Scan { families: vec![name.clone()], time, ..Scan::newest(written.clone()) };
            if !is_over(*newest, *last_expiry) && !self.has_traces(scan)? {
                return Ok(false);
            }
        }
        Ok(may_have_expired)
    }

    /// Whether a family has any cell or marker in a range.
    pub fn has_stored(&self, range: &KeyRange, family: &Key) -> Result<bool> {
        let scan = Scan { families: vec![family.clone()], ..Scan::newest(range.clone()) };
        Ok(self.to_create.is_none() && self.has_traces(scan)?)
    }

    /// Whether the table stores anything, visible or not, in the scan's rows, families and times.
    pub fn has_traces(&self, scan: Scan) -> Result<bool> {
        has_cells(cluster::scan(self.cluster.clone(), self.table.clone(), Scan { view: View::Traces, ..scan }))
    }

    /// Reads the schema of a table that can be written, or designs one for a table that is absent.
    pub fn find_schema(&mut self, work: &Work) -> Result<()> {
        let (table, source) = (&self.table, work.source.description());
        let is_table = source.is_live || work.job.consistent.is_some();
        if is_table && source.table.as_ref() == Some(table) && source.cluster_id == Some(self.cluster_id) {
            return Err(carry::onto_itself(table));
        }
        carry::check_target(&self.carries, work)?;
        if work.job.policy.delete_extra && source.clearance.is_partial && !work.job.policy.allow_loss {
            bail!("--delete-extra would delete cells that are only hidden in {}: act as a superuser", source.name);
        }
        let same_cluster = source.cluster_id.map_or(self.trusts_labels, |id| id == self.cluster_id);
        self.labels = Labelling::at(&self.cluster, source, same_cluster)?;
        match self.cluster.table_state(table)? {
            TableState::Absent if !work.session.step.follows_plan() => {
                let mut new = NewTable::design(table, source, &work.job.policy, self.cluster.release()?, work.notes())?;
                carry::fit_new_table(&self.carries, &mut new, work)?;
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
        if work.job.running.dry_run {
            let right = if self.is_new() { Right::Create } else { Right::Write };
            self.cluster.check_right(right, table, &source.family_names())?;
            work.notes().add(match &self.to_create {
                Some(split_points) => format!("the table would be created, with {}", regions_for(split_points)),
                None => format!("{table} exists, and would be written to"),
            });
        }
        Ok(())
    }

    pub fn is_new(&self) -> bool {
        self.to_create.is_some()
    }

    /// What reads back a job's cells of these families.
    pub fn confirmation(&self, work: &Work, families: &[Key]) -> Confirmation {
        let stored = work.at_pace(self.stored(families, work.source.description().oldest()));
        Confirmation { families: self.fit(work).families, stored }
    }

    /// The plain writer, inside whatever the job asks for around it.
    fn target(&self, work: &Work) -> Box<dyn Target> {
        let (policy, source, resources) = (&work.job.policy, work.source.description(), &work.session.resources);
        let durability = match policy.fsync_wal || self.schema.settings.is("DURABILITY", "FSYNC_WAL") {
            _ if policy.skip_wal => Durability::SkipWal,
            true => Durability::FsyncWal,
            // The table's own setting may skip the log, and then an acknowledgement would prove nothing.
            false => Durability::SyncWal,
        };
        let options = WriteOptions { origin: source.cluster_id.unwrap_or(self.cluster_id), durability };
        let table = TableTarget {
            cluster: self.cluster.clone(),
            table: self.table.clone(),
            options,
            budget: resources.budget.clone(),
            may_get_markers: policy.delete_extra || source.families.iter().any(|family| family.has_markers),
        };
        let writer: Box<dyn Target> = match policy.verify || policy.skip_wal {
            true => Box::new(Confirmed {
                table,
                confirmation: self.confirmation(work, &source.family_names()),
                resources: resources.clone(),
            }),
            false => Box::new(table),
        };
        if !policy.repair {
            return writer;
        }
        let (selection, budget) = (work.reading.selection.clone(), resources.budget.clone());
        let delete_before = policy.delete_extra.then_some(work.header.started);
        let rules = RepairRules {
            families: self.fit(work).families,
            time: selection.time,
            delete_before,
            ignores_tags: source.unseen.contains(&Unseen::Tags) && !work.job.reshape.drop_tags,
            now: work.reading.now,
        };
        let stored = work.at_pace(self.stored(&source.family_names(), 0));
        let stored = Arc::new(move |range: &KeyRange| selection.match_rows(read_ahead(stored(range), budget.clone())));
        Box::new(Repair { writer, stored, rules, notes: work.notes().clone() })
    }

    fn create(&self, work: &Work, split_points: &[Key]) -> Result<()> {
        if self.cluster.create_namespace(self.table.namespace(), &Default::default())? {
            work.notes().add(format!("created the namespace {}", self.table.namespace()));
        }
        self.cluster.create_table(&self.table, &self.schema, split_points)?;
        work.notes()
            .add(format!("created the table with {}; grants and quotas do not travel", regions_for(split_points)));
        Ok(())
    }
}

fn regions_for(split_points: &[Key]) -> String {
    if split_points.is_empty() { "1 region".into() } else { format!("{} regions", split_points.len() + 1) }
}

impl Destination for ToTable {
    fn identity(&self) -> String {
        crate::source::table_identity(&self.table, self.cluster_id)
    }

    /// The table may have been dropped or truncated since.
    fn still_holds(&self, work: &Work, pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        if let Err(error) = self.cluster.table_state(&self.table)?.require_enabled(&self.table) {
            return if work.session.step.follows_plan() { Err(error) } else { Ok(Vec::new()) };
        }
        work.keep_pieces(pieces, |piece| match &piece.receipt {
            Receipt::Written { first_row } => {
                self.still_has(&KeyRange::new(first_row.clone(), piece.range.end.clone()), &piece.tally.families, work)
            }
            _ => Ok(true),
        })
    }

    fn check(&mut self, work: &Work, units: &[Unit]) -> Result<()> {
        if work.job.policy.delete_extra && work.reading.selection.limits_versions() {
            return Err(usage!(
                "with --versions, --delete-extra would delete every older version: leave out one of them"
            ));
        }
        self.find_schema(work)?;
        loss::check(self, work, units)
    }

    fn begin(&self, work: &Work, _: &[Piece]) -> Result<Route> {
        if let Some(split_points) = &self.to_create {
            self.create(work, split_points)?;
        }
        Ok(Route {
            source: Arc::new(Fitted::new(work.source.clone(), self.fit(work), work.job.policy.allow_loss)),
            target: self.target(work),
            regions: self.cluster.regions(&self.table)?.into_iter().map(Extent::from).collect(),
            for_hfiles: false,
        })
    }
}
