//! Loads the files of one region, and makes sure that they outrank what it held.
//!
//! A load that meets a flush, or a region that is closing, gets no sequence id. The server reports success, but older
//! cells with equal keys go on winning. So where the region may hold equal keys, the server is told to copy the
//! files, the cells are read back, and the load is repeated if one of them lost. Elsewhere the files are just moved.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Loader;
use super::loader::bytes_of;
use super::staging::Token;
use crate::cluster::{self, Load, Scan, View};
use crate::format::hfile::Written;
use crate::model::{Batches, KeyRange, OwnedCellKey, Retention, TimeRange, has_cells};
use crate::runtime::now_millis;
use crate::sort::{Comparison, Pair};

/// Flushes take a small part of a region's time, so only a writer of these very keys outlasts this many.
const MAX_LOADS: u32 = 10;

impl Loader {
    /// Returns false if the server declined, which is all that it says of a split or of any failure.
    pub(super) fn load_region(&self, files: &[Written], keep_files: bool) -> Result<bool> {
        let mut load = Load {
            rows: rows_of(files),
            files: Vec::new(),
            bytes: bytes_of(files),
            token: Some(self.staging.token.uri.clone()),
            delegation: self.staging.folder.delegation_token()?,
            copy: keep_files || has_cells(self.scan(self.scan_over(files)))?,
        };
        for file in files {
            load.files.push((file.contents.family.clone(), self.layout.path(file)?.uri()));
        }
        if !load.copy {
            self.offered.lock().extend(files.iter().map(|file| file.name.clone()));
            return self.cluster.load(&self.table, &load);
        }
        for round in 1.. {
            // A file that lies in the folder of the call's token is moved, whatever the call says.
            let token = Token::new(&self.cluster, &self.table)?;
            load.token = Some(token.uri.clone());
            if !self.cluster.load(&self.table, &load)? {
                return Ok(false);
            }
            let Some(key) = files.iter().find_map(|file| self.first_outranked(file).transpose()).transpose()? else {
                break;
            };
            if round == MAX_LOADS {
                bail!(
                    "after {round} loads, {} still has another value at {}: stop whatever writes that key or keeps \
                     flushing the region, or write by mutations",
                    self.table,
                    key.get()
                );
            }
            self.notes.add("a load met a flush and lost to older cells with equal keys, so it was repeated");
            self.layout.resources.stop.sleep(Duration::from_millis(20 << round))?;
        }
        Ok(true)
    }

    /// A file that is gone was moved by a call whose answer was lost, or dropped by a load that failed halfway.
    pub(super) fn confirm_taken(&self, file: &Written) -> Result<()> {
        // Otherwise older cells could make up the count.
        let was_offered = self.offered.lock().contains(&file.name);
        ensure!(was_offered, "{} was removed before it was loaded: run the job again", self.layout.path(file)?);
        let mut found = 0;
        for cells in self.scan(self.scan_over(std::slice::from_ref(file))) {
            found += cells?.iter().count() as u64;
        }
        if found < file.contents.cells {
            bail!(
                "{} is gone, but {} has only {found} of its {} cells: see the region server's log, and run the job again",
                self.layout.path(file)?,
                self.table,
                file.contents.cells
            );
        }
        Ok(())
    }

    /// A key of the file for which the table has another cell. Keys that it lacks have expired or been compacted away.
    fn first_outranked(&self, file: &Written) -> Result<Option<OwnedCellKey>> {
        let (mut stored, mut outranked) =
            (Comparison::new(self.scan(self.scan_over(std::slice::from_ref(file)))), None);
        for cells in self.layout.cells(file)? {
            stored.feed(&cells?, |pair| {
                if let Pair::Both(ours, theirs) = pair
                    && ours != theirs
                    && !ours.is_marker()
                    && ours.expiry().is_none_or(|end| end > now_millis())
                {
                    outranked.get_or_insert_with(|| ours.key().to_owned());
                }
                Ok(())
            })?;
            if outranked.is_some() {
                break;
            }
        }
        Ok(outranked)
    }

    /// Finds every stored cell that may have the key of one in the files. Store files of other times are not read.
    fn scan_over(&self, files: &[Written]) -> Scan {
        let mut families: Vec<_> = files.iter().map(|file| file.contents.family.clone()).collect();
        families.sort();
        families.dedup();
        let spans: Option<Vec<_>> = files.iter().map(|file| file.contents.timestamps).collect();
        let span = spans.and_then(|spans| spans.into_iter().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]));
        let time = span.map_or(TimeRange::ALL, |[since, newest]| TimeRange { since, until: newest.saturating_add(1) });
        Scan { range: rows_of(files), families, versions: Retention::ALL_VERSIONS, time, view: View::Raw }
    }

    fn scan(&self, scan: Scan) -> Batches {
        cluster::scan(self.cluster.clone(), self.table.clone(), scan)
    }
}

pub(super) fn rows_of(files: &[Written]) -> KeyRange {
    let first = files.iter().map(|file| &file.contents.first_row).min();
    let last = files.iter().map(|file| &file.contents.last_row).max();
    first.zip(last).map_or_else(KeyRange::all, |(first, last)| KeyRange::through(first, last))
}
