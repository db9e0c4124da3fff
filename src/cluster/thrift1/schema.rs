//! The six settings of a family that Thrift1 knows.

use hbase_thrift::hbase::ColumnDescriptor;

use crate::cluster::SchemaEntry;
use crate::model::{FamilySchema, Key};

pub fn can_create(entry: &SchemaEntry) -> bool {
    !entry.family.is_empty() && entry.is_one_of("VERSIONS COMPRESSION IN_MEMORY BLOOMFILTER BLOCKCACHE TTL")
}

pub fn family(descriptor: ColumnDescriptor) -> (Key, FamilySchema) {
    let mut name = descriptor.name.unwrap_or_default();
    name.pop_if(|last| *last == b':');
    let settings = [
        ("VERSIONS", descriptor.max_versions.map(|count| count.to_string())),
        ("COMPRESSION", descriptor.compression),
        ("IN_MEMORY", descriptor.in_memory.map(|is_on| is_on.to_string())),
        ("BLOOMFILTER", descriptor.bloom_filter_type),
        ("BLOCKCACHE", descriptor.block_cache_enabled.map(|is_on| is_on.to_string())),
        ("TTL", descriptor.time_to_live.map(|seconds| seconds.to_string())),
    ];
    let mut family = FamilySchema::default();
    for (setting, value) in settings {
        value.inspect(|value| family.settings.set(setting, value));
    }
    (Key(name), family)
}

/// Every field is given, because Thrift1's defaults are not HBase's.
pub fn descriptor(name: &Key, family: &FamilySchema) -> ColumnDescriptor {
    let (settings, retention) = (&family.settings, family.retention());
    let word = |setting, default| Some(settings.get(setting).unwrap_or(default).to_ascii_uppercase());
    ColumnDescriptor {
        name: Some(name.to_vec()),
        max_versions: Some(retention.versions as i32),
        compression: word("COMPRESSION", "NONE"),
        in_memory: Some(settings.is("IN_MEMORY", "true")),
        bloom_filter_type: word("BLOOMFILTER", "ROW"),
        bloom_filter_vector_size: None,
        bloom_filter_nb_hashes: None,
        block_cache_enabled: Some(!settings.is("BLOCKCACHE", "false")),
        time_to_live: Some(retention.ttl_millis.map_or(i32::MAX, |millis| (millis / 1000) as i32)),
    }
}
