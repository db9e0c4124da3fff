//! Looks into an export or a file.

use anyhow::{Result, bail};
use serde::Serialize;

use super::{Control, Input, NamedSnapshot, Running, Session, Wanted};
use crate::format::hfile::{self, Contents, HFile, List, find_files};
use crate::format::manifest::{MANIFEST, Manifest};
use crate::format::namespace::NamespaceManifest;
use crate::format::part::PartReader;
use crate::format::sequencefile::{self, Header};
use crate::format::snapshot::Snapshot;
use crate::model::{Batch, Counter, Key, Selection, TableName, TableSchema, Tally};
use crate::runtime::{Notes, now_millis};
use crate::source::Export;
use crate::storage::Location;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Inspection {
    Export(Box<Manifest>),
    Namespace(NamespaceManifest),
    StockExport {
        tally: Tally,
        split_points: Vec<Key>,
    },
    /// `tally` is there if the records are those of an export.
    SequenceFile {
        key_class: String,
        value_class: String,
        layout: String,
        codec_class: Option<String>,
        records: u64,
        tally: Option<Tally>,
    },
    /// One file, or all of a folder. Cells with equal keys count once in `tally`.
    #[serde(rename = "hfiles")]
    HFiles {
        files: Vec<HFileFacts>,
        tally: Tally,
    },
    Snapshot(SnapshotFacts),
}

/// What a snapshot's manifest says. Times are in epoch milliseconds.
#[derive(Serialize)]
pub struct SnapshotFacts {
    pub name: String,
    pub table: TableName,
    pub taken: i64,
    pub expires: Option<i64>,
    pub flushed: bool,
    pub split_points: Vec<Key>,
    pub store_files: usize,
    pub mob_files: usize,
    /// A file that two regions share counts twice. A manifest of version 1 does not tell it.
    pub bytes: Option<u64>,
    pub schema: TableSchema,
}

impl From<Snapshot> for SnapshotFacts {
    fn from(snapshot: Snapshot) -> SnapshotFacts {
        let files = || snapshot.regions.iter().flat_map(|region| &region.files);
        let bytes = files().chain(snapshot.mob_files()).try_fold(0, |sum: u64, file| sum.checked_add(file.length?));
        SnapshotFacts {
            split_points: snapshot.split_points(),
            store_files: files().count(),
            mob_files: snapshot.mob_files().count(),
            bytes,
            name: snapshot.name,
            table: snapshot.table,
            taken: snapshot.taken,
            expires: snapshot.expires,
            flushed: snapshot.is_flushed,
            schema: snapshot.schema,
        }
    }
}

#[derive(Serialize)]
pub struct HFileFacts {
    pub path: String,
    pub version: String,
    pub compression: &'static str,
    pub encoding: &'static str,
    pub bloom: Key,
    pub index_levels: u32,
    /// Absent from a file without cells.
    #[serde(flatten)]
    pub contents: Option<Contents>,
}

impl HFileFacts {
    fn read(path: &Location) -> Result<HFileFacts> {
        let file = HFile::open(path.open()?)?;
        Ok(HFileFacts {
            path: path.to_string(),
            version: format!("{}.{}", file.version().0, file.version().1),
            compression: file.compression_name(),
            encoding: file.encoding().name(),
            bloom: file.bloom_name().into(),
            index_levels: file.index_levels(),
            contents: file.contents().cloned(),
        })
    }
}

impl Input {
    /// Tells HFiles from SequenceFiles: a file by its first bytes, a folder by holding only folders.
    pub fn at(path: &Location) -> Result<Input> {
        if let Some(snapshot) = NamedSnapshot::at(path)? {
            return Ok(Input::Snapshot(snapshot));
        }
        let Some(entry) = path.stat()? else { bail!("{path} does not exist") };
        let is_hfiles = match entry.is_folder {
            false => hfile::starts_like_one(&path.open()?)?,
            true if NamespaceManifest::read(path)?.is_some() => false,
            true => {
                let entries = path.list()?;
                entries
                    .iter()
                    .any(|entry| entry.is_folder && !entry.name.starts_with(['_', '.']) || entry.name == List::NAME)
                    && entries.iter().all(|entry| entry.is_folder || entry.name.starts_with(['_', '.']))
            }
        };
        Ok(if is_hfiles { Input::HFiles(path.clone()) } else { Input::Files(vec![path.clone()]) })
    }
}

pub fn inspect(input: &Input, control: &Control) -> Result<Inspection> {
    let session = Session::new(&Running::default(), control)?;
    let path = match input {
        Input::Snapshot(snapshot) => return Ok(Inspection::Snapshot(snapshot.read(&session)?.into())),
        Input::HFiles(path) => path,
        Input::Files(paths) if paths.len() == 1 => &paths[0],
        _ => return Err(usage!("{input} is no snapshot, folder or file")),
    };
    let is_folder = path.stat()?.is_some_and(|entry| entry.is_folder);
    let read = || {
        let reading = session.reading(Selection::default(), !is_folder, &Notes::default());
        let source = session.open(input, &reading)?;
        let mut counter = Counter::default();
        source.open(&reading.selection.range).try_for_each(|batch| batch.map(|batch| counter.count(&batch)))?;
        anyhow::Ok((counter.finish(), source.description().split_points.clone()))
    };
    if let Input::HFiles(_) = input {
        let paths =
            if is_folder { find_files(path)?.into_iter().map(|(path, _)| path).collect() } else { vec![path.clone()] };
        let files = paths.iter().map(HFileFacts::read).collect::<Result<_>>()?;
        return Ok(Inspection::HFiles { files, tally: read()?.0 });
    }
    if !is_folder {
        return inspect_file(path);
    }
    if let Some(namespace) = NamespaceManifest::read(path)? {
        return Ok(Inspection::Namespace(namespace));
    }
    if path.join(MANIFEST).stat()?.is_some() {
        return Ok(Inspection::Export(Box::new(std::sync::Arc::unwrap_or_clone(Export::open(path)?.manifest))));
    }
    read().map(|(tally, split_points)| Inspection::StockExport { tally, split_points })
}

fn inspect_file(path: &Location) -> Result<Inspection> {
    let file = path.open()?;
    let header = Header::read(&file)?;
    let mut counter = Counter::default();
    let part = PartReader::open(file.clone()).ok();
    for chunk in part.iter().flat_map(|part| part.read(0..file.length())) {
        counter.count(&chunk?.batch);
    }
    Ok(Inspection::SequenceFile {
        records: sequencefile::count_records(&file, &header)?,
        layout: header.layout.to_string(),
        codec_class: header.codec_class,
        key_class: header.key_class,
        value_class: header.value_class,
        tally: part.map(|_| counter.finish()),
    })
}

/// Hands the selected cells to `show`, in HBase's order.
pub fn read_cells(
    input: &Input,
    wanted: &Wanted,
    running: &Running,
    control: &Control,
    mut show: impl FnMut(&Batch) -> Result<()>,
) -> Result<()> {
    let (session, notes) = (Session::new(running, control)?, Notes::default());
    // A single file is shown for what it is, wherever its export may be.
    let is_file = matches!(input, Input::Files(paths) if paths.len() == 1 && !paths[0].is_folder()?);
    let reading = session.reading(wanted.resolve(now_millis(), &notes)?, is_file, &notes);
    let mut batches = session.open(input, &reading)?.open(&reading.selection.range);
    batches.try_for_each(|batch| control.stop.check().and_then(|()| show(&batch?)))
}
