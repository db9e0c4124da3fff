//! The address of one or more Thrift gateways.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Address, Configuration};
use crate::model::parse_span;

pub const GATEWAY_PROTECTION: &str = "hbase.thrift.security.qop";
/// The first is for HTTP only.
const PRINCIPALS: [&str; 2] = ["hbase.thrift.spnego.principal", "hbase.thrift.kerberos.principal"];
pub(super) const PORT: u16 = 9090;
/// A gateway sends no heartbeats, and is silent for as long as it retries or passes over unselected rows.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gateways {
    pub kind: GatewayKind,
    pub addresses: Vec<Address>,
    /// What is not given is found by probing.
    pub transport: Option<Transport>,
    pub protocol: Option<Protocol>,
    pub timeout: Duration,
    principal: Option<String>,
    protection: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GatewayKind {
    Thrift1 = 1,
    Thrift2 = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transport {
    Unframed,
    Framed,
    Http,
    Https,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
        let mut gateways =
            Gateways { kind, addresses, transport, protocol, timeout: TIMEOUT, principal: None, protection: None };
        for setting in query.iter().flat_map(|query| query.split('&')) {
            let in_bounds = |timeout: &Duration| (1..=86_400).contains(&timeout.as_secs());
            match setting.split_once('=') {
                Some(("principal", name)) => gateways.principal = Some(name.to_owned()),
                Some(("protection", level)) => gateways.protection = Some(level.to_owned()),
                Some(("timeout", span)) if let Some(timeout) = parse_span(span).filter(in_bounds) => {
                    gateways.timeout = timeout
                }
                _ => {
                    return Err(usage!(
                        "the settings after '?' are principal, protection and a timeout from 1s to 24h"
                    ));
                }
            }
        }
        Ok(gateways)
    }

    /// The settings that may name the gateway's principal. The first that is set counts.
    pub fn principal_keys(&self) -> &'static [&'static str] {
        &PRINCIPALS[usize::from(!matches!(self.transport, Some(Transport::Http | Transport::Https)))..]
    }

    /// Lets what the address says replace the configuration's. Probing would take a plain transport before its HTTPS.
    pub(super) fn configure(&mut self, configuration: &mut Configuration) -> Result<()> {
        if configuration.is_true("hbase.regionserver.thrift.http")?
            && configuration.is_true("hbase.thrift.ssl.enabled")?
        {
            self.transport.get_or_insert(Transport::Https);
        }
        self.principal.iter().for_each(|name| configuration.set(self.principal_keys()[0], name));
        self.protection.iter().for_each(|level| configuration.set(GATEWAY_PROTECTION, level));
        Ok(())
    }

    /// Any gateway of a secured cluster has a principal of its own, so that alone does not say it.
    pub fn asks_for_kerberos(&self, configuration: &Configuration) -> Result<bool> {
        Ok(match configuration.get(GATEWAY_PROTECTION)? {
            Some(level) => !level.eq_ignore_ascii_case("none"),
            None => {
                self.principal.is_some()
                    || self.principal_keys().len() > 1 && configuration.get(PRINCIPALS[0])?.is_some()
            }
        })
    }
}

/// In a form that `-c` takes.
impl fmt::Display for Gateways {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fixed = [self.transport.map(|it| format!("+{it:?}")), self.protocol.map(|it| format!("+{it:?}"))];
        let fixed = fixed.into_iter().flatten().collect::<String>().to_ascii_lowercase();
        let hosts: Vec<_> = self.addresses.iter().map(Address::to_string).collect();
        write!(f, "{}{fixed}://{}", self.kind.scheme(), hosts.join(","))?;
        let timeout = (self.timeout != TIMEOUT).then(|| format!("{}s", self.timeout.as_secs()));
        let settings = [("timeout", &timeout), ("principal", &self.principal), ("protection", &self.protection)];
        let mut given = settings.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))).zip("?&&".chars());
        given.try_for_each(|((name, value), mark)| write!(f, "{mark}{name}={value}"))
    }
}
