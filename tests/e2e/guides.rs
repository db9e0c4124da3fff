//! The commands of the guides, run by a shell as they are printed. Only addresses, folders and the namespace differ.

use std::path::Path;

use crate::support::*;

struct Guide {
    blocks: std::vec::IntoIter<String>,
    scratch: Scratch,
    shop: String,
}

impl Guide {
    fn open(name: &str) -> Guide {
        let (scratch, shop) = (Scratch::new(), unique("shop"));
        let text = std::fs::read_to_string(format!("{}/docs/guides/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let text = text
            .replace("zk1", &standalone().address())
            .replace("new-zk", &cluster().address())
            .replace("shop:", &format!("{shop}:"))
            .replace("/backup/", &scratch.path("backup/"))
            .replace("/var/lib/node_exporter/", &scratch.path(""));
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
        for table in ["orders", "people"] {
            standalone().judge(format!("create {shop}:{table} f,VERSIONS=2 #2\nfill {shop}:{table} records 100 1"));
        }
        Guide { blocks: blocks.collect::<Vec<_>>().into_iter(), scratch, shop }
    }

    fn shell(&self, script: &str) -> Hferry {
        let folder = Path::new(env!("CARGO_BIN_EXE_hferry")).parent().unwrap().display();
        hferry("")
            .env("PATH", &format!("{folder}:/usr/bin:/bin"))
            .under("/bin/sh", &["-ec", script])
            .within(&self.scratch)
    }

    fn next(&mut self) -> Hferry {
        let block = self.blocks.next().unwrap();
        self.shell(&block)
    }

    fn orders(&self) -> String {
        format!("{}:orders", self.shop)
    }

    #[track_caller]
    fn assert_arrived(self) {
        assert_eq!(self.blocks.len(), 0, "a block was not run");
        for table in ["orders", "people"].map(|table| format!("{}:{table}", self.shop)) {
            assert_same(&cluster().dump(&table), &standalone().dump(&table));
        }
    }
}

fn gauge(file: &str, name: &str) -> f64 {
    let text = std::fs::read_to_string(file).unwrap();
    assert!(text.contains(&format!("# TYPE {name} gauge\n")), "{text}");
    text.lines().find_map(|line| line.strip_prefix(&format!("{name}{{name=\"shop\"}} "))).unwrap().parse().unwrap()
}

#[test]
fn nightly_backups() {
    let (hbase, mut guide) = (standalone(), Guide::open("nightly-backups"));
    let (script, metrics) = (guide.blocks.next().unwrap(), guide.scratch.path("shop.prom"));
    hbase.on(&guide.orders(), "disable");
    guide.shell(&script).fails(1).mentions(&["disabled"]);
    let read = |names: [&str; 3]| names.map(|name| gauge(&metrics, &format!("hferry_{name}")));
    assert_eq!(read(["exit_status", "last_success_timestamp_seconds", "cells"]), [1.0, 0.0, 0.0]);

    hbase.on(&guide.orders(), "enable");
    assert_eq!(guide.shell(&script).ok().stderr, "", "cron would send mail");
    let check = guide.blocks.next().unwrap();
    guide.shell(&check).ok().prints(&["2 tables"]);
    hbase.on(&guide.orders(), "put new f q 1 v");
    guide.shell(&script).ok().prints(&["1 stored"]);
    assert_eq!(read(["exit_status", "tables", "cells"]), [0.0, 2.0, 2001.0]);
    let success = gauge(&metrics, "hferry_last_success_timestamp_seconds");
    assert!((now_ms() as f64 / 1000.0 - success).abs() < 100.0);
    guide.shell(&check).ok().prints(&["2,001 cells"]);
    std::thread::sleep(std::time::Duration::from_secs(1));
    guide.shell(&script).ok();
    assert_eq!(gauge(&metrics, "hferry_last_success_timestamp_seconds"), success, "nothing new was exported");
    assert_eq!(guide.blocks.len(), 0);

    let job = |options| hferry(format!("export {} out --metrics-file {metrics} {options}", guide.orders()));
    job("--dry-run".into()).fails(2);
    assert_eq!(gauge(&metrics, "hferry_exit_status"), 0.0, "a dry run is no backup, even if it fails");
    job(String::new()).fails(2);
    job(format!("--dry-run -c {}", hbase.address())).ok();
    assert_eq!(read(["exit_status", "last_success_timestamp_seconds", "cells"]), [2.0, success, 0.0]);
    hbase.hferry(format!("export t out --metrics-file {metrics}/x")).fails(1).mentions(&["--metrics-file"]);
}

#[test]
fn a_restore_into_a_new_cluster() {
    let (hbase, mut guide) = (standalone(), Guide::open("restore"));
    let (shop, backup) = (&guide.shop, guide.scratch.path("backup/shop"));
    hbase.hferry(format!("export {shop}:* {backup}/full")).ok();
    hbase.on(&guide.orders(), "touch 7");
    hbase.hferry(format!("export {shop}:* {backup}/tue --base {backup}/full")).ok();
    guide.next().ok().prints(&["people", "dry run"]);
    assert!(!cluster().exists(&guide.orders()));
    guide.next().ok();
    guide.next().ok();
    guide.assert_arrived();
}

#[test]
fn a_mistaken_delete() {
    let (hbase, mut guide) = (standalone(), Guide::open("mistaken-delete"));
    let orders = guide.orders();
    let whole = hbase.on(&orders, "put user42-1 f q 5 one\nput user42-2 f q 5 two\ndump");
    hbase.hferry(format!("export {orders} {}", guide.scratch.path("backup/orders"))).ok();
    hbase.on(&orders, "delete user42-1 f - 9 DeleteFamily\ndelete user42-2 f - 9 DeleteFamily");
    guide.next().fails(3).prints(&["missing\tuser42-1", "2 missing"]);
    guide.next().fails(1).mentions(&["major_compact"]);
    guide.next().ok();
    assert_eq!(hbase.dump(&format!("{}:rescued", guide.shop)).lines().count(), 2);
    hbase.on(&orders, "flush\ncompact");
    guide.next().ok();
    assert_same(&hbase.dump(&orders), &whole);
    assert_eq!(guide.blocks.len(), 0);
}

#[test]
fn a_migration() {
    let (hbase, mut guide) = (standalone(), Guide::open("migration"));
    let orders = guide.orders();
    hbase.on(&orders, "put a f q 5 early\nput b f q 5 late");
    guide.next().ok();
    hbase.on(&orders, "put back-dated f q 1 v\ndelete a f q 5 Delete\nflush\ncompact");
    guide.next().ok();
    hbase.on(&orders, format!("put last f q {0} v\ndelete b f - {0} DeleteFamily", now_ms()));
    guide.next().ok().prints(&["2 cells (1 delete marker)"]);
    guide.next().ok();
    guide.assert_arrived();
}
