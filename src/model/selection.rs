//! Which cells a job is about.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::filter::filter_rows;
use super::{Batches, Cell, Fate, Filter, Key, KeyRange, Retention, StockRaw, Tracker};

/// Timestamps from `since` up to, but not including, `until`. As in HBase, 0 and the largest number are open ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeRange {
    pub since: i64,
    pub until: i64,
}

impl TimeRange {
    pub const ALL: TimeRange = TimeRange { since: 0, until: i64::MAX };

    pub fn contains(self, timestamp: i64) -> bool {
        (self.since == 0 || timestamp >= self.since) && (self.until == i64::MAX || timestamp < self.until)
    }

    pub fn is_empty(self) -> bool {
        self.since >= self.until
    }
}

/// A pattern that is looked for anywhere in a row key. `.` is any one byte, and `\xHH` that byte.
#[derive(Clone, Debug, SerializeDisplay, DeserializeFromStr)]
pub struct RowRegex(regex::bytes::Regex);

impl FromStr for RowRegex {
    type Err = regex::Error;

    fn from_str(text: &str) -> Result<RowRegex, regex::Error> {
        regex::bytes::RegexBuilder::new(text).unicode(false).dot_matches_new_line(true).build().map(RowRegex)
    }
}

impl fmt::Display for RowRegex {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for RowRegex {
    fn eq(&self, other: &RowRegex) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub range: KeyRange,
    pub row_regex: Option<RowRegex>,
    /// Empty means all.
    pub families: BTreeSet<Key>,
    /// How many of each column's newest live versions.
    pub versions: u32,
    pub time: TimeRange,
    /// Also the markers, and the cells that they hide, of families that do not keep them.
    pub raw: bool,
    /// No markers, and none of the cells that they hide.
    pub no_deletes: bool,
    /// With `raw`: the stock tools' reading of the times and the versions.
    pub stock_raw: Option<StockRaw>,
    pub filter: Option<Filter>,
}

impl Default for Selection {
    fn default() -> Selection {
        Selection {
            range: KeyRange::all(),
            row_regex: None,
            families: BTreeSet::new(),
            versions: Retention::ALL_VERSIONS,
            time: TimeRange::ALL,
            raw: false,
            no_deletes: false,
            stock_raw: None,
            filter: None,
        }
    }
}

impl Selection {
    pub fn has_family(&self, family: &[u8]) -> bool {
        self.families.is_empty() || self.families.contains(family)
    }

    pub fn limits_versions(&self) -> bool {
        self.versions < Retention::ALL_VERSIONS
    }

    /// Whether deleted cells travel where they are kept. Asking for the newest versions means live ones.
    pub fn takes_deleted(&self) -> bool {
        !self.no_deletes && (self.raw || !self.limits_versions())
    }

    /// A marker for one version has that version's timestamp, however late it was written. So a window has no lower
    /// bound for markers.
    pub fn marker_time(&self) -> TimeRange {
        if self.stock_raw.is_some() { self.time } else { TimeRange { since: 0, ..self.time } }
    }

    /// Leaves the rows, families, versions and times that another selection has too.
    pub fn narrow_to(&mut self, other: &Selection) -> Result<()> {
        let disjoint = |what| usage!("the export was made with other {what} than are selected now");
        self.range = self.range.intersect(&other.range).ok_or_else(|| disjoint("rows"))?;
        if self.row_regex.is_some() && other.row_regex.is_some() && self.row_regex != other.row_regex {
            return Err(disjoint("rows"));
        }
        self.row_regex = self.row_regex.take().or_else(|| other.row_regex.clone());
        self.filter = self.filter.take().or_else(|| other.filter.clone());
        if self.families.is_empty() {
            self.families.clone_from(&other.families);
        }
        self.versions = self.versions.min(other.versions);
        self.time =
            TimeRange { since: self.time.since.max(other.time.since), until: self.time.until.min(other.time.until) };
        if self.time.since > self.time.until { Err(disjoint("times")) } else { Ok(()) }
    }

    /// Applies the row pattern and the filter, which no source does by itself.
    pub fn match_rows(&self, cells: Batches) -> Batches {
        let cells = self.filter.iter().fold(cells, |cells, filter| filter.apply(cells));
        let Some(RowRegex(pattern)) = self.row_regex.clone() else { return cells };
        filter_rows(cells, move |row| pattern.is_match(row))
    }

    /// Applies families, times and versions to sorted cells as they are stored, markers and all.
    pub fn pick(&self, cells: Batches, now: i64) -> Batches {
        let takes_all = self.takes_deleted() && !self.limits_versions();
        if takes_all && self.families.is_empty() && self.time == TimeRange::ALL {
            return cells;
        }
        if let Some(raw) = self.stock_raw.filter(|_| self.limits_versions()) {
            let all = Selection { versions: Retention::ALL_VERSIONS, ..self.clone() };
            return raw.limit(all.pick(cells, now), self.versions);
        }
        let (selection, mut tracker) = (self.clone(), Tracker::new(now));
        filter_cells(cells, move |cell| {
            let time = if cell.is_marker() { selection.marker_time() } else { selection.time };
            if !selection.has_family(cell.key().family()) || !time.contains(cell.key().timestamp()) {
                return false;
            }
            match tracker.next(cell) {
                Fate::Marker => !selection.no_deletes,
                Fate::Live { rank } => rank <= selection.versions,
                Fate::Deleted { .. } => selection.takes_deleted() && tracker.live() < selection.versions,
                Fate::Expired => tracker.live() < selection.versions,
            }
        })
    }
}

/// `keep` sees each cell once, in order.
pub fn filter_cells(cells: Batches, mut keep: impl FnMut(Cell) -> bool + Send + 'static) -> Batches {
    Box::new(cells.map(move |batch| Ok(batch?.filter(&mut keep))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{lines, stream};

    const STORED: [&str; 6] =
        ["r f:q 40 Put d", "r f:q 30 Delete", "r f:q 30 Put c", "r f:q 20 Put b", "r f:q 10 Put a", "r g:q 5 Delete"];

    fn picked(selection: Selection) -> Vec<usize> {
        let found = lines(selection.pick(stream(&STORED), 0));
        found.iter().map(|line| STORED.iter().position(|stored| stored == line).unwrap()).collect()
    }

    #[test]
    fn a_deleted_version_does_not_use_up_the_limit() {
        assert_eq!(picked(Selection { versions: 2, ..Default::default() }), [0, 1, 3, 5]);
        assert_eq!(picked(Selection { versions: 2, raw: true, ..Default::default() }), [0, 1, 2, 3, 5]);
    }

    #[test]
    fn a_window_has_older_markers_but_no_later_ones() {
        assert_eq!(picked(Selection { time: TimeRange { since: 20, until: 30 }, ..Default::default() }), [3, 5]);
    }

    #[test]
    fn without_deletes_no_hidden_cell_comes_back() {
        assert_eq!(picked(Selection { no_deletes: true, ..Default::default() }), [0, 3, 4]);
    }

    #[test]
    fn a_pattern_matches_bytes() {
        let selection = Selection { row_regex: Some(r"^é.\xff$".parse().unwrap()), ..Default::default() };
        let rows = [r"\xC3\xA9\x0A\xFF f:q 1 Put", r"\xC3\xA9\x80\xFF f:q 1 Put", r"\xC3\xA9\xFF f:q 1 Put"];
        assert_eq!(lines(selection.match_rows(stream(&rows))), rows[..2]);
    }
}
