//! Turns a job on a whole namespace into one on each of its tables.

mod container;
mod members;

use std::collections::BTreeSet;

use anyhow::Result;
use container::Container;
pub use members::Exclusion;
use members::{Members, exclude};

use super::{Input, Job, Output, Report, Session, Table, TableReport, Transfer, transfer};
use crate::format::namespace::folder_names;

/// Runs any job. One whose only transfer names a namespace becomes a transfer for each table.
pub fn execute(job: &Job, session: &Session, report: &mut Report) -> Result<()> {
    let plainly = |transfers, report: &mut Report| {
        refuse_exclusions(&job.exclude)?;
        transfer::execute(&Job { transfers, ..job.clone() }, session, report, || Ok(()))
    };
    let [Transfer { input, output }] = &job.transfers[..] else { return plainly(job.transfers.clone(), report) };
    let mut members = match (Members::of(input, session)?, output.table().map(|table| &table.name)) {
        (None, Some(all)) if all.is_all() => return Err(no_namespace(input)),
        (None, _) => return plainly(job.transfers.clone(), report),
        (Some(members), Some(one)) if !one.is_all() => {
            return plainly(vec![Transfer { input: members.pick(one)?, output: output.clone() }], report);
        }
        (Some(members), _) => members,
    };
    let notes = report.namespace.insert(TableReport::new(input, output)).notes.clone();
    exclude(&mut [&mut members], &job.exclude, &notes)?;
    if members.properties.is_none() {
        notes.add("the namespace's properties cannot be read by this user or transport, so they do not travel");
    }
    // A table that was created since the plan is not of this job.
    let is_planned =
        |name: &&String| matches!(members.input(name), Ok(Some(input)) if session.step.has_planned(&input));
    let later: Vec<_> =
        members.tables.keys().filter(|name| session.step.follows_plan() && !is_planned(name)).cloned().collect();
    later.iter().for_each(|name| drop(members.tables.remove(name)));
    let container = Container::check(output, members, job.running.resume, session)?;
    let job = Job { transfers: transfers(&container.members, output, session)?, ..job.clone() };
    transfer::execute(&job, session, report, || container.begin(session, &notes))?;
    if job.running.dry_run || report.shares.is_some() || report.errors().next().is_some() {
        return Ok(());
    }
    container.finish(&job.transfers, session)
}

fn transfers(members: &Members, output: &Output, session: &Session) -> Result<Vec<Transfer>> {
    let bases = match output {
        Output::Export { bases, .. } if !bases.is_empty() => {
            Some(Members::in_folders(bases)?.ok_or_else(|| no_namespace(&Input::Files(bases.clone())))?)
        }
        _ => None,
    };
    let qualifiers = members.tables.keys().map(String::as_str);
    let tables: Vec<_> = qualifiers.clone().zip(folder_names(qualifiers)).collect();
    let transfers = session.resources.each(&tables, |(qualifier, name)| {
        let one = |all: &Table| anyhow::Ok(Table { site: all.site.clone(), name: all.name.sibling(qualifier)? });
        let output = match output {
            Output::Export { folder, codec, .. } => {
                let bases = bases.as_ref().map_or(Ok(Vec::new()), |bases| bases.folders(qualifier))?;
                Output::Export { folder: folder.join(name), codec: *codec, bases }
            }
            Output::Table(all) => Output::Table(one(all)?),
            Output::Bulk { table, staging } => Output::Bulk { table: one(table)?, staging: staging.clone() },
            Output::HFiles { folder, table } => Output::HFiles { folder: folder.join(name), table: one(table)? },
        };
        Ok(members.input(qualifier)?.map(|input| Transfer { input, output }))
    })?;
    Ok(transfers.into_iter().flatten().collect())
}

/// The two sides of each table that a verification is about. A table that one side lacks goes into the report.
pub fn pairs(
    (left, right): &(Input, Option<Input>),
    exclusions: &[Exclusion],
    session: &Session,
    report: &mut Report,
) -> Result<Vec<(Input, Option<Input>)>> {
    let one = |left, right| refuse_exclusions(exclusions).map(|()| vec![(left, right)]);
    let others = right.as_ref().map_or(Ok(None), |right| Members::of(right, session))?;
    let (mut lefts, mut rights) = match (Members::of(left, session)?, others, left, right) {
        (None, None, ..) => return one(left.clone(), right.clone()),
        (Some(lefts), None, _, Some(Input::Table(table))) => return one(lefts.pick(&table.name)?, right.clone()),
        (None, Some(rights), Input::Table(table), _) => return one(left.clone(), Some(rights.pick(&table.name)?)),
        (Some(_), None, _, Some(single)) | (None, Some(_), single, _) => return Err(no_namespace(single)),
        (Some(lefts), rights, ..) => (lefts, rights),
    };
    let notes = report.namespace.insert(TableReport::comparing(left, right.as_ref())).notes.clone();
    exclude(&mut Vec::from_iter([&mut lefts].into_iter().chain(&mut rights)), exclusions, &notes)?;

    let mut pairs = Vec::new();
    let qualifiers: BTreeSet<_> = [&lefts].into_iter().chain(&rights).flat_map(|side| side.tables.keys()).collect();
    for qualifier in qualifiers {
        let other = rights.as_ref().map(|rights| rights.input(qualifier)).transpose()?;
        let (has, lacks) = match (lefts.input(qualifier)?, other, right) {
            (Some(has), Some(None), Some(right)) => (has, right),
            (None, Some(Some(has)), _) => (has, left),
            (own, other, _) => {
                pairs.extend(own.map(|own| (own, other.flatten())));
                continue;
            }
        };
        let error = Some(damaged!("{lacks} has no table {qualifier} to match {has}"));
        report.tables.push(TableReport { error, ..TableReport::new(&has, lacks) });
    }
    Ok(pairs)
}

fn refuse_exclusions(exclusions: &[Exclusion]) -> Result<()> {
    if exclusions.is_empty() { Ok(()) } else { Err(usage!("--exclude is for a whole namespace, written 'NAME:*'")) }
}

fn no_namespace(input: &Input) -> anyhow::Error {
    usage!("{input} is neither a namespace nor the export of one: name single tables on both sides")
}
