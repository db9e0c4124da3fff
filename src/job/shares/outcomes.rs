//! What shares have done. Like checkpoints, these files open in later releases, so that those can resume the job.

use std::collections::HashMap;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::round::Round;
use crate::format::sealed::Sealed;
use crate::job::TableReport;
use crate::job::plan::Piece;
use crate::job::verify::File;
use crate::runtime::{Noted, Resources};
use crate::sink::Differences;
use crate::source::Stack;
use crate::storage::{Location, Stream};

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub plan: Uuid,
    pub attempt: String,
    pub tables: Vec<TableOutcome>,
    pub layer: Option<Stack>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct TableOutcome {
    pub table: usize,
    pub pieces: Vec<Piece>,
    pub notes: Vec<Noted>,
    pub differences: Vec<Vec<String>>,
    /// They hold every difference.
    pub files: Vec<Location>,
}

impl Sealed for Outcome {
    const FORMAT: &str = "hferry-share";
    const VERSION: u32 = 1;
}

impl Outcome {
    /// A late attempt at an earlier plan in the same folder may have left another.
    pub fn of_plan(plan: Uuid, file: &Location) -> Result<Option<Outcome>> {
        Ok(Outcome::load_whole(file)?.filter(|outcome| outcome.plan == plan))
    }

    /// Returns whether this is the outcome that counts. A file is created only once, so only one can.
    pub fn record(&self, file: &Location) -> Result<bool> {
        if self.save(file).is_ok() {
            return Ok(true);
        }
        match Outcome::of_plan(self.plan, file)? {
            Some(first) => Ok(first.attempt == self.attempt),
            // An attempt was killed as it wrote. If it is only slow, the finish sweeps away its files.
            None => file.remove().and_then(|()| self.save(file)).map(|()| true),
        }
    }
}

/// In a checkpoint: where the outcomes for its table will be.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handover {
    pub round: Round,
    pub plan: Uuid,
    pub shares: usize,
    pub table: usize,
    pub sign: Option<Location>,
}

impl Handover {
    pub fn withdraw(&self) -> Result<()> {
        self.sign.iter().try_for_each(Location::remove)
    }
}

/// For each plan, those of each table. A round is read once, however many tables it has.
#[derive(Default)]
pub struct Outcomes(Mutex<HashMap<Uuid, HashMap<usize, TableOutcome>>>);

impl Outcomes {
    /// Returns the numbers of the shares that have none, and the layers that the others have made.
    pub fn load(&self, round: &Round, plan: Uuid, shares: usize, resources: &Resources) -> Result<(Vec<usize>, Stack)> {
        let (mut plans, mut missing, mut layers) = (self.0.lock(), Vec::new(), Stack::default());
        if plans.contains_key(&plan) {
            return Ok((missing, layers));
        }
        let mut tables = HashMap::<usize, TableOutcome>::new();
        let outcomes = resources
            .each(&Vec::from_iter(0..shares), |&number| Outcome::of_plan(plan, &round.outcome_file(number)))?;
        for (number, outcome) in outcomes.into_iter().enumerate() {
            let Some(outcome) = outcome else {
                missing.push(number);
                continue;
            };
            outcome.layer.into_iter().for_each(|layer| layers.push(layer));
            for own in outcome.tables {
                let all = tables.entry(own.table).or_default();
                all.pieces.extend(own.pieces);
                all.notes.extend(own.notes);
                all.files.extend(own.files);
                // Shares are in key order.
                all.differences.extend(own.differences.into_iter().take(Differences::EXAMPLES - all.differences.len()));
            }
        }
        plans.insert(plan, tables);
        Ok((missing, layers))
    }

    fn with<T>(&self, plan: Uuid, table: usize, take: impl FnOnce(&mut TableOutcome) -> T) -> T {
        take(self.0.lock().entry(plan).or_default().entry(table).or_default())
    }

    pub fn take_pieces(&self, handover: &Handover, resources: &Resources) -> Result<Vec<Piece>> {
        self.load(&handover.round, handover.plan, handover.shares, resources)?;
        Ok(self.with(handover.plan, handover.table, |outcome| std::mem::take(&mut outcome.pieces)))
    }

    pub fn report(&self, plan: Uuid, table: usize, report: &mut TableReport) {
        self.with(plan, table, |outcome| {
            outcome.notes.drain(..).for_each(|notes| report.notes.take_in(notes));
            report.differences = std::mem::take(&mut outcome.differences);
        });
    }

    /// Copies the shares' differences into the job's file.
    pub fn take_comparison(&self, plan: Uuid, table: usize, file: Option<&File>) -> Result<Vec<Piece>> {
        let TableOutcome { pieces, files, .. } = self.with(plan, table, std::mem::take);
        for (own, file) in files.iter().zip(file.into_iter().cycle()) {
            let mut text = Stream::new(&own.open()?, 0);
            std::io::copy(&mut text, &mut *file.lock()).with_context(|| format!("cannot take over {own}"))?;
        }
        Ok(pieces)
    }
}
