//! Snapshots: lists of a table's store files, kept in HBase's root directory.
//!
//! ```text
//! ROOT/.hbase-snapshot/NAME/.snapshotinfo, and a manifest
//! ROOT/[mobdir/|.tmp/|archive/]data/NAMESPACE/TABLE/REGION/FAMILY/FILE
//! ```

mod folders;
mod manifest;
mod store_file;
mod writable;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use prost::Message;
pub use store_file::{Place, StoreFile};
use uuid::Uuid;

use super::proto;
use crate::model::{Date, Key, KeyRange, TableName, TableSchema};
use crate::storage::Location;

const SNAPSHOTS: &str = ".hbase-snapshot";
/// Before HBase 0.96, which also had no namespaces.
const OLD_SNAPSHOTS: &str = ".snapshot";
const INFO: &str = ".snapshotinfo";
/// HBase itself reads no manifest over 64 MiB unless it is told to.
const MAX_MANIFEST_BYTES: u64 = 256 << 20;
const NAMES_SHOWN: usize = 10;

pub struct Snapshot {
    pub name: String,
    pub table: TableName,
    /// In epoch milliseconds.
    pub taken: i64,
    pub expires: Option<i64>,
    /// Whether it holds what was in the memstores.
    pub is_flushed: bool,
    /// Of the cluster whose root directory holds it, which need not be the one that took it.
    pub cluster_id: Option<Uuid>,
    pub schema: TableSchema,
    /// They chain through all keys.
    pub regions: Vec<Region>,
    /// Those that have files but are not in the schema: left over from a dropped family, or a damaged name.
    pub stray_families: BTreeSet<Key>,
    /// By family and name.
    mob_files: BTreeMap<(Key, String), StoreFile>,
    pub root: Location,
    has_old_layout: bool,
}

pub struct Region {
    pub range: KeyRange,
    pub files: Vec<StoreFile>,
    folder: String,
}

/// A region as a manifest of either version lists it.
struct Listed {
    info: proto::RegionInfo,
    folder: String,
    families: Vec<manifest::Family>,
}

impl Snapshot {
    /// Reads the description and the manifest, but no store file.
    pub fn read(root: &Location, name: &str) -> Result<Snapshot> {
        let folder = Snapshot::find(root, name)?;
        Snapshot::load(root, &folder).with_context(|| format!("cannot read the snapshot {folder}"))
    }

    fn find(root: &Location, name: &str) -> Result<Location> {
        if !name.starts_with(char::is_alphanumeric) && !name.starts_with('_') || name.contains('/') {
            return Err(usage!("{name:?} is no snapshot's name: give the name alone, and the place with --root-dir"));
        }
        for folder in [SNAPSHOTS, OLD_SNAPSHOTS].map(|folder| root.join(folder)) {
            if folder.join(name).stat()?.is_some() {
                return Ok(folder.join(name));
            } else if folder.stat()?.is_some() {
                let names = folder.list()?.into_iter().map(|entry| entry.name).filter(|name| !name.starts_with('.'));
                let names: Vec<_> = names.take(NAMES_SHOWN).collect();
                bail!("{root} has no snapshot {name:?}; among those that it has are {names:?}");
            }
        }
        bail!("{root} has no snapshot {name:?}, nor a folder {SNAPSHOTS}: --root-dir names the folder that holds it")
    }

    /// The root directory, if this is where a snapshot's folder would be.
    pub fn root_of(folder: &Location) -> Result<Option<Location>> {
        Ok(match folder.parent() {
            Some(all) if all.name() == SNAPSHOTS => all.parent(),
            // Some file servers use this name too.
            Some(all) if all.name() == OLD_SNAPSHOTS && folder.join(INFO).stat()?.is_some() => all.parent(),
            _ => None,
        })
    }

    fn load(root: &Location, folder: &Location) -> Result<Snapshot> {
        const SKIP_FLUSH: i32 = 2;
        let info: proto::SnapshotDescription = parse(&folder.join(INFO), |bytes| Message::decode(bytes).ok())?;
        let table = info.table.parse().map_err(|error| damaged!("its {INFO} is damaged: {error}"))?;
        let (schema, listed) = match info.version {
            None | Some(0) => folders::read(folder)?,
            Some(2) => manifest::read(folder, &table)?,
            Some(other) => bail!("its manifest has the unknown version {other}"),
        };
        let mut snapshot = Snapshot {
            name: folder.name().to_owned(),
            table,
            taken: info.created,
            expires: (info.created > 0 && info.ttl_seconds > 0)
                .then(|| info.created.saturating_add(info.ttl_seconds.saturating_mul(1000))),
            is_flushed: info.kind != Some(SKIP_FLUSH),
            cluster_id: cluster_id(root)?,
            schema,
            regions: Vec::new(),
            stray_families: BTreeSet::new(),
            mob_files: BTreeMap::new(),
            root: root.clone(),
            has_old_layout: folder.parent().is_some_and(|all| all.name() == OLD_SNAPSHOTS),
        };
        // A region that has split may be listed beside its daughters.
        let mut served = listed.into_iter().filter(|region| !region.info.split && region.info.replica == 0);
        served.try_for_each(|region| snapshot.add(region))?;
        snapshot.regions.sort_by(|a, b| a.range.start.cmp(&b.range.start));
        let chain = KeyRange::all().check_chain(snapshot.regions.iter().map(|region| &region.range));
        chain.map_err(|error| damaged!("its regions do not make a whole table: {error}"))?;
        Ok(snapshot)
    }

    fn add(&mut self, Listed { info, folder, families }: Listed) -> Result<()> {
        let (known, strays): (Vec<_>, Vec<_>) =
            families.into_iter().partition(|family| self.schema.families.contains_key(&family.name[..]));
        let mut files = Vec::new();
        for family in known {
            for file in family.files {
                files.push(StoreFile::listed(&self.table, &folder, &family.name, file)?);
            }
        }
        if info.id == 0 && info.start == manifest::MOB_START {
            self.mob_files.extend(files.into_iter().map(|file| ((file.family.clone(), file.target.clone()), file)));
        } else {
            let strays = strays.into_iter().filter(|family| !family.files.is_empty());
            self.stray_families.extend(strays.map(|family| Key(family.name)));
            self.regions.push(Region { range: KeyRange::new(Key(info.start), Key(info.end)), files, folder });
        }
        Ok(())
    }

    /// HBase may delete the files of an expired snapshot at any moment, and refuses to restore it.
    pub fn check_unexpired(&self, now: i64) -> Result<()> {
        match self.expires.filter(|expires| *expires < now) {
            Some(expired) => {
                bail!("snapshot {:?} expired at {}, when its TTL ran out: take a new one", self.name, Date(expired))
            }
            None => Ok(()),
        }
    }

    /// Whether one of its regions is still in the root directory. Nothing else tells the cluster's own snapshots from
    /// those that ExportSnapshot has brought there.
    pub fn has_live_region(&self) -> Result<bool> {
        let table = self.root.join(&format!("data/{}/{}", self.table.namespace(), self.table.qualifier()));
        let entries = table.list_if_present()?;
        let live: BTreeSet<_> = entries.into_iter().map(|entry| entry.name).collect();
        Ok(self.regions.iter().any(|region| live.contains(&region.folder)))
    }

    pub fn split_points(&self) -> Vec<Key> {
        KeyRange::split_points(&self.regions, |region| &region.range)
    }

    pub fn mob_files(&self) -> impl Iterator<Item = &StoreFile> {
        self.mob_files.values()
    }

    /// The file that a MOB reference names. `owner` is the table that wrote it, where the reference tells.
    pub fn mob_file(&self, family: &[u8], name: &str, owner: Option<TableName>) -> Result<StoreFile> {
        if let Some(listed) = self.mob_files.get(&(family.into(), name.to_owned())) {
            return Ok(listed.clone());
        }
        let owner = owner.as_ref().unwrap_or(&self.table);
        let file = manifest::File { name: name.to_owned(), ..Default::default() };
        StoreFile::listed(owner, &manifest::region_folder(owner, manifest::MOB_START, 0), family, file)
    }
}

/// The id of the cluster whose root directory this is.
pub fn cluster_id(root: &Location) -> Result<Option<Uuid>> {
    let file = root.join("hbase.id");
    let bytes = file.stat()?.map(|_| parse(&file, Some)).transpose()?;
    Ok(bytes.and_then(|bytes| proto::decode_with_magic::<proto::ClusterId>(&bytes)?.id.parse().ok()))
}

fn parse<T>(path: &Location, decode: impl FnOnce(Bytes) -> Option<T>) -> Result<T> {
    let file = path.open_if_present()?.ok_or_else(|| damaged!("{path} is missing"))?;
    anyhow::ensure!(file.length() <= MAX_MANIFEST_BYTES, "{path} is over the limit of {MAX_MANIFEST_BYTES} bytes");
    decode(file.read_at(0, file.length() as usize)?).ok_or_else(|| damaged!("{path} is damaged"))
}
