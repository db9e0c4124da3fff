//! What is kept beside a part so that it can be checked, searched and divided.

use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::Key;

const VERSION: u32 = 1;

/// The header and the stretches cover every byte of the part. Checksums are 64-bit XXH3.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    pub length: u64,
    pub header_checksum: u64,
    pub stretches: Vec<Stretch>,
}

/// The bytes from one sync marker to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub offset: u64,
    /// The row of the first cell. It may have begun in an earlier stretch.
    pub first_row: Key,
    pub checksum: u64,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    rest: T,
}

impl Index {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(&Versioned { version: VERSION, rest: self }).expect("an index is numbers and strings")
    }

    pub fn decode(bytes: &[u8]) -> Result<Index> {
        let garbled = |error| damaged!("the index is garbled: {error}");
        let Versioned { version, rest: () } = serde_json::from_slice(bytes).map_err(garbled)?;
        ensure!(version == VERSION, "the index has version {version}: use the hferry that wrote it, or a later one");
        let index: Index = serde_json::from_slice(bytes).map_err(garbled)?;
        if !index.stretches.iter().map(|stretch| stretch.offset).chain([index.length]).is_sorted_by(|a, b| a < b) {
            return Err(damaged!("the offsets in the index are out of order"));
        }
        Ok(index)
    }

    /// The offsets of stretch `n`.
    pub fn span(&self, n: usize) -> Range<u64> {
        self.start_of(n)..self.start_of(n.saturating_add(1))
    }

    pub(super) fn start_of(&self, n: usize) -> u64 {
        self.stretches.get(n).map_or(self.length, |stretch| stretch.offset)
    }
}
