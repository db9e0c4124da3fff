//! What a process that takes only one step of a job knows of the others.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::planner::Planner;
use super::round::{Plan, Round};
use super::{Handover, Task};
use crate::job::{Control, Input, Report, Running, Session, Table};
use crate::model::FamilyTally;
use crate::source::Stack;

/// Of each input without a manifest, by its identity.
pub type Layers = BTreeMap<String, Stack>;

/// Of each live table that is read, by its cluster and name.
pub type Views = BTreeMap<String, View>;

/// What the plan saw of a table, and a share of a few of its rows cannot.
#[derive(Clone, Serialize, Deserialize)]
pub struct View {
    /// Found by a scan, where the schema could not be read.
    pub families: Option<Vec<FamilyTally>>,
    pub is_partial: bool,
}

impl View {
    pub fn key(table: &Table) -> Result<String> {
        Ok(format!("{} at {}", table.name, table.site.registry()?))
    }
}

/// What every step of a planned job takes as given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Premises {
    pub began: i64,
    pub is_mounted: bool,
    pub layers: Layers,
    pub views: Views,
}

impl Premises {
    /// With these layers, and the views of only the task's tables.
    pub fn for_share(&self, task: &Task, layers: Layers) -> Result<Premises> {
        let mut views = Views::new();
        for input in task.inputs() {
            let Input::Table(table) = input else { continue };
            let key = View::key(table)?;
            views.extend(self.views.get(&key).map(|view| (key, view.clone())));
        }
        Ok(Premises { began: self.began, is_mounted: self.is_mounted, layers, views })
    }

    pub fn session(self, running: &Running, control: &Control) -> Result<Session> {
        let mut session = Session::new(running, control)?;
        (session.started, session.is_mounted) = (self.began, self.is_mounted);
        (session.layers, session.views) = (self.layers, self.views.into());
        Ok(session)
    }
}

/// Which of a job's steps this process takes.
pub enum Step {
    All,
    Plan(Box<Planner>),
    /// With a name that no other attempt at any share has.
    Share(String),
    Finish(Box<Plan>),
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
    pub fn recall(&self, report: &mut Report) -> Result<()> {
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
