//! The workers: each moves one unit at a time from its source to its target.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::{Condvar, Mutex};

use super::plan::{LARGE_BYTES, Piece, Unit, spread, sum_of};
use crate::model::{Batch, Counter, Fault, Key, KeyRange};
use crate::runtime::{Resources, on_threads};
use crate::sink::{Sink, Target};
use crate::source::Source;

/// With the wait for the next checkpoint on top, a crash costs less than half a minute of work.
const PIECE_TIME: Duration = Duration::from_secs(20);
/// A unit is divided for an idle worker once it has shown itself to be large, by its bytes or by this.
const LARGE_TIME: Duration = Duration::from_secs(2);

/// The two ends of one table's units.
pub struct Lane<'a> {
    source: &'a dyn Source,
    target: &'a dyn Target,
    done: &'a (dyn Fn(Piece) + Sync),
    failure: OnceLock<anyhow::Error>,
}

impl<'a> Lane<'a> {
    pub fn new(source: &'a dyn Source, target: &'a dyn Target, done: &'a (dyn Fn(Piece) + Sync)) -> Lane<'a> {
        Lane { source, target, done, failure: OnceLock::new() }
    }
}

/// Runs all units, and returns how each lane ended. One that fails does not stop the others; once all have, the job is
/// stopped.
pub fn run_lanes(phase: &'static str, lanes: Vec<Lane>, units: Vec<Unit>, resources: &Resources) -> Vec<Result<()>> {
    run_until(phase, lanes, units, resources, || resources.stop.raise())
}

fn run_until(
    phase: &'static str,
    lanes: Vec<Lane>,
    units: Vec<Unit>,
    resources: &Resources,
    all_failed: impl Fn() + Sync,
) -> Vec<Result<()>> {
    resources.progress.begin(phase, sum_of(units.iter().map(|unit| unit.bytes)));
    let queue =
        Queue { state: Mutex::new(QueueState { waiting: spread(units).into(), busy: 0 }), changed: Condvar::new() };
    on_threads(resources.jobs, || {
        while let Some((unit, _busy)) = queue.take() {
            let (lane, range) = (&lanes[unit.table], unit.range.clone());
            if let Err(error) = move_unit(unit, lane, &queue, resources).with_context(|| range.to_string()) {
                let _ = lane.failure.set(error);
                if lanes.iter().all(|lane| lane.failure.get().is_some()) {
                    all_failed();
                }
            }
        }
    });
    lanes.into_iter().map(|lane| lane.failure.into_inner().map_or(Ok(()), Err)).collect()
}

/// Runs the units of one table, and returns their pieces in no order. A failure does not stop the job's other tables.
pub fn run_pass(
    phase: &'static str,
    source: &dyn Source,
    target: &dyn Target,
    units: &[Unit],
    resources: &Resources,
) -> Result<Vec<Piece>> {
    let pieces = Mutex::new(Vec::new());
    let units = units.iter().map(|unit| Unit { table: 0, ..unit.clone() }).collect();
    let ends =
        run_until(phase, vec![Lane::new(source, target, &|piece| pieces.lock().push(piece))], units, resources, || ());
    ends.into_iter().collect::<Result<()>>().map(|()| pieces.into_inner())
}

fn move_unit(mut unit: Unit, lane: &Lane, queue: &Queue, resources: &Resources) -> Result<()> {
    let carry_on =
        |bytes| if lane.failure.get().is_some() { Err(Fault::Interrupted.into()) } else { resources.pace(bytes) };
    carry_on(0)?;
    let planned_end = unit.range.end.clone();
    let mut piece = OpenPiece::begin(lane, &unit, unit.range.start.clone())?;
    let mut undivided = (Instant::now(), 0);
    for batch in lane.source.open(&unit.range) {
        let mut batch = batch?;
        let whole = batch.bytes().len();
        if unit.range.end != planned_end {
            batch = batch.clip(&unit.range);
        }
        let bytes = batch.bytes().len();
        carry_on(bytes)?;
        if piece.is_due(lane.target, &unit)
            && let Some(last) = piece.counter.last()
        {
            let row_end = batch.split_while(|cell| cell.row() == last.row());
            piece.write(row_end)?;
            if let Some(next_row) = batch.first().map(|cell| Key::from(cell.row())) {
                piece.commit(lane, next_row.clone())?;
                unit.spare_cuts = unit.spare_cuts.saturating_sub(1);
                piece = OpenPiece::begin(lane, &unit, next_row)?;
            }
        }
        piece.write(batch)?;
        let credit = unit.bytes.min(bytes as u64);
        unit.bytes -= credit;
        resources.progress.advance(bytes as u64, credit);
        if bytes < whole {
            break;
        }
        undivided.1 += bytes as u64;
        if (undivided.1 >= LARGE_BYTES || undivided.0.elapsed() >= LARGE_TIME) && queue.has_idle_worker(resources.jobs)
        {
            let reached = piece.counter.last().map_or_else(|| piece.start.clone(), |last| last.row().into());
            unit.halve(reached, lane.source).into_iter().for_each(|half| queue.add(half));
            undivided = (Instant::now(), 0);
        }
    }
    resources.progress.advance(0, unit.bytes);
    piece.commit(lane, unit.range.end)
}

struct OpenPiece<'a> {
    start: Key,
    sink: Box<dyn Sink + 'a>,
    counter: Counter,
    began: Instant,
}

impl<'a> OpenPiece<'a> {
    fn begin(lane: &Lane<'a>, unit: &Unit, start: Key) -> Result<OpenPiece<'a>> {
        let sink = lane.target.open(unit.number, &KeyRange::new(start.clone(), unit.range.end.clone()))?;
        Ok(OpenPiece { start, sink, counter: Counter::default(), began: Instant::now() })
    }

    /// A unit with few cuts to spare spreads them over what is left of it.
    fn is_due(&self, target: &dyn Target, unit: &Unit) -> bool {
        let bytes = self.counter.bytes();
        let may_cut = unit.bytes.checked_div(unit.spare_cuts.into()).is_some_and(|least| bytes >= least);
        bytes >= target.piece_bytes() || may_cut && target.has_checkpoints() && self.began.elapsed() >= PIECE_TIME
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let Some(first) = batch.first() else { return Ok(()) };
        ensure!(first.row() >= &*self.start, "the source gave the cell at {} out of turn", first.key());
        self.counter.count(&batch);
        self.sink.write(batch)
    }

    fn commit(self, lane: &Lane, end: Key) -> Result<()> {
        let range = KeyRange::new(self.start, end);
        if let Some(last) = self.counter.last() {
            ensure!(range.ends_after(last.row()), "the source gave the cell at {last} out of turn");
        }
        let receipt = self.sink.commit(&range)?;
        (lane.done)(Piece { range, tally: self.counter.finish(), receipt });
        Ok(())
    }
}

struct Queue {
    state: Mutex<QueueState>,
    changed: Condvar,
}

struct QueueState {
    waiting: VecDeque<Unit>,
    busy: usize,
}

/// A worker counts as busy for as long as it holds this.
struct Busy<'a>(&'a Queue);

impl Queue {
    /// Waits while a busy worker may still divide its unit.
    fn take(&self) -> Option<(Unit, Busy<'_>)> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.waiting.is_empty() && state.busy > 0);
        let unit = state.waiting.pop_front()?;
        state.busy += 1;
        Some((unit, Busy(self)))
    }

    fn has_idle_worker(&self, workers: usize) -> bool {
        let state = self.state.lock();
        state.busy + state.waiting.len() < workers
    }

    fn add(&self, unit: Unit) {
        self.state.lock().waiting.push_back(unit);
        self.changed.notify_one();
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.state.lock().busy -= 1;
        self.0.changed.notify_all();
    }
}
