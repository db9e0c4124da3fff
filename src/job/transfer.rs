//! The course of a job: open, check, begin, move, finish.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::consistent::{CONSISTENT, Taken};
use super::destination::{Destination, Route, Work};
use super::journal::{Earlier, Header, INPUT, Journal};
use super::plan::{Ground, Piece, Unit, total};
use super::run::{Lane, run_lanes};
use super::to_bulk::ToBulk;
use super::to_export::ToExport;
use super::to_hfiles::ToHFiles;
use super::to_table::ToTable;
use super::{Input, Job, Output, Planned, Report, Session, Transfer};
use crate::model::{Fault, Selection, Tally};
use crate::runtime::{Notes, Resources, now_millis};
use crate::sink::Staging;
use crate::source::Description;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// Signs of life in one interval. Those of a few tables keep another machine from the same job of a thousand.
const HEARTBEATS: usize = 4;
/// So many tables that cannot be opened have a common cause, and each may have waited for a server.
const ENOUGH_REFUSALS: usize = 20;

/// A transfer whose two ends are open.
struct Opened<'a> {
    transfer: &'a Transfer,
    work: Work<'a>,
    destination: Box<dyn Destination>,
    journal: Journal,
    /// What earlier runs have done.
    done: Vec<Piece>,
    needs_checkpoints: bool,
    snapshot: Option<Taken>,
}

/// An error is one that concerns the whole job. That of a single table is in its report. `prepare` runs once all
/// tables are checked.
pub fn execute(job: &Job, session: &Session, report: &mut Report, prepare: impl FnOnce() -> Result<()>) -> Result<()> {
    let resources = &session.resources;
    report.tables = Report::of(&job.transfers).tables;
    let opened = open_all(job, session, report)?;
    if job.running.dry_run || opened.len() < job.transfers.len() {
        return Ok(());
    }
    prepare()?;

    let ends = with_checkpoints(&opened, session, || {
        let routes = resources.each(&opened, Opened::begin)?;
        session.patience.job_started();
        let moved = move_cells(&opened, &routes, session);
        finish_all(job, &opened, &routes, moved, &resources.unstoppable())
    });
    // Checkpoints stay until every table is done, so that a resume skips those that are.
    let all_done = ends.as_ref().is_ok_and(|ends| ends.iter().all(Result::is_ok));
    if !all_done {
        let is_done = |at: usize| ends.as_ref().is_ok_and(|ends| ends[at].is_ok());
        let error_of = |at: usize| ends.as_ref().ok()?[at].as_ref().err();
        let is_damaged = |at| matches!(error_of(at).and_then(Fault::of), Some(Fault::Damaged(_)));
        let tables: Vec<_> = opened.iter().enumerate().collect();
        let resumable = resources.unstoppable().each(&tables, |(at, opened)| {
            // A finished export needs none, since its manifest shows a resume that it is done.
            let is_whole = is_done(*at) && matches!(job.transfers[*at].output, Output::Export { .. });
            Ok(is_whole && opened.seal().is_ok() || opened.suspend(is_damaged(*at)))
        });
        report.can_resume = resumable?.contains(&true);
    }
    for (end, report) in ends?.into_iter().zip(&mut report.tables) {
        report.end(end);
    }
    if all_done {
        resources.each(&opened, Opened::seal)?;
    }
    Ok(())
}

/// Returns the tables that passed their checks. Of several, each one's refusal goes into its report.
fn open_all<'a>(job: &'a Job, session: &'a Session, report: &mut Report) -> Result<Vec<Opened<'a>>> {
    let transfers: Vec<_> = job.transfers.iter().zip(report.tables.iter().map(|table| &table.notes)).collect();
    let (refusals, mut passed) = (AtomicUsize::new(0), Vec::new());
    let opened = session.resources.each(&transfers, |(transfer, notes)| {
        let opened =
            (refusals.load(Ordering::Relaxed) < ENOUGH_REFUSALS).then(|| Opened::new(job, transfer, session, notes));
        refusals.fetch_add(matches!(opened, Some(Err(_))).into(), Ordering::Relaxed);
        Ok(opened)
    })?;
    for (opened, table) in opened.into_iter().zip(&mut report.tables) {
        let Some(opened) = opened else { continue };
        match opened.and_then(|mut opened| Ok((opened.check()?, opened))) {
            Ok((plan, opened)) => {
                table.plan = job.running.dry_run.then_some(plan);
                if job.running.dry_run && matches!(opened.transfer.input, Input::Text(_)) {
                    table.first_cells = super::text::first_cells(&*opened.work.source, &opened.work.reading)?;
                }
                passed.push(opened);
            }
            Err(error) if report.namespace.is_none() && job.transfers.len() == 1 => return Err(error),
            Err(error) => session.resources.stop.check().map(|()| table.end(Err(error)))?,
        }
    }
    Ok(passed)
}

/// Folders are finished side by side. Loading and reading back take all workers for one table.
fn finish_all(
    job: &Job,
    opened: &[Opened],
    routes: &[Route],
    moved: Vec<Result<()>>,
    resources: &Resources,
) -> Result<Vec<Result<Tally>>> {
    let tables: Vec<_> =
        opened.iter().zip(routes).zip(&moved).filter(|(_, moved)| moved.is_ok()).map(|(table, _)| table).collect();
    let finish = |(opened, route): &(&Opened, &Route)| opened.finish(route);
    let ends = match !job.policy.verify && job.transfers.iter().all(|transfer| transfer.output.folder().is_some()) {
        true => resources.each(&tables, |table| Ok(finish(table)))?,
        false => tables.iter().map(finish).collect(),
    };
    let mut ends = ends.into_iter();
    Ok(moved.into_iter().filter_map(|moved| moved.map_or_else(|error| Some(Err(error)), |()| ends.next())).collect())
}

fn move_cells(opened: &[Opened], routes: &[Route], session: &Session) -> Vec<Result<()>> {
    let recorders: Vec<_> = opened.iter().map(|opened| |piece| opened.journal.record(piece)).collect();
    let lanes = routes.iter().zip(&recorders).map(|(route, done)| Lane::new(&*route.source, &*route.target, done));
    let units =
        opened.iter().zip(routes).enumerate().flat_map(|(table, (opened, route))| opened.units(table, Some(route)));
    run_lanes("moving", lanes.collect(), units.collect(), &session.resources)
}

/// Writes checkpoints beside the work. If one cannot be written, the work is stopped and that is the error.
fn with_checkpoints<T>(opened: &[Opened], session: &Session, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (working, ended) = channel::<()>();
    let failure = &Mutex::new(Ok(()));
    let result = std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(CHECKPOINT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let mut heartbeats = HEARTBEATS;
                if let Err(error) = opened.iter().try_for_each(|opened| opened.journal.tick(&mut heartbeats)) {
                    *failure.lock() = Err(error);
                    return session.resources.stop.raise();
                }
            }
        });
        let _working = working;
        work()
    });
    std::mem::replace(&mut *failure.lock(), Ok(())).and(result)
}

impl<'a> Opened<'a> {
    fn new(job: &'a Job, transfer: &'a Transfer, session: &'a Session, notes: &Notes) -> Result<Opened<'a>> {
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

    fn units(&self, table: usize, route: Option<&Route>) -> Vec<Unit> {
        let ground = Ground {
            range: &self.work.reading.selection.range,
            source: &self.work.source.description().extents,
            target: route.map_or(&[], |route| &route.regions),
            cut_at_source: route.is_none_or(|route| route.cut_at_source),
            done: &self.done,
        };
        ground.units(table)
    }

    fn check(&mut self) -> Result<Planned> {
        let units = self.units(0, None);
        self.destination.check(&self.work, &units)?;
        Ok(Planned { ranges: units.len(), bytes: units.iter().map(|unit| unit.bytes - 1).fold(0, u64::saturating_add) })
    }

    fn seal(&self) -> Result<()> {
        self.destination.staging().inspect(|staging| staging.keep(false));
        self.snapshot.iter().for_each(|snapshot| snapshot.keep(false));
        self.journal.remove()?;
        self.destination.seal()
    }

    fn begin(&self) -> Result<Route> {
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
    fn suspend(&self, is_damaged: bool) -> bool {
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

    fn finish(&self, route: &Route) -> Result<Tally> {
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
