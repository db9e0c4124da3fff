//! Where cells go.

mod export;
mod forecast;
mod hfiles;
mod load;
mod table;

use anyhow::Result;
pub use export::ExportTarget;
pub use forecast::{Forecast, Outcome, Outcomes};
pub use hfiles::{HFileTarget, Layout, Purpose, TableFacts};
pub use load::{Loader, check_loadable, check_plaintext};
use serde::{Deserialize, Serialize};
pub use table::TableTarget;

use crate::format::hfile::Written;
use crate::format::manifest::PartFile;
use crate::model::{Batch, Key, KeyRange};

/// Opens a sink for each piece of a job. Pieces are written at the same time, and never overlap.
pub trait Target: Send + Sync {
    /// `unit` numbers the planned range that the piece is of. The piece starts with `range` and may end before it.
    fn open(&self, unit: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>>;

    /// A piece ends with the row that takes it past this many bytes.
    fn piece_bytes(&self) -> u64 {
        u64::MAX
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
    Part(PartFile),
    #[serde(rename = "hfiles")]
    HFiles(Vec<Written>),
    /// The piece is in a table. Its first row is kept, so that a resume can tell whether it still is.
    Written {
        first_row: Key,
    },
}
