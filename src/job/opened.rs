//! One transfer of a job, from the opening of its two ends to its last step.

use std::collections::BTreeMap;

use anyhow::Result;

use super::consistent::{CONSISTENT, Taken};
use super::destination::{Destination, Route, Work};
use super::journal::{Earlier, Header, INPUT, Journal};
use super::plan::{Ground, Piece, Unit, total};
use super::to_bulk::ToBulk;
use super::to_export::ToExport;
use super::to_hfiles::ToHFiles;
use super::to_table::ToTable;
use super::{Input, Job, Output, Planned, Session, Transfer};
use crate::model::{Selection, Tally};
use crate::runtime::{Notes, now_millis};
use crate::sink::Staging;
use crate::source::Description;

/// A transfer whose two ends are open.
pub struct Opened<'a> {
    transfer: &'a Transfer,
    work: Work<'a>,
    destination: Box<dyn Destination>,
    pub journal: Journal,
    /// What earlier runs have done.
    done: Vec<Piece>,
    needs_checkpoints: bool,
    snapshot: Option<Taken>,
}

impl<'a> Opened<'a> {
    pub fn new(job: &'a Job, transfer: &'a Transfer, session: &'a Session, notes: &Notes) -> Result<Opened<'a>> {
        super::carry::check_ends(transfer, session)?;
        let mut destination: Box<dyn Destination> = match &transfer.output {
            Output::Export { folder, codec, bases } => Box::new(ToExport::new(folder.clone(), *codec, bases)?),
            Output::Table(table) => Box::new(ToTable::new(session.cluster(&table.site)?, table.name.clone())?),
            Output::Bulk { table, staging } => {
                Box::new(ToBulk::new(job, &transfer.input, table, staging.clone(), session, notes)?)
            }
            Output::HFiles { folder, table } => Box::new(ToHFiles::new(folder.clone(), table.clone())),
        };
        let (journal, earlier) = Journal::open(&destination.identity(), destination.journal_folder(), &job.running)?;
        let finished = if job.running.resume { destination.finished_earlier()? } else { None };
        let needs_checkpoints = finished.is_none();
        let earlier = finished.or(earlier);

        let started = earlier.as_ref().map_or_else(now_millis, |earlier| earlier.header.started);
        let mut reading = session.reading(job.wanted.resolve(started, notes)?, job.policy.allow_loss, notes);
        reading.needs_families = !matches!(transfer.output, Output::Export { .. }) || !job.reshape.renames.is_empty();
        super::carry::check_labels(&transfer.input, job.reshape.drop_tags, session)?;
        let (snapshot, source) = match (&transfer.input, &job.consistent) {
            // A dry run takes none, and plans from the table.
            (Input::Table(table), Some(root)) if !job.running.dry_run || earlier.is_some() && needs_checkpoints => {
                let earlier = (earlier.as_ref().map(|earlier| &earlier.header), !needs_checkpoints);
                Taken::open((table, root), earlier, session, &reading).map(|(taken, source)| (Some(taken), source))?
            }
            (Input::Text(text), _) => (None, text.open((job, &transfer.output, started), session, &reading)?),
            (input, _) => (None, session.open(input, &reading)?),
        };
        let source = job.reshape.apply(source, &reading)?;
        let mut header =
            Header { started, job: in_words(job, &reading.selection, source.description(), &*destination) };
        if let Input::Table(table) = &transfer.input
            && !table.site.authorizations.is_empty()
        {
            header.job.insert("the visibility labels".into(), table.site.authorizations.join(", "));
        }
        if let Some(Taken { identity, name, .. }) = &snapshot {
            header.job.extend([(INPUT.into(), identity.clone()), (CONSISTENT.into(), name.clone())]);
        }
        let work = Work { job, session, reading, source, header, is_resumed: earlier.is_some() };
        if let Some(staged) = journal.staged().filter(|_| work.is_resumed) {
            destination.take_over(&work, &staged)?;
        }
        let done = work.take_over(earlier, &*destination)?;
        Ok(Opened { transfer, work, destination, journal, done, needs_checkpoints, snapshot })
    }

    pub fn units(&self, table: usize, route: Option<&Route>) -> Vec<Unit> {
        let ground = Ground {
            range: &self.work.reading.selection.range,
            source: &self.work.source.description().extents,
            target: route.map_or(&[], |route| &route.regions),
            cut_at_source: route.is_none_or(|route| route.cut_at_source),
            done: &self.done,
        };
        ground.units(table)
    }

    pub fn check(&mut self) -> Result<Planned> {
        let units = self.units(0, None);
        self.destination.check(&self.work, &units)?;
        Ok(Planned { ranges: units.len(), bytes: units.iter().map(|unit| unit.bytes - 1).fold(0, u64::saturating_add) })
    }

    /// For a dry run of text, the first cells as they would be written.
    pub fn preview(&self) -> Result<Vec<String>> {
        let Work { job, source, reading, .. } = &self.work;
        let is_wanted = job.running.dry_run && matches!(self.transfer.input, Input::Text(_));
        if is_wanted { super::text::first_cells(&**source, reading) } else { Ok(Vec::new()) }
    }

    pub fn seal(&self) -> Result<()> {
        self.destination.staging().inspect(|staging| staging.keep(false));
        self.snapshot.iter().for_each(|snapshot| snapshot.keep(false));
        self.journal.remove()?;
        self.destination.seal()
    }

    pub fn begin(&self) -> Result<Route> {
        match self.needs_checkpoints {
            true => self.journal.begin(Some(&self.work.header).filter(|_| !self.work.is_resumed), self.done.clone())?,
            false => self.journal.adopt(self.done.clone()),
        }
        if let (Some(snapshot), Some(abandoned)) = (&self.snapshot, &self.journal.abandoned) {
            snapshot.supersede(abandoned);
        }
        let route = self.destination.begin(&self.work, &self.done).inspect_err(|_| {
            // Nothing was moved, so the corrected command should not have to be the same job.
            if !self.work.is_resumed {
                let _ = self.journal.remove();
            }
        })?;
        if let Some(left) = self.journal.replace_staged(self.destination.staging().map(Staging::staged))?
            && let Output::Table(table) | Output::Bulk { table, .. } = &self.transfer.output
        {
            // Dropping it removes what an abandoned run had staged.
            Staging::reopen(&self.work.session.cluster(&table.site)?, &table.name, &table.site, &left)?;
        }
        Ok(route)
    }

    /// Returns whether there is anything to resume.
    pub fn suspend(&self, is_damaged: bool) -> bool {
        if let Some(staging) = self.destination.staging() {
            // Staged files take the cluster's room, so they stay only if a resume has a use for them.
            let keep = !is_damaged && (self.journal.has_pieces() || !self.done.is_empty());
            staging.keep(keep);
            match keep {
                true => self.work.notes().add(format!("files stay in {} until the job is run again", staging.folder)),
                false => drop(self.journal.remove()),
            }
        }
        let can_resume = self.journal.suspend();
        // Another table's failure may have come before this one's turn to begin.
        self.snapshot.iter().for_each(|snapshot| snapshot.keep(can_resume || self.work.is_resumed));
        can_resume
    }

    pub fn finish(&self, route: &Route) -> Result<Tally> {
        let (work, pieces) = (&self.work, self.journal.pieces());
        let description = route.source.description();
        let tally = total(&pieces, &work.reading.selection.range, description)?;
        self.destination.finish(work, pieces)?;
        if work.job.policy.verify {
            work.notes().add("verified: the output was read back, and has what the job read");
        }
        if tally.cells == 0 {
            work.notes().add("nothing was selected");
        } else if description.is_live {
            work.notes().add("a scan is no point in time: each region was read as it stood when its turn came");
        }
        Ok(tally)
    }
}

impl Work<'_> {
    /// The pieces of an earlier run of the same job that need not be done again.
    fn take_over(&self, earlier: Option<Earlier>, destination: &dyn Destination) -> Result<Vec<Piece>> {
        let Some(Earlier { header, pieces }) = earlier else {
            if self.job.running.resume {
                // Checkpoints are found by their output, so a mistyped output would otherwise start anew.
                let same_input = |other: &&Header| other.job.get(INPUT) == self.header.job.get(INPUT);
                let others = Journal::others(&self.job.running)?;
                let elsewhere = others.iter().filter(|_| destination.journal_folder().is_none()).find(same_input);
                elsewhere.map_or(Ok(()), |other| other.check_same(&self.header.job))?;
                self.notes().add("there was no checkpoint to resume from, so the job began anew");
            }
            return Ok(Vec::new());
        };
        header.check_same(&self.header.job)?;
        let pieces = destination.still_holds(self, pieces)?;
        let cells: u64 = pieces.iter().map(|piece| piece.tally.cells).sum();
        self.notes().add(format!("resumed the job of {}, with {cells} cells done", crate::model::Date(header.started)));
        Ok(pieces)
    }
}

/// All that decides a transfer's result, under the names by which the operator knows it.
fn in_words(job: &Job, selection: &Selection, source: &Description, to: &dyn Destination) -> BTreeMap<String, String> {
    let list = |items: Vec<String>| Some(items.join(", ")).filter(|list| !list.is_empty());
    let flag = |given: bool| given.then(|| "given".to_owned());
    let unless = |value: i64, default: i64| (value != default).then(|| value.to_string());
    let all = Selection::default();
    let words = [
        (INPUT, Some(source.identity.clone())),
        ("the output", Some(to.identity())),
        ("the row range", Some(selection.range.to_string())),
        ("--row-regex", selection.row_regex.as_ref().map(ToString::to_string)),
        ("--family", list(selection.families.iter().map(ToString::to_string).collect())),
        ("--versions", unless(selection.versions.into(), all.versions.into())),
        ("--since", unless(selection.time.since, all.time.since)),
        ("--until", unless(selection.time.until, all.time.until)),
        ("--raw", flag(selection.raw)),
        ("the stock raw scan", flag(selection.stock_raw.is_some())),
        ("the filter", selection.filter.as_ref().map(ToString::to_string)),
        ("--no-deletes", flag(selection.no_deletes)),
        ("--rename-family", list(job.reshape.renames.iter().map(|(old, new)| format!("{old}:{new}")).collect())),
        ("--drop-tags", flag(job.reshape.drop_tags)),
        ("--repair", flag(job.policy.repair)),
        ("--delete-extra", flag(job.policy.delete_extra)),
        ("--verify", flag(job.policy.verify)),
    ];
    let words = words.into_iter().chain(to.options());
    words.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}
