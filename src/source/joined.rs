//! Exports that are no chain, read as one: what the stock Import makes of a glob.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::sorted::SortedSource;
use super::{Description, Reading, Source, list_files};
use crate::model::FamilyTally;
use crate::sort::Sorter;
use crate::storage::Location;

/// Each path gets the checks that it would get alone. Among equal keys the last path wins.
pub fn open_joined(paths: &[Location], reading: &Reading) -> Result<Arc<dyn Source>> {
    let resources = &reading.resources;
    let open = |path| list_files(std::slice::from_ref(path), reading)?.open(reading);
    let sources: Vec<_> = (0..).zip(paths.iter().map(open).collect::<Result<Vec<_>>>()?).collect();
    let all: Vec<_> = sources.iter().map(|(_, source)| source.description()).collect();

    let sorter = Sorter::for_job(resources);
    resources.each(&sources, |(order, source)| sorter.feed(*order, source.open(&reading.selection.range)))?;

    let mut families = FamilyTally::sum(all.iter().flat_map(|one| &one.families));
    families.iter_mut().for_each(FamilyTally::forget_versions);
    let last = all.last().map_or_else(Description::default, |last| (*last).clone());
    let description = Description {
        name: all.iter().map(|one| &*one.name).collect::<Vec<_>>().join(", "),
        identity: all.iter().map(|one| &*one.identity).collect::<Vec<_>>().join(", "),
        cluster_id: last.cluster_id.filter(|id| all.iter().all(|one| one.cluster_id == Some(*id))),
        schema: last.schema,
        split_points: last.split_points,
        families,
        unseen: BTreeSet::from_iter(all.iter().flat_map(|one| one.unseen.clone())).into_iter().collect(),
        ..Default::default()
    };
    Ok(Arc::new(SortedSource::new(sorter.finish()?, description, reading.clone())))
}
