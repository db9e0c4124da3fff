//! Files without a manifest, when many machines share them. Each machine puts some of the files into order, which
//! gives a layer. Any machine can then read a range by merging the layers.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::export::read_part;
use super::stock::{Run, StockSource, forget_versions, read_runs, runs_in};
use super::survey::MAX_MARKS;
use super::unindexed::{Cells, Ordered, regions_for};
use super::{Description, Extent, Reading, Source, Unindexed, lazily, middle_of};
use crate::format::manifest::{INDEX_FOLDER, PART_PREFIX, PartFile};
use crate::format::part::PartWriter;
use crate::model::{BATCH_BYTES, Batches, FamilyTally, Key, KeyRange, Tally};
use crate::runtime::{Noted, Resources};
use crate::sort::{Sorted, Sorter, merge};
use crate::storage::{Access, Entry, Location};

/// Rows at about equal distances that each layer remembers.
const SAMPLES: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Layer {
    kept: Kept,
    families: Vec<FamilyTally>,
    bytes: u64,
    samples: Vec<Key>,
    bad_lines: u64,
    notes: Noted,
}

#[derive(Clone, Serialize, Deserialize)]
enum Kept {
    InPlace(Vec<Run>),
    /// Sorted into parts, whose ranges chain.
    Copied {
        folder: Location,
        parts: Vec<(KeyRange, PartFile)>,
    },
}

impl Layer {
    /// Orders some of the files, as layer `number` of `count`. `folder` is asked for only if they are not in order.
    pub fn make(
        input: &Unindexed,
        files: Range<usize>,
        (number, count): (usize, usize),
        folder: impl FnOnce() -> Result<Location>,
        reading: &Reading,
    ) -> Result<Layer> {
        let Ordered { cells, families, bad_lines } = input.order(files, reading)?;
        let (bytes, samples, kept) = match cells {
            Cells::InPlace(mut runs) => {
                let marks: usize = runs.iter().map(|run| run.marks.len()).sum();
                let rows = runs.iter().flat_map(|run| &run.marks).map(|mark| mark.first_row.clone());
                let samples = rows.step_by(marks.div_ceil(SAMPLES).max(1)).collect();
                let step = (marks * count).div_ceil(MAX_MARKS as usize).max(1);
                runs.iter_mut().for_each(|run| run.marks = run.marks.drain(..).step_by(step).collect());
                (runs.iter().map(|run| run.bytes).sum(), samples, Kept::InPlace(runs))
            }
            Cells::Sorted(sorted) => {
                // Layers of like data would otherwise all name the same places.
                let samples = sorted.split_points(SAMPLES * count).into_iter().skip(number).step_by(count).collect();
                (sorted.bytes(), samples, copy(&sorted, folder()?, &reading.resources)?)
            }
        };
        Ok(Layer { kept, families, bytes, samples, bad_lines, notes: reading.notes.so_far() })
    }

    /// Without what a reader of this range has no use for.
    pub fn within(&self, range: &KeyRange) -> Layer {
        let Layer { kept, families, bytes, samples, bad_lines, .. } = self;
        let kept = match kept {
            Kept::InPlace(runs) => Kept::InPlace(runs_in(runs, range).to_vec()),
            copied => copied.clone(),
        };
        let (families, samples) = (families.clone(), samples.clone());
        Layer { kept, families, bytes: *bytes, samples, bad_lines: *bad_lines, notes: Noted::default() }
    }

    fn read(&self, files: &Arc<[(Location, Entry)]>, range: &KeyRange) -> Option<Batches> {
        match &self.kept {
            Kept::InPlace(runs) => (!runs_in(runs, range).is_empty()).then(|| read_runs(files, runs, range)),
            Kept::Copied { folder, parts } => {
                let parts = &parts[range.overlapping(parts, |(rows, _)| rows)];
                let parts: Vec<_> = parts.iter().map(|(_, file)| read_part(folder, file, range)).collect();
                Some(Box::new(parts.into_iter().flatten()))
            }
        }
    }
}

fn copy(sorted: &Sorted, folder: Location, resources: &Resources) -> Result<Kept> {
    folder.join(INDEX_FOLDER).create_folder(Access::Private)?;
    let parts = resources.each(&KeyRange::between(&sorted.split_points(resources.jobs)), |range| {
        let name = format!("{PART_PREFIX}{}", uuid::Uuid::new_v4().simple());
        let write = || {
            let mut writer = PartWriter::create(folder.join(&name).create(Access::Private)?, None)?;
            sorted.open(range).try_for_each(|batch| writer.write(&batch?))?;
            writer.finish()
        };
        let index = write().with_context(|| format!("cannot write {}", folder.join(&name)))?;
        Ok((range.clone(), PartFile::commit(&folder, name, &index)?))
    })?;
    Ok(Kept::Copied { folder, parts })
}

impl Unindexed {
    /// The layers are of all files, in input order.
    pub fn open_layers(&self, layers: &[Layer], reading: &Reading) -> Result<Arc<dyn Source>> {
        layers.iter().for_each(|layer| reading.notes.take_in(layer.notes.clone()));
        let bad_lines: u64 = layers.iter().map(|layer| layer.bad_lines).sum();
        if let Some((_, rules)) = self.text.as_ref().filter(|(_, rules)| bad_lines > rules.allowed) {
            return Err(damaged!(
                "{bad_lines} lines are bad, which is more than {}, so nothing was written",
                rules.allowed
            ));
        }
        let of_layer = |layer: &Layer| Tally { families: layer.families.clone(), ..Default::default() };
        let mut tally = Tally::sum(&layers.iter().map(of_layer).collect::<Vec<_>>());
        let bytes: u64 = layers.iter().map(|layer| layer.bytes).sum();
        if let Some(runs) = one_sequence(layers) {
            let description = self.describe(tally.families, bytes, reading)?;
            return Ok(Arc::new(StockSource::new(self.files.clone(), runs, description, reading)));
        }
        forget_versions(&mut tally);

        let mut samples: Vec<_> = layers.iter().flat_map(|layer| layer.samples.iter().cloned()).collect();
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
            ..self.describe(tally.families, bytes, reading)?
        };
        let (files, layers, reading) = (self.files.clone(), layers.to_vec(), reading.clone());
        Ok(Arc::new(LayeredSource { files, layers, samples, description, reading }))
    }
}

/// The runs of all layers, if no two of them have a row in common.
fn one_sequence(layers: &[Layer]) -> Option<Vec<Run>> {
    let mut all = Vec::new();
    for layer in layers {
        let Kept::InPlace(runs) = &layer.kept else { return None };
        all.extend(runs.iter().cloned());
    }
    all.sort_by(|a, b| a.rows.start.cmp(&b.rows.start));
    all.is_sorted_by(|a, b| !a.rows.ends_after(&b.rows.start)).then_some(all)
}

struct LayeredSource {
    files: Arc<[(Location, Entry)]>,
    /// Among equal keys a later one wins.
    layers: Vec<Layer>,
    samples: Vec<Key>,
    description: Description,
    reading: Reading,
}

impl Source for LayeredSource {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let Reading { resources, selection, now, .. } = &self.reading;
        let inputs: Vec<_> = self.layers.iter().filter_map(|layer| layer.read(&self.files, range)).collect();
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
        middle_of(self.samples.iter(), range, 2)
    }
}
