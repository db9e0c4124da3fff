//! A folder that a job fills. `_temporary` marks it as unfinished, and `_SUCCESS` as finished.

use anyhow::{Result, bail};

use crate::format::manifest::{SUCCESS, TEMPORARY};
use crate::storage::Location;

/// Inside `_temporary`, where it tells our unfinished output from a stock tool's.
const JOURNAL: &str = "hferry";

pub struct OutputFolder<'a>(pub &'a Location);

impl OutputFolder<'_> {
    pub fn journal(&self) -> Location {
        self.0.join(TEMPORARY).join(JOURNAL)
    }

    /// Nothing is overwritten. A run that was killed before it had recorded its job leaves only empty folders.
    pub fn check_unused(&self, resume: bool) -> Result<()> {
        let (folder, temporary) = (self.0, self.0.join(TEMPORARY));
        let names =
            |folder: &Location| anyhow::Ok(folder.list()?.into_iter().map(|entry| entry.name).collect::<Vec<_>>());
        match folder.stat()? {
            None => return Ok(()),
            Some(entry) if !entry.is_folder => bail!("{folder} already exists and is a file: name a new folder"),
            Some(_) => {}
        }
        let found = names(folder)?;
        let is_ours =
            found.iter().any(|name| name == TEMPORARY) && names(&temporary)?.iter().all(|name| name == JOURNAL);
        let has_job = temporary.join(JOURNAL).stat()?.is_some();
        match found.len() {
            0 => Ok(()),
            1 if is_ours && (resume || !has_job) => Ok(()),
            _ if is_ours && !resume => {
                bail!("{folder} already exists, with unfinished output: add --resume, or remove it")
            }
            _ => bail!("{folder} already exists and is not empty: name a new folder"),
        }
    }

    pub fn seal(&self) -> Result<()> {
        self.0.join(TEMPORARY).remove()?;
        if self.is_sealed()? { Ok(()) } else { self.0.join(SUCCESS).write(&[]) }
    }

    pub fn is_sealed(&self) -> Result<bool> {
        Ok(self.0.join(SUCCESS).stat()?.is_some())
    }
}
