//! Files without a manifest, when many machines share them. Each machine puts some of the files into order, which
//! gives a layer. Any machine can then read a range by merging the layers.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::export::read_part;
use super::stock::{Run, StockSource, read_runs, runs_in};
use super::survey::MAX_MARKS;
use super::unindexed::{Cells, Ordered, regions_for};
use super::{Description, Extent, Reading, Source, Unindexed, lazily, middle_of};
use crate::format::manifest::{INDEX_FOLDER, PART_PREFIX, PartFile};
use crate::format::part::PartWriter;
use crate::model::{BATCH_BYTES, Batches, FamilyTally, Key, KeyRange};
use crate::runtime::{Noted, Resources};
use crate::sort::{Sorted, Sorter, merge};
use crate::storage::{Access, Entry, Location};

/// Rows at about equal distances that each layer remembers.
const SAMPLES: usize = 64;

/// Layers in input order, with what they have in common said once: each share gets its part of all of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stack {
    layers: Vec<Layer>,
    /// Of the copied ones.
    folder: Option<Location>,
    families: Vec<FamilyTally>,
    bytes: u64,
    samples: Vec<Key>,
    bad_lines: u64,
    notes: Vec<Noted>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Layer {
    InPlace(Vec<Run>),
    /// Sorted into parts, whose ranges chain.
    Copied(Vec<(KeyRange, PartFile)>),
}

impl Stack {
    /// Orders some of the files, as layer `number` of `count`. `folder` is asked for only if they are not in order.
    pub fn make(
        input: &Unindexed,
        files: Range<usize>,
        (number, count): (usize, usize),
        folder: impl FnOnce() -> Result<Location>,
        reading: &Reading,
    ) -> Result<Stack> {
        let Ordered { cells, families, bad_lines } = input.order(files, reading)?;
        let (bytes, samples, layer, folder) = match cells {
            Cells::InPlace(mut runs) => {
                let marks: usize = runs.iter().map(|run| run.marks.len()).sum();
                let rows = runs.iter().flat_map(|run| &run.marks).map(|mark| mark.first_row.clone());
                let samples = rows.step_by(marks.div_ceil(SAMPLES).max(1)).collect();
                let step = (marks * count).div_ceil(MAX_MARKS as usize).max(1);
                runs.iter_mut().for_each(|run| run.marks = run.marks.drain(..).step_by(step).collect());
                (runs.iter().map(|run| run.bytes).sum(), samples, Layer::InPlace(runs), None)
            }
            Cells::Sorted(sorted) => {
                // Layers of like data would otherwise all name the same places.
                let samples = sorted.split_points(SAMPLES * count).into_iter().skip(number).step_by(count).collect();
                let folder = folder()?;
                (sorted.bytes(), samples, copy(&sorted, &folder, &reading.resources)?, Some(folder))
            }
        };
        let notes = vec![reading.notes.so_far()];
        Ok(Stack { layers: vec![layer], folder, families, bytes, samples, bad_lines, notes })
    }

    /// Adds the layers of the files that follow.
    pub fn push(&mut self, next: Stack) {
        self.families = FamilyTally::sum(self.families.iter().chain(&next.families));
        self.folder = self.folder.take().or(next.folder);
        (self.bytes, self.bad_lines) = (self.bytes + next.bytes, self.bad_lines + next.bad_lines);
        self.layers.extend(next.layers);
        self.samples.extend(next.samples);
        self.notes.extend(next.notes);
    }

    /// Without what a reader of this range has no use for. The plan has already cut the input into regions by its size.
    pub fn within(&self, range: &KeyRange) -> Stack {
        let layers = self.layers.iter().filter_map(|layer| match layer {
            Layer::InPlace(runs) => {
                Some(runs_in(runs, range).to_vec()).filter(|runs| !runs.is_empty()).map(Layer::InPlace)
            }
            Layer::Copied(parts) => Some(Layer::Copied(parts[range.overlapping(parts, |(rows, _)| rows)].to_vec())),
        });
        let samples = self.samples.iter().filter(|row| range.contains(row)).cloned().collect();
        let (folder, families) = (self.folder.clone(), self.families.clone());
        Stack { layers: layers.collect(), folder, families, samples, ..Default::default() }
    }

    fn read(&self, files: &Arc<[(Location, Entry)]>, range: &KeyRange) -> Vec<Batches> {
        let read = |layer: &Layer| match layer {
            Layer::InPlace(runs) => (!runs_in(runs, range).is_empty()).then(|| read_runs(files, runs, range)),
            Layer::Copied(parts) => {
                let (folder, range) = (self.folder.clone(), range.clone());
                let parts = parts[range.overlapping(parts, |(rows, _)| rows)].to_vec();
                Some(lazily(move || {
                    let folder = folder.context("the plan has no folder for the sorted input")?;
                    Ok(Box::new(parts.into_iter().flat_map(move |(_, file)| read_part(&folder, &file, &range))))
                }))
            }
        };
        self.layers.iter().filter_map(read).collect()
    }
}

fn copy(sorted: &Sorted, folder: &Location, resources: &Resources) -> Result<Layer> {
    folder.join(INDEX_FOLDER).create_folder(Access::Private)?;
    let parts = resources.each(&KeyRange::between(&sorted.split_points(resources.jobs)), |range| {
        let name = format!("{PART_PREFIX}{}", uuid::Uuid::new_v4().simple());
        let write = || {
            let mut writer = PartWriter::create(folder.join(&name).create(Access::Private)?, None)?;
            sorted.open(range).try_for_each(|batch| writer.write(&batch?))?;
            writer.finish()
        };
        let index = write().with_context(|| format!("cannot write {}", folder.join(&name)))?;
        Ok((range.clone(), PartFile::commit(folder, name, &index)?))
    })?;
    Ok(Layer::Copied(parts))
}

impl Unindexed {
    /// The stack is of all files.
    pub fn open_stack(&self, stack: &Stack, reading: &Reading) -> Result<Arc<dyn Source>> {
        let Stack { ref layers, bytes, bad_lines, .. } = *stack;
        stack.notes.iter().for_each(|notes| reading.notes.take_in(notes.clone()));
        if let Some((_, rules)) = self.text.as_ref().filter(|(_, rules)| bad_lines > rules.allowed) {
            return Err(damaged!(
                "{bad_lines} lines are bad, which is more than {}, so nothing was written",
                rules.allowed
            ));
        }
        let mut families = stack.families.clone();
        if let Some(runs) = one_sequence(layers) {
            let description = self.describe(families, bytes, reading)?;
            return Ok(Arc::new(StockSource::new(self.files.clone(), runs, description, reading)));
        }
        families.iter_mut().for_each(FamilyTally::forget_versions);

        let mut stack = stack.clone();
        let samples = &mut stack.samples;
        samples.sort_unstable();
        samples.dedup();
        let cuts = |ranges: usize| -> Vec<Key> {
            samples.chunks(samples.len().div_ceil(ranges).max(1)).skip(1).map(|rows| rows[0].clone()).collect()
        };
        let ranges = KeyRange::between(&cuts(regions_for(bytes).max(layers.len() * reading.resources.jobs)));
        let share = bytes / ranges.len() as u64;
        let description = Description {
            split_points: cuts(regions_for(bytes)),
            extents: ranges.into_iter().map(|range| Extent { range, server: None, bytes: share }).collect(),
            ..self.describe(families, bytes, reading)?
        };
        Ok(Arc::new(LayeredSource { files: self.files.clone(), stack, description, reading: reading.clone() }))
    }
}

/// The runs of all layers, if no two of them have a row in common.
fn one_sequence(layers: &[Layer]) -> Option<Vec<Run>> {
    let mut all = Vec::new();
    for layer in layers {
        let Layer::InPlace(runs) = layer else { return None };
        all.extend(runs.iter().cloned());
    }
    all.sort_by(|a, b| a.rows.start.cmp(&b.rows.start));
    all.is_sorted_by(|a, b| !a.rows.ends_after(&b.rows.start)).then_some(all)
}

struct LayeredSource {
    files: Arc<[(Location, Entry)]>,
    /// Among equal keys a later layer wins. Its samples are in order.
    stack: Stack,
    description: Description,
    reading: Reading,
}

impl Source for LayeredSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let Reading { resources, selection, now, .. } = &self.reading;
        let inputs = self.stack.read(&self.files, range);
        let memory = resources.sort_memory() / resources.jobs / 2;
        let cells = if inputs.len() <= memory / (2 * BATCH_BYTES) {
            merge(inputs)
        } else {
            let sorter = Sorter::new(memory, &resources.temp_dir, 1, resources.stop.clone());
            lazily(move || {
                (0..).zip(inputs).try_for_each(|(order, cells)| sorter.feed(order, cells))?;
                Ok(sorter.finish()?.open(&KeyRange::all()))
            })
        };
        selection.pick(selection.match_rows(cells), *now)
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        middle_of(self.stack.samples.iter(), range, 2)
    }
}
