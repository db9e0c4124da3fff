//! Reads hbase:meta, and remembers where regions are.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::connection::Service;
use super::scan::Cursor;
use super::{Client, proto};
use crate::cluster::Region;
use crate::cluster::region_names::RegionNames;
use crate::cluster::retry::{Setback, SetbackKind};
use crate::config::Address;
use crate::model::{Batch, Key, KeyRange, MAX_ROW_BYTES, TableName};
use crate::runtime::spawn;

const META_REGION: &[u8] = b"hbase:meta,,1";
/// Above every region id, which is a time in milliseconds.
const LAST_REGION_ID: &[u8] = b",99999999999999";
const REGIONS_PER_REPLY: u32 = 2000;

/// A region and the server that has it.
#[derive(Debug, PartialEq)]
pub struct Located {
    pub name: Key,
    pub range: KeyRange,
    pub server: Address,
}

/// Regions by table and start key. An entry is trusted until a server contradicts it.
#[derive(Default)]
pub struct Locations(Mutex<HashMap<TableName, BTreeMap<Key, Arc<Located>>>>);

impl Locations {
    fn find(&self, table: &TableName, row: &[u8]) -> Option<Arc<Located>> {
        let tables = self.0.lock();
        let (_, region) = tables.get(table)?.range::<[u8], _>((Bound::Unbounded, Bound::Included(row))).next_back()?;
        region.range.contains(row).then(|| region.clone())
    }

    fn remember(&self, table: &TableName, region: Located) -> Arc<Located> {
        let region = Arc::new(region);
        self.0.lock().entry(table.clone()).or_default().insert(region.range.start.clone(), region.clone());
        region
    }

    /// Passes on the outcome of a call to a region, and forgets the region if it may be elsewhere.
    pub fn judge<T>(&self, table: &TableName, region: &Located, outcome: Result<T>) -> Result<T> {
        if let Err(error) = &outcome
            && let Some(SetbackKind::Moved | SetbackKind::Unreachable | SetbackKind::Unexplained) =
                Setback::kind_of(error)
            && let Some(regions) = self.0.lock().get_mut(table)
        {
            regions.remove(&region.range.start);
        }
        outcome
    }
}

/// One row of hbase:meta.
#[derive(Default)]
struct MetaRow {
    name: Key,
    info: Option<proto::RegionInfo>,
    server: Option<Address>,
    closed: bool,
}

impl MetaRow {
    /// `None` for another table's region, and for a split parent, which overlaps its daughters.
    fn region(&self, table: &TableName) -> Option<Region> {
        let info = self.info.as_ref().filter(|info| info.table == table.into() && !info.split && info.replica == 0)?;
        let server = self.server.clone().filter(|_| !info.offline && !self.closed);
        Some(Region { range: KeyRange::new(&info.start[..], &info.end[..]), server, bytes: 0 })
    }
}

/// Each method is one attempt.
impl Client {
    pub(super) fn locate(&self, table: &TableName, row: &[u8]) -> Result<Arc<Located>> {
        if let Some(region) = self.locations.find(table, row) {
            return Ok(region);
        }
        if table.is_meta() {
            let server = self.finder.meta_server(&self.pool)?;
            return Ok(self
                .locations
                .remember(table, Located { name: META_REGION.into(), range: KeyRange::all(), server }));
        }
        // Region names are row keys too, so no start key is as long as what is left of the row here.
        let prefix = format!("{table},");
        let row_start = &row[..row.len().min(MAX_ROW_BYTES.saturating_sub(prefix.len() + LAST_REGION_ID.len()))];
        let start = [prefix.as_bytes(), row_start, LAST_REGION_ID].concat();
        let scan = proto::Scan { start, stop: format!("{table},,").into(), reversed: true, ..Default::default() };
        let mut holder = None;
        self.read_meta(scan, 1, |found| {
            holder = found.region(table).map(|region| (found.name, region));
            holder.is_none()
        })?;
        if let Some((name, Region { range, server: Some(server), .. })) = holder
            && range.contains(row)
        {
            return Ok(self.locations.remember(table, Located { name, range, server }));
        }
        // A master that is away too must not end the wait.
        if let Ok(state) = self.ask_table_state(table) {
            state.require_enabled(table)?;
        }
        Err(Setback::error(SetbackKind::Moved, format!("no server has the region of row {:?}", Key::from(row))))
    }

    pub(super) fn list_regions(&self, table: &TableName) -> Result<Vec<Region>> {
        if table.is_meta() {
            let server = Some(self.locate(table, &[])?.server.clone());
            return Ok(vec![Region { range: KeyRange::all(), server, bytes: 0 }]);
        }
        let mut named = Vec::new();
        self.read_meta(rows_of(table), REGIONS_PER_REPLY, |row| {
            let region = row.region(table);
            if let Some(Region { range, server: Some(server), .. }) = region.clone() {
                self.locations.remember(table, Located { name: row.name.clone(), range, server });
            }
            named.extend(region.map(|region| (row.name, region)));
            true
        })?;
        let sizes = self.region_sizes(table, named.iter().filter_map(|(_, region)| region.server.clone()).collect())?;
        let sized = |(name, region)| Region { bytes: sizes.get(&name).copied().unwrap_or(0), ..region };
        let mut regions: Vec<_> = named.into_iter().map(sized).collect();
        regions.sort_by(|a, b| a.range.start.cmp(&b.range.start));
        // A scan of meta can overlap a split or merge, so a broken chain is read again before it is believed.
        KeyRange::all().check_chain(regions.iter().map(|region| &region.range)).map_err(|flaw| {
            Setback::error(SetbackKind::Unreachable, format!("hbase:meta is broken for table {table}: {flaw}"))
        })?;
        Ok(regions)
    }

    /// The master's own list would silently leave out the tables that the user may not read.
    pub(super) fn list_tables(&self, namespace: &str) -> Result<Vec<TableName>> {
        let mut names = RegionNames::new(namespace);
        let KeyRange { start, end } = names.range();
        self.read_meta(proto::Scan { start: start.0, stop: end.0, ..Default::default() }, REGIONS_PER_REPLY, |row| {
            row.info.inspect(|_| names.add(&row.name));
            true
        })?;
        names.tables()
    }

    pub(super) fn has_regions(&self, table: &TableName) -> Result<bool> {
        let mut found = false;
        self.read_meta(rows_of(table), 1, |row| {
            found = row.region(table).is_some();
            !found
        })?;
        Ok(found)
    }

    /// Asks all servers at once, which also shows that they can be reached. Sizes are for administrators only.
    fn region_sizes(&self, table: &TableName, servers: HashSet<Address>) -> Result<HashMap<Key, u64>> {
        let ask = |server| {
            let (pool, request) = (self.pool.clone(), proto::TableRequest { table: table.into() });
            spawn(move || pool.ask::<proto::RegionLoads>(&server, Service::Admin, "GetRegionLoad", &request))
        };
        let mut sizes = HashMap::new();
        for reply in servers.into_iter().map(ask).collect::<Vec<_>>() {
            let loads = match reply.join() {
                Err(error)
                    if matches!(Setback::kind_of(&error), Some(SetbackKind::Unreachable | SetbackKind::Refused)) =>
                {
                    return Err(error);
                }
                reply => reply.unwrap_or_default().loads,
            };
            let bytes = |load: &proto::RegionLoad| (u64::from(load.stored_mib) + u64::from(load.memstore_mib)) << 20;
            sizes.extend(loads.iter().map(|load| (Key::from(&load.region.name[..]), bytes(load))));
        }
        Ok(sizes)
    }

    /// Hands each row to `wants_more` until that returns false.
    fn read_meta(&self, scan: proto::Scan, rows: u32, mut wants_more: impl FnMut(MetaRow) -> bool) -> Result<()> {
        let meta = TableName::meta();
        let families = vec![proto::Column { family: b"info".into() }];
        let scan = proto::Scan { families, versions: 1, cache_blocks: true, ..scan };
        let mut cursor = Cursor::new(self.pool.clone(), self.locate(&meta, &[])?, scan, rows, false);
        loop {
            let page = cursor.next_page();
            let page = self.locations.judge(&meta, &cursor.region, page).context("cannot read hbase:meta")?;
            if !meta_rows(&page.cells).into_iter().all(&mut wants_more) || page.region_end.is_some() {
                return Ok(());
            }
        }
    }
}

fn rows_of(table: &TableName) -> proto::Scan {
    proto::Scan { start: format!("{table},,").into(), stop: format!("{table} ,,").into(), ..Default::default() }
}

fn meta_rows(cells: &Batch) -> Vec<MetaRow> {
    let cells: Vec<_> = cells.iter().collect();
    let rows = cells.chunk_by(|a, b| a.row() == b.row()).map(|cells| {
        let value = |name: &[u8]| cells.iter().find(|cell| cell.key().qualifier() == name).map(|cell| cell.value());
        MetaRow {
            name: cells[0].row().into(),
            info: value(b"regioninfo").and_then(proto::decode_with_magic),
            server: value(b"server").and_then(|text| str::from_utf8(text).ok()?.parse().ok()),
            closed: value(b"state") == Some(b"CLOSED"),
        }
    });
    rows.collect()
}
