//! The threads, memory, disk and bandwidth of one job.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Budget, Progress, Stop};
use crate::model::Batches;

/// What a worker needs to do one thing at a time: a batch in, a batch out, and the buffers of a file.
const WORKER_BYTES: usize = 8 << 20;
/// With the program itself and the allocator's slack, that stays under 256 MiB.
const DEFAULT_MEMORY: usize = 160 << 20;
const MIN_MEMORY: usize = 2 * WORKER_BYTES;
const MAX_JOBS: usize = 1024;
/// A pause earns the right to this much of a burst, and no more.
const MAX_BURST: Duration = Duration::from_millis(200);

/// What the operator allows a job. `None` leaves the choice to us.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub jobs: Option<usize>,
    pub memory: Option<usize>,
    /// Bytes of cells a second.
    pub rate: Option<u64>,
    pub temp_dir: PathBuf,
}

/// Clones share the budget, the rate and the signals.
#[derive(Clone)]
pub struct Resources {
    pub jobs: usize,
    pub memory: usize,
    /// The part of the memory that is for reading ahead and writing behind.
    pub budget: Budget,
    pub temp_dir: PathBuf,
    pub stop: Stop,
    pub progress: Progress,
    rate: Option<u64>,
    /// When the bytes so far will have been paid for.
    paid_until: Arc<Mutex<Instant>>,
}

impl Resources {
    pub fn new(limits: &Limits, stop: Stop, progress: Progress) -> Result<Resources> {
        if limits.jobs.is_some_and(|jobs| !(1..=MAX_JOBS).contains(&jobs)) {
            return Err(usage!("--jobs must be from 1 to {MAX_JOBS}"));
        }
        if limits.memory.is_some_and(|memory| memory < MIN_MEMORY) {
            return Err(usage!("--memory must be at least {} MiB; write it as in 256MiB", MIN_MEMORY >> 20));
        }
        if limits.rate == Some(0) {
            return Err(usage!("--rate must be above 0"));
        }
        // Workers spend much of their time waiting for a server or a disk.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let memory = limits.memory.unwrap_or(DEFAULT_MEMORY.max(limits.jobs.unwrap_or(0) * 2 * WORKER_BYTES));
        let jobs = limits.jobs.unwrap_or((2 * cores).max(4)).min(memory / (2 * WORKER_BYTES));
        Ok(Resources {
            jobs,
            memory,
            budget: Budget::new((memory - jobs * WORKER_BYTES) / 2),
            temp_dir: limits.temp_dir.clone(),
            stop,
            progress,
            rate: limits.rate,
            paid_until: Arc::new(Mutex::new(Instant::now())),
        })
    }

    /// For short work that secures what is done, and so goes on when the job is to stop.
    pub fn unstoppable(&self) -> Resources {
        Resources { stop: Stop::default(), ..self.clone() }
    }

    /// What is left for sorting while the workers run.
    pub fn sort_memory(&self) -> usize {
        self.memory - self.jobs * WORKER_BYTES
    }

    /// Waits until the job's rate allows these bytes, unless the job is to stop.
    pub fn pace(&self, bytes: usize) -> Result<()> {
        let Some(rate) = self.rate else { return self.stop.check() };
        let now = Instant::now();
        let mut paid_until = self.paid_until.lock();
        *paid_until = (*paid_until).max(now.checked_sub(MAX_BURST).unwrap_or(now));
        *paid_until += Duration::from_secs_f64(bytes as f64 / rate as f64);
        let wait = paid_until.saturating_duration_since(now);
        drop(paid_until);
        self.stop.sleep(wait)
    }

    /// For the second stream of a comparison. Workers pace the first themselves.
    pub fn paced(&self, cells: Batches) -> Batches {
        let resources = self.clone();
        Box::new(cells.map(move |batch| batch.and_then(|batch| resources.pace(batch.bytes().len()).map(|()| batch))))
    }

    /// Works through the items on all workers. Results keep the items' order; after an error no item is begun.
    pub fn each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(items.len())));
        let worker = || {
            loop {
                let at = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(at) else { break };
                let result = self.stop.check().and_then(|()| work(item));
                if result.is_err() {
                    next.store(items.len(), Ordering::Relaxed);
                }
                results.lock().push((at, result));
            }
        };
        on_threads(self.jobs.min(items.len()), worker);
        let mut results = results.into_inner();
        results.sort_unstable_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// Runs the same work on this many threads, the calling one among them.
pub fn on_threads(threads: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(&work)));
        work();
    });
}
