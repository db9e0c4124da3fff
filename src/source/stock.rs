//! SequenceFiles without a manifest, as the stock Export writes them.
//!
//! Files that are each in order and do not overlap are read where they lie. Anything else goes through the sorter.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::survey::{Findings, Mark, Survey};
use super::unindexed::{Cells, Ordered, regions_for};
use super::{Description, Extent, PIECES_WORTH_DIVIDING, Reading, Source, clipped, lazily, middle_of, pieces_in};
use crate::format::part::PartReader;
use crate::model::{Batches, FamilyTally, Key, KeyRange, OwnedCellKey, filter_cells};
use crate::sort::{OutOfOrder, Sorter, merge};
use crate::storage::{Entry, Location};

type Files = Arc<[(Location, Entry)]>;

pub(super) struct StockSource {
    files: Files,
    /// In key order.
    runs: Vec<Run>,
    description: Description,
    reading: Reading,
}

/// A file that has cells.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Run {
    /// Its place in the input.
    file: usize,
    pub rows: KeyRange,
    pub marks: Vec<Mark>,
    pub bytes: u64,
}

/// `first` is the place of the first of these files in the input.
pub(super) fn order(files: &[(Location, Entry)], first: usize, reading: &Reading) -> Result<Ordered> {
    let survey = Survey::new(files, &reading.resources);
    match survey.run("checking", |_, cells| merge(vec![cells]).try_for_each(|batch| batch.map(drop))) {
        Err(error) if !error.is::<OutOfOrder>() => Err(error),
        Err(_) => sort(&survey, reading),
        Ok(findings) => {
            let families = families_of(&findings);
            match runs_of(&survey, first, findings) {
                Some(runs) => Ok(Ordered { cells: Cells::InPlace(runs), families, bad_lines: 0 }),
                None => sort(&survey, reading),
            }
        }
    }
}

fn families_of(findings: &[Findings]) -> Vec<FamilyTally> {
    let mut families = FamilyTally::sum(findings.iter().flat_map(|found| &found.tally.families));
    // The versions of a column that spans slices were not counted together.
    let mut edges: Vec<_> = findings.iter().filter_map(|found| found.first.as_ref().zip(found.last.as_ref())).collect();
    edges.sort_by_key(|(first, _)| first.get());
    if edges.array_windows().any(|[(_, last), (first, _)]| last.get().column() == first.get().column()) {
        families.iter_mut().for_each(FamilyTally::forget_versions);
    }
    families
}

/// `None` unless the files can be put into one ascending sequence.
fn runs_of(survey: &Survey, first_file: usize, findings: Vec<Findings>) -> Option<Vec<Run>> {
    let mut runs: Vec<(Run, OwnedCellKey, OwnedCellKey)> = Vec::new();
    for (slice, found) in survey.slices.iter().zip(findings) {
        let Some((first, last)) = found.first.zip(found.last) else { continue };
        let (file, bytes) = (first_file + slice.file, found.tally.bytes);
        let rows = KeyRange::through(&first.get().row().into(), &last.get().row().into());
        match runs.last_mut().filter(|(run, ..)| run.file == file) {
            Some((.., reached)) if reached.get() > first.get() => return None,
            Some((run, _, reached)) => {
                run.marks.extend(found.marks);
                (run.bytes, run.rows.end, *reached) = (run.bytes + bytes, rows.end, last);
            }
            None => runs.push((Run { file, rows, marks: found.marks, bytes }, first, last)),
        }
    }
    runs.sort_by(|a, b| a.1.get().cmp(&b.1.get()));
    let is_ascending = runs.is_sorted_by(|(.., last), (_, first, _)| last.get() < first.get());
    is_ascending.then(|| runs.into_iter().map(|(run, ..)| run).collect())
}

fn sort(survey: &Survey, reading: &Reading) -> Result<Ordered> {
    let Reading { resources, selection, .. } = reading;
    let sorter = Sorter::for_job(resources);
    let findings = survey.run("sorting", |number, cells| {
        let selection = selection.clone();
        let wanted = filter_cells(cells, move |cell| {
            selection.range.contains(cell.row()) && selection.has_family(cell.key().family())
        });
        sorter.feed(number as u64, wanted)
    })?;
    let sorted = sorter.finish()?;
    reading.notes.add("the input was not in order, so it was sorted; among equal keys the last in the input won");

    let mut families = families_of(&findings);
    families.iter_mut().for_each(FamilyTally::forget_versions);
    Ok(Ordered { cells: Cells::Sorted(sorted), families, bad_lines: 0 })
}

impl StockSource {
    pub fn new(files: Files, runs: Vec<Run>, mut description: Description, reading: &Reading) -> StockSource {
        // Each file was a region. One that is larger than a region should be is cut.
        let mut starts = Vec::new();
        for run in &runs {
            let step = run.marks.len().div_ceil(regions_for(run.bytes)).max(1);
            let share = run.bytes / run.marks.len().div_ceil(step).max(1) as u64;
            starts.extend(run.marks.iter().step_by(step).map(|mark| (mark.first_row.clone(), share)));
        }
        starts.dedup_by(|later, earlier| later.0 == earlier.0);
        description.split_points = starts.iter().skip(1).map(|(row, _)| row.clone()).collect();
        let sizes = starts.iter().map(|(_, bytes)| *bytes).chain([0]);
        let ranges = KeyRange::between(&description.split_points).into_iter();
        description.extents = ranges.zip(sizes).map(|(range, bytes)| Extent { range, server: None, bytes }).collect();
        StockSource { files, runs, description, reading: reading.clone() }
    }
}

pub(super) fn runs_in<'a>(runs: &'a [Run], range: &KeyRange) -> &'a [Run] {
    &runs[range.overlapping(runs, |run| &run.rows)]
}

/// The range's cells in runs that follow one another.
pub(super) fn read_runs(files: &Files, runs: &[Run], range: &KeyRange) -> Batches {
    let read = |run: &Run| {
        let ((location, entry), marks) = (&files[run.file], pieces_in(&run.marks, |mark| &mark.first_row, range));
        let offset = |at: usize| run.marks.get(at).map_or(entry.length, |mark| mark.offset);
        let (location, length, bytes) = (location.clone(), entry.length, offset(marks.start)..offset(marks.end));
        let cells = lazily(move || {
            let file = location.open()?;
            if file.length() != length {
                return Err(damaged!("{location} changed while it was being read"));
            }
            Ok(Box::new(PartReader::open(file)?.read(bytes).map(|chunk| Ok(chunk?.batch))))
        });
        if range.intersect(&run.rows).as_ref() == Some(&run.rows) { cells } else { clipped(cells, range) }
    };
    Box::new(Vec::from_iter(runs_in(runs, range).iter().map(read)).into_iter().flatten())
}

impl Source for StockSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        self.reading.select_stored(read_runs(&self.files, &self.runs, range))
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        let marks = runs_in(&self.runs, range).iter().flat_map(|run| &run.marks);
        middle_of(marks.map(|mark| &mark.first_row), range, PIECES_WORTH_DIVIDING)
    }
}
