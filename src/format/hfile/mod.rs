//! HFiles, in which HBase stores the cells of one family. We write version 3, and read versions 2 and 3.
//!
//! ```text
//! data blocks, with leaf index blocks and Bloom chunks among them
//! meta blocks | intermediate index blocks
//! root index | meta index | file info | Bloom metadata      (read on opening)
//! trailer
//! ```

mod block;
mod bloom;
mod compression;
mod encoding;
mod file_info;
mod folder;
mod index;
mod input;
mod options;
mod reader;
mod scan;
#[cfg(test)]
mod tests;
mod trailer;
mod writer;

pub use block::starts_like_one;
pub use bloom::BloomType;
pub use encoding::Encoding;
pub use folder::{List, Written, family_folder, find_files};
pub(super) use input::Input;
pub use options::Options;
pub use reader::HFile;
pub use scan::Sequenced;
pub use writer::{Contents, Writer};

/// The name of the order of cells that both HBase 1 and 2 resolve.
const COMPARATOR: &str = "org.apache.hadoop.hbase.KeyValue$KVComparator";

/// Writes a key that sorts before every cell of its column. Indexes and Bloom filters hold such keys.
fn put_search_key(out: &mut Vec<u8>, row: &[u8], family: &[u8], qualifier: &[u8]) {
    out.extend_from_slice(&(row.len() as u16).to_be_bytes());
    out.extend_from_slice(row);
    out.push(family.len() as u8);
    out.extend_from_slice(family);
    out.extend_from_slice(qualifier);
    out.extend_from_slice(&i64::MAX.to_be_bytes());
    out.push(u8::MAX);
}
