//! A job's three steps taken apart, so that many machines can do the moving: plan, run each share, finish.
//!
//! A plan is a run that stops after its checks and hands its units to shares. Each share leaves an outcome. To finish
//! is to resume with the pieces in those outcomes, and with nothing left to move.

mod comparing;
mod deal;
mod moving;
mod ordering;
mod outcomes;
mod planner;
mod round;
mod share;
mod step;
mod task;

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
pub use deal::Division;
pub use moving::Begun;
pub use outcomes::{Handover, Outcomes};
use planner::{FilesFirst, Planner};
use round::{Plan, Round, Stamp};
pub use share::run_share;
use step::Premises;
pub use step::{Layers, Step, View, Views};
pub use task::Task;

use super::{Control, Report, Session, Verification};
use crate::model::Fault;
use crate::runtime::now_millis;
use crate::storage::Location;

/// Checks the job, makes its output ready and writes its shares into `folder`. `command` is for the summary.
pub fn plan(command: &str, task: &Task, folder: &Location, division: &Division, control: &Control) -> Report {
    let began = now_millis();
    let plan = || {
        let (stamp, command, task, division) = (Stamp::new()?, command.into(), task.clone(), division.clone());
        let premises = Premises { began, is_mounted: division.is_mounted, layers: Layers::new(), views: Views::new() };
        let (tables, unpaired) = (Vec::new(), Vec::new());
        anyhow::Ok(Plan { stamp, command, task, division, premises, shares: 0, tables, unpaired, ordering: None })
    };
    let session = plan().and_then(|plan| {
        let mut session = plan.session(control)?;
        task.check_shared(&session)?;
        if let Task::Transfer(job) = task
            && job.transfers.iter().any(|transfer| transfer.output.folder().is_none())
            && !division.finishes_here
            && folder.local_path().is_none()
        {
            let hint = "the finish needs the job's checkpoints: give --checkpoint-dir a URI, or promise --finish-here";
            session.require_shared(&job.running.checkpoints()?).context(hint)?;
        }
        if !task.running().dry_run {
            session.step = Step::Plan(Box::new(Planner { round: Round::next(folder, task.running().resume)?, plan }));
        }
        Ok(session)
    });
    conclude(task, session, began)
}

pub struct Finished {
    pub command: String,
    /// It has `shares` if those that ran have only put the input into order, and the next are to move it.
    pub report: Report,
}

/// Completes the job once every share is done, and removes the plan. Until then it changes nothing.
pub fn finish(folder: &Location, control: &Control) -> Result<Finished> {
    let round = Round::last_planned(folder)?;
    let mut plan = round.plan()?;
    let (command, began, mut task, mut session) =
        (plan.command.clone(), plan.premises.began, plan.task.clone(), plan.session(control)?);
    let (missing, mut layers) = session.outcomes.load(&round, plan.stamp.id, plan.shares, &session.resources)?;
    if let Some(first) = missing.first() {
        let (missing, all) = (missing.len(), plan.shares);
        let error = anyhow!(
            "{missing} of the {all} shares of {folder} are not done, such as share {first}: run them, and finish again"
        );
        return Ok(Finished { command, report: conclude(&task, Err(error), began) });
    }
    match plan.ordering.take() {
        Some(identity) => {
            plan.premises.layers.insert(identity, std::mem::take(&mut layers));
            (plan.stamp, session.layers) = (Stamp::new()?, plan.premises.layers.clone());
            session.step = Step::Plan(Box::new(Planner { round: Round::next(folder, true)?, plan }));
        }
        None => {
            task.running_mut().resume = true;
            session.step = Step::Finish(Box::new(plan));
        }
    }
    let report = conclude(&task, Ok(session), began);
    // A comparison that found differences is over too.
    let differs = |error| matches!((&task, Fault::of(error)), (Task::Verify(_), Some(Fault::Damaged(_))));
    if report.shares.is_none() && report.error.is_none() && report.errors().all(differs) {
        let swept = match &task {
            Task::Verify(Verification { differences: Some(file), .. }) => comparing::sweep_differences(file),
            _ => Ok(()),
        };
        if let Err(error) = swept.and(Round::remove_all(folder)) {
            tracing::warn!("{error:#}; the job is over, so remove it by hand");
        }
    }
    Ok(Finished { command, report })
}

fn conclude(task: &Task, session: Result<Session>, began: i64) -> Report {
    let mut report = task.run_in(session);
    let shares = report.errors().find_map(|error| Some(error.downcast_ref::<FilesFirst>()?.shares));
    if shares.is_some() {
        report = Report { shares, ..Default::default() };
    }
    report.elapsed = Duration::from_millis(now_millis().saturating_sub(began).max(1).unsigned_abs());
    report
}
