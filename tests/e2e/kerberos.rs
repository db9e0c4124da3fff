//! Kerberos, against real KDCs.

use std::time::Duration;

use crate::support::secured::{kerberos, other_realm, with_weak_data_node};
use crate::support::{Scratch, assert_same, standalone, unique};

const FILL: &str = "fill records 1000 1";

#[test]
fn a_table_is_exported_and_restored_at_each_level_of_protection() {
    let (hbase, scratch) = (kerberos(), Scratch::new());
    let source = hbase.table_with("f #2", FILL);
    for level in ["Authentication", "Integrity", "Privacy"] {
        let conf = hbase.conf_with(&scratch, &[&format!("hbase.rpc.protection={level}")]);
        let (folder, target) = (scratch.path(level), unique("t"));
        hbase.client_as("hbase", format!("export {source} {folder} -c {conf} -v")).ok().mentions(&[level]);
        hbase.client(format!("import {target} {folder} -c {conf}")).env("KRB5CCNAME", &hbase.file("ticket")).ok();
        assert_eq!(hbase.digest(&target), hbase.digest(&source));
    }
}

/// They would free its locks under a thread that is still closing a connection.
#[test]
fn the_kerberos_librarys_destructors_do_not_run() {
    let (hbase, scratch) = (kerberos(), Scratch::new());
    let export = hbase.client_as("hbase", format!("export {} {}", hbase.table("f"), scratch.path("out")));
    let log = export.env("LD_DEBUG", "files").ok().prints(&["0 cells"]).stderr;
    let has = |step| log.lines().any(|line| line.contains(step) && line.contains("libkrb5"));
    assert!(has("calling init") && !has("calling fini"), "{log}");
}

#[test]
#[ignore = "slow"]
fn slow_a_failed_login_names_its_cause_and_remedy() {
    let (hbase, scratch) = (kerberos(), Scratch::new());
    let expired = hbase.kinit(&scratch, "brief");
    let export = format!("export {} {}", hbase.table("f"), scratch.path("out"));
    let with = |setting| format!("{export} -c {}", hbase.conf_with(&scratch, &[setting]));
    let libfaketime = "/usr/$LIB/faketime/libfaketimeMT.so.1";
    let skewed = |hferry: crate::support::Hferry| {
        hferry.env("LD_PRELOAD", libfaketime).env("FAKETIME", "+1h").env("DONT_FAKE_MONOTONIC", "1")
    };
    std::thread::sleep(Duration::from_secs(7));
    for (hferry, words) in [
        (hbase.client(&export), ["no valid Kerberos ticket", "run kinit"]),
        (hbase.client(format!("{export} --ticket-cache {expired}")), ["expired", "run kinit"]),
        (hbase.client_as("nobody", &export), ["nobody.keytab", "No such file"]),
        (hbase.client_as("alice", format!("{export} --user bob")), ["for bob", "klist -k"]),
        (
            hbase.client_as("hbase", with("hbase.master.kerberos.principal=other/_HOST")),
            ["other/localhost", "principal in"],
        ),
        (
            hbase.client_as("hbase", with("hbase.master.kerberos.principal=HTTP/_HOST")),
            ["refused our ticket", "keytab"],
        ),
        (skewed(hbase.client_as("hbase", &export)), ["Clock skew", "set the clocks"]),
        (hbase.client(format!("{export} -c {}", hbase.address())), ["uses Kerberos", "configuration folder"]),
        (hbase.client_as("bob", &export), ["lacks READ", "granted"]),
    ] {
        hferry.limit(15).fails(1).mentions(&words);
    }
    hbase
        .client_as("hbase", format!("{export} -c {}", hbase.address()))
        .fails(2)
        .mentions(&["does not ask for Kerberos"]);
}

#[test]
#[ignore = "slow"]
fn slow_a_weaker_server_is_refused_unless_the_configuration_allows_it() {
    let (plain, weak, scratch) = (standalone(), other_realm(), Scratch::new());
    let conf = weak.conf_with(&scratch, &["hbase.rpc.protection=privacy"]);
    let export = format!("export {} {} -c {conf}", weak.table("f"), scratch.path("weak"));
    weak.client_as("hbase", export).fails(1).mentions(&["offers only authentication", "hbase.rpc.protection"]);

    let (hbase, port) = (kerberos(), format!("hbase.zookeeper.property.clientPort={}", plain.port));
    let export = |settings: &[&str]| {
        let conf = hbase.conf_with(&scratch, settings);
        hbase.client_as("alice", format!("export {} {} -c {conf}", plain.table("f"), scratch.path("plain")))
    };
    export(&[&port]).fails(1).mentions(&["has no Kerberos"]);
    export(&[&port, "hbase.ipc.client.fallback-to-simple-auth-allowed=true"]).ok().mentions(&["going on without"]);
}

#[test]
#[ignore = "slow"]
fn slow_a_data_node_that_offers_less_than_is_configured_gets_and_gives_no_data() {
    with_weak_data_node(|hbase| {
        let (source, scratch) = (hbase.table_with("f #2", FILL), Scratch::new());
        let folder = |name: &str| format!("hdfs://127.0.0.1:{}/{name}", hbase.port + 10);
        let with =
            |setting, line| hbase.client_as("hbase", format!("{line} -c {}", hbase.conf_with(&scratch, &[setting])));
        with("dfs.data.transfer.protection=integrity", format!("export {source} {}", folder("signed"))).ok();
        assert_eq!(hbase.judge(format!("digestfiles {}", folder("signed"))), hbase.digest(&source));

        for setting in ["dfs.data.transfer.protection=privacy", "dfs.encrypt.data.transfer=true"] {
            let words = ["data node 127.0.0.1", "only authentication or integrity", setting.split('=').next().unwrap()];
            for job in
                [format!("export {source} {}", folder(&unique("secret"))), format!("verify {}", folder("signed"))]
            {
                with(setting, job).limit(15).fails(1).mentions(&words);
            }
        }
        // Only the first export's parts have reached the data node's disk.
        let blocks = glob::glob(&hbase.file("hdfs/data/**/blk_*[0-9]")).unwrap();
        let parts = blocks.filter_map(|block| std::fs::read(block.unwrap()).ok()).filter(|it| it.starts_with(b"SEQ"));
        assert_eq!(parts.count(), 2);
    });
}

#[test]
#[ignore = "slow"]
fn slow_a_job_outlives_its_ticket() {
    let (hbase, scratch) = (kerberos(), Scratch::new());
    let source = hbase.table_with("f", "fill records 15000 1 \n grant brief RC");
    let export = |name| format!("export {source} {} --rate 1MiB --jobs 1 --retry-for 10s -v", scratch.path(name));
    let cache = hbase.kinit(&scratch, "brief");
    let by_cache = hbase.client(export("cache")).env("KRB5CCNAME", &cache).spawn();
    let by_keytab = hbase.client_as("brief", export("keytab")).spawn();
    std::thread::sleep(Duration::from_secs(8));
    // This breaks the scanners, and with them their connections. A disabled table would end a job that retries at once.
    hbase.on(&source, "move");
    for (name, job) in [("cache", by_cache), ("keytab", by_keytab)] {
        let log = job.wait().status(0).stderr;
        assert!(log.rfind("logged in") > log.find("trying again").or(Some(usize::MAX)), "{log}");
        assert_eq!(hbase.judge(format!("digestfiles {}", scratch.path(name))), hbase.digest(&source));
    }
}

#[test]
#[ignore = "slow"]
fn slow_each_side_of_a_copy_has_its_own_realm_or_none() {
    let (one, two, plain) = (kerberos(), other_realm(), standalone());
    let (source, target) = (one.table_with("f #2", FILL), unique("t"));
    let both_realms = format!("{}:{}", one.file("krb5.conf"), two.file("krb5.conf"));
    let across = |line: String| one.client_as("hbase", line).env("KRB5_CONFIG", &both_realms);
    let sides = format!("{source} {target} --to-cluster {}", two.file("conf"));
    across(format!("copy {sides}"))
        .fails(1)
        .mentions(&["ONE.TEST gets no Kerberos ticket for hbase/localhost@TWO.TEST"]);
    across(format!("copy {sides} --to-keytab {}", two.file("hbase.keytab"))).ok();
    across(format!("verify {sides} --to-ticket-cache {}", two.file("ticket"))).ok();
    assert_eq!(two.digest(&target), one.digest(&source));

    one.client_as("hbase", format!("copy {source} {target} --to-cluster {}", plain.address())).ok();
    let back =
        format!("copy {target} {target} --to-cluster {} --to-keytab {}", one.file("conf"), one.file("hbase.keytab"));
    one.client(back).env("HFERRY_CLUSTER", &plain.address()).ok();
    assert_eq!(one.digest(&target), one.digest(&source));
}

#[test]
#[ignore = "slow"]
fn slow_an_ordinary_user_exports_to_hdfs_and_loads_from_it() {
    let (hbase, scratch) = (other_realm(), Scratch::new());
    let source = hbase.table_with("f #2", format!("{FILL} \n grant alice RC"));
    let home = unique("/alice");
    hbase.stock(format!("org.apache.hadoop.fs.FsShell -mkdir {home}"));
    hbase.stock(format!("org.apache.hadoop.fs.FsShell -chown alice {home}"));
    let (folder, expected) = (format!("hdfs://127.0.0.1:{}{home}/out", hbase.port + 10), hbase.dump(&source));
    hbase.client(format!("inspect {folder}")).limit(15).fails(1).mentions(&["no valid Kerberos ticket"]);
    hbase.client_as("alice", format!("export {source} {folder}")).ok();
    assert_same(&hbase.dump_files(&folder), &expected);
    hbase.client_as("bob", format!("inspect {folder}")).fails(1).mentions(&["Permission denied"]);

    let cache = hbase.kinit(&scratch, "alice");
    for staging in [String::new(), format!("--staging hdfs://{home}")] {
        let target = hbase.table_with("f #3", "grant alice RWC");
        hbase.client(format!("import {target} {folder} --bulk {staging}")).env("KRB5CCNAME", &cache).ok();
        assert_same(&hbase.dump(&target), &expected);
    }
}

#[test]
#[ignore = "slow"]
fn slow_gateways_take_kerberos_by_sasl_and_over_http() {
    let (hbase, scratch) = (kerberos(), Scratch::new());
    let source = hbase.table_with("f #2", format!("{FILL} \n grant alice RC"));
    let [private, open, http] = [
        ("2", 4, &["hbase.thrift.security.qop=privacy"][..]),
        ("1", 5, &["hbase.thrift.security.qop=authentication"]),
        ("2", 6, &["hbase.regionserver.thrift.http=true"]),
    ]
    .map(|(kind, slot, settings)| hbase.gateway(kind, slot, settings));
    let conf = hbase.conf_with(&scratch, &["hbase.thrift.security.qop=privacy"]);
    let export = |user, address: &str| {
        hbase.client_as(user, format!("export {source} {} -c {address} --drop-tags", scratch.path(&unique("out"))))
    };
    for address in [
        format!("thrift2://{private}?principal=hbase/_HOST"),
        format!("thrift://{open}?principal=hbase/_HOST"),
        format!("thrift2+http://{http}?principal=HTTP/_HOST"),
    ] {
        let target = hbase.table_with("f", "grant alice RWC");
        let copy = || hbase.client_as("alice", format!("copy {source} {target} -c {address}"));
        copy().fails(1).mentions(&["visibility labels", "--drop-tags"]);
        copy().arg("--drop-tags").ok();
        assert_eq!(hbase.digest(&target), hbase.digest(&source), "{address}");
        export("bob", &address).limit(30).fails(1).mentions(&["bob"]);
    }
    export("alice", &format!("thrift2://{private}")).env("HBASE_CONF_DIR", &conf).ok();
    export("alice", &format!("thrift://{open}")).env("HBASE_CONF_DIR", &conf).fails(1).mentions(&["offers only"]);
    export("alice", &format!("thrift2+http://{http}")).env("HBASE_CONF_DIR", &conf).fails(2).mentions(&["+https"]);
    for address in [format!("thrift2://{private}"), format!("thrift2+http://{http}")] {
        hbase
            .client(format!("export {source} {} -c {address}", scratch.path("none")))
            .fails(1)
            .mentions(&["?principal="]);
    }
}

/// The close of about one file in 300 meets a data node that has already hung up.
#[test]
#[ignore = "slow"]
fn slow_many_small_files_are_written_to_a_secured_hdfs() {
    let (hbase, home) = (other_realm(), unique("/alice"));
    let source = hbase.table_with("f #50", format!("{FILL} \n grant alice RC"));
    hbase.stock(format!("org.apache.hadoop.fs.FsShell -mkdir {home}"));
    hbase.stock(format!("org.apache.hadoop.fs.FsShell -chown alice {home}"));
    for round in 0..8 {
        let folder = format!("hdfs://127.0.0.1:{}{home}/{round}", hbase.port + 10);
        hbase.client_as("alice", format!("export {source} {folder} --jobs 10")).ok();
        assert_eq!(hbase.judge(format!("digestfiles {folder}")), hbase.digest(&source));
    }
}
