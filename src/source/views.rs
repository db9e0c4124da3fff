//! Gives each kind of family the scan that copies it faithfully, whether a server or a snapshot's files answer it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{Description, Reading};
use crate::cluster::{Scan, View};
use crate::model::{
    Batches, FamilyTally, Key, KeyRange, Retention, Selection, TableSchema, Tag, drop_surplus, filter_cells, trim,
};
use crate::runtime::read_ahead;
use crate::sort::merge;

type Scanner<'a> = &'a dyn Fn(Scan) -> Batches;

pub struct Views {
    reading: Reading,
    /// The families that are read as a reader sees them.
    visible: Vec<Key>,
    /// The families that are read as they are stored.
    raw: BTreeMap<Key, Retention>,
}

impl Views {
    pub fn new(description: &Description, reading: &Reading) -> Result<Views> {
        let (mut visible, mut raw) = (Vec::new(), BTreeMap::new());
        for FamilyTally { name, .. } in &description.families {
            let retention = description.retention(name);
            check_family(name, &retention, reading)?;
            match is_read_raw(&retention, &reading.selection) {
                true => drop(raw.insert(name.clone(), retention)),
                false => visible.push(name.clone()),
            }
        }
        Ok(Views { reading: reading.clone(), visible, raw })
    }

    /// The selected cells of a range.
    pub fn read(&self, range: &KeyRange, scanner: Scanner) -> Batches {
        let selection = &self.reading.selection;
        let mut scans = Vec::from(self.scan_families(range, scanner));
        if carries_old_markers(selection) {
            let all = self.visible.iter().chain(self.raw.keys()).cloned().collect();
            scans.push(filter_cells(self.scan(range, all, View::Markers, scanner), |cell| cell.is_marker()));
        }
        selection.match_rows(merge(scans))
    }

    /// Each family is in one of these.
    pub fn scan_families(&self, range: &KeyRange, scanner: Scanner) -> [Batches; 2] {
        [self.scan(range, self.visible.clone(), View::Visible, scanner), self.scan_raw(range, scanner)]
    }

    fn scan(&self, range: &KeyRange, families: Vec<Key>, view: View, scanner: Scanner) -> Batches {
        if families.is_empty() {
            return Box::new(std::iter::empty());
        }
        // The empty name stands for all families of a table whose schema is unknown.
        let families = families.into_iter().filter(|name| !name.is_empty()).collect();
        let selection = &self.reading.selection;
        // In a raw scan a deleted version would use up the limit, and take a live one with it.
        let versions = if view == View::Visible { selection.versions } else { Retention::ALL_VERSIONS };
        let time = if view == View::Markers { selection.marker_time() } else { selection.time };
        let cells = scanner(Scan { range: range.clone(), families, versions, time, view });
        read_ahead(cells, self.reading.resources.budget.clone())
    }

    fn scan_raw(&self, range: &KeyRange, scanner: Scanner) -> Batches {
        let Reading { selection, now, .. } = &self.reading;
        let cells = self.scan(range, self.raw.keys().cloned().collect(), View::Raw, scanner);
        if selection.raw {
            return selection.pick(cells, *now);
        }
        trim(drop_surplus(cells, self.raw.clone(), *now), self.raw.clone(), *now)
    }
}

fn is_read_raw(retention: &Retention, selection: &Selection) -> bool {
    // Under NEW_VERSION_BEHAVIOR the order of writing decides what a marker hides, and no scan tells that order.
    selection.raw || retention.keeps_deleted && !retention.new_version_behavior && selection.takes_deleted()
}

pub fn carries_old_markers(selection: &Selection) -> bool {
    selection.marker_time() != selection.time && !selection.no_deletes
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

/// What a schema alone tells of the selected cells. It is left without the settings that must not travel.
pub fn describe_families(schema: &mut TableSchema, selection: &Selection, has_labels: bool) -> Vec<FamilyTally> {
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
            last_expiry: i64::MAX,
        });
    }
    families
}
