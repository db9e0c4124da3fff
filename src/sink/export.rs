//! The parts of an export.

use std::collections::HashSet;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::{Receipt, Sink, Target};
use crate::format::codec::Codec;
use crate::format::manifest::{PART_PREFIX, PartFile};
use crate::format::part::PartWriter;
use crate::model::{Batch, KeyRange};
use crate::storage::{Access, Location};

/// Keeps a part's index small, and a part easy to copy again.
const PART_BYTES: u64 = 1 << 30;

pub struct ExportTarget {
    folder: Location,
    codec: Option<Codec>,
    names: Mutex<HashSet<String>>,
}

impl ExportTarget {
    /// `taken` names the parts that an earlier run has left.
    pub fn new(folder: Location, codec: Option<Codec>, taken: HashSet<String>) -> ExportTarget {
        ExportTarget { folder, codec, names: Mutex::new(taken) }
    }

    /// A region's first part is named as the stock tool would name it.
    fn new_name(&self, unit: usize) -> String {
        let (mut names, first) = (self.names.lock(), format!("{PART_PREFIX}m-{unit:05}"));
        let (mut name, mut later) = (first.clone(), 0);
        while !names.insert(name.clone()) {
            later += 1;
            name = format!("{first}-{later:04}");
        }
        name
    }
}

impl Target for ExportTarget {
    fn open(&self, unit: usize, _: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(PartSink::create(&self.folder, self.new_name(unit), self.codec)?))
    }

    fn piece_bytes(&self) -> u64 {
        PART_BYTES
    }
}

struct PartSink<'a> {
    folder: &'a Location,
    name: String,
    writer: PartWriter,
}

impl PartSink<'_> {
    fn create(folder: &Location, name: String, codec: Option<Codec>) -> Result<PartSink<'_>> {
        let writer = PartWriter::create(folder.join(&name).create(Access::Private)?, codec)?;
        Ok(PartSink { folder, name, writer })
    }

    fn finish(self) -> Result<PartFile> {
        let index = self.writer.finish().with_context(|| cannot_write(self.folder, &self.name))?;
        PartFile::commit(self.folder, self.name, &index)
    }
}

impl Sink for PartSink<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.writer.write(&batch).with_context(|| cannot_write(self.folder, &self.name))
    }

    fn commit(self: Box<Self>, _: &KeyRange) -> Result<Receipt> {
        self.finish().map(Receipt::Part)
    }
}

fn cannot_write(folder: &Location, name: &str) -> String {
    format!("cannot write {}", folder.join(name))
}
