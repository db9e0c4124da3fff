//! What holds for every way to a cluster. Each test runs over native RPC, Thrift1 and Thrift2.

use std::sync::LazyLock;

use crate::support::gateway::{thrift1, thrift2, through};
use crate::support::*;

macro_rules! over_every_transport {
    ($($test:ident),* $(,)?) => {
        over_every_transport!(native, standalone(), $($test),*);
        over_every_transport!(thrift1_gateway, thrift1(), $($test),*);
        over_every_transport!(thrift2_gateway, thrift2(), $($test),*);
    };
    ($module:ident, $way:expr, $($test:ident),*) => {
        mod $module {
            use super::*;
            $(#[test] fn $test() { super::$test(&$way.address()) })*
        }
    };
}

over_every_transport!(
    every_version_is_exported_and_imported,
    odd_keys_and_wide_rows_are_copied,
    a_selection_is_what_java_selects,
    a_copy_onto_itself_is_refused,
    a_restore_under_a_marker_is_no_silent_success,
    differences_are_found_and_repaired,
    a_namespace_is_copied,
    cells_that_min_versions_keeps_are_not_lost_in_silence,
    a_missing_or_disabled_table_is_named,
);

pub fn assert_round_trip(way: &str, source: &str) {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let (dir, expected) = (scratch.path("out"), hbase.dump(source));
    through(way, format!("export {source} {dir}")).ok();
    assert_same(&hbase.dump_files(&dir), &expected);
    through(way, format!("import {target} {dir} --verify")).ok();
    assert_same(&hbase.dump(&target), &expected);
}

fn every_version_is_exported_and_imported(way: &str) {
    assert_round_trip(way, fixtures::history());
}

fn odd_keys_and_wide_rows_are_copied(way: &str) {
    static SOURCE: LazyLock<String> = LazyLock::new(|| {
        let (source, longest) = (standalone().table(fixtures::ODD_SCHEMA), "d".repeat(32767));
        standalone().hferry(format!("copy {} {source} --drop-tags", fixtures::odd())).ok();
        // Java finds the region of so long a row only in its cache.
        standalone()
            .on(&source, format!("bigrow wide 330 10000\nbigrow c 32 1\nbigrow zz 32 1\nput {longest} f q 1 v"));
        source
    });
    let (hbase, target) = (standalone(), standalone().table(fixtures::ODD_SCHEMA));
    through(way, format!("copy {} {target}", *SOURCE)).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(&SOURCE));
}

fn a_selection_is_what_java_selects(way: &str) {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    for (options, judged) in [
        ("--start-row 3 --stop-row c --family b", "start=3 stop=c family=b"),
        ("--versions 2", "versions=2"),
        ("--since 4 --until 9 --no-deletes", "since=4 until=9"),
    ] {
        let (dir, expected) = (scratch.path(&unique("out")), hbase.on(source, format!("dump {judged}")));
        through(way, format!("export {source} {dir} {options}")).ok();
        assert!(!expected.is_empty());
        assert_same(&hbase.dump_files(&dir), &expected);
    }
}

fn a_copy_onto_itself_is_refused(way: &str) {
    let (native, table) = (standalone().address(), fixtures::records());
    for (from, to) in [(way, &*native), (&native, way)] {
        through(from, format!("copy {table} {table} --to-cluster {to}")).fails(2).mentions(&["onto itself"]);
    }
}

fn a_restore_under_a_marker_is_no_silent_success(way: &str) {
    let hbase = standalone();
    let source = hbase.table_with("f", "put a f q 10 hidden\nput b f q 10 seen");
    let target = hbase.table_with("f", "delete a f - 20 DeleteFamily");
    through(way, format!("copy {source} {target}")).fails(1).mentions(&["would hide", "--merge"]);
    assert_eq!(hbase.dump(&target), "");
    through(way, format!("copy {source} {target} --merge")).ok();
    assert_eq!(hbase.dump(&target), hbase.on(&source, "dump start=b"));
}

fn differences_are_found_and_repaired(way: &str) {
    let hbase = standalone();
    let source = hbase.table_with("f,VERSIONS=2", "put a f q 10 old\nput a f q 20 new\nput b f q 10 v");
    let target = hbase.table_with("f,VERSIONS=2", "put a f q 20 new\nput b f q 10 other");
    through(way, format!("verify {source} {target}")).fails(3).mentions(&["2 cells"]);
    through(way, format!("copy {source} {target} --repair")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(&source));
    through(way, format!("verify {source} {target}")).ok();
}

fn a_namespace_is_copied(way: &str) {
    let (hbase, from, to) = (standalone(), unique("ns"), unique("ns"));
    hbase.judge(format!("create {from}:a f\nput {from}:a r f q 1 a\ncreate {from}:b f\nput {from}:b r f q 1 b"));
    hbase.judge(format!("create {to}:a f"));
    through(way, format!("copy {from}:* {to}:*")).ok();
    for table in ["a", "b"] {
        assert_same(&hbase.dump(&format!("{to}:{table}")), &hbase.dump(&format!("{from}:{table}")));
    }
}

fn cells_that_min_versions_keeps_are_not_lost_in_silence(way: &str) {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f,TTL=9000,MIN_VERSIONS=1", format!("put a f q 10 old\nput b f q {} new", now_ms()));
    let (target, dir) = (hbase.table("f,TTL=9000"), scratch.path("out"));
    through(way, format!("export {source} {dir}")).ok();
    through(way, format!("copy {source} {target}")).fails(1).mentions(&["older than its TTL"]);
    through(way, format!("import {target} {dir}")).fails(1).mentions(&["older than its TTL"]);
}

fn a_missing_or_disabled_table_is_named(way: &str) {
    let (scratch, disabled) = (Scratch::new(), standalone().table_with("f", "disable"));
    for (table, cause) in [("nowhere:absent", "does not exist"), (&disabled, "is disabled")] {
        through(way, format!("export {table} {}", scratch.path("out"))).fails(1).mentions(&[table, cause]);
    }
}
