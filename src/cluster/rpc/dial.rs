//! Opens a connection with the security that the configuration asks for.
//!
//! ```text
//! [TLS]  "HBas" | version 0 | authentication  [SASL]  u32 length | ConnectionHeader
//! ```

use std::io::{self, Read, Write};
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::Result;
use prost::Message;

use super::connection::{Connection, Service};
use super::proto;
use crate::config::{Address, HBASE_AUTHENTICATION, Hosts, Site};
use crate::model::Escaped;
use crate::security::sasl::{self, Accepted, Exchange, Protection, Wrapped};
use crate::security::{Login, Refusal, ServerPrincipal, Stream, Tls};

const SIMPLE: &[u8] = b"HBas\x00\x50";
const KERBEROS: &[u8] = b"HBas\x00\x51";
const CODEC_WITH_TAGS: &str = "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags";
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const FALLBACK: &str = "hbase.ipc.client.fallback-to-simple-auth-allowed";
/// In place of a token's length, from a server without Kerberos.
const SWITCH_TO_SIMPLE: i32 = -88;

pub struct Dialer {
    hosts: Hosts,
    user: String,
    tls: Option<Tls>,
    kerberos: Option<Kerberos>,
}

struct Kerberos {
    login: Arc<Login>,
    master: ServerPrincipal,
    region_server: ServerPrincipal,
    accepted: Accepted,
    may_fall_back: bool,
}

impl Dialer {
    pub fn new(site: &Site) -> Result<Dialer> {
        let configuration = &site.configuration;
        let principal = |role| {
            let key = format!("hbase.{role}.kerberos.principal");
            let found = ServerPrincipal::configured(site, &key)?;
            found.ok_or_else(|| usage!("the configuration asks for Kerberos but lacks {key}: copy it from a server's"))
        };
        let kerberos = || {
            anyhow::Ok(Kerberos {
                login: Login::shared(&site.identity()?),
                master: principal("master")?,
                region_server: principal("regionserver")?,
                accepted: Accepted::configured(configuration, "hbase.rpc.protection")?,
                may_fall_back: configuration.is_true(FALLBACK)?,
            })
        };
        let kerberos = configuration.asks_for_kerberos(HBASE_AUTHENTICATION)?.then(kerberos).transpose()?;
        Ok(Dialer {
            hosts: site.hosts.clone(),
            user: site.user.clone(),
            tls: Tls::configured(configuration)?,
            kerberos,
        })
    }

    pub fn dial(&self, server: &Address, service: Service) -> io::Result<Connection> {
        let Some(kerberos) = &self.kerberos else { return self.dial_simply(server, service) };
        let dial = |principal| self.dial_as(kerberos, principal, server, service);
        match service {
            Service::Master => dial(&kerberos.master),
            // Either kind of server may be named as the registry.
            Service::ClientMeta if kerberos.master != kerberos.region_server => {
                dial(&kerberos.master).or_else(|_| dial(&kerberos.region_server))
            }
            _ => dial(&kerberos.region_server),
        }
    }

    fn dial_simply(&self, server: &Address, service: Service) -> io::Result<Connection> {
        let user = proto::UserInformation { effective_user: self.user.clone() };
        self.introduce(self.connect(server, SIMPLE)?, service, Some(user))
    }

    fn dial_as(
        &self,
        kerberos: &Kerberos,
        principal: &ServerPrincipal,
        server: &Address,
        service: Service,
    ) -> io::Result<Connection> {
        static WARNING: Once = Once::new();
        let mut stream = self.connect(server, KERBEROS)?;
        let principal = &principal.of(server, &self.hosts, stream.socket())?;
        let mut handshake = Handshake { stream: &mut *stream, principal, is_unsecured: false };
        match sasl::log_in(&kerberos.login, principal, &kerberos.accepted, &mut handshake) {
            Err(_) if handshake.is_unsecured && kerberos.may_fall_back => {
                WARNING
                    .call_once(|| tracing::warn!("{server} has no Kerberos; going on without, as {FALLBACK} allows"));
                self.dial_simply(server, service)
            }
            Err(error) => Err(Connection::explain(error, HANDSHAKE_TIMEOUT, self.tls.is_none())),
            // The ticket names the user. A name in the header would ask to impersonate someone.
            Ok(session) if session.protection == Protection::Authentication => self.introduce(stream, service, None),
            Ok(session) => self.introduce(Box::new(Wrapped::new(stream, session)), service, None),
        }
    }

    fn connect(&self, server: &Address, preamble: &[u8]) -> io::Result<Box<dyn Stream>> {
        let socket = self.hosts.connect(server)?;
        socket.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
        let mut stream = match &self.tls {
            Some(tls) => tls.connect(&server.host, socket)?,
            None => Box::new(socket),
        };
        stream.write_all(preamble)?;
        Ok(stream)
    }

    fn introduce(
        &self,
        mut stream: Box<dyn Stream>,
        service: Service,
        user: Option<proto::UserInformation>,
    ) -> io::Result<Connection> {
        // Servers give their more exact exceptions only to clients that claim a recent version.
        let version = proto::VersionInfo { version: "2.6.0".into(), major: 2, minor: 6, ..Default::default() };
        let (service, codec) = (format!("{service:?}Service"), CODEC_WITH_TAGS.into());
        let header = proto::ConnectionHeader { user, service, codec, version };
        match sasl::write_frame(&mut stream, &header.encode_to_vec()) {
            // A server that has hung up has first said why, which the call will read.
            Err(error) if !Connection::is_hang_up(&error) => Err(error),
            _ => Ok(Connection::new(stream, self.tls.is_none())),
        }
    }
}

/// We send a length and a token. The server sends a status, then a token or the class and text of its exception.
struct Handshake<'a> {
    stream: &'a mut dyn Stream,
    principal: &'a str,
    is_unsecured: bool,
}

impl Exchange for Handshake<'_> {
    fn send(&mut self, token: &[u8], _: bool) -> io::Result<()> {
        sasl::write_frame(self.stream, token)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut head = [[0; 4]; 2];
        self.stream.read_exact(head.as_flattened_mut())?;
        let mut rest = head[1].chain(&mut self.stream);
        match head.map(i32::from_be_bytes) {
            [0, SWITCH_TO_SIMPLE] => {
                self.is_unsecured = true;
                Err(Refusal::error(format!(
                    "it has no Kerberos, which {HBASE_AUTHENTICATION} asks for: use that cluster's own configuration"
                )))
            }
            [0, _] => sasl::read_frame(&mut rest),
            [1, _] => {
                let text = sasl::read_frame(&mut rest).and_then(|_class| sasl::read_frame(&mut rest))?;
                Err(Refusal::of_ticket(self.principal, Escaped(&text)))
            }
            _ => Err(io::Error::new(io::ErrorKind::InvalidData, "the reply is not HBase RPC")),
        }
    }
}
