//! Where a table's HFiles go, and how they are laid out.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::config::Site;
use crate::format::codec::Codec;
use crate::format::hfile::{HFile, Options, Written, family_folder};
use crate::model::{Batches, Escaped, Key, KeyRange, TableSchema};
use crate::runtime::{Notes, Resources};
use crate::storage::{Access, Location};

const DEFAULT_MAX_FILE_BYTES: u64 = 10 << 30;
/// The keys that take the place of a family's settings, as they do for the stock writer.
const OVERRIDES: [(&str, &str); 2] = [
    ("hbase.mapreduce.hfileoutputformat.compression", "COMPRESSION"),
    ("hbase.mapreduce.hfileoutputformat.datablock.encoding", "DATA_BLOCK_ENCODING"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// For the user to keep, and for any loader.
    Output,
    /// For the region servers to take.
    Staging,
}

/// The table that files are written for, and the job that writes them.
pub struct TableFacts<'a> {
    pub schema: &'a TableSchema,
    pub site: &'a Site,
    pub resources: &'a Resources,
    pub notes: &'a Notes,
}

pub struct Layout {
    pub folder: Location,
    purpose: Purpose,
    families: BTreeMap<Key, Options>,
    pub(super) max_file_bytes: u64,
    pub resources: Resources,
    pub(super) created: Mutex<Vec<Location>>,
}

impl Layout {
    /// Notes each setting of a family that the files do not follow.
    pub fn new(folder: Location, purpose: Purpose, table: &TableFacts) -> Result<Layout> {
        let TableFacts { schema, site, resources, notes } = table;
        let zstd = site.configuration.get("hbase.io.compress.zstd.codec")?.and_then(|class| Codec::from_class(&class));
        let zstd = zstd.filter(|codec| matches!(codec, Codec::Zstd | Codec::FramedZstd));
        let skips_minor_compactions =
            site.configuration.is_true("hbase.mapreduce.hfileoutputformat.compaction.exclude")?;
        let mut families = BTreeMap::new();
        for (name, family) in &schema.families {
            let mut family = family.clone();
            for (key, setting) in OVERRIDES {
                site.configuration.get(key)?.iter().for_each(|value| family.settings.set(setting, value));
            }
            let (options, departures) = Options::of(&family, zstd);
            departures.iter().for_each(|departure| notes.add(format!("family {name:?}: {departure}")));
            families.insert(name.clone(), Options { skips_minor_compactions, ..options });
        }
        let configured = site.configuration.get("hbase.hregion.max.filesize")?.and_then(|bytes| bytes.parse().ok());
        let limit = schema.settings.number("MAX_FILESIZE").or(configured).filter(|&bytes| bytes > 0);
        let max_file_bytes = limit.map_or(DEFAULT_MAX_FILE_BYTES, i64::unsigned_abs);
        Ok(Layout {
            folder,
            purpose,
            families,
            max_file_bytes,
            resources: (*resources).clone(),
            created: Mutex::default(),
        })
    }

    pub fn access(&self) -> Access {
        if self.purpose == Purpose::Staging { Access::Open } else { Access::Private }
    }

    pub fn options(&self, family: &[u8]) -> Result<Options> {
        self.families.get(family).copied().with_context(|| format!("the table has no family '{}'", Escaped(family)))
    }

    /// Makes the family's folder, and returns a name and a path in it that nothing else has.
    pub fn new_file(&self, family: &[u8]) -> Result<(String, Location)> {
        let folder = family_folder(&self.folder, &family.into())?;
        folder.create_folder(self.access())?;
        // The stock loader takes hexadecimal names for granted. But a store with the FILE tracker keeps such a name,
        // and so leaves the file without the sequence id that a new name would carry.
        let prefix = if self.purpose == Purpose::Staging { "hferry_" } else { "" };
        let name = format!("{prefix}{}", Uuid::new_v4().simple());
        let path = self.created.lock().push_mut(folder.join(&name)).clone();
        Ok((name, path))
    }

    pub fn path(&self, file: &Written) -> Result<Location> {
        file.path_in(&self.folder)
    }

    pub fn cells(&self, file: &Written) -> Result<Batches> {
        Ok(HFile::open(self.path(file)?.open()?)?.cells(&KeyRange::all()))
    }
}
