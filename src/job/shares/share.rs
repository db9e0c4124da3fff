//! Runs one share of a plan. Any number of attempts may, also at once: the first to write the outcome counts.

use std::ops::Range;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::outcomes::{Outcome, TableOutcome};
use super::round::{Planned, Round, Stamp};
use super::{Layers, Step, Task, Views};
use crate::job::destination;
use crate::job::journal::Header;
use crate::job::plan::Unit;
use crate::job::run::{Lane, run_lanes};
use crate::job::sides::Sides;
use crate::job::verify::commit_file;
use crate::job::work::{Past, Work};
use crate::job::{Control, Input, Job, Running, Session, TableReport, Verification};
use crate::model::{KeyRange, Selection};
use crate::runtime::Notes;
use crate::sink::{Sink, Staged, Target};
use crate::source::{Layer, Listing};
use crate::storage::Location;

const SORTED_THERE: &str = "input that is not in order is sorted into the plan's folder, for Spark into --plan-dir";

#[derive(Serialize, Deserialize)]
pub struct Share {
    pub stamp: Stamp,
    /// How many the round has.
    pub count: usize,
    /// With only the tables that this share has ranges of.
    pub task: Task,
    pub began: i64,
    pub is_mounted: bool,
    /// The operator named none, so each machine takes its default.
    pub has_own_temp_dir: bool,
    pub layers: Layers,
    pub views: Views,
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
    units: Vec<Unit>,
    /// A comparison has none.
    pub begun: Option<Begun>,
}

/// An output as the plan has left it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Begun {
    pub header: Header,
    pub staged: Option<Staged>,
    /// A file among those that the shares write. Whoever finishes or resumes the job removes it before tidying there.
    pub sign: Option<Location>,
}

/// Some files of an input without a manifest, to make a layer of.
#[derive(Serialize, Deserialize)]
pub struct Ordering {
    pub input: Input,
    pub identity: String,
    pub files: Range<usize>,
    pub selection: Selection,
    pub allow_loss: bool,
    pub sorted: Location,
}

/// `jobs` counts unless the job has its own. Returns whether this attempt is the one that counts.
pub fn run_share(folder: &Location, number: usize, jobs: Option<usize>, control: &Control) -> Result<bool> {
    let round = Round::last(folder)?;
    let (file, outcome_file) = (round.share_file(number), round.outcome_file(number));
    // A scheduler may have been told of more shares than the job gave.
    if file.stat()?.is_none() && number >= round.plan()?.shares {
        return Ok(false);
    }
    let Share { stamp, count, mut task, began, is_mounted, has_own_temp_dir, layers, views, duty } =
        Share::load_own(&file)?;
    if Outcome::of_plan(stamp.id, &outcome_file)?.is_some() {
        return Ok(false);
    }
    let limits = &mut task.running_mut().limits;
    limits.jobs = limits.jobs.or(jobs);
    if has_own_temp_dir {
        limits.temp_dir = Running::default().limits.temp_dir;
    }
    let attempt = Uuid::new_v4().simple().to_string()[..12].to_owned();
    let mut session = Session::new(task.running(), control)?;
    (session.step, session.started, session.is_mounted, session.layers) =
        (Step::Share(attempt.clone()), began, is_mounted, layers);
    session.views = views.into();
    let record =
        |tables, layer| Outcome { plan: stamp.id, attempt: attempt.clone(), tables, layer }.record(&outcome_file);
    let counts = match (&duty, &task) {
        (Duty::Order(ordering), _) => record(Vec::new(), Some(ordering.run((number, count), &session)?)),
        (Duty::Ranges(tables), Task::Transfer(job)) => {
            transfer(job, tables, &file, &session, |tables| record(tables, None))
        }
        (Duty::Ranges(tables), Task::Verify(verification)) => {
            compare(verification, tables, &attempt, &session, |tables| record(tables, None))
        }
    };
    counts.with_context(|| format!("share {number}"))
}

/// For an output without a folder, the share's own `file` is the sign.
fn transfer(
    job: &Job,
    tables: &[Assignment],
    file: &Location,
    session: &Session,
    record: impl FnOnce(Vec<TableOutcome>) -> Result<bool>,
) -> Result<bool> {
    let opened = session.resources.each(&Vec::from_iter(job.transfers.iter().zip(tables)), |(transfer, own)| {
        let (Begun { header, staged, sign }, notes) =
            (own.begun.as_ref().context("the share has no output")?, Notes::default());
        let sign = sign.as_ref().unwrap_or(file);
        check_sign(sign)?;
        let mut destination = destination::open(job, transfer, session, &notes)?;
        let past = Some(Past { header, is_finished: false });
        let (work, snapshot) = Work::open((job, transfer), past, Some(own.rows()), &*destination, session, &notes)?;
        staged.iter().try_for_each(|staged| destination.take_over(&work, staged))?;
        destination.check(&work, &[])?;
        let route = destination.begin(&work, &[])?;
        let target = Signed { target: route.target, sign: sign.clone() };
        Ok((route.source, target, Mutex::new(Vec::new()), notes, (destination, snapshot)))
    })?;
    session.patience.job_started();
    let recorders: Vec<_> = opened.iter().map(|(_, _, pieces, ..)| |piece| pieces.lock().push(piece)).collect();
    let lanes = opened.iter().zip(&recorders).map(|((source, target, ..), done)| Lane::new(&**source, target, done));
    let units =
        (0..).zip(tables).flat_map(|(table, own)| own.units.iter().map(move |unit| Unit { table, ..unit.clone() }));
    let ends = run_lanes("moving", lanes.collect(), units.collect(), &session.resources);

    let named = |(end, transfer): (Result<()>, &crate::job::Transfer)| {
        end.with_context(|| format!("{} to {}", transfer.input, transfer.output))
    };
    let moved = ends.into_iter().zip(&job.transfers).try_for_each(named);
    let moved = moved.and_then(|()| opened.iter().try_for_each(|(_, target, ..)| check_sign(&target.sign)));
    let discard = || opened.iter().try_for_each(|(_, target, ..)| target.target.discard());
    if let Err(error) = moved {
        // What stays is swept away by the finish.
        let _ = discard();
        return Err(error);
    }
    let outcome = |((_, _, pieces, notes, _), own): (&(_, _, Mutex<_>, Notes, _), &Assignment)| TableOutcome {
        table: own.table,
        pieces: std::mem::take(&mut *pieces.lock()),
        notes: vec![notes.so_far()],
        ..Default::default()
    };
    let counts = record(opened.iter().zip(tables).map(outcome).collect())?;
    if counts { Ok(true) } else { discard().map(|()| false) }
}

fn compare(
    verification: &Verification,
    tables: &[Assignment],
    attempt: &str,
    session: &Session,
    record: impl FnOnce(Vec<TableOutcome>) -> Result<bool>,
) -> Result<bool> {
    let beside = |file: &Location| Some(file.parent()?.join(&format!("{}{attempt}", own_differences(file))));
    let verification =
        Verification { differences: verification.differences.as_ref().and_then(beside), ..verification.clone() };
    let compare_all = || {
        let (file, mut outcomes) = (verification.create_file()?, Vec::new());
        for (pair, own) in verification.sides.iter().zip(tables) {
            let mut report = TableReport::of_pair(pair);
            let sides = Sides::open(&verification, pair, Some(own.rows()), session, &report.notes);
            let pieces = sides.and_then(|sides| sides.compare(&own.units, file.as_ref(), session, &mut report));
            outcomes.push(TableOutcome {
                table: own.table,
                pieces: pieces.with_context(|| format!("{} against {}", report.source, report.target))?,
                notes: vec![report.notes.so_far()],
                differences: report.differences,
                files: verification.differences.iter().filter(|_| outcomes.is_empty()).cloned().collect(),
            });
        }
        commit_file(file).map(|()| outcomes)
    };
    let discard = || verification.differences.iter().try_for_each(Location::remove);
    let counts = record(compare_all().inspect_err(|_| drop(discard()))?)?;
    if counts { Ok(true) } else { discard().map(|()| false) }
}

/// How the name of an attempt's file begins, beside the one that takes all differences.
fn own_differences(all: &Location) -> String {
    format!(".{}.share-", all.name())
}

pub fn sweep_differences(all: &Location) -> Result<()> {
    let (Some(folder), prefix) = (all.parent(), own_differences(all)) else { return Ok(()) };
    let mut files = folder.list()?.into_iter().filter(|entry| entry.name.starts_with(&prefix));
    files.try_for_each(|file| folder.join(&file.name).remove())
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

impl Ordering {
    /// A file in `sorted`, since an object store has no empty folders.
    pub const SIGN: &str = "_sign";

    fn run(&self, (number, count): (usize, usize), session: &Session) -> Result<Layer> {
        let reading = session.reading(self.selection.clone(), self.allow_loss, &Notes::default());
        let mut files = match session.list(&self.input, &reading)? {
            Some(Listing::Unindexed(files)) if files.identity == self.identity => files,
            _ => return Err(damaged!("{} has changed since the job was planned: plan it again", self.input)),
        };
        if let Some((_, bad_lines)) = &mut files.text {
            let own =
                |file: &Location| Some(file.parent()?.join(&file.name().replacen('.', &format!("-share{number}."), 1)));
            bad_lines.reject_file = bad_lines.reject_file.as_ref().and_then(own);
        }
        let folder = || {
            Ordering::check_folder(&self.sorted, session)?;
            if self.sorted.join(Ordering::SIGN).stat()?.is_none() {
                return Err(usage!("{} cannot be seen from here, and {SORTED_THERE}", self.sorted));
            }
            Ok(self.sorted.clone())
        };
        Layer::make(&files, self.files.clone(), (number, count), folder, &reading)
    }

    pub fn check_folder(sorted: &Location, session: &Session) -> Result<()> {
        session.require_shared(sorted).context(SORTED_THERE)
    }
}

fn check_sign(sign: &Location) -> Result<()> {
    let causes = "the job is finished, another run has taken it over, or this machine does not see that folder";
    sign.stat()?.map(drop).ok_or_else(|| usage!("{sign} is not there: {causes}"))
}

/// Keeps an attempt that outlives its job from adding to it.
struct Signed {
    target: Box<dyn Target>,
    sign: Location,
}

impl Target for Signed {
    fn open(&self, unit: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        check_sign(&self.sign).and_then(|()| self.target.open(unit, range))
    }

    fn piece_bytes(&self) -> u64 {
        self.target.piece_bytes()
    }

    fn has_checkpoints(&self) -> bool {
        false
    }
}
