//! Every way to name a cluster, and addresses that lead nowhere.

use std::fs;
use std::path::Path;

use tokio::net::TcpSocket;

use crate::support::fixtures;
use crate::support::*;

/// A loopback port that refuses connections for as long as the socket lives.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

fn write_site(folder: &str, key: &str, value: &str) {
    fs::create_dir_all(folder).unwrap();
    let site = format!("<configuration><property><name>{key}</name><value>{value}</value></property></configuration>");
    fs::write(format!("{folder}/hbase-site.xml"), site).unwrap();
}

/// Exports the fixture with whatever names its cluster, and checks that all of it came.
#[track_caller]
fn assert_reaches(name_cluster: impl FnOnce(Hferry) -> Hferry) {
    let (scratch, table) = (Scratch::new(), fixtures::history());
    let report = name_cluster(hferry(format!("export {table} {}", scratch.path("out")))).report();
    assert_eq!(report["cells"], standalone().dump(table).lines().count());
}

#[test]
fn every_form_of_address() {
    let (hbase, scratch, (_socket, closed)) = (standalone(), Scratch::new(), closed_port());
    let (zk, port, registry_folder) = (hbase.address(), hbase.port, scratch.path("conf"));
    write_site(&registry_folder, "hbase.client.bootstrap.servers", &format!("127.0.0.1:{}", port + 2));
    for address in [
        zk.clone(),
        format!("localhost:{port}"),
        format!("{zk}:/hbase"),
        format!("localhost,127.0.0.1:{port}:/hbase"),
        format!("{closed},{zk}"),
        format!("hbase+zk://{zk}/hbase"),
        format!("hbase+rpc://127.0.0.1:{}", port + 1),
        format!("hbase+rpc://{closed},127.0.0.1:{}", port + 2),
        format!("{}/conf", hbase.dir.display()),
        registry_folder,
    ] {
        assert_reaches(|export| export.arg("-c").arg(address));
    }
}

#[test]
fn the_environment_names_the_cluster_in_a_fixed_order() {
    let (hbase, scratch, (_socket, closed)) = (standalone(), Scratch::new(), closed_port());
    let (home, wrong_home) = (hbase.dir.to_str().unwrap(), scratch.path("home"));
    let wrong_conf = format!("{wrong_home}/conf");
    write_site(&wrong_conf, "hbase.zookeeper.quorum", &closed);
    assert_reaches(|export| export.env("HBASE_HOME", home));
    assert_reaches(|export| export.env("HBASE_CONF_DIR", &format!("{home}/conf")).env("HBASE_HOME", &wrong_home));
    assert_reaches(|export| export.env("HFERRY_CLUSTER", &hbase.address()).env("HBASE_CONF_DIR", &wrong_conf));
    assert_reaches(|export| export.arg("--cluster").arg(hbase.address()).env("HFERRY_CLUSTER", &closed));
}

#[test]
fn security_that_an_address_leaves_behind_is_reported() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    for (key, value) in [("hbase.client.netty.tls.enabled", "true"), ("hbase.security.authentication", "kerberos")] {
        let conf = scratch.path(&unique("conf"));
        write_site(&conf, key, value);
        let export = hbase.hferry(format!("export {} {}", fixtures::history(), scratch.path(&unique("out"))));
        export.env("HBASE_CONF_DIR", &conf).ok().mentions(&["without the Kerberos or TLS"]);
    }
}

#[test]
fn the_rpc_registry_alone_is_enough_to_create_and_write() {
    let (hbase, source, target) = (standalone(), fixtures::history(), format!("{}:t", unique("ns")));
    hferry(format!("copy {source} {target} -c hbase+rpc://127.0.0.1:{}", hbase.port + 2)).ok();
    assert_same(&hbase.dump(&target), &hbase.dump(source));
}

#[test]
fn no_address_is_bad_usage() {
    let scratch = Scratch::new();
    let dir = scratch.path("out");
    hferry(format!("export t {dir}")).fails(2).mentions(&["HFERRY_CLUSTER"]);
    hferry("copy t u").fails(2).mentions(&["HFERRY_CLUSTER"]);
    assert!(!Path::new(&dir).exists());
}

#[test]
fn an_address_that_leads_nowhere_is_named_within_15_seconds() {
    let (hbase, scratch, (_socket, closed)) = (standalone(), Scratch::new(), closed_port());
    let silent_listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent_listener.local_addr().unwrap().to_string();
    // No DNS query can hold so long a label, so the lookup fails without leaving the machine.
    let unknown = format!("{}.invalid", "x".repeat(64));
    let (dir, table) = (|| scratch.path(&unique("out")), fixtures::history());
    let mut cases = vec![(format!("{}:/elsewhere", hbase.address()), "/elsewhere")];
    for host in [&closed, &silent, &unknown] {
        cases.extend([(host.clone(), host.as_str()), (format!("hbase+rpc://{host}"), host.as_str())]);
    }
    let start = |line: String| hbase.hferry(line).limit(15).spawn();
    let mut runs = vec![(start(format!("copy {table} {table} --to-cluster {closed}")), closed.as_str())];
    runs.extend(
        cases.into_iter().map(|(address, name)| (start(format!("export {table} {} -c {address}", dir())), name)),
    );
    for (run, name) in runs {
        run.wait().status(1).mentions(&[name]);
    }
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 0);
}

#[test]
fn hadoops_login_method_is_read_in_either_case() {
    let (hbase, scratch) = (cluster(), Scratch::new());
    let (conf, source) = (scratch.path("conf"), hbase.table_with("f", "put r f q 1 v"));
    write_site(&conf, "hadoop.security.authentication", "SIMPLE");
    let folder = format!("hdfs://127.0.0.1:{}/{}", hbase.port + 10, unique("out"));
    hbase.hferry(format!("export {source} {folder}")).env("HBASE_CONF_DIR", &conf).ok();
    assert_eq!(hbase.dump_files(&folder), hbase.dump(&source));
}

#[test]
fn resolve_redirects_a_name_node() {
    let (hbase, name) = (cluster(), unique("out"));
    let (source, name_node) = (hbase.table_with("f", "put r f q 1 v"), format!("127.0.0.1:{}", hbase.port + 10));
    hbase.hferry(format!("export {source} hdfs://nn.invalid:1/{name} --resolve nn.invalid:1={name_node}")).ok();
    assert_eq!(hbase.dump_files(&format!("hdfs://{name_node}/{name}")), hbase.dump(&source));
}
