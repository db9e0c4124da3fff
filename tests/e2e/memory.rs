//! Memory stays within its budget, however large a row or a plan is.

use crate::support::*;

#[test]
#[ignore = "slow"]
fn slow_a_row_of_one_gib_takes_at_most_256_mib() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "bigrow row 16384 65536");
    let (dir, imported, copied) = (scratch.path("out"), unique("t"), unique("t"));
    for line in
        [format!("export {source} {dir}"), format!("import {imported} {dir}"), format!("copy {source} {copied}")]
    {
        let outcome = hbase.hferry(line).limit(600).ok();
        assert!((1..=256).contains(&outcome.peak_mib), "{} MiB in {outcome}", outcome.peak_mib);
    }
    let digests = [source, imported, copied].map(|table| hbase.on(&table, "digest\ndrop"));
    assert!(digests[0].starts_with("16384 cells") && digests.iter().all(|each| *each == digests[0]), "{digests:?}");
}

#[test]
fn an_export_of_ten_thousand_parts_takes_at_most_256_mib() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, target) = (hbase.table_with("f", "put r f q 1 v"), hbase.table("f"));
    let dir = hbase.stock_export(&scratch, "", &source, "");
    for number in 1..10_000 {
        std::fs::hard_link(format!("{dir}/part-m-00000"), format!("{dir}/part-m-{number:05}")).unwrap();
    }
    let outcome = hbase.hferry(format!("import {target} {dir}")).ok();
    assert!((1..=256).contains(&outcome.peak_mib), "{} MiB in {outcome}", outcome.peak_mib);
    assert_same(&hbase.dump(&target), &hbase.dump(&source));
}
