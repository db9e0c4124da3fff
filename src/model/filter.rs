//! What the stock tools select by, beyond rows, families, times and versions.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Batches, JavaRegex, Key, KeyRange, filter_cells};

/// Judges each cell by its key alone, markers too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Row(JavaRegex),
    Qualifiers(Vec<KeyRange>),
    Timestamps(BTreeSet<i64>),
}

impl Filter {
    pub fn apply(&self, cells: Batches) -> Batches {
        match self.clone() {
            Filter::Row(pattern) => filter_rows(cells, move |row| pattern.is_match(row)),
            Filter::Qualifiers(ranges) => {
                filter_cells(cells, move |cell| ranges.iter().any(|range| range.contains(cell.key().qualifier())))
            }
            Filter::Timestamps(times) => filter_cells(cells, move |cell| times.contains(&cell.key().timestamp())),
        }
    }
}

/// `keep` sees each row once.
pub(super) fn filter_rows(cells: Batches, keep: impl Fn(&[u8]) -> bool + Send + 'static) -> Batches {
    let (mut row, mut is_kept) = (Key::default(), false);
    filter_cells(cells, move |cell| {
        if cell.row() != &*row {
            row.set(cell.row());
            is_kept = keep(&row);
        }
        is_kept
    })
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Filter::Row(pattern) => write!(f, "rows that match {pattern}"),
            Filter::Qualifiers(ranges) => {
                let bounds: Vec<_> = ranges.iter().map(|range| &range.start..&range.end).collect();
                write!(f, "qualifiers in {bounds:?}")
            }
            Filter::Timestamps(times) => write!(f, "timestamps in {times:?}"),
        }
    }
}

/// A raw scan as a server makes it: its time range bounds the markers too, and deleted versions use up its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StockRaw {
    CountsPuts,
    /// A scan that has a filter counts the markers as well.
    CountsCells,
}

impl StockRaw {
    /// Ends each column where the server would.
    pub(super) fn limit(self, cells: Batches, versions: u32) -> Batches {
        let (mut column, mut count) = (Key::default(), 0u32);
        filter_cells(cells, move |cell| {
            if cell.key().column() != &*column {
                column.set(cell.key().column());
                count = 0;
            }
            count = count.saturating_add((self == StockRaw::CountsCells || !cell.is_marker()).into());
            count <= versions
        })
    }
}
