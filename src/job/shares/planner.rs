//! Writes a round: its shares first, and the plan that counts them last.

use anyhow::Result;

use super::deal::{cut, deal};
use super::ordering::Ordering;
use super::round::{Plan, PlannedTable, Round};
use super::share::{Assignment, Duty, Share};
use super::{Handover, Layers, Task};
use crate::format::sealed::Sealed;
use crate::job::destination::Route;
use crate::job::opened::Opened;
use crate::job::plan::{Unit, sum_of};
use crate::job::sides::Sides;
use crate::job::{Input, Job, Report, Running, Session, TableReport, Verification};
use crate::model::KeyRange;
use crate::source::{Reading, Source, Stack, Unindexed};
use crate::storage::Access;

pub struct Planner {
    pub round: Round,
    /// Without its shares and tables.
    pub plan: Plan,
}

/// Ends the planning of a job whose input must be put into order before it can be checked.
#[derive(Debug, thiserror::Error)]
#[error("{shares} shares are to put the input into order first")]
pub struct FilesFirst {
    pub shares: usize,
}

impl Planner {
    pub fn hand_out_transfers(
        &self,
        job: &Job,
        opened: &[Opened],
        routes: &[Route],
        session: &Session,
        report: &mut Report,
    ) -> Result<()> {
        let (plan, tables) = (self.plan.stamp.id, opened.iter().zip(routes).enumerate());
        let units = tables.flat_map(|(table, (opened, route))| opened.units(table, Some(route))).collect();
        let sources: Vec<_> = routes.iter().map(|route| &*route.source).collect();
        let begun: Vec<_> = opened.iter().map(|opened| opened.begun(plan)).collect();
        let shares = self.hand_out_units(units, &sources, session, report, |tables| {
            tables.iter_mut().for_each(|own| own.begun = Some(begun[own.table].clone()));
            let transfers = tables.iter().map(|own| job.transfers[own.table].clone()).collect();
            let Job { consistent, wanted, reshape, policy, running, .. } = job;
            let (consistent, wanted, reshape, policy) =
                (consistent.clone(), wanted.clone(), reshape.clone(), policy.clone());
            Task::Transfer(Job {
                transfers,
                consistent,
                exclude: Vec::new(),
                wanted,
                reshape,
                policy,
                running: running.clone(),
            })
        })?;
        session.resources.each(&Vec::from_iter(opened.iter().zip(begun).enumerate()), |(table, (opened, begun))| {
            opened.hand_over(Handover {
                round: self.round.clone(),
                plan,
                shares,
                table: *table,
                sign: begun.sign.clone(),
            })
        })?;
        report.shares = Some(shares);
        Ok(())
    }

    pub fn hand_out_comparisons(
        &self,
        verification: &Verification,
        pairs: Vec<(Input, Option<Input>)>,
        session: &Session,
        report: &mut Report,
    ) -> Result<()> {
        if let Some(file) = &verification.differences {
            anyhow::ensure!(file.stat()?.is_none(), "{file} already exists: name a new file");
        }
        let unpaired = std::mem::replace(&mut report.tables, pairs.iter().map(TableReport::of_pair).collect());
        let in_words =
            |table: TableReport| [table.source, table.target, table.error.iter().map(ToString::to_string).collect()];
        let plan = Plan { unpaired: unpaired.into_iter().map(in_words).collect(), ..self.plan.clone() };
        let open = |(pair, table): (_, &TableReport)| Sides::open(verification, pair, None, session, &table.notes);
        let sides = pairs.iter().zip(&report.tables).map(open).collect::<Result<Vec<_>>>()?;
        let units = sides.iter().enumerate().flat_map(|(table, sides)| sides.units(table)).collect();
        let sources: Vec<_> = sides.iter().map(|sides| &*sides.left.source).collect();
        let shares =
            Planner { round: self.round.clone(), plan }.hand_out_units(units, &sources, session, report, |tables| {
                let sides = tables.iter().map(|own| pairs[own.table].clone()).collect();
                Task::Verify(Verification { sides, ..verification.clone() })
            })?;
        report.shares = Some(shares);
        Ok(())
    }

    /// `task_of` gives the task with only these tables.
    fn hand_out_units(
        &self,
        units: Vec<Unit>,
        sources: &[&dyn Source],
        session: &Session,
        report: &Report,
        task_of: impl Fn(&mut [Assignment]) -> Task + Sync,
    ) -> Result<usize> {
        let count = self.count_for(sum_of(units.iter().map(|unit| unit.bytes)));
        let dealt = deal(units, sources, count);
        let share = |number: usize| {
            let mut tables: Vec<_> = dealt[number].chunk_by(|a, b| a.table == b.table).map(Assignment::of).collect();
            let task = task_of(&mut tables);
            // Only a job of one table has layers.
            let rows = tables.first().map_or_else(KeyRange::all, Assignment::rows);
            let own = |(input, stack): (&String, &Stack)| (input.clone(), stack.within(&rows));
            (task, session.layers.iter().map(own).collect(), Duty::Ranges(tables))
        };
        let planned = |table: &TableReport| PlannedTable { source: table.source.clone(), notes: table.notes.so_far() };
        let tables = report.tables.iter().map(planned).collect();
        let mut plan = Plan { shares: dealt.len(), tables, ..self.plan.clone() };
        plan.premises.views = session.views.lock().clone();
        self.write(plan, session, share)
    }

    /// Each share takes files that follow one another, so that the last in the input still wins.
    pub fn hand_out_files(
        &self,
        input: &Input,
        files: &Unindexed,
        reading: &Reading,
        session: &Session,
    ) -> Result<FilesFirst> {
        let sorted = self.round.folder().join("sorted");
        if files.text.is_some() {
            Ordering::check_folder(&sorted, session)?;
        }
        sorted.create_folder(Access::Private)?;
        sorted.join(Ordering::SIGN).write(&[])?;
        let sizes: Vec<_> = files.files.iter().map(|(_, entry)| entry.length).collect();
        let stretches = cut(&sizes, self.count_for(sum_of(sizes.iter().copied())));
        let share = |number: usize| {
            let ordering = Ordering {
                input: input.clone(),
                identity: files.identity.clone(),
                files: stretches[number].clone(),
                selection: reading.selection.clone(),
                allow_loss: reading.allow_loss,
                sorted: sorted.clone(),
            };
            (self.plan.task.clone(), Layers::new(), Duty::Order(Box::new(ordering)))
        };
        let plan = Plan { shares: stretches.len(), ordering: Some(files.identity.clone()), ..self.plan.clone() };
        self.write(plan, session, share).map(|shares| FilesFirst { shares })
    }

    fn count_for(&self, bytes: u64) -> usize {
        self.plan.division.shares_for(bytes, self.plan.task.running().limits.rate.is_some())
    }

    fn write(
        &self,
        plan: Plan,
        session: &Session,
        share: impl Fn(usize) -> (Task, Layers, Duty) + Sync,
    ) -> Result<usize> {
        self.round.folder().create_folder(Access::Private)?;
        let (count, default_temp_dir) = (plan.shares, Running::default().limits.temp_dir);
        session.resources.each(&Vec::from_iter(0..count), |&number| {
            let (mut task, layers, duty) = share(number);
            let limits = &mut task.running_mut().limits;
            limits.rate = limits.rate.map(|rate| (rate / count as u64).max(1));
            let has_own_temp_dir = limits.temp_dir == default_temp_dir;
            let premises = plan.premises.for_share(&task, layers)?;
            Share { stamp: plan.stamp.clone(), count, task, premises, has_own_temp_dir, duty }
                .save(&self.round.share_file(number))
        })?;
        plan.save(&self.round.plan_file()).map(|()| count)
    }
}
