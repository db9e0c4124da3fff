//! File formats: HBase's, Hadoop's and our own.

pub mod codec;
pub mod varint;
