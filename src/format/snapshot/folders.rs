//! The manifest of version 1: a copy of the table's folders, with empty files in place of the store files.

use anyhow::Result;
use prost::Message;

use super::manifest::{Family, File};
use super::{Listed, parse, writable};
use crate::format::proto::{self, decode_with_magic};
use crate::model::TableSchema;
use crate::storage::{Entry, Location};

pub(super) fn read(folder: &Location) -> Result<(TableSchema, Vec<Listed>)> {
    let regions = visible(folder, true)?.map(|region| read_region(&folder.join(&region.name)));
    Ok((read_schema(folder)?, regions.collect::<Result<_>>()?))
}

pub fn read_schema(folder: &Location) -> Result<TableSchema> {
    let inner = folder.join(".tabledesc");
    let folder = if inner.stat()?.is_some() { &inner } else { folder };
    let newest = folder.list()?.into_iter().rfind(|entry| entry.name.starts_with(".tableinfo"));
    let newest = newest.ok_or_else(|| damaged!("{folder} has no .tableinfo"))?;
    parse(&folder.join(&newest.name), |bytes| {
        decode_with_magic::<proto::TableSchema>(&bytes).map(Into::into).or_else(|| writable::schema(&bytes))
    })
}

fn read_region(folder: &Location) -> Result<Listed> {
    let info = parse(&folder.join(".regioninfo"), |bytes| match bytes.strip_prefix(proto::MAGIC) {
        Some(message) => Message::decode_length_delimited(message).ok(),
        None => writable::region(&bytes),
    })?;
    let family = |family: Entry| {
        let folder = folder.join(&family.name);
        let files = visible(&folder, false)?.map(|file| read_file(&folder, file)).collect::<Result<_>>()?;
        Ok(Family { name: family.name.into(), files })
    };
    let families = visible(folder, true)?.filter(|entry| entry.name != "recovered.edits").map(family);
    Ok(Listed { info, folder: folder.name().to_owned(), families: families.collect::<Result<_>>()? })
}

/// Only a reference has contents.
fn read_file(folder: &Location, file: Entry) -> Result<File> {
    let reference = |bytes: bytes::Bytes| decode_with_magic(&bytes).or_else(|| writable::reference(&bytes));
    let reference = (file.length > 0).then(|| parse(&folder.join(&file.name), reference)).transpose()?;
    Ok(File { name: file.name, reference, length: None })
}

fn visible(folder: &Location, folders: bool) -> Result<impl Iterator<Item = Entry> + use<>> {
    Ok(folder.list()?.into_iter().filter(move |entry| entry.is_folder == folders && !entry.name.starts_with('.')))
}
