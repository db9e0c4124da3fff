//! Another source with families renamed or tags dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::{Description, Reading, Source};
use crate::model::{Batch, BatchBuilder, Batches, FamilySchema, FamilyTally, Key, KeyRange, Retention};
use crate::runtime::Resources;
use crate::sort::combine;

/// Changes to the cells on their way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reshape {
    /// Old family names and their new ones.
    pub renames: BTreeMap<Key, Key>,
    pub drop_tags: bool,
}

struct Reshaped {
    inner: Arc<dyn Source>,
    reshape: Reshape,
    description: Description,
    /// Set if the new names put a row's cells into another order.
    combiner: Option<Resources>,
}

impl Reshape {
    pub fn renaming(pairs: &[(Key, Key)]) -> Result<Reshape> {
        let renames: BTreeMap<_, _> = pairs.iter().cloned().collect();
        match pairs.iter().find(|(old, new)| renames[old] != *new) {
            Some((old, _)) => Err(usage!("the renames give family {old:?} two names")),
            None => Ok(Reshape { renames, drop_tags: false }),
        }
    }

    pub fn apply(&self, inner: Arc<dyn Source>, reading: &Reading) -> Result<Arc<dyn Source>> {
        if *self == Reshape::default() {
            return Ok(inner);
        }
        let old = inner.description();
        if let Some(unknown) = self.renames.keys().find(|name| !old.has_family(name)) {
            return Err(usage!("no family {unknown:?} is selected from {}: check --rename-family", old.name));
        }
        let description = self.describe(old, reading)?;
        let in_order = old.families.iter().map(|family| self.name_of(&family.name)).is_sorted_by(|a, b| a < b);
        let combiner = (!in_order).then(|| reading.resources.clone());
        Ok(Arc::new(Reshaped { inner, reshape: self.clone(), description, combiner }))
    }

    pub fn new_names(&self, families: &BTreeSet<Key>) -> BTreeSet<Key> {
        families.iter().map(|family| self.name_of(family).into()).collect()
    }

    fn name_of<'a>(&'a self, family: &'a [u8]) -> &'a [u8] {
        self.renames.get(family).map_or(family, |name| name)
    }

    fn describe(&self, old: &Description, reading: &Reading) -> Result<Description> {
        let mut families = BTreeMap::<Key, FamilyTally>::new();
        for family in &old.families {
            let name = Key::from(self.name_of(&family.name));
            let is_merge = families.contains_key(&name);
            let joined = families.entry(name.clone()).or_insert_with(|| FamilyTally::empty(name.clone()));
            let versions = joined.versions.saturating_add(family.versions);
            joined.add(family);
            joined.versions = versions.min(Retention::ALL_VERSIONS);
            if is_merge && joined.has_markers && !reading.allow_loss {
                bail!(
                    "in family {name:?} the delete markers of one renamed family would hide the cells of another: \
                     leave them out with --no-deletes, or accept that with --allow-loss"
                );
            }
            if is_merge {
                reading.notes.add(format!("families were merged into {name:?}; among equal keys the last family won"));
            }
            if self.drop_tags {
                (joined.tag_types, joined.first_expiry, joined.last_expiry) = (BTreeSet::new(), None, i64::MAX);
            }
        }
        let mut description = Description {
            families: families.into_values().collect(),
            expected: None,
            bytes_with_repeats: None,
            ..old.clone()
        };
        if let Some(schema) = &mut description.schema {
            for (name, family) in std::mem::take(&mut schema.families) {
                let joined = schema.families.entry(self.name_of(&name).into());
                joined.and_modify(|joined| widen(joined, family.retention())).or_insert(family);
            }
        }
        if self.drop_tags {
            reading.notes.add("cell tags (TTL, ACL, visibility) were dropped");
        }
        Ok(description)
    }

    fn rewrite(&self, batch: Batch) -> Result<Batch> {
        let mut cells = BatchBuilder::with_capacity(batch.bytes().len());
        for cell in batch.iter() {
            let key = cell.key();
            let column = [key.row(), self.name_of(key.family()), key.qualifier()];
            let tags = if self.drop_tags { &[] } else { cell.tag_bytes() };
            cells.push_fields(column, key.timestamp(), cell.kind(), cell.value(), tags)?;
        }
        Ok(cells.finish())
    }
}

/// Makes a family keep all that it and another one kept apart.
fn widen(family: &mut FamilySchema, other: Retention) {
    let (own, settings) = (family.retention(), &mut family.settings);
    let sum = |a: u32, b| a.saturating_add(b).min(Retention::ALL_VERSIONS).to_string();
    settings.set("VERSIONS", &sum(own.versions, other.versions));
    settings.set("MIN_VERSIONS", &sum(own.min_versions, other.min_versions));
    let seconds = own.ttl_millis.zip(other.ttl_millis).map_or(i32::MAX.into(), |(a, b)| a.max(b) / 1000);
    settings.set("TTL", &seconds.to_string());
    if other.keeps_deleted {
        settings.set("KEEP_DELETED_CELLS", "TRUE");
    }
}

impl Source for Reshaped {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let reshape = self.reshape.clone();
        let cells = Box::new(self.inner.open(range).map(move |batch| reshape.rewrite(batch?)));
        let Some(resources) = &self.combiner else { return cells };
        combine(cells, resources.sort_memory() / resources.jobs / 2, &resources.temp_dir, resources.stop.clone())
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        self.inner.middle(range)
    }
}
