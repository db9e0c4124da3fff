//! `export`: what the folder holds, and who can read it.

use std::fs::{self, File};
use std::path::Path;

use sequencefile::Reader;
use serde_json::Value;

use crate::support::fixtures::{self, HISTORY_SCHEMA, ODD_SCHEMA};
use crate::support::*;

#[test]
fn stock_import_reads_every_visible_version() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let (dir, target) = (hbase.export(&scratch, source), hbase.table(HISTORY_SCHEMA));
    hbase.stock(format!("Import {target} {dir}"));
    let visible = hbase.dump(source);
    assert!(visible.len() > hbase.on(source, "dump versions=1").len());
    assert_same(&hbase.dump(&target), &visible);
    // Neither markers nor the cells under them are in the files.
    assert_same(&hbase.dump_files(&dir), &visible);
}

#[test]
fn stock_import_reads_odd_keys_tags_and_empty_regions() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::odd());
    let (dir, target) = (hbase.export(&scratch, source), hbase.table("f,VERSIONS=5+odd\\x20\\xC3\\xA9"));
    hbase.stock(format!("Import {WITH_TAGS} {target} {dir}"));
    assert_same(&hbase.dump(&target), &hbase.dump(source));
    assert_eq!(parts(&dir).len(), ODD_SCHEMA.split(' ').count());
}

#[test]
fn each_region_gives_a_part_with_an_index() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let dir = hbase.export(&scratch, fixtures::records());
    let names = |dir: &str| {
        let mut names: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        names.join(" ".as_ref())
    };
    let parts = "part-m-00000 part-m-00001 part-m-00002 part-m-00003";
    assert_eq!(names(&dir), *format!("_SUCCESS _index _manifest.json {parts}"));
    assert_eq!(names(&format!("{dir}/_index")), parts);
}

#[test]
fn the_manifest_records_schema_splits_and_parts() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let dir = hbase.export(&scratch, format!("{source} --prefix 4c"));
    let text = fs::read_to_string(format!("{dir}/_manifest.json")).unwrap();
    assert!(serde_json::from_str::<Value>(&text).unwrap()["version"].is_u64(), "{text}");
    for word in [source, "VERSIONS", "\"4000\"", "\"c000\"", "\"4c\"", "part-m-00000", "cells", "digest"] {
        assert!(text.contains(word), "no {word} in {text}");
    }
}

#[test]
fn the_sequencefile_crate_reads_one_record_for_each_row() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let mut rows = Vec::new();
    for part in parts(&hbase.export(&scratch, source)) {
        let reader = Reader::<_, Vec<u8>, Vec<u8>>::new(File::open(part).unwrap()).unwrap();
        assert_eq!(reader.header.key_class, "org.apache.hadoop.hbase.io.ImmutableBytesWritable");
        assert_eq!(reader.header.value_class, "org.apache.hadoop.hbase.client.Result");
        // A key is the row behind its length.
        rows.extend(reader.map(|record| String::from_utf8(record.unwrap().0[4..].to_vec()).unwrap()));
    }
    let dump = hbase.dump(source);
    let mut expected: Vec<_> = dump.lines().map(|line| line.split('\t').next().unwrap()).collect();
    expected.dedup();
    assert_eq!(rows, expected);
}

#[test]
fn a_row_of_many_replies_is_read_whole_by_stock_import() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "put a f q 1 before\nbigrow m 240 50000\nput z f q 1 after");
    let (dir, target) = (hbase.export(&scratch, &source), hbase.table("f"));
    hbase.stock(format!("Import {target} {dir}"));
    assert_eq!(hbase.digest(&target), hbase.digest(&source));
    let report = hbase.hferry(format!("import {} {dir}", unique("t"))).report();
    assert_eq!((&report["rows"], &report["cells"]), (&3.into(), &242.into()));
}

#[test]
fn an_empty_table_goes_there_and_back() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, target) = (hbase.table("f m"), unique("t"));
    let dir = hbase.export(&scratch, &source);
    assert_eq!(hbase.hferry(format!("import {target} {dir}")).report()["cells"], 0);
    assert_same(&hbase.on(&target, "describe"), &hbase.on(&source, "describe"));
    hbase.stock(format!("Import {target} {dir}"));
}

#[test]
fn the_catalog_table_can_be_exported() {
    let (hbase, scratch, table) = (standalone(), Scratch::new(), fixtures::history());
    let cells = hbase.dump_files(&hbase.export(&scratch, "hbase:meta"));
    let regions = cells.lines().filter(|line| line.starts_with(table) && line.contains("\tinfo:regioninfo\t"));
    assert_eq!(regions.map(|line| line.split('\t').next()).collect::<std::collections::HashSet<_>>().len(), 4);
}

#[test]
fn output_may_be_a_file_uri_or_hold_spaces() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    for (scheme, name) in [("file://", "new/parents/out"), ("", "two words/é%20")] {
        hbase.hferry(format!("export {source}")).arg(format!("{scheme}{}", scratch.path(name))).ok();
        assert!(Path::new(&scratch.path(name)).join("_SUCCESS").exists());
    }
}
