//! A share that puts some files of an input without a manifest into order.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::job::{Input, Session};
use crate::model::Selection;
use crate::runtime::Notes;
use crate::source::{Listing, Stack};
use crate::storage::Location;

const SORTED_THERE: &str = "input that is not in order is sorted into the plan's folder, for Spark into --plan-dir";

#[derive(Serialize, Deserialize)]
pub struct Ordering {
    pub input: Input,
    pub identity: String,
    pub files: Range<usize>,
    pub selection: Selection,
    pub allow_loss: bool,
    pub sorted: Location,
}

impl Ordering {
    /// A file in `sorted`, since an object store has no empty folders.
    pub const SIGN: &str = "_sign";

    pub fn run(&self, (number, count): (usize, usize), session: &Session) -> Result<Stack> {
        let reading = session.reading(self.selection.clone(), self.allow_loss, &Notes::default());
        let mut files = match session.list(&self.input, &reading)? {
            Some(Listing::Unindexed(files)) if files.identity == self.identity => files,
            _ => return Err(damaged!("{} has changed since the job was planned: plan it again", self.input)),
        };
        if let Some((_, bad_lines)) = &mut files.text {
            bad_lines.reject_file = bad_lines.reject_file.as_ref().map(|file| file.marked(&format!("-share{number}")));
        }
        let folder = || {
            Ordering::check_folder(&self.sorted, session)?;
            if self.sorted.join(Ordering::SIGN).stat()?.is_none() {
                return Err(usage!("{} cannot be seen from here, and {SORTED_THERE}", self.sorted));
            }
            Ok(self.sorted.clone())
        };
        Stack::make(&files, self.files.clone(), (number, count), folder, &reading)
    }

    pub fn check_folder(sorted: &Location, session: &Session) -> Result<()> {
        session.require_shared(sorted).context(SORTED_THERE)
    }
}
