//! Another source as a given table can take it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Description, Source};
use crate::cluster::{self, Cluster};
use crate::model::{Batches, Cell, Key, KeyRange, Renumbering, Retention, TableSchema, Tag, filter_cells, trim};

/// What matters of the table that cells are written to.
#[derive(Clone)]
pub struct Fit {
    pub families: BTreeMap<Key, Retention>,
    pub labels: Labelling,
    pub now: i64,
}

impl Fit {
    pub fn of(schema: &TableSchema, labels: Labelling, now: i64) -> Fit {
        let families = schema.families.iter().map(|(name, family)| (name.clone(), family.retention())).collect();
        Fit { families, labels, now }
    }

    /// Whether a tag of this type may be one that cannot be written.
    pub fn may_refuse(&self, tag_type: u8) -> bool {
        match (tag_type, &self.labels) {
            (Tag::VISIBILITY, Labelling::Kept) => false,
            (Tag::VISIBILITY, Labelling::Renumbered(renumbering)) => !renumbering.is_complete(),
            _ => matches!(tag_type, Tag::VISIBILITY | Tag::MOB_REFERENCE),
        }
    }

    pub fn check_tags(&self, cell: Cell) -> Result<()> {
        let objection = match (cell.tags().find(|tag| self.may_refuse(tag.kind)).map(|tag| tag.kind), &self.labels) {
            (None, _) => return Ok(()),
            (Some(Tag::VISIBILITY), Labelling::Renumbered(renumbering)) => return renumbering.tags_of(cell).map(drop),
            (Some(Tag::VISIBILITY), Labelling::Refused(reason)) => &format!("has visibility labels, {reason}"),
            _ => "is a reference to a MOB file of the source table, and not the value",
        };
        bail!("the cell at {} {objection}; --drop-tags writes it without tags", cell.key())
    }
}

/// What becomes of visibility labels in another table.
#[derive(Clone)]
pub enum Labelling {
    Kept,
    Renumbered(Arc<Renumbering>),
    Refused(&'static str),
}

impl Labelling {
    /// `same_cluster` says that the cells came from this one, or are taken to be meant for it.
    pub fn at(cluster: &Arc<dyn Cluster>, source: &Description, same_cluster: bool) -> Result<Labelling> {
        const UNENFORCED: Labelling =
            Labelling::Refused("which this cluster does not enforce, so every reader would see it");
        let Some(from) = &source.clearance.labels else {
            // Files of unknown origin may come from a cluster where their labels hid them.
            if source.cluster_id.is_none() && !cluster.guards()?.labels {
                return Ok(UNENFORCED);
            }
            let reason = "whose numbers may stand for other labels on this cluster: only an export or copy of a live \
                          table by a user who can list the labels carries their names, and another tool's \
                          HFiles that were written for this cluster take --allow-loss";
            return Ok(if same_cluster { Labelling::Kept } else { Labelling::Refused(reason) });
        };
        if !cluster.guards()?.labels {
            return Ok(UNENFORCED);
        }
        Ok(match cluster::labels(cluster)? {
            Some(to) => Labelling::Renumbered(Arc::new(Renumbering::new(from, &to))),
            None if same_cluster => Labelling::Kept,
            None => Labelling::Refused("and this user cannot list the target's: act as a superuser"),
        })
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
    /// With its visibility labels numbered as in another source, if both know theirs.
    pub fn relabelled_like(inner: Arc<dyn Source>, other: &Description) -> Arc<dyn Source> {
        let both = inner.description().clearance.labels.as_ref().zip(other.clearance.labels.as_ref());
        let Some((from, to)) = both.filter(|(from, to)| from != to) else { return inner };
        let labels = Labelling::Renumbered(Arc::new(Renumbering::new(from, to)));
        Arc::new(Fitted::new(inner, Fit::of(&TableSchema::default(), labels, 0), false))
    }

    pub fn new(inner: Arc<dyn Source>, fit: Fit, allow_loss: bool) -> Fitted {
        let mut description = inner.description().clone();
        let families = || description.families.iter();
        let drops_families = allow_loss && families().any(|family| !fit.families.contains_key(&family.name));
        let mut trimmed = fit.families.clone();
        trimmed.retain(|name, retention| {
            (retention.keeps_deleted || retention.new_version_behavior)
                && families().any(|family| family.name == *name && family.has_markers)
        });
        let is_renumbered = matches!(&fit.labels, Labelling::Renumbered(labels) if !labels.changes_nothing());
        if drops_families || is_renumbered || !trimmed.is_empty() {
            (description.expected, description.bytes_with_repeats) = (None, None);
        }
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
        if let Labelling::Renumbered(renumbering) = self.fit.labels.clone() {
            cells = Box::new(cells.map(move |batch| renumbering.apply(batch?)));
        }
        trim(cells, self.trimmed.clone(), self.fit.now)
    }

    fn middle(&self, range: &KeyRange) -> Option<Key> {
        self.inner.middle(range)
    }
}
