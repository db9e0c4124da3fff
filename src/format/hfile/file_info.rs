//! The named values that describe a file's cells.

use std::collections::BTreeMap;

use prost::Message;

use super::input::Input;
use crate::format::proto::MAGIC as PROTOBUF_MAGIC;
use crate::model::Key;

pub(super) const LAST_KEY: &str = "hfile.LASTKEY";
/// Cells have a tags length exactly when this is present.
pub(super) const MAX_TAGS_LENGTH: &str = "hfile.MAX_TAGS_LEN";
pub(super) const TAGS_COMPRESSED: &str = "hfile.TAGS_COMPRESSED";
pub(super) const ENCODING: &str = "DATA_BLOCK_ENCODING";
pub(super) const BLOOM_TYPE: &str = "BLOOM_FILTER_TYPE";
pub(super) const TIME_RANGE: &str = "TIMERANGE";

#[derive(Clone, PartialEq, Message)]
struct TimeRange {
    #[prost(int64, tag = 1)]
    from: i64,
    #[prost(int64, tag = 2)]
    to: i64,
}

#[derive(Clone, PartialEq, Message)]
struct Pairs {
    #[prost(message, repeated, tag = 1)]
    pairs: Vec<Pair>,
}

#[derive(Clone, PartialEq, Message)]
struct Pair {
    #[prost(bytes = "vec", required, tag = 1)]
    name: Vec<u8>,
    #[prost(bytes = "vec", required, tag = 2)]
    value: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct FileInfo(BTreeMap<Key, Vec<u8>>);

impl FileInfo {
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name.as_bytes()).map(Vec::as_slice)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value != [0])
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        Input(self.get(name)?).array().map(i64::from_be_bytes)
    }

    /// The lowest and the highest timestamp for which a server reads the file. It ignores bounds that make no sense.
    pub(super) fn timestamps(&self) -> Option<[i64; 2]> {
        let mut input = Input(self.get(TIME_RANGE)?);
        let [lowest, highest] = match input.0.strip_prefix(PROTOBUF_MAGIC) {
            Some(message) => TimeRange::decode(message).map(|range| [range.from, range.to]).ok()?,
            None => [input.array()?, input.array()?].map(i64::from_be_bytes),
        };
        (0..=highest).contains(&lowest).then_some([lowest, highest])
    }

    pub(super) fn set(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.0.insert(name.into(), value.as_ref().to_vec());
    }

    pub(super) fn into_block(self) -> Vec<u8> {
        let pairs = self.0.into_iter().map(|(name, value)| Pair { name: name.0, value }).collect();
        [PROTOBUF_MAGIC, &Pairs { pairs }.encode_length_delimited_to_vec()].concat()
    }

    pub(super) fn parse(block: &[u8]) -> Option<FileInfo> {
        if let Some(message) = block.strip_prefix(PROTOBUF_MAGIC) {
            let pairs = Pairs::decode_length_delimited(message).ok()?.pairs;
            return Some(FileInfo(pairs.into_iter().map(|pair| (Key(pair.name), pair.value)).collect()));
        }
        // Before HBase 0.96: a count, then each name, a byte for the value's class, and the value.
        let mut input = Input(block);
        let pairs = (0..input.u32()?).map(|_| {
            let (name, _class, value) = (input.counted()?, input.u8()?, input.counted()?);
            Some((name.into(), value.to_vec()))
        });
        pairs.collect::<Option<_>>().map(FileInfo)
    }
}
