//! What a job tells its caller while it runs.

use std::sync::Arc;

use parking_lot::Mutex;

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
