//! The steps that surround the moving of cells, which differ by the kind of output.

use std::sync::Arc;

use anyhow::Result;

use super::journal::{Earlier, Header};
use super::plan::{Piece, Unit};
use super::{Job, Session};
use crate::runtime::Notes;
use crate::sink::{Staged, Staging, Stored, Target};
use crate::source::{Extent, Reading, Source};
use crate::storage::Location;

/// One transfer as far as it is known before anything is written.
pub struct Work<'a> {
    pub job: &'a Job,
    pub session: &'a Session,
    pub reading: Reading,
    pub source: Arc<dyn Source>,
    pub header: Header,
    pub is_resumed: bool,
}

impl Work<'_> {
    pub fn notes(&self) -> &Notes {
        &self.reading.notes
    }

    /// The pieces that pass a test, which may take a call for each.
    pub fn keep_pieces(&self, pieces: Vec<Piece>, test: impl Fn(&Piece) -> Result<bool> + Sync) -> Result<Vec<Piece>> {
        let passed = self.session.resources.each(&pieces, test)?;
        Ok(pieces.into_iter().zip(passed).filter_map(|(piece, passed)| passed.then_some(piece)).collect())
    }

    /// Makes the reading of a target count towards the job's rate.
    pub fn at_pace(&self, stored: Stored) -> Stored {
        let resources = self.session.resources.clone();
        Arc::new(move |range| resources.paced(stored(range)))
    }
}

/// What the workers are to connect.
pub struct Route {
    pub source: Arc<dyn Source>,
    pub target: Box<dyn Target>,
    /// The target's regions, at which units end.
    pub regions: Vec<Extent>,
    /// Whether units end at the source's extents too.
    pub cut_at_source: bool,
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
