//! What a scan gives of the cells that a store holds.

use std::collections::BTreeMap;

use anyhow::bail;

use super::{Batches, Cell, Fate, Key, Retention, Tag, TimeRange, Tracker};

/// What a reader sees of sorted cells, in families without NEW_VERSION_BEHAVIOR.
pub fn visible(
    cells: Batches,
    families: BTreeMap<Key, Retention>,
    time: TimeRange,
    versions: u32,
    now: i64,
) -> Batches {
    let (mut tracker, mut family, mut retention) = (Tracker::new(now), Key::default(), Retention::UNKNOWN);
    Box::new(cells.map(move |batch| {
        let mut labelled = None;
        let batch = batch?.filter(|cell| {
            let (key, timestamp) = (cell.key(), cell.key().timestamp());
            if key.family() != &*family {
                family.set(key.family());
                retention = families.get(&family).copied().unwrap_or(Retention::UNKNOWN);
            }
            // A later marker hides the past too, unless the family keeps deleted cells.
            if !time.contains(timestamp) && (retention.keeps_deleted || !cell.is_marker()) {
                return false;
            }
            match tracker.next(cell) {
                Fate::Live { rank } => return rank <= versions.min(retention.rank_limit(timestamp, now)),
                Fate::Marker | Fate::Deleted { .. } if has_label(cell) => labelled = Some(key.to_owned()),
                _ => {}
            }
            false
        });
        match labelled {
            Some(key) => bail!(
                "visibility labels decide what is deleted at {}, and only a region server can tell: read the table \
                 itself, or take all that is stored with --raw",
                key.get()
            ),
            None => Ok(batch),
        }
    }))
}

fn has_label(cell: Cell) -> bool {
    cell.tags().any(|tag| tag.kind == Tag::VISIBILITY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::stream;

    #[test]
    fn a_delete_that_depends_on_labels_is_refused() {
        let fails =
            |lines: &[&str]| visible(stream(lines), [].into(), TimeRange::ALL, 9, 0).any(|batch| batch.is_err());
        assert!(!fails(&["r f:q 2 Delete", "r f:q 1 Put v 2=x"]));
        assert!(fails(&["r f:q 1 Delete", "r f:q 1 Put v 2=x"]));
        assert!(fails(&["r f:q 1 Delete v 2=x", "r f:q 1 Put v"]));
    }
}
