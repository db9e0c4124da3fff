//! TLS, and names that do not resolve.

use std::process::Command;

use crate::support::secured::{hidden, other_realm, tls};
use crate::support::{Scratch, standalone, unique};

const KEYSTORE: &str = "hbase.rpc.tls.keystore";
const TRUSTSTORE: &str = "hbase.rpc.tls.truststore";

fn run(line: String) {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[ignore = "slow"]
fn slow_both_versions_and_both_kinds_of_keystore_work() {
    let (hbase, scratch) = (tls(), Scratch::new());
    let source = hbase.table_with("f #2", "fill records 3000 1");
    let (client, keys, trusted) = (hbase.file("client.pem"), scratch.path("keys.p12"), scratch.path("trusted.jks"));
    run(format!("openssl pkcs12 -export -in {client} -out {keys} -passout pass:dummy-1"));
    run(format!("keytool -importcert -noprompt -file {} -keystore {trusted} -storepass dummy-2", hbase.file("ca.pem")));
    let pem = hbase.conf_with(&scratch, &[&format!("{KEYSTORE}.location={client}")]);
    let pkcs12 = [
        format!("{KEYSTORE}.location={keys}"),
        format!("{KEYSTORE}.password=dummy-1"),
        format!("{TRUSTSTORE}.location={trusted}"),
        format!("{TRUSTSTORE}.password=dummy-2"),
    ];
    for conf in [pem, hbase.conf_with(&scratch, &pkcs12.each_ref().map(String::as_str))] {
        let target = unique("t");
        hbase.client(format!("copy {source} {target} -c {conf} --user admin -v")).ok().mentions(&["TLSv1_3"]);
        assert_eq!(hbase.digest(&target), hbase.digest(&source));
    }
    let older = other_realm();
    older
        .client_as("hbase", format!("export {} {} -v", older.table("f"), scratch.path("out")))
        .ok()
        .mentions(&["TLSv1_2"]);
}

#[test]
#[ignore = "slow"]
fn slow_a_bad_certificate_names_its_cause_and_remedy() {
    let (hbase, foreign, scratch) = (tls(), other_realm(), Scratch::new());
    let export = format!("export {} {} --resolve other.invalid=127.0.0.1", hbase.table("f"), scratch.path("out"));
    let by_other_name = format!("hbase.client.bootstrap.servers=other.invalid:{}", hbase.port + 1);
    for (settings, status, words) in [
        (
            vec![format!("{TRUSTSTORE}.location={}", foreign.file("ca.pem"))],
            1,
            ["invalid peer certificate", TRUSTSTORE],
        ),
        (vec![format!("{KEYSTORE}.location={}", foreign.file("client.pem"))], 1, ["TLS", "certificate"]),
        (vec![format!("{KEYSTORE}.location=${{env.UNSET:-}}")], 1, ["TLS", "certificate"]),
        (vec![format!("{KEYSTORE}.location={}", hbase.file("ca.pem"))], 2, ["ca.pem", "no private key"]),
        (vec![by_other_name, "hbase.zookeeper.quorum=${env.UNSET:-}".into()], 1, ["not valid for name", "--resolve"]),
        (vec!["hbase.client.netty.tls.enabled=false".into()], 1, ["only TLS", "hbase.client.netty.tls.enabled"]),
        (vec![format!("hbase.zookeeper.property.clientPort={}", standalone().port)], 1, ["TLS", "no TLS"]),
    ] {
        let conf = hbase.conf_with(&scratch, &settings.iter().map(String::as_str).collect::<Vec<_>>());
        hbase.client(format!("{export} -c {conf}")).limit(20).fails(status).mentions(&words);
    }
    let conf = foreign.conf_with(&scratch, &["hbase.rpc.tls.enabledProtocols=TLSv1.3"]);
    foreign.client_as("hbase", format!("{export} -c {conf}")).limit(20).fails(1).mentions(&["TLS"]);
}

#[test]
fn resolve_redirects_zookeeper_and_the_names_that_servers_advertise() {
    let (hbase, scratch) = (standalone(), Scratch::new());
    let source = hbase.table_with("f", "put r f q 1 v");
    let export = |name| format!("export {source} {} -c zk.invalid:1", scratch.path(name));
    let zookeeper = format!("--resolve zk.invalid:1={}", hbase.address());
    hbase.hferry(format!("{} {zookeeper}", export("out"))).ok();
    assert_eq!(hbase.dump_files(&scratch.path("out")), hbase.dump(&source));
    // The server listens on 127.0.0.1 alone.
    hbase.hferry(format!("{} {zookeeper},localhost=127.0.0.3", export("none"))).fails(1).mentions(&["refused"]);
}

#[test]
#[ignore = "slow"]
fn slow_resolve_reaches_servers_whose_name_does_not_resolve() {
    let (plain, (hbase, name)) = (standalone(), hidden());
    let (source, back) = (plain.table_with("f #2", "fill records 100 1"), unique("t"));
    let there = format!("copy {source} {source} --to-cluster {}", hbase.address());
    plain.hferry(&there).limit(20).fails(1).mentions(&[&name, "--resolve"]);
    plain.hferry(format!("{there} --to-resolve {name}=127.0.0.1")).ok();
    hbase.hferry(format!("copy {source} {back} --to-cluster {} --resolve {name}=127.0.0.1", plain.address())).ok();
    assert_eq!(plain.digest(&back), plain.digest(&source));
}
