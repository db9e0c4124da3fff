//! The result of the external sort.

use std::sync::Arc;

use super::arena::Arena;
use super::block::{Blocks, Origins};
use super::heap::Heap;
use super::spill::Run;
use crate::model::{Batches, Key, KeyRange};
use crate::runtime::Stop;

/// Samples of an arena for each range that is asked for.
const SAMPLES: usize = 32;

/// Sorted runs in memory and on disk. Each reader merges its own range of them.
pub struct Sorted {
    pub(super) arenas: Vec<Arc<Arena>>,
    pub(super) runs: Vec<Run>,
    pub(super) origins: Arc<Origins>,
    pub(super) block: usize,
    pub(super) bytes: u64,
    pub(super) stop: Stop,
}

impl Sorted {
    /// The size of all cells that were fed, replaced ones included.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The cells of a range, in order and without equal keys. The stream may outlive `self`.
    pub fn open(&self, range: &KeyRange) -> Batches {
        let in_memory = self.arenas.iter().map(|arena| -> Blocks {
            let (arena, mut positions, size, stop) = (arena.clone(), arena.find(range), self.block, self.stop.clone());
            let blocks = std::iter::from_fn(move || arena.next_block(&mut positions, size));
            Box::new(blocks.map(move |block| stop.check().map(|()| block)))
        });
        let on_disk = self.runs.iter().map(|run| run.open(range, self.stop.clone()));
        Heap::new(in_memory.chain(on_disk).collect(), Some(self.origins.clone())).into_batches()
    }

    /// Ascending rows that cut the cells into at most `ranges` ranges of about equal bytes.
    pub fn split_points(&self, ranges: usize) -> Vec<Key> {
        // Each sample is a row and the bytes from it up to the next sample of its run.
        let mut samples: Vec<(&[u8], u64)> = Vec::new();
        for run in &self.runs {
            let ends = run.marks.iter().skip(1).map(|mark| mark.offset).chain([run.offsets.end]);
            samples.extend(run.marks.iter().zip(ends).map(|(mark, end)| (&*mark.first_row, end - mark.offset)));
        }
        for arena in &self.arenas {
            let (first, spacing) = (samples.len(), (arena.bytes() / SAMPLES / ranges.max(1)) as u64);
            for cell in arena.iter() {
                let size = cell.bytes().len() as u64;
                match samples[first..].last_mut() {
                    Some((_, bytes)) if *bytes < spacing => *bytes += size,
                    _ => samples.push((cell.row(), size)),
                }
            }
        }
        samples.sort_unstable();
        let total: u128 = samples.iter().map(|&(_, bytes)| u128::from(bytes)).sum();
        let (mut points, mut before, mut last_range) = (Vec::new(), 0, 0);
        for row in samples.chunk_by(|a, b| a.0 == b.0) {
            let range = before * ranges as u128 / total;
            if range > last_range {
                points.push(row[0].0.into());
            }
            last_range = range;
            before += row.iter().map(|&(_, bytes)| u128::from(bytes)).sum::<u128>();
        }
        points
    }
}
