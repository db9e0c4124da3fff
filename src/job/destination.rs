//! The steps that surround the moving of cells, which differ by the kind of output.

use std::sync::Arc;

use anyhow::Result;

use super::journal::Earlier;
use super::plan::{Piece, Unit};
use super::to_bulk::ToBulk;
use super::to_export::ToExport;
use super::to_hfiles::ToHFiles;
use super::to_table::ToTable;
use super::work::Work;
use super::{Job, Output, Session, Transfer};
use crate::runtime::Notes;
use crate::sink::{Staged, Staging, Target};
use crate::source::{Extent, Source};
use crate::storage::Location;

pub fn open(job: &Job, transfer: &Transfer, session: &Session, notes: &Notes) -> Result<Box<dyn Destination>> {
    super::carry::check_ends(transfer, session)?;
    Ok(match &transfer.output {
        Output::Export { folder, codec, bases } => Box::new(ToExport::new(folder.clone(), *codec, bases)?),
        Output::Table(table) => Box::new(ToTable::new(session.cluster(&table.site)?, table.name.clone())?),
        Output::Bulk { table, staging } => {
            Box::new(ToBulk::new(job, &transfer.input, table, staging.clone(), session, notes)?)
        }
        Output::HFiles { folder, table } => Box::new(ToHFiles::new(folder.clone(), table.clone())),
    })
}

/// What the workers are to connect.
pub struct Route {
    pub source: Arc<dyn Source>,
    pub target: Box<dyn Target>,
    /// The target's regions, at which units end.
    pub regions: Vec<Extent>,
    pub for_hfiles: bool,
}

/// Its methods are called in this order.
pub trait Destination: Send + Sync {
    /// The same however the output was addressed.
    fn identity(&self) -> String;

    /// The options that shape the output, in words, for a resume to compare.
    fn options(&self) -> Vec<(&'static str, Option<String>)> {
        Vec::new()
    }

    /// Where the checkpoints go, if that is with the output.
    fn journal_folder(&self) -> Option<Location> {
        None
    }

    /// For a resume: goes on in the staging folder of the earlier run.
    fn take_over(&mut self, _work: &Work, _staged: &Staged) -> Result<()> {
        Ok(())
    }

    /// For a resume: the job, if it had got so far that it needs no checkpoints any more.
    fn finished_earlier(&self) -> Result<Option<Earlier>> {
        Ok(None)
    }

    /// For a resume: those of the earlier pieces that the output still has.
    fn still_holds(&self, work: &Work, pieces: Vec<Piece>) -> Result<Vec<Piece>>;

    /// Refuses the job if it would go wrong. Writes nothing. `units` are what remains to be done.
    fn check(&mut self, work: &Work, units: &[Unit]) -> Result<()>;

    /// For a resume: removes all that is not of these pieces.
    fn sweep(&self, _done: &[Piece]) -> Result<()> {
        Ok(())
    }

    /// Makes the output ready, given the pieces that are done.
    fn begin(&self, work: &Work, done: &[Piece]) -> Result<Route>;

    /// Where files wait that only this job knows of.
    fn staging(&self) -> Option<&Staging> {
        None
    }

    /// Completes the output from pieces that chain through the selection. It may be repeated after a crash.
    fn finish(&self, _work: &Work, _pieces: Vec<Piece>) -> Result<()> {
        Ok(())
    }

    /// The last step, after the checkpoints are gone.
    fn seal(&self) -> Result<()> {
        Ok(())
    }
}
