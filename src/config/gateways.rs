//! The address of one or more Thrift gateways.

use std::fmt;
use std::time::Duration;

use anyhow::Result;

use super::Address;
use crate::model::parse_span;

pub(super) const PORT: u16 = 9090;
/// A gateway sends no heartbeats, and is silent for as long as it retries or passes over unselected rows.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gateways {
    pub kind: GatewayKind,
    pub addresses: Vec<Address>,
    /// What is not given is found by probing.
    pub transport: Option<Transport>,
    pub protocol: Option<Protocol>,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GatewayKind {
    Thrift1 = 1,
    Thrift2 = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Unframed,
    Framed,
    Http,
    Https,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Binary,
    Compact,
}

impl GatewayKind {
    pub fn scheme(self) -> &'static str {
        match self {
            GatewayKind::Thrift1 => "thrift",
            GatewayKind::Thrift2 => "thrift2",
        }
    }
}

impl Gateways {
    /// `scheme` is in lower case, such as `thrift2+framed`. `query` is what follows a question mark.
    pub(super) fn parse(scheme: &str, addresses: Vec<Address>, query: Option<&str>) -> Result<Gateways> {
        let mut words = scheme.split('+');
        let kind = match words.next() {
            Some("thrift" | "thrift1") => GatewayKind::Thrift1,
            Some("thrift2") => GatewayKind::Thrift2,
            _ => return Err(usage!("the scheme is unknown: a gateway is thrift:// or thrift2://")),
        };
        let (mut transport, mut protocol) = (None, None);
        for word in words {
            match (word, transport, protocol) {
                ("unframed", None, _) => transport = Some(Transport::Unframed),
                ("framed", None, _) => transport = Some(Transport::Framed),
                ("http", None, _) => transport = Some(Transport::Http),
                ("https", None, _) => transport = Some(Transport::Https),
                ("binary", _, None) => protocol = Some(Protocol::Binary),
                ("compact", _, None) => protocol = Some(Protocol::Compact),
                _ => {
                    return Err(usage!(
                        "{word:?} does not fit in the scheme, which takes one of +unframed, +framed, +http and \
                         +https, and one of +binary and +compact"
                    ));
                }
            }
        }
        if matches!((transport, protocol), (Some(Transport::Http | Transport::Https), Some(Protocol::Compact))) {
            return Err(usage!("over HTTP a gateway speaks the binary protocol only: leave out +compact"));
        }
        let timeout = query.map_or(Some(TIMEOUT), |query| parse_span(query.strip_prefix("timeout=")?));
        let timeout = timeout.filter(|timeout| (1..=86_400).contains(&timeout.as_secs()));
        let timeout = timeout.ok_or_else(|| usage!("the only setting after '?' is a timeout from 1s to 24h"))?;
        Ok(Gateways { kind, addresses, transport, protocol, timeout })
    }
}

/// In a form that `-c` takes.
impl fmt::Display for Gateways {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fixed = [self.transport.map(|it| format!("+{it:?}")), self.protocol.map(|it| format!("+{it:?}"))];
        let fixed = fixed.into_iter().flatten().collect::<String>().to_ascii_lowercase();
        let hosts: Vec<_> = self.addresses.iter().map(Address::to_string).collect();
        write!(f, "{}{fixed}://{}", self.kind.scheme(), hosts.join(","))?;
        if self.timeout == TIMEOUT { Ok(()) } else { write!(f, "?timeout={}s", self.timeout.as_secs()) }
    }
}
