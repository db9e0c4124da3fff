//! A transfer's source, and what makes the transfer the same one in a later run.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::consistent::{CONSISTENT, Taken};
use super::destination::Destination;
use super::journal::{Earlier, Header, INPUT, Journal};
use super::plan::{self, Piece};
use super::{Input, Job, Output, Session, Transfer};
use crate::model::{KeyRange, Selection};
use crate::runtime::Notes;
use crate::sink::Stored;
use crate::source::{Description, Reading, Source};

const SAMPLE: usize = 1000;
pub const VIEW: &str = "what this user and transport do not see";

/// One transfer as far as it is known before anything is written.
pub struct Work<'a> {
    pub job: &'a Job,
    pub session: &'a Session,
    pub reading: Reading,
    pub source: Arc<dyn Source>,
    pub header: Header,
    pub is_resumed: bool,
}

/// What an earlier run, or the plan, has recorded.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    pub header: &'a Header,
    pub is_finished: bool,
}

impl<'a> Work<'a> {
    /// Opens the source, of which only the rows `within` may be needed.
    pub fn open(
        (job, transfer): (&'a Job, &Transfer),
        past: Option<Past>,
        within: Option<KeyRange>,
        destination: &dyn Destination,
        session: &'a Session,
        notes: &Notes,
    ) -> Result<(Work<'a>, Option<Taken>)> {
        let started = past.map_or(session.started, |past| past.header.started);
        let selection = job.wanted.resolve(started, notes)?;
        let mut reading = session.reading(selection.clone(), job.policy.allow_loss, notes);
        reading.selection.range = within.unwrap_or(reading.selection.range);
        reading.needs_families = !matches!(transfer.output, Output::Export { .. }) || !job.reshape.renames.is_empty();
        super::carry::check_labels(&transfer.input, job.reshape.drop_tags, session)?;
        let (snapshot, source) = match (&transfer.input, &job.consistent) {
            // A dry run takes none, and plans from the table.
            (Input::Table(table), Some(root)) if !job.running.dry_run || past.is_some_and(|past| !past.is_finished) => {
                Taken::open((table, root), past, session, &reading).map(|(taken, source)| (Some(taken), source))?
            }
            (Input::Text(text), _) => (None, text.open((job, &transfer.output, started), session, &reading)?),
            (input, _) => (None, session.open(input, &reading)?),
        };
        let source = job.reshape.apply(source, &reading)?;
        let mut header = Header { started, job: in_words(job, &selection, source.description(), destination) };
        if let Input::Table(table) = &transfer.input
            && !table.site.authorizations.is_empty()
        {
            header.job.insert("the visibility labels".into(), table.site.authorizations.join(", "));
        }
        if let Input::Text(text) = &transfer.input {
            header.job.extend(text.format.family.iter().map(|name| ("--default-family".into(), name.to_string())));
        }
        if let Some(Taken { identity, name, .. }) = &snapshot {
            header.job.extend([(INPUT.into(), identity.clone()), (CONSISTENT.into(), name.clone())]);
        }
        if let Some(Past { header: finished, is_finished: true }) = past {
            // Nothing more is read, so it does not matter who asks.
            header.job.remove(VIEW);
            header.job.extend(finished.job.get(VIEW).map(|view| (VIEW.into(), view.clone())));
        }
        past.map_or(Ok(()), |past| past.header.check_same(&header.job))?;
        Ok((Work { job, session, reading, source, header, is_resumed: past.is_some() }, snapshot))
    }

    pub fn notes(&self) -> &Notes {
        &self.reading.notes
    }

    /// The pieces that pass a test, which may take a call for each. A finish only has to notice a table that was
    /// emptied, and so tries a sample.
    pub fn keep_pieces(
        &self,
        mut pieces: Vec<Piece>,
        test: impl Fn(&Piece) -> Result<bool> + Sync,
    ) -> Result<Vec<Piece>> {
        let mut tried: Vec<_> = pieces.iter().enumerate().filter(|(_, piece)| piece.tally.cells > 0).collect();
        if self.session.step.follows_plan() {
            tried = tried.iter().copied().step_by(tried.len().div_ceil(SAMPLE).max(1)).collect();
        }
        let failed = self.session.resources.each(&tried, |(at, piece)| Ok((!test(piece)?).then_some(*at)))?;
        let (failed, mut at) = (HashSet::<_>::from_iter(failed.into_iter().flatten()), 0..);
        pieces.retain(|_| at.next().is_some_and(|at| !failed.contains(&at)));
        Ok(pieces)
    }

    /// Makes the reading of a target count towards the job's rate.
    pub fn at_pace(&self, stored: Stored) -> Stored {
        let resources = self.session.resources.clone();
        Arc::new(move |range| resources.paced(stored(range)))
    }

    /// The pieces of an earlier run of the same job that need not be done again, in key order.
    pub fn take_over(&self, earlier: Option<Earlier>, destination: &dyn Destination) -> Result<Vec<Piece>> {
        let Some(Earlier { header, mut pieces }) = earlier else {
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
        plan::sort(&mut pieces);
        let (count, pieces) = (pieces.len(), destination.still_holds(self, pieces)?);
        if self.session.step.follows_plan() {
            let lost = count - pieces.len();
            ensure!(lost == 0, "the output has lost {lost} of the ranges that shares wrote: plan again with --resume");
            return Ok(pieces);
        }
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
        (VIEW, list(limits_of_view(source))),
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

/// A manifest or summary states these once, so they must hold for all pieces.
fn limits_of_view(source: &Description) -> Vec<String> {
    let by_rights = [(source.clearance.is_partial, "perhaps some cells"), (source.schema.is_none(), "the schema")];
    let by_rights = by_rights.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned());
    by_rights.chain(source.unseen.iter().map(ToString::to_string)).filter(|_| source.is_live).collect()
}
