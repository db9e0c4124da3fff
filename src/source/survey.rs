//! Reads SequenceFiles that have no index once, in parallel, before anything is written.
//!
//! That finds a cut or damaged file in time, and tells what the cells need of a target and whether they are in order.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::format::part::{Chunk, PartReader};
use crate::format::side_file;
use crate::model::{Batch, Batches, Counter, Key, OwnedCellKey, Tally};
use crate::runtime::Resources;
use crate::storage::{Entry, Location};

const SLICE_BYTES: u64 = 64 << 20;
/// About the most places that are remembered, however large the input.
pub const MAX_MARKS: u64 = 200_000;

/// A byte range of one file, for one worker.
pub struct Slice {
    pub file: usize,
    pub bytes: Range<u64>,
}

/// A place at which reading can begin.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    pub first_row: Key,
}

/// What a slice holds.
#[derive(Default)]
pub struct Findings {
    pub tally: Tally,
    pub marks: Vec<Mark>,
    pub first: Option<OwnedCellKey>,
    pub last: Option<OwnedCellKey>,
    /// The offsets at which the read really began and ended.
    span: Option<Range<u64>>,
}

pub struct Survey<'a> {
    files: &'a [(Location, Entry)],
    resources: &'a Resources,
    pub slices: Vec<Slice>,
    mark_spacing: u64,
}

impl<'a> Survey<'a> {
    pub fn new(files: &'a [(Location, Entry)], resources: &'a Resources) -> Survey<'a> {
        let slices_of = |(file, (_, entry)): (usize, &(Location, Entry))| {
            let length = entry.length;
            let starts = (0..length.max(1)).step_by(SLICE_BYTES as usize);
            starts.map(move |start| Slice { file, bytes: start..length.min(start + SLICE_BYTES) })
        };
        let slices = files.iter().enumerate().flat_map(slices_of).collect();
        let bytes: u64 = files.iter().map(|(_, entry)| entry.length).sum();
        Survey { files, resources, slices, mark_spacing: bytes / MAX_MARKS }
    }

    /// Hands the cells of each slice to `consume`, with the slice's number. It must read them to their end.
    pub fn run(
        &self,
        phase: &'static str,
        consume: impl Fn(usize, Batches) -> Result<()> + Sync,
    ) -> Result<Vec<Findings>> {
        self.resources.progress.begin(phase, self.files.iter().map(|(_, entry)| entry.length).sum());
        let numbers: Vec<_> = (0..self.slices.len()).collect();
        let findings = self.resources.each(&numbers, |&number| {
            let findings = Arc::new(Mutex::new(Findings::default()));
            let slice = &self.slices[number];
            consume(number, self.read(slice, findings.clone())?)?;
            self.resources.progress.advance(0, slice.bytes.end - slice.bytes.start);
            Ok(std::mem::take(&mut *findings.lock()))
        })?;
        self.check_tiling(&findings)?;
        Ok(findings)
    }

    fn read(&self, slice: &Slice, findings: Arc<Mutex<Findings>>) -> Result<Batches> {
        let file = side_file::checked(self.files[slice.file].0.open()?)?;
        let mut chunks = PartReader::open(file)?.read(slice.bytes.clone());
        let (resources, spacing, mut counter) = (self.resources.clone(), self.mark_spacing, Counter::without_digest());
        let note = move |findings: &mut Findings, Chunk { sync, batch }: Chunk| -> Result<Batch> {
            resources.stop.check()?;
            resources.progress.advance(batch.bytes().len() as u64, 0);
            if let Some((offset, first)) = sync.zip(batch.first())
                && findings.marks.last().is_none_or(|mark| offset - mark.offset >= spacing)
            {
                findings.marks.push(Mark { offset, first_row: first.row().into() });
                findings.first.get_or_insert_with(|| first.key().to_owned());
            }
            Ok(batch)
        };
        let batches = std::iter::from_fn(move || {
            let mut findings = findings.lock();
            let Some(chunk) = chunks.next() else {
                findings.last = counter.last().map(|key| key.to_owned());
                (findings.tally, findings.span) = (std::mem::take(&mut counter).finish(), chunks.span());
                return None;
            };
            Some(chunk.and_then(|chunk| note(&mut findings, chunk)).inspect(|batch| counter.count(batch)))
        });
        Ok(Box::new(batches.fuse()))
    }

    /// A damaged sync marker could make one reader stop where the next does not begin.
    fn check_tiling(&self, findings: &[Findings]) -> Result<()> {
        let mut read_to = vec![0; self.files.len()];
        let gap = |file: usize, offset| damaged!("{} is damaged at offset {offset}", self.files[file].0);
        for (slice, span) in
            self.slices.iter().zip(findings).filter_map(|(slice, found)| Some((slice, found.span.as_ref()?)))
        {
            if span.start != read_to[slice.file] {
                return Err(gap(slice.file, read_to[slice.file]));
            }
            read_to[slice.file] = span.end;
        }
        match (0..self.files.len()).find(|&file| read_to[file] != self.files[file].1.length) {
            Some(file) => Err(gap(file, read_to[file])),
            None => Ok(()),
        }
    }
}
