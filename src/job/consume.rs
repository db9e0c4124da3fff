//! Removes HFiles once they are loaded, as the stock loader does, so that a repeated job does not load them again.

use anyhow::{Context, Result};

use crate::format::hfile::{List, find_files};
use crate::model::TableSchema;
use crate::storage::{Entry, Location};

/// The files as they were before they were read. One that comes or changes later is not ours to remove.
pub struct Consumed {
    pub folder: Location,
    files: Vec<(Location, Entry)>,
}

impl Consumed {
    /// `None` unless the path is a folder.
    pub fn list(folder: &Location) -> Result<Option<Consumed>> {
        let files = folder.is_folder()?.then(|| find_files(folder)).transpose()?;
        Ok(files.map(|files| Consumed { folder: folder.clone(), files }))
    }

    /// The files of a family that the table lacks were not loaded, and stay.
    pub fn remove(&self, schema: &TableSchema) -> Result<()> {
        let remove = || {
            self.folder.join(List::NAME).remove()?;
            for (file, entry) in &self.files {
                let family = file.parent().filter(|folder| schema.families.contains_key(folder.name().as_bytes()));
                if let Some(family) = family
                    && file.stat()?.is_some_and(|now| (now.length, now.modified) == (entry.length, entry.modified))
                {
                    file.remove()?;
                    family.join(&format!(".{}.crc", entry.name)).remove()?;
                }
            }
            anyhow::Ok(())
        };
        remove().context("every file was loaded, but not all could be removed")
    }
}
