//! Lost replies and changing regions neither drop nor repeat a cell.

use std::sync::LazyLock;

use crate::support::*;

/// One region of about 25 replies. The 5th to the 19th lie inside one row.
fn wide_source() -> &'static str {
    static TABLE: LazyLock<String> =
        LazyLock::new(|| proxied().table_with("f", "fill records 400 1\nbigrow 4 1100 1000"));
    &TABLE
}

/// The files are compared, since a table would hide a repeated cell.
fn assert_exports_whole(source: &str, faults: Faults) {
    let scratch = Scratch::new();
    let dir = scratch.path("out");
    faults.hferry(format!("export {source} {dir}")).ok();
    faults.assert_all_struck();
    assert_same(&proxied().dump_files(&dir), &proxied().dump(source));
}

/// The fault strikes the reply that opens the scanner, one between rows and one inside a row.
fn assert_scan_survives(fault: fn() -> Fault) {
    assert_exports_whole(
        wide_source(),
        [1, 3, 12].into_iter().fold(Faults::new(), |f, nth| f.on("Scan", nth, fault())),
    );
}

#[test]
fn a_scan_survives_closed_connections() {
    assert_scan_survives(|| Fault::Close);
}

#[test]
fn a_scan_survives_cut_replies() {
    assert_scan_survives(|| Fault::Cut);
}

#[test]
fn a_scan_survives_replies_without_cells_or_flags() {
    assert_scan_survives(|| Fault::Empty);
}

#[test]
fn a_scan_survives_absurd_lengths() {
    assert_scan_survives(|| Fault::Oversize);
}

#[test]
fn a_scan_survives_a_reply_that_never_comes() {
    assert_exports_whole(wide_source(), Faults::new().on("Scan", 12, Fault::Drop));
}

#[test]
fn a_scan_survives_an_expired_lease() {
    let faults = Faults::new().on("Scan", 12, Fault::Delay(LEASE * 3 / 2));
    assert_exports_whole(wide_source(), faults.clone());
    assert!(faults.scans().iter().filter(|scan| scan.region.is_some()).count() > 1, "no scanner was opened anew");
}

#[test]
fn a_scan_survives_a_split_a_move_and_a_merge() {
    let source = proxied().table_with("f", "fill records 800 1\nbigrow 2 1100 1000");
    let faults =
        Faults::new().on("Scan", 2, Fault::judge(&source, "split 8")).on("Scan", 12, Fault::judge(&source, "move"));
    assert_exports_whole(&source, faults.on("Scan", 24, Fault::judge(&source, "merge")));
}

#[test]
fn regions_that_merge_before_their_turn_are_read_once() {
    let (hbase, scratch) = (proxied(), Scratch::new());
    let (source, dir) = (hbase.table_with("f #4", "fill records 800 1"), scratch.path("out"));
    let faults = Faults::new().on("Scan", 1, Fault::judge(&source, "merge first=2\nmerge first=0"));
    faults.hferry(format!("export {source} {dir} --jobs 1")).ok();
    faults.assert_all_struck();
    assert_same(&hbase.dump_files(&dir), &hbase.dump(&source));
}

#[test]
fn writes_survive_lost_replies_and_changing_regions() {
    let (hbase, scratch) = (proxied(), Scratch::new());
    let (source, target) = (standalone().table_with("f #8", "fill records 4000 1"), hbase.table("f"));
    let faults = (Faults::new().on("Multi", 1, Fault::Close).on("Multi", 2, Fault::Cut))
        .on("Multi", 3, Fault::judge(&target, "flush\nsplit 9"))
        .on("Multi", 5, Fault::judge(&target, "move"))
        .on("Multi", 7, Fault::judge(&target, "merge"));
    faults.hferry(format!("import {target} {} --jobs 1", standalone().export(&scratch, &source))).ok();
    faults.assert_all_struck();
    assert_eq!(hbase.digest(&target), standalone().digest(&source));
}

#[test]
fn a_copy_survives_lost_replies_to_every_kind_of_call() {
    let (source, target) = (wide_source(), format!("{}:t", unique("ns")));
    let methods =
        ["MetaScan", "GetTableDescriptors", "CreateNamespace", "CreateTable", "getProcedureResult", "Scan", "Multi"];
    let faults = methods.into_iter().fold(Faults::new(), |faults, method| faults.on(method, 1, Fault::Close));
    faults.hferry(format!("copy {source} {target}")).ok();
    faults.assert_all_struck();
    assert_eq!(proxied().digest(&target), proxied().digest(source));
}

#[test]
fn an_outage_longer_than_retry_for_fails_and_leaves_no_finished_export() {
    let (scratch, source) = (Scratch::new(), wide_source());
    let dir = scratch.path("out");
    let faults = (3..1000).fold(Faults::new(), |faults, nth| faults.on("Scan", nth, Fault::Close));
    faults
        .hferry(format!("export {source} {dir} --retry-for 2s"))
        .limit(30)
        .fails(1)
        .mentions(&[source, "--retry-for"]);
    assert!(!std::path::Path::new(&dir).join("_SUCCESS").exists());
}

#[test]
fn a_table_that_is_disabled_during_the_job_ends_it() {
    let (scratch, source) = (Scratch::new(), proxied().table_with("f", "fill records 400 1"));
    let faults = Faults::new().on("Scan", 2, Fault::judge(&source, "disable"));
    faults
        .hferry(format!("export {source} {}", scratch.path("out")))
        .limit(60)
        .fails(1)
        .mentions(&[&source, "disabled"]);
}
