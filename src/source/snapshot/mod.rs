//! A snapshot, read from its files. It gives the cells that its table gave when it was taken.

mod mob;
mod store;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use mob::Resolver;
use store::Surveyed;

use super::views::{Views, describe_families};
use super::{Description, Extent, PIECES_WORTH_DIVIDING, Reading, Source, lazily, middle_of};
use crate::cluster::{Scan, View};
use crate::format::snapshot::{Region, Snapshot, StoreFile};
use crate::model::{BATCH_BYTES, Batches, Date, FamilyTally, Key, KeyRange, Retention, Tag, filter_cells, visible};
use crate::sort::merge_sequenced;

/// Keeps all workers together well within the usual limit of 1024 open files.
const MAX_OPEN_FILES: usize = 512;

pub struct SnapshotSource {
    stores: Arc<Stores>,
    views: Views,
    description: Description,
}

/// Stands in for the region servers.
struct Stores {
    snapshot: Arc<Snapshot>,
    /// For each region, those of the selected rows and families, the least first.
    files: Vec<Vec<Arc<Surveyed>>>,
    families: BTreeMap<Key, Retention>,
    reading: Reading,
}

impl SnapshotSource {
    /// Finds every file that the selection needs.
    pub fn open(snapshot: Snapshot, reading: &Reading) -> Result<Arc<dyn Source>> {
        let snapshot = Arc::new(snapshot);
        snapshot.check_unexpired(reading.now)?;
        // A manifest has no checksum, so nothing else would show that a name has changed.
        if let Some(name) = snapshot.stray_families.first().filter(|_| reading.selection.families.is_empty()) {
            return Err(damaged!(
                "snapshot {:?} lists files of family {name:?}, which its schema lacks: the manifest is damaged, unless \
                 that family was dropped; if it was, choose the others with --family",
                snapshot.name
            ));
        }
        // TTLs are judged as they were then. Otherwise an old snapshot would silently make an empty backup.
        let now = Some(snapshot.taken).filter(|taken| *taken > 0).map_or(reading.now, |taken| taken.min(reading.now));
        let reading = Reading { now, ..reading.clone() };
        let mut description = describe(&snapshot, &reading)?;
        let views = Views::new(&description, &reading)?;
        let families =
            description.families.iter().map(|family| (family.name.clone(), description.retention(&family.name)));
        let families: BTreeMap<_, _> = families.collect();
        if let Some((name, _)) =
            families.iter().find(|(_, family)| family.new_version_behavior && !reading.selection.raw)
        {
            bail!(
                "family {name:?} has NEW_VERSION_BEHAVIOR, whose rules only a region server applies: read the table \
                 itself or a clone of the snapshot, or choose the other families with --family"
            );
        }
        if !snapshot.is_flushed {
            reading.notes.add("the snapshot was taken without a flush, so it lacks what was in the memstores");
        }
        let files = survey(&snapshot, &reading).with_context(|| format!("cannot read the {}", description.name))?;
        let extent = |(region, files): (&Region, &Vec<Arc<Surveyed>>)| Extent {
            range: region.range.clone(),
            server: None,
            bytes: files.iter().map(|file| file.bytes).fold(0, u64::saturating_add),
        };
        description.extents = snapshot.regions.iter().zip(&files).map(extent).collect();
        description.families.iter_mut().for_each(|family| narrow(family, &files, now));
        // The numbers in a visibility tag mean other labels on any cluster but the one that wrote them.
        if files.iter().flatten().any(|file| file.has_tags) && !snapshot.has_live_region()? {
            description.cluster_id = None;
        }
        let stores = Arc::new(Stores { snapshot, files, families, reading });
        Ok(Arc::new(SnapshotSource { stores, views, description }))
    }
}

fn describe(snapshot: &Snapshot, reading: &Reading) -> Result<Description> {
    let (name, mut schema) = (format!("snapshot {}", snapshot.name.escape_debug()), snapshot.schema.clone());
    let mut description = Description {
        identity: format!("{name} of {}, taken at {}", snapshot.table, Date(snapshot.taken)),
        name: format!("{name} in {}", snapshot.root),
        table: Some(snapshot.table.clone()),
        cluster_id: snapshot.cluster_id,
        families: describe_families(&mut schema, &reading.selection, false),
        schema: Some(schema),
        split_points: snapshot.split_points(),
        ..Default::default()
    };
    description.narrow(&reading.selection)?;
    Ok(description)
}

fn survey(snapshot: &Snapshot, reading: &Reading) -> Result<Vec<Vec<Arc<Surveyed>>>> {
    let Reading { selection, resources, .. } = reading;
    let is_selected = |file: &&StoreFile| selection.has_family(&file.family);
    let mob_files: Vec<_> = snapshot.mob_files().filter(is_selected).collect();
    resources.each(&mob_files, |file| Surveyed::open(file, snapshot).map(drop))?;
    let by_region = snapshot.regions.iter().map(|region| {
        let files = region.range.intersect(&selection.range).map_or(&[][..], |_| &region.files);
        files.iter().filter(is_selected).collect::<Vec<_>>()
    });
    let by_region: Vec<_> = by_region.collect();
    let mut opened = resources.each(&by_region.concat(), |file| Surveyed::open(file, snapshot))?.into_iter();
    Ok(by_region.iter().map(|files| store::in_order(opened.by_ref().take(files.len()))).collect())
}

/// Adds what the files tell of a family's cells.
fn narrow(family: &mut FamilyTally, files: &[Vec<Arc<Surveyed>>], now: i64) {
    let files = || files.iter().flatten().filter(|file| file.file.family == family.name);
    let oldest = files().map(|file| file.contents.timestamps.map_or(0, |[oldest, _]| oldest)).min();
    if files().any(|file| file.has_tags) {
        // Only reading them would tell which tags they are.
        family.tag_types = [Tag::VISIBILITY, Tag::MOB_REFERENCE].into();
        family.first_expiry = Some(now);
    }
    // Markers are taken from before a time window too.
    family.oldest = oldest.unwrap_or(0).max(if family.has_markers { 0 } else { family.oldest });
}

impl Source for SnapshotSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        self.views.read(range, &|scan| {
            let stores = self.stores.clone();
            Box::new(stores.regions_in(&scan.range).flat_map(move |region| {
                let (stores, scan) = (stores.clone(), scan.clone());
                lazily(move || stores.scan(region, scan))
            }))
        })
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        middle_of(self.description.split_points.iter(), range, 1).or_else(|| {
            let files = self.stores.files[self.stores.regions_in(range)].iter().flatten();
            let largest = files.filter(|file| file.rows_in(range).is_some()).max_by_key(|file| file.contents.length)?;
            let rows = largest.rows_in(range)?;
            largest.file.open(&self.stores.snapshot).ok()?.middle_row(&rows, PIECES_WORTH_DIVIDING * BATCH_BYTES)
        })
    }
}

impl Stores {
    fn regions_in(&self, range: &KeyRange) -> std::ops::Range<usize> {
        range.overlapping(&self.snapshot.regions, |region| &region.range)
    }

    fn scan(&self, region: usize, scan: Scan) -> Result<Batches> {
        let Scan { range, families, versions, time, view } = scan;
        let Some(range) = range.intersect(&self.snapshot.regions[region].range) else {
            return Ok(Box::new(std::iter::empty()));
        };
        let is_needed = |file: &&Arc<Surveyed>| {
            families.contains(&file.file.family)
                && file.contents.timestamps.is_none_or(|[_, newest]| newest >= time.since)
        };
        let files = self.files[region].iter().filter(is_needed);
        let files: Vec<_> = files.filter_map(|file| Some((file.clone(), file.rows_in(&range)?))).collect();
        let is_mob = |name: &Key| self.snapshot.schema.families[name].settings.is("IS_MOB", "true");
        let mob_families: std::collections::BTreeSet<_> =
            families.iter().filter(|name| is_mob(name)).cloned().collect();

        // Half of a worker's share is for reading ahead. Its scans of families, markers and MOB files divide the rest.
        let Reading { resources, now, selection, .. } = &self.reading;
        let parts = (1 + usize::from(selection.time.since > 0)) * (1 + usize::from(!mob_families.is_empty()));
        let memory = resources.sort_memory() / resources.jobs / 2 / self.families.len() * families.len() / parts;
        let least = files.iter().map(|(file, _)| file.least_memory()).max().unwrap_or(1);
        let at_once = (memory / least).min(MAX_OPEN_FILES / resources.jobs / parts);
        let each = memory / files.len().min(at_once).max(1);
        let inputs = files.into_iter().map(|(file, rows)| file.cells(self.snapshot.clone(), rows, each, *now));
        let cells = merge_sequenced(inputs.collect(), at_once, resources)?;
        let cells = match view {
            View::Visible => visible(cells, self.families.clone(), time, versions, *now),
            View::Raw | View::Traces => filter_cells(cells, move |cell| time.contains(cell.key().timestamp())),
            View::Markers => filter_cells(cells, move |cell| cell.is_marker() && time.contains(cell.key().timestamp())),
        };
        Ok(match mob_families.is_empty() {
            true => cells,
            false => Resolver::new(self.snapshot.clone(), mob_families, range.end, memory).resolve(cells),
        })
    }
}
