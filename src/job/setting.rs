//! A change to the schema of a table that a job creates.

use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::{Key, TableSchema};

const SWITCH: &[&str] = &["true", "false"];
const CODECS: &[&str] = &["NONE", "GZ", "SNAPPY", "LZ4", "ZSTD", "BZIP2", "LZO", "LZMA", "BROTLI"];

/// The attributes that HBase's descriptors name, with what each takes. HBase ignores a misspelt one.
const KNOWN: &[(&str, Takes)] = &[
    ("VERSIONS MIN_VERSIONS BLOCKSIZE REPLICATION_SCOPE DFS_REPLICATION MOB_THRESHOLD", Takes::Number),
    ("MAX_FILESIZE MEMSTORE_FLUSHSIZE REGION_REPLICATION PRIORITY", Takes::Number),
    ("NORMALIZER_TARGET_REGION_COUNT NORMALIZER_TARGET_REGION_SIZE_MB", Takes::Number),
    ("TTL", Takes::Seconds),
    ("IN_MEMORY BLOCKCACHE COMPRESS_TAGS IS_MOB NEW_VERSION_BEHAVIOR PREFETCH_BLOCKS_ON_OPEN", Takes::OneOf(SWITCH)),
    ("CACHE_DATA_ON_WRITE CACHE_INDEX_ON_WRITE CACHE_BLOOMS_ON_WRITE EVICT_BLOCKS_ON_CLOSE", Takes::OneOf(SWITCH)),
    ("COMPACTION_ENABLED SPLIT_ENABLED MERGE_ENABLED NORMALIZATION_ENABLED", Takes::OneOf(SWITCH)),
    ("READONLY REGION_MEMSTORE_REPLICATION", Takes::OneOf(SWITCH)),
    ("KEEP_DELETED_CELLS", Takes::OneOf(&["TRUE", "FALSE", "TTL"])),
    ("COMPRESSION COMPRESSION_COMPACT COMPRESSION_COMPACT_MAJOR COMPRESSION_COMPACT_MINOR", Takes::OneOf(CODECS)),
    ("DATA_BLOCK_ENCODING", Takes::OneOf(&["NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"])),
    ("BLOOMFILTER", Takes::OneOf(&["NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH"])),
    ("IN_MEMORY_COMPACTION", Takes::OneOf(&["NONE", "BASIC", "EAGER", "ADAPTIVE"])),
    ("DURABILITY", Takes::OneOf(&["USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL"])),
    ("ENCRYPTION STORAGE_POLICY MOB_COMPACT_PARTITION_POLICY INDEX_BLOCK_ENCODING", Takes::Text),
    ("SPLIT_POLICY FLUSH_POLICY ERASURE_CODING_POLICY OWNER", Takes::Text),
];

enum Takes {
    Number,
    Seconds,
    OneOf(&'static [&'static str]),
    Text,
}

/// `FAMILY:KEY=VALUE`. Without a family it is the table's; without a value the setting is removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    family: Key,
    name: String,
    value: String,
}

impl FromStr for Setting {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Setting> {
        let parts = text.split_once(':').and_then(|(family, rest)| Some((family, rest.split_once('=')?)));
        let (family, (name, value)) = parts.ok_or_else(|| usage!("write it as FAMILY:KEY=VALUE"))?;
        let (family, name, value) = (family.parse()?, name.trim(), value.trim());
        // Configuration keys and coprocessors are free text.
        if name.contains(['.', '$']) {
            return Ok(Setting { family, name: name.into(), value: value.into() });
        }
        let name = name.to_ascii_uppercase();
        let known = KNOWN.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
        let (_, takes) = known.ok_or_else(|| usage!("HBase has no setting {name:?}"))?;
        let value = if value.is_empty() { String::new() } else { takes.spell(&name, value)? };
        Ok(Setting { family, name, value })
    }
}

impl Takes {
    /// The value as HBase stores it.
    fn spell(&self, name: &str, value: &str) -> Result<String> {
        let refuse = |wanted: &str| usage!("{name} takes {wanted}, not {value:?}");
        match self {
            Takes::Text => Ok(value.into()),
            Takes::Number => value.parse::<u64>().map(|number| number.to_string()).map_err(|_| refuse("a number")),
            Takes::Seconds if value.eq_ignore_ascii_case("FOREVER") => Ok(i32::MAX.to_string()),
            Takes::Seconds => {
                let span = || i32::try_from(crate::model::parse_span(value)?.as_secs()).ok();
                let seconds = value.parse::<i32>().ok().or_else(span).filter(|seconds| *seconds > 0);
                seconds
                    .map(|seconds| seconds.to_string())
                    .ok_or_else(|| refuse("seconds, a span such as 30d, or FOREVER"))
            }
            Takes::OneOf(choices) => {
                let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value));
                choice.map(|&choice| choice.into()).ok_or_else(|| refuse(&choices.join(", ")))
            }
        }
    }
}

impl Setting {
    pub fn apply(&self, schema: &mut TableSchema) -> Result<()> {
        let settings = match schema.families.get_mut(&self.family) {
            Some(family) => &mut family.settings,
            None if self.family.is_empty() => &mut schema.settings,
            None => return Err(usage!("the new table has no family {:?}: check --set", self.family)),
        };
        settings.remove_matching(|name| name == self.name.as_bytes());
        if !self.value.is_empty() {
            settings.set(&self.name, &self.value);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(text: &str) -> String {
        text.parse::<Setting>().map_or_else(|error| error.to_string(), |set| format!("{}={}", set.name, set.value))
    }

    #[test]
    fn values_are_spelt_as_hbase_stores_them() {
        assert_eq!(spelt("f:ttl=forever"), "TTL=2147483647");
        assert_eq!(spelt("f:TTL = 2d"), "TTL=172800");
        assert_eq!(spelt("f:compression=snappy"), "COMPRESSION=SNAPPY");
        assert_eq!(spelt(":hbase.server.keyvalue.maxsize=0"), "hbase.server.keyvalue.maxsize=0");
    }

    #[test]
    fn a_slip_is_refused() {
        assert_eq!(spelt("f:VERSION=3"), "HBase has no setting \"VERSION\"");
        assert_eq!(spelt("f:VERSIONS=all"), "VERSIONS takes a number, not \"all\"");
        assert_eq!(spelt("VERSIONS=3"), "write it as FAMILY:KEY=VALUE");
    }
}
