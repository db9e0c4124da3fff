//! HFiles from any writer. Every block of every file is checked before a cell is used.
//!
//! Files that follow one another form a run, and a few runs are merged as they are read. More go through the sorter.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::files::listing_identity;
use super::sorted::SortedSource;
use super::{Description, Extent, Reading, Source, lazily, middle_of};
use crate::format::hfile::{Contents, HFile, List, find_files};
use crate::model::{Batches, Counter, FamilyTally, Key, KeyRange, Tally};
use crate::runtime::Resources;
use crate::sort::{Sorter, merge};
use crate::storage::{Entry, Location};

/// What it takes to read one run.
const RUN_BYTES: usize = 4 << 20;
/// A worker's own memory covers this many.
const OWN_RUNS: usize = 2;
/// Of about this many batches, one row is remembered as a place to divide the work.
const BATCHES_PER_MARK: usize = 16;

struct HFileSource {
    /// Among equal keys a later run wins.
    runs: Vec<Arc<[Checked]>>,
    /// Ascending.
    marks: Vec<Key>,
    description: Description,
    reading: Reading,
}

/// A file that has cells, and is sound.
struct Checked {
    path: Location,
    contents: Contents,
    /// Among equal keys the higher wins, as in a store: by sequence id, then by the time of writing.
    rank: [Option<i64>; 2],
    tally: Tally,
    marks: Vec<Key>,
}

/// Takes one file, or a folder as a bulk load does.
pub fn open_hfiles(path: &Location, reading: &Reading) -> Result<Arc<dyn Source>> {
    let (resources, name) = (&reading.resources, path.to_string());
    let (files, list, in_families) = match path.stat()? {
        None => bail!("{path} does not exist"),
        Some(entry) if !entry.is_folder => (vec![(path.clone(), entry)], None, false),
        Some(_) => (find_files(path)?, List::read(path)?, true),
    };
    if files.is_empty() && list.is_none() {
        bail!("{path} holds no HFiles: they belong in one folder for each family");
    }
    resources.progress.begin("checking", files.iter().map(|(_, entry)| entry.length).sum());
    let checked = resources.each(&files, |(path, entry)| Checked::read(path, entry, in_families, resources))?;
    let mut checked: Vec<_> = checked.into_iter().flatten().collect();

    let mut tally = Tally::sum(checked.iter().map(|file| &file.tally));
    let mut marks: Vec<_> = checked.iter_mut().flat_map(|file| std::mem::take(&mut file.marks)).collect();
    marks.sort_unstable();
    let split_points = gaps_between(&checked);
    let runs = runs_of(checked);
    let overlaps = runs.len() > tally.families.len();
    if overlaps {
        tally.families.iter_mut().for_each(FamilyTally::forget_versions);
    }
    let mut description = Description {
        identity: listing_identity(&name, &files),
        name,
        cluster_id: list.and_then(|list| list.cluster_id),
        extents: vec![Extent { range: KeyRange::all(), server: None, bytes: tally.bytes }],
        split_points,
        families: tally.families.clone(),
        expected: (!overlaps).then_some(tally),
        ..Default::default()
    };
    description.narrow(&reading.selection)?;
    if runs.len() <= OWN_RUNS + resources.sort_memory() / resources.jobs / RUN_BYTES {
        return Ok(Arc::new(HFileSource { runs, marks, description, reading: reading.clone() }));
    }
    let sorter = Sorter::for_job(resources);
    let files: Vec<_> = (0..).zip(runs.iter().flat_map(|run| &**run)).collect();
    resources.progress.begin("sorting", files.iter().map(|(_, file)| file.contents.length).sum());
    resources.each(&files, |(order, file)| {
        sorter.feed(*order, file.cells(&reading.selection.range)?)?;
        resources.progress.advance(file.tally.bytes, file.contents.length);
        Ok(())
    })?;
    Ok(Arc::new(SortedSource::new(sorter.finish()?, description, reading.clone())))
}

impl Checked {
    fn read(path: &Location, entry: &Entry, in_families: bool, resources: &Resources) -> Result<Option<Checked>> {
        let file = HFile::open(path.open()?)?;
        let (mut counter, mut marks) = (Counter::default(), Vec::new());
        for (number, cells) in file.distinct_cells(&KeyRange::all()).enumerate() {
            let cells = resources.stop.check().and(cells)?;
            counter.count(&cells);
            marks.extend(cells.first().filter(|_| number % BATCHES_PER_MARK == 0).map(|cell| Key::from(cell.row())));
            resources.progress.advance(cells.bytes().len() as u64, 0);
        }
        resources.progress.advance(0, entry.length);
        let (Some(contents), tally) = (file.contents().cloned(), counter.finish()) else { return Ok(None) };
        let family =
            path.parent().filter(|_| in_families).map_or(contents.family.clone(), |folder| folder.name().into());
        if let Some(other) = tally.families.iter().find(|other| other.name != family) {
            return Err(damaged!("{path} holds cells of family {:?}, where those of {family:?} belong", other.name));
        }
        let rank = ["MAX_SEQ_ID_KEY", "BULKLOAD_TIMESTAMP"].map(|name| file.info().number(name));
        Ok(Some(Checked { path: path.clone(), contents, rank, tally, marks }))
    }

    fn cells(&self, range: &KeyRange) -> Result<Batches> {
        let file = HFile::open(self.path.open()?)?;
        if file.contents() != Some(&self.contents) {
            return Err(damaged!("{} changed while it was being read", self.path));
        }
        Ok(file.distinct_cells(range))
    }

    fn overlaps(&self, other: &Checked) -> bool {
        self.contents.first_row <= other.contents.last_row && other.contents.first_row <= self.contents.last_row
    }
}

/// The first rows of the files that begin after all earlier ones have ended.
fn gaps_between(files: &[Checked]) -> Vec<Key> {
    let mut spans: Vec<_> = files.iter().map(|file| (&file.contents.first_row, &file.contents.last_row)).collect();
    spans.sort_unstable();
    let (mut reached, mut gaps) = (None, Vec::new());
    for (first, last) in spans {
        gaps.extend(reached.filter(|reached| *reached < first).map(|_| first.clone()));
        reached = reached.max(Some(last));
    }
    gaps
}

/// Puts each file of a family into the first run above all that hold a lower-ranking file which it overlaps.
fn runs_of(mut files: Vec<Checked>) -> Vec<Arc<[Checked]>> {
    files.sort_by_cached_key(|file| (file.contents.family.clone(), file.rank, file.path.uri()));
    let (mut runs, mut family_start) = (Vec::<Vec<Checked>>::new(), 0);
    for file in files {
        if runs.last().is_some_and(|run| run[0].contents.family != file.contents.family) {
            family_start = runs.len();
        }
        let place = |run: &[Checked]| run.partition_point(|other| other.contents.last_row < file.contents.first_row);
        let is_blocked = |run: &Vec<Checked>| run.get(place(run)).is_some_and(|other| other.overlaps(&file));
        let at = family_start + runs[family_start..].iter().rposition(is_blocked).map_or(0, |blocked| blocked + 1);
        runs.resize_with(runs.len().max(at + 1), Vec::new);
        let place = place(&runs[at]);
        runs[at].insert(place, file);
    }
    runs.into_iter().map(Arc::from).collect()
}

impl Source for HFileSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let read = |run: &Arc<[Checked]>| -> Batches {
            let (run, range) = (run.clone(), range.clone());
            let files = run.partition_point(|file| file.contents.last_row < range.start)
                ..run.partition_point(|file| range.ends_after(&file.contents.first_row));
            Box::new(files.flat_map(move |at| {
                let cells = run[at].cells(&range);
                lazily(|| cells)
            }))
        };
        let selection = &self.reading.selection;
        let runs = self.runs.iter().filter(|run| selection.has_family(&run[0].contents.family));
        selection.pick(selection.match_rows(merge(runs.map(read).collect())), self.reading.now)
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        middle_of(self.marks.iter(), range, 2)
    }
}
