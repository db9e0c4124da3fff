//! A site whose settings were changed on the command line, as Hadoop's tools allow.

use anyhow::{Context, Result};

use super::{Address, Configuration, Registry, Site};

impl Site {
    /// The change may name another cluster, or only another port or znode.
    pub fn reconfigured(&self, change: impl FnOnce(&mut Configuration) -> Result<()>) -> Result<Site> {
        let mut site = self.clone();
        let named = Registry::from_configuration(&site.configuration)?;
        if let Some(registry) = site.registry.as_ref().filter(|registry| named.as_ref() != Some(registry)) {
            name_in(&mut site.configuration, registry);
        }
        change(&mut site.configuration)?;
        site.registry = Registry::from_configuration(&site.configuration)?.or(site.registry);
        Ok(site)
    }

    /// Another cluster, reached with this one's settings.
    pub fn moved_to(&self, address: &str) -> Result<Site> {
        let registry = Registry::parse(address).with_context(|| format!("cannot use the address {address:?}"))?;
        let mut site = Site { registry: Some(registry), ..self.clone() };
        site.configuration.retain(|key| key != "hbase.rootdir");
        if let Some(Registry::Thrift(gateways)) = &mut site.registry {
            gateways.configure(&mut site.configuration)?;
        }
        Ok(site)
    }
}

/// Makes the configuration name this registry and no other.
fn name_in(configuration: &mut Configuration, registry: &Registry) {
    const NAMING: [&str; 5] = [
        "hbase.zookeeper.quorum",
        "hbase.client.zookeeper.",
        "hbase.client.bootstrap.servers",
        "hbase.client.registry.impl",
        "hbase.masters",
    ];
    configuration.retain(|key| !NAMING.iter().any(|naming| key.starts_with(naming)));
    let list = |addresses: &[Address], implied_port: &str| {
        let text = |address: &Address| address.to_string().trim_end_matches(implied_port).to_owned();
        addresses.iter().map(text).collect::<Vec<_>>().join(",")
    };
    if let Registry::ZooKeeper { quorum, znode } = registry {
        let port = quorum.last().map_or(0, |address| address.port);
        configuration.set("hbase.zookeeper.quorum", &list(quorum, &format!(":{port}")));
        configuration.set("hbase.zookeeper.property.clientPort", &port.to_string());
        configuration.set("zookeeper.znode.parent", znode);
    } else if let Registry::Rpc(servers) = registry {
        configuration.set("hbase.client.bootstrap.servers", &list(servers, ""));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_changes_one_part_of_an_address() {
        let mut home = Site::default();
        home.configuration.set("hbase.client.zookeeper.quorum", "home");
        let with = |address: &str, key: &str, value: &str| {
            let change = |configuration: &mut Configuration| {
                configuration.set(key, value);
                Ok(())
            };
            home.moved_to(address).unwrap().reconfigured(change).unwrap().registry.unwrap().to_string()
        };
        assert_eq!(with("a:1,[::1]:2:/x", "other", "1"), "a:1,[::1]:2:/x");
        assert_eq!(with("a,b:2:/x", "hbase.zookeeper.property.clientPort", "3"), "a:3,b:3:/x");
        assert_eq!(with("a:2:/x", "zookeeper.znode.parent", "/y"), "a:2:/y");
        assert_eq!(with("hbase+rpc://m:1", "other", "1"), "hbase+rpc://m:1");
        assert_eq!(with("hbase+rpc://m:1", "hbase.zookeeper.quorum", "z"), "z:2181:/hbase");
    }
}
