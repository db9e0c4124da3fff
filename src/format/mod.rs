//! File formats: HBase's, Hadoop's and our own.

pub mod codec;
pub mod hfile;
pub mod manifest;
pub mod namespace;
pub mod part;
pub mod pieces;
pub mod proto;
pub mod sealed;
pub mod sequencefile;
pub mod side_file;
pub mod snapshot;
#[cfg(test)]
mod testing;
pub mod varint;

/// Room for the largest cell, even if compression made it larger, and the cells before it.
const MAX_BLOCK_BYTES: usize = 2 * crate::model::MAX_CELL_BYTES;
