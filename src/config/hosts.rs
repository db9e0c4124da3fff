//! Where a name leads, and the connection to it.

use std::io;
use std::net::{IpAddr, TcpStream};
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Address, address};
use crate::runtime::block_on;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The operator's own answers, which come before those of DNS.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hosts(pub Vec<Redirect>);

/// `NAME[:PORT]=ADDRESS[:PORT]`
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Redirect {
    from: (String, Option<u16>),
    to: (String, Option<u16>),
}

impl FromStr for Redirect {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Redirect> {
        let (from, to) = text.split_once('=').ok_or_else(|| usage!("write NAME=ADDRESS"))?;
        let side = |text: &str| match text.trim().parse::<IpAddr>() {
            Ok(address) => Ok((address.to_string(), None)),
            Err(_) => address::split(text).map(|(host, port)| (host.to_owned(), port)),
        };
        Ok(Redirect { from: side(from)?, to: side(to)? })
    }
}

impl Hosts {
    /// An entry with the port comes before one without.
    pub fn redirect(&self, server: &Address) -> Option<Address> {
        let find = |port| self.0.iter().find(|it| it.from.0.eq_ignore_ascii_case(&server.host) && it.from.1 == port);
        let (host, port) = find(Some(server.port)).or_else(|| find(None))?.to.clone();
        Some(Address { host, port: port.unwrap_or(server.port) })
    }

    /// A blocking socket. Unlike the standard library's, the timeout covers the name lookup too.
    pub fn connect(&self, server: &Address) -> io::Result<TcpStream> {
        let Address { host, port } = self.redirect(server).unwrap_or_else(|| server.clone());
        let connect = async {
            let unknown = |error| io::Error::other(format!("{error}, which --resolve {host}=ADDRESS would mend"));
            let found: Vec<_> = tokio::net::lookup_host((host.as_str(), port)).await.map_err(unknown)?.collect();
            tokio::net::TcpStream::connect(&found[..]).await
        };
        let socket = block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, connect).await })??.into_std()?;
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        Ok(socket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_exact_entry_counts() {
        let hosts = Hosts(["RS1=10.0.0.1", "rs1:16020=tunnel:7", "rs2=::1"].map(|text| text.parse().unwrap()).into());
        let redirect = |text: &str| hosts.redirect(&text.parse().unwrap()).map(|to| to.to_string());
        assert_eq!(redirect("rs1:16000").unwrap(), "10.0.0.1:16000");
        assert_eq!(redirect("rs1:16020").unwrap(), "tunnel:7");
        assert_eq!(redirect("rs2:1").unwrap(), "[::1]:1");
        assert_eq!(redirect("rs3:1"), None);
        assert!(["rs1", "=a", "a=", "a=b:0"].iter().all(|text| text.parse::<Redirect>().is_err()));
    }
}
