//! The course of a job: plan, move, finish. One process takes all three steps, unless shares do the moving.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::destination::Route;
use super::opened::Opened;
use super::output_folder::OutputFolder;
use super::run::{Lane, run_lanes};
use super::shares::Step;
use super::{Job, Output, Report, Session, Transfer};
use crate::model::{Fault, Tally};
use crate::runtime::Resources;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// Signs of life in one interval. Those of a few tables keep another machine from the same job of a thousand.
const HEARTBEATS: usize = 4;
/// So many tables that cannot be opened have a common cause, and each may have waited for a server.
const ENOUGH_REFUSALS: usize = 20;

/// An error is one that concerns the whole job. That of a single table is in its report. `prepare` runs once all
/// tables are checked.
pub fn execute(job: &Job, session: &Session, report: &mut Report, prepare: impl FnOnce() -> Result<()>) -> Result<()> {
    let resources = &session.resources;
    report.tables = Report::of(&job.transfers).tables;
    session.recall(report)?;
    let opened = open_all(job, session, report)?;
    if job.running.dry_run || opened.len() < job.transfers.len() {
        return Ok(());
    }
    let is_sealed = |transfer: &Transfer| transfer.output.folder().map_or(Ok(false), |it| OutputFolder(it).is_sealed());
    report.was_done = job.running.resume && resources.each(&job.transfers, is_sealed)?.into_iter().min() == Some(true);
    prepare()?;

    let ends = with_checkpoints(&opened, session, || {
        let routes = resources.each(&opened, Opened::begin)?;
        session.patience.job_started();
        let superseded = opened.iter().filter_map(|opened| opened.journal.handover.as_ref());
        session.step.remove_superseded(superseded)?;
        let moved = match &session.step {
            Step::Plan(planner) => {
                return planner.hand_out_transfers(job, &opened, &routes, session, report).map(|()| None);
            }
            Step::Finish(_) => opened.iter().map(|_| Ok(())).collect(),
            _ => move_cells(&opened, &routes, session),
        };
        finish_all(job, &opened, &routes, moved, &resources.unstoppable()).map(Some)
    });
    let Some(ends) = ends.transpose() else { return Ok(()) };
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
                table.first_cells = opened.preview()?;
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
