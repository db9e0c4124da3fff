//! The manifest of a namespace's export, which is a folder with an export for each table.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::manifest::TEMPORARY;
use super::sealed::Sealed;
use crate::model::{Properties, TableName};
use crate::storage::Location;

pub const NAMESPACE_MANIFEST: &str = "_namespace.json";
/// An empty file in `_temporary`, for as long as not every table is done.
pub const UNFINISHED: &str = "hferry-namespace";
const MAX_NAME_BYTES: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamespaceManifest {
    pub namespace: String,
    pub finished: i64,
    /// Whether it was made on top of another.
    pub is_increment: bool,
    pub properties: Properties,
    pub tables: Vec<TableExport>,
    /// The tables that were left out on purpose.
    pub excluded: BTreeSet<TableName>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableExport {
    pub table: TableName,
    pub folder: String,
    /// That of the manifest in the folder.
    pub id: Uuid,
}

impl Sealed for NamespaceManifest {
    const FORMAT: &str = "hferry-namespace";
    const VERSION: u32 = 1;
}

impl NamespaceManifest {
    /// `None` for a path that is not a namespace's export.
    pub fn read(folder: &Location) -> Result<Option<NamespaceManifest>> {
        if !folder.is_folder()? {
            return Ok(None);
        }
        let location = folder.join(NAMESPACE_MANIFEST);
        if location.stat()?.is_none() {
            return match folder.join(TEMPORARY).join(UNFINISHED).stat()? {
                None => Ok(None),
                Some(_) => Err(damaged!(
                    "the export of a namespace in {folder} is unfinished: finish it with --resume, or name the folder \
                     of a table that is done"
                )),
            };
        }
        let manifest = NamespaceManifest::load(&location)?;
        // A name must not lead out of the folder.
        let stays = |name: &str| name.starts_with(|c| is_plain(c) && c != '.') && name.chars().all(is_plain);
        if let Some(export) = manifest.tables.iter().find(|export| !stays(&export.folder)) {
            return Err(damaged!("{location} contradicts itself: {:?} is no name for a folder", export.folder));
        }
        Ok(Some(manifest))
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.+".contains(c)
}

/// A folder has its table's name, unless a file system or Hadoop could hide, change or confuse that.
pub fn folder_names<'a>(qualifiers: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut spellings = HashMap::<_, usize>::new();
    qualifiers.clone().for_each(|name| *spellings.entry(name.to_ascii_lowercase()).or_default() += 1);
    let folder = |name: &str| {
        let plain: String = name.chars().filter(|c| is_plain(*c)).take(MAX_NAME_BYTES).collect();
        let plain = plain.trim_start_matches(['_', '.', '-']).trim_end_matches('.');
        // No table's name has a plus sign.
        match plain == name && spellings[&name.to_ascii_lowercase()] == 1 {
            true => name.to_owned(),
            false => format!("{plain}+{:016x}", xxh3_64(name.as_bytes())),
        }
    };
    qualifiers.map(folder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_plain_and_distinct() {
        let long = "x".repeat(300);
        let names = ["orders", "ITEMS.v2", "Twin", "twin", "_SUCCESS", "bücher", "表", "end.", &long];
        let folders = folder_names(names.into_iter());
        let stems: Vec<_> = folders.iter().map(|name| name.trim_end_matches(|c: char| c.is_ascii_hexdigit())).collect();
        assert_eq!(stems[..8], ["orders", "ITEMS.v", "Twin+", "twin+", "SUCCESS+", "bcher+", "+", "end+"]);
        assert_eq!(folders.iter().map(|name| name.to_lowercase()).collect::<BTreeSet<_>>().len(), names.len());
        assert!(folders[8].len() < 128);
    }

    #[test]
    fn a_manifest_cannot_point_outside() {
        for (folder, is_inside) in [("a", true), ("..", false), ("../a", false), ("/a", false), ("", false)] {
            let scratch = tempfile::tempdir().unwrap();
            let root = Location::local(scratch.path()).unwrap();
            let tables = vec![TableExport { table: TableName::meta(), folder: folder.into(), id: Uuid::nil() }];
            let (properties, excluded) = Default::default();
            let manifest = NamespaceManifest {
                namespace: "hbase".into(),
                finished: 0,
                is_increment: false,
                properties,
                tables,
                excluded,
            };
            manifest.save(&root.join(NAMESPACE_MANIFEST)).unwrap();
            assert_eq!(NamespaceManifest::read(&root).is_ok(), is_inside, "{folder}");
        }
    }
}
