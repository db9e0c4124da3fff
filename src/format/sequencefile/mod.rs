//! Hadoop's SequenceFile, version 6: a container of keys and values of any class.
//!
//! ```text
//! file:   header | (sync | record)...   or   header | (sync | block)...
//! sync:   i32 -1 | the header's 16 marker bytes
//! record: i32 key and value length | i32 key length | key | value, which may be a codec stream
//! block:  hvint records | key lengths | keys | value lengths | values, each an hvint size and a codec stream
//! ```

mod block;
mod header;
mod records;
#[cfg(test)]
mod tests;
mod writer;

pub use header::{Header, Layout};
pub use records::{Records, Step, count_records};
pub use writer::Writer;

/// Stands where a record's length would.
const SYNC_ESCAPE: u32 = u32::MAX;
