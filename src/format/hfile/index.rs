//! The tree that leads from a key to its data block.
//!
//! ```text
//! root:   (u64 offset | u32 size | Hadoop varint key length | key)... | [where the middle key is]
//! others: u32 count | u32 start of each entry, and the end of the last | (u64 offset | u32 size | key)...
//! ```

use anyhow::Result;
use bytes::BufMut;

use super::block::{BlockType, BlockWriter, Extent};
use super::input::Input;
use super::trailer::Fields;
use crate::format::varint;
use crate::model::CellKey;

const EXTENT_BYTES: usize = 12;
const MIDDLE_KEY_BYTES: usize = 16;
/// With fewer entries in a block, huge keys would add levels without end.
const MIN_ENTRIES: usize = 16;

/// Blocks in order, each with a key that is above those before it and not above its own.
#[derive(Default)]
pub struct Entries {
    entries: Vec<(Extent, Vec<u8>)>,
    bytes: usize,
}

impl Entries {
    pub fn push(&mut self, block: Extent, key: &[u8]) {
        self.entries.push((block, key.to_vec()));
        self.bytes += 4 + EXTENT_BYTES + key.len();
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn first_key(&self) -> Option<&[u8]> {
        self.entries.first().map(|(_, key)| &key[..])
    }

    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().filter_map(|(_, key)| Some(CellKey::parse(key).ok()?.row()))
    }

    /// The last block whose key is accepted, or else the first. `accept` holds for a prefix of the keys.
    pub fn last_where(&self, accept: impl Fn(CellKey) -> bool) -> Option<Extent> {
        let after = self.entries.partition_point(|(_, key)| CellKey::parse(key).is_ok_and(&accept));
        Some(self.entries.get(after.saturating_sub(1))?.0)
    }

    pub fn put_root(&self, out: &mut Vec<u8>) {
        for (block, key) in &self.entries {
            block.put(out);
            varint::write_hvint(key.len() as i64, out);
            out.put_slice(key);
        }
    }

    pub fn parse_root(block: &[u8], count: u32) -> Option<Entries> {
        let (mut input, mut entries) = (Input(block), Entries::default());
        for _ in 0..count {
            entries.push(Extent::parse(&mut input)?, input.counted()?);
        }
        [0, MIDDLE_KEY_BYTES].contains(&input.0.len()).then_some(entries)
    }

    pub fn parse_inner(block: &[u8]) -> Option<Entries> {
        let (mut input, mut entries) = (Input(block), Entries::default());
        let count = input.u32()? as usize;
        let starts = input.take(4 * (count + 1))?.as_chunks().0;
        for bounds in starts.windows(2) {
            let [start, end] = [bounds[0], bounds[1]].map(|at| u32::from_be_bytes(at) as usize);
            let mut entry = Input(input.take(end.checked_sub(start)?)?);
            entries.push(Extent::parse(&mut entry)?, entry.0);
        }
        Some(entries)
    }

    /// Moves the entries into a block of their own, and enters that in `parent`. Returns its plain size.
    fn write_inner(&mut self, kind: BlockType, parent: &mut Entries, blocks: &mut BlockWriter) -> Result<usize> {
        let Entries { entries, bytes } = std::mem::take(self);
        let mut out = Vec::with_capacity(8 + bytes);
        out.put_u32(entries.len() as u32);
        let mut start = 0;
        out.put_u32(start);
        for (_, key) in &entries {
            start += (EXTENT_BYTES + key.len()) as u32;
            out.put_u32(start);
        }
        for (block, key) in &entries {
            block.put(&mut out);
            out.put_slice(key);
        }
        parent.push(blocks.write(kind, &out)?, &entries[0].1);
        Ok(out.len())
    }
}

/// Writes each leaf as soon as it is full, and so holds one entry for some thousand data blocks.
pub struct IndexWriter {
    block_size: usize,
    leaf: Entries,
    leaves: Entries,
    /// The number of data blocks up to the end of each written leaf.
    leaf_ends: Vec<usize>,
    data_blocks: usize,
    written_bytes: usize,
}

impl IndexWriter {
    pub fn new(block_size: usize) -> IndexWriter {
        let (leaf, leaves) = Default::default();
        IndexWriter { block_size, leaf, leaves, leaf_ends: Vec::new(), data_blocks: 0, written_bytes: 0 }
    }

    pub fn add(&mut self, block: Extent, key: &[u8], blocks: &mut BlockWriter) -> Result<()> {
        self.leaf.push(block, key);
        self.data_blocks += 1;
        if self.is_full(&self.leaf) { self.write_leaf(blocks) } else { Ok(()) }
    }

    fn is_full(&self, entries: &Entries) -> bool {
        entries.bytes >= self.block_size && entries.len() >= MIN_ENTRIES
    }

    fn write_leaf(&mut self, blocks: &mut BlockWriter) -> Result<()> {
        self.written_bytes += self.leaf.write_inner(BlockType::LeafIndex, &mut self.leaves, blocks)?;
        self.leaf_ends.push(self.data_blocks);
        Ok(())
    }

    /// Writes the rest of the tree, the root last, and describes it in the trailer.
    pub fn finish(mut self, blocks: &mut BlockWriter, trailer: &mut Fields) -> Result<()> {
        trailer.index_levels = 1;
        let (mut root, mut middle_key) = (Vec::new(), Vec::new());
        let mut top = if self.leaf_ends.is_empty() {
            std::mem::take(&mut self.leaf)
        } else {
            if self.leaf.len() > 0 {
                self.write_leaf(blocks)?;
            }
            self.put_middle_key(&mut middle_key);
            trailer.index_levels += 1;
            std::mem::take(&mut self.leaves)
        };
        while self.is_full(&top) {
            top = self.write_level(top, blocks)?;
            trailer.index_levels += 1;
        }
        top.put_root(&mut root);
        root.extend(middle_key);
        trailer.root_index_offset = blocks.write(BlockType::RootIndex, &root)?.offset;
        trailer.root_entries = top.len() as u32;
        trailer.index_bytes = (self.written_bytes + root.len()) as u64;
        Ok(())
    }

    /// The leaf that holds the middle data block, and the place in it. A region is split there.
    fn put_middle_key(&self, out: &mut Vec<u8>) {
        let middle = (self.data_blocks - 1) / 2;
        let leaf = self.leaf_ends.partition_point(|&end| end <= middle);
        self.leaves.entries[leaf].0.put(out);
        out.put_u32((middle - self.leaf_ends[..leaf].last().unwrap_or(&0)) as u32);
    }

    fn write_level(&mut self, children: Entries, blocks: &mut BlockWriter) -> Result<Entries> {
        let (mut group, mut parent) = (Entries::default(), Entries::default());
        for (at, (block, key)) in children.entries.iter().enumerate() {
            group.push(*block, key);
            if self.is_full(&group) || at + 1 == children.len() {
                self.written_bytes += group.write_inner(BlockType::IntermediateIndex, &mut parent, blocks)?;
            }
        }
        Ok(parent)
    }
}
