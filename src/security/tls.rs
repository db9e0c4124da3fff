//! TLS as HBase 2.6 configures it.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig, ClientConnection, Error, RootCertStore, StreamOwned};

use super::keystore::Keystore;
use super::{Refusal, Stream};
use crate::config::Configuration;

const CIPHER_SUITES: &str = "hbase.rpc.tls.ciphersuites";

pub struct Tls(Arc<ClientConfig>);

impl Tls {
    pub const ENABLED: &str = Configuration::TLS_ENABLED;

    pub fn configured(configuration: &Configuration) -> Result<Option<Tls>> {
        if !configuration.is_true(Tls::ENABLED)? {
            return Ok(None);
        }
        for key in ["hbase.rpc.tls.clr", "hbase.rpc.tls.ocsp"] {
            if configuration.is_true(key)? {
                return Err(usage!("{key} asks to check for revoked certificates, which hferry cannot do: unset it"));
            }
        }
        let listed =
            configuration.get("hbase.rpc.tls.enabledProtocols")?.or(configuration.get("hbase.rpc.tls.protocol")?);
        let versions: &[_] = if listed.as_deref() == Some("TLSv1.3") { &[&TLS13] } else { &[&TLS13, &TLS12] };
        let roots = Tls::roots(Keystore::configured(configuration, "truststore")?.map(|store| store.certificates));
        let mut provider = rustls::crypto::aws_lc_rs::default_provider();
        if let Some(listed) = configuration.get(CIPHER_SUITES)? {
            provider.cipher_suites.retain(|suite| {
                let name = suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_");
                listed.split(',').any(|listed| listed.trim() == name)
            });
        }
        let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_protocol_versions(versions);
        let builder =
            builder.map_err(|error| usage!("{error}: add one such as TLS_AES_256_GCM_SHA384 to {CIPHER_SUITES}"))?;
        let builder = builder.with_root_certificates(roots);
        let config = match Keystore::configured(configuration, "keystore")? {
            None => builder.with_no_client_auth(),
            Some(Keystore { path, certificates, key }) => {
                let key =
                    key.ok_or_else(|| usage!("the keystore {path:?} has no private key that is not encrypted"))?;
                let config = builder.with_client_auth_cert(certificates, key);
                config.with_context(|| format!("cannot use the key and certificate in {path:?}"))?
            }
        };
        Ok(Some(Tls(Arc::new(config))))
    }

    /// The authorities to trust: those given, or else those in `SSL_CERT_FILE`, or else the system's.
    pub fn roots(given: Option<Vec<CertificateDer<'static>>>) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(given.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs));
        roots
    }

    /// The server must have a certificate for `host`.
    pub fn connect(&self, host: &str, mut socket: TcpStream) -> io::Result<Box<dyn Stream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(|error| Refusal::error(error.to_string()))?;
        let mut connection = ClientConnection::new(self.0.clone(), name).map_err(io::Error::other)?;
        connection.complete_io(&mut socket).map_err(|error| match explain(error) {
            error if Refusal::is(&error) => error,
            error => io::Error::other(format!(
                "the TLS handshake broke off ({error}), as it does if the server has no TLS or refuses our certificate"
            )),
        })?;
        tracing::debug!("agreed on {:?} with {host}", connection.protocol_version());
        Ok(Box::new(Encrypted(StreamOwned::new(connection, socket))))
    }
}

fn explain(error: io::Error) -> io::Error {
    let Some(cause) = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) else { return error };
    let remedy = match cause {
        Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        ) => "reach the server by a name in its certificate, with --resolve if need be",
        Error::InvalidCertificate(_) => {
            "the server's certificate must be in date, and signed by an authority in hbase.rpc.tls.truststore.location"
        }
        Error::AlertReceived(_) => {
            "check that hbase.rpc.tls.keystore.location has a certificate that the server trusts, and that both sides \
             allow one version of TLS"
        }
        Error::InvalidMessage(_) => "the server may have no TLS, although hbase.client.netty.tls.enabled is set",
        _ => return error,
    };
    Refusal::error(format!("TLS failed: {cause}; {remedy}"))
}

/// With TLS 1.3, a server's verdict on our certificate comes only after the handshake.
struct Encrypted(StreamOwned<ClientConnection, TcpStream>);

impl Read for Encrypted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(explain)
    }
}

impl Write for Encrypted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(explain)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(explain)
    }
}

impl Stream for Encrypted {
    fn socket(&self) -> &TcpStream {
        &self.0.sock
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_suites(list: &str) -> Result<usize> {
        let mut configuration = Configuration::default();
        configuration.set(Tls::ENABLED, "true");
        configuration.set(CIPHER_SUITES, list);
        Ok(Tls::configured(&configuration)?.unwrap().0.crypto_provider().cipher_suites.len())
    }

    #[test]
    fn only_the_listed_cipher_suites_are_offered() {
        assert_eq!(count_suites("TLS_AES_256_GCM_SHA384, TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384").unwrap(), 2);
        assert!(count_suites("TLS_RSA_WITH_AES_128_CBC_SHA").unwrap_err().to_string().contains(CIPHER_SUITES));
    }
}
