//! Visibility labels. A tag holds their numbers, which mean something only together with a cluster's list.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use prost::encoding::{decode_varint, encode_varint};
use serde::{Deserialize, Serialize};

use super::{Batch, BatchBuilder, Cell, Tag};

/// The number of each label.
pub type Labels = BTreeMap<String, i32>;

/// What the user who read some cells could see. It travels with them in an export's manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clearance {
    /// Those of the cluster, if it has them and the user may list them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
    /// Whether cells may have been hidden, so that their absence proves nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// What could not be read, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
}

/// Turns one cluster's numbers into another's.
#[derive(Clone, Debug)]
pub struct Renumbering {
    /// By the old number: the name, and the new number if there is one.
    labels: HashMap<i32, (String, Option<i32>)>,
}

impl Renumbering {
    pub fn new(from: &Labels, to: &Labels) -> Renumbering {
        let labels = from.iter().map(|(name, old)| (*old, (name.clone(), to.get(name).copied())));
        Renumbering { labels: labels.collect() }
    }

    /// Whether every label exists on the other side.
    pub fn is_complete(&self) -> bool {
        self.labels.values().all(|(_, new)| new.is_some())
    }

    /// Whether every label that exists there has the same number.
    pub fn changes_nothing(&self) -> bool {
        self.labels.iter().all(|(old, (_, new))| new.is_none_or(|new| new == *old))
    }

    pub fn apply(&self, batch: Batch) -> Result<Batch> {
        if batch.iter().all(|cell| cell.tag_bytes().is_empty()) {
            return Ok(batch);
        }
        let mut cells = BatchBuilder::with_capacity(batch.bytes().len());
        for cell in batch.iter() {
            cells.push_keyed(cell.key(), cell.value(), &self.tags_of(cell)?)?;
        }
        Ok(cells.finish())
    }

    pub fn tags_of(&self, cell: Cell) -> Result<Vec<u8>> {
        let mut tags = Vec::with_capacity(cell.tag_bytes().len());
        for Tag { kind, value } in cell.tags() {
            let renumbered = (kind == Tag::VISIBILITY).then(|| self.renumber(value)).transpose();
            let renumbered = renumbered.map_err(|cause| anyhow!("the cell at {} has {cause}", cell.key()))?;
            let value = renumbered.as_deref().unwrap_or(value);
            tags.extend(u16::try_from(value.len() + 1)?.to_be_bytes());
            tags.push(kind);
            tags.extend(value);
        }
        Ok(tags)
    }

    /// A tag lists the labels that a reader must have, and negated those that they must lack.
    fn renumber(&self, mut value: &[u8]) -> Result<Vec<u8>, String> {
        let mut numbers = Vec::new();
        while !value.is_empty() {
            let old = decode_varint(&mut value).map_err(|_| "a damaged visibility tag")? as i32;
            numbers.push(match self.labels.get(&old.saturating_abs()) {
                Some((_, Some(new))) => new.saturating_mul(old.signum()),
                Some((name, None)) => {
                    return Err(format!(
                        "the visibility label {name:?}, which the target lacks: add it with add_labels"
                    ));
                }
                None => return Err(format!("the visibility label number {old}, which the source did not list")),
            });
        }
        // HBase matches markers with cells by comparing sorted lists.
        numbers.sort_unstable();
        let mut value = Vec::new();
        numbers.into_iter().for_each(|number| encode_varint((number as u32).into(), &mut value));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_sign_and_are_sorted_anew() {
        let labels = |names: &str| names.split(' ').map(str::to_owned).zip(1..).collect::<Labels>();
        let renumbering = Renumbering::new(&labels("system a b c"), &labels("system b a"));
        assert_eq!(renumbering.renumber(b"\x02\x03").unwrap(), b"\x02\x03");
        assert_eq!(renumbering.renumber(b"\xFD\xFF\xFF\xFF\x0F\x02").unwrap(), b"\xFE\xFF\xFF\xFF\x0F\x03");
        assert!(renumbering.renumber(b"\x04").unwrap_err().contains("\"c\", which the target lacks"));
        assert!(renumbering.renumber(b"\x05").is_err() && renumbering.renumber(b"\x80").is_err());
        assert!(!renumbering.is_complete() && !renumbering.changes_nothing());
    }
}
