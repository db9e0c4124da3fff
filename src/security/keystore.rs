//! Key and trust stores, as PEM or PKCS #12.

use anyhow::{Context, Result, bail, ensure};
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::config::Configuration;

pub struct Keystore {
    pub path: String,
    /// With a key, its chain.
    pub certificates: Vec<CertificateDer<'static>>,
    pub key: Option<PrivateKeyDer<'static>>,
}

impl Keystore {
    /// `kind` is `keystore` or `truststore`.
    pub fn configured(configuration: &Configuration, kind: &str) -> Result<Option<Keystore>> {
        let [location, password] = ["location", "password"].map(|part| format!("hbase.rpc.tls.{kind}.{part}"));
        let Some(path) = configuration.get(&location)? else { return Ok(None) };
        let mut store = Keystore { path, certificates: Vec::new(), key: None };
        let read = store.read(&configuration.get(&password)?.unwrap_or_default(), kind == "keystore");
        read.map_err(|error| usage!("cannot use {:?}, the file in {location}: {error:#}", store.path))?;
        Ok(Some(store))
    }

    /// The contents tell the format, since keytool writes PKCS #12 under any name.
    fn read(&mut self, password: &str, wants_key: bool) -> Result<()> {
        let bytes = std::fs::read(&self.path)?;
        match bytes[..] {
            [0xFE, 0xED, 0xFE, 0xED, ..] => {
                bail!("it is a JKS file: convert it with keytool -importkeystore -deststoretype PKCS12")
            }
            [0x30, 0x80..=0x84, ..] => self.read_pkcs12(&bytes, password, wants_key)?,
            _ => {
                self.certificates = CertificateDer::pem_slice_iter(&bytes).collect::<Result<_, _>>()?;
                self.key = PrivateKeyDer::from_pem_slice(&bytes).ok();
            }
        }
        ensure!(!self.certificates.is_empty(), "it has no certificate");
        Ok(())
    }

    fn read_pkcs12(&mut self, bytes: &[u8], password: &str, wants_key: bool) -> Result<()> {
        let store =
            KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Relaxed).context("check its password")?;
        for (_, entry) in store.entries() {
            let certificates = match entry {
                KeyStoreEntry::PrivateKeyChain(chain) if self.key.is_none() => {
                    self.key = Some(PrivateKeyDer::Pkcs8(chain.key().as_der().to_vec().into()));
                    chain.certs()
                }
                KeyStoreEntry::Certificate(certificate) if !wants_key => std::slice::from_ref(certificate),
                _ => &[],
            };
            self.certificates.extend(certificates.iter().map(|certificate| certificate.as_der().to_vec().into()));
        }
        Ok(())
    }
}
