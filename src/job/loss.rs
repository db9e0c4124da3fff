//! Refuses a write that a table would drop or hide, before any of it is made.
//!
//! What is known of the source usually rules that out. Only where it does not are the cells read and judged.

use anyhow::{Result, bail, ensure};

use super::plan::Unit;
use super::run::run_pass;
use super::to_table::ToTable;
use super::work::Work;
use crate::model::{FamilyTally, Key, TimeRange, Unseen, has_cells};
use crate::sink::{Forecast, Outcome, Outcomes};
use crate::source::{Description, Fit};

pub fn check(to: &ToTable, work: &Work, units: &[Unit]) -> Result<()> {
    let (source, fit, resources) = (work.source.description(), to.fit(work), &work.session.resources);
    let made_with = source.made_with.iter().map(|(selection, _)| selection.time);
    let windows: Vec<_> = made_with.chain([work.reading.selection.time]).collect();
    let is_increment = windows.iter().any(|time| time.since != TimeRange::ALL.since);
    let merges = work.job.policy.merge || work.job.policy.repair || is_increment;
    // An end alone merges too. But it also serves to go back to before a mistake, so what stays hidden is counted.
    let only_counts = windows.iter().any(|time| *time != TimeRange::ALL);

    check_encryption(to, work)?;
    let mut hiding = if merges || to.is_new() { Vec::new() } else { source.family_names() };
    hiding.retain(|name| to.schema.families.contains_key(name));
    if !only_counts && !units.is_empty() && !hiding.is_empty() {
        check_readable(to, &hiding)?;
        super::carry::check_hiding(to, work, units, &hiding)?;
    }
    let stored = to.stored(&hiding, source.oldest());

    let mut doubtful = units.to_vec();
    if !source.families.iter().any(|family| may_be_dropped(family, source, &fit)) {
        let used = resources.each(units, |unit| has_cells(stored(&unit.range)))?;
        doubtful = doubtful.into_iter().zip(used).filter_map(|(unit, used)| used.then_some(unit)).collect();
    }
    if doubtful.is_empty() {
        return Ok(());
    }
    work.session.patience.job_started();
    let forecast = Forecast::new(source, &fit, work.at_pace(stored));
    run_pass("checking", &*work.source, &forecast, &doubtful, resources)?;
    Verdict { to, work, fit: &fit, outcomes: forecast.into_outcomes() }.pronounce(only_counts)
}

/// A table that the job creates has the source's setting, unless the operator has removed it.
fn check_encryption(to: &ToTable, work: &Work) -> Result<()> {
    let is_known = !to.is_new() && !work.is_resumed && !to.carries.unseen.contains(&Unseen::Settings);
    let is_plain = |name: &&Key| is_known && to.schema.families.contains_key(*name) && !to.schema.encrypts(name);
    for name in work.source.description().encrypted_families().filter(is_plain) {
        let finding = format!("family {name:?} is encrypted in the source, but not in {}", to.table);
        ensure!(work.job.policy.allow_loss, "{finding}: set its ENCRYPTION, or accept that with --allow-loss");
        work.notes().add(finding);
    }
    Ok(())
}

/// HBase answers a scan with what the user may read, and no error.
fn check_readable(to: &ToTable, families: &[Key]) -> Result<()> {
    if to.cluster.guards()?.rights && to.cluster.may_read(&to.table, families)? == Some(false) {
        bail!(
            "this user lacks READ on all of {families:?} in {}, and so cannot see whether the table would hide restored \
             cells: have READ granted, or let the table's newer data win with --merge",
            to.table
        );
    }
    Ok(())
}

fn may_be_dropped(family: &FamilyTally, source: &Description, fit: &Fit) -> bool {
    let (kept, Some(target)) = (source.retention(&family.name), fit.families.get(&family.name)) else { return true };
    let may_expire = match source.is_live {
        true => target
            .ttl_millis
            .is_some_and(|ttl| kept.ttl_millis.is_none_or(|own| ttl < own) || target.min_versions < kept.min_versions),
        false => target.is_past_ttl(family.oldest, fit.now),
    };
    may_expire
        || family.versions.min(kept.versions) > target.versions
        || family.first_expiry.is_some_and(|expiry| expiry < fit.now)
        || family.has_markers && kept.keeps_deleted && (!target.keeps_deleted || target.new_version_behavior)
        || family.tag_types.iter().any(|&kind| fit.may_refuse(kind))
}

struct Verdict<'a> {
    to: &'a ToTable,
    work: &'a Work<'a>,
    fit: &'a Fit,
    outcomes: Outcomes,
}

impl Verdict<'_> {
    fn pronounce(&self, only_counts_hidden: bool) -> Result<()> {
        let (table, mut dropped, mut hidden) = (&self.to.table, Vec::new(), Vec::new());
        for ((family, outcome), (count, example)) in &self.outcomes {
            let Some(cause) = self.cause(family, *outcome) else { continue };
            let finding = format!("{count} cells of family {family:?} {cause} (such as {example})");
            let arrives = self.outcomes.keys().any(|(name, other)| name == family && *other != Outcome::Expired);
            match outcome {
                Outcome::HiddenByMarker | Outcome::HiddenByVersions => hidden.push(finding),
                Outcome::Expired if arrives || self.work.is_resumed => self.work.notes().add(finding),
                Outcome::Expired => dropped.push(format!(
                    "all {finding}; to restore them, let hferry create the table with --set {family}:TTL=FOREVER, \
                     and add --drop-tags if the cells have TTLs of their own"
                )),
                _ => dropped.push(finding),
            }
        }
        if !dropped.is_empty() && !self.work.job.policy.allow_loss {
            bail!(
                "{table} would drop data, so nothing was written: {}. Alter the table, narrow the selection, or accept \
                 the loss with --allow-loss",
                dropped.join("; ")
            );
        }
        if only_counts_hidden {
            let remedy = "a time window lets the table's newer data win, so restore into a new table to see them";
            hidden.iter().for_each(|finding| self.work.notes().add(format!("{finding}: {remedy}")));
        } else if !hidden.is_empty() {
            bail!(
                "{table} would hide restored cells, so nothing was written: {}. {}",
                hidden.join("; "),
                self.remedy()
            );
        }
        dropped.into_iter().for_each(|loss| self.work.notes().add(format!("lost, as --allow-loss permits: {loss}")));
        Ok(())
    }

    fn cause(&self, family: &Key, outcome: Outcome) -> Option<String> {
        let target = self.fit.families.get(family);
        Some(match outcome {
            Outcome::Arrives => return None,
            Outcome::Expired => "have expired, because their TTL has run out".into(),
            Outcome::NoFamily => "have no such family to go to; --rename-family can name another".into(),
            Outcome::TooManyVersions => format!("are beyond its VERSIONS of {}", target?.versions),
            Outcome::PastTtl => format!("are older than its TTL of {} s", target?.ttl_millis? / 1000),
            Outcome::HistoryLost => "are deleted cells that need KEEP_DELETED_CELLS and enough VERSIONS".into(),
            Outcome::HiddenByMarker => "lie under delete markers in the table".into(),
            Outcome::HiddenByVersions => "are pushed out by newer versions in the table".into(),
        })
    }

    fn remedy(&self) -> String {
        let table = &self.to.table;
        let compaction_helps = self.outcomes.keys().all(|(family, outcome)| match outcome {
            Outcome::HiddenByMarker => self.fit.families.get(family).is_some_and(|family| !family.keeps_deleted),
            other => *other != Outcome::HiddenByVersions,
        });
        let remedy = match compaction_helps {
            true => format!(
                "In the HBase shell run flush '{table}' and major_compact '{table}', wait for that to end, and restore again"
            ),
            false => format!("Restore into a new table, or run truncate_preserve '{table}' in the HBase shell first"),
        };
        format!("{remedy}; or let the table's newer data win with --merge")
    }
}
