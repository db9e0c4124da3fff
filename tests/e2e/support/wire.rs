//! The few fields of HBase's RPC messages that the proxy looks at. Decoding drops all others.

use prost::Message;

#[derive(Message)]
pub struct ConnectionHeader {
    #[prost(message, optional, tag = 1)]
    pub user: Option<User>,
}

#[derive(Message)]
pub struct User {
    #[prost(string, tag = 1)]
    pub effective_user: String,
}

#[derive(Message)]
pub struct RequestHeader {
    #[prost(uint32, tag = 1)]
    pub call_id: u32,
    #[prost(string, tag = 3)]
    pub method: String,
}

#[derive(Message)]
pub struct ResponseHeader {
    #[prost(uint32, required, tag = 1)]
    pub call_id: u32,
}

#[derive(Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = 1)]
    pub region: Option<Region>,
    #[prost(message, optional, tag = 2)]
    pub scan: Option<Scan>,
    #[prost(uint64, optional, tag = 3)]
    pub scanner_id: Option<u64>,
    #[prost(bool, tag = 8)]
    pub heartbeats: bool,
}

impl ScanRequest {
    pub fn opens_meta(&self) -> bool {
        self.region.as_ref().is_some_and(|region| region.name.starts_with(b"hbase:meta,"))
    }
}

#[derive(Message)]
pub struct Region {
    #[prost(bytes, tag = 2)]
    pub name: Vec<u8>,
}

#[derive(Message)]
pub struct Scan {
    #[prost(bool, optional, tag = 8)]
    pub cache_blocks: Option<bool>,
}

#[derive(Message)]
pub struct ScanResponse {
    #[prost(uint64, optional, tag = 2)]
    pub scanner_id: Option<u64>,
}

#[derive(Message)]
pub struct BulkLoadRequest {
    #[prost(bytes, repeated, tag = 2)]
    pub files: Vec<Vec<u8>>,
    #[prost(bool, tag = 6)]
    pub copy: bool,
}
