//! The selection options mean the same on every command, and the same as in Java's scans.

use crate::support::fixtures::{self, HISTORY_SCHEMA};
use crate::support::*;

/// Each case is hferry's options and the cells that Java selects.
fn cases() -> Vec<(&'static str, String)> {
    let (hbase, source) = (standalone(), fixtures::history());
    let java = |scan: &str| hbase.on(source, format!("dump {scan}"));
    let rows = |keep: fn(&str) -> bool| java("").lines().filter(|l| keep(&l[..4])).flat_map(|l| [l, "\n"]).collect();
    let cases = vec![
        ("--start-row 3c00 --stop-row c000", java("start=3c00 stop=c000")),
        (r"--start-row \x63\x30 --stop-row \xff", java("start=c0")),
        ("--prefix 4", java("start=4 stop=5")),
        ("--prefix 4 --start-row 48", java("start=48 stop=5")),
        ("--row-regex c0", rows(|row| row.contains("c0"))),
        ("--row-regex ^[19].00$", rows(|row| row.starts_with(['1', '9']))),
        ("--family b", java("family=b")),
        ("--family a --family b --versions 2", java("versions=2")),
        ("--prefix a --family a --versions 1", java("start=a stop=b family=a versions=1")),
    ];
    assert!(cases.iter().all(|(_, cells)| !cells.is_empty() && *cells != java("")));
    cases
}

#[test]
fn export_selects_what_java_does() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    for (options, expected) in cases() {
        println!("{options}");
        assert_same(
            &hbase.dump_files(&hbase.export(&scratch, format!("{} {options}", fixtures::history()))),
            &expected,
        );
    }
}

#[test]
fn reading_an_export_selects_the_same() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let ours = hbase.export(&scratch, fixtures::history());
    let stock = hbase.stock_export(&scratch, "-Dhbase.export.scanner.batch=2", fixtures::history(), "1000");
    for (options, expected) in cases() {
        println!("{options}");
        for dir in [&ours, &stock] {
            assert_same(&hferry(format!("inspect {dir} --cells {options}")).ok().stdout, &expected);
        }
    }
}

#[test]
fn import_and_copy_write_only_the_selection() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let dir = hbase.export(&scratch, source);
    let (options, expected) = cases().pop().unwrap();
    let [imported, copied] = [(); 2].map(|()| hbase.table(HISTORY_SCHEMA));
    hbase.hferry(format!("import {imported} {dir} {options}")).ok();
    hbase.hferry(format!("copy {source} {copied} {options}")).ok();
    assert_same(&hbase.dump(&imported), &expected);
    assert_same(&hbase.dump(&copied), &expected);
}

#[test]
fn times_are_milliseconds_dates_or_spans() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (midnight, recent) = (1_704_067_200_000_u64, now_ms() - 3_600_000);
    let times = [recent, midnight + 1, midnight, midnight - 1];
    let source = hbase.table_with("f,VERSIONS=9", times.map(|time| format!("put r f q {time} v\n")).concat());
    let whole = hbase.export(&scratch, &source);
    for (options, expected) in [
        (format!("--since {midnight} --until {}", midnight + 1), &times[2..3]),
        ("--since 2024-01-01T00:00:00Z".into(), &times[..3]),
        ("--until 2024-01-01T02:00:00+02:00".into(), &times[3..]),
        ("--since 24h".into(), &times[..1]),
        ("--until 24h".into(), &times[1..]),
    ] {
        let expected: String = expected.iter().map(|time| format!("r\tf:q\t{time}\tPut\tv\n")).collect();
        assert_eq!(hbase.dump_files(&hbase.export(&scratch, format!("{source} {options}"))), expected, "{options}");
        assert_eq!(hferry(format!("inspect {whole} --cells {options}")).ok().stdout, expected, "{options}");
    }
}

#[test]
fn keys_are_utf8_with_escapes_in_either_case() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "put \\xC3\\xA9 f q 1 v\nput \\xFF\\xFFa f q 1 v\nput xff f q 1 v");
    for (prefix, row) in [("é", r"\xC3\xA9"), (r"\xff", r"\xFF\xFFa"), (r"\xFF\xfF", r"\xFF\xFFa")] {
        let dir = hbase.export(&scratch, format!("{source} --prefix {prefix}"));
        assert_eq!(hbase.dump_files(&dir), format!("{row}\tf:q\t1\tPut\tv\n"));
    }
}

#[test]
fn raw_gives_markers_and_every_stored_version() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    assert_same(&hbase.dump_files(&hbase.export(&scratch, format!("{source} --raw"))), &hbase.on(source, "dump raw"));
}

#[test]
fn a_mistyped_selection_is_refused() {
    let (hbase, scratch, source) = (standalone(), Scratch::new(), fixtures::history());
    let dir = scratch.path("out");
    for (options, word) in [
        (r"--start-row \xZZ", "--start-row"),
        ("--start-row b --stop-row a", "--stop-row"),
        ("--since 9 --until 3", "--until"),
        ("--since yesterweek", "--since"),
        ("--versions 0", "--versions"),
        ("--row-regex (", "--row-regex"),
    ] {
        hbase.hferry(format!("export {source} {dir} {options}")).fails(2).mentions(&[word]);
    }
    let unknown = hbase.hferry(format!("export {source} {dir} --family typo")).spawn().wait().mentions(&["typo"]);
    assert_ne!(unknown.code, Some(0));
    assert!(!std::path::Path::new(&dir).exists());
}
