//! What a released version wrote opens, whole, in every later one. The files in `tests/fixtures` never change.

use crate::support::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

#[test]
fn an_export_and_its_increment_of_format_1_restore_their_table() {
    let (hbase, target) = (standalone(), unique("t"));
    let chain = format!("{FOLDER}/export-v1 {FOLDER}/increment-v1");
    hferry(format!("verify {chain}")).ok();
    hbase.hferry(format!("import {target} {chain}")).ok();
    // Java's raw dump of the table that they were made from.
    assert_same(&hbase.on(&target, "dump raw"), &std::fs::read_to_string(format!("{FOLDER}/cells-v1.txt")).unwrap());
}
