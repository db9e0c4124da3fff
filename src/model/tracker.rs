//! The read rules: which stored cells a reader sees.

use super::{Cell, CellType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Marker,
    /// Past its own TTL tag.
    Expired,
    Deleted {
        /// The marker is for this version alone, so an older one may be live.
        alone: bool,
    },
    /// No marker hides it. The newest such version of a column has rank 1; see [`super::Retention::rank_limit`].
    Live {
        rank: u32,
    },
}

/// Follows cells in their order, as HBase's ScanDeleteTracker does. A marker always comes before what it hides.
#[derive(Default)]
pub struct Tracker {
    now: i64,
    column: Vec<u8>,
    family_deleted_at: Option<i64>,
    /// Descending.
    family_versions: Vec<i64>,
    column_deleted: bool,
    version_deleted: Option<i64>,
    live: u32,
    deleted: u32,
}

impl Tracker {
    pub fn new(now: i64) -> Tracker {
        Tracker { now, ..Default::default() }
    }

    /// The live puts of the current column so far.
    pub fn live(&self) -> u32 {
        self.live
    }

    /// The deleted puts of the current column so far.
    pub fn deleted(&self) -> u32 {
        self.deleted
    }

    pub fn next(&mut self, cell: Cell) -> Fate {
        let key = cell.key();
        if key.column() != self.column {
            if !self.column.starts_with(key.row_and_family()) {
                self.family_deleted_at = None;
                self.family_versions.clear();
            }
            (self.column_deleted, self.version_deleted, self.live, self.deleted) = (false, None, 0, 0);
            self.column.clear();
            self.column.extend_from_slice(key.column());
        }
        if cell.has_expired(self.now) {
            return if cell.is_marker() { Fate::Marker } else { Fate::Expired };
        }
        let timestamp = key.timestamp();
        match cell.kind() {
            CellType::Put => return self.judge(timestamp),
            CellType::Delete => self.version_deleted = Some(timestamp),
            CellType::DeleteColumn => self.column_deleted = true,
            CellType::DeleteFamilyVersion => self.family_versions.push(timestamp),
            CellType::DeleteFamily => self.family_deleted_at = self.family_deleted_at.max(Some(timestamp)),
        }
        Fate::Marker
    }

    fn judge(&mut self, timestamp: i64) -> Fate {
        let with_older = self.column_deleted || self.family_deleted_at >= Some(timestamp);
        let in_family = self.family_versions.binary_search_by(|deleted| timestamp.cmp(deleted)).is_ok();
        if with_older || in_family || self.version_deleted == Some(timestamp) {
            self.deleted = self.deleted.saturating_add(1);
            return Fate::Deleted { alone: !with_older };
        }
        self.live = self.live.saturating_add(1);
        Fate::Live { rank: self.live }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::batch;

    #[test]
    fn each_marker_hides_what_hbase_says() {
        let (alone, with_older) = (Fate::Deleted { alone: true }, Fate::Deleted { alone: false });
        let cases = [
            ("r f: 70 DeleteFamilyVersion", Fate::Marker),
            ("r f: 20 DeleteFamily", Fate::Marker),
            ("r f: 20 Put", with_older),
            ("r f:a 80 Put", Fate::Live { rank: 1 }),
            ("r f:a 70 Put", alone),
            ("r f:a 60 Delete", Fate::Marker),
            ("r f:a 60 Put", alone),
            (r"r f:a 55 Put v 8=\x00\x00\x00\x00\x00\x00\x00\x01", Fate::Expired),
            ("r f:a 50 Put", Fate::Live { rank: 2 }),
            ("r f:a 40 DeleteColumn", Fate::Marker),
            ("r f:a 30 Put", with_older),
            ("r f:b 30 Put", Fate::Live { rank: 1 }),
            ("r f:b 19 Put", with_older),
            ("r g:b 70 Put", Fate::Live { rank: 1 }),
            ("r g:b 10 Put", Fate::Live { rank: 2 }),
        ];
        let mut tracker = Tracker::new(100);
        for (line, fate) in cases {
            assert_eq!(tracker.next(batch(&[line]).first().unwrap()), fate, "{line}");
        }
    }
}
