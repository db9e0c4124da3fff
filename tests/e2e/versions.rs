//! Older releases of HBase, alone and against each other.

use crate::support::secured::{RELEASES, release};
use crate::support::{Scratch, Server, assert_same, standalone, unique};

const SCHEMA: &str =
    "a,VERSIONS=3+b,VERSIONS=50,KEEP_DELETED_CELLS=TRUE,DATA_BLOCK_ENCODING=FAST_DIFF,COMPRESSION=GZ #3";
const CELLS: &str = "history 60 1 files=1 \n put big a q 1 #3000000 \n put big a r 1 v ttl=4000000000000";

fn moves_tables(version: &str) {
    let (hbase, scratch) = (release(version), Scratch::new());
    let source = hbase.table_with(SCHEMA, CELLS);
    let (expected, folder) = (hbase.digest(&source), hbase.export(&scratch, &source));
    let [imported, copied, loaded, thawed] = ["space:imported", "copied", "loaded", "thawed"].map(unique);
    hbase.hferry(format!("import {imported} {folder}")).ok();
    hbase.hferry(format!("copy {source} {copied} --verify")).ok();
    hbase.hferry(format!("verify {imported} {folder}")).ok();

    let snapshot = unique("snapshot");
    hbase.on(&source, format!("snapshot {snapshot}"));
    let frozen = hbase.export(&scratch, format!("--snapshot {snapshot} --root-dir {}", hbase.file("root")));
    hbase.hferry(format!("import {thawed} {frozen}")).ok();

    let mut results = vec![&imported, &copied, &thawed];
    let load = hbase.hferry(format!("import {loaded} {folder} --bulk"));
    if version.starts_with("1.") {
        load.fails(1).mentions(&["HBase 1", "no --bulk"]);
        assert!(hbase.try_judge(format!("describe {loaded}")).unwrap_err().contains("TableNotFound"));
    } else {
        load.ok();
        results.push(&loaded);
    }
    for table in results {
        assert_eq!(hbase.digest(table), expected, "{table}");
        assert_same(&hbase.on(table, "dump raw family=b"), &hbase.on(&source, "dump raw family=b"));
    }

    hbase.on(&copied, "put extra a q 1 v");
    hbase.hferry(format!("verify {source} {copied}")).fails(3);
    hbase.hferry(format!("copy {} {copied}", unique("absent"))).fails(1).mentions(&["does not exist"]);
    hbase.on(&copied, "disable");
    hbase.hferry(format!("copy {source} {copied}")).fails(1).mentions(&["is disabled"]);
}

#[test]
#[ignore = "slow"]
fn slow_hbase_1_4_moves_tables() {
    moves_tables("1.4.13");
}

#[test]
#[ignore = "slow"]
fn slow_hbase_2_2_moves_tables() {
    moves_tables("2.2.6");
}

#[test]
#[ignore = "slow"]
fn slow_hbase_2_4_moves_tables() {
    moves_tables("2.4.17");
}

#[test]
#[ignore = "slow"]
fn slow_every_release_copies_to_every_other() {
    let servers: Vec<&Server> = RELEASES.map(release).into_iter().chain([standalone()]).collect();
    for from in &servers {
        let source = from.table_with(SCHEMA, CELLS);
        for to in servers.iter().filter(|to| to.port != from.port) {
            let sides = format!("{source} {source} --to-cluster {}", to.address());
            from.hferry(format!("copy {sides}")).ok();
            assert_eq!(to.digest(&source), from.digest(&source), "{sides}");
            from.hferry(format!("verify {sides}")).ok();
        }
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_setting_that_the_target_does_not_know_is_reported() {
    let (new, old) = (standalone(), release("1.4.13"));
    let bloom = "BLOOMFILTER=ROWPREFIX_FIXED_LENGTH,conf:RowPrefixBloomFilter.prefix_length=2";
    let source = new.table_with(
        &format!("f,IS_MOB=true,MOB_THRESHOLD=1,NEW_VERSION_BEHAVIOR=true,{bloom}"),
        "put r f q 1 value \n flush",
    );
    let unknown = ["IS_MOB=true", "NEW_VERSION_BEHAVIOR=true", "ROWPREFIX_FIXED_LENGTH", "HBase 1.4 does not know"];
    new.hferry(format!("copy {source} {source} --to-cluster {}", old.address())).ok().prints(&unknown);
    assert_eq!(old.dump(&source), new.dump(&source));
    assert!(!old.on(&source, "describe").contains("IS_MOB"));
}
