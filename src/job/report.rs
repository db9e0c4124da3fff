//! How a job went.

use std::time::Duration;

use anyhow::Result;

use super::{Input, Transfer};
use crate::model::Tally;
use crate::runtime::Notes;

#[derive(Default)]
pub struct Report {
    pub tables: Vec<TableReport>,
    /// For a job on a whole namespace: its two sides and its own notes.
    pub namespace: Option<TableReport>,
    pub elapsed: Duration,
    /// A failure of the job as a whole.
    pub error: Option<anyhow::Error>,
    /// Whether the job left checkpoints.
    pub can_resume: bool,
    pub is_dry_run: bool,
    /// A resume found every table finished by an earlier run.
    pub was_done: bool,
    /// After a plan: how many shares are to be run. The job is not done before they are, and it is finished.
    pub shares: Option<usize>,
}

#[derive(Default)]
pub struct TableReport {
    pub source: String,
    pub target: String,
    /// What was moved, if the table is done.
    pub tally: Option<Tally>,
    /// What would be moved, after a dry run.
    pub plan: Option<Planned>,
    pub notes: Notes,
    /// The lines for each of the first cells that differ.
    pub differences: Vec<Vec<String>>,
    /// What a dry run on text would write first.
    pub first_cells: Vec<String>,
    pub error: Option<anyhow::Error>,
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Planned {
    pub ranges: usize,
    /// An estimate.
    pub bytes: u64,
}

impl Report {
    pub(super) fn of(transfers: &[Transfer]) -> Report {
        let tables = transfers.iter().map(|transfer| TableReport::new(&transfer.input, &transfer.output));
        Report { tables: tables.collect(), ..Default::default() }
    }

    /// The job's own first. There is none only if every selected cell arrived.
    pub fn errors(&self) -> impl Iterator<Item = &anyhow::Error> {
        self.error.iter().chain(self.tables.iter().filter_map(|table| table.error.as_ref()))
    }
}

impl TableReport {
    pub(super) fn new(source: &Input, target: impl ToString) -> TableReport {
        TableReport { source: source.to_string(), target: target.to_string(), ..Default::default() }
    }

    pub(super) fn comparing(left: &Input, right: Option<&Input>) -> TableReport {
        TableReport::new(left, right.map_or("its checksums".into(), Input::to_string))
    }

    pub(super) fn of_pair((left, right): &(Input, Option<Input>)) -> TableReport {
        TableReport::comparing(left, right.as_ref())
    }

    pub(super) fn end(&mut self, end: Result<Tally>) {
        match end {
            Ok(tally) => self.tally = Some(tally),
            Err(error) => self.error = Some(error.context(format!("{} to {}", self.source, self.target))),
        }
    }
}
