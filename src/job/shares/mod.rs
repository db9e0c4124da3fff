//! A job's three steps taken apart, so that many machines can do the moving: plan, run each share, finish.
//!
//! A plan is a run that stops after its checks and hands its units to shares. Each share leaves an outcome. To finish
//! is to resume with the pieces in those outcomes, and with nothing left to move.

mod deal;
mod outcomes;
mod planner;
mod round;
mod share;
mod task;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use deal::Division;
pub use outcomes::{Handover, Outcomes};
use planner::{FilesFirst, Planner};
use round::{Plan, Round, Stamp};
use serde::{Deserialize, Serialize};
pub use share::{Begun, run_share};
pub use task::Task;

use super::{Control, Input, Report, Session, Verification};
use crate::model::{FamilyTally, Fault};
use crate::runtime::now_millis;
use crate::source::Layer;
use crate::storage::Location;

/// Of each input without a manifest, by its identity.
pub type Layers = BTreeMap<String, Vec<Layer>>;

/// Of each live table that is read, by its cluster and name.
pub type Views = BTreeMap<String, View>;

/// What the plan saw of a table, and a share of a few of its rows cannot.
#[derive(Clone, Serialize, Deserialize)]
pub struct View {
    /// Found by a scan, where the schema could not be read.
    pub families: Option<Vec<FamilyTally>>,
    pub is_partial: bool,
}

/// Which of a job's steps this process takes.
pub enum Step {
    All,
    Plan(Box<Planner>),
    /// With a name that no other attempt at any share has.
    Share(String),
    Finish(Box<Plan>),
}

/// Checks the job, makes its output ready and writes its shares into `folder`. `command` is for the summary.
pub fn plan(command: &str, task: &Task, folder: &Location, division: &Division, control: &Control) -> Report {
    let began = now_millis();
    let plan = || {
        let (stamp, command, task, division) = (Stamp::new()?, command.into(), task.clone(), division.clone());
        anyhow::Ok(Plan {
            stamp,
            command,
            task,
            division,
            began,
            shares: 0,
            tables: Vec::new(),
            unpaired: Vec::new(),
            views: Views::new(),
            layers: Layers::new(),
            ordering: None,
        })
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
        (plan.command.clone(), plan.began, plan.task.clone(), plan.session(control)?);
    let (missing, mut layers) = session.outcomes.load(&round, plan.stamp.id, plan.shares, &session.resources)?;
    if let Some(first) = missing.first() {
        let (missing, all) = (missing.len(), plan.shares);
        bail!(
            "{missing} of the {all} shares of {folder} are not done, such as share {first}: run them, and finish again"
        );
    }
    match plan.ordering.take() {
        Some(identity) => {
            plan.layers.insert(identity, std::mem::take(&mut layers));
            (plan.stamp, session.layers) = (Stamp::new()?, plan.layers.clone());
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
        if let Task::Verify(Verification { differences: Some(file), .. }) = &task {
            share::sweep_differences(file)?;
        }
        Round::remove_all(folder)?;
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

impl Step {
    /// Whether a plan has made the output ready, so that this process must find it so.
    pub fn follows_plan(&self) -> bool {
        matches!(self, Step::Share(_) | Step::Finish(_))
    }

    pub fn attempt(&self) -> Option<&str> {
        if let Step::Share(attempt) = self { Some(attempt) } else { None }
    }

    pub fn has_planned(&self, input: &Input) -> bool {
        let Step::Finish(plan) = self else { return false };
        let source = input.to_string();
        plan.tables.iter().any(|table| table.source == source)
    }

    /// `handover` is what the output's checkpoints say.
    pub fn check_not_replaced(&self, handover: Option<&Handover>) -> Result<()> {
        let Step::Finish(plan) = self else { return Ok(()) };
        ensure!(
            handover.is_some_and(|handover| handover.plan == plan.stamp.id),
            "the job's checkpoints do not know this plan: the job is finished, another run has taken it over, or they \
             are on the machine that planned it"
        );
        Ok(())
    }

    /// Removes the plans of earlier runs, once this run's checkpoints have their pieces.
    pub fn remove_superseded<'a>(&self, handovers: impl Iterator<Item = &'a Handover>) -> Result<()> {
        let mut plans: BTreeMap<_, _> = handovers.map(|old| (old.plan, &old.round)).collect();
        match self {
            Step::Plan(planner) => plans.retain(|_, old| old.root.uri() != planner.round.root.uri()),
            Step::Finish(_) => plans.clear(),
            _ => {}
        }
        // The folder may have been cleared since, and given to another job.
        plans
            .into_iter()
            .try_for_each(|(id, old)| if old.id()? == Some(id) { Round::remove_all(&old.root) } else { Ok(()) })
    }
}

impl Session {
    /// At the finish, gives each table the notes of the plan and of its shares.
    pub(super) fn recall(&self, report: &mut Report) -> Result<()> {
        let Step::Finish(plan) = &self.step else { return Ok(()) };
        if let Some(gone) = plan
            .tables
            .iter()
            .enumerate()
            .find(|(at, planned)| report.tables.get(*at).is_none_or(|table| table.source != planned.source))
        {
            bail!("{} is in the plan, but is gone now: plan again with --resume", gone.1.source);
        }
        for (at, (table, planned)) in report.tables.iter_mut().zip(&plan.tables).enumerate() {
            table.notes.take_in(planned.notes.clone());
            self.outcomes.report(plan.stamp.id, at, table);
        }
        Ok(())
    }
}
