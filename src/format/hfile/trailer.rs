//! The end of the file, which says where everything else is. It has no checksum.
//!
//! ```text
//! magic | delimited protobuf, or fixed fields before version 2.2 | padding | u8 minor version | u24 major version
//! ```

use anyhow::{Result, bail};
use prost::Message;

use super::input::Input;
use crate::storage::FileReader;

const MAGIC: &[u8] = b"TRABLK\"$";
const SIZE_V2: usize = 212;
const SIZE_V3: usize = 4096;

#[derive(Clone, PartialEq, Message)]
pub struct Fields {
    #[prost(uint64, required, tag = 1)]
    pub file_info_offset: u64,
    #[prost(uint64, required, tag = 2)]
    pub root_index_offset: u64,
    #[prost(uint64, required, tag = 3)]
    pub index_bytes: u64,
    #[prost(uint64, required, tag = 4)]
    pub uncompressed_bytes: u64,
    #[prost(uint32, required, tag = 5)]
    pub root_entries: u32,
    #[prost(uint32, required, tag = 6)]
    pub meta_entries: u32,
    #[prost(uint64, required, tag = 7)]
    pub cells: u64,
    #[prost(uint32, required, tag = 8)]
    pub index_levels: u32,
    #[prost(uint64, required, tag = 9)]
    pub first_data_offset: u64,
    #[prost(uint64, required, tag = 10)]
    pub last_data_offset: u64,
    #[prost(string, optional, tag = 11)]
    pub comparator: Option<String>,
    #[prost(uint32, optional, tag = 12)]
    pub compression: Option<u32>,
    #[prost(bytes = "vec", optional, tag = 13)]
    pub encryption_key: Option<Vec<u8>>,
}

impl Fields {
    pub fn to_trailer(&self) -> Vec<u8> {
        let mut trailer = [MAGIC, &self.encode_length_delimited_to_vec()].concat();
        trailer.resize(SIZE_V3 - 4, 0);
        trailer.extend([3, 0, 0, 3]);
        trailer
    }

    fn parse_fixed(mut input: Input) -> Option<Fields> {
        Some(Fields {
            file_info_offset: input.u64()?,
            root_index_offset: input.u64()?,
            root_entries: input.u32()?,
            index_bytes: input.u64()?,
            meta_entries: input.u32()?,
            uncompressed_bytes: input.u64()?,
            cells: input.u64()?,
            compression: Some(input.u32()?),
            index_levels: input.u32()?,
            first_data_offset: input.u64()?,
            last_data_offset: input.u64()?,
            comparator: Some(str::from_utf8(input.take(128)?).ok()?.trim_end_matches('\0').to_owned()),
            encryption_key: None,
        })
    }
}

pub struct Trailer {
    pub fields: Fields,
    /// Major and minor.
    pub version: (u8, u8),
    pub offset: u64,
}

impl Trailer {
    pub fn read(file: &FileReader) -> Result<Trailer> {
        let length = file.length().min(SIZE_V3 as u64);
        let tail = file.read_at(file.length() - length, length as usize)?;
        let missing = || damaged!("it does not end in an HFile's trailer, so it is cut short or is no HFile");
        let (version, size) = match tail.last_chunk() {
            Some([0, 0, 0, 1]) => {
                return Err(damaged!("it is of version 1: a major compaction in HBase 0.92 or 0.94 upgrades it"));
            }
            Some(&[minor, 0, 0, 2]) => ((2, minor), SIZE_V2),
            Some(&[minor, 0, 0, 3]) => ((3, minor), SIZE_V3),
            _ => return Err(missing()),
        };
        let start = tail.len().checked_sub(size).ok_or_else(missing)?;
        let body = tail[start..].strip_prefix(MAGIC).ok_or_else(missing)?;
        let fields = if version < (2, 2) {
            Fields::parse_fixed(Input(body))
        } else {
            Fields::decode_length_delimited(body).ok()
        };
        let offset = file.length() - size as u64;
        let fields = fields.filter(|fields| fields.root_index_offset < offset);
        let fields = fields.ok_or_else(|| damaged!("its trailer is damaged, or bytes are missing before it"))?;
        if fields.encryption_key.is_some() {
            bail!("it is encrypted, and only its cluster has the key: read the table through that cluster");
        }
        Ok(Trailer { fields, version, offset })
    }
}
