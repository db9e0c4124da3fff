//! Each kind of family is copied so that readers see the same, also after the target flushes and compacts.

use crate::support::*;

const HOUR: u64 = 3_600_000;
/// In seconds. Histories span the last twelve hours, so about half of their cells are past it.
const TTL: u64 = 6 * 3600 + 1800;

struct Copies {
    source: String,
    /// One by `copy`, and one by `export` and `import`.
    targets: [String; 2],
    base: u64,
    notes: String,
}

fn copy_history(settings: &str, history_options: &str) -> Copies {
    let (hbase, scratch, base) = (standalone(), Scratch::new(), now_ms() - 13 * HOUR);
    let history = format!("history 300 5 base={base} step={HOUR} {history_options}");
    let source = hbase.table_with(&format!("f,{settings}"), history);
    let targets = [unique("t"), unique("t")];
    let notes = hbase.hferry(format!("copy {source} {}", targets[0])).report()["notes"].to_string();
    hbase.hferry(format!("import {} {}", targets[1], hbase.export(&scratch, &source))).ok();
    Copies { source, targets, base, notes }
}

impl Copies {
    /// Each read gives the source's cells from each target, at every stage of the target's life.
    fn assert_faithful(&self, reads: &str) -> &Self {
        let expected = standalone().on(&self.source, reads);
        assert!(expected.lines().count() > 100, "the history leaves too little to see");
        for stage in ["", "flush", "compact"] {
            for target in &self.targets {
                println!("{target} after {stage:?}");
                assert_same(&standalone().on(target, format!("{stage}\n{reads}")), &expected);
            }
        }
        self
    }
}

#[test]
fn ordinary() {
    copy_history("VERSIONS=2", "").assert_faithful("dump");
}

#[test]
fn min_versions_with_a_ttl() {
    copy_history(&format!("VERSIONS=4,MIN_VERSIONS=1,TTL={TTL}"), "").assert_faithful("dump");
}

#[test]
fn cells_with_their_own_ttl() {
    copy_history("VERSIONS=20", &format!("ttl={}", TTL * 1000)).assert_faithful("dump");
}

#[test]
fn kept_deleted_cells_stay_visible_to_reads_of_the_past() {
    let copies = copy_history("VERSIONS=100,KEEP_DELETED_CELLS=TRUE", "");
    let past: String = [3, 6, 9, 12].map(|hours| format!("dump until={}\n", copies.base + hours * HOUR + 1)).concat();
    copies.assert_faithful(&(past + "dump"));
}

#[test]
fn kept_deleted_cells_do_not_push_live_versions_out() {
    copy_history("VERSIONS=2,KEEP_DELETED_CELLS=TRUE", "").assert_faithful("dump");
}

#[test]
fn deleted_cells_kept_for_a_ttl_do_not_push_min_versions_out() {
    copy_history(&format!("VERSIONS=4,MIN_VERSIONS=1,TTL={TTL},KEEP_DELETED_CELLS=TTL"), "").assert_faithful("dump");
}

#[test]
fn new_version_behavior() {
    copy_history("VERSIONS=3,NEW_VERSION_BEHAVIOR=true", "").assert_faithful("dump");
}

#[test]
fn new_version_behavior_with_kept_deleted_cells_reports_the_lost_history() {
    let copies = copy_history("VERSIONS=100,NEW_VERSION_BEHAVIOR=true,KEEP_DELETED_CELLS=TRUE", "");
    assert!(copies.assert_faithful("dump").notes.contains("only its live cells"), "{}", copies.notes);
}

#[test]
fn families_that_need_different_scans_share_a_table() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let schema = "a,VERSIONS=2+b,VERSIONS=100,KEEP_DELETED_CELLS=TRUE+c,VERSIONS=3,NEW_VERSION_BEHAVIOR=true m";
    let (source, target) = (hbase.table_with(schema, "history 100 2"), unique("t"));
    let dir = hbase.export(&scratch, &source);
    hbase.hferry(format!("import {target} {dir}")).ok();
    let reads = "dump\ndump family=b until=7";
    assert_same(&hbase.on(&target, format!("flush\n{reads}")), &hbase.on(&source, reads));
    let files = hbase.dump_files(&dir);
    assert!(files.lines().is_sorted_by_key(|line| line.split(':').next().unwrap()), "rows or families out of order");
    assert!(files.lines().filter(|line| !line.contains("\tPut\t")).all(|marker| marker.contains("\tb:")));
}
