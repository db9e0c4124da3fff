//! Folders of HFiles, laid out for a bulk load.
//!
//! ```text
//! FOLDER/FAMILY/FILE    or    FOLDER/REGION/FAMILY/FILE
//! ```

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Contents;
use crate::format::manifest::TEMPORARY;
use crate::format::sealed::Sealed;
use crate::model::Key;
use crate::storage::{Entry, Location};

/// A durable HFile in the folder of its family.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    pub name: String,
    #[serde(flatten)]
    pub contents: Contents,
}

impl Written {
    pub fn path_in(&self, folder: &Location) -> Result<Location> {
        Ok(family_folder(folder, &self.contents.family)?.join(&self.name))
    }

    pub fn is_whole_in(&self, folder: &Location) -> Result<bool> {
        Ok(self.path_in(folder)?.stat()?.is_some_and(|found| found.length == self.contents.length))
    }
}

pub fn family_folder(folder: &Location, family: &Key) -> Result<Location> {
    match str::from_utf8(family) {
        Ok(name) if !name.is_empty() && !name.starts_with('.') && !name.contains('/') && name != TEMPORARY => {
            Ok(folder.join(name))
        }
        _ => bail!("family {family:?} cannot be the name of a folder: write it by mutations"),
    }
}

/// All files of a folder that we wrote, so that a missing one is noticed.
#[derive(Serialize, Deserialize)]
pub struct List {
    /// Of the cluster that the cells came from.
    pub cluster_id: Option<Uuid>,
    pub files: Vec<Written>,
}

impl Sealed for List {
    const FORMAT: &str = "hferry-hfiles";
    const VERSION: u32 = 1;
}

impl List {
    pub const NAME: &str = "_hfiles.json";

    pub fn read(folder: &Location) -> Result<Option<List>> {
        let location = folder.join(List::NAME);
        let list = location.stat()?.map(|_| List::load(&location)).transpose()?;
        list.iter().try_for_each(|list| list.check(folder))?;
        Ok(list)
    }

    pub fn check(&self, folder: &Location) -> Result<()> {
        for file in &self.files {
            if !file.is_whole_in(folder)? {
                let path = file.path_in(folder)?;
                return Err(damaged!(
                    "{path} is missing or changed: write the folder again, or remove {} to take the rest",
                    List::NAME
                ));
            }
        }
        Ok(())
    }
}

/// The files in the folders of families. Whatever else might hold cells is an error.
pub fn find_files(folder: &Location) -> Result<Vec<(Location, Entry)>> {
    let mut files = Vec::new();
    visit(folder, 0, &mut files)?;
    Ok(files)
}

fn visit(folder: &Location, depth: usize, found: &mut Vec<(Location, Entry)>) -> Result<()> {
    // A region's folder marks its last sequence id with an empty file.
    let is_aside = |file: &Entry| file.name.starts_with(['_', '.']) || file.name.ends_with(".seqid");
    let (folders, mut files): (Vec<_>, Vec<_>) = folder.list()?.into_iter().partition(|entry| entry.is_folder);
    if depth > 0 && files.iter().any(|file| file.name == List::NAME) {
        return Err(usage!("{folder} holds the HFiles of a table: name each such folder by itself"));
    }
    files.retain(|file| !is_aside(file));
    if let Some(file) = files.first().filter(|_| depth == 0) {
        bail!("{} is not in the folder of a family: name the folder above those", folder.join(&file.name));
    }
    for inner in folders.iter().filter(|inner| inner.name != "_logs") {
        let (path, is_hidden) = (folder.join(&inner.name), inner.name.starts_with('.'));
        // When the stock loader cuts a file it deletes it, and keeps the halves in `.tmp`.
        let holds_halves = || {
            anyhow::Ok(path.list()?.iter().any(|file| file.name.ends_with(".top") || file.name.ends_with(".bottom")))
        };
        if inner.name == TEMPORARY {
            return Err(damaged!("{folder} is unfinished, as its {TEMPORARY} shows: finish the job that writes it"));
        } else if if is_hidden { holds_halves()? } else { depth == 2 || !files.is_empty() } {
            bail!("{path} is a folder among HFiles: move any HFiles out of it, and remove it");
        } else if !is_hidden {
            visit(&path, depth + 1, found)?;
        }
    }
    found.extend(files.into_iter().map(|file| (folder.join(&file.name), file)));
    Ok(())
}
