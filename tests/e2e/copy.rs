//! `copy`, within a cluster and to a peer.

use crate::support::fixtures;
use crate::support::*;

/// Runs a case with the target on the source's cluster, and then on the peer. It gets the option that says so.
fn here_and_on_the_peer(case: impl Fn(&Server, &str)) {
    case(standalone(), "");
    case(cluster(), &format!("--to-cluster {}", cluster().address()));
}

#[test]
fn ten_rows_arrive_in_an_existing_table() {
    let source = standalone().table_with("f", "fill metrics 10 1");
    here_and_on_the_peer(|there, to| {
        let target = there.table("f");
        standalone().hferry(format!("copy {source} {target} {to}")).ok();
        assert_same(&there.dump(&target), &standalone().dump(&source));
    });
}

#[test]
fn odd_keys_and_the_schema_arrive_in_a_new_namespace() {
    let (hbase, source) = (standalone(), fixtures::odd());
    here_and_on_the_peer(|there, to| {
        let target = format!("{}:copy", unique("ns"));
        hbase.hferry(format!("copy {source} {target} {to}")).ok();
        assert_same(&there.dump(&target), &hbase.dump(source));
        assert_same(&there.on(&target, "describe"), &hbase.on(source, "describe"));
    });
}

#[test]
fn a_table_keeps_its_name_on_another_cluster() {
    let source = cluster().table_with("f #6", "fill records 3000 1");
    cluster().hferry(format!("copy {source} {source} --to-cluster {}", standalone().address())).ok();
    assert_eq!(standalone().digest(&source), cluster().digest(&source));
}

#[test]
fn mob_values_travel_and_become_mob_again() {
    let source = standalone().table_with("f,IS_MOB=true,MOB_THRESHOLD=5", "fill metrics 10 1");
    let cells =
        |dump: String| dump.lines().map(|l| l.split('\t').take(5).collect::<String>() + "\n").collect::<String>();
    here_and_on_the_peer(|there, to| {
        let target = unique("t");
        standalone().hferry(format!("copy {source} {target} {to}")).ok();
        assert_same(&cells(there.on(&target, "flush\ndump")), &cells(standalone().dump(&source)));
        // Each value is now a reference to a MOB file, and none is a reference into the source table.
        let references = there.on(&target, "dump mobrefs");
        assert_eq!(references.matches(&target).count(), 10, "{references}");
        assert!(!references.contains(&source), "{references}");
    });
}

#[test]
fn a_row_range_takes_its_start_and_not_its_stop() {
    let puts: String = (0..3).map(|row| format!("put \\x01row{row} f q 1 v{row}\n")).collect();
    let source = standalone().table_with("f", puts);
    here_and_on_the_peer(|there, to| {
        let target = there.table("f");
        standalone().hferry(format!(r"copy {source} {target} {to} --start-row \x01row1 --stop-row \x01row2")).ok();
        assert_eq!(there.dump(&target), "\\x01row1\tf:q\t1\tPut\tv1\n");
    });
}

#[test]
fn one_family_is_renamed_within_a_time_window() {
    let now = now_ms();
    let puts = format!("put r a q {} first\nput r a q {now} last\nput r b q {now} other", now - 1000);
    let source = standalone().table_with("a,VERSIONS=3+b", puts);
    here_and_on_the_peer(|there, to| {
        let target = there.table("a+b");
        let options = format!("--family a --rename-family a:b --versions 1 --since 1h --until {}", now + 60_000);
        standalone().hferry(format!("copy {source} {target} {to} {options}")).ok();
        assert_eq!(there.dump(&target), format!("r\tb:q\t{now}\tPut\tlast\n"));
    });
}

#[test]
fn other_rows_of_the_target_stay() {
    let hbase = standalone();
    let (source, target) = (hbase.table_with("f", "put a f q 1 new"), hbase.table_with("f", "put b f q 1 old"));
    hbase.hferry(format!("copy {source} {target}")).ok();
    assert_eq!(hbase.dump(&target), "a\tf:q\t1\tPut\tnew\nb\tf:q\t1\tPut\told\n");
}

#[test]
fn visibility_tags_stop_a_copy_to_another_cluster_unless_dropped() {
    // The tag holds label numbers, which each cluster gives out for itself.
    let source = standalone().table_with("f", r"put r f q 1 secret 4=\x01 2=\x02");
    let target = cluster().table("f");
    let copy = format!("copy {source} {target} --to-cluster {}", cluster().address());
    standalone().hferry(&copy).fails(1).mentions(&["--drop-tags"]);
    assert_eq!(cluster().dump(&target), "");
    standalone().hferry(format!("{copy} --drop-tags")).ok();
    assert_eq!(cluster().dump(&target), "r\tf:q\t1\tPut\tsecret\n");
}
