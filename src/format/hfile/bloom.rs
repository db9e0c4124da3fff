//! Bloom filters, written a chunk at a time. A wrong bit hides a row from Gets while scans still show it.

use anyhow::Result;
use bytes::BufMut;

use super::block::{BlockType, BlockWriter};
use super::file_info::{self, FileInfo};
use super::index::Entries;
use super::{COMPARATOR, put_search_key};
use crate::model::CellKey;

/// HBase's defaults: chunks of 128 KiB, filled up to 1% false positives, which takes seven hashes.
const CHUNK_BYTES: usize = 128 << 10;
const CHUNK_KEYS: usize = 109_306;
const HASHES: i32 = 7;
const METADATA_VERSION: i32 = 3;
const MURMUR: i32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BloomType {
    Row,
    RowColumn,
    /// Of this many bytes.
    RowPrefix(usize),
}

pub(super) struct Bloom {
    kind: BloomType,
    /// Empty between chunks.
    bits: Vec<u8>,
    chunk_keys: usize,
    first_key: Vec<u8>,
    last_key: Vec<u8>,
    chunks: Entries,
    total_bytes: usize,
    total_keys: usize,
    total_capacity: usize,
}

impl Bloom {
    pub fn new(kind: BloomType) -> Bloom {
        Bloom {
            kind,
            bits: Vec::new(),
            chunk_keys: 0,
            first_key: Vec::new(),
            last_key: Vec::new(),
            chunks: Entries::default(),
            total_bytes: 0,
            total_keys: 0,
            total_capacity: 0,
        }
    }

    #[inline]
    pub fn is_per_column(&self) -> bool {
        self.kind == BloomType::RowColumn
    }

    /// Keys come in order, and a repeated one is passed over.
    #[inline]
    pub fn add(&mut self, key: CellKey, blocks: &mut BlockWriter) -> Result<()> {
        let row = key.row();
        if let BloomType::RowColumn = self.kind {
            self.last_key.clear();
            put_search_key(&mut self.last_key, row, &[], key.qualifier());
            let hashes = hashes(&self.last_key);
            return self.set_bits(hashes, blocks);
        }
        let hashed = if let BloomType::RowPrefix(length) = self.kind { &row[..length.min(row.len())] } else { row };
        if self.last_key == hashed {
            return Ok(());
        }
        self.last_key.clear();
        self.last_key.extend_from_slice(hashed);
        self.set_bits(hashes(hashed), blocks)
    }

    #[inline]
    fn set_bits(&mut self, (first, step): (i32, i32), blocks: &mut BlockWriter) -> Result<()> {
        if self.bits.is_empty() {
            self.bits.resize(CHUNK_BYTES, 0);
            self.first_key.clone_from(&self.last_key);
        }
        let bits = &mut self.bits[..CHUNK_BYTES];
        for round in 0..HASHES {
            let bit = first.wrapping_add(step.wrapping_mul(round)).unsigned_abs() as usize % (CHUNK_BYTES * 8);
            bits[bit / 8] |= 1 << (bit % 8);
        }
        self.chunk_keys += 1;
        if self.chunk_keys == CHUNK_KEYS { self.write_chunk(blocks) } else { Ok(()) }
    }

    /// Writes the keys added since the last chunk, if there are any.
    pub fn write_chunk(&mut self, blocks: &mut BlockWriter) -> Result<()> {
        if self.bits.is_empty() {
            return Ok(());
        }
        // Readers take positions modulo the chunk's size, so its halves can be laid over each other.
        let mut capacity = CHUNK_KEYS;
        while capacity > 2 * self.chunk_keys {
            let half = self.bits.len() / 2;
            let (low, high) = self.bits.split_at_mut(half);
            low.iter_mut().zip(high).for_each(|(low, high)| *low |= *high);
            self.bits.truncate(half);
            capacity /= 2;
        }
        self.chunks.push(blocks.write(BlockType::BloomChunk, &self.bits)?, &self.first_key);
        self.total_bytes += self.bits.len();
        self.total_keys += std::mem::take(&mut self.chunk_keys);
        self.total_capacity += capacity;
        self.bits.clear();
        Ok(())
    }

    pub fn describe(&self, info: &mut FileInfo) {
        let name = match self.kind {
            BloomType::Row => "ROW",
            BloomType::RowColumn => "ROWCOL",
            BloomType::RowPrefix(length) => {
                info.set("BLOOM_FILTER_PARAM", (length as u32).to_be_bytes());
                "ROWPREFIX_FIXED_LENGTH"
            }
        };
        info.set(file_info::BLOOM_TYPE, name);
        info.set("LAST_BLOOM_KEY", &self.last_key);
    }

    /// The block that finds the chunks. A filter without keys has none.
    pub fn metadata(&self) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        out.put_i32(METADATA_VERSION);
        out.put_u64(self.total_bytes as u64);
        out.put_i32(HASHES);
        out.put_i32(MURMUR);
        out.put_u64(self.total_keys as u64);
        out.put_u64(self.total_capacity as u64);
        out.put_u32(self.chunks.len() as u32);
        let comparator = if self.is_per_column() { COMPARATOR } else { "" };
        out.put_u8(comparator.len() as u8);
        out.put_slice(comparator.as_bytes());
        self.chunks.put_root(&mut out);
        (self.total_keys > 0).then_some(out)
    }
}

#[inline]
fn hashes(key: &[u8]) -> (i32, i32) {
    let first = murmur(key, 0);
    (first as i32, murmur(key, first) as i32)
}

/// MurmurHash2 as HBase has it. Unlike any library's, it sign-extends the bytes after the last whole word.
#[inline]
fn murmur(key: &[u8], seed: u32) -> u32 {
    const M: u32 = 0x5BD1_E995;
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(seed ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash.wrapping_mul(M) ^ (word ^ (word >> 24)).wrapping_mul(M)
    });
    if !tail.is_empty() {
        let tail = tail.iter().rev().fold(0, |word, byte| (word << 8) ^ *byte as i8 as u32);
        hash = (hash ^ tail).wrapping_mul(M);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(M);
    hash ^ (hash >> 15)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_sign_extends_its_tail() {
        let hashes = [&b"\xFF"[..], b"a\x80\xFE", b"row-1"].map(|key| super::murmur(key, 0));
        assert_eq!(hashes, [0x992C_0759, 0x386E_FB7C, 0x8A0E_FFC4]);
    }
}
