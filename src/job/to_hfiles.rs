//! A folder of HFiles as a job's output. The files come first, then their list, and `_SUCCESS` last.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::Table;
use super::destination::{Destination, Route};
use super::new_table::NewTable;
use super::output_folder::OutputFolder;
use super::plan::{Piece, Unit};
use super::work::Work;
use crate::cluster::TableState;
use crate::format::hfile::{HFile, List, Written};
use crate::format::manifest::TEMPORARY;
use crate::format::sealed::Sealed;
use crate::model::{Counter, Key, KeyRange, LATEST_TIMESTAMP, TableSchema};
use crate::sink::{HFileTarget, Layout, Purpose, Receipt, TableFacts, check_plaintext};
use crate::source::{Extent, Fit, Fitted, Labelling, Source};
use crate::storage::Location;

pub struct ToHFiles {
    folder: Location,
    table: Table,
    /// These two are known once the job is checked.
    schema: TableSchema,
    split_points: Vec<Key>,
}

impl ToHFiles {
    pub fn new(folder: Location, table: Table) -> ToHFiles {
        ToHFiles { folder, table, schema: TableSchema::default(), split_points: Vec::new() }
    }

    /// The table itself if a cluster is named and has it, or else what an import would create.
    fn find_table(&self, work: &Work) -> Result<NewTable> {
        let (Table { site, name }, source) = (&self.table, work.source.description());
        if site.registry.is_some() {
            let cluster = work.session.cluster(site)?;
            if cluster.table_state(name)? != TableState::Absent {
                let split_points = KeyRange::split_points(&cluster.regions(name)?, |region| &region.range);
                return Ok(NewTable { schema: cluster.schema(name)?, split_points });
            }
        } else if source.schema.is_none() && !work.job.policy.create {
            return Err(usage!(
                "{} has no schema to lay the files out by: name the cluster of {name} with -c, or add --create to \
                 take families and split points from the data",
                source.name
            ));
        }
        work.notes()
            .add(format!("the files follow the schema and split points of the input, and not of a table {name}"));
        NewTable::design(name, source, &work.job.policy, None, &Default::default())
    }
}

pub fn files_of(pieces: &[Piece]) -> impl Iterator<Item = &Written> {
    pieces.iter().flat_map(|piece| match &piece.receipt {
        Receipt::HFiles(files) => &files[..],
        _ => &[],
    })
}

/// Reads the files of each piece back, and holds them against what the job read for it.
pub fn verify_files(folder: &Location, pieces: &[Piece], work: &Work) -> Result<()> {
    let resources = &work.session.resources;
    resources.progress.begin("verifying", pieces.iter().map(|piece| piece.tally.bytes).sum());
    let verify = |piece: &Piece| {
        let mut counter = Counter::default();
        for file in files_of(std::slice::from_ref(piece)) {
            let mut batches = resources.paced(HFile::open(file.path_in(folder)?.open()?)?.cells(&KeyRange::all()));
            batches.try_for_each(|batch| batch.map(|batch| counter.count(&batch)))?;
        }
        let (found, read) = (counter.finish(), &piece.tally);
        resources.progress.advance(read.bytes, read.bytes);
        // The "latest" timestamp was replaced, which can also make two keys one.
        let is_restamped = read.families.iter().any(|family| family.newest == LATEST_TIMESTAMP);
        if is_restamped || (found.cells, found.digest) == (read.cells, read.digest) {
            return Ok(());
        }
        Err(damaged!("the HFiles in {folder} for {} do not hold the cells that were read for them", piece.range))
    };
    resources.each(pieces, verify).map(drop)
}

pub fn route_to(layout: Arc<Layout>, source: Arc<dyn Source>, regions: Vec<Extent>, work: &Work) -> Route {
    let split_points = KeyRange::split_points(&regions, |region| &region.range);
    let target = Box::new(HFileTarget { layout, split_points, now: work.header.started });
    Route { source, target, regions, for_hfiles: true }
}

impl Destination for ToHFiles {
    fn identity(&self) -> String {
        self.folder.to_string()
    }

    fn options(&self) -> Vec<(&'static str, Option<String>)> {
        vec![("the output", Some(format!("HFiles for {}", self.table.name)))]
    }

    fn journal_folder(&self) -> Option<Location> {
        Some(OutputFolder(&self.folder).journal())
    }

    fn still_holds(&self, _: &Work, mut pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        let is_whole = |file: &Written| file.is_whole_in(&self.folder).unwrap_or(false);
        pieces.retain(|piece| files_of(std::slice::from_ref(piece)).all(is_whole));
        Ok(pieces)
    }

    fn check(&mut self, work: &Work, _: &[Unit]) -> Result<()> {
        if !work.is_resumed {
            OutputFolder(&self.folder).check_unused(work.job.running.resume)?;
        }
        NewTable { schema: self.schema, split_points: self.split_points } = self.find_table(work)?;
        let mut families = work.source.description().families.iter().map(|family| &family.name);
        match families.find(|name| !self.schema.families.contains_key(*name)) {
            Some(name) if !work.job.policy.allow_loss => {
                bail!("{} has no family {name:?}: use --rename-family or --family, or --allow-loss", self.table.name)
            }
            _ => check_plaintext(&self.table.name, &self.schema),
        }
    }

    fn sweep(&self, done: &[Piece]) -> Result<()> {
        let kept: HashSet<_> = files_of(done).map(|file| &file.name).collect();
        for family in self.folder.list()?.iter().filter(|entry| entry.is_folder && entry.name != TEMPORARY) {
            let family = self.folder.join(&family.name);
            let is_ours = |name: &String| uuid::Uuid::try_parse(name).is_ok() && !kept.contains(name);
            family
                .list()?
                .iter()
                .filter(|file| is_ours(&file.name))
                .try_for_each(|file| family.join(&file.name).remove())?;
        }
        self.folder.join(List::NAME).remove()
    }

    fn begin(&self, work: &Work, _: &[Piece]) -> Result<Route> {
        let (schema, resources) = (&self.schema, &work.session.resources);
        let facts = TableFacts { schema, site: &self.table.site, resources, notes: work.notes() };
        let layout = Layout::new(self.folder.clone(), Purpose::Output, &facts)?;
        // Whether a cluster can take the cells' labels is judged when they are loaded.
        let source = Fitted::new(
            work.source.clone(),
            Fit::of(schema, Labelling::Kept, work.reading.now),
            work.job.policy.allow_loss,
        );
        let regions =
            KeyRange::between(&self.split_points).into_iter().map(|range| Extent { range, server: None, bytes: 0 });
        Ok(route_to(Arc::new(layout), Arc::new(source), regions.collect(), work))
    }

    fn finish(&self, work: &Work, pieces: Vec<Piece>) -> Result<()> {
        let list =
            List { cluster_id: work.source.description().cluster_id, files: files_of(&pieces).cloned().collect() };
        list.check(&self.folder)?;
        if work.job.policy.verify {
            verify_files(&self.folder, &pieces, work)?;
        }
        list.save(&self.folder.join(List::NAME))
    }

    fn seal(&self) -> Result<()> {
        OutputFolder(&self.folder).seal()
    }
}
