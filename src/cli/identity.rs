//! Who a job acts as, and how it finds hosts.

use anyhow::Result;
use clap::Args;

use crate::config::{Hosts, Redirect, Site};

#[derive(Args, Clone, Default)]
pub struct IdentityOptions {
    /// The user to act as; with Kerberos, the principal [default: $HADOOP_USER_NAME or the login name; with Kerberos,
    /// that of the ticket or keytab]
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Get Kerberos tickets with this keytab
    #[arg(long, value_name = "FILE")]
    keytab: Option<String>,
    /// Take Kerberos tickets from this cache [default: $KRB5CCNAME]
    #[arg(long, value_name = "CACHE", conflicts_with = "keytab")]
    ticket_cache: Option<String>,
    /// Reach a host at this address; both may have a port. Repeat it or use commas
    #[arg(long, value_name = "NAME=ADDRESS", value_delimiter = ',')]
    resolve: Vec<Redirect>,
}

/// The target's own, for a command with two clusters.
#[derive(Args, Default)]
#[command(next_help_heading = "Other cluster")]
pub struct OtherCluster {
    /// The cluster of the second table, if it is another
    #[arg(long, value_name = "ADDRESS")]
    pub to_cluster: Option<String>,
    /// Like --user. With this or the next two, the second table's side takes none of the first's identity
    #[arg(long, value_name = "NAME")]
    to_user: Option<String>,
    /// Like --keytab
    #[arg(long, value_name = "FILE")]
    to_keytab: Option<String>,
    /// Like --ticket-cache
    #[arg(long, value_name = "CACHE", conflicts_with = "to_keytab")]
    to_ticket_cache: Option<String>,
    /// Like --resolve, and in its place
    #[arg(long, value_name = "NAME=ADDRESS", value_delimiter = ',')]
    to_resolve: Vec<Redirect>,
}

impl IdentityOptions {
    pub fn site(&self, cluster: Option<&str>) -> Result<Site> {
        let site = self.inherited_by(cluster)?;
        if site.given.has_credentials() && !site.asks_for_kerberos()? {
            return Err(usage!(
                "a keytab or ticket cache is given for a cluster whose configuration does not ask for Kerberos: name \
                 the cluster by its configuration folder. For the target of a copy there is --to-keytab"
            ));
        }
        Ok(site)
    }

    fn inherited_by(&self, cluster: Option<&str>) -> Result<Site> {
        let mut site = Site::resolve(cluster, self.user.as_deref())?;
        (site.given.keytab, site.given.ticket_cache) = (self.keytab.clone(), self.ticket_cache.clone());
        Ok(Site { hosts: Hosts(self.resolve.clone()), ..site })
    }
}

impl OtherCluster {
    pub fn site(&self, first: &IdentityOptions, first_cluster: Option<&str>) -> Result<Site> {
        let cluster = self.to_cluster.as_deref().or(first_cluster);
        let resolve = if self.to_resolve.is_empty() { &first.resolve } else { &self.to_resolve }.clone();
        match (self.to_user.clone(), self.to_keytab.clone(), self.to_ticket_cache.clone()) {
            (None, None, None) => IdentityOptions { resolve, ..first.clone() }.inherited_by(cluster),
            (user, keytab, ticket_cache) => IdentityOptions { user, keytab, ticket_cache, resolve }.site(cluster),
        }
    }
}
