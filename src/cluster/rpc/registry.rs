//! Finds the master, hbase:meta and the cluster id, through ZooKeeper or through HBase's own servers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use prost::Message;
use zookeeper_client as zk;

use super::connection::{Call, Service};
use super::pool::Pool;
use super::proto;
use crate::cluster::retry::{Setback, SetbackKind};
use crate::config::{Address, Hosts, Registry};
use crate::model::TableName;
use crate::runtime::{block_on, spawn};

/// A registry answers from memory, so silence means that this is no registry.
const TIMEOUT: Duration = Duration::from_secs(6);

/// Each method is one attempt.
pub struct Finder {
    registry: Registry,
    hosts: Hosts,
    session: Mutex<Option<zk::Client>>,
}

impl Finder {
    pub fn new(registry: Registry, hosts: Hosts) -> Finder {
        Finder { registry, hosts, session: Mutex::default() }
    }

    pub fn cluster_id(&self, pool: &Arc<Pool>) -> Result<uuid::Uuid> {
        let found: proto::ClusterId = self.find(pool, "hbaseid", "GetClusterId")?;
        found.id.parse().map_err(|_| self.absent("cluster id"))
    }

    pub fn master(&self, pool: &Arc<Pool>) -> Result<Address> {
        let found: proto::ServerHolder = self.find(pool, "master", "GetActiveMaster")?;
        found.server.and_then(proto::ServerName::address).ok_or_else(|| self.absent("active master"))
    }

    pub fn meta_server(&self, pool: &Arc<Pool>) -> Result<Address> {
        let server = match &self.registry {
            Registry::ZooKeeper { quorum, znode } => {
                self.read_znode::<proto::ServerHolder>(quorum, znode, "meta-region-server")?.server
            }
            Registry::Rpc(servers) => {
                let found: proto::MetaLocations = ask_any(pool, servers, "GetMetaRegionLocations")?;
                found.locations.into_iter().find(|at| at.region.replica == 0).and_then(|at| at.server)
            }
            Registry::Thrift(_) => None,
        };
        server.and_then(proto::ServerName::address).ok_or_else(|| self.absent("server for hbase:meta"))
    }

    /// HBase 1 keeps a table's state in a znode, which an enabled table may lack.
    pub fn table_state(&self, table: &TableName) -> Result<Option<proto::TableState>> {
        let Registry::ZooKeeper { quorum, znode } = &self.registry else { return Ok(None) };
        self.read_znode_if_present(quorum, znode, &format!("table/{table}"))
    }

    fn find<M>(&self, pool: &Arc<Pool>, child: &str, method: &'static str) -> Result<M>
    where
        M: Message + Default + 'static,
    {
        match &self.registry {
            Registry::ZooKeeper { quorum, znode } => self.read_znode(quorum, znode, child),
            Registry::Rpc(servers) => ask_any(pool, servers, method),
            Registry::Thrift(_) => Err(self.absent("servers")),
        }
    }

    fn absent(&self, what: &str) -> anyhow::Error {
        Setback::error(SetbackKind::Unreachable, format!("{} knows no {what}", self.registry))
    }

    fn read_znode<M: Message + Default>(&self, quorum: &[Address], parent: &str, child: &str) -> Result<M> {
        let absent = || self.absent(&format!("znode {}/{child}", parent.trim_end_matches('/')));
        self.read_znode_if_present(quorum, parent, child)?.ok_or_else(absent)
    }

    fn read_znode_if_present<M: Message + Default>(
        &self,
        quorum: &[Address],
        parent: &str,
        child: &str,
    ) -> Result<Option<M>> {
        let path = format!("{}/{child}", parent.trim_end_matches('/'));
        let reached = |server: &Address| self.hosts.redirect(server).as_ref().unwrap_or(server).to_string();
        let hosts = quorum.iter().map(reached).collect::<Vec<_>>().join(",");
        let mut session = self.session.lock();
        let read = async {
            let client = match session.take().filter(|client| !client.state().is_terminated()) {
                Some(client) => client,
                None => zk::Client::connector().with_fail_eagerly().connect(&hosts).await?,
            };
            session.insert(client).get_data(&path).await
        };
        let cause = match block_on(async { tokio::time::timeout(TIMEOUT, read).await }) {
            Ok(Ok((data, _))) => {
                return znode_message(&data).map(Some).ok_or_else(|| self.absent(&format!("valid {path}")));
            }
            Ok(Err(zk::Error::NoNode)) => return Ok(None),
            Ok(Err(zk::Error::NoAuth)) => return Err(anyhow!("ZooKeeper at {hosts} does not let us read {path}")),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".into(),
        };
        *session = None;
        Err(Setback::error(SetbackKind::Unreachable, format!("cannot reach ZooKeeper at {hosts}: {cause}")))
    }
}

/// The message may follow 0xFF, a length and the id of the process that wrote it.
fn znode_message<M: Message + Default>(data: &[u8]) -> Option<M> {
    let Some(rest) = data.strip_prefix(&[0xFF]) else { return proto::decode_with_magic(data) };
    let (length, rest) = rest.split_first_chunk()?;
    proto::decode_with_magic(rest.get(u32::from_be_bytes(*length) as usize..)?)
}

/// Asks all servers at once and takes the first answer, so that dead ones cost no time.
fn ask_any<M>(pool: &Arc<Pool>, servers: &[Address], method: &'static str) -> Result<M>
where
    M: Message + Default + 'static,
{
    let (sender, answers) = std::sync::mpsc::channel();
    for server in servers {
        let (pool, server, sender) = (pool.clone(), server.clone(), sender.clone());
        let call = Call { service: Service::ClientMeta, method, request: &[], cells: &[], timeout: TIMEOUT };
        drop(spawn(move || sender.send(pool.call::<M>(&server, &call)).is_ok()));
    }
    drop(sender);
    let mut failure = anyhow!("no server is listed");
    for answer in answers {
        match answer {
            Ok((found, _)) => return Ok(found),
            Err(error) => failure = error,
        }
    }
    Err(failure).context("cannot ask the RPC registry")
}
