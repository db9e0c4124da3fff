//! Bulk loads that meet splits, merges, flushes and lost replies.

use std::thread;

use crate::load::java_hfile;
use crate::support::*;

/// Loads four regions' files on HDFS, one call after another, with `faults` on the way. Does so for an empty table,
/// whose files are moved, and for one with older cells under the same keys.
fn assert_load_survives(faults: impl Fn(&str) -> Faults) {
    let (hbase, scratch) = (proxied(), Scratch::new());
    let (old, new, writer) = (scratch.path("old"), scratch.path("new"), hbase.table("f+g"));
    let mut cells = Vec::new();
    for family in ["f", "g"] {
        java_hfile(hbase, &writer, &format!("{old}/{family}/a"), "400 value=old");
        cells.extend(
            java_hfile(hbase, &writer, &format!("{new}/{family}/a"), "400").lines().map(|line| format!("{line}\n")),
        );
    }
    cells.sort_unstable();
    for has_older_cells in [false, true] {
        let target = hbase.table("f+g #4");
        if has_older_cells {
            Faults::new().hferry(format!("load {old} {target}")).ok();
        }
        let faults = faults(&target);
        faults.hferry(format!("load {new} {target} --jobs 1")).ok();
        faults.assert_all_struck();
        assert_same(&hbase.dump(&target), &cells.concat());
        assert_eq!(hbase.staging_left(&target), "");
    }
}

#[test]
fn a_load_survives_splits_and_merges() {
    assert_load_survives(|table| {
        let faults = Faults::new().on("BulkLoadHFile", 1, Fault::judge(table, "split e000 \n merge first=1"));
        faults.on("BulkLoadHFile", 3, Fault::judge(table, "move"))
    });
}

#[test]
fn a_load_survives_lost_replies() {
    assert_load_survives(|_| Faults::new().on("BulkLoadHFile", 1, Fault::Close).on("BulkLoadHFile", 4, Fault::Cut));
}

#[test]
fn a_staged_file_that_vanishes_fails_the_load_although_the_table_has_such_cells() {
    let (hbase, scratch) = (proxied(), Scratch::new());
    let (dir, staging, target) = (scratch.path("files"), scratch.path("staging"), hbase.table("f #2"));
    java_hfile(hbase, &target, &format!("{dir}/f/a"), "10");
    let line = format!("load {dir} {target} --jobs 1 --staging {staging}");
    Faults::new().hferry(&line).ok();
    // The first token is the job's, and the second that of the first region's load.
    let tidy_up = move || hfiles(&format!("{staging}/*/*")).into_iter().try_for_each(std::fs::remove_file).unwrap();
    let faults = Faults::new().on("PrepareBulkLoad", 2, Fault::After(Box::new(tidy_up)));
    faults.hferry(&line).fails(1).mentions(&["removed before it was loaded"]);
}

#[test]
fn a_region_gets_one_call_for_all_its_families_and_moves_the_files() {
    let (hbase, faults) = (proxied(), Faults::new());
    let (source, target) = (hbase.table_with("a+b #3", "history 30 1"), hbase.table("a+b #4"));
    faults.hferry(format!("copy {source} {target} --bulk")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(&source));
    let calls: Vec<wire::BulkLoadRequest> =
        faults.requests("BulkLoadHFile").iter().map(|call| prost::Message::decode(&call[..]).unwrap()).collect();
    assert_eq!(calls.iter().map(|call| (call.files.len(), call.copy)).collect::<Vec<_>>(), [(2, false); 4]);
}

#[test]
fn a_load_that_meets_a_flush_is_repeated_until_it_wins() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let target = hbase.table_with("f", "put 0000-000000 f a 1000 old");
    thread::scope(|scope| {
        scope.spawn(|| hbase.on(&target, "keepflushing f"));
        let loads = scope.spawn(|| {
            (0..100).any(|round| {
                let dir = scratch.path(&format!("files{round}"));
                let cells = java_hfile(hbase, &target, &format!("{dir}/f/a"), &format!("10 value=round{round}-"));
                let outcome = hbase.hferry(format!("load {dir} {target}")).ok();
                assert_same(&hbase.on(&target, "dump start=0"), &cells);
                outcome.stdout.contains("met a flush")
            })
        });
        let met_a_flush = loads.join();
        hbase.on(&target, "disable");
        assert!(met_a_flush.unwrap(), "no load met a flush");
    });
}
