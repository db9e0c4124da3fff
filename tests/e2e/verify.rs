//! Comparing tables and exports.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::fixtures::{history, odd, records};
use crate::support::*;

#[test]
fn equal_sides_pass_whatever_they_are_and_however_they_are_cut() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, peer) = (history(), cluster().table("a,VERSIONS=3+b,VERSIONS=3 #3"));
    let (ours, raw) = (hbase.export(&scratch, source), hbase.export(&scratch, format!("{source} --raw")));
    let stock = hbase.stock_export(&scratch, "", source, "1000");
    cluster().hferry(format!("import {peer} {stock}")).ok();
    let to_peer = format!("{peer} --to-cluster {}", cluster().address());
    let cells = hbase.dump(source).lines().count();
    let pairs =
        [[source, &ours], [&stock, source], [&raw, source], [&ours, &stock], [source, &to_peer], [&ours, &to_peer]];
    for [left, right] in pairs {
        let report = hbase.hferry(format!("verify {left} {right}")).report();
        assert_eq!(report["counts"], json!({"missing": 0, "extra": 0, "changed": 0}), "{left} {right}");
        assert_eq!(report["cells"], cells, "{left} {right}");
    }
    hbase.hferry(format!("verify {} {}", odd(), hbase.export(&scratch, odd()))).ok();
}

#[test]
fn each_kind_of_difference_is_listed() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let left = hbase.table_with("f m", "put a f q 1 same\nput b f q 1 left\nput c f q 1 old\nput d f q 1 v 70=tag");
    let right = hbase.table_with("f", "put a f q 1 same\nput c f q 1 new\nput d f q 1 v\nput z f q 1 right");
    let listed = "missing\tb\tf:q\t1\tPut\tleft\n\
                  changed\tc\tf:q\t1\tPut\told\ninto\tc\tf:q\t1\tPut\tnew\n\
                  changed\td\tf:q\t1\tPut\tv\t70=tag\ninto\td\tf:q\t1\tPut\tv\n\
                  extra\tz\tf:q\t1\tPut\tright\n";
    let exports = [&left, &right].map(|table| hbase.export(&scratch, table));
    for sides in [format!("{left} {right}"), format!("{} {right}", exports[0]), exports.join(" ")] {
        hbase.hferry(format!("verify {sides}")).fails(3).prints(&[listed]).mentions(&["differ in 4 cells"]);
    }
    hbase.hferry(format!("verify {left} {right} --stop-row b")).ok();
}

#[test]
fn the_summary_has_a_hundred_differences_and_the_file_all() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (empty, file) = (hbase.table("f"), scratch.path("differences"));
    let json = hbase.hferry(format!("verify {} {empty} --json --differences {file}", records())).fails(3).json();
    let expected: Vec<_> = hbase.dump(records()).lines().map(|line| format!("missing\t{line}")).collect();
    assert_eq!(json["tables"][0]["differences"], json!(expected[..100]));
    let mut all: Vec<_> = std::fs::read_to_string(file).unwrap().lines().map(String::from).collect();
    all.sort();
    assert_eq!(all, expected);
}

#[test]
fn selections_and_renames_are_honoured_and_an_export_brings_its_own() {
    let (hbase, scratch, source, target) = (standalone(), Scratch::new(), history(), unique("t"));
    let narrowed = "--family a --rename-family a:z --prefix 4 --versions 2";
    hbase.hferry(format!("copy {source} {target} {narrowed}")).ok();
    hbase.hferry(format!("verify {source} {target} {narrowed}")).ok();
    hbase.hferry(format!("verify {source} {target} --family a --rename-family a:z")).fails(3);
    let export = hbase.export(&scratch, format!("{source} {narrowed}"));
    for sides in [format!("{source} {export}"), format!("{export} {source}"), format!("{export} {target}")] {
        hbase.hferry(format!("verify {sides}")).ok().prints(&["made with a selection"]);
    }
}

#[test]
fn an_export_alone_is_held_against_its_manifest() {
    let scratch = Scratch::new();
    for codec in ["none", "snappy"] {
        let export = standalone().export(&scratch, format!("{} --compress {codec}", records()));
        assert_eq!(hferry(format!("verify {export}")).report()["cells"], 20_000);
        let part = &parts(&export)[2];
        let mut bytes = std::fs::read(part).unwrap();
        bytes[100_000] ^= 1;
        std::fs::write(part, bytes).unwrap();
        hferry(format!("verify {export}")).fails(3).mentions(&[part, "offset"]);
    }
}

#[test]
fn a_side_that_could_be_two_things_or_is_the_other_is_refused() {
    let (hbase, scratch, table) = (standalone(), Scratch::new(), records());
    hbase.hferry(format!("export {table} {table}")).within(&scratch).ok();
    hbase.hferry(format!("verify {table} {table}")).within(&scratch).fails(2).mentions(&["both a table and a folder"]);
    hbase.hferry(format!("verify default:{table} ./{table}")).within(&scratch).ok();
    hbase.hferry(format!("verify {table} {table}")).fails(2).mentions(&["--to-cluster"]);
}

#[test]
fn writes_during_the_comparison_are_no_difference_but_an_earlier_one_is() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f #4", "fill records 1000 1");
    let export = hbase.export(&scratch, &table);
    let dump = hbase.dump(&table);
    let rows: Vec<_> = dump.lines().step_by(10).map(|line| line.split('\t').next().unwrap()).collect();
    hbase.on(&table, format!("put {} f field0 {} earlier", rows[0], now_ms() - 1));

    // The rate keeps the scan of the last regions waiting until much has been written.
    let verify = hbase
        .hferry(format!("verify {table} {export} --json --jobs 1 --rate 400k --differences {}", scratch.path("d")))
        .spawn();
    wait_until(|| std::path::Path::new(&scratch.path("d")).exists());
    let ended = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            for (n, row) in
                rows[1..].iter().step_by(37).cycle().enumerate().take_while(|_| !ended.load(Ordering::Relaxed))
            {
                let now = now_ms();
                let commands = [
                    format!("put {row} f field1 {now} new"),
                    format!("put {row}x f q {now} new"),
                    format!("delete {row} f field2 {now} DeleteColumn"),
                    format!("delete {row} f - {now} DeleteFamily\nflush"),
                ];
                hbase.on(&table, &commands[n % 4]);
            }
        });
        let outcome = verify.wait();
        ended.store(true, Ordering::Relaxed);
        outcome
    });
    let counts = &outcome.status(3).json()["tables"][0]["counts"];
    assert_eq!([&counts["missing"], &counts["extra"], &counts["changed"]], [1, 1, 0], "{counts}");
    assert!(counts["in_flux"].as_u64() > Some(0), "{counts}");
}

#[test]
fn an_expired_cell_is_no_difference_unless_only_one_side_lets_it_expire() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let table = hbase.table_with("f", format!("put b f q {} v", now_ms() - 3_600_000));
    // On a busy machine the cell can expire before it is exported.
    let export_within = |ttl: u32| {
        hbase.on(&table, format!("put a f q {} v ttl={ttl}", now_ms()));
        let export = scratch.path(&ttl.to_string());
        (hbase.hferry(format!("export {table} {export}")).report()["cells"] == 2).then_some(export)
    };
    let export = [4000, 12_000, 36_000].into_iter().find_map(export_within).unwrap();
    wait_until(|| hbase.dump(&table).lines().count() == 1);
    assert_eq!(hbase.hferry(format!("verify {export} {table}")).report()["counts"]["in_flux"], 1);
    hbase.hferry(format!("verify {export} {}", hbase.table("f,TTL=60"))).fails(3).prints(&["missing\tb"]);
}

#[test]
fn a_cell_from_the_future_is_no_recent_write() {
    let hbase = standalone();
    let (left, right) = (hbase.table_with("f", "put a f q 9000000000000000 v"), hbase.table("f"));
    hbase.hferry(format!("verify {left} {right}")).fails(3);
}

#[test]
fn reading_back_passes_beside_other_data() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), history());
    let export = hbase.export(&scratch, format!("{source} --raw --verify --compress lz4"));
    for job in
        [format!("import {{}} {export}"), format!("copy {source} {{}}"), format!("copy {source} {{}} --skip-wal")]
    {
        let target = hbase.table_with("a,VERSIONS=3+b,VERSIONS=3+c", "put 5 a other 1 v\nput 5 c q 1 v");
        hbase.hferry(job.replace("{}", &target) + " --verify").ok().prints(&["verified"]);
        assert_eq!(hbase.dump(&target).lines().count(), hbase.dump(source).lines().count() + 2);
    }
}

#[test]
fn reading_back_finds_a_cell_that_did_not_stay() {
    let (hbase, source) = (proxied(), proxied().table_with("f", "put a f q 1 v\nput b f q 1 v"));
    let target = hbase.table("f");
    let faults = Faults::new().on("Multi", 1, Fault::judge(&target, "put b f q 1 other"));
    faults.hferry(format!("copy {source} {target} --verify")).fails(3).mentions(&["row 'b'", "another value"]);
}
