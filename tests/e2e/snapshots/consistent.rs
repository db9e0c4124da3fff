//! Jobs that take a snapshot of their own.

use rustix::process::Signal;

use super::*;

const SLOWLY: &str = "--jobs 1 --rate 300KiB";

/// Interrupts a job once `wait` has returned, and gives the name of the snapshot that it kept.
fn interrupted(table: &str, line: &str, wait: impl FnOnce()) -> String {
    let running = standalone().hferry(format!("{line} {SLOWLY}")).spawn();
    wait();
    running.signal(Signal::INT);
    let outcome = running.wait().status(130);
    let name = standalone().on(table, "snapshots").trim().to_owned();
    outcome.mentions(&[&format!("snapshot {name} is kept for --resume")]);
    name
}

#[test]
fn a_resumed_export_is_of_the_first_moment() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f #4", "fill records 2000 1 \n put unflushed f q 1 v");
    let (out, expected) = (scratch.path("out"), hbase.digest(&table));
    let line = format!("export {table} {out} --consistent");
    let name = interrupted(&table, &line, || await_part(&out));
    hbase.on(&table, "put zz f q 1 later");
    hbase.hferry(format!("export {table} {out} --resume")).fails(2).mentions(&["--consistent"]);
    hbase.hferry(format!("{line} --resume --versions 1")).fails(2).mentions(&["--versions", &name]);
    for _ in ["to finish", "when it is finished"] {
        hbase.hferry(format!("{line} --resume")).ok();
        assert_eq!(hbase.judge(format!("digestfiles {out}")) + &hbase.on(&table, "snapshots"), expected);
    }
}

#[test]
fn a_job_cannot_go_on_without_its_snapshot() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (table, out) = (hbase.table_with("f #4", "fill records 2000 1"), scratch.path("out"));
    let line = format!("export {table} {out} --consistent");
    let name = interrupted(&table, &line, || await_part(&out));
    hbase.judge(format!("dropsnapshot {name}"));
    let outcome = hbase.hferry(format!("{line} --resume")).fails(1).mentions(&[&name, "start anew"]);
    assert!(!outcome.stderr.contains("is kept"), "{outcome}");
}

#[test]
fn a_copy_that_starts_anew_deletes_the_abandoned_snapshot() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (table, target) = (hbase.table_with("f #4", "fill records 2000 1"), hbase.table("f"));
    let line = format!("copy {table} {target} --consistent --checkpoint-dir {}", scratch.path("checkpoints"));
    interrupted(&table, &line, || wait_until(|| !hbase.on(&target, "dump stop=01").is_empty()));
    hbase.hferry(line).ok();
    assert_eq!(hbase.digest(&target) + &hbase.on(&table, "snapshots"), hbase.digest(&table));
}

#[test]
fn a_job_that_moves_nothing_leaves_no_snapshot() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (table, out) = (hbase.table_with("f", "put r f q 1 v"), scratch.path("out"));
    hbase.hferry(format!("export {table} {out} --consistent --dry-run")).ok();
    hbase.hferry(format!("export {table} {out} --consistent --root-dir {out}")).fails(1).mentions(&["--root-dir"]);
    hbase.hferry(format!("export {table} {out} --consistent --family g")).fails(2);
    hbase.hferry(format!("export absent {out} --consistent")).fails(1).mentions(&["does not exist"]);
    hbase.hferry(format!("copy {table} {table} --consistent")).fails(2).mentions(&["onto itself"]);
    assert_eq!(hbase.on(&table, "snapshots\nstaging"), "");
}

#[test]
fn a_disabled_table_can_be_read() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f", "put r f q 1 v");
    let expected = hbase.on(&table, "dump\ndisable");
    let out = hbase.export(&scratch, format!("{table} --consistent --root-dir {}", root()));
    assert_same(&hbase.dump_files(&out), &expected);
}

#[test]
fn each_table_of_a_namespace_gets_a_snapshot() {
    let (hbase, scratch, namespace) = (standalone(), Scratch::new(), unique("ns"));
    let tables = ["a", "b", "c"].map(|name| format!("{namespace}:{name}"));
    tables.iter().for_each(|table| drop(hbase.on(table, "create f \n put r f q 1 v")));
    let out = hbase.export(&scratch, format!("{namespace}:* --consistent"));
    hbase.hferry(format!("verify {namespace}:* {out}")).ok();
    tables.iter().for_each(|table| assert_eq!(hbase.on(table, "snapshots"), ""));
}
