//! Memory stays within its budget, however large a row is.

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
