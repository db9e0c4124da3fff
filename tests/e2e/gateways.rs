//! What each Thrift gateway carries, refuses and does not see, and the ways in which it may speak.

use std::process::Command;

use crate::contract::assert_round_trip;
use crate::support::gateway::*;
use crate::support::gateway_proxy::GatewayProxy;
use crate::support::*;

const RICH_FAMILY: &str = "f,VERSIONS=20,MIN_VERSIONS=1,TTL=2000000000,KEEP_DELETED_CELLS=TRUE,COMPRESSION=GZ,\
                           DATA_BLOCK_ENCODING=FAST_DIFF,BLOOMFILTER=ROWCOL,IN_MEMORY=true,BLOCKSIZE=4096,conf:a.b=c";

#[test]
fn thrift2_carries_markers_schema_and_split_points() {
    let (hbase, target) = (standalone(), format!("{}:t", unique("ns")));
    let source = hbase.table_with(&format!(r"{RICH_FAMILY},MINE=x @MAX_FILESIZE=99000000 4 8\xFF"), "history 64 3");
    thrift2().hferry(format!("copy {source} {target}")).ok().prints(&["created the namespace", "cell tags"]);
    assert_same(&hbase.on(&target, "dump raw"), &hbase.on(&source, "dump raw"));
    assert_same(&hbase.on(&target, "describe"), &hbase.on(&source, "describe"));
}

#[test]
fn thrift2_reads_the_markers_of_a_time_window_as_native_rpc_does() {
    let (hbase, scratch, what) = (standalone(), Scratch::new(), format!("{} --since 6", fixtures::history()));
    let dir = scratch.path("out");
    assert_ne!(thrift2().hferry(format!("export {what} {dir}")).report()["markers"], 0);
    assert_same(&hbase.dump_files(&dir), &hbase.dump_files(&hbase.export(&scratch, what)));
}

#[test]
fn framed_thrift2_creates_only_what_it_does_not_corrupt() {
    let (hbase, gateway, target) = (standalone(), framed_compact_thrift2(), unique("t"));
    let source = hbase.table_with(&format!("{RICH_FAMILY},MINE.x=y 8"), "history 32 3");
    gateway.hferry(format!("copy {source} {target}")).fails(1).mentions(&["framed", "--set f:MINE.x="]);
    assert!(!hbase.exists(&target));
    gateway.hferry(format!("copy {source} {target} --set f:MINE.x=")).ok().prints(&["no split points"]);
    assert_same(&hbase.on(&target, "dump raw"), &hbase.on(&source, "dump raw"));
    assert_same(&hbase.on(&target, "describe"), &hbase.on(&hbase.table(RICH_FAMILY), "describe"));
}

#[test]
fn requests_fit_in_a_frame_and_a_cell_that_cannot_is_named() {
    let (hbase, gateway) = (standalone(), framed_compact_thrift2());
    let source = hbase.table_with("f", "bigrow a 3 1500000\nfill metrics 30000 1");
    let target = hbase.table("f");
    hbase.hferry(format!("copy {source} {target} --to-cluster {}", gateway.address())).ok();
    assert_eq!(hbase.digest(&target), hbase.digest(&source));
    hbase.on(&source, "put z f large 1 #2200000");
    gateway
        .hferry(format!("copy {source} {target} --prefix z"))
        .fails(1)
        .mentions(&["f:large", "max_frame_size_in_mb"]);
}

#[test]
fn thrift1_refuses_markers_and_settings_that_it_cannot_carry() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let source = hbase.table_with("f,VERSIONS=2,KEEP_DELETED_CELLS=TRUE,BLOOMFILTER=ROWCOL", "history 8 1");
    let (out, dir, gateway) = (scratch.path("out"), hbase.export(&scratch, &source), thrift1());
    gateway.hferry(format!("export {source} {out} --raw")).fails(1).mentions(&["leave out --raw"]);
    gateway.hferry(format!("export {source} {out} --since 5")).fails(1).mentions(&["add --no-deletes"]);
    gateway.hferry(format!("import {target} {dir}")).fails(1).mentions(&["add --no-deletes"]);
    let import = format!("import {target} {dir} --no-deletes");
    gateway.hferry(&import).fails(1).mentions(&["--set f:KEEP_DELETED_CELLS="]);
    assert!(!hbase.exists(&target));
    gateway.hferry(format!("{import} --set f:KEEP_DELETED_CELLS=")).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(&source));
    assert!(hbase.on(&target, "describe").contains("ROWCOL"));
    gateway.hferry(format!("copy {source} {}:t", unique("ns"))).fails(1).mentions(&["create_namespace"]);
}

#[test]
fn thrift1_refuses_a_durability_that_it_cannot_give() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, target) = (hbase.table_with("f", "put a f q 1 v"), hbase.table("f"));
    let import = format!("Import -Dimport.wal.durability=FSYNC_WAL {target} {}", hbase.export(&scratch, &source));
    thrift1().hferry(&import).fails(1).mentions(&["FSYNC_WAL", "Thrift2"]);
    assert_eq!(hbase.dump(&target), "");
}

#[test]
fn thrift1_asks_for_versions_only_where_several_are_kept() {
    let source = standalone().table_with("one+many,VERSIONS=2", "put a one q 1 v\nput a many q 1 v\nput b one q 1 v");
    let (scratch, proxy) = (Scratch::new(), GatewayProxy::new(thrift1()));
    proxy.hferry(format!("export {source} {}", scratch.path("out"))).ok();
    assert_eq!(proxy.calls("getVer"), 1);
}

#[test]
fn thrift1_asks_column_by_column_only_in_rows_with_older_versions() {
    let (hbase, scratch, proxy) = (standalone(), Scratch::new(), GatewayProxy::new(thrift1()));
    let single = "put a f x 1 v\nput a f y 1 v\nput a f z 2 v";
    let source = hbase.table_with("f,VERSIONS=3", format!("{single}\nput b f x 2 v\nput b f x 1 v\nput b f y 1 v"));
    let dir = scratch.path("out");
    proxy.hferry(format!("export {source} {dir}")).ok();
    assert_same(&hbase.dump_files(&dir), &hbase.dump(&source));
    // One for each row, and one for each column of b.
    assert_eq!(proxy.calls("getVer"), 4);
}

#[test]
fn tags_are_not_written_and_their_absence_is_recorded() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "put a f q 1 v 70=tag");
    let tagged = hbase.export(&scratch, &source);
    for gateway in [thrift1(), thrift2()] {
        let (target, dir) = (unique("t"), scratch.path(&unique("out")));
        gateway.hferry(format!("import {target} {tagged}")).fails(1).mentions(&["--drop-tags"]);
        assert!(!hbase.exists(&target));
        let copy = format!("copy {source} {target} --to-cluster {}", gateway.address());
        hbase.hferry(&copy).fails(1).mentions(&["--drop-tags"]);
        hbase.hferry(format!("{copy} --drop-tags")).ok();
        assert_eq!(hbase.dump(&target), "a\tf:q\t1\tPut\tv\n");

        gateway.hferry(format!("export {source} {dir}")).ok().prints(&["does not show cell tags"]);
        assert!(std::fs::read_to_string(format!("{dir}/_manifest.json")).unwrap().contains("\"unseen\""));
        hferry(format!("verify {dir}")).ok().prints(&["does not show cell tags"]);
        gateway.hferry(format!("verify {source} {tagged}")).ok().prints(&["does not show cell tags"]);
    }
}

#[test]
fn what_needs_native_rpc_is_refused() {
    let target = unique("t");
    for gateway in [thrift1(), thrift2()] {
        let copy = format!("copy {} {target}", fixtures::records());
        gateway.hferry(format!("{copy} --bulk")).fails(2).mentions(&["without --bulk"]);
        gateway.hferry(format!("{copy} --skip-wal")).fails(1).mentions(&["leave out --skip-wal"]);
    }
    assert!(!standalone().exists(&target));
}

#[test]
fn the_wrong_kind_of_gateway_is_named() {
    let (scratch, old) = (Scratch::new(), GatewayProxy::new(thrift2()).aged());
    let export = format!("export t {}", scratch.path("out"));
    for (scheme, port, kind) in [
        ("thrift2", thrift1().port, "Thrift1"),
        ("thrift", framed_compact_thrift2().port, "Thrift2"),
        ("thrift", old.port, "Thrift2"),
    ] {
        let address = format!("{scheme}://127.0.0.1:{port}");
        through(&address, &export).limit(20).fails(2).mentions(&[&format!("is a {kind} gateway")]);
    }
    let master = format!("thrift://127.0.0.1:{}", standalone().port + 1);
    through(&master, &export).limit(30).fails(1).mentions(&["does not answer as a Thrift gateway"]);
}

#[test]
fn a_copy_onto_itself_is_refused_through_a_gateway_without_a_cluster_id() {
    let (native, table) = (standalone().address(), fixtures::records());
    let [old1, old2] = [thrift1(), thrift2()].map(|gateway| GatewayProxy::new(gateway).aged().address());
    for (from, to) in [(&old1, &native), (&native, &old2), (&old1, &old2)] {
        through(from, format!("copy {table} {table} --to-cluster {to}")).fails(2).mentions(&["onto itself"]);
    }
    let other = cluster().address();
    through(&old1, format!("copy {table} {table} --dry-run --to-cluster {other}")).ok();
}

#[test]
#[ignore = "slow"]
fn slow_every_way_of_speaking_is_found_or_taken_from_the_address() {
    let ways = [(1, &[FRAMED][..], "+framed+binary"), (1, &[COMPACT], "+compact"), (2, &[HTTP], "+http")];
    for (kind, options, fixed) in ways {
        let gateway = Gateway::start(kind, 7, options);
        assert_round_trip(&gateway.address(), fixtures::records());
        assert_round_trip(&gateway.address().replace("://", &format!("{fixed}://")), fixtures::history());
    }
}

#[test]
#[ignore = "slow"]
fn slow_a_user_who_may_read_only_one_family_is_refused_the_table() {
    let (hbase, scratch) = (secured::kerberos(), Scratch::new());
    let source = hbase.table_with("a+b", "put r a q 1 open \n put r b q 1 closed \n grant alice R a");
    for (kind, slot) in [("1", 7), ("2", 8)] {
        let gateway = hbase.gateway(kind, slot, &["hbase.thrift.security.qop=authentication"]);
        let dir = scratch.path(&unique("out"));
        let export = format!("export {source} {dir} -c thrift{kind}://{gateway}?principal=hbase/_HOST --drop-tags");
        for families in ["", " --family a --family b"] {
            hbase.client_as("alice", format!("{export}{families}")).fails(1).mentions(&["lacks READ", "alice"]);
        }
        hbase.client_as("alice", format!("{export} --family a")).ok();
        assert_eq!(hbase.dump_files(&dir), "r\ta:q\t1\tPut\topen\n");
    }
}

#[test]
#[ignore = "slow"]
fn slow_https_needs_a_trusted_certificate() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (store, certificate) = (scratch.path("store.p12"), scratch.path("certificate.pem"));
    let make = "-genkeypair -keyalg RSA -dname CN=gateway -ext san=ip:127.0.0.1".to_owned();
    for command in [make, format!("-exportcert -rfc -file {certificate}")] {
        let line = format!("{command} -alias gateway -keystore {store} -storepass testing");
        assert!(Command::new("keytool").args(line.split(' ')).output().unwrap().status.success());
    }
    let ssl = ["enabled=true", &format!("keystore.store={store}"), "keystore.password=testing", "keystore.type=pkcs12"];
    let ssl = ssl.map(|setting| format!("hbase.thrift.ssl.{setting}"));
    let gateway = Gateway::start(1, 8, &[HTTP, &ssl[0], &ssl[1], &ssl[2], &ssl[3]]);
    let (source, target) = (fixtures::history(), unique("t"));
    gateway.hferry(format!("copy {source} {target}")).fails(1).mentions(&["certificate"]);
    gateway.hferry(format!("copy {source} {target}")).env("SSL_CERT_FILE", &certificate).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(source));
}

#[test]
fn what_was_read_with_tags_does_not_lose_them_to_a_gateway() {
    let (hbase, scratch, target) = (standalone(), Scratch::new(), unique("t"));
    let source = hbase.table_with("f", "put r f q 1 v 70=tag");
    hbase.hferry(format!("copy {source} {target}")).ok();
    thrift2().hferry(format!("copy {source} {target} --to-cluster {} --repair", hbase.address())).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(&source));

    let increment = format!("export {source} {} --base {}", scratch.path("later"), hbase.export(&scratch, &source));
    thrift2().hferry(increment).fails(1).mentions(&["has cell tags", "native RPC"]);
}

#[test]
fn an_export_that_began_through_a_gateway_is_not_finished_as_if_it_had_seen_all() {
    let scratch = Scratch::new();
    let export = format!("export {} {}", fixtures::records(), scratch.path("out"));
    let begun = thrift2().hferry(format!("{export} --jobs 1 --rate 350KiB")).spawn();
    wait_until(|| crate::resume::has_piece(&scratch.path("")));
    drop(begun);
    standalone().hferry(format!("{export} --resume")).fails(2).mentions(&["do not see was cell tags"]);
    thrift2().hferry(format!("{export} --resume")).ok().prints(&["resumed", "does not show cell tags"]);
}
