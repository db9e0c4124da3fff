//! `load`, and the reading of HFiles that HBase wrote.

use std::fs;

use crate::bulk::{layouts, schema_of_all_layouts};
use crate::support::fixtures::{self, HISTORY_SCHEMA};
use crate::support::*;

/// Has Java write `FOLDER/FAMILY/NAME`, and gives its cells. `rest` is the rows and options of the judge's `hfile`.
pub fn java_hfile(hbase: &Server, table: &str, path: &str, rest: &str) -> String {
    let family = path.rsplit('/').nth(1).unwrap();
    hbase.on(table, format!("hfile {family} {path} {rest}"))
}

fn sorted(cells: &str) -> String {
    let mut lines: Vec<_> = cells.split_inclusive('\n').collect();
    lines.sort_unstable();
    lines.concat()
}

#[test]
fn files_of_every_layout_are_read_and_cut_with_their_tags() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (dir, target) = (scratch.path("files"), hbase.table(&(schema_of_all_layouts("COMPRESS_TAGS=true") + " #2")));
    let mut all = String::new();
    for [family, ..] in layouts() {
        let path = format!("{dir}/{family}/abc");
        let cells = java_hfile(hbase, &target, &path, "100");
        assert_same(&hferry(format!("inspect {path} --cells")).ok().stdout, &cells);
        all += &cells;
    }
    hbase.hferry(format!("load {dir} {target}")).ok();
    assert_same(&hbase.dump(&target), &sorted(&all));
}

#[test]
fn a_tag_dictionary_reuses_its_slots_as_in_java() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (table, path) = (hbase.table("f,DATA_BLOCK_ENCODING=FAST_DIFF,COMPRESS_TAGS=true"), scratch.path("f/abc"));
    let cells = java_hfile(hbase, &table, &path, "2000");
    assert_same(&hferry(format!("inspect {path} --cells")).ok().stdout, &cells);
}

#[test]
fn the_output_of_stock_import_is_loaded_and_stays_as_it_was() {
    let (scratch, source) = (Scratch::new(), fixtures::history());
    let (export, dir) = (standalone().export(&scratch, source), scratch.path("files"));
    standalone().stock(format!("Import -Dimport.bulk.output={dir} {source} {export}"));
    let contents =
        || hfiles(&dir).into_iter().map(|path| (fs::read(&path).unwrap(), fs::metadata(path).unwrap().permissions()));
    for path in hfiles(&dir) {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o444)).unwrap();
    }
    let before: Vec<_> = contents().collect();
    for hbase in [standalone(), cluster()] {
        let (target, expected) = (hbase.table(HISTORY_SCHEMA), standalone().dump(source));
        assert_eq!(hbase.hferry(format!("load {dir} {target}")).report()["cells"], expected.lines().count());
        assert_same(&hbase.dump(&target), &expected);
        assert_eq!(hbase.staging_left(&target), "");
    }
    assert!(before.len() == 8 && contents().eq(before));
}

#[test]
fn files_on_hdfs_are_not_consumed() {
    let hbase = cluster();
    let (dir, target) = (format!("hdfs://127.0.0.1:{}/{}", hbase.port + 10, unique("d")), hbase.table("f 8000"));
    let mut cells = java_hfile(hbase, &target, &format!("{dir}/f/a"), "1000 to=16384");
    cells += &java_hfile(hbase, &target, &format!("{dir}/f/b"), "1000 from=16384");
    for table in [target, hbase.table("f")] {
        hbase.hferry(format!("load {dir} {table}")).ok();
        assert_same(&hbase.dump(&table), &cells);
    }
}

#[test]
fn files_fit_or_cross_regions_in_both_layouts() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let writer = hbase.table("_cf,DATA_BLOCK_ENCODING=DIFF");
    let (plain, by_region) = (scratch.path("plain"), scratch.path("regions"));
    let mut cells = String::new();
    for (name, rows) in [("a1", "500 to=32768"), ("b2", "500 from=32768")] {
        cells += &java_hfile(hbase, &writer, &format!("{plain}/_cf/{name}"), rows);
        java_hfile(hbase, &writer, &format!("{by_region}/{name}/_cf/{name}"), rows);
    }
    fs::create_dir(format!("{plain}/_logs")).unwrap();
    fs::write(format!("{plain}/_logs/junk"), "junk").unwrap();
    for (dir, schema, files) in [
        (&plain, "_cf,BLOOMFILTER=NONE 8000", 2),
        (&by_region, "_cf,BLOOMFILTER=ROWCOL 4000 c000", 3),
        (&plain, "_cf,DATA_BLOCK_ENCODING=DIFF #22", 22),
    ] {
        let target = format!("{}:t", unique("ns"));
        hbase.judge(format!("create {target} {schema}"));
        hbase.hferry(format!("load {dir} {target}")).ok();
        assert_same(&hbase.dump(&target), &cells);
        assert_eq!(hbase.store_files(&target).len(), files);
        hbase.on(&target, "gets every=10");
    }
}

#[test]
fn among_equal_keys_the_newest_file_wins_and_in_it_the_first() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    for count in [1, 3, 12] {
        let (dir, target) = (scratch.path(&unique("files")), hbase.table_with("f #2", "put 0000-000000 f a 1000 old"));
        let write = |n| java_hfile(hbase, &target, &format!("{dir}/f/{}", 99 - n), &format!("50 value=v{n}- repeat=2"));
        let newest = (0..count).map(write).last().unwrap();
        hbase.hferry(format!("load {dir} {target}")).ok();
        assert_same(&hbase.dump(&target), &newest);
    }
}

#[test]
fn a_bad_file_fails_the_load_before_anything_is_loaded() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (dir, target) = (scratch.path("files"), hbase.table("f,BLOCKSIZE=1024+g #2"));
    let (bad, of_g) = (format!("{dir}/f/bad"), scratch.path("g/other"));
    java_hfile(hbase, &target, &format!("{dir}/f/900d"), "500 to=32768");
    java_hfile(hbase, &target, &bad, "500 from=32768");
    java_hfile(hbase, &target, &of_g, "5");
    let whole = fs::read(&bad).unwrap();
    let changed = |change: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = whole.clone();
        change(&mut bytes);
        bytes
    };
    let block = |at: usize| at + 33 + u32::from_be_bytes(whole[at + 8..at + 12].try_into().unwrap()) as usize;
    let (second, third) = (block(0), block(block(0)));
    for (bytes, cause) in [
        (changed(&|bytes| bytes.truncate(20_000)), "cut short"),
        (changed(&|bytes| bytes[20_000] ^= 1), "checksum"),
        (changed(&|bytes| bytes[second..block(third)].rotate_left(third - second)), "not sorted"),
        (b"junk".to_vec(), "no HFile"),
        (Vec::new(), "no HFile"),
        (fs::read(&of_g).unwrap(), "family 'g'"),
    ] {
        fs::write(&bad, bytes).unwrap();
        hbase.hferry(format!("load {dir} {target}")).fails(3).mentions(&[&bad, cause]);
    }
    fs::remove_file(bad).unwrap();
    hbase.hferry(format!("load {dir} {}", hbase.table("F"))).fails(1).mentions(&[&format!("{dir}/f "), "lacks"]);
    hbase.hferry(format!("load {dir}/f {target}")).fails(1).mentions(&["folder of a family"]);
    assert_eq!(hbase.dump(&target) + &hbase.staging_left(&target), "");
}

#[test]
fn a_missing_table_file_or_folder_is_an_error() {
    let (hbase, scratch, absent) = (standalone(), Scratch::new(), unique("t"));
    let (export, dir, target) = (hbase.export(&scratch, fixtures::records()), scratch.path("files"), hbase.table("f"));
    hbase.hferry(format!("load {dir} {target}")).fails(1).mentions(&[&dir]);
    fs::create_dir(&dir).unwrap();
    hbase.hferry(format!("load {dir} {target}")).fails(1).mentions(&["no HFiles"]);
    hferry(format!("import t {export} --hfiles {dir}")).ok();
    hbase.hferry(format!("load {dir} {absent}")).fails(1).mentions(&[&absent, "does not exist"]);
    assert!(!hbase.exists(&absent));
    let lost = hfiles(&dir).remove(0);
    fs::remove_file(&lost).unwrap();
    hbase.hferry(format!("load {dir} {target}")).fails(3).mentions(&[&lost]);
    assert_eq!(hbase.dump(&target), "");
}

#[test]
#[ignore = "needs HFERRY_SAMPLES"]
fn sample_files_of_old_releases_are_loaded_or_refused() {
    let hbase = standalone();
    let phoenix = sample("apache-phoenix/SYSTEM.CATALOG_SNAPSHOT/archive/data/default/SYSTEM.CATALOG");
    let target = hbase.table("0,VERSIONS=1000,KEEP_DELETED_CELLS=TRUE");
    hbase.hferry(format!("load {phoenix} {target}")).ok();
    assert_eq!(hbase.on(&target, "dump versions=1").lines().count(), 745);

    let target = hbase.table("f,VERSIONS=3");
    hbase.hferry(format!("load {} {target}", sample("apache-hbase/rootdir-0.94/data"))).ok();
    let rows: Vec<_> = hbase.on(&target, "dump versions=1").lines().map(|line| line[..2].trim().to_owned()).collect();
    assert_eq!(rows.concat(), "123456789A");

    let (scratch, version_1) = (Scratch::new(), sample("apache-hbase/8e8ab58dcf39412da19833fcd8f687ac"));
    fs::create_dir(scratch.path("f")).unwrap();
    fs::copy(version_1, scratch.path("f/old")).unwrap();
    hbase.hferry(format!("load {} {target}", scratch.path(""))).fails(3).mentions(&["f/old", "version 1"]);
}

#[test]
fn the_files_of_several_tables_are_not_loaded_into_one() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (dir, files, target) = (hbase.export(&scratch, fixtures::records()), scratch.path("files"), hbase.table("f"));
    for table in ["orders", "people"] {
        hferry(format!("import {table} {dir} --hfiles {files}/{table}")).ok();
    }
    hbase.hferry(format!("load {files} {target}")).fails(2).mentions(&["orders", "by itself"]);
    assert_eq!(hbase.dump(&target), "");
}
