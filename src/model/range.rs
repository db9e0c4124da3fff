//! Ranges of row keys: the unit of all work.

use std::fmt;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::Key;

/// The rows from `start` up to, but not including, `end`. An empty `end` is open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyRange {
    pub start: Key,
    pub end: Key,
}

impl KeyRange {
    pub fn all() -> KeyRange {
        KeyRange::default()
    }

    pub fn new(start: impl Into<Key>, end: impl Into<Key>) -> KeyRange {
        KeyRange { start: start.into(), end: end.into() }
    }

    /// The rows from `first` to `last`, both included.
    pub fn through(first: &Key, last: &Key) -> KeyRange {
        // A scan's stop row may be no longer than any other.
        let end = if last.len() < super::MAX_ROW_BYTES { last.successor() } else { KeyRange::with_prefix(last).end };
        KeyRange::new(first.clone(), end)
    }

    pub fn with_prefix(prefix: &[u8]) -> KeyRange {
        let mut end = prefix.to_vec();
        while end.pop_if(|byte| *byte == 0xFF).is_some() {}
        if let Some(last) = end.last_mut() {
            *last += 1;
        }
        KeyRange::new(prefix, Key(end))
    }

    /// The chain of ranges that ascending, non-empty split points cut all keys into.
    pub fn between(split_points: &[Key]) -> Vec<KeyRange> {
        let open = [Key::default()];
        let starts = open.iter().chain(split_points);
        let ends = split_points.iter().chain(&open);
        starts.zip(ends).map(|(start, end)| KeyRange::new(start.clone(), end.clone())).collect()
    }

    /// The reverse of [`between`](Self::between), for items whose ranges chain.
    pub fn split_points<T>(items: &[T], range_of: impl Fn(&T) -> &KeyRange) -> Vec<Key> {
        items.iter().skip(1).map(|item| range_of(item).start.clone()).collect()
    }

    pub fn contains(&self, row: &[u8]) -> bool {
        row >= &*self.start && self.ends_after(row)
    }

    pub fn ends_after(&self, row: &[u8]) -> bool {
        self.end.is_empty() || row < &*self.end
    }

    pub fn is_empty(&self) -> bool {
        !self.ends_after(&self.start)
    }

    /// The rows in both ranges, if there are any.
    pub fn intersect(&self, other: &KeyRange) -> Option<KeyRange> {
        let end = if other.end.is_empty() || !self.ends_after(&other.end) { &self.end } else { &other.end };
        let both = KeyRange::new((&self.start).max(&other.start).clone(), end.clone());
        (!both.is_empty()).then_some(both)
    }

    /// Which of some items, whose ranges ascend, have rows of this range.
    pub fn overlapping<T>(&self, items: &[T], range_of: impl Fn(&T) -> &KeyRange) -> std::ops::Range<usize> {
        let start = items.partition_point(|item| !range_of(item).ends_after(&self.start));
        start..items.partition_point(|item| self.ends_after(&range_of(item).start)).max(start)
    }

    /// Checks that the ranges, in the order given, hold each key of this range exactly once.
    pub fn check_chain<'a>(&self, ranges: impl IntoIterator<Item = &'a KeyRange>) -> Result<()> {
        let mut next = Some(&self.start);
        for range in ranges {
            match next {
                _ if range.is_empty() => bail!("{range} is backwards"),
                Some(next) if *next == range.start => {}
                Some(next) if *next < range.start => {
                    bail!("nothing covers {}", KeyRange::new(next.clone(), range.start.clone()))
                }
                _ => bail!("{range} overlaps the range before it"),
            }
            next = Some(&range.end).filter(|end| !end.is_empty());
        }
        match next {
            None if self.end.is_empty() => Ok(()),
            Some(next) if !self.end.is_empty() && *next == self.end => Ok(()),
            Some(next) if self.ends_after(next) => {
                bail!("nothing covers {}", KeyRange::new(next.clone(), self.end.clone()))
            }
            _ => bail!("the last range reaches past {self}"),
        }
    }
}

impl fmt::Display for KeyRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.start.is_empty(), self.end.is_empty()) {
            (true, true) => write!(f, "all rows"),
            (true, false) => write!(f, "rows before {:?}", self.end),
            (false, true) => write!(f, "rows from {:?} on", self.start),
            (false, false) => write!(f, "rows {:?} to {:?}", self.start, self.end),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chain(ranges: &[(&str, &str)]) -> Result<(), String> {
        let ranges: Vec<_> = ranges.iter().map(|&(start, end)| KeyRange::new(start, end)).collect();
        KeyRange::all().check_chain(&ranges).map_err(|error| error.to_string())
    }

    #[test]
    fn a_chain_has_no_hole_or_overlap() {
        assert_eq!(chain(&[("", "a"), ("a", "")]), Ok(()));
        assert_eq!(chain(&[]).unwrap_err(), "nothing covers all rows");
        assert_eq!(chain(&[("", "a")]).unwrap_err(), "nothing covers rows from 'a' on");
        assert_eq!(chain(&[("", "a"), ("b", "")]).unwrap_err(), "nothing covers rows 'a' to 'b'");
        assert!(chain(&[("", "b"), ("a", "")]).unwrap_err().contains("overlaps"));
        assert!(chain(&[("", ""), ("", "")]).unwrap_err().contains("overlaps"));
    }

    #[test]
    fn a_prefix_ends_at_the_next_key_without_it() {
        assert_eq!(KeyRange::with_prefix(b"a\xFF").end.0, b"b");
        assert_eq!(KeyRange::with_prefix(b"\xFF\xFF").end.0, b"");
    }

    #[test]
    fn an_open_end_is_above_every_key() {
        let both = |a: (&str, &str), b: (&str, &str)| KeyRange::new(a.0, a.1).intersect(&KeyRange::new(b.0, b.1));
        assert_eq!(both(("a", ""), ("", "c")), Some(KeyRange::new("a", "c")));
        assert_eq!(both(("", "c"), ("a", "")), Some(KeyRange::new("a", "c")));
        assert_eq!(both(("", "a"), ("a", "")), None);
    }
}
