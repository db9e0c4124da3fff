//! Another source as a given table can take it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Description, Source};
use crate::model::{Batches, Cell, Key, KeyRange, Retention, TableSchema, Tag, filter_cells, trim};

/// What matters of the table that cells are written to.
#[derive(Clone)]
pub struct Fit {
    pub families: BTreeMap<Key, Retention>,
    /// Whether it is on the cluster that the cells came from.
    pub same_cluster: bool,
    pub now: i64,
}

impl Fit {
    pub fn of(schema: &TableSchema, same_cluster: bool, now: i64) -> Fit {
        let families = schema.families.iter().map(|(name, family)| (name.clone(), family.retention())).collect();
        Fit { families, same_cluster, now }
    }

    /// Why a tag of this type cannot be written, if it cannot.
    pub fn objection(&self, tag_type: u8) -> Option<&'static str> {
        match tag_type {
            Tag::VISIBILITY if !self.same_cluster => {
                Some("has visibility labels, whose numbers may stand for other labels on this cluster")
            }
            Tag::MOB_REFERENCE => Some("is a reference to a MOB file of the source table, and not the value"),
            _ => None,
        }
    }

    pub fn check_tags(&self, cell: Cell) -> Result<()> {
        match cell.tags().find_map(|tag| self.objection(tag.kind)) {
            Some(objection) => bail!("the cell at {} {objection}; --drop-tags writes it without tags", cell.key()),
            None => Ok(()),
        }
    }
}

pub struct Fitted {
    inner: Arc<dyn Source>,
    fit: Fit,
    description: Description,
    /// Only when the operator has accepted the loss, since the check beforehand refuses it otherwise.
    drops_families: bool,
    trimmed: BTreeMap<Key, Retention>,
}

impl Fitted {
    pub fn new(inner: Arc<dyn Source>, fit: Fit, allow_loss: bool) -> Fitted {
        let mut description = inner.description().clone();
        let families = || description.families.iter();
        let drops_families = allow_loss && families().any(|family| !fit.families.contains_key(&family.name));
        let mut trimmed = fit.families.clone();
        trimmed.retain(|name, retention| {
            (retention.keeps_deleted || retention.new_version_behavior)
                && families().any(|family| family.name == *name && family.has_markers)
        });
        description.expected.take_if(|_| drops_families || !trimmed.is_empty());
        Fitted { inner, fit, description, drops_families, trimmed }
    }
}

impl Source for Fitted {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self, range: &KeyRange) -> Batches {
        let mut cells = self.inner.open(range);
        if self.drops_families {
            let families = self.fit.families.clone();
            cells = filter_cells(cells, move |cell| families.contains_key(cell.key().family()));
        }
        // The tags of other sources were known in advance.
        if self.description.is_live {
            let fit = self.fit.clone();
            cells = Box::new(cells.map(move |batch| {
                let batch = batch?;
                batch.iter().try_for_each(|cell| fit.check_tags(cell))?;
                Ok(batch)
            }));
        }
        trim(cells, self.trimmed.clone(), self.fit.now)
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        self.inner.middle(range)
    }
}
