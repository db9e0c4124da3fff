//! A live table. Each kind of family gets the scan that copies it faithfully.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;

use super::sorted::SortedSource;
use super::{Description, Extent, Reading, Source, middle_of};
use crate::cluster::{self, Cluster, Scan, TableState, View};
use crate::model::{
    Batches, FamilyTally, Fate, Key, KeyRange, Retention, Selection, TableName, Tag, Tracker, filter_cells, trim,
};
use crate::runtime::read_ahead;
use crate::sort::{Sorter, merge};

pub struct TableSource {
    cluster: Arc<dyn Cluster>,
    table: TableName,
    reading: Reading,
    description: Description,
    /// The families that are read as a reader sees them.
    visible: Vec<Key>,
    /// The families that are read as they are stored.
    raw: BTreeMap<Key, Retention>,
}

impl TableSource {
    pub fn open(cluster: Arc<dyn Cluster>, table: &TableName, reading: &Reading) -> Result<Arc<dyn Source>> {
        let description = describe(&*cluster, table, reading)?;
        let (mut visible, mut raw) = (Vec::new(), BTreeMap::new());
        for FamilyTally { name, .. } in &description.families {
            let retention = description.retention(name);
            check_family(name, &retention, reading)?;
            match is_read_raw(&retention, &reading.selection) {
                true => drop(raw.insert(name.clone(), retention)),
                false => visible.push(name.clone()),
            }
        }
        let (table, reading) = (table.clone(), reading.clone());
        let source = TableSource { cluster, table, reading, description, visible, raw };
        if source.table.is_meta() { source.sort_meta() } else { Ok(Arc::new(source)) }
    }

    fn scan(&self, range: &KeyRange, families: Vec<Key>, view: View) -> Batches {
        if families.is_empty() {
            return Box::new(std::iter::empty());
        }
        let selection = &self.reading.selection;
        // In a raw scan a deleted version would use up the limit, and take a live one with it.
        let versions = if view == View::Visible { selection.versions } else { Retention::ALL_VERSIONS };
        let time = if view == View::Markers { selection.marker_time() } else { selection.time };
        let scan = Scan { range: range.clone(), families, versions, time, view };
        let cells = cluster::scan(self.cluster.clone(), self.table.clone(), scan);
        read_ahead(cells, self.reading.resources.budget.clone())
    }

    fn scan_raw(&self, range: &KeyRange) -> Batches {
        let Reading { selection, now, .. } = &self.reading;
        let cells = self.scan(range, self.raw.keys().cloned().collect(), View::Raw);
        if selection.raw {
            return selection.pick(cells, *now);
        }
        // Surplus and expired versions only await a compaction. They are not data.
        let (families, mut tracker, now) = (self.raw.clone(), Tracker::new(*now), *now);
        let cells = filter_cells(cells, move |cell| match (tracker.next(cell), families.get(cell.key().family())) {
            (Fate::Live { rank }, Some(retention)) => rank <= retention.rank_limit(cell.key().timestamp(), now),
            _ => true,
        });
        trim(cells, self.raw.clone(), now)
    }

    /// hbase:meta orders its rows by their parts, not by their bytes, so it is read whole and sorted.
    fn sort_meta(self) -> Result<Arc<dyn Source>> {
        let resources = &self.reading.resources;
        let sorter = Sorter::new(resources.sort_memory(), &resources.temp_dir, resources.jobs, resources.stop.clone());
        sorter.feed(0, self.scan(&KeyRange::all(), self.visible.clone(), View::Visible))?;
        sorter.feed(0, self.scan_raw(&KeyRange::all()))?;
        Ok(Arc::new(SortedSource::new(sorter.finish()?, self.description, self.reading)))
    }
}

impl Source for TableSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let selection = &self.reading.selection;
        let mut scans = vec![self.scan(range, self.visible.clone(), View::Visible), self.scan_raw(range)];
        if carries_old_markers(selection) {
            let all = self.visible.iter().chain(self.raw.keys()).cloned().collect();
            scans.push(filter_cells(self.scan(range, all, View::Markers), |cell| cell.is_marker()));
        }
        selection.match_rows(merge(scans))
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        middle_of(self.description.split_points.iter(), range, 1)
            .or_else(|| range.start.halfway_to(&self.cluster.last_row(&self.table, range)?))
    }
}

fn is_read_raw(retention: &Retention, selection: &Selection) -> bool {
    // Under NEW_VERSION_BEHAVIOR the order of writing decides what a marker hides, and no scan tells that order.
    selection.raw || retention.keeps_deleted && !retention.new_version_behavior && selection.takes_deleted()
}

fn carries_old_markers(selection: &Selection) -> bool {
    selection.time.since > 0 && !selection.no_deletes
}

fn check_family(name: &Key, retention: &Retention, reading: &Reading) -> Result<()> {
    let selection = &reading.selection;
    if retention.new_version_behavior && (selection.raw || carries_old_markers(selection)) && !reading.allow_loss {
        let remedy = if selection.raw { "leave out --raw" } else { "add --no-deletes, or use --base for --since" };
        anyhow::bail!(
            "family {name:?} has NEW_VERSION_BEHAVIOR, so a copy of its markers would hide other cells than they do \
             now: {remedy}, or accept that with --allow-loss"
        );
    }
    if retention.keeps_deleted && !is_read_raw(retention, selection) && !selection.no_deletes {
        reading.notes.add(format!("family {name:?} keeps deleted cells, but only its live cells were read"));
    }
    Ok(())
}

fn describe(cluster: &dyn Cluster, table: &TableName, reading: &Reading) -> Result<Description> {
    let cluster_id = cluster.id()?;
    cluster.table_state(table)?.require_enabled(table)?;
    let mut schema = cluster.schema(table)?;
    let regions = cluster.regions(table)?;
    let has_labels = cluster.table_state(&TableName::new("hbase", "labels")?)? == TableState::Enabled;

    let selection = &reading.selection;
    let mut families = Vec::new();
    for (name, family) in &mut schema.families {
        // It is wrapped in this cluster's master key. Without it, HBase makes a key for each file.
        family.settings.remove_matching(|name| name == b"ENCRYPTION_KEY");
        let retention = family.retention();
        families.push(FamilyTally {
            name: name.clone(),
            oldest: selection.time.since,
            newest: selection.time.until,
            versions: retention.versions,
            has_markers: is_read_raw(&retention, selection) || carries_old_markers(selection),
            tag_types: BTreeSet::from_iter(has_labels.then_some(Tag::VISIBILITY)),
            first_expiry: None,
        });
    }
    let mut description = Description {
        name: table.to_string(),
        identity: format!("table {table} of cluster {cluster_id}"),
        is_live: true,
        table: Some(table.clone()),
        cluster_id: Some(cluster_id),
        schema: Some(schema),
        split_points: regions.iter().skip(1).map(|region| region.range.start.clone()).collect(),
        extents: regions.into_iter().map(Extent::from).collect(),
        families,
        expected: None,
        made_with: None,
    };
    description.narrow(selection)?;
    Ok(description)
}

impl From<cluster::Region> for Extent {
    fn from(region: cluster::Region) -> Extent {
        Extent { range: region.range, server: region.server, bytes: region.bytes }
    }
}
