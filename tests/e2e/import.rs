//! `import`, from hferry's exports and from stock ones.

use std::fs;

use crate::support::fixtures::{self, HISTORY_SCHEMA};
use crate::support::*;

const RAW: &str = "-Dhbase.mapreduce.include.deleted.rows=true";

#[test]
fn restores_odd_keys_and_tags_into_a_new_namespace() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::odd());
    let target = format!("{}:restored", unique("ns"));
    hbase.hferry(format!("import {target} {}", hbase.export(&scratch, source))).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(source));
    assert_same(&hbase.on(&target, "describe"), &hbase.on(source, "describe"));
}

#[test]
fn reads_odd_keys_and_tags_from_a_stock_export() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::odd());
    let (dir, target) = (hbase.stock_export(&scratch, WITH_TAGS, source, "1000"), unique("t"));
    hbase.hferry(format!("import {target} {dir} --create")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(source));
}

#[test]
fn the_target_may_have_other_regions() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let dir = hbase.export(&scratch, source);
    for schema in ["f", "f #7"] {
        let target = hbase.table(schema);
        hbase.hferry(format!("import {target} {dir}")).ok();
        assert_eq!(hbase.digest(&target), hbase.digest(source));
    }
}

#[test]
fn a_row_range_arrives_in_a_renamed_family() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let puts = (1..=3).flat_map(|row| (1..=3).map(move |time| format!("put \\x32row{row} a q {time} v\n")));
    let source = hbase.table_with("a,VERSIONS=3", puts.collect::<String>());
    let dir = hbase.export(&scratch, format!(r"{source} --start-row \x32row1 --stop-row \x32row3 --versions 1000"));
    let target = hbase.table("b,VERSIONS=3");
    hbase.hferry(format!("import {target} {dir} --rename-family a:b")).ok();
    let expected = hbase.on(&source, "dump stop=2row3").replace("\ta:", "\tb:");
    assert_eq!(expected.lines().count(), 6);
    assert_same(&hbase.dump(&target), &expected);
}

#[test]
fn rows_that_stock_export_cut_into_batches_arrive_whole() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let dir = hbase.stock_export(&scratch, "-Dhbase.export.scanner.batch=2", source, "1000");
    let target = hbase.table(HISTORY_SCHEMA);
    hbase.hferry(format!("import {target} {dir}")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(source));
}

#[test]
fn markers_and_their_tags_arrive_as_they_were() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let schema = "f,VERSIONS=10,KEEP_DELETED_CELLS=TRUE";
    let mut history: String = (10..15).map(|time| format!("put covered f q {time} v{time}\n")).collect();
    history += "delete covered f - 13 DeleteFamily
        delete covered f q 12 DeleteColumn
        put twice f q 10 old
        delete twice f - 13 DeleteFamily
        put twice f q 15 new
        delete twice f - 17 DeleteFamily
        put tagged f q 10 v 70=put
        delete tagged f q 10 Delete 71=one
        delete tagged f q 9 DeleteColumn 72=column
        delete tagged f - 8 DeleteFamily 73=family
        delete tagged f - 20 DeleteFamilyVersion 74=version 75=second";
    let source = hbase.table_with(schema, history);
    let expected = hbase.on(&source, "dump raw");
    assert_eq!(expected.lines().count(), 16);

    let ours = hbase.export(&scratch, format!("{source} --raw"));
    assert_same(&hbase.dump_files(&ours), &expected);
    let stock = hbase.stock_export(&scratch, &format!("{RAW} {WITH_TAGS}"), &source, "1000");
    for dir in [&ours, &stock] {
        let target = hbase.table(schema);
        assert_eq!(hbase.hferry(format!("import {target} {dir}")).report()["markers"], 8);
        assert_same(&hbase.on(&target, "dump raw"), &expected);
    }
    let target = hbase.table(schema);
    hbase.stock(format!("Import {WITH_TAGS} {target} {ours}"));
    assert_same(&hbase.on(&target, "dump raw"), &expected);
}

#[test]
fn a_stock_export_has_no_schema_until_create_derives_one() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let (dir, target) = (hbase.stock_export(&scratch, "", source, "1000"), unique("t"));
    hbase.hferry(format!("import {target} {dir}")).fails(1).mentions(&[&target, "schema", "--create"]);
    assert!(!hbase.exists(&target));
    hbase.hferry(format!("import {target} {dir} --create")).ok();
    assert_same(&hbase.on(&target, "flush\ndump"), &hbase.dump(source));
    assert_eq!(hbase.on(&target, "describe").matches("region ").count(), 4);
}

#[test]
fn a_stock_export_needs_no_success_file() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (dir, target) = (hbase.stock_export(&scratch, "", source, ""), hbase.table("f"));
    fs::remove_file(format!("{dir}/_SUCCESS")).unwrap();
    hbase.hferry(format!("import {target} {dir}")).ok();
    assert_eq!(hbase.digest(&target), hbase.digest(source));
}

#[test]
#[ignore = "slow"]
fn slow_one_large_file_is_divided_and_each_cell_read_once() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "fill blobs 1500 1");
    let (dir, target) = (hbase.stock_export(&scratch, "", &source, ""), hbase.table("f #4"));
    let [file] = &parts(&dir)[..] else { panic!("more than one part") };
    assert_eq!(hbase.hferry(format!("import {target} {file} --jobs 4")).report()["cells"], 1500);
    assert_eq!(hbase.digest(&target), hbase.digest(&source));
    hbase.judge(format!("drop {source}\ndrop {target}"));
}
