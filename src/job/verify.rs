//! Compares two sources, or an export with its own manifest.

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::plan::{self, Ground};
use super::run::run_pass;
use super::shares::Step;
use super::sides::Sides;
use super::{Control, Exclusion, Input, Report, Running, Session, Table, TableReport, Wanted};
use crate::cluster::TableState;
use crate::format::namespace::NamespaceManifest;
use crate::model::{KeyRange, Tally};
use crate::runtime::Resources;
use crate::sink::{Differences, Discard};
use crate::source::{self, Reshape, Source};
use crate::storage::{Access, Location, Upload};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Verification {
    /// The left and the right side of each comparison. An export alone is compared with its manifest.
    pub sides: Vec<(Input, Option<Input>)>,
    /// Tables to leave out of namespaces.
    pub exclude: Vec<Exclusion>,
    /// Families are named as on the left.
    pub wanted: Wanted,
    /// Applies to the left side.
    pub reshape: Reshape,
    pub allow_loss: bool,
    pub running: Running,
    /// A new file that takes every difference.
    pub differences: Option<Location>,
}

/// Lets a caller tell a table's name from a folder's.
pub fn has_table(table: &Table, running: &Running, control: &Control) -> Result<bool> {
    Ok(Session::new(running, control)?.cluster(&table.site)?.table_state(&table.name)? != TableState::Absent)
}

/// Whether the last of these folders needs others before it.
pub fn is_increment(paths: &[Location]) -> Result<bool> {
    if let Some(folder) = paths.last()
        && let Some(namespace) = NamespaceManifest::read(folder)?
    {
        return Ok(namespace.is_increment);
    }
    Ok(source::manifest_of(paths)?.is_some_and(|manifest| manifest.base.is_some()))
}

pub(super) fn execute(verification: &Verification, session: &Session, whole: &mut Report) -> Result<()> {
    let pairs =
        verification.sides.iter().map(|sides| super::namespace::pairs(sides, &verification.exclude, session, whole));
    let mut pairs = pairs.collect::<Result<Vec<_>>>()?.concat();
    if let Step::Plan(planner) = &session.step {
        return planner.hand_out_comparisons(verification, pairs, session, whole);
    }
    pairs.retain(|(left, _)| !session.step.follows_plan() || session.step.has_planned(left));
    let mut unpaired = std::mem::replace(&mut whole.tables, pairs.iter().map(TableReport::of_pair).collect());
    if let Step::Finish(plan) = &session.step {
        let report = |[source, target, error]: [String; 3]| TableReport {
            source,
            target,
            error: Some(damaged!("{error}")),
            ..Default::default()
        };
        unpaired = plan.unpaired.iter().cloned().map(report).collect();
        // The plan found no such file, so any that is there is of an earlier attempt to finish.
        verification.differences.iter().try_for_each(Location::remove)?;
    }
    session.recall(whole)?;
    let file = verification.create_file()?;
    for (table, (pair, report)) in pairs.iter().zip(&mut whole.tables).enumerate() {
        session.resources.stop.check()?;
        let end = Sides::open(verification, pair, None, session, &report.notes).and_then(|sides| {
            let (source, range) = (sides.left.source.clone(), sides.range.clone());
            let mut pieces = match &session.step {
                Step::Finish(plan) => session.outcomes.take_comparison(plan.stamp.id, table, file.as_ref())?,
                _ => sides.compare(&sides.units(table), file.as_ref(), session, report)?,
            };
            plan::sort(&mut pieces);
            plan::total(&pieces, &range, source.description())
        });
        if pair.1.is_some() && end.as_ref().is_ok_and(|tally| tally.cells == 0) {
            report.notes.add("nothing was selected");
        }
        let found: u64 = Differences::KINDS.iter().filter_map(|kind| report.notes.counts().get(*kind).copied()).sum();
        let is_compared = end.is_ok();
        report.end(end);
        if is_compared && found > 0 {
            report.error = Some(damaged!(
                "{} and {} differ in {found} cell{}",
                report.source,
                report.target,
                if found == 1 { "" } else { "s" }
            ));
        }
    }
    whole.tables.splice(..0, unpaired);
    commit_file(file)
}

pub(super) type File = Mutex<Box<dyn Upload>>;

impl Verification {
    pub(super) fn create_file(&self) -> Result<Option<File>> {
        self.differences.as_ref().map(|file| file.create(Access::Private).map(Mutex::new)).transpose()
    }
}

pub(super) fn commit_file(file: Option<File>) -> Result<()> {
    file.map_or(Ok(()), |file| file.into_inner().commit()).context("cannot write the differences")
}

/// Reads all of a source, which checks every checksum, and holds the result against what its manifest says.
pub fn read_through(source: &dyn Source, range: &KeyRange, resources: &Resources) -> Result<Tally> {
    let description = source.description();
    let units = Ground { range, source: &description.extents, target: &[], for_hfiles: false, done: &[] }.units(0);
    let mut pieces = run_pass("verifying", source, &Discard, &units, resources)?;
    plan::sort(&mut pieces);
    plan::total(&pieces, range, description)
}
