//! How hferry treats a cluster, as seen on the wire.

use crate::support::*;

#[test]
fn calls_are_few_at_a_time_bypass_the_block_cache_and_carry_a_cluster_id() {
    let hbase = proxied();
    let (source, target, seen) =
        (hbase.table_with("f #16", "fill records 4000 1"), hbase.table("f #16"), Faults::new());
    seen.hferry(format!("copy {source} {target}")).ok();
    assert_eq!(hbase.digest(&target), hbase.digest(&source));
    assert!((1..=8).contains(&seen.most_in_flight()), "{} calls at once", seen.most_in_flight());

    let scans: Vec<_> = seen.scans().into_iter().filter_map(|request| request.scan).collect();
    assert!(scans.len() >= 16 && scans.iter().all(|scan| scan.cache_blocks == Some(false)));
    let writes = seen.requests("Multi");
    assert!(!writes.is_empty() && writes.iter().all(|write| memchr::memmem::find(write, b"_cs.id").is_some()));
}

#[test]
fn the_user_option_comes_before_the_environment() {
    let (scratch, table) = (Scratch::new(), proxied().table("f"));
    let (by_variable, by_option) = (Faults::new(), Faults::new());
    by_variable.hferry(format!("export {table} {} --user {}", scratch.path("one"), by_option.user)).ok();
    assert!(by_variable.scans().is_empty() && !by_option.scans().is_empty());
    by_variable.hferry(format!("export {table} {}", scratch.path("two"))).ok();
    assert!(!by_variable.scans().is_empty());
}

#[test]
fn scans_start_on_both_servers_and_not_in_key_order() {
    let (scratch, table) = (Scratch::new(), proxied().table_with("f a b c", "clump"));
    let pause = || Fault::Delay(std::time::Duration::from_millis(500));
    let seen = Faults::new().on("Scan", 1, pause()).on("Scan", 2, pause());
    seen.hferry(format!("export {table} {} --jobs 2", scratch.path("out"))).ok();
    let regions = seen.scans().into_iter().filter_map(|scan| String::from_utf8(scan.region?.name).ok());
    let starts: Vec<_> = regions.map(|name| name.split(',').nth(1).unwrap().to_owned()).collect();
    assert!((starts[0].as_str() < "b") != (starts[1].as_str() < "b"), "{starts:?}");
}

#[test]
fn heartbeats_are_spared_only_while_a_plain_scan_flows() {
    let (hbase, scratch) = (proxied(), Scratch::new());
    let table = hbase.table_with("f", "fill records 1000 1");
    let heartbeats = |seen: Faults, options: &str| {
        let dir = scratch.path(&unique("out"));
        seen.hferry(format!("export {table} {dir} --jobs 1 {options}")).ok();
        assert_eq!(hbase.judge(format!("digestfiles {dir}")), hbase.digest(&table));
        seen.scans().iter().map(|scan| scan.heartbeats).collect::<Vec<_>>()
    };
    let plain = heartbeats(Faults::new(), "");
    assert!(plain[0] && plain.contains(&false), "{plain:?}");
    assert!(!heartbeats(Faults::new(), "--since 1 --no-deletes").contains(&false));
    let after_failure = heartbeats(Faults::new().on("Scan", 6, Fault::Close), "");
    assert!(after_failure.len() > 15 && !after_failure[8..].contains(&false), "{after_failure:?}");
}
