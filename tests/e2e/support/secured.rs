//! Servers with Kerberos, TLS or access control, and those of older releases.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use super::server::script;
use super::{Hferry, Scratch, Server, hferry, unique};

fn secured(name: &str, kind: &str, security: &str, realm: &str, settings: &[&str]) -> Server {
    Server::shared(name, kind, &[("RIG_SECURITY", security), ("RIG_REALM", realm), ("RIG_HEAP", "1g")], settings)
}

/// Kerberos at any of the three levels, with rights and labels.
pub fn kerberos() -> &'static Server {
    const LEVELS: &str = "hbase.rpc.protection=privacy,integrity,authentication";
    static SERVER: LazyLock<Server> =
        LazyLock::new(|| secured("kerberos", "start", "kerberos acl labels", "ONE.TEST", &[LEVELS]));
    &SERVER
}

/// Another realm: HDFS with privacy, and HBase with Kerberos inside TLS 1.2.
pub fn other_realm() -> &'static Server {
    const LEVEL: &str = "hbase.rpc.protection=authentication";
    static SERVER: LazyLock<Server> =
        LazyLock::new(|| secured("other-realm", "cluster", "kerberos tls acl", "TWO.TEST", &[LEVEL]));
    &SERVER
}

/// HDFS whose data node signs but does not encrypt. One test needs it, and ends it.
pub fn with_weak_data_node(test: impl FnOnce(&Server)) {
    const ENVIRONMENT: &[(&str, &str)] =
        &[("RIG_SECURITY", "kerberos"), ("RIG_DATA_NODES", "integrity,authentication"), ("RIG_HEAP", "512m")];
    let server = Server::shared("weak-data-node", "cluster", ENVIRONMENT, &[]);
    test(&server);
    assert!(script("stop", &server.dir).status().unwrap().success());
}

/// TLS 1.3 only and no Kerberos, with rights and labels. A scan without the right to it comes back empty.
pub fn tls() -> &'static Server {
    const SETTINGS: &[&str] =
        &["hbase.rpc.tls.enabledProtocols=TLSv1.3", "hbase.superuser=admin", "hbase.security.access.early_out=false"];
    static SERVER: LazyLock<Server> = LazyLock::new(|| secured("tls", "start", "tls acl labels", "", SETTINGS));
    &SERVER
}

pub const RELEASES: [&str; 3] = ["1.4.13", "2.2.6", "2.4.17"];

/// One of [`RELEASES`]. Its judge is the client of 2.6.
pub fn release(version: &str) -> &'static Server {
    static SERVERS: [std::sync::OnceLock<Server>; 3] = [const { std::sync::OnceLock::new() }; 3];
    let server = &SERVERS[RELEASES.iter().position(|known| *known == version).unwrap()];
    server.get_or_init(|| Server::shared(version, "start", &[("RIG_VERSION", version), ("RIG_HEAP", "512m")], &[]))
}

/// HBase 1 with rights. A scan without the right to it comes back empty.
pub fn old_with_rights() -> &'static Server {
    const ENVIRONMENT: &[(&str, &str)] = &[("RIG_VERSION", RELEASES[0]), ("RIG_SECURITY", "acl"), ("RIG_HEAP", "512m")];
    const SETTINGS: &[&str] = &["hbase.superuser=admin", "hbase.security.access.early_out=false"];
    static SERVER: LazyLock<Server> = LazyLock::new(|| Server::shared("old-rights", "start", ENVIRONMENT, SETTINGS));
    &SERVER
}

/// A server that advertises a name which only its own JVM resolves, and that name.
pub fn hidden() -> (Server, String) {
    // No DNS query can hold so long a label, so a lookup fails without leaving the machine.
    let name = format!("{}.invalid", "x".repeat(64));
    let hosts = format!("{}/hidden.hosts", std::env::var("HFERRY_SERVERS").unwrap());
    let own = rustix::system::uname().nodename().to_string_lossy().into_owned();
    fs::write(&hosts, format!("127.0.0.1 localhost\n127.0.0.1 {name}\n127.0.0.1 {own}\n")).unwrap();
    let settings =
        ["master", "regionserver", "unsafe.regionserver"].map(|role| format!("hbase.{role}.hostname={name}"));
    let jvm = format!("-Djdk.net.hosts.file={hosts}");
    let environment = [("RIG_JVM", jvm.as_str()), ("RIG_HEAP", "512m")];
    (Server::shared("hidden", "start", &environment, &settings.each_ref().map(String::as_str)), name)
}

impl Server {
    /// The path of a file in the server's folder, such as `conf` or `alice.keytab`.
    pub fn file(&self, name: &str) -> String {
        self.dir.join(name).display().to_string()
    }

    /// The binary with this server's configuration folder and KDC, and no ticket.
    pub fn client(&self, line: impl AsRef<str>) -> Hferry {
        let hferry = hferry(line).env("HFERRY_CLUSTER", &self.file("conf")).env("KRB5_CONFIG", &self.file("krb5.conf"));
        hferry.env("KRB5CCNAME", &self.file("no-ticket")).env("KRB5_CLIENT_KTNAME", &self.file("no-keytab"))
    }

    /// The same with the keytab of `hbase`, who is the superuser, or of `alice`, `bob` or `brief`.
    pub fn client_as(&self, user: &str, line: impl AsRef<str>) -> Hferry {
        self.client(line).arg("--keytab").arg(self.file(&format!("{user}.keytab")))
    }

    /// A new configuration folder in which these `KEY=VALUE` replace the server's own.
    pub fn conf_with(&self, scratch: &Scratch, settings: &[&str]) -> String {
        let folder = scratch.path(&unique("conf"));
        fs::create_dir(&folder).unwrap();
        let include = |name| {
            let path = self.dir.join("conf").join(name);
            if path.exists() { format!("<xi:include href='{}'/>", path.display()) } else { String::new() }
        };
        let property = |setting: &&str| {
            let (name, value) = setting.split_once('=').unwrap();
            format!("<property><name>{name}</name><value>{value} </value></property>")
        };
        let files = ["core-site.xml", "hdfs-site.xml", "hbase-site.xml"].map(include).concat();
        let (root, own) = ("xmlns:xi='http://www.w3.org/2001/XInclude'", settings.iter().map(property));
        let text = format!("<configuration {root}>{files}{}</configuration>", own.collect::<String>());
        fs::write(format!("{folder}/hbase-site.xml"), text).unwrap();
        folder
    }

    /// Starts a gateway on one of the server's ports, or restarts it, and gives `HOST:PORT`.
    pub fn gateway(&self, kind: &str, slot: u16, settings: &[&str]) -> String {
        let port = (self.port + slot).to_string();
        script("stop", &self.dir).arg(format!("thrift{port}")).status().unwrap();
        assert!(script("thrift", &self.dir).args([kind, &port]).args(settings).status().unwrap().success());
        format!("localhost:{port}")
    }

    /// A new ticket cache with a renewable ticket of this user.
    pub fn kinit(&self, scratch: &Scratch, user: &str) -> String {
        let (cache, keytab) = (scratch.path(&unique("ticket")), self.file(&format!("{user}.keytab")));
        let mut kinit = Command::new("kinit");
        kinit.args(["-r", "1h", "-c", &cache, "-kt", &keytab, user]).env("KRB5_CONFIG", self.file("krb5.conf"));
        assert!(kinit.status().unwrap().success());
        cache
    }
}
