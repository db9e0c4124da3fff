//! SequenceFiles without a manifest, as the stock Export writes them.
//!
//! Files that are each in order and do not overlap are read where they lie. Anything else goes through the sorter.

use std::sync::Arc;

use super::files::listing_identity;
use anyhow::Result;

use super::sorted::SortedSource;
use super::survey::{Findings, Mark, Survey};
use super::{Description, Extent, PIECES_WORTH_DIVIDING, Reading, Source, clipped, lazily, middle_of, pieces_in};
use crate::format::part::PartReader;
use crate::model::{Batches, Key, KeyRange, OwnedCellKey, Retention, Tally, filter_cells};
use crate::sort::{OutOfOrder, Sorted, Sorter, merge};
use crate::storage::{Entry, Location};

/// A table that is created from the data gets regions of at most this size, well below where HBase splits them.
const REGION_BYTES: u64 = 4 << 30;

struct StockSource {
    /// In key order.
    runs: Arc<[Run]>,
    description: Description,
    reading: Reading,
}

/// A file that has cells.
struct Run {
    file: Location,
    length: u64,
    marks: Vec<Mark>,
    bytes: u64,
    first: OwnedCellKey,
    last: OwnedCellKey,
}

pub fn open(name: String, files: &[(Location, Entry)], reading: &Reading) -> Result<Arc<dyn Source>> {
    let description = Description { identity: listing_identity(&name, files), name, ..Default::default() };

    let survey = Survey::new(files, &reading.resources);
    match survey.run("checking", |_, cells| merge(vec![cells]).try_for_each(|batch| batch.map(drop))) {
        Err(error) if !error.is::<OutOfOrder>() => Err(error),
        Err(_) => sort(&survey, description, reading),
        Ok(findings) => {
            let tally = tally_of(&findings);
            match runs_of(files, &survey, findings) {
                Some(runs) => Ok(Arc::new(StockSource::new(runs, tally, description, reading)?)),
                None => sort(&survey, description, reading),
            }
        }
    }
}

fn tally_of(findings: &[Findings]) -> Tally {
    let mut tally = Tally::sum(findings.iter().map(|found| &found.tally));
    // The versions of a column that spans slices were not counted together.
    let mut edges: Vec<_> = findings.iter().filter_map(|found| found.first.as_ref().zip(found.last.as_ref())).collect();
    edges.sort_by_key(|(first, _)| first.get());
    if edges.array_windows().any(|[(_, last), (first, _)]| last.get().column() == first.get().column()) {
        forget_versions(&mut tally);
    }
    tally
}

fn forget_versions(tally: &mut Tally) {
    tally.families.iter_mut().for_each(|family| family.versions = Retention::ALL_VERSIONS);
}

/// `None` unless the files can be put into one ascending sequence.
fn runs_of(files: &[(Location, Entry)], survey: &Survey, findings: Vec<Findings>) -> Option<Vec<Run>> {
    let mut runs: Vec<Option<Run>> = files.iter().map(|_| None).collect();
    for (slice, found) in survey.slices.iter().zip(findings) {
        let Some((first, last)) = found.first.zip(found.last) else { continue };
        let (file, entry) = &files[slice.file];
        match &mut runs[slice.file] {
            Some(run) if run.last.get() > first.get() => return None,
            Some(run) => {
                run.marks.extend(found.marks);
                (run.bytes, run.last) = (run.bytes + found.tally.bytes, last);
            }
            empty => {
                let (file, length, bytes) = (file.clone(), entry.length, found.tally.bytes);
                *empty = Some(Run { file, length, marks: found.marks, bytes, first, last });
            }
        }
    }
    let mut runs: Vec<_> = runs.into_iter().flatten().collect();
    runs.sort_by(|a, b| a.first.get().cmp(&b.first.get()));
    runs.is_sorted_by(|a, b| a.last.get() < b.first.get()).then_some(runs)
}

fn sort(survey: &Survey, mut description: Description, reading: &Reading) -> Result<Arc<dyn Source>> {
    let Reading { resources, selection, .. } = reading;
    let sorter = Sorter::new(resources.sort_memory(), &resources.temp_dir, resources.jobs, resources.stop.clone());
    let findings = survey.run("sorting", |number, cells| {
        let selection = selection.clone();
        let wanted = filter_cells(cells, move |cell| {
            selection.range.contains(cell.row()) && selection.has_family(cell.key().family())
        });
        sorter.feed(number as u64, wanted)
    })?;
    let sorted = sorter.finish()?;
    reading.notes.add("the input was not in order, so it was sorted; among equal keys the last in the input won");

    let mut tally = tally_of(&findings);
    forget_versions(&mut tally);
    description.families = tally.families;
    description.split_points = split_points(&sorted);
    description.narrow(selection)?;
    Ok(Arc::new(SortedSource::new(sorted, description, reading.clone())))
}

/// For a table that is created from the data.
pub fn split_points(sorted: &Sorted) -> Vec<Key> {
    sorted.split_points(sorted.bytes().div_ceil(REGION_BYTES).max(1) as usize)
}

impl StockSource {
    fn new(runs: Vec<Run>, tally: Tally, mut description: Description, reading: &Reading) -> Result<StockSource> {
        // Each file was a region. One that is larger than a region should be is cut.
        let mut starts = Vec::new();
        for run in &runs {
            let step = run.marks.len().div_ceil(run.bytes.div_ceil(REGION_BYTES).max(1) as usize).max(1);
            let share = run.bytes / run.marks.len().div_ceil(step).max(1) as u64;
            starts.extend(run.marks.iter().step_by(step).map(|mark| (mark.first_row.clone(), share)));
        }
        starts.dedup_by(|later, earlier| later.0 == earlier.0);
        description.split_points = starts.iter().skip(1).map(|(row, _)| row.clone()).collect();
        let sizes = starts.iter().map(|(_, bytes)| *bytes).chain([0]);
        let ranges = KeyRange::between(&description.split_points).into_iter();
        description.extents = ranges.zip(sizes).map(|(range, bytes)| Extent { range, server: None, bytes }).collect();
        description.families = tally.families;
        description.narrow(&reading.selection)?;
        Ok(StockSource { runs: runs.into(), description, reading: reading.clone() })
    }

    fn runs_in(&self, range: &KeyRange) -> std::ops::Range<usize> {
        self.runs.partition_point(|run| run.last.get().row() < &*range.start)
            ..self.runs.partition_point(|run| range.ends_after(run.first.get().row()))
    }
}

impl Run {
    fn read(&self, range: &KeyRange) -> Result<Batches> {
        let file = self.file.open()?;
        if file.length() != self.length {
            return Err(damaged!("{} changed while it was being read", self.file));
        }
        let marks = pieces_in(&self.marks, |mark| &mark.first_row, range);
        let offset = |at: usize| self.marks.get(at).map_or(self.length, |mark| mark.offset);
        let chunks = PartReader::open(file)?.read(offset(marks.start)..offset(marks.end));
        Ok(Box::new(chunks.map(|chunk| Ok(chunk?.batch))))
    }
}

impl Source for StockSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let (runs, wanted) = (self.runs.clone(), range.clone());
        let cells = self.runs_in(range).flat_map(move |at| {
            let cells = runs[at].read(&wanted);
            lazily(|| cells)
        });
        self.reading.select_stored(clipped(Box::new(cells), range))
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        let marks = self.runs.get(self.runs_in(range))?.iter().flat_map(|run| &run.marks);
        middle_of(marks.map(|mark| &mark.first_row), range, PIECES_WORTH_DIVIDING)
    }
}
