//! What hferry tells: `--json`, the summary, progress and `inspect`.

use crate::support::fixtures;
use crate::support::*;

#[test]
fn json_counts_agree_with_java_and_the_digest_with_every_command() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::records());
    let (dir, target) = (scratch.path("out"), hbase.table("f #3"));
    let json = hbase.hferry(format!("export {source} {dir} --json")).ok().json();
    assert_eq!(json["command"], "export");
    assert!(json["seconds"].is_number() && json["tables"][0]["notes"].is_array(), "{json}");
    let exported = &json["tables"][0];
    assert!(exported["source"].as_str().unwrap().ends_with(source), "{json}");
    assert!(exported["target"].as_str().unwrap().ends_with(&dir), "{json}");
    assert_eq!([&exported["rows"], &exported["cells"], &exported["markers"]], [2000, 20_000, 0]);
    assert!(exported["bytes"].as_u64().unwrap() > 2_000_000, "{json}");

    // The same cells, cut into other regions and parts.
    for line in [
        format!("import {target} {dir}"),
        format!("export {target} {} --compress lz4 --jobs 1", scratch.path("again")),
        format!("copy {target} {} --memory 64MiB", unique("t")),
    ] {
        let report = hbase.hferry(line).report();
        for field in ["rows", "cells", "markers", "bytes", "digest"] {
            assert_eq!(report[field], exported[field], "{field}");
        }
    }
    hbase.on(&target, "put 0 f q 1 more");
    assert_ne!(
        hbase.hferry(format!("export {target} {}", scratch.path("more"))).report()["digest"],
        exported["digest"]
    );
}

#[test]
fn the_summary_is_on_standard_output_and_no_terminal_gets_no_control_codes() {
    let scratch = Scratch::new();
    let outcome = standalone().hferry(format!("export {} {}", fixtures::records(), scratch.path("out"))).ok();
    assert!(outcome.stdout.replace(',', "").contains("20000 cells"), "{outcome}");
    assert!(!outcome.to_string().contains(['\x1b', '\r']), "{outcome}");
}

#[test]
fn inspect_prints_cells_as_java_does() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    for (source, raw) in [(fixtures::odd(), ""), (fixtures::history(), "--raw")] {
        let dir = hbase.export(&scratch, format!("{source} {raw}"));
        let expected = hbase.on(source, format!("dump {}", raw.trim_start_matches('-')));
        assert_same(&hferry(format!("inspect {dir} --cells")).ok().stdout, &expected);
    }
}

#[test]
fn inspect_describes_an_export_and_a_file_without_a_cluster() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let dir = hbase.export(&scratch, format!("{source} --compress snappy"));
    let cells = hbase.dump(source).lines().count().to_string();
    hferry(format!("inspect {dir}")).ok().prints(&[source, "VERSIONS", &cells]);
    let file = hferry(format!("inspect {}", parts(&dir)[0])).ok();
    assert!(file.stdout.to_lowercase().contains("snappy"), "{file}");
}

/// An export that stalls twice, for longer than the time between plain progress lines.
fn stalled_export(scratch: &Scratch) -> Hferry {
    let stall = || Fault::Delay(std::time::Duration::from_millis(5500));
    let (table, faults) = (proxied().table_with("f", "fill records 400 1"), Faults::new());
    faults
        .on("Scan", 2, stall())
        .on("Scan", 3, stall())
        .hferry(format!("export {table} {} --jobs 1", scratch.path("out")))
}

#[test]
fn a_long_job_prints_plain_progress_lines() {
    let outcome = stalled_export(&Scratch::new()).ok().mentions(&["%", "/s", "left"]);
    assert!(!outcome.stderr.contains(['\x1b', '\r']), "{outcome}");
}

#[test]
fn a_terminal_gets_a_bar_with_rate_and_time_left() {
    stalled_export(&Scratch::new()).on_a_terminal().ok().prints(&["\x1b[", "░", "/s", "left"]);
}
