//! Deals units out to shares of about equal size.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::job::plan::{LARGE_BYTES, Unit, sum_of};
use crate::source::Source;

/// A share is done whole or not at all, so this is what the loss of a worker costs.
const SHARE_BYTES: u64 = 16 << 30;
const MAX_SHARES: usize = 100_000;
/// What a unit costs apart from its bytes.
const UNIT_BYTES: u64 = 1 << 20;

/// How a job is shared out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Division {
    /// How many shares can run at once.
    pub workers: usize,
    /// Whether there are to be no more shares than workers.
    pub is_fixed: bool,
    /// Whether every machine mounts this one's paths in the same place.
    pub is_mounted: bool,
    /// Whether the machine that plans the job will finish it.
    pub finishes_here: bool,
}

impl Division {
    /// The shares divide a rate among themselves, so with one they must all run at once.
    pub(super) fn shares_for(&self, bytes: u64, has_rate: bool) -> usize {
        let workers = self.workers.clamp(1, MAX_SHARES);
        let waves = if self.is_fixed || has_rate { 1 } else { bytes.div_ceil(SHARE_BYTES * workers as u64).max(1) };
        (waves as usize).saturating_mul(workers).min(MAX_SHARES)
    }
}

/// Units are in the order of their tables and keys, and each share gets neighbours. `sources` has each table's.
pub fn deal(mut units: Vec<Unit>, sources: &[&dyn Source], shares: usize) -> Vec<Vec<Unit>> {
    let most = (sum_of(units.iter().map(|unit| unit.bytes)) / shares as u64).max(LARGE_BYTES);
    let mut divided = Vec::with_capacity(units.len());
    units.reverse();
    while let Some(mut unit) = units.pop() {
        match (unit.bytes > most).then(|| unit.halve(unit.range.start.clone(), sources[unit.table])).flatten() {
            Some(half) => units.extend([half, unit]),
            None => divided.push(unit),
        }
    }
    let sizes: Vec<_> = divided.iter().map(|unit| unit.bytes).collect();
    let mut divided = divided.into_iter();
    cut(&sizes, shares).into_iter().map(|share| divided.by_ref().take(share.len()).collect()).collect()
}

/// Cuts a list into at most `shares` stretches, none of them empty.
pub fn cut(sizes: &[u64], shares: usize) -> Vec<Range<usize>> {
    let costs = || sizes.iter().map(|size| u128::from(*size) + u128::from(UNIT_BYTES));
    let (all, mut before, mut last) = (costs().sum::<u128>(), 0, None);
    let mut stretches: Vec<Range<usize>> = Vec::new();
    for (at, cost) in costs().enumerate() {
        let share = Some((before + cost / 2) * shares as u128 / all);
        match stretches.last_mut() {
            Some(stretch) if share == last => stretch.end += 1,
            _ => stretches.push(at..at + 1),
        }
        (before, last) = (before + cost, share);
    }
    stretches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_are_even_and_never_empty() {
        let gib = |sizes: &[u64], shares| cut(&sizes.iter().map(|size| size << 30).collect::<Vec<_>>(), shares);
        assert_eq!(gib(&[1, 1, 1, 1], 2), [0..2, 2..4]);
        assert_eq!(gib(&[9, 1, 1, 1, 6], 2), [0..1, 1..5]);
        assert_eq!(gib(&[0, 0], 5), [0..1, 1..2]);
        assert!(gib(&[], 5).is_empty());
    }

    #[test]
    fn a_large_job_comes_in_whole_waves_unless_it_has_a_rate() {
        let division = Division { workers: 10, is_fixed: false, is_mounted: false, finishes_here: false };
        assert_eq!([0, 160 << 30, 161 << 30].map(|bytes| division.shares_for(bytes, false)), [10, 10, 20]);
        assert_eq!(division.shares_for(u64::MAX, true), 10);
    }
}
