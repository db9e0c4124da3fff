//! Holds a job to what the ways to its clusters can carry, before anything is written.

use anyhow::{Result, bail};

use super::new_table::NewTable;
use super::plan::Unit;
use super::to_table::ToTable;
use super::work::Work;
use super::{Input, Output, Session, Transfer};
use crate::cluster::{Carries, Scan, stand_in_id};
use crate::model::{Key, Selection, TableName, TimeRange, Unseen};
use crate::source::{Description, Reading, carries_old_markers};

/// What can be told before the input is opened, which may take long.
pub fn check_ends(transfer: &Transfer, session: &Session) -> Result<()> {
    let (Output::Table(to) | Output::Bulk { table: to, .. }) = &transfer.output else { return Ok(()) };
    let target = session.cluster(&to.site)?;
    let carries = target.carries()?;
    if matches!(transfer.output, Output::Bulk { .. }) && !carries.loads {
        return Err(carries.no_loads());
    }
    // Where both clusters have told their ids, those decide.
    if let Input::Table(from) = &transfer.input
        && from.name == to.name
        && let source = session.cluster(&from.site)?
        && !(source.carries()?.has_cluster_id && carries.has_cluster_id)
        && stand_in_id(source)? == stand_in_id(target)?
    {
        return Err(onto_itself(&to.name));
    }
    Ok(())
}

pub fn onto_itself(table: &TableName) -> anyhow::Error {
    usage!("{table} would be copied onto itself: name another table, or another cluster with --to-cluster")
}

/// For a table that is read.
pub fn check_source(carries: &Carries, selection: &Selection) -> Result<()> {
    if !carries.markers && (selection.raw || carries_old_markers(selection)) {
        let remedy = if selection.raw { "leave out --raw" } else { "add --no-deletes" };
        bail!("{} cannot read delete markers: {remedy}, or use Thrift2 or native RPC", carries.name);
    }
    Ok(())
}

/// Says what was not to be seen of a table, or of the table that an export was made of.
pub fn note_unseen(source: &Description, reading: &Reading) {
    let unseen: Vec<_> = source.unseen.iter().map(ToString::to_string).collect();
    if !unseen.is_empty() {
        let (name, unseen) = (&source.name, unseen.join(", "));
        reading.notes.add(format!("{name} was read through a Thrift gateway, which does not show {unseen}"));
    }
}

/// For a table that is written. The tags of a live source are known only when they come, and then stop the job.
pub fn check_target(carries: &Carries, work: &Work) -> Result<()> {
    let (way, source, policy) = (carries.name, work.source.description(), &work.job.policy);
    if policy.skip_wal && !carries.flushes {
        bail!("{way} cannot flush a table, so writes without the log could be lost: leave out --skip-wal");
    }
    if policy.fsync_wal && !carries.fsyncs {
        bail!("{way} cannot ask for FSYNC_WAL: set the table's DURABILITY instead, or use Thrift2 or native RPC");
    }
    if policy.delete_extra && !carries.markers {
        bail!("{way} cannot delete single versions: leave out --delete-extra, or use Thrift2");
    }
    if policy.repair && !carries.markers {
        work.notes().add(format!("{way} does not show the target's markers, so cells under them count as written"));
    }
    for family in &source.families {
        let name = &family.name;
        if family.has_markers && !carries.markers {
            bail!("{way} cannot write the delete markers of family {name:?}: add --no-deletes, or use Thrift2");
        }
        if !family.tag_types.is_empty() && !source.is_live && !carries.writes_tags {
            bail!("{way} cannot write the cell tags of family {name:?}: add --drop-tags, or use native RPC");
        }
    }
    Ok(())
}

/// A table can do without its split points, but not without its settings.
pub fn fit_new_table(carries: &Carries, new: &mut NewTable, work: &Work) -> Result<()> {
    let lacking = carries.cannot_create(&new.schema);
    if let Some(first) = lacking.first() {
        let all: Vec<_> = lacking.iter().map(ToString::to_string).collect();
        bail!(
            "{} cannot create a table with {}: create it in the HBase shell, or leave each out as in --set {}:{}=",
            carries.name,
            all.join(", "),
            first.family,
            first.name
        );
    }
    if !carries.split_points && !std::mem::take(&mut new.split_points).is_empty() {
        work.notes().add(format!("{} takes no split points: a table made beforehand can have them", carries.name));
    }
    Ok(())
}

/// Where markers cannot be read, only a table with nothing stored in these families is known to hide nothing.
pub fn check_hiding(to: &ToTable, work: &Work, units: &[Unit], families: &[Key]) -> Result<()> {
    // A resumed job passed this check when it began, and would now find its own cells.
    if to.carries.markers || work.is_resumed {
        return Ok(());
    }
    let time = TimeRange { since: work.source.description().oldest().max(0), ..TimeRange::ALL };
    let check = |Unit { range, .. }: &Unit| {
        let scan = Scan { families: families.to_vec(), time, ..Scan::newest(range.clone()) };
        if to.has_traces(scan)? {
            bail!(
                "{} has cells or delete markers in {range}, and {} cannot show whether they would hide restored cells, \
                 so nothing was written. Restore into an empty table, use Thrift2 or native RPC, or let the table's \
                 newer data win with --merge",
                to.table,
                to.carries.name
            );
        }
        Ok(())
    };
    work.session.resources.each(units, check).map(drop)
}

/// Cells that lose their labels on the way are open to every reader of the copy.
pub fn check_labels(input: &Input, drop_tags: bool, session: &Session) -> Result<()> {
    if let Input::Table(table) = input
        && !drop_tags
        && hides_tags(input, session)?
        && session.cluster(&table.site)?.guards()?.labels
    {
        bail!(
            "the cluster of {} has visibility labels, which a gateway strips, so every reader of the copy would see \
             labelled cells: use native RPC, or accept that with --drop-tags",
            table.name
        );
    }
    Ok(())
}

/// If so, a comparison leaves out the other side's tags too.
pub fn hides_tags(input: &Input, session: &Session) -> Result<bool> {
    let Input::Table(table) = input else { return Ok(false) };
    Ok(session.cluster(&table.site)?.carries()?.unseen.contains(&Unseen::Tags))
}
