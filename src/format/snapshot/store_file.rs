//! From a name in a store to the HFile behind it.
//!
//! ```text
//! file:      HEX[_SeqId_N_]
//! link:      [NAMESPACE=]TABLE=REGION-file      the whole of a file of another region or table
//! reference: file.REGION or link.REGION         half of a file of the region that was split or merged
//! ```

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::Regex;

use super::{Snapshot, manifest};
use crate::format::hfile::HFile;
use crate::format::proto::decode_with_magic;
use crate::model::{CellKey, Key, KeyRange, TableName};
use crate::storage::Location;

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let link = "(?:(?:(?<namespace>[^=]+)=)?(?<table>[^=]+)=(?<region>[0-9a-f]+)-)?";
    Regex::new(&format!(r"^{link}(?<file>[0-9A-Za-z_]+)(?:\.(?<parent>[0-9a-f]+))?$")).expect("it is valid")
});

messages! {
    Compaction { 1 replaced: Vec<String> [string, repeated], }
}

#[derive(Clone)]
pub struct StoreFile {
    /// As the store has it.
    pub name: String,
    pub family: Key,
    /// The rows of the HFile that belong to the store.
    pub rows: KeyRange,
    /// Of the whole HFile, where the manifest tells.
    pub length: Option<u64>,
    is_top_half: bool,
    table: TableName,
    /// `REGION/FAMILY`
    folder: String,
    pub(super) target: String,
    /// Where it was last found. The next search starts there, since each miss is a call to the file system.
    stage: Arc<AtomicUsize>,
}

/// A file's place among those of its store. Of equal keys with equal sequence ids, that of the greater file wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    sequence_id: i64,
    length: std::cmp::Reverse<u64>,
    loaded_at: i64,
    name: String,
    /// For a bulk-loaded file, the sequence id that stands for those of its cells.
    pub cells_sequence_id: Option<i64>,
    /// The names of the files that were compacted into this one.
    pub replaces: Vec<String>,
}

impl StoreFile {
    pub(super) fn listed(table: &TableName, region: &str, family: &[u8], file: manifest::File) -> Result<StoreFile> {
        let manifest::File { name, reference, length } = file;
        let family_folder = str::from_utf8(family).ok().filter(|name| !name.starts_with('.') && !name.contains('/'));
        let family_folder = family_folder.ok_or_else(|| damaged!("{:?} is no family's name", Key::from(family)))?;
        let malformed = || damaged!("{name:?} is no store file's name");
        let parts = NAME.captures(&name).ok_or_else(malformed)?;
        let part = |name| parts.name(name).map(|part| part.as_str());
        let namespace = part("namespace").unwrap_or(TableName::DEFAULT_NAMESPACE);
        let linked =
            part("table").map(|table| TableName::new(namespace, table)).transpose().map_err(|_| malformed())?;
        let region = part("region").or(part("parent")).unwrap_or(region);

        let mut rows = KeyRange::all();
        // The reference of a first region that was merged has no split key, or one with an empty row.
        if let Some(half) = reference.as_ref().filter(|half| !half.split_key.is_empty()) {
            let bound = if half.is_bottom { &mut rows.end } else { &mut rows.start };
            bound.set(CellKey::parse(&half.split_key)?.row());
        }
        Ok(StoreFile {
            family: family.into(),
            rows,
            length,
            is_top_half: reference.is_some_and(|half| !half.is_bottom),
            table: linked.unwrap_or_else(|| table.clone()),
            folder: format!("{region}/{family_folder}"),
            target: parts["file"].to_owned(),
            stage: Arc::default(),
            name,
        })
    }

    /// Follows the file if a running cluster moves it.
    pub fn open(&self, snapshot: &Snapshot) -> Result<HFile> {
        let (namespace, table) = (self.table.namespace(), self.table.qualifier());
        let path = format!("{table}/{}/{}", self.folder, self.target);
        // In the order in which files move, so that none slips past the search.
        let (stages, path) = match snapshot.has_old_layout {
            true => (&["", ".tmp/", ".archive/"][..], path),
            false => (&["", "mobdir/", ".tmp/", "archive/"][..], format!("data/{namespace}/{path}")),
        };
        let mut places: Vec<_> = stages.iter().map(|stage| snapshot.root.join(&format!("{stage}{path}"))).collect();
        let first = self.stage.load(Ordering::Relaxed) % places.len();
        places.rotate_left(first);
        let file = Location::open_moving(places.clone())?
            .ok_or_else(|| damaged!("the file {path} is missing from {} and from its archive", snapshot.root))?;
        let missed = places.iter().position(|place| place.uri() == file.location().uri()).unwrap_or(0);
        self.stage.store((first + missed) % places.len(), Ordering::Relaxed);
        if let Some(length) = self.length.filter(|length| *length != file.length()) {
            return Err(damaged!("{} has {} bytes, but the manifest says {length}", file.location(), file.length()));
        }
        HFile::open(file)
    }

    pub fn place(&self, file: &HFile) -> Place {
        let info = file.info();
        let in_name = self.name.split_once("_SeqId_").and_then(|(_, rest)| rest.split_once('_')?.0.parse().ok());
        let loaded_at = info.number("BULKLOAD_TIMESTAMP");
        let is_loaded = in_name.is_some() || loaded_at.is_some();
        let keeps_ids = is_loaded && info.is_true("SKIP_RESET_SEQ_ID");
        let own: Option<i64> = in_name.or(info.number("MAX_SEQ_ID_KEY"));
        let sequence_id =
            own.map_or(-1, |id| id.saturating_add(self.is_top_half.into())).saturating_add(keeps_ids.into());
        let compaction = info.get("COMPACTION_EVENT_KEY").and_then(decode_with_magic::<Compaction>);
        Place {
            sequence_id,
            length: std::cmp::Reverse(file.contents().map_or(0, |contents| contents.length)),
            loaded_at: loaded_at.unwrap_or(i64::MAX),
            name: self.name.clone(),
            cells_sequence_id: (is_loaded && !keeps_ids).then_some(sequence_id),
            replaces: compaction.unwrap_or_default().replaced,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(family: &str, name: &str) -> String {
        let file = manifest::File { name: name.into(), ..Default::default() };
        match StoreFile::listed(&"own".parse().unwrap(), "0e", family.as_bytes(), file) {
            Ok(file) => format!("{}/{}/{}", file.table, file.folder, file.target),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_name_leads_to_its_file() {
        assert_eq!(path("f", "ab_SeqId_4_"), "own/0e/f/ab_SeqId_4_");
        assert_eq!(path("f", "ab_SeqId_4_.cd"), "own/cd/f/ab_SeqId_4_");
        assert_eq!(path("f", "a-b.c=12-ab"), "a-b.c/12/f/ab");
        assert_eq!(path("f", "ns=t=12-ab.cd"), "ns:t/12/f/ab");
    }

    #[test]
    fn no_name_leads_out_of_the_root_directory() {
        for (family, name) in [("f", "../ab"), ("f", "..=12-ab"), ("f", "a/b=t=12-ab"), ("..", "ab"), ("a/b", "ab")] {
            assert!(path(family, name).contains("is no"), "{family} {name}");
        }
    }
}
