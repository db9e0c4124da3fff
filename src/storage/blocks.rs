//! Where a file's blocks are, and how far they have come.
//!
//! The HDFS client keeps that to itself, so this takes a connection of its own to the active name node.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use hadoop_native::rpc::RpcConnection;
use parking_lot::Mutex;
use prost::Message;

use super::name_nodes::NameNodes;
use crate::runtime::block_on;

messages! {
    BlockQuery { 1 path: String [string, required], 2 offset: u64 [uint64, required], 3 length: u64 [uint64, required], }
    BlockReply { 1 file: LocatedBlocks [message, required], }
    LocatedBlocks {
        2 blocks: Vec<LocatedBlock> [message, repeated],
        3 is_under_construction: bool [bool],
        4 last: Option<LocatedBlock> [message, optional],
        5 is_last_complete: bool [bool],
    }
    LocatedBlock { 3 nodes: Vec<DatanodeInfo> [message, repeated], }
    DatanodeInfo { 1 id: DatanodeId [message, required], }
    DatanodeId { 1 ip: String [string], 2 host: String [string], 4 port: u32 [uint32], }
}

pub struct Blocks {
    name_nodes: Arc<NameNodes>,
    active: Mutex<Option<Arc<RpcConnection<()>>>>,
}

impl Blocks {
    pub fn new(name_nodes: Arc<NameNodes>) -> Blocks {
        Blocks { name_nodes, active: None.into() }
    }

    /// Those of a file's first `length` bytes, and its last.
    pub fn locate(&self, path: &str, length: u64) -> io::Result<LocatedBlocks> {
        let query = BlockQuery { path: path.to_owned(), offset: 0, length }.encode_length_delimited_to_vec();
        let ask = |connection: Arc<RpcConnection<()>>| {
            let reply = block_on(async { connection.call("getBlockLocations", &query).await });
            let file = BlockReply::decode_length_delimited(reply.map_err(io::Error::other)?)?.file;
            *self.active.lock() = Some(connection);
            Ok(file)
        };
        let last = self.active.lock().clone();
        let mut located = last.map_or(Err(ErrorKind::NotConnected.into()), ask);
        for address in &self.name_nodes.addresses {
            located = located.or_else(|_| ask(self.name_nodes.open(address)?.into()));
        }
        located
    }
}
