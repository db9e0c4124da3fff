//! Writing only what differs, and restores that the target would hide.

use serde_json::json;

use crate::support::fixtures::{HISTORY_SCHEMA, history};
use crate::support::*;

#[test]
fn a_repair_writes_what_differs_and_deletes_only_when_asked() {
    let (hbase, future) = (standalone(), now_ms() + 3_600_000);
    let source =
        hbase.table_with("f,VERSIONS=2", "put a f q 1 same\nput b f q 1 missing\nput c f q 1 right\nput d f q 1 old");
    let extra =
        format!("put a f q 1 same\nput c f q 1 wrong\nput d f q 2 extra\nput e f q 1 extra\nput n f q {future} newer");
    let target = hbase.table_with("f,VERSIONS=2+g m", format!("{extra}\nput a g q 1 other-family"));
    let counts =
        |options: &str| hbase.hferry(format!("copy {source} {target} --repair {options}")).report()["counts"].take();
    assert_eq!(counts(""), json!({"written": 3, "deleted": 0, "extra": 3, "hidden": 0}));
    assert_eq!(counts("--delete-extra --stop-row e"), json!({"written": 0, "deleted": 1, "extra": 0, "hidden": 0}));
    assert_eq!(counts("--delete-extra --verify"), json!({"written": 0, "deleted": 1, "extra": 1, "hidden": 0}));
    assert_same(&hbase.on(&target, "dump family=f stop=n"), &hbase.dump(&source));
    assert_eq!(hbase.dump(&target).lines().count(), 6);
    hbase.hferry(format!("copy {source} {target} --repair --delete-extra --versions 1")).fails(2);
}

#[test]
fn a_repair_makes_an_unrelated_table_equal() {
    let (hbase, source) = (standalone(), history());
    let other = hbase.table_with(HISTORY_SCHEMA, "history 64 2");
    let target = unique("t");
    hbase.hferry(format!("copy {other} {target}")).ok();
    // Surplus versions would come back when the ones above them are deleted.
    let row = hbase.dump(source).split('\t').next().unwrap().to_owned();
    hbase.on(&target, (20..26).map(|time| format!("put {row} a deep {time} v\nflush\n")).collect::<String>());
    hbase.hferry(format!("copy {source} {target} --repair --delete-extra")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(source));
    hbase.on(&target, "flush\ncompact");
    assert_same(&hbase.dump(&target), &hbase.dump(source));
}

#[test]
fn a_repair_counts_what_the_targets_markers_keep_hidden() {
    let hbase = standalone();
    let (source, target) =
        (hbase.table_with("f", "put a f q 1 v"), hbase.table_with("f", "delete a f q 5 DeleteColumn"));
    assert_eq!(hbase.hferry(format!("copy {source} {target} --repair")).report()["counts"]["hidden"], 1);
}

#[test]
fn a_restore_under_a_mistaken_delete_is_refused_and_the_remedy_works() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    for marker in ["q 10 Delete", "q 20 DeleteColumn", "- 20 DeleteFamily", "- 10 DeleteFamilyVersion"] {
        let table = hbase.table_with("f", "put a f q 10 v\nput b f q 10 v");
        let (export, whole) = (hbase.export(&scratch, &table), hbase.dump(&table));
        hbase.on(&table, format!("delete a f {marker}\nput b f q 10 changed"));
        let before = hbase.dump(&table);
        for mode in ["", "--bulk", "--dry-run"] {
            let refused = hbase.hferry(format!("import {table} {export} {mode}")).fails(1);
            refused.mentions(&["row 'a'", "delete markers", "major_compact", "--merge"]);
        }
        assert_same(&hbase.dump(&table), &before);
        hbase.on(&table, "flush\ncompact");
        hbase.hferry(format!("import {table} {export}")).ok();
        assert_same(&hbase.dump(&table), &whole);
    }
}

#[test]
fn a_restore_that_no_compaction_can_uncover_names_a_new_table() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    for (schema, mistake) in
        [("f", "put a f q 20 overwritten"), ("f,KEEP_DELETED_CELLS=TRUE", "delete a f q 20 DeleteColumn")]
    {
        let table = hbase.table_with(schema, "put a f q 10 v\nput b f q 10 v");
        let (export, whole) = (hbase.export(&scratch, &table), hbase.dump(&table));
        hbase.on(&table, mistake);
        let before = hbase.dump(&table);
        hbase.hferry(format!("import {table} {export}")).fails(1).mentions(&["new table", "truncate_preserve"]);
        hbase.hferry(format!("import {table} {export} --merge")).ok();
        assert_same(&hbase.dump(&table), &before);
        hbase.on(&table, "truncate");
        hbase.hferry(format!("import {table} {export}")).ok();
        assert_same(&hbase.dump(&table), &whole);
    }
}

#[test]
fn the_sources_own_markers_and_harmless_ones_hide_nothing() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let schema = "f,VERSIONS=9,KEEP_DELETED_CELLS=TRUE";
    let table = hbase.table_with(schema, "put a f q 10 v\ndelete a f q 20 DeleteColumn\nput a f q 30 v");
    let export = hbase.export(&scratch, &table);
    hbase.on(&table, "delete a f q 25 DeleteColumn\nput a f q 40 newer\ndelete a f other 99 DeleteColumn");
    hbase.hferry(format!("import {table} {export}")).ok();

    let by_write_order = hbase.table_with("f,NEW_VERSION_BEHAVIOR=true", "put a f q 10 v");
    let (export, whole) = (hbase.export(&scratch, &by_write_order), hbase.dump(&by_write_order));
    hbase.on(&by_write_order, "delete a f q 20 DeleteColumn");
    hbase.hferry(format!("import {by_write_order} {export}")).ok();
    assert_same(&hbase.dump(&by_write_order), &whole);
}

#[test]
fn a_restore_up_to_a_time_counts_what_stays_hidden() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f", "put a f q 10 v\nput b f q 10 v");
    let export = hbase.export(&scratch, &table);
    hbase.on(&table, "delete a f - 20 DeleteFamily");
    hbase.hferry(format!("import {table} {export} --until 15")).ok().prints(&["1 cells", "under delete markers"]);
}
