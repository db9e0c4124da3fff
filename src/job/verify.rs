//! Compares two sources, or an export with its own manifest.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::journal::INPUT;
use super::plan::{Ground, Unit};
use super::run::run_pass;
use super::{Control, Exclusion, Input, Report, Running, Session, Table, TableReport, Wanted, carry};
use crate::cluster::{self, Scan, TableState, View};
use crate::format::namespace::NamespaceManifest;
use crate::model::{KeyRange, Retention, Selection, Tally, TimeRange};
use crate::runtime::{Notes, Resources, now_millis};
use crate::sink::{Differences, Discard, Side, Stored, Target, Verifier};
use crate::source::{self, Description, Fitted, Reshape, Source};
use crate::storage::{Access, Location, Upload};

#[derive(Clone, Default)]
pub struct Verification {
    /// The left and the right side of each comparison. An export alone is compared with its manifest.
    pub sides: Vec<(Input, Option<Input>)>,
    /// Tables to leave out of namespaces.
    pub exclude: Vec<Exclusion>,
    /// Families are named as on the left.
    pub wanted: Wanted,
    /// Applies to the left side.
    pub reshape: Reshape,
    pub running: Running,
    /// A new file that takes every difference.
    pub differences: Option<Location>,
}

/// If the report has no errors, the sides are equal.
pub fn verify(verification: &Verification, control: &Control) -> Report {
    let began = Instant::now();
    let mut report = Report::default();
    report.error = verify_all(verification, control, &mut report).err();
    report.elapsed = began.elapsed();
    report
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

fn verify_all(verification: &Verification, control: &Control, whole: &mut Report) -> Result<()> {
    let (started, session) = (now_millis(), Session::new(&verification.running, control)?);
    let file = verification.differences.as_ref().map(|file| file.create(Access::Private)).transpose()?.map(Mutex::new);
    let pairs =
        verification.sides.iter().map(|sides| super::namespace::pairs(sides, &verification.exclude, &session, whole));
    for (left, right) in &pairs.collect::<Result<Vec<_>>>()?.concat() {
        control.stop.check()?;
        let report = whole.tables.push_mut(TableReport::comparing(left, right.as_ref()));
        let check = Check { verification, session: &session, started, notes: report.notes.clone() };
        let end = match right {
            None => check.alone(left),
            Some(right) => check.compare(left, right, file.as_ref(), report),
        };
        let found: u64 = Differences::KINDS.iter().filter_map(|kind| report.notes.counts().get(kind).copied()).sum();
        let is_compared = end.is_ok();
        report.end(end);
        if is_compared && found > 0 {
            report.error = Some(damaged!("{} and {} differ in {found} cells", report.source, report.target));
        }
    }
    file.map_or(Ok(()), |file| file.into_inner().commit()).context("cannot write the differences")
}

struct Check<'a> {
    verification: &'a Verification,
    session: &'a Session,
    started: i64,
    notes: Notes,
}

/// How one side is read.
#[derive(Clone)]
struct Lens {
    selection: Selection,
    reshape: Reshape,
}

impl Check<'_> {
    fn alone(&self, input: &Input) -> Result<Tally> {
        let selection = self.verification.wanted.resolve(self.started, &self.notes)?;
        let source = self.session.open(input, &self.session.reading(selection.clone(), false, &self.notes))?;
        if source.description().made_with.is_none() && !matches!(input, Input::Snapshot(_)) {
            self.notes.add("there is no manifest, so a missing last part or a changed value can go unseen");
        }
        read_through(&*source, &selection.range, &self.session.resources)
    }

    fn compare(
        &self,
        left: &Input,
        right: &Input,
        file: Option<&Mutex<Box<dyn Upload>>>,
        report: &mut TableReport,
    ) -> Result<Tally> {
        let (left_lens, right_lens) = self.lenses(left, right)?;
        let (mut left, right) = (self.side(left, &left_lens)?, self.side(right, &right_lens)?);
        left.source = Fitted::relabelled_like(left.source, right.source.description());
        let (left_of, right_of) = (left.source.description(), right.source.description());
        if left_of.identity == right_of.identity
            && left_of.name == right_of.name
            && left_lens.reshape == right_lens.reshape
        {
            return Err(usage!("both sides are {}: name a second one, or its cluster with --to-cluster", left_of.name));
        }
        if left_of.is_live || right_of.is_live {
            self.notes.add("a scan is no point in time: rows that differed were read again");
        }
        self.session.patience.job_started();
        let (source, resources) = (left.source.clone(), &self.session.resources);
        let units = units_of(left_of, Some(right_of), &left_lens.selection.range);
        let differences = Differences::new(self.notes.clone(), file);
        let verifier = Verifier { left, right, started: self.started, differences: &differences, resources };
        let tally = whole_pass(&*source, &verifier, &units, &left_lens.selection.range, resources)?;
        drop(verifier);
        report.differences = differences.into_examples();
        if tally.cells == 0 {
            self.notes.add("nothing was selected");
        }
        Ok(tally)
    }

    fn lenses(&self, left: &Input, right: &Input) -> Result<(Lens, Lens)> {
        let mut selection = self.verification.wanted.resolve(self.started, &self.notes)?;
        let mut reshape = self.verification.reshape.clone();
        reshape.drop_tags |= carry::hides_tags(left, self.session)? || carry::hides_tags(right, self.session)?;
        // Which markers and deleted cells a table still stores depends on its compactions.
        let is_stored = |input: &Input| matches!(input, Input::Files(_));
        selection.no_deletes |= !(selection.raw || is_stored(left) && is_stored(right));
        let mut left_lens = Lens { selection, reshape: reshape.clone() };
        let mut right_lens = Lens {
            selection: left_lens.selection.clone(),
            reshape: Reshape { renames: Default::default(), ..reshape.clone() },
        };
        right_lens.selection.families = reshape.new_names(&left_lens.selection.families);

        let (export, table, export_lens, table_lens) = match (left, right) {
            (Input::Files(paths), table) if !is_stored(table) => (paths, table, &mut left_lens, &mut right_lens),
            (table, Input::Files(paths)) if !is_stored(table) => (paths, table, &mut right_lens, &mut left_lens),
            _ => return Ok((left_lens, right_lens)),
        };
        let Some(manifest) = source::manifest_of(export)? else { return Ok((left_lens, right_lens)) };
        let is_origin = match table {
            Input::Table(table) => {
                manifest.table.as_ref() == Some(&table.name)
                    && manifest.cluster_id == Some(self.session.cluster(&table.site)?.id()?)
            }
            Input::Snapshot(snapshot) => {
                manifest.job.get(INPUT).is_some_and(|input| input.starts_with(&format!("{snapshot} of ")))
            }
            _ => false,
        };
        let (mut made, renamed) = (manifest.selection, Reshape { renames: manifest.renamed, drop_tags: false });
        if !is_origin {
            made.families = export_lens.reshape.new_names(&renamed.new_names(&made.families));
        } else if table_lens.reshape.renames.is_empty() && export_lens.reshape.renames.is_empty() {
            table_lens.reshape.renames = renamed.renames;
        }
        if (Selection { raw: false, no_deletes: false, ..made.clone() }) != Selection::default() {
            self.notes.add("the export was made with a selection, and only that was compared");
        }
        table_lens.selection.narrow_to(&made)?;
        (export_lens.selection.range, export_lens.selection.time) =
            (table_lens.selection.range.clone(), table_lens.selection.time);
        Ok((left_lens, right_lens))
    }

    fn side(&self, input: &Input, lens: &Lens) -> Result<Side> {
        // Nothing is written, so nothing can be lost.
        let is_table = matches!(input, Input::Table(_));
        let reading = self.session.reading(lens.selection.clone(), is_table, &self.notes);
        let source = lens.reshape.apply(self.session.open(input, &reading)?, &reading)?;
        let recent = match input {
            Input::Table(table) => Some(self.recent(table)?),
            _ => None,
        };
        Ok(Side { source, recent, renames: lens.reshape.renames.clone() })
    }

    fn recent(&self, table: &Table) -> Result<Stored> {
        let (cluster, table) = (self.session.cluster(&table.site)?, table.name.clone());
        let time = TimeRange { since: self.started, ..TimeRange::ALL };
        Ok(Arc::new(move |range| {
            let scan = Scan {
                range: range.clone(),
                families: Vec::new(),
                versions: Retention::ALL_VERSIONS,
                time,
                view: View::Traces,
            };
            cluster::scan(cluster.clone(), table.clone(), scan)
        }))
    }
}

/// Reads all of a source, which checks every checksum, and holds the result against what its manifest says.
pub fn read_through(source: &dyn Source, range: &KeyRange, resources: &Resources) -> Result<Tally> {
    whole_pass(source, &Discard, &units_of(source.description(), None, range), range, resources)
}

fn units_of(left: &Description, right: Option<&Description>, range: &KeyRange) -> Vec<Unit> {
    let target = right.map_or(&[][..], |right| &right.extents);
    Ground { range, source: &left.extents, target, cut_at_source: true, done: &[] }.units(0)
}

fn whole_pass(
    source: &dyn Source,
    target: &dyn Target,
    units: &[Unit],
    range: &KeyRange,
    resources: &Resources,
) -> Result<Tally> {
    let mut pieces = run_pass("verifying", source, target, units, resources)?;
    pieces.sort_by(|a, b| a.range.start.cmp(&b.range.start));
    super::plan::total(&pieces, range, source.description())
}
