//! A share that compares ranges.

use anyhow::{Context, Result};

use super::outcomes::TableOutcome;
use super::share::Assignment;
use crate::job::sides::Sides;
use crate::job::verify::commit_file;
use crate::job::{Session, TableReport, Verification};
use crate::storage::Location;

/// `record` returns whether this attempt counts, and so does this.
pub fn run(
    verification: &Verification,
    tables: &[Assignment],
    attempt: &str,
    session: &Session,
    record: impl FnOnce(Vec<TableOutcome>) -> Result<bool>,
) -> Result<bool> {
    let beside = |file: &Location| Some(file.parent()?.join(&format!("{}{attempt}", own_differences(file))));
    let verification =
        Verification { differences: verification.differences.as_ref().and_then(beside), ..verification.clone() };
    let compare_all = || {
        let (file, mut outcomes) = (verification.create_file()?, Vec::new());
        for (pair, own) in verification.sides.iter().zip(tables) {
            let mut report = TableReport::of_pair(pair);
            let sides = Sides::open(&verification, pair, Some(own.rows()), session, &report.notes);
            let pieces = sides.and_then(|sides| sides.compare(&own.units, file.as_ref(), session, &mut report));
            outcomes.push(TableOutcome {
                table: own.table,
                pieces: pieces.with_context(|| format!("{} against {}", report.source, report.target))?,
                notes: vec![report.notes.so_far()],
                differences: report.differences,
                files: verification.differences.iter().filter(|_| outcomes.is_empty()).cloned().collect(),
            });
        }
        commit_file(file).map(|()| outcomes)
    };
    let discard = || verification.differences.iter().try_for_each(Location::remove);
    let counts = record(compare_all().inspect_err(|_| drop(discard()))?)?;
    if counts { Ok(true) } else { discard().map(|()| false) }
}

/// How the name of an attempt's file begins, beside the one that takes all differences.
fn own_differences(all: &Location) -> String {
    format!(".{}.share-", all.name())
}

pub fn sweep_differences(all: &Location) -> Result<()> {
    let (Some(folder), prefix) = (all.parent(), own_differences(all)) else { return Ok(()) };
    let mut files = folder.list()?.into_iter().filter(|entry| entry.name.starts_with(&prefix));
    files.try_for_each(|file| folder.join(&file.name).remove())
}
