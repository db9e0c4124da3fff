//! The judge itself: other tests prove nothing if it does not do what they ask.

use crate::support::*;

#[test]
fn writes_tags_and_markers_and_reports_errors() {
    let hbase = standalone();
    let table = hbase.table_with("f,VERSIONS=3 @note=kept", "put r f q 5 v 70=x\ndelete r f - 3 DeleteFamily 71=y");
    assert!(hbase.try_judge(format!("put {table} r missing q 1 v")).unwrap_err().contains("missing"));
    assert_eq!(hbase.on(&table, "dump raw"), "r\tf:\t3\tDeleteFamily\t\t71=y\nr\tf:q\t5\tPut\tv\t70=x\n");
    assert_eq!(hbase.on(&table, "dump until=5"), "");
    assert!(hbase.on(&table, "describe").contains("table note=kept\n"));
}

#[test]
fn reshapes_regions_before_it_returns() {
    let hbase = standalone();
    let table = hbase.table_with("f", "fill records 100 1");
    let regions = |commands: &str| hbase.on(&table, format!("{commands}\ndescribe")).matches("region ").count();
    assert_eq!(regions("split 8"), 2);
    assert_eq!(regions("move\nmerge"), 1);
    assert!(hbase.digest(&table).starts_with("1000 cells"));
}

#[test]
fn histories_hold_every_kind_of_marker_and_repeat() {
    let hbase = standalone();
    let [one, two] = [(); 2].map(|()| hbase.on(&hbase.table_with("f,VERSIONS=3", "history 30 7"), "dump raw"));
    assert_same(&one, &two);
    for kind in ["Put", "Delete", "DeleteColumn", "DeleteFamily", "DeleteFamilyVersion"] {
        assert!(one.contains(&format!("\t{kind}\t")), "no {kind}");
    }
}

#[test]
fn reaches_the_proxied_servers_and_moves_regions_between_them() {
    let table = proxied().table_with("f #2", "fill records 100 1");
    assert!(proxied().on(&table, "move\ndigest").starts_with("1000 cells"));
}

#[test]
fn runs_the_stock_tools() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let (source, target, dir) = (hbase.table_with("f #2", "fill records 10 1"), hbase.table("f"), scratch.path("out"));
    hbase.stock(format!("Export {source} {dir}"));
    assert_same(&hbase.dump_files(&dir), &hbase.dump(&source));
    hbase.stock(format!("Import {target} {dir}"));
    assert_same(&hbase.dump(&target), &hbase.dump(&source));
}
