//! Real Thrift gateways in front of the standalone server, on ports of its block.

use std::net::TcpStream;
use std::sync::LazyLock;

use super::server::script;
use super::{Hferry, hferry, standalone};

pub const FRAMED: &str = "hbase.regionserver.thrift.framed=true";
pub const COMPACT: &str = "hbase.regionserver.thrift.compact=true";
pub const HTTP: &str = "hbase.regionserver.thrift.http=true";

pub fn thrift1() -> &'static Gateway {
    static GATEWAY: LazyLock<Gateway> = LazyLock::new(|| Gateway::shared(1, 4, &[]));
    &GATEWAY
}

pub fn thrift2() -> &'static Gateway {
    static GATEWAY: LazyLock<Gateway> = LazyLock::new(|| Gateway::shared(2, 5, &[]));
    &GATEWAY
}

pub fn framed_compact_thrift2() -> &'static Gateway {
    static GATEWAY: LazyLock<Gateway> = LazyLock::new(|| Gateway::shared(2, 6, &[FRAMED, COMPACT]));
    &GATEWAY
}

/// Unless it is one of the shared ones, it ends when dropped.
pub struct Gateway {
    kind: u8,
    pub port: u16,
    options: Vec<String>,
}

impl Gateway {
    /// `slot` is from 4 to 19, and no other gateway's.
    pub fn start(kind: u8, slot: u16, options: &[&str]) -> Gateway {
        let gateway = Gateway::at(kind, slot, options);
        gateway.restart();
        gateway
    }

    /// It may still be running from an earlier run.
    fn shared(kind: u8, slot: u16, options: &[&str]) -> Gateway {
        let gateway = Gateway::at(kind, slot, options);
        if TcpStream::connect(("127.0.0.1", gateway.port)).is_err() {
            gateway.restart();
        }
        gateway
    }

    fn at(kind: u8, slot: u16, options: &[&str]) -> Gateway {
        Gateway { kind, port: standalone().port + slot, options: options.iter().map(|it| it.to_string()).collect() }
    }

    /// Kills it first.
    pub fn restart(&self) {
        self.stop();
        let mut start = script("thrift", &standalone().dir);
        start.args([self.kind.to_string(), self.port.to_string()]).args(&self.options);
        assert!(start.status().unwrap().success(), "the gateway did not start");
    }

    fn stop(&self) {
        script("stop", &standalone().dir).arg(format!("thrift{}", self.port)).status().unwrap();
    }

    pub fn scheme(&self) -> &'static str {
        if self.kind == 1 { "thrift" } else { "thrift2" }
    }

    pub fn address(&self) -> String {
        format!("{}://127.0.0.1:{}", self.scheme(), self.port)
    }

    pub fn hferry(&self, line: impl AsRef<str>) -> Hferry {
        through(&self.address(), line)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The binary, with this address as its cluster.
pub fn through(address: &str, line: impl AsRef<str>) -> Hferry {
    hferry(line).env("HFERRY_CLUSTER", address)
}
