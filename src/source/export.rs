//! An export with a manifest. No cell is used before the checksum of its stretch has been seen to match.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::{Description, Extent, PIECES_WORTH_DIVIDING, Reading, Source, lazily, middle_of, pieces_in};
use crate::format::manifest::{Inventory, Manifest, PART_PREFIX, Part, PartFile};
use crate::model::{Batches, Key, KeyRange};
use crate::storage::Location;

pub struct ExportSource {
    export: Export,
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
        if let Some(stray) = inventory.parts.keys().find(|name| name.starts_with(PART_PREFIX) && !listed.contains(name))
        {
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

    /// The stretches of one file of each part that may hold rows of the range.
    fn read(&self, range: &KeyRange, file_of: fn(&Part) -> Option<&PartFile>) -> Batches {
        let (export, range) = (self.clone(), range.clone());
        Box::new(self.parts_in(&range).flat_map(move |at| {
            let (export, range) = (export.clone(), range.clone());
            lazily(move || {
                let Some(file) = file_of(&export.manifest.parts[at]) else { return Ok(Box::new(std::iter::empty())) };
                let (reader, index) = file.open(&export.folder)?;
                let stretches = pieces_in(&index.stretches, |stretch| &stretch.first_row, &range);
                Ok(Box::new(stretches.flat_map(move |n| {
                    let cells = reader.read_stretch(&index, n);
                    lazily(|| cells)
                })))
            })
        }))
    }
}

impl ExportSource {
    pub fn open(export: Export, reading: &Reading) -> Result<ExportSource> {
        let manifest = &export.manifest;
        let extent = |part: &Part| Extent { range: part.range.clone(), server: None, bytes: part.tally.bytes };
        let mut description = Description {
            name: export.folder.to_string(),
            identity: format!("export {}", manifest.id),
            is_live: false,
            table: manifest.table.clone(),
            cluster_id: manifest.cluster_id,
            schema: manifest.schema.clone(),
            split_points: manifest.split_points.clone(),
            extents: manifest.parts.iter().map(extent).collect(),
            families: manifest.tally.families.clone(),
            expected: Some(manifest.tally.clone()),
            made_with: Some((manifest.selection.clone(), manifest.renamed.clone())),
        };
        description.narrow(&reading.selection)?;
        Ok(ExportSource { export, description, reading: reading.clone() })
    }
}

impl Source for ExportSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        self.reading.select_stored(self.export.read(range, |part| Some(&part.file)), range)
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        let parts = self.export.manifest.parts.get(self.export.parts_in(range))?;
        if parts.len() > 2 {
            return middle_of(parts.iter().map(|part| &part.range.start), range, 1);
        }
        let indexes: Vec<_> = parts.iter().filter_map(|part| part.file.index(&self.export.folder).ok()).collect();
        let rows = indexes.iter().flat_map(|index| &index.stretches).map(|stretch| &stretch.first_row);
        middle_of(rows, range, PIECES_WORTH_DIVIDING)
    }
}
