//! Looks into an export or a file.

use anyhow::{Result, bail};
use serde::Serialize;

use super::{Control, Input, Running, Session, Wanted};
use crate::format::manifest::{MANIFEST, Manifest};
use crate::format::part::PartReader;
use crate::format::sequencefile::{self, Header};
use crate::model::{Batch, Counter, Key, Selection, Tally};
use crate::runtime::{Notes, now_millis};
use crate::source::Export;
use crate::storage::Location;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Inspection {
    Export(Box<Manifest>),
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
}

pub fn inspect(path: &Location, control: &Control) -> Result<Inspection> {
    let Some(entry) = path.stat()? else { bail!("{path} does not exist") };
    if !entry.is_folder {
        return inspect_file(path);
    }
    if path.join(MANIFEST).stat()?.is_some() {
        return Ok(Inspection::Export(Box::new(std::sync::Arc::unwrap_or_clone(Export::open(path)?.manifest))));
    }
    let session = Session::new(&Running::default(), control)?;
    let reading = session.reading(Selection::default(), false, &Notes::default());
    let source = session.open(&Input::Files(vec![path.clone()]), &reading)?;
    let mut counter = Counter::default();
    source.open(&reading.selection.range).try_for_each(|batch| batch.map(|batch| counter.count(&batch)))?;
    Ok(Inspection::StockExport { tally: counter.finish(), split_points: source.description().split_points.clone() })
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
    let reading = session.reading(wanted.resolve(now_millis(), &notes)?, false, &notes);
    let mut batches = session.open(input, &reading)?.open(&reading.selection.range);
    batches.try_for_each(|batch| control.stop.check().and_then(|()| show(&batch?)))
}
