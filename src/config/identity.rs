//! Who one side of a job acts as.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Configuration;

pub const HBASE_AUTHENTICATION: &str = "hbase.security.authentication";
pub const HADOOP_AUTHENTICATION: &str = "hadoop.security.authentication";

/// As the operator gave it. What is absent comes from the configuration or the environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// With Kerberos, the principal.
    pub user: Option<String>,
    pub keytab: Option<String>,
    pub ticket_cache: Option<String>,
}

impl Identity {
    pub fn has_credentials(&self) -> bool {
        self.keytab.is_some() || self.ticket_cache.is_some()
    }

    /// Falls back on the keytab that HBase's own client would use.
    pub(super) fn or_configured(&self, configuration: &Configuration) -> Result<Identity> {
        let keytab = configuration.get("hbase.client.keytab.file")?;
        if self.has_credentials() || keytab.is_none() {
            return Ok(self.clone());
        }
        let user = self.user.clone().or(configuration.get("hbase.client.keytab.principal")?);
        Ok(Identity { user, keytab, ticket_cache: None })
    }
}

impl Configuration {
    pub const TLS_ENABLED: &str = "hbase.client.netty.tls.enabled";

    /// An unknown method is an error, because taking it for `simple` would be a downgrade.
    pub fn asks_for_kerberos(&self, key: &str) -> Result<bool> {
        match self.get(key)?.map(|method| method.to_ascii_lowercase()).as_deref() {
            None | Some("simple") => Ok(false),
            Some("kerberos") => Ok(true),
            Some(other) => Err(usage!("{key} is {other:?}, but hferry knows only simple and kerberos")),
        }
    }

    pub fn is_true(&self, key: &str) -> Result<bool> {
        let value = self.get(key)?.unwrap_or("false".into());
        value.to_ascii_lowercase().parse().map_err(|_| usage!("{key} is {value:?}: write true or false"))
    }
}
