//! What a job tells its caller while it runs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// How far the current phase has come. Clones share the state.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Phase>>);

#[derive(Clone, Copy, Debug, Default)]
pub struct Phase {
    /// Counts up, so that a watcher sees a phase begin.
    pub number: u32,
    pub name: &'static str,
    pub bytes: u64,
    /// An estimate of the phase's work, and how much of that is done.
    pub planned: u64,
    pub done: u64,
}

impl Progress {
    pub fn begin(&self, name: &'static str, planned: u64) {
        let mut phase = self.0.lock();
        *phase = Phase { number: phase.number + 1, name, bytes: 0, planned, done: 0 };
    }

    pub fn advance(&self, bytes: u64, done: u64) {
        let mut phase = self.0.lock();
        phase.bytes += bytes;
        phase.done += done;
    }

    pub fn get(&self) -> Phase {
        *self.0.lock()
    }
}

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
