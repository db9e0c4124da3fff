//! Delimited text. All of it is checked and sorted before a cell is written.

mod files;
mod format;
mod header;
mod layout;
mod load;
mod records;
mod rejects;
#[cfg(test)]
mod tests;

use anyhow::Result;
pub use files::is_text;
pub use format::{BadLines, Columns, TextFormat, TextKind};
use load::Load;
use xxhash_rust::xxh3::xxh3_64;

use super::files::listing_identity;
use super::unindexed::Ordered;
use super::{Reading, Unindexed};
use crate::storage::{Entry, Location};

/// It starts with `_`, so that a load of the folder that a reject file lands in passes it by.
const REJECTED: &str = "_rejected-";

pub fn list_text(paths: &[Location], format: &TextFormat, bad_lines: &BadLines) -> Result<Unindexed> {
    let files = files::list(paths, format)?;
    let name = paths.iter().map(Location::to_string).collect::<Vec<_>>().join(", ");
    // The family may be that of a table which the job has created since it began.
    let options = xxh3_64(format!("{:?}", TextFormat { family: None, ..format.clone() }).as_bytes());
    let identity = format!("{}, read with the text options {options:016x}", listing_identity(&name, &files));
    Ok(Unindexed { name, identity, files: files.into(), text: Some((format.clone(), bad_lines.clone())) })
}

pub(super) fn sort(
    files: &[(Location, Entry)],
    format: &TextFormat,
    bad_lines: &BadLines,
    reading: &Reading,
) -> Result<Ordered> {
    Load::new(files, format, bad_lines, reading).run()
}

pub fn reject_file_name(input: &Location) -> String {
    let name = files::split_codec(input.name()).0;
    format!("{REJECTED}{name}{}", if TextKind::of(name).is_some() { "" } else { ".csv" })
}
