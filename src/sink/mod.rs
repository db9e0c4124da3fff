//! Where cells go.

mod confirm;
mod differences;
mod export;
mod forecast;
mod hfiles;
mod load;
mod repair;
mod table;
mod verify;

use std::sync::Arc;

use anyhow::Result;
pub use confirm::{Confirmation, Confirmed};
pub use differences::Differences;
pub use export::ExportTarget;
pub use forecast::{Forecast, Outcome, Outcomes};
pub use hfiles::{HFileTarget, Layout, Purpose, TableFacts};
pub use load::{Loader, Staged, Staging, Token, check_loadable, check_plaintext};
pub use repair::{Repair, RepairRules};
use serde::{Deserialize, Serialize};
pub use table::TableTarget;
pub use verify::{Side, Verifier};

use crate::format::hfile::Written;
use crate::format::manifest::{Changes, PartFile};
use crate::model::{Batch, Batches, Key, KeyRange};

/// Reads what a table has stored in a range, markers and all.
pub type Stored = Arc<dyn Fn(&KeyRange) -> Batches + Send + Sync>;

/// Opens a sink for each piece of a job. Pieces are written at the same time, and never overlap.
pub trait Target: Send + Sync {
    /// `unit` numbers the planned range that the piece is of. The piece starts with `range` and may end before it.
    fn open(&self, unit: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>>;

    /// A piece ends with the row that takes it past this many bytes.
    fn piece_bytes(&self) -> u64 {
        u64::MAX
    }

    /// Whether a piece ends early so that a checkpoint can record it.
    fn has_checkpoints(&self) -> bool {
        true
    }

    /// Removes the files of all pieces, finished or not.
    fn discard(&self) -> Result<()> {
        Ok(())
    }
}

pub trait Sink {
    /// Cells come in order, and a row may span batches.
    fn write(&mut self, batch: Batch) -> Result<()>;

    /// Ends the piece, which turned out to be this range. All of it is durable when this returns.
    fn commit(self: Box<Self>, range: &KeyRange) -> Result<Receipt>;
}

/// What a sink has to show for a piece. Checkpoints store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Receipt {
    Nothing,
    Part {
        file: PartFile,
        changes: Option<Changes>,
    },
    #[serde(rename = "hfiles")]
    HFiles(Vec<Written>),
    /// The piece is in a table. Its first row is kept, so that a resume can tell whether it still is.
    Written {
        first_row: Key,
    },
}

/// For a pass whose result is the tally that the workers keep anyway.
pub struct Discard;

impl Target for Discard {
    fn open(&self, _: usize, _: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(Discard))
    }
}

impl Sink for Discard {
    fn write(&mut self, _: Batch) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>, _: &KeyRange) -> Result<Receipt> {
        Ok(Receipt::Nothing)
    }
}
