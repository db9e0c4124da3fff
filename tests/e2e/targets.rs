//! Tables that a job creates, and targets that would drop data.

use crate::support::fixtures;
use crate::support::*;

/// The command lines that move a table into a target, without their options.
fn import_and_copy(scratch: &Scratch, source: &str, target: &str) -> [String; 2] {
    [format!("import {target} {}", standalone().export(scratch, source)), format!("copy {source} {target}")]
}

#[test]
fn a_created_table_has_the_sources_settings_and_splits() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let families = "a,VERSIONS=7,COMPRESSION=GZ,DATA_BLOCK_ENCODING=FAST_DIFF,BLOOMFILTER=ROWCOL,BLOCKSIZE=8192\
        +b,TTL=86400,MIN_VERSIONS=1,VERSIONS=2,owner=sales,conf:hbase.hstore.blockingStoreFiles=33";
    let source =
        hbase.table(&format!(r"{families} @MAX_FILESIZE=5000000000 @DURABILITY=FSYNC_WAL @OWNER_TEAM=shop \x00 m\xFF"));
    let (imported, copied) = (unique("t"), unique("t"));
    hbase.hferry(format!("import {imported} {}", hbase.export(&scratch, &source))).ok();
    hbase.hferry(format!("copy {source} {copied}")).ok();
    for target in [imported, copied] {
        assert_same(&hbase.on(&target, "describe"), &hbase.on(&source, "describe"));
    }
}

#[test]
fn settings_that_belong_to_the_old_place_are_left_out_and_reported() {
    let hbase = standalone();
    let coprocessor = "@coprocessor$1=|org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint|1073741823|";
    let attributes =
        format!("{coprocessor} @READONLY=true @hbase.rsgroup.name=old @hbase.store.file-tracker.impl=FILE");
    let (source, target) = (hbase.table(&format!("f,REPLICATION_SCOPE=1 {attributes}")), unique("t"));
    let notes = hbase.hferry(format!("copy {source} {target}")).report()["notes"].to_string().to_lowercase();
    let schema = hbase.on(&target, "describe");
    for gone in ["coprocessor", "READONLY=true", "rsgroup", "impl=FILE", "REPLICATION_SCOPE=1"] {
        assert!(!schema.contains(gone), "{gone} in {schema}");
    }
    for word in ["coprocessor", "read", "group", "tracker", "replication", "grants", "quotas"] {
        assert!(notes.contains(word), "no {word} in {notes}");
    }
    let replicated = unique("t");
    hbase.hferry(format!("copy {source} {replicated} --keep-replication")).ok();
    assert!(hbase.on(&replicated, "describe").contains("REPLICATION_SCOPE=1"));
}

#[test]
fn set_and_rename_shape_a_created_table() {
    let (hbase, source, target) = (standalone(), fixtures::history(), unique("t"));
    hbase.hferry(format!("copy {source} {target} --rename-family a:z --set z:COMPRESSION=GZ --set b:VERSIONS=9")).ok();
    let schema = hbase.on(&target, "describe");
    for line in ["family z COMPRESSION=GZ\n", "family z VERSIONS=3\n", "family b VERSIONS=9\n"] {
        assert!(schema.contains(line), "{schema}");
    }
    assert!(!schema.contains("family a "), "{schema}");
    assert_same(&hbase.on(&target, "dump family=z"), &hbase.on(source, "dump family=a").replace("\ta:", "\tz:"));
}

#[test]
fn a_rename_or_setting_that_fits_no_family_is_refused() {
    let (hbase, source, target) = (standalone(), fixtures::history(), unique("t"));
    for options in ["--rename-family typo:b", "--rename-family typo", "--set typo:VERSIONS=2", "--set typo"] {
        let outcome = hbase.hferry(format!("copy {source} {target} {options}")).spawn().wait().mentions(&["typo"]);
        assert_ne!(outcome.code, Some(0), "{outcome}");
    }
    assert!(!hbase.exists(&target));
}

#[test]
fn a_target_that_would_drop_data_is_refused_before_any_write() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let stock = hbase.stock_export(&scratch, "", source, "1000");
    for (schema, cause) in [
        ("a,VERSIONS=3", "family"),
        ("a,VERSIONS=3+b,VERSIONS=2", "VERSIONS"),
        ("a,VERSIONS=3+b,VERSIONS=3,TTL=3600", "TTL"),
    ] {
        let target = hbase.table(schema);
        let [import, copy] = import_and_copy(&scratch, source, &target);
        for line in [import, copy, format!("import {target} {stock}")] {
            hbase.hferry(line).fails(1).mentions(&[&target, cause, "--allow-loss"]);
            assert_eq!(hbase.on(&target, "dump raw"), "");
        }
    }
}

#[test]
fn allow_loss_writes_what_fits() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    for way in 0..2 {
        let target = hbase.table("a,VERSIONS=1");
        hbase.hferry(&import_and_copy(&scratch, source, &target)[way]).arg("--allow-loss").ok();
        assert_same(&hbase.dump(&target), &hbase.on(source, "dump family=a versions=1"));
    }
}

#[test]
fn loss_is_judged_on_the_selected_data_and_not_on_the_schemas() {
    let (hbase, scratch, now) = (standalone(), Scratch::new(), now_ms());
    let puts = format!("put new f q {now} v\nput old f q 1 v\nput old f q 2 v\nput old g q 1 v");
    let source = hbase.table_with("f,VERSIONS=5+g+unused", puts);
    let whole = hbase.export(&scratch, &source);
    let selected = hbase.export(&scratch, format!("{source} --prefix new"));
    for line in [
        format!("copy {source} @ --prefix new"),
        format!("import @ {whole} --prefix new"),
        format!("import @ {selected}"),
    ] {
        let target = hbase.table("f,VERSIONS=1,TTL=86400");
        hbase.hferry(line.replace('@', &target)).ok();
        assert_eq!(hbase.dump(&target), format!("new\tf:q\t{now}\tPut\tv\n"));
    }
}

#[test]
fn a_setting_that_would_drop_data_creates_nothing() {
    let (hbase, source, target) = (standalone(), fixtures::history(), unique("t"));
    hbase.hferry(format!("copy {source} {target} --set a:VERSIONS=1")).fails(1).mentions(&["VERSIONS", "--allow-loss"]);
    assert!(!hbase.exists(&target));
}

#[test]
fn cells_that_expired_since_the_export_are_counted_and_a_whole_family_is_refused() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table("f,TTL=3600");
    let (now, expiry) = (now_ms(), now_ms() + 8000);
    hbase.on(&source, format!("put fresh f q {now} v\nput stale f q {} v", expiry - 3_600_000));
    let (both, stale) = (hbase.export(&scratch, &source), hbase.export(&scratch, format!("{source} --prefix stale")));
    assert_eq!(hbase.dump_files(&stale).lines().count(), 1, "the export came too late");
    std::thread::sleep(std::time::Duration::from_millis(expiry.saturating_sub(now_ms()) + 100));

    let notes = hbase.hferry(format!("import {} {both}", unique("t"))).report()["notes"].to_string();
    assert!(notes.contains("1 cell") && notes.contains("TTL"), "{notes}");
    let target = unique("t");
    hbase.hferry(format!("import {target} {stale}")).fails(1).mentions(&["TTL", "--set"]);
    assert!(!hbase.exists(&target));
    hbase.hferry(format!("import {target} {stale} --set f:TTL=86400")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump_files(&stale));
}
