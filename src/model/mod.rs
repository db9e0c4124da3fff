//! HBase's data model and the rules for reading it. No I/O.

#[macro_use]
mod fault;

mod batch;
mod cell;
mod key;
mod range;
mod schema;
mod table_name;
#[cfg(test)]
pub mod testing;

pub use batch::{BATCH_BYTES, Batch, BatchBuilder, Batches};
pub use cell::{Cell, CellKey, CellType, LATEST_TIMESTAMP, MAX_CELL_BYTES, MAX_ROW_BYTES, OwnedCellKey, Tag};
pub use fault::Fault;
pub use key::{Escaped, Key};
pub use range::KeyRange;
pub use schema::{FamilySchema, Retention, Settings, TableSchema};
pub use table_name::TableName;
