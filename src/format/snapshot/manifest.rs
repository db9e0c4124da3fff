//! The manifest of version 2: protobuf messages that list regions and files.

use anyhow::Result;
use md5::{Digest, Md5};
use prost::Message;

use super::{Listed, folders, parse};
use crate::format::proto::{self, RegionInfo};
use crate::model::{TableName, TableSchema};
use crate::storage::Location;

const MANIFEST: &str = "data.manifest";
/// The start key of the made-up region under which MOB files are listed.
pub const MOB_START: &[u8] = b".mob";

messages! {
    Manifest { 1 schema: Option<proto::TableSchema> [message, optional], 2 regions: Vec<Region> [message, repeated], }
    Region { 2 info: RegionInfo [message, required], 3 families: Vec<Family> [message, repeated], }
    Family { 1 name: Vec<u8> [bytes], 2 files: Vec<File> [message, repeated], }
    File {
        1 name: String [string],
        2 reference: Option<Reference> [message, optional],
        3 length: Option<u64> [uint64, optional],
    }
    Reference { 1 split_key: Vec<u8> [bytes], 2 is_bottom: bool [bool], }
}

pub(super) fn read(folder: &Location, table: &TableName) -> Result<(TableSchema, Vec<Listed>)> {
    let listed =
        |Region { info, families }| Listed { folder: region_folder(table, &info.start, info.id), info, families };
    let entries = folder.list()?;
    let pieces: Vec<_> = entries.iter().filter(|entry| entry.name.starts_with("region-manifest.")).collect();
    if pieces.is_empty() || entries.iter().any(|entry| entry.name == MANIFEST) {
        return parse(&folder.join(MANIFEST), |bytes| {
            let Manifest { schema, regions } = Manifest::decode(bytes).ok()?;
            Some((schema?.into(), regions.into_iter().map(listed).collect()))
        });
    }
    let regions = pieces.iter().map(|entry| parse(&folder.join(&entry.name), |bytes| Region::decode(bytes).ok()));
    Ok((folders::read_schema(folder)?, regions.map(|region| region.map(listed)).collect::<Result<_>>()?))
}

/// HBase calls this the region's encoded name.
pub fn region_folder(table: &TableName, start: &[u8], id: u64) -> String {
    let digest = Md5::digest([format!("{table},").as_bytes(), start, format!(",{id}").as_bytes()].concat());
    format!("{:032x}", u128::from_be_bytes(digest.into()))
}
