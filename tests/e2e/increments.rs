//! Exports that hold only what changed, and time windows.

use serde_json::json;

use crate::support::*;

/// Exports the table on top of a chain, checks that the longer chain restores it, and returns the counts.
fn extend(table: &str, chain: &mut Vec<String>, scratch: &Scratch) -> serde_json::Value {
    let (hbase, folder, restored) = (standalone(), scratch.path(&format!("day{}", chain.len())), unique("t"));
    let bases: String = chain.iter().map(|base| format!(" --base {base}")).collect();
    let counts = hbase.hferry(format!("export {table} {folder} --verify {bases}")).report()["counts"].take();
    chain.push(folder);
    let mode = if chain.len().is_multiple_of(2) { "--bulk" } else { "" };
    hbase.hferry(format!("import {restored} {} {mode}", chain.join(" "))).ok();
    assert_same(&hbase.dump(&restored), &hbase.dump(table));
    hbase.hferry(format!("verify {table} {}", chain.join(" "))).ok();
    hferry(format!("verify {}", chain.join(" "))).ok();
    counts
}

#[test]
fn an_increment_sees_what_a_time_window_cannot() {
    let (hbase, scratch, mut chain) = (standalone(), Scratch::new(), Vec::new());
    let table = hbase.table_with("f,VERSIONS=2 #4", "fill records 200 1\nput a f q 10 first\nput b f q 10 old");
    extend(&table, &mut chain, &scratch);
    assert_eq!(extend(&table, &mut chain, &scratch), json!({"stored": 0, "removed": 0}));

    hbase.on(&table, "put c f q 1 back-dated\nput b f q 10 rewritten\ndelete a f q 10 Delete\nflush\ncompact\nsplit 2");
    assert_eq!(extend(&table, &mut chain, &scratch), json!({"stored": 2, "removed": 1}));
    assert_same(&hbase.dump_files(&chain[2]), "b\tf:q\t10\tPut\trewritten\nc\tf:q\t1\tPut\tback-dated\n");

    // The same key returns, which a stored marker would hide.
    hbase.on(&table, "put a f q 10 first\nmerge first=2");
    let loaded = hbase.on(&table, format!("hfile f {}/f/one 50", scratch.path("load"))).lines().count();
    hbase.stock(format!("completebulkload {} {table}", scratch.path("load")));
    assert_eq!(extend(&table, &mut chain, &scratch), json!({"stored": loaded + 1, "removed": 0}));
}

#[test]
fn increments_follow_random_histories_of_a_family_that_keeps_deleted_cells() {
    let (hbase, scratch, mut chain) = (standalone(), Scratch::new(), Vec::new());
    let table = hbase.table("a,VERSIONS=2+b,VERSIONS=50,KEEP_DELETED_CELLS=TRUE #3");
    for seed in 1..4 {
        hbase.on(&table, format!("history 40 {seed} base={}", seed * 6));
        extend(&table, &mut chain, &scratch);
    }
}

#[test]
fn a_chain_with_a_gap_a_wrong_order_or_no_beginning_is_refused() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let table = hbase.table_with("f+g", "put a f q 1 v");
    let full = hbase.export(&scratch, &table);
    let first = hbase.export(&scratch, format!("{table} --base {full}"));
    let second = hbase.export(&scratch, format!("{table} --base {full} --base {first}"));
    for chain in
        [first.clone(), format!("{full} {second}"), format!("{full} {second} {first}"), format!("{first} {full}")]
    {
        hbase.hferry(format!("import {target} {chain}")).fails(2).mentions(&["the full export first"]);
        hbase.hferry(format!("verify {table} {chain}")).fails(2);
    }
    assert!(!hbase.exists(&target));

    let next = |what: String| hbase.hferry(format!("export {what} {}", scratch.path("next"))).fails(2);
    next(format!("--base {first} {table}")).mentions(&["the full export first"]);
    next(format!("--base {full} --family f {table}")).mentions(&["--family was not given, and is now f"]);
    next(format!("--base {full} {}", hbase.table("f"))).mentions(&["another table"]);
    assert!(!std::path::Path::new(&scratch.path("next")).exists());
}

#[test]
fn a_time_window_carries_every_marker_before_its_end() {
    let (hbase, target) = (standalone(), unique("t"));
    let source = hbase.table_with("f,VERSIONS=5", "put a f q 10 v\nput b f q 10 v\nput c f q 10 v\nput e f q 10 -");
    hbase.hferry(format!("copy {source} {target}")).ok();
    hbase.on(
        &source,
        "delete a f q 10 Delete\ndelete b f - 60 DeleteFamily\nput d f q 60 v\ndelete c f q 100 DeleteColumn",
    );
    let window = format!("copy {source} {target} --since 50 --until 100");

    let archive = hbase.hferry(format!("{window} --no-deletes")).report();
    assert_eq!([&archive["cells"], &archive["markers"]], [1, 0]);
    hbase.hferry(&window).ok().prints(&[
        "2 delete markers",
        "from 1970-01-01T00:00:00.05Z",
        "before 1970-01-01T00:00:00.1Z",
    ]);
    assert_same(&hbase.dump(&target), "c\tf:q\t10\tPut\tv\nd\tf:q\t60\tPut\tv\ne\tf:q\t10\tPut\t\n");
}

#[test]
fn a_window_in_seconds_or_without_cells_is_pointed_out() {
    let (scratch, table) = (Scratch::new(), fixtures::records());
    let outcome = standalone().hferry(format!("export {table} {} --until 1800000000", scratch.path("out"))).ok();
    outcome.prints(&["looks like seconds", "2027-01-15", "nothing was selected"]);
}
