//! Keeps two runs on this machine away from one output. The kernel frees the lock however the process ends.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::storage::{Access, Location};

pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// `None` if a live run has it.
    pub fn take(folder: &Path, name: &str) -> Result<Option<Lock>> {
        let path = folder.join(format!("{name}.lock"));
        Location::local(folder)?.create_folder(Access::Private)?;
        // The default folder is in a place where anyone could have made it, and filled it with false checkpoints.
        let owner = fs::metadata(folder)?.uid();
        if owner != 0 && owner != rustix::process::geteuid().as_raw() {
            bail!("{folder:?} belongs to another user");
        }
        loop {
            let file = File::create(&path).with_context(|| format!("cannot create {path:?}"))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                locked => locked.with_context(|| format!("cannot lock {path:?}"))?,
            }
            // The last holder removes the file, perhaps just after we opened it.
            if file.metadata()?.nlink() > 0 {
                return Ok(Some(Lock { path, _file: file }));
            }
        }
    }

    /// Runs that contend for this lock, and no others, have the same holder.
    pub fn holder(&self) -> String {
        format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), self.path.display())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
