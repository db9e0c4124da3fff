//! What a job has to say of a table once it has ended.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// What the operator should know about one table, for the summary. Clones share the list.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<Noted>>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Noted {
    texts: Vec<String>,
    counts: BTreeMap<Cow<'static, str>, u64>,
}

impl Notes {
    pub fn add(&self, note: impl Into<String>) {
        let (notes, note) = (&mut self.0.lock().texts, note.into());
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn get(&self) -> Vec<String> {
        self.0.lock().texts.clone()
    }

    /// Adds to the numbers of cells that have these names.
    pub fn count(&self, cells: &[(&'static str, u64)]) {
        let counts = &mut self.0.lock().counts;
        cells.iter().for_each(|&(name, cells)| *counts.entry(name.into()).or_default() += cells);
    }

    pub fn counts(&self) -> BTreeMap<Cow<'static, str>, u64> {
        self.0.lock().counts.clone()
    }

    /// For another process to take in.
    pub fn so_far(&self) -> Noted {
        self.0.lock().clone()
    }

    pub fn take_in(&self, other: Noted) {
        other.texts.into_iter().for_each(|note| self.add(note));
        let counts = &mut self.0.lock().counts;
        other.counts.into_iter().for_each(|(name, cells)| *counts.entry(name).or_default() += cells);
    }
}
