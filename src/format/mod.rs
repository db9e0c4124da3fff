//! File formats: HBase's, Hadoop's and our own.

pub mod codec;
pub mod hfile;
pub mod part;
mod pieces;
pub mod sequencefile;
#[cfg(test)]
mod testing;
pub mod varint;
