//! Cuts a job into units of work. A plan is plain data.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::model::{Key, KeyRange, Tally};
use crate::sink::Receipt;
use crate::source::{Description, Extent, Source};

/// A unit is worth dividing once it has this many bytes.
pub const LARGE_BYTES: u64 = 32 << 20;
/// Each piece is one more HFile in a store, and a store with more than 16 blocks its region's writes.
const PIECES_IN_A_STORE: u64 = 8;
/// A file ends at this size anyway.
const HFILE_BYTES: u64 = 10 << 30;

/// A key range of one table, for one worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unit {
    /// Which of the job's transfers it is of.
    pub table: usize,
    /// Its place among that table's ranges.
    pub number: usize,
    pub range: KeyRange,
    /// The server that does most of the work, when the plan was made.
    pub server: Option<String>,
    /// An estimate.
    pub bytes: u64,
    /// How many more pieces than one it may give.
    pub spare_cuts: u32,
}

impl Unit {
    /// Takes off the second half of what follows a row, if the source knows a middle.
    pub fn halve(&mut self, reached: Key, source: &dyn Source) -> Option<Unit> {
        let spare = self.spare_cuts.checked_sub(1)?;
        let rest = KeyRange::new(reached, self.range.end.clone());
        let middle = source.middle(&rest).filter(|middle| *middle > rest.start && rest.ends_after(middle))?;
        let range = KeyRange::new(middle.clone(), rest.end);
        let half = Unit { range, bytes: self.bytes.div_ceil(2), spare_cuts: spare / 2, ..self.clone() };
        (self.range.end, self.bytes, self.spare_cuts) = (middle, self.bytes / 2, spare - half.spare_cuts);
        Some(half)
    }
}

/// A range that is done and durable. A unit gives one piece or several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub range: KeyRange,
    pub tally: Tally,
    pub receipt: Receipt,
}

/// Sizes are what servers and files claim, so their sum may not fit.
pub fn sum_of(sizes: impl Iterator<Item = u64>) -> u64 {
    sizes.fold(0, u64::saturating_add)
}

pub fn sort(pieces: &mut [Piece]) {
    pieces.sort_unstable_by(|a, b| a.range.start.cmp(&b.range.start));
}

/// Adds up pieces in key order, and checks that they are all of the range and all that the source should have.
pub fn total(pieces: &[Piece], range: &KeyRange, source: &Description) -> Result<Tally> {
    range.check_chain(pieces.iter().map(|piece| &piece.range)).context("the finished ranges do not chain")?;
    let tally = Tally::sum(pieces.iter().map(|piece| &piece.tally));
    source.check_complete(&tally).map(|()| tally)
}

/// What the units of one table are cut from. Extents and pieces are in key order.
pub struct Ground<'a> {
    pub range: &'a KeyRange,
    pub source: &'a [Extent],
    pub target: &'a [Extent],
    /// A unit ends where an extent of either side does. For HFiles only the target's count, so that a region gets few.
    pub for_hfiles: bool,
    pub done: &'a [Piece],
}

impl Ground<'_> {
    /// The units that, with the pieces that are done, chain through the range. In key order.
    pub fn units(&self, table: usize) -> Vec<Unit> {
        let extents = self.source.iter().filter(|_| !self.for_hfiles).chain(self.target);
        let mut cuts: Vec<Key> =
            extents.map(|extent| extent.range.start.clone()).filter(|key| !key.is_empty()).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let ranges: Vec<_> = KeyRange::between(&cuts).iter().filter_map(|range| range.intersect(self.range)).collect();

        let mut bytes = vec![1; ranges.len()];
        for extent in self.source {
            let sharing = &mut bytes[extent.range.overlapping(&ranges, |range| range)];
            let share = extent.bytes / sharing.len().max(1) as u64;
            sharing.iter_mut().for_each(|bytes| *bytes = share.saturating_add(*bytes));
        }

        let mut units = Vec::new();
        for (number, (range, bytes)) in ranges.iter().zip(bytes).enumerate() {
            let server_in = |extents: &[Extent]| {
                extents[range.overlapping(extents, |extent| &extent.range)]
                    .first()?
                    .server
                    .as_ref()
                    .map(|at| at.to_string())
            };
            let server = server_in(self.source).or_else(|| server_in(self.target));
            let done = &self.done[range.overlapping(self.done, |piece| &piece.range)];
            let gaps = gaps(range, done);
            let left = done.iter().fold(bytes, |left, piece| left.saturating_sub(piece.tally.bytes));
            let pieces = if self.for_hfiles { PIECES_IN_A_STORE + bytes / HFILE_BYTES } else { u32::MAX.into() };
            let pieces = pieces.saturating_sub(done.len() as u64) / gaps.len().max(1) as u64;
            let (bytes, spare_cuts) = ((left / gaps.len().max(1) as u64).max(1), pieces.saturating_sub(1) as u32);
            let unit = |range| Unit { table, number, range, server: server.clone(), bytes, spare_cuts };
            units.extend(gaps.into_iter().map(unit));
        }
        units
    }
}

/// What the pieces, which all overlap the range, leave of it.
fn gaps(range: &KeyRange, done: &[Piece]) -> Vec<KeyRange> {
    let (mut gaps, mut start) = (Vec::new(), &range.start);
    for piece in done {
        if *start < piece.range.start {
            gaps.push(KeyRange::new(start.clone(), piece.range.start.clone()));
        }
        if piece.range.end.is_empty() {
            return gaps;
        }
        start = &piece.range.end;
    }
    gaps.extend(Some(KeyRange::new(start.clone(), range.end.clone())).filter(|rest| !rest.is_empty()));
    gaps
}

/// Takes from each server in turn, and from each its largest units first. Otherwise the order is scattered, because
/// neighbours in key order share servers in the target too.
pub fn spread(mut units: Vec<Unit>) -> Vec<Unit> {
    units.sort_by_cached_key(|unit| (std::cmp::Reverse(unit.bytes.checked_ilog2()), xxh3_64(&unit.range.start)));
    let mut turns = HashMap::<Option<String>, usize>::new();
    let mut turn_of = |unit: &Unit| *turns.entry(unit.server.clone()).and_modify(|turn| *turn += 1).or_default();
    let mut units: Vec<_> = units.into_iter().map(|unit| (turn_of(&unit), unit)).collect();
    units.sort_by_key(|(turn, _)| *turn);
    units.into_iter().map(|(_, unit)| unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Address;

    fn extents(split_points: &[&str]) -> Vec<Extent> {
        let ranges = KeyRange::between(&split_points.iter().map(|&key| key.into()).collect::<Vec<_>>());
        let extent = |(at, range): (usize, _)| Extent {
            range,
            server: Some(Address { host: "h".into(), port: at as u16 / 2 }),
            bytes: 100,
        };
        ranges.into_iter().enumerate().map(extent).collect()
    }

    fn plan(range: (&str, &str), source: &[&str], target: &[&str], done: &[(&str, &str)]) -> Vec<Unit> {
        let piece = |&(start, end): &(&str, &str)| Piece {
            range: KeyRange::new(start, end),
            tally: Tally::default(),
            receipt: Receipt::Nothing,
        };
        let (range, done) = (&KeyRange::new(range.0, range.1), &done.iter().map(piece).collect::<Vec<_>>());
        Ground { range, source: &extents(source), target: &extents(target), for_hfiles: false, done }.units(0)
    }

    fn ranges(units: &[Unit]) -> String {
        units.iter().map(|unit| format!("{}-{} ", unit.range.start, unit.range.end)).collect()
    }

    #[test]
    fn units_end_at_the_regions_of_both_sides() {
        assert_eq!(ranges(&plan(("", ""), &["c", "m"], &["m", "x"], &[])), "-c c-m m-x x- ");
        assert_eq!(ranges(&plan(("d", "n"), &["c", "m"], &["m", "x"], &[])), "d-m m-n ");
    }

    #[test]
    fn done_pieces_are_left_out_whatever_the_regions_have_become() {
        assert_eq!(ranges(&plan(("", ""), &["c", "m"], &[], &[("a", "d"), ("f", "g"), ("x", "")])), "-a d-f g-m m-x ");
        assert_eq!(ranges(&plan(("", ""), &["c"], &[], &[("", "")])), "");
    }

    #[test]
    fn neighbours_in_the_queue_are_on_different_servers() {
        let units = spread(plan(("", ""), &["b", "c", "d", "e", "f"], &[], &[]));
        let servers: std::collections::HashSet<_> = units[..3].iter().map(|unit| &unit.server).collect();
        assert_eq!((units.len(), servers.len()), (6, 3));
    }
}
