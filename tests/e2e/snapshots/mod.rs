//! Snapshots as a source.

mod commands;
mod consistent;
mod damage;
mod histories;
mod samples;

use crate::support::*;

/// Takes a snapshot, and gives its name. `options` are those of the judge's `snapshot`.
#[track_caller]
fn snapshot(hbase: &Server, table: &str, options: &str) -> String {
    let name = unique("s");
    hbase.on(table, format!("snapshot {name} {options}"));
    name
}

/// The root directory of the standalone server.
fn root() -> String {
    format!("{}/root", standalone().dir.display())
}

/// What hferry reads from a snapshot of the standalone server, without knowing of the cluster.
#[track_caller]
fn cells(name: &str, options: &str) -> String {
    hferry(format!("inspect --snapshot {name} --root-dir {} --cells {options}", root())).ok().stdout
}

/// Has ExportSnapshot copy a snapshot, and gives the root directory of the copy.
fn exported(scratch: &Scratch, name: &str) -> String {
    let copy = scratch.path(&unique("root"));
    // The local file system has no file checksums for the tool to compare.
    let tool = "org.apache.hadoop.hbase.snapshot.ExportSnapshot -no-checksum-verify";
    standalone().stock(format!("{tool} -snapshot {name} -copy-to {copy}"));
    copy
}

/// Waits until a running export has begun to write.
fn await_part(export: &str) {
    wait_until(|| !parts(export).is_empty());
}
