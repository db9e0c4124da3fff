//! Each command that takes a snapshot.

use std::time::Duration;

use super::*;

#[test]
fn an_export_needs_no_cluster_and_restores_the_schema() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let table = hbase.table_with(fixtures::HISTORY_SCHEMA, "history 64 2");
    let name = snapshot(hbase, &table, "");
    let (copy, out, expected) = (exported(&scratch, &name), scratch.path("out"), hbase.on(&table, "dump\ndescribe"));
    let listing = || glob::glob(&format!("{copy}/**/*")).unwrap().map(Result::unwrap).collect::<Vec<_>>();
    let before = listing();
    hferry(format!("export {out} --snapshot {name} --root-dir {copy}")).ok();
    assert_eq!(listing(), before);
    hbase.hferry(format!("import {target} {out}")).ok();
    assert_same(&hbase.on(&target, "dump\ndescribe"), &expected);
}

#[test]
fn copies_are_direct_or_bulk_and_plain_or_mob() {
    let hbase = standalone();
    for schema in ["f", "f,IS_MOB=true,MOB_THRESHOLD=5"] {
        let table = hbase.table_with(schema, "fill records 10 1");
        let (name, expected) = (snapshot(hbase, &table, ""), hbase.dump(&table));
        hbase.on(&table, "put later f q 1 v");
        for (ours, stock) in [("", ""), ("--bulk", "--bulkload")] {
            let targets = [unique("t"), hbase.table(schema)];
            hbase.hferry(format!("copy --snapshot {name} {} {ours}", targets[0])).ok();
            hbase.hferry(format!("CopyTable --snapshot {stock} --new.name={} {name}", targets[1])).ok();
            targets.iter().for_each(|target| assert_same(&hbase.dump(target), &expected));
        }
    }
}

#[test]
fn a_snapshot_on_hdfs_is_copied_to_another_cluster() {
    let (from, to) = (cluster(), standalone());
    let table = from.table_with(fixtures::HISTORY_SCHEMA, "history 64 3");
    let name = snapshot(from, &table, "");
    for how in [format!("--snapshot {name}"), format!("--snapshot {name} --bulk"), format!("{table} --consistent")] {
        let target = unique("t");
        from.hferry(format!("copy {how} {target} --to-cluster {}", to.address())).ok();
        assert_same(&to.dump(&target), &from.dump(&table));
    }
}

#[test]
fn labels_are_kept_only_for_a_snapshot_of_the_same_cluster() {
    let (hbase, scratch, own, other) = (standalone(), Scratch::new(), unique("t"), unique("t"));
    let table = hbase.table_with("f", r"put r f q 1 secret 4=\x01 2=\x02");
    let name = snapshot(hbase, &table, "");
    hbase.hferry(format!("copy --snapshot {name} {own}")).ok();
    assert_same(&hbase.dump(&own), &hbase.dump(&table));

    // The cluster's root directory looks like this when another cluster has sent the snapshot.
    let copy = exported(&scratch, &name);
    std::fs::copy(format!("{}/hbase.id", root()), format!("{copy}/hbase.id")).unwrap();
    hbase.hferry(format!("copy --snapshot {name} {other} --root-dir {copy}")).fails(1).mentions(&["visibility labels"]);
    assert!(!hbase.exists(&other));
}

fn read_in_place(store: &Store) {
    let (hbase, scratch, (uri, remote)) = (standalone(), Scratch::new(), store.folder());
    let schema = "f,VERSIONS=3+mob,IS_MOB=true,MOB_THRESHOLD=5 @COMPACTION_ENABLED=false #2";
    let table = hbase.table_with(schema, "history 60 1 \n fill blobs 80 1 \n split 2");
    let (name, out, expected) = (snapshot(hbase, &table, ""), scratch.path("out"), hbase.digest(&table));
    store.rclone(format!("copy {} {remote}", exported(&scratch, &name)));
    let listing = || store.rclone(format!("lsf -R --files-only {remote}")).lines().count();
    let before = listing();
    store.admit(hferry(format!("export --snapshot {name} {out} --root-dir {uri}"))).ok();
    assert_eq!((hbase.judge(format!("digestfiles {out}")), listing()), (expected, before));

    let verify = || store.admit(hbase.hferry(format!("verify {table} {uri}/.hbase-snapshot/{name}")));
    verify().ok();
    store.rclone(format!("delete {remote}/archive"));
    verify().fails(3).mentions(&[&name, "is missing"]);
}

#[test]
fn a_snapshot_in_s3_is_read_in_place() {
    read_in_place(s3());
}

#[test]
#[ignore = "slow"]
fn slow_a_snapshot_in_azure_is_read_in_place() {
    read_in_place(azure());
}

#[test]
fn files_are_followed_into_the_archive() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f #4", "fill records 2000 1");
    let (name, expected, out) = (snapshot(hbase, &table, ""), hbase.digest(&table), scratch.path("out"));
    let running = hbase.hferry(format!("export --snapshot {name} {out} --jobs 1 --rate 300KiB")).spawn();
    await_part(&out);
    let files = hbase.store_files(&table);
    hbase.on(&table, "drop");
    assert!(files.iter().all(|file| !std::fs::exists(file).unwrap()));
    running.wait().status(0);
    assert_eq!(hbase.judge(format!("digestfiles {out}")), expected);
}

#[test]
fn ttls_are_judged_as_of_the_snapshot() {
    let hbase = standalone();
    let table = hbase.table("f,TTL=3600");
    let expires = now_ms() + 10_000;
    hbase.on(&table, format!("put r f q {} v", expires - 3_600_000));
    let name = snapshot(hbase, &table, "");
    std::thread::sleep(Duration::from_millis((expires + 100).saturating_sub(now_ms())));
    assert_eq!((hbase.dump(&table).lines().count(), cells(&name, "").lines().count()), (0, 1));
    hbase.hferry(format!("copy --snapshot {name} {}", unique("t"))).fails(1).mentions(&["expired", "TTL=FOREVER"]);
}

#[test]
fn inspect_tells_what_the_manifest_says() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f,VERSIONS=7 #3", "put r f q 1 v \n flush \n put s f q 1 v");
    let name = snapshot(hbase, &table, "noflush ttl=9999");
    let words = [&name, &table, "without a flush", "expires", "VERSIONS=7", "1 store files"];
    hbase.hferry(format!("inspect --snapshot {name}")).ok().prints(&words);
    let json = hferry(format!("inspect {}/.hbase-snapshot/{name} --json", root())).ok().json();
    assert_eq!((&json["kind"], json["split_points"].as_array().unwrap().len()), (&"snapshot".into(), 2));
    hbase.hferry(format!("export --snapshot {name} {}", scratch.path("out"))).ok().prints(&["1 cell,", "memstores"]);
}

#[test]
fn wrong_arguments_are_refused() {
    for (line, cause) in [
        ("CopyTable --snapshot --new.name=t", "required"),
        ("CopyTable --snapshot nightly", "--new.name"),
        ("CopyTable --snapshot nightly --peer.adr=127.0.0.1:1:/hbase", "--new.name"),
        ("export t", "required"),
        ("export t out --snapshot nightly", "leave out"),
        ("export t out --root-dir /hbase", "--snapshot"),
        ("export out --snapshot nightly --consistent", "cannot be used with"),
        ("export out --snapshot nightly", "--root-dir"),
        ("inspect --snapshot ../nightly --root-dir /hbase", "no snapshot's name"),
    ] {
        let scratch = Scratch::new();
        hferry(line).within(&scratch).fails(2).mentions(&[cause]);
    }
}

#[test]
fn a_snapshot_is_a_side_of_verify_and_a_source_of_increments() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("a,VERSIONS=3+b,KEEP_DELETED_CELLS=TRUE #4", "history 64 4");
    let name = snapshot(hbase, &table, "");
    let folder = format!("{}/.hbase-snapshot/{name}", exported(&scratch, &name));
    let export = hbase.export(&scratch, format!("--snapshot {name} --verify"));
    let renamed = hbase.export(&scratch, format!("--snapshot {name} --family a --rename-family a:c"));
    for other in ["", &table, &export, &renamed, &folder] {
        hbase.hferry(format!("verify --snapshot {name} {other}")).ok();
    }
    hferry(format!("verify {export} {folder}")).ok();

    hbase.on(&table, "put changed a q 99 v");
    hbase.hferry(format!("verify {table} {folder}")).fails(3).prints(&["changed"]);
    let increment = hbase.export(&scratch, format!("{table} --consistent --base {export}"));
    hbase.hferry(format!("verify {table} {export} {increment}")).ok();
}
