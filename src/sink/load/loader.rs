//! Hands staged files to their regions, round after round, until the regions hold still.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::region::rows_of;
use super::staging::Staging;
use crate::cluster::Cluster;
use crate::format::hfile::Written;
use crate::model::{Key, KeyRange, LATEST_TIMESTAMP, TableName};
use crate::runtime::Notes;
use crate::sink::Confirmation;
use crate::sink::hfiles::{Cuts, Cutter, Layout, Purpose, TableFacts};
use crate::storage::Location;

/// How often the servers may decline files that fit their regions. `hbase:meta` can lag behind a split for a moment.
const MAX_REFUSALS: u32 = 4;

pub struct Loader {
    pub(super) cluster: Arc<dyn Cluster>,
    pub(super) table: TableName,
    pub layout: Arc<Layout>,
    pub staging: Staging,
    pub(super) notes: Notes,
    /// The names of the files that a server was asked to move, into rows and times that held no cell.
    pub(super) offered: Mutex<HashSet<String>>,
}

impl Loader {
    /// Makes and checks the staging folder: inside `staging`, or else where the cluster says. Dropping removes it.
    pub fn open(
        cluster: &Arc<dyn Cluster>,
        table: &TableName,
        facts: &TableFacts,
        staging: Option<&Location>,
    ) -> Result<Loader> {
        let family = facts.schema.families.keys().next().with_context(|| format!("{table} has no family"))?;
        Loader::on(Staging::open(cluster, table, family, facts.site, staging)?, cluster, table, facts)
    }

    pub fn on(staging: Staging, cluster: &Arc<dyn Cluster>, table: &TableName, facts: &TableFacts) -> Result<Loader> {
        let layout = Arc::new(Layout::new(staging.folder.clone(), Purpose::Staging, facts)?);
        Ok(Loader {
            cluster: cluster.clone(),
            table: table.clone(),
            layout,
            staging,
            notes: facts.notes.clone(),
            offered: Mutex::default(),
        })
    }

    /// The URI of a folder under the cluster's root.
    pub fn token(&self) -> &str {
        &self.staging.token.uri
    }

    /// Whether a run has loaded the file. A load takes the file away, and so could someone who tidies up.
    pub fn was_loaded(&self, file: &Written) -> Result<bool> {
        Ok(self.mark_of(file)?.stat()?.is_some())
    }

    fn mark_of(&self, file: &Written) -> Result<Location> {
        self.layout.path(&Written { name: format!(".{}.loaded", file.name), ..file.clone() })
    }

    /// The files of one family must not overlap. Repeating this, after a failure too, does no harm.
    /// The families that have a confirmation are read back after their load.
    pub fn load(&self, files: Vec<Written>, confirmations: &BTreeMap<Key, Confirmation>) -> Result<()> {
        let loaded = self.layout.resources.each(&files, |file| self.was_loaded(file))?;
        let pending = files.into_iter().zip(loaded).filter_map(|(file, loaded)| (!loaded).then_some(file)).collect();
        self.load_in_rounds(pending, confirmations)
            .with_context(|| format!("cannot load {}, which may hold part of the cells", self.table))
    }

    fn load_in_rounds(&self, mut pending: Vec<Written>, confirmations: &BTreeMap<Key, Confirmation>) -> Result<()> {
        let (resources, mut last_points, mut refusals) = (&self.layout.resources, None, 0);
        resources.progress.begin("loading", bytes_of(&pending));
        while let Some(example) = pending.first() {
            let points: Vec<_> = KeyRange::split_points(&self.cluster.regions(&self.table)?, |region| &region.range);
            refusals = if last_points.as_ref() == Some(&points) { refusals + 1 } else { 0 };
            if refusals == MAX_REFUSALS {
                bail!(
                    "the region server declines {} and gives no reason: search its log for \"Failed to complete bulk \
                     load\"",
                    self.layout.path(example)?
                );
            }
            resources.stop.sleep(Duration::from_millis(250) * refusals)?;

            let mut regions = BTreeMap::<_, Vec<_>>::new();
            for file in resources.each(&pending, |file| self.fit(file, &points))?.into_iter().flatten() {
                regions.entry(region_of(&file.contents.first_row, &points)).or_default().push(file);
            }
            let declined = resources.each(&Vec::from_iter(regions.into_values()), |files| {
                if !self.load_region(files, !confirmations.is_empty())? {
                    return Ok(files.clone());
                }
                for file in files {
                    if let Some(confirmation) = confirmations.get(&file.contents.family) {
                        confirmation.check(self.layout.cells(file)?, &rows_of(std::slice::from_ref(file)))?;
                    }
                    self.mark_of(file)?.write(&[])?;
                }
                resources.progress.advance(bytes_of(files), bytes_of(files));
                Ok(Vec::new())
            });
            (pending, last_points) = (declined?.concat(), Some(points));
        }
        Ok(())
    }

    /// What is left to load of a file, in pieces that each lie in one region. One pass cuts them all.
    fn fit(&self, file: &Written, points: &[Key]) -> Result<Vec<Written>> {
        if self.layout.path(file)?.stat()?.is_none() {
            return self.confirm_taken(file).map(|()| Vec::new());
        }
        if region_of(&file.contents.first_row, points) == region_of(&file.contents.last_row, points) {
            return Ok(vec![file.clone()]);
        }
        let mut cutter = Cutter::new(&self.layout, Cuts { split_points: points, latest: LATEST_TIMESTAMP });
        for batch in self.layout.cells(file)? {
            self.layout.resources.stop.check()?;
            cutter.push(&batch?)?;
        }
        cutter.finish()
    }
}

pub(super) fn bytes_of(files: &[Written]) -> u64 {
    files.iter().map(|file| file.contents.length).sum()
}

fn region_of(row: &Key, split_points: &[Key]) -> usize {
    split_points.partition_point(|point| point <= row)
}
