//! The protobuf messages that HBase both stores in files and sends in calls.

use prost::Message;

use crate::model::{self, Key, Settings};

pub const MAGIC: &[u8] = b"PBUF";

messages! {
    NameStringPair { 1 name: String [string, required], 2 value: String [string, required], }
    BytesPair { 1 first: Vec<u8> [bytes, required], 2 second: Vec<u8> [bytes, required], }
    TableName { 1 namespace: String [string, required], 2 qualifier: String [string, required], }
    RegionInfo {
        1 id: u64 [uint64],
        2 table: TableName [message, required],
        3 start: Vec<u8> [bytes],
        4 end: Vec<u8> [bytes],
        5 offline: bool [bool],
        6 split: bool [bool],
        7 replica: i32 [int32],
    }
    ClusterId { 1 id: String [string], }
    TableSchema {
        1 table: TableName [message, required],
        2 attributes: Vec<BytesPair> [message, repeated],
        3 families: Vec<FamilySchema> [message, repeated],
        4 configuration: Vec<NameStringPair> [message, repeated],
    }
    FamilySchema {
        1 name: Vec<u8> [bytes, required],
        2 attributes: Vec<BytesPair> [message, repeated],
        3 configuration: Vec<NameStringPair> [message, repeated],
    }
    SnapshotDescription {
        1 name: String [string, required],
        2 table: String [string],
        3 created: i64 [int64],
        4 kind: Option<i32> [int32, optional],
        5 version: Option<i32> [int32, optional],
        8 ttl_seconds: i64 [int64],
    }
}

impl From<&model::TableName> for TableName {
    fn from(table: &model::TableName) -> TableName {
        TableName { namespace: table.namespace().into(), qualifier: table.qualifier().into() }
    }
}

impl From<TableSchema> for model::TableSchema {
    fn from(schema: TableSchema) -> model::TableSchema {
        let family = |family: FamilySchema| {
            (Key(family.name), model::FamilySchema { settings: settings(family.attributes, family.configuration) })
        };
        let families = schema.families.into_iter().map(family).collect();
        model::TableSchema { settings: settings(schema.attributes, schema.configuration), families }
    }
}

fn settings(attributes: Vec<BytesPair>, configuration: Vec<NameStringPair>) -> Settings {
    Settings {
        attributes: attributes.into_iter().map(|pair| (Key(pair.first), Key(pair.second))).collect(),
        configuration: configuration.into_iter().map(|pair| (pair.name, pair.value)).collect(),
    }
}

/// Reads a message that HBase stored behind its magic.
pub fn decode_with_magic<M: Message + Default>(bytes: &[u8]) -> Option<M> {
    M::decode(bytes.strip_prefix(MAGIC)?).ok()
}
