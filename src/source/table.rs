//! A live table.

use std::sync::Arc;

use anyhow::Result;

use super::guarded::Guarded;
use super::sorted::SortedSource;
use super::views::{Views, describe_families};
use super::{Description, Extent, Reading, Source, middle_of};
use crate::cluster::{self, Cluster, Scan};
use crate::model::{
    Batches, Counter, FamilySchema, FamilyTally, Key, KeyRange, Retention, Selection, TableName, TableSchema, Tally,
};
use crate::sort::Sorter;

pub struct TableSource {
    cluster: Arc<dyn Cluster>,
    table: TableName,
    reading: Reading,
    description: Description,
    views: Views,
}

impl TableSource {
    /// `surveyed` is what an earlier scan has found, in place of a schema that cannot be read.
    pub fn open(
        cluster: Arc<dyn Cluster>,
        table: &TableName,
        surveyed: Option<Vec<FamilyTally>>,
        reading: &Reading,
    ) -> Result<Arc<dyn Source>> {
        let description = describe(&cluster, table, reading)?;
        let (views, table, reading) = (Views::new(&description, reading)?, table.clone(), reading.clone());
        let mut source = TableSource { cluster, table, reading, description, views };
        if source.description.schema.is_none() && source.reading.needs_families {
            source.description.families = surveyed.map_or_else(|| source.survey().map(|all| all.families), Ok)?;
        }
        if source.table.is_meta() { source.sort_meta() } else { Ok(Arc::new(source)) }
    }

    fn scan(&self, scan: Scan) -> Batches {
        cluster::scan(self.cluster.clone(), self.table.clone(), scan)
    }

    fn survey(&self) -> Result<Tally> {
        let Reading { resources, selection, .. } = &self.reading;
        resources.progress.begin("surveying", self.description.extents.iter().map(|extent| extent.bytes).sum());
        let tallies = resources.each(&self.description.extents, |extent| {
            let mut counter = Counter::default();
            for batch in extent.range.intersect(&selection.range).iter().flat_map(|range| self.open(range)) {
                counter.count(&batch?);
            }
            resources.progress.advance(0, extent.bytes);
            Ok(counter.finish())
        })?;
        Ok(Tally::sum(&tallies))
    }

    /// hbase:meta orders its rows by their parts, not by their bytes, so it is read whole and sorted.
    fn sort_meta(self) -> Result<Arc<dyn Source>> {
        let resources = &self.reading.resources;
        let sorter = Sorter::for_job(resources);
        let scans = self.views.scan_families(&KeyRange::all(), &|scan| self.scan(scan));
        scans.into_iter().try_for_each(|cells| sorter.feed(0, cells))?;
        Ok(Arc::new(SortedSource::new(sorter.finish()?, self.description, self.reading)))
    }
}

impl Source for TableSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        self.views.read(range, &|scan| self.scan(scan))
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        middle_of(self.description.split_points.iter(), range, 1)
            .or_else(|| range.start.halfway_to(&self.cluster.last_row(&self.table, range)?))
    }
}

pub fn table_identity(table: &TableName, cluster_id: uuid::Uuid) -> String {
    format!("table {table} of cluster {cluster_id}")
}

fn describe(cluster: &Arc<dyn Cluster>, table: &TableName, reading: &Reading) -> Result<Description> {
    let cluster_id = cluster.id()?;
    cluster.table_state(table)?.require_enabled(table)?;
    let Guarded { mut schema, has_labels, clearance } = Guarded::ask(cluster, table, reading)?;
    let regions = cluster.regions(table)?;

    let selection = &reading.selection;
    let families = describe_families(schema.as_mut().unwrap_or(&mut stand_in(selection)), selection, has_labels);
    let mut description = Description {
        name: table.to_string(),
        identity: table_identity(table, cluster_id),
        is_live: true,
        table: Some(table.clone()),
        cluster_id: Some(cluster_id),
        schema,
        clearance,
        split_points: KeyRange::split_points(&regions, |region| &region.range),
        extents: regions.into_iter().map(Extent::from).collect(),
        families,
        expected: None,
        bytes_with_repeats: None,
        made_with: None,
        unseen: cluster.carries()?.unseen.to_vec(),
    };
    description.narrow(selection)?;
    Ok(description)
}

/// For a schema that cannot be read: the selected families, or else one without a name, with any number of versions.
fn stand_in(selection: &Selection) -> TableSchema {
    let mut family = FamilySchema::default();
    family.settings.set("VERSIONS", &Retention::ALL_VERSIONS.to_string());
    let names = selection.families.iter().cloned().chain(selection.families.is_empty().then(Key::default));
    TableSchema { families: names.map(|name| (name, family.clone())).collect(), ..Default::default() }
}

impl From<cluster::Region> for Extent {
    fn from(region: cluster::Region) -> Extent {
        Extent { range: region.range, server: region.server, bytes: region.bytes }
    }
}
