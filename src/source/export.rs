//! An export with a manifest, and any increments after it. No cell is used before the checksum of its stretch has been seen to match.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Description, Extent, PIECES_WORTH_DIVIDING, Reading, Source, clipped, lazily, middle_of, pieces_in};
use crate::format::manifest::{Inventory, Manifest, Part, PartFile};
use crate::model::{Batches, FamilyTally, Key, KeyRange, Unseen, drop_surplus};
use crate::sort::{Comparison, Pair, merge};
use crate::storage::Location;

pub struct ExportSource {
    /// A full export, then its increments.
    chain: Vec<Export>,
    description: Description,
    reading: Reading,
}

/// A folder whose files are all there, at the sizes that its manifest gives.
#[derive(Clone)]
pub struct Export {
    pub folder: Location,
    pub manifest: Arc<Manifest>,
}

impl Export {
    pub fn open(folder: &Location) -> Result<Export> {
        let manifest = Manifest::read(folder)?;
        let inventory = Inventory::take(folder)?;
        manifest.files().try_for_each(|file| inventory.check(file))?;
        let listed: HashSet<_> = manifest.files().map(|file| &file.name).collect();
        if let Some(stray) = inventory.parts.keys().find(|name| Inventory::is_part(name) && !listed.contains(name)) {
            return Err(damaged!(
                "{} is not in the manifest, so it is not of this export: move it",
                folder.join(stray)
            ));
        }
        Ok(Export { folder: folder.clone(), manifest: Arc::new(manifest) })
    }

    fn parts_in(&self, range: &KeyRange) -> std::ops::Range<usize> {
        range.overlapping(&self.manifest.parts, |part| &part.range)
    }

    /// The range's cells in one file of each part.
    fn read(&self, range: &KeyRange, file_of: fn(&Part) -> Option<&PartFile>) -> Batches {
        let (export, range) = (self.clone(), range.clone());
        Box::new(self.parts_in(&range).flat_map(move |at| match file_of(&export.manifest.parts[at]) {
            Some(file) => read_part(&export.folder, file, &range),
            None => Box::new(std::iter::empty()),
        }))
    }
}

pub(super) fn read_part(folder: &Location, file: &PartFile, range: &KeyRange) -> Batches {
    let (folder, file, range) = (folder.clone(), file.clone(), range.clone());
    lazily(move || {
        let (reader, index) = file.open(&folder)?;
        let stretches = pieces_in(&index.stretches, |stretch| &stretch.first_row, &range);
        Ok(Box::new(stretches.clone().flat_map(move |n| {
            let cells = reader.read_stretch(&index, n);
            let is_edge = n == stretches.start || n + 1 == stretches.end;
            if is_edge { clipped(lazily(|| cells), &range) } else { lazily(|| cells) }
        })))
    })
}

impl ExportSource {
    pub fn open(chain: Vec<Export>, reading: &Reading) -> Result<ExportSource> {
        check_chain(&chain)?;
        let manifest = &chain.last().context("no export is named")?.manifest;
        let extent = |part: &Part| Extent { range: part.range.clone(), server: None, bytes: part.tally.bytes };
        let mut description = Description {
            name: chain.iter().map(|export| export.folder.to_string()).collect::<Vec<_>>().join(", "),
            identity: format!("export {}", manifest.id),
            is_live: false,
            table: manifest.table.clone(),
            cluster_id: manifest.cluster_id,
            schema: manifest.schema.clone(),
            clearance: manifest.clearance.clone(),
            split_points: manifest.split_points.clone(),
            extents: manifest.parts.iter().map(extent).collect(),
            families: manifest.tally.families.clone(),
            expected: Some(manifest.tally.clone()),
            bytes_with_repeats: None,
            made_with: Some((manifest.selection.clone(), manifest.renamed.clone())),
            unseen: manifest.unseen.clone(),
        };
        for unread in &manifest.clearance.unread {
            reading.notes.add(format!("when {} was made, {}", description.name, unread.replace(char::is_control, "?")));
        }
        // MIN_VERSIONS was at work only if the export has cells that were past their TTL when it began.
        let outlived =
            |family: &FamilyTally| description.retention(&family.name).is_past_ttl(family.oldest, manifest.started);
        if !description.families.iter().any(outlived) {
            description.unseen.retain(|unseen| *unseen != Unseen::MinVersions);
        }
        description.narrow(&reading.selection)?;
        Ok(ExportSource { chain, description, reading: reading.clone() })
    }
}

/// A gap or a wrong order would give a table that never existed.
fn check_chain(chain: &[Export]) -> Result<()> {
    let mut before: Option<&Export> = None;
    for export in chain {
        let (folder, base) = (&export.folder, export.manifest.base);
        let order = "name the full export first, then each increment in the order in which they were made";
        match before {
            _ if base == before.map(|before| before.manifest.id) => {}
            None => return Err(usage!("{folder} is an increment, which holds only changes: {order}")),
            Some(before) if base.is_none() => {
                return Err(usage!("{folder} is a full export, and cannot follow {}: {order}", before.folder));
            }
            Some(before) => {
                return Err(usage!(
                    "the increment {folder} was not made on top of {}: {order}, with no gap",
                    before.folder
                ));
            }
        }
        before = Some(export);
    }
    Ok(())
}

/// The cells whose keys are not among the removed ones.
fn without(cells: Batches, removed: Batches) -> Batches {
    let mut comparison = Comparison::new(removed);
    Box::new(cells.map(move |batch| {
        let (batch, mut stays) = (batch?, Vec::new());
        comparison.feed(&batch, |pair| {
            stays.extend((!matches!(pair, Pair::Right(_))).then_some(matches!(pair, Pair::Left(_))));
            Ok(())
        })?;
        let mut stays = stays.into_iter();
        Ok(batch.filter(|_| stays.next() == Some(true)))
    }))
}

impl Source for ExportSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let mut cells: Batches = Box::new(std::iter::empty());
        for export in &self.chain {
            let own = export.read(range, |part| Some(&part.file));
            cells = match export.manifest.base {
                None => own,
                Some(_) => merge(vec![without(cells, export.read(range, Part::removals)), own]),
            };
        }
        let (Reading { selection, now, .. }, description) = (&self.reading, &self.description);
        if selection.no_deletes && description.made_with.as_ref().is_some_and(|(made, _)| made.raw) {
            let families =
                description.families.iter().map(|family| (family.name.clone(), description.retention(&family.name)));
            cells = drop_surplus(cells, families.collect(), *now);
        }
        self.reading.select_stored(cells)
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        let full = self.chain.first()?;
        let parts = full.manifest.parts.get(full.parts_in(range))?;
        if parts.len() > 2 {
            return middle_of(parts.iter().map(|part| &part.range.start), range, 1);
        }
        let indexes: Vec<_> = parts.iter().filter_map(|part| part.file.index(&full.folder).ok()).collect();
        let rows = indexes.iter().flat_map(|index| &index.stretches).map(|stretch| &stretch.first_row);
        middle_of(rows, range, PIECES_WORTH_DIVIDING)
    }
}
