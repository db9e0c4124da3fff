//! Hadoop configuration and cluster addresses.

mod address;
mod configuration;
mod gateways;
mod hosts;
mod identity;
mod overrides;
mod portable;
mod registry;
mod site;
mod xml;

pub use address::Address;
pub use configuration::Configuration;
pub use gateways::{GATEWAY_PROTECTION, GatewayKind, Gateways, Protocol, Transport};
pub use hosts::{Hosts, Redirect};
pub use identity::{HADOOP_AUTHENTICATION, HBASE_AUTHENTICATION, Identity};
pub use registry::Registry;
pub use site::Site;

/// An environment variable. An empty one counts as unset, as in Hadoop's scripts.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
