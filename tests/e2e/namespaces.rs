//! Whole namespaces.

use std::fs;
use std::sync::LazyLock;

use hferry::internal::{Location, NAMESPACE_MANIFEST, NamespaceManifest, Sealed, TableExport};

use crate::support::{Scratch, Server, assert_same, cluster, hferry, standalone, unique};

const PROPERTIES: &str = "hbase.namespace.quota.maxtables=20\nteam=shop\n";
/// Names that a file system or Hadoop could confuse or hide are among them.
const TABLES: [&str; 4] = ["Orders", "_SUCCESS", "empty", "orders"];

/// No test changes it.
static SHOP: LazyLock<String> = LazyLock::new(|| {
    let (hbase, shop) = (standalone(), unique("n"));
    hbase.judge(format!("namespace {shop} {}", PROPERTIES.replace('\n', " ")));
    for (seed, table) in TABLES.iter().enumerate() {
        hbase.judge(format!("create {shop}:{table} f,VERSIONS=20 #2"));
        if *table != "empty" {
            hbase.judge(format!("history {shop}:{table} 20 {seed} files=1"));
        }
    }
    shop
});

/// A new namespace whose tables have one cell each.
fn namespace_of(hbase: &Server, tables: &[&str]) -> String {
    let name = unique("n");
    for table in tables {
        hbase.judge(format!("create {name}:{table} f \n put {name}:{table} r f q 10 {table}"));
    }
    name
}

#[track_caller]
fn assert_has(hbase: &Server, namespace: &str, source: &str, tables: &[&str]) {
    assert_eq!(hbase.judge(format!("tables {namespace}")).split_whitespace().collect::<Vec<_>>(), tables);
    for table in tables {
        assert_same(&hbase.dump(&format!("{namespace}:{table}")), &standalone().dump(&format!("{source}:{table}")));
    }
}

#[test]
fn a_namespace_is_exported_restored_and_verified() {
    let (hbase, scratch, shop, other) = (standalone(), Scratch::new(), &*SHOP, unique("n"));
    let dir = scratch.path("shop");
    hbase.hferry(format!("export {shop}:* {dir} --dry-run")).ok().prints(&["4 tables, dry run"]);
    assert!(!fs::exists(&dir).unwrap());
    let summary = hbase.hferry(format!("export {shop}:* {dir}")).ok().prints(&[&format!("{shop}:empty"), "4 tables"]);
    assert_eq!(summary.stdout.matches("no point in time").count(), 1);
    hbase.hferry(format!("export {shop}:* {dir}")).fails(1).mentions(&["not empty"]);
    hferry(format!("inspect {dir}")).ok().prints(&["team", &format!("{shop}:_SUCCESS")]);

    hbase.hferry(format!("import {other}:* {dir} --dry-run")).ok();
    hbase.hferry(format!("export {other}:* {}", scratch.path("none"))).fails(1).mentions(&["does not exist"]);
    let report = hbase.hferry(format!("import {other}:* {dir} --json")).ok().json();
    assert_eq!(report["tables"][3]["target"], format!("{other}:orders"));
    assert_has(hbase, &other, shop, &TABLES);
    assert_eq!(hbase.judge(format!("namespace {other}")), PROPERTIES);

    for sides in
        [dir.clone(), format!("{other}:* {dir}"), format!("{shop}:* {other}:*"), format!("{dir} {other}:orders")]
    {
        hbase.hferry(format!("verify {sides}")).ok();
    }
    hbase.judge(format!("put {other}:orders extra f q 1 v \n drop {other}:empty"));
    hbase.hferry(format!("verify {dir} {other}:*")).fails(3).mentions(&["no table empty", "differ in 1 cell"]);
    hbase.hferry(format!("verify {dir} {other}:* --exclude empty,orders")).ok();
}

#[test]
fn one_table_comes_out_of_a_namespaces_export() {
    let (hbase, scratch, shop, other) = (standalone(), Scratch::new(), &*SHOP, unique("n"));
    let dir = hbase.export(&scratch, format!("{shop}:* --exclude Ord*"));
    hbase.hferry(format!("import {other}:orders {dir}")).ok();
    assert_has(hbase, &other, shop, &["orders"]);
    assert_same(&hbase.dump_files(&format!("{dir}/orders")), &hbase.dump(&format!("{shop}:orders")));
    hbase.hferry(format!("verify {shop}:* {dir}")).ok().prints(&["excluded: Orders"]);
    hbase.hferry(format!("import {other}:Orders {dir}")).fails(2).mentions(&["own folder"]);
    hbase.hferry(format!("import {other}:* {dir}/orders")).fails(2).mentions(&["single tables"]);
    hbase.hferry(format!("import {other}:* {dir} --exclude odrers")).fails(2).mentions(&["odrers"]);
    hbase.hferry(format!("copy {shop}:* {other}:orders")).fails(2).mentions(&["namespace"]);

    let damaged = glob::glob(&format!("{dir}/SUCCESS*/part-m-00000")).unwrap().next().unwrap().unwrap();
    let mut bytes = fs::read(&damaged).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(damaged, bytes).unwrap();
    hferry(format!("verify {dir}")).fails(3).prints(&["2 done, 1 failed"]);

    // A whole export of the same table, but from another backup.
    fs::remove_dir_all(format!("{dir}/orders")).unwrap();
    hbase.hferry(format!("export {shop}:orders {dir}/orders")).ok();
    hbase.hferry(format!("import {other}:* {dir}")).fails(3).mentions(&["is not the export"]);
}

#[test]
fn a_namespace_is_copied_to_another_cluster_directly_and_in_bulk() {
    for (options, tables) in [("", &TABLES[..]), ("--bulk --exclude Orders,_*", &TABLES[2..])] {
        let (shop, other, peer) = (&*SHOP, unique("n"), cluster().address());
        standalone().hferry(format!("copy {shop}:* {other}:* --to-cluster {peer} {options}")).ok();
        assert_has(cluster(), &other, shop, tables);
        assert_eq!(cluster().judge(format!("namespace {other}")), PROPERTIES);
    }
}

#[test]
fn all_tables_are_checked_before_the_first_write() {
    let (hbase, other) = (standalone(), unique("n"));
    let source = namespace_of(hbase, &["a", "b", "c"]);
    hbase.judge(format!("disable {source}:b \n create {other}:c g"));
    let copy = format!("copy {source}:* {other}:*");
    hbase.hferry(&copy).fails(1).mentions(&["b is disabled", "no such family"]).prints(&["2 failed", "--exclude"]);
    assert!(!hbase.exists(&format!("{other}:a")));
    hbase.judge(format!("drop {other}:c"));
    hbase.hferry(format!("{copy} --exclude {source}:b")).ok();
    assert_has(hbase, &other, &source, &["a", "c"]);
}

#[test]
fn increments_follow_new_and_dropped_tables() {
    let (hbase, scratch, other) = (standalone(), Scratch::new(), unique("n"));
    let source = namespace_of(hbase, &["changed", "dropped"]);
    let full = hbase.export(&scratch, format!("{source}:*"));
    hbase.judge(format!("drop {source}:dropped \n create {source}:new f \n put {source}:changed s f q 20 v"));
    let increment = hbase.export(&scratch, format!("{source}:* --base {full}"));
    hbase.hferry(format!("import {other}:* {full} {increment}")).ok();
    assert_has(hbase, &other, &source, &["changed", "new"]);
    hbase.hferry(format!("verify {other}:* {full} {increment}")).ok();
}

#[test]
fn an_empty_namespace_travels() {
    let (hbase, scratch, source, other) = (standalone(), Scratch::new(), unique("n"), unique("n"));
    hbase.judge(format!("namespace {source} team=none"));
    hbase.hferry(format!("import {other}:* {}", hbase.export(&scratch, format!("{source}:*")))).ok();
    assert_eq!(hbase.judge(format!("namespace {other}")), "team=none\n");
}

#[test]
fn a_failed_table_leaves_the_others_whole_and_is_resumed() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, dir) = (namespace_of(hbase, &["a", "b"]), scratch.path("out"));
    hbase.judge(format!("fill {source}:b records 1000 1"));
    let export = format!("export {source}:* {dir}");
    // The folder of its indexes goes away while the large table is held back by the rate.
    let running = hbase.hferry(format!("{export} --rate 512k")).spawn();
    let (indexes, part) = (format!("{dir}/b/_index"), format!("{dir}/b/part-m-00000"));
    while !fs::exists(&part).unwrap() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    fs::remove_dir(&indexes).unwrap();
    fs::write(&indexes, "").unwrap();
    running.wait().status(1).mentions(&["--resume"]).prints(&["1 done, 1 failed"]);

    hferry(format!("verify {dir}/a")).ok();
    assert!(fs::exists(format!("{dir}/a/_SUCCESS")).unwrap() && !fs::exists(format!("{dir}/a/_temporary")).unwrap());
    hferry(format!("verify {dir}")).fails(3).mentions(&["unfinished"]);
    hbase.hferry(&export).fails(1).mentions(&["--resume"]);

    fs::remove_file(&indexes).unwrap();
    let finished = fs::read(format!("{dir}/a/_manifest.json")).unwrap();
    for _ in 0..2 {
        hbase.hferry(format!("{export} --resume")).ok();
        hbase.hferry(format!("verify {source}:* {dir}")).ok();
    }
    assert_eq!(fs::read(format!("{dir}/a/_manifest.json")).unwrap(), finished);
    assert!(fs::exists(format!("{dir}/_SUCCESS")).unwrap() && !fs::exists(format!("{dir}/_temporary")).unwrap());
}

/// HBase would take many minutes to create them, so they are links to one table's export, and become HFiles.
#[test]
#[ignore = "slow"]
fn slow_a_thousand_tables_stay_within_the_memory() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = namespace_of(hbase, &["t"]);
    let dir = hbase.export(&scratch, format!("{source}:*"));
    let folder = Location::local(dir.as_ref()).unwrap();
    let mut manifest = NamespaceManifest::read(&folder).unwrap().unwrap();
    for name in (1..1000).map(|number| format!("t{number}")) {
        std::os::unix::fs::symlink("t", format!("{dir}/{name}")).unwrap();
        let table = format!("{source}:{name}").parse().unwrap();
        manifest.tables.push(TableExport { table, folder: name, id: manifest.tables[0].id });
    }
    folder.join(NAMESPACE_MANIFEST).remove().unwrap();
    manifest.save(&folder.join(NAMESPACE_MANIFEST)).unwrap();

    let files = scratch.path("files");
    let outcome = hferry(format!("import other:* {dir} --hfiles {files}")).limit(600).ok();
    assert!(outcome.prints(&["1,000 tables, 1,000 rows"]).peak_mib <= 256);
    hbase.stock(format!("completebulkload {files}/t999 {source}:loaded"));
    assert_same(&hbase.dump(&format!("{source}:loaded")), &hbase.dump(&format!("{source}:t")));
}
