//! Runs one share of a plan. Any number of attempts may, also at once: the first to write the outcome counts.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::moving::{self, Begun};
use super::ordering::Ordering;
use super::outcomes::Outcome;
use super::round::{Planned, Round, Stamp};
use super::step::Premises;
use super::{Step, Task, comparing};
use crate::job::plan::Unit;
use crate::job::{Control, Running};
use crate::model::KeyRange;
use crate::storage::Location;

#[derive(Serialize, Deserialize)]
pub struct Share {
    pub stamp: Stamp,
    /// How many the round has.
    pub count: usize,
    /// With only the tables that this share has ranges of.
    pub task: Task,
    pub premises: Premises,
    /// The operator named none, so each machine takes its default.
    pub has_own_temp_dir: bool,
    pub duty: Duty,
}

impl Planned for Share {}

#[derive(Serialize, Deserialize)]
pub enum Duty {
    /// One for each of the task's tables.
    Ranges(Vec<Assignment>),
    Order(Box<Ordering>),
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    /// Its place in the whole job.
    pub table: usize,
    /// In key order, and never none.
    pub units: Vec<Unit>,
    /// A comparison has none.
    pub begun: Option<Begun>,
}

/// `jobs` counts unless the job has its own. Returns whether this attempt is the one that counts.
pub fn run_share(folder: &Location, number: usize, jobs: Option<usize>, control: &Control) -> Result<bool> {
    let round = Round::last(folder)?;
    let (file, outcome_file) = (round.share_file(number), round.outcome_file(number));
    // A scheduler may have been told of more shares than the job gave.
    if file.stat()?.is_none() && number >= round.plan()?.shares {
        return Ok(false);
    }
    let Share { stamp, count, mut task, premises, has_own_temp_dir, duty } = Share::load_own(&file)?;
    if Outcome::of_plan(stamp.id, &outcome_file)?.is_some() {
        return Ok(false);
    }
    let limits = &mut task.running_mut().limits;
    limits.jobs = limits.jobs.or(jobs);
    if has_own_temp_dir {
        limits.temp_dir = Running::default().limits.temp_dir;
    }
    let attempt = Uuid::new_v4().simple().to_string()[..12].to_owned();
    let mut session = premises.session(task.running(), control)?;
    session.step = Step::Share(attempt.clone());
    let record =
        |tables, layer| Outcome { plan: stamp.id, attempt: attempt.clone(), tables, layer }.record(&outcome_file);
    let counts = match (&duty, &task) {
        (Duty::Order(ordering), _) => record(Vec::new(), Some(ordering.run((number, count), &session)?)),
        (Duty::Ranges(tables), Task::Transfer(job)) => {
            moving::run(job, tables, &file, &session, |tables| record(tables, None))
        }
        (Duty::Ranges(tables), Task::Verify(verification)) => {
            comparing::run(verification, tables, &attempt, &session, |tables| record(tables, None))
        }
    };
    counts.with_context(|| format!("share {number}"))
}

impl Assignment {
    pub fn of(units: &[Unit]) -> Assignment {
        Assignment { table: units.first().map_or(0, |unit| unit.table), units: units.to_vec(), begun: None }
    }

    pub fn rows(&self) -> KeyRange {
        let ends = self.units.first().zip(self.units.last());
        ends.map_or_else(KeyRange::all, |(first, last)| {
            KeyRange::new(first.range.start.clone(), last.range.end.clone())
        })
    }
}
