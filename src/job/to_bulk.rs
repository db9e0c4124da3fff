//! A table as a job's output, by HFiles: all are staged first, and loaded last.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};

use super::consume::Consumed;
use super::destination::{Destination, Route};
use super::plan::{Piece, Unit};
use super::to_hfiles::{files_of, route_to, verify_files};
use super::to_table::ToTable;
use super::work::Work;
use super::{Input, Job, Session, Table};
use crate::cluster::{Release, TableState};
use crate::config::Site;
use crate::format::hfile::{Contents, List, Written};
use crate::model::{KeyRange, TableSchema};
use crate::runtime::Notes;
use crate::sink::{Loader, Staged, Staging, TableFacts, check_loadable};
use crate::storage::Location;

pub struct ToBulk {
    to: ToTable,
    site: Arc<Site>,
    staging: Option<Location>,
    /// The input is the user's HFiles, for which a table is created only on request.
    is_load: bool,
    consumed: Option<Consumed>,
    /// Only a table that exists can have a staging folder.
    loader: OnceLock<Loader>,
}

impl ToBulk {
    /// Tries the table and the staging folder at once, because opening the input may take long.
    pub fn new(
        job: &Job,
        input: &Input,
        table: &Table,
        staging: Option<Location>,
        session: &Session,
        notes: &Notes,
    ) -> Result<ToBulk> {
        let mut to = ToTable::new(session.cluster(&table.site)?, table.name.clone())?;
        let is_load = matches!(input, Input::HFiles(_));
        // Files with a list of ours say where their labels are from, or that nobody knows.
        to.trusts_labels = (job.policy.trusts_labels || job.policy.allow_loss)
            && matches!(input, Input::HFiles(path) if path.join(List::NAME).stat()?.is_none());
        let consumed = match input {
            Input::HFiles(folder) if job.policy.consume_input => Consumed::list(folder)?,
            _ => None,
        };
        let bulk = ToBulk { to, site: table.site.clone(), staging, is_load, consumed, loader: OnceLock::new() };
        let (cluster, table) = (&bulk.to.cluster, &table.name);
        if cluster.release()?.is_some_and(|release| release < Release(2, 0)) {
            bail!("hferry cannot load files into HBase 1: write by mutations, with import or copy and no --bulk");
        }
        let state = cluster.table_state(table)?;
        if is_load && !job.policy.create || state != TableState::Absent {
            state.require_enabled(table)?;
            let schema = cluster.schema(table)?;
            check_loadable(table, &schema, &bulk.site, job.policy.allow_loss, notes)?;
            if !session.step.follows_plan() {
                bulk.loader(&schema, session, notes)?;
            }
        }
        Ok(bulk)
    }

    fn loader(&self, schema: &TableSchema, session: &Session, notes: &Notes) -> Result<&Loader> {
        if let Some(loader) = self.loader.get() {
            return Ok(loader);
        }
        let facts = TableFacts { schema, site: &self.site, resources: &session.resources, notes };
        let loader = Loader::open(&self.to.cluster, &self.to.table, &facts, self.staging.as_ref())?;
        session.require_shared(&loader.staging.folder)?;
        Ok(self.loader.get_or_init(|| loader))
    }

    /// There a load without a sequence id lies under every marker and version, and reading back cannot show that.
    fn check_write_order(&self, work: &Work) -> Result<()> {
        let (table, range): (_, &KeyRange) = (&self.to.table, &work.reading.selection.range);
        for family in work.source.description().families.iter().map(|family| &family.name) {
            if self.to.schema.families.get(family).is_some_and(|family| family.retention().new_version_behavior)
                && self.to.has_stored(range, family)?
            {
                bail!(
                    "family {family:?} of {table} has NEW_VERSION_BEHAVIOR and holds cells, so a load could count as \
                     older than they are: write by mutations, or into a new table"
                );
            }
        }
        Ok(())
    }
}

impl Destination for ToBulk {
    fn identity(&self) -> String {
        self.to.identity()
    }

    fn options(&self) -> Vec<(&'static str, Option<String>)> {
        vec![("--bulk", Some("given".into()))]
    }

    fn take_over(&mut self, work: &Work, staged: &Staged) -> Result<()> {
        let ToTable { cluster, table, .. } = &self.to;
        let staging = Staging::reopen(cluster, table, &self.site, staged)?;
        staging.keep(true);
        // Without its table or its folder, the job begins again.
        let (follows_plan, is_there) = (work.session.step.follows_plan(), staging.folder.stat()?.is_some());
        ensure!(
            is_there || !follows_plan,
            "the job's staging folder {} is gone, or cannot be seen from here",
            staging.folder
        );
        if is_there && (follows_plan || self.loader.get().is_some()) {
            let (schema, resources) = (&cluster.schema(table)?, &work.session.resources);
            let facts = TableFacts { schema, site: &self.site, resources, notes: work.notes() };
            self.loader = Loader::on(staging, cluster, table, &facts)?.into();
        }
        Ok(())
    }

    fn still_holds(&self, work: &Work, pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        let Some(loader) = self.loader.get() else { return Ok(Vec::new()) };
        let holds = |file: &Written, piece: &Piece| {
            if !loader.was_loaded(file)? {
                return file.is_whole_in(&loader.layout.folder);
            }
            let Contents { family, first_row, last_row, .. } = &file.contents;
            let own = Vec::from_iter(piece.tally.families.iter().filter(|tally| tally.name == *family).cloned());
            self.to.still_has(&KeyRange::through(first_row, last_row), &own, work)
        };
        work.keep_pieces(pieces, |piece| {
            files_of(std::slice::from_ref(piece)).try_fold(true, |all, file| Ok(all && holds(file, piece)?))
        })
    }

    fn check(&mut self, work: &Work, units: &[Unit]) -> Result<()> {
        self.to.find_schema(work)?;
        let (ToTable { table, schema, .. }, source) = (&self.to, work.source.description());
        let allow_loss = work.job.policy.allow_loss;
        check_loadable(table, schema, &self.site, allow_loss, work.notes())?;
        let unknown =
            source.families.iter().map(|family| &family.name).find(|name| !schema.families.contains_key(*name));
        if let Some(name) = unknown.filter(|_| self.is_load && !allow_loss) {
            let known: Vec<_> = schema.families.keys().collect();
            bail!("{}/{name} is for a family that {table} lacks: it has {known:?}; see --rename-family", source.name);
        }
        self.check_write_order(work)?;
        super::loss::check(&self.to, work, units)
    }

    fn begin(&self, work: &Work, done: &[Piece]) -> Result<Route> {
        let Route { source, regions, .. } = self.to.begin(work, done)?;
        let loader = self.loader(&self.to.schema, work.session, work.notes())?;
        Ok(route_to(loader.layout.clone(), source, regions, work))
    }

    fn staging(&self) -> Option<&Staging> {
        self.loader.get().map(|loader| &loader.staging)
    }

    fn finish(&self, work: &Work, pieces: Vec<Piece>) -> Result<()> {
        let (loader, mut confirmations) = (self.loader.get().context("nothing was staged")?, BTreeMap::new());
        if work.job.policy.verify {
            verify_files(&loader.layout.folder, &pieces, work)?;
            let families = work.source.description().family_names().into_iter();
            confirmations.extend(families.map(|name| (name.clone(), self.to.confirmation(work, &[name]))));
        }
        loader.load(files_of(&pieces).cloned().collect(), &confirmations)
    }

    /// HBase moves files within its own file system, and copies them from any other.
    fn seal(&self) -> Result<()> {
        let root = self.loader.get().and_then(|loader| Location::parse(loader.token(), &self.site).ok());
        let moved =
            self.consumed.as_ref().filter(|files| root.is_some_and(|root| root.same_file_system(&files.folder)));
        moved.map_or(Ok(()), |files| files.remove(&self.to.schema))
    }
}
