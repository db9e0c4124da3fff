//! Works out what would become of each cell in a table, without writing it.

use std::collections::BTreeMap;

use anyhow::Result;
use parking_lot::Mutex;

use super::{Receipt, Sink, Stored, Target};
use crate::model::{Batch, Cell, Fate, Key, KeyRange, Retention, Tracker};
use crate::sort::{Comparison, Pair};
use crate::source::{Description, Fit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Arrives,
    /// The source would no longer show it either.
    Expired,
    NoFamily,
    TooManyVersions,
    PastTtl,
    /// A deleted cell that the source keeps and the target would not.
    HistoryLost,
    HiddenByMarker,
    HiddenByVersions,
}

/// For each family and outcome, how many cells have it, and one of them.
pub type Outcomes = BTreeMap<(Key, Outcome), (u64, String)>;

pub struct Forecast<'a> {
    source: &'a Description,
    fit: &'a Fit,
    stored: Stored,
    outcomes: Mutex<Outcomes>,
}

impl<'a> Forecast<'a> {
    pub fn new(source: &'a Description, fit: &'a Fit, stored: Stored) -> Self {
        Forecast { source, fit, stored, outcomes: Mutex::default() }
    }

    pub fn into_outcomes(self) -> Outcomes {
        self.outcomes.into_inner()
    }
}

impl Target for Forecast<'_> {
    fn open(&self, _: usize, range: &KeyRange) -> Result<Box<dyn Sink + '_>> {
        let family = |name: &Key| Family {
            name: name.clone(),
            source: self.source.retention(name),
            target: self.fit.families.get(name).copied(),
            outcomes: Vec::new(),
        };
        let families = self.source.families.iter().map(|tally| family(&tally.name)).collect();
        let (alone, merged) = (Tracker::new(self.fit.now), Tracker::new(self.fit.now));
        let judge = Judge { fit: self.fit, families, alone, merged };
        Ok(Box::new(ForecastSink { forecast: self, comparison: Comparison::new((self.stored)(range)), judge }))
    }
}

struct ForecastSink<'a> {
    forecast: &'a Forecast<'a>,
    comparison: Comparison,
    judge: Judge<'a>,
}

impl Sink for ForecastSink<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.comparison.feed(&batch, |pair| self.judge.see(pair))
    }

    fn commit(self: Box<Self>, _: &KeyRange) -> Result<Receipt> {
        let mut outcomes = self.forecast.outcomes.lock();
        for family in self.judge.families {
            for (outcome, count, example) in family.outcomes {
                outcomes.entry((family.name.clone(), outcome)).or_insert((0, example)).0 += count;
            }
        }
        Ok(Receipt::Nothing)
    }
}

struct Family {
    name: Key,
    source: Retention,
    target: Option<Retention>,
    outcomes: Vec<(Outcome, u64, String)>,
}

struct Judge<'a> {
    fit: &'a Fit,
    /// By name.
    families: Vec<Family>,
    /// Follows the source's cells.
    alone: Tracker,
    /// Follows the source's and the table's together.
    merged: Tracker,
}

impl Judge<'_> {
    fn see(&mut self, pair: Pair) -> Result<()> {
        let cell = pair.cell();
        let merged = self.merged.next(cell);
        if let Pair::Right(_) = pair {
            return Ok(());
        }
        self.fit.check_tags(cell)?;
        let alone = self.alone.next(cell);
        let at = self.families.binary_search_by(|family| (*family.name).cmp(cell.key().family()));
        let at = at.map_err(|_| damaged!("the cell at {} is of a family that the source does not list", cell.key()))?;
        if let Some(outcome) = self.outcome(cell, &self.families[at], alone, merged) {
            let outcomes = &mut self.families[at].outcomes;
            match outcomes.iter_mut().find(|(known, ..)| *known == outcome) {
                Some((_, count, _)) => *count += 1,
                None => outcomes.push((outcome, 1, cell.key().to_string())),
            }
        }
        Ok(())
    }

    /// `None` for a cell that no reader of the source could see, and that the source would not keep.
    fn outcome(&self, cell: Cell, family: &Family, alone: Fate, merged: Fate) -> Option<Outcome> {
        let (source, Some(target)) = (family.source, family.target) else { return Some(Outcome::NoFamily) };
        let limit = |retention: Retention| retention.rank_limit(cell.key().timestamp(), self.fit.now);
        let rank = match alone {
            Fate::Marker => return None,
            Fate::Expired => return Some(Outcome::Expired),
            Fate::Deleted { .. } => {
                let place = self.alone.live().saturating_add(self.alone.deleted());
                let kept = |by: Retention| by.keeps_deleted && !by.new_version_behavior && place <= limit(by);
                return (kept(source) && !kept(target)).then_some(Outcome::HistoryLost);
            }
            Fate::Live { rank } if rank > source.versions => return None,
            Fate::Live { rank } => rank,
        };
        // A family that keeps deleted cells counts them as versions. The source's own are trimmed if they crowd.
        let crowd = if target.keeps_deleted { self.merged.deleted().saturating_sub(self.alone.deleted()) } else { 0 };
        Some(match merged {
            _ if rank > limit(target) && rank > limit(source) => Outcome::Expired,
            _ if rank > target.versions => Outcome::TooManyVersions,
            _ if rank > limit(target) => Outcome::PastTtl,
            Fate::Live { rank } if rank.saturating_add(crowd) <= limit(target) => Outcome::Arrives,
            Fate::Live { .. } => Outcome::HiddenByVersions,
            _ => Outcome::HiddenByMarker,
        })
    }
}
