//! The two sides of one comparison, each read so that equal data looks equal.

use std::sync::Arc;

use anyhow::Result;

use super::journal::INPUT;
use super::plan::{Ground, Piece, Unit};
use super::run::run_pass;
use super::verify::File;
use super::{Input, Session, Table, TableReport, Verification, carry};
use crate::cluster::{self, Scan, View};
use crate::model::{KeyRange, Retention, Selection, TimeRange};
use crate::runtime::Notes;
use crate::sink::{Differences, Discard, Side, Stored, Verifier};
use crate::source::{self, Fitted, Reshape};

pub struct Sides {
    pub left: Side,
    /// Without one, the left is held against its checksums.
    right: Option<Side>,
    pub range: KeyRange,
}

impl Sides {
    /// Only the rows `within` may be needed.
    pub fn open(
        verification: &Verification,
        (left, right): &(Input, Option<Input>),
        within: Option<KeyRange>,
        session: &Session,
        notes: &Notes,
    ) -> Result<Sides> {
        let check = Check { verification, session, notes };
        let Some(right) = right else {
            let mut selection = verification.wanted.resolve(session.started, notes)?;
            selection.range = within.unwrap_or(selection.range);
            let source = session.open(left, &session.reading(selection.clone(), verification.allow_loss, notes))?;
            if source.description().made_with.is_none() && !matches!(left, Input::Snapshot(_)) {
                notes.add(
                    "the files were read without a manifest, so a missing last part or a changed value can go unseen",
                );
            }
            let left = Side { source, recent: None, renames: Default::default() };
            return Ok(Sides { left, right: None, range: selection.range });
        };
        let (mut left_lens, mut right_lens) = check.lenses(left, right)?;
        if let Some(range) = within {
            (left_lens.selection.range, right_lens.selection.range) = (range.clone(), range);
        }
        let (mut left, right) = (check.side(left, &left_lens)?, check.side(right, &right_lens)?);
        left.source = Fitted::relabelled_like(left.source, right.source.description());
        let (left_of, right_of) = (left.source.description(), right.source.description());
        if left_of.identity == right_of.identity
            && left_of.name == right_of.name
            && left_lens.reshape == right_lens.reshape
        {
            return Err(usage!("both sides are {}: name a second one, or its cluster with --to-cluster", left_of.name));
        }
        if left_of.is_live || right_of.is_live {
            notes.add("a scan is no point in time: rows that differed were read again");
        }
        notes.count(&Differences::KINDS.map(|kind| (kind, 0)));
        Ok(Sides { left, right: Some(right), range: left_lens.selection.range })
    }

    pub fn units(&self, table: usize) -> Vec<Unit> {
        let source = &self.left.source.description().extents;
        let target = self.right.as_ref().map_or(&[][..], |right| &right.source.description().extents);
        Ground { range: &self.range, source, target, for_hfiles: false, done: &[] }.units(table)
    }

    /// The differences go into the report and the file.
    pub fn compare(
        &self,
        units: &[Unit],
        file: Option<&File>,
        session: &Session,
        report: &mut TableReport,
    ) -> Result<Vec<Piece>> {
        let (left, resources) = (&self.left, &session.resources);
        let Some(right) = &self.right else { return run_pass("verifying", &*left.source, &Discard, units, resources) };
        session.patience.job_started();
        let differences = Differences::new(report.notes.clone(), file);
        let verifier = Verifier { left, right, started: session.started, differences: &differences, resources };
        let pieces = run_pass("verifying", &*left.source, &verifier, units, resources)?;
        report.differences = differences.into_examples();
        Ok(pieces)
    }
}

struct Check<'a> {
    verification: &'a Verification,
    session: &'a Session,
    notes: &'a Notes,
}

/// How one side is read.
#[derive(Clone)]
struct Lens {
    selection: Selection,
    reshape: Reshape,
}

impl Check<'_> {
    fn lenses(&self, left: &Input, right: &Input) -> Result<(Lens, Lens)> {
        let mut selection = self.verification.wanted.resolve(self.session.started, self.notes)?;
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
        let mut reading = self.session.reading(lens.selection.clone(), self.verification.allow_loss, self.notes);
        // Nothing is written, so a table need not be read in a form that could be restored.
        reading.allow_loss |= matches!(input, Input::Table(_));
        let source = lens.reshape.apply(self.session.open(input, &reading)?, &reading)?;
        let recent = match input {
            Input::Table(table) => Some(self.recent(table)?),
            _ => None,
        };
        Ok(Side { source, recent, renames: lens.reshape.renames.clone() })
    }

    fn recent(&self, table: &Table) -> Result<Stored> {
        let (cluster, table) = (self.session.cluster(&table.site)?, table.name.clone());
        let time = TimeRange { since: self.session.started, ..TimeRange::ALL };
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
