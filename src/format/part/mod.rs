//! One file of an export: a SequenceFile of rows and Results, as the stock Export writes and Import reads.

mod chunks;
mod decode;
mod encode;
mod index;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use chunks::{Chunk, Chunks};
pub use index::{Index, Stretch};
pub use reader::PartReader;
pub use writer::PartWriter;

/// The classes of the key and the value.
const CLASSES: [&str; 2] =
    ["org.apache.hadoop.hbase.io.ImmutableBytesWritable", "org.apache.hadoop.hbase.client.Result"];
/// The metadata pair that tells our parts from the stock tool's, even when their index is lost.
const MARK: (&str, &str) = ("written.by", "hferry");

/// The protobuf keys of a `Result`'s and a `Cell`'s fields: the field number times 8, plus 2 if a length follows.
mod field {
    pub const CELL: u8 = 1 << 3 | 2;
    pub const CELLS_ELSEWHERE: u8 = 2 << 3;

    pub const ROW: u8 = 1 << 3 | 2;
    pub const FAMILY: u8 = 2 << 3 | 2;
    pub const QUALIFIER: u8 = 3 << 3 | 2;
    pub const TIMESTAMP: u8 = 4 << 3;
    pub const TYPE: u8 = 5 << 3;
    pub const VALUE: u8 = 6 << 3 | 2;
    pub const TAGS: u8 = 7 << 3 | 2;
}
