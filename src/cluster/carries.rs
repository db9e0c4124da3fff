//! What a way to a cluster can carry.

use crate::model::{Key, Settings, TableSchema, Unseen};

/// What HBase assumes of a setting that a descriptor lacks, so that leaving it out changes nothing.
const DEFAULTS: [(&str, &str); 6] = [
    ("BLOCKSIZE", "65536"),
    ("DATA_BLOCK_ENCODING INDEX_BLOCK_ENCODING", "NONE"),
    ("DURABILITY", "USE_DEFAULT"),
    ("MIN_VERSIONS REPLICATION_SCOPE DFS_REPLICATION", "0"),
    ("KEEP_DELETED_CELLS NEW_VERSION_BEHAVIOR IS_MOB IS_META READONLY PREFETCH_BLOCKS_ON_OPEN", "false"),
    ("CACHE_DATA_ON_WRITE CACHE_INDEX_ON_WRITE CACHE_BLOOMS_ON_WRITE EVICT_BLOCKS_ON_CLOSE", "false"),
];

#[derive(Clone, Copy)]
pub struct Carries {
    /// As a message names it.
    pub name: &'static str,
    /// Whether delete markers can be read and written.
    pub markers: bool,
    pub writes_tags: bool,
    pub split_points: bool,
    pub loads: bool,
    pub flushes: bool,
    /// Whether a write can ask for FSYNC_WAL.
    pub fsyncs: bool,
    pub has_cluster_id: bool,
    /// Whether a new table can be given a setting.
    pub creates: fn(&SchemaEntry) -> bool,
    /// What a reader is not shown.
    pub unseen: &'static [Unseen],
}

impl Carries {
    pub const ALL: Carries = Carries {
        name: "native RPC",
        markers: true,
        writes_tags: true,
        split_points: true,
        loads: true,
        flushes: true,
        fsyncs: true,
        has_cluster_id: true,
        creates: |_| true,
        unseen: &[],
    };

    /// What no gateway can do.
    pub(super) const GATEWAY: Carries =
        Carries { writes_tags: false, loads: false, flushes: false, unseen: &[Unseen::Tags], ..Carries::ALL };

    pub fn no_loads(&self) -> anyhow::Error {
        usage!("{} cannot bulk load: use native RPC, or import without --bulk", self.name)
    }

    /// The settings that a new table with this schema would lack.
    pub fn cannot_create(&self, schema: &TableSchema) -> Vec<SchemaEntry> {
        SchemaEntry::all(schema).filter(|entry| !(self.creates)(entry)).collect()
    }
}

/// One setting of a table or family.
pub struct SchemaEntry {
    /// Empty for the table's own.
    pub family: Key,
    pub name: Key,
    pub value: Key,
    pub is_configuration: bool,
}

impl SchemaEntry {
    /// Those that differ from HBase's defaults.
    pub(super) fn all(schema: &TableSchema) -> impl Iterator<Item = SchemaEntry> {
        let families = schema.families.iter().map(|(name, family)| (name.clone(), &family.settings));
        let owners = families.chain([(Key::default(), &schema.settings)]);
        owners.flat_map(|(family, settings)| Self::of(family, settings)).filter(|entry| !entry.is_default())
    }

    fn of(family: Key, settings: &Settings) -> impl Iterator<Item = SchemaEntry> {
        let attributes = settings.attributes.iter().map(|(name, value)| (name.clone(), value.clone(), false));
        let configuration =
            settings.configuration.iter().map(|(name, value)| ((**name).into(), (**value).into(), true));
        let entry = move |(name, value, is_configuration)| SchemaEntry {
            family: family.clone(),
            name,
            value,
            is_configuration,
        };
        attributes.chain(configuration).map(entry)
    }

    /// `names` are separated by spaces.
    pub(super) fn is_one_of(&self, names: &str) -> bool {
        names.split(' ').any(|name| name.as_bytes() == &*self.name)
    }

    /// HBase spells some values anew, and may keep a setting in the other of its two maps.
    pub(super) fn is_like(&self, other: &SchemaEntry) -> bool {
        (&self.family, &self.name) == (&other.family, &other.name) && self.value.eq_ignore_ascii_case(&other.value)
    }

    fn is_default(&self) -> bool {
        DEFAULTS.iter().any(|(names, value)| self.is_one_of(names) && self.value.eq_ignore_ascii_case(value.as_bytes()))
    }
}

/// As `--set` takes it.
impl std::fmt::Display for SchemaEntry {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}={}", self.family, self.name, self.value)
    }
}
