//! How a gateway is reached and, with Kerberos, logged in to: by SASL on a socket, and by `Negotiate` over HTTP.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::config::{Address, GATEWAY_PROTECTION, Gateways, Hosts, Site, Transport};
use crate::model::Escaped;
use crate::security::sasl::{self, Accepted, Exchange, Protection, Session};
use crate::security::{Login, Refusal, ServerPrincipal};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const START: u8 = 1;
const OK: u8 = 2;
const COMPLETE: u8 = 5;

pub struct Dialer {
    hosts: Hosts,
    kerberos: Option<(Arc<Login>, ServerPrincipal, Arc<Accepted>)>,
}

/// All that it takes to log in to one gateway.
pub struct Ticket {
    login: Arc<Login>,
    server: String,
    accepted: Arc<Accepted>,
}

impl Dialer {
    pub fn new(site: &Site, gateways: &Gateways) -> Result<Dialer> {
        let kerberos = || {
            let keys = gateways.principal_keys().iter();
            let principal = keys.map(|key| ServerPrincipal::configured(site, key)).find_map(Result::transpose);
            let principal =
                principal.ok_or_else(|| usage!("the gateway's principal is unknown: add ?principal=NAME"))??;
            let accepted = Accepted::configured(&site.configuration, GATEWAY_PROTECTION)?;
            match gateways.transport {
                Some(Transport::Framed) => Err(usage!("a framed gateway has no Kerberos: add ?protection=none")),
                Some(Transport::Http) if !accepted.allows(Protection::Authentication) => {
                    Err(usage!("plain HTTP cannot give the protection that is asked for: use +https"))
                }
                _ => Ok((Login::shared(&site.identity()?), principal, Arc::new(accepted))),
            }
        };
        let kerberos = gateways.asks_for_kerberos(&site.configuration)?.then(kerberos).transpose()?;
        Ok(Dialer { hosts: site.hosts.clone(), kerberos })
    }

    pub fn has_kerberos(&self) -> bool {
        self.kerberos.is_some()
    }

    pub fn dial(&self, address: &Address) -> io::Result<(TcpStream, Option<Ticket>)> {
        let socket = self.hosts.connect(address)?;
        let Some((login, principal, accepted)) = self.kerberos.clone() else { return Ok((socket, None)) };
        let server = principal.of(address, &self.hosts, &socket)?;
        Ok((socket, Some(Ticket { login, server, accepted })))
    }
}

impl Ticket {
    pub fn log_in(&self, socket: &mut TcpStream) -> io::Result<Session> {
        socket.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
        let mut handshake = Handshake { socket, server: &self.server };
        handshake.write(START, b"GSSAPI")?;
        let session = sasl::log_in(&self.login, &self.server, &self.accepted, &mut handshake)?;
        handshake.receive().map(|_complete| session)
    }

    /// The `Authorization` header. A server takes each only once.
    pub fn authorization(&self) -> io::Result<String> {
        Ok(format!("Negotiate {}", BASE64_STANDARD.encode(self.login.first_token(&self.server)?)))
    }
}

/// Each message is a status, a length and a token or a complaint.
struct Handshake<'a> {
    socket: &'a mut TcpStream,
    server: &'a str,
}

impl Handshake<'_> {
    fn write(&mut self, status: u8, token: &[u8]) -> io::Result<()> {
        self.socket.write_all(&[status]).and_then(|()| sasl::write_frame(self.socket, token))
    }
}

impl Exchange for Handshake<'_> {
    fn send(&mut self, token: &[u8], is_last: bool) -> io::Result<()> {
        self.write(if is_last { COMPLETE } else { OK }, token)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut status = [0];
        let message = self.socket.read_exact(&mut status).and_then(|()| sasl::read_frame(self.socket));
        match (status[0], message) {
            (OK | COMPLETE, Ok(token)) => Ok(token),
            (_, Ok(text)) => Err(Refusal::of_ticket(self.server, Escaped(&text))),
            (_, Err(error)) => Err(io::Error::other(format!(
                "it does not answer to SASL ({error}); for HTTP write +http or +https, and for a gateway without \
                 Kerberos ?protection=none"
            ))),
        }
    }
}
