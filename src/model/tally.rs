//! Counts and a digest of cells.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use xxhash_rust::xxh3::xxh3_128;

use super::{Batch, Cell, CellKey, Key, OwnedCellKey, Retention, shared_length};

/// The sum of the 128-bit XXH3 of each cell, so it does not depend on how the cells are cut up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Digest(u128);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Digest, Self::Err> {
        u128::from_str_radix(text, 16).map(Digest)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub rows: u64,
    /// Markers included.
    pub cells: u64,
    pub markers: u64,
    /// Of the cells in HBase's own layout.
    pub bytes: u64,
    pub digest: Digest,
    /// Those that have cells, by name.
    pub families: Vec<FamilyTally>,
}

/// What decides whether a target can hold a family's cells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FamilyTally {
    pub name: Key,
    pub oldest: i64,
    pub newest: i64,
    /// The most puts in one column.
    pub versions: u32,
    pub has_markers: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tag_types: BTreeSet<u8>,
    /// When the first cell with a TTL tag expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_expiry: Option<i64>,
    /// When the last cell does, if each has such a tag.
    #[serde(default = "never", skip_serializing_if = "is_never")]
    pub last_expiry: i64,
}

fn never() -> i64 {
    i64::MAX
}

fn is_never(time: &i64) -> bool {
    *time == never()
}

impl FamilyTally {
    pub fn empty(name: Key) -> FamilyTally {
        let (oldest, newest, tag_types) = (i64::MAX, i64::MIN, BTreeSet::new());
        FamilyTally {
            name,
            oldest,
            newest,
            versions: 0,
            has_markers: false,
            tag_types,
            first_expiry: None,
            last_expiry: i64::MIN,
        }
    }

    /// One for each name, in order.
    pub fn sum<'a>(families: impl IntoIterator<Item = &'a FamilyTally>) -> Vec<FamilyTally> {
        let mut sum = Tally::default();
        families.into_iter().for_each(|family| sum.add_family(family));
        sum.families
    }

    /// For cells that were not counted in order. With a single timestamp there is still a single version.
    pub fn forget_versions(&mut self) {
        self.versions = if self.oldest < self.newest { Retention::ALL_VERSIONS } else { 1 };
    }

    /// Takes in the same family in other rows.
    pub fn add(&mut self, other: &FamilyTally) {
        self.oldest = self.oldest.min(other.oldest);
        self.newest = self.newest.max(other.newest);
        self.versions = self.versions.max(other.versions);
        self.has_markers |= other.has_markers;
        self.tag_types.extend(&other.tag_types);
        self.expires(other.first_expiry);
        self.last_expiry = self.last_expiry.max(other.last_expiry);
    }

    fn expires(&mut self, expiry: Option<i64>) {
        self.first_expiry = self.first_expiry.into_iter().chain(expiry).min();
    }
}

impl Tally {
    /// Takes in the tally of other rows.
    pub fn add(&mut self, other: &Tally) {
        self.rows = self.rows.saturating_add(other.rows);
        self.cells = self.cells.saturating_add(other.cells);
        self.markers = self.markers.saturating_add(other.markers);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.digest.0 = self.digest.0.wrapping_add(other.digest.0);
        other.families.iter().for_each(|family| self.add_family(family));
    }

    fn add_family(&mut self, family: &FamilyTally) {
        let at = self.place_of(&family.name);
        self.families[at].add(family);
    }

    pub fn sum<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Tally {
        let mut sum = Tally::default();
        tallies.into_iter().for_each(|tally| sum.add(tally));
        sum
    }

    fn place_of(&mut self, family: &[u8]) -> usize {
        self.families.binary_search_by(|found| (*found.name).cmp(family)).unwrap_or_else(|at| {
            self.families.insert(at, FamilyTally::empty(family.into()));
            at
        })
    }
}

/// Tallies a stream. Rows and versions are right if it is sorted.
#[derive(Default)]
pub struct Counter {
    tally: Tally,
    last: Option<OwnedCellKey>,
    /// The place of the last cell's family in the tally.
    family: usize,
    versions: u32,
    skips_digest: bool,
}

impl Counter {
    pub fn without_digest() -> Counter {
        Counter { skips_digest: true, ..Counter::default() }
    }

    pub fn count(&mut self, batch: &Batch) {
        let carried = self.last.take();
        let mut last = carried.as_ref().map(OwnedCellKey::get);
        for cell in batch.iter() {
            self.count_cell(cell, last);
            last = Some(cell.key());
        }
        self.last = last.map(CellKey::to_owned);
        self.tally.bytes += batch.bytes().len() as u64;
    }

    #[inline]
    fn count_cell(&mut self, cell: Cell, last: Option<CellKey>) {
        let (key, tally) = (cell.key(), &mut self.tally);
        let (column, before) = (key.column(), last.map_or(&[][..], CellKey::column));
        let shared = shared_length(column, before);
        tally.rows += u64::from(shared < 2 + key.row().len());
        if shared < column.len().max(before.len()) {
            self.versions = 0;
        }
        if shared < key.row_and_family().len() && last.is_none_or(|last| !last.family().iter().eq(key.family())) {
            self.family = tally.place_of(key.family());
        }
        tally.cells += 1;
        if !self.skips_digest {
            tally.digest.0 = tally.digest.0.wrapping_add(xxh3_128(cell.bytes()));
        }

        let family = &mut tally.families[self.family];
        family.oldest = family.oldest.min(key.timestamp());
        family.newest = family.newest.max(key.timestamp());
        if cell.is_marker() {
            tally.markers += 1;
            family.has_markers = true;
        } else {
            self.versions = self.versions.saturating_add(1);
            family.versions = family.versions.max(self.versions);
        }
        if cell.tag_bytes().is_empty() {
            family.last_expiry = never();
        } else {
            let expiry = cell.expiry();
            family.tag_types.extend(cell.tags().map(|tag| tag.kind));
            family.expires(expiry);
            family.last_expiry = family.last_expiry.max(expiry.unwrap_or(never()));
        }
    }

    pub fn last(&self) -> Option<CellKey<'_>> {
        self.last.as_ref().map(OwnedCellKey::get)
    }

    pub fn bytes(&self) -> u64 {
        self.tally.bytes
    }

    pub fn finish(self) -> Tally {
        self.tally
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::batch;

    fn tally(batches: &[&[&str]]) -> Tally {
        let mut counter = Counter::default();
        batches.iter().for_each(|lines| counter.count(&batch(lines)));
        counter.finish()
    }

    #[test]
    fn cutting_changes_nothing() {
        let cells = ["a g:q 9 Put x", "a g:q 8 Delete", "a g:q 7 Put y", "b f:q 3 Put z", "b g:q 9 Put x"];
        let whole = tally(&[&cells]);
        assert_eq!((whole.rows, whole.cells, whole.markers), (2, 5, 1));
        let family = &whole.families[1];
        assert_eq!((family.oldest, family.newest, family.versions, family.has_markers), (7, 9, 2, true));
        assert_eq!(tally(&[&cells[..1], &[], &cells[1..]]), whole);
        assert_eq!(Tally::sum(&[tally(&[&cells[3..]]), tally(&[&cells[..3]])]), whole);
        assert_ne!(tally(&[&["a g:q 9 Put x"]]).digest, tally(&[&["a g:q 9 Put y"]]).digest);
    }
}
