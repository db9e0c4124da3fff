//! What the two Thrift gateways share. A gateway is a Java client of the cluster, so it finds regions by itself.

mod connection;
mod dial;
mod http;
mod pool;
mod probe;
mod reader;
mod scan;
mod stream;
mod write;
mod writer;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
pub use connection::{Connection, Replies};
pub use dial::Dialer;
use parking_lot::Mutex;
pub use reader::{Reader, garbled};
use scan::GatewayScan;
pub use scan::{CELLS_PER_RESULT, Results, Scanner};
use uuid::Uuid;
pub use writer::Writer;
use xxhash_rust::xxh3::xxh3_128;

use super::region_names::RegionNames;
use super::retry::{Setback, SetbackKind};
use super::{
    Carries, Cluster, Denied, Guards, Load, NamespaceState, Patience, Region, RegionScan, Right, Scan, SchemaEntry,
    TableState, WriteOptions,
};
use crate::cluster::exception::Exception;
use crate::config::Gateways;
use crate::model::{Batch, Cell, Key, KeyRange, Properties, TableName, TableSchema, has_cells};

/// The scan attribute that asks for what is stored.
pub const RAW: [&[u8]; 2] = [b"_raw_", &[0xFF]];

/// The calls of one kind of gateway. Each method is one attempt.
pub trait Service: Send + Sync {
    fn carries(&self, is_framed: bool) -> Carries;

    fn table_state(&self, connection: &mut Connection, table: &TableName) -> Result<TableState>;

    fn schema(&self, connection: &mut Connection, table: &TableName) -> Result<TableSchema>;

    /// In any order, and perhaps with replicas.
    fn regions(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Region>>;

    fn namespace(&self, connection: &mut Connection, namespace: &str) -> Result<NamespaceState>;

    /// Only for one that was found absent.
    fn create_namespace(&self, connection: &mut Connection, namespace: &str, properties: &Properties) -> Result<()>;

    fn create_table(
        &self,
        connection: &mut Connection,
        table: &TableName,
        schema: &TableSchema,
        split_points: &[Key],
    ) -> Result<()>;

    /// A reversed scan goes from the end of its range, which it includes, and is read for one row only.
    fn open_scanner(
        &self,
        client: &Client,
        connection: &mut Connection,
        table: &TableName,
        scan: &Scan,
        reversed: bool,
    ) -> Result<Scanner>;

    /// Arranges cells into groups whose cells may share a call, in the order in which they are to be written.
    fn group<'a, 'b>(&self, cells: &'a mut [Cell<'b>]) -> Vec<&'a [Cell<'b>]>;

    /// The cells are of one group.
    fn write(
        &self,
        connection: &mut Connection,
        table: &TableName,
        cells: &[Cell],
        options: &WriteOptions,
    ) -> Result<()>;
}

/// Clones share the connections.
#[derive(Clone)]
pub struct Client {
    service: Arc<dyn Service>,
    pub pool: Arc<pool::Pool>,
    patience: Patience,
    carries: Arc<Mutex<Option<Carries>>>,
}

impl Client {
    pub fn new(service: impl Service + 'static, gateways: &Gateways, dialer: Dialer, patience: Patience) -> Client {
        let pool = Arc::new(pool::Pool::new(gateways.clone(), dialer));
        Client { service: Arc::new(service), pool, patience, carries: Arc::default() }
    }

    fn survey(&self) -> Result<Carries> {
        let mut known = self.carries.lock();
        let survey = || {
            let carries = self.service.carries(self.patience.retry(|| self.pool.survey())?);
            anyhow::Ok(Carries { has_cluster_id: self.pool.cluster_id().is_some(), ..carries })
        };
        let carries = known.map_or_else(survey, Ok)?;
        Ok(*known.insert(carries))
    }

    fn ask<T>(&self, mut call: impl FnMut(&mut Connection) -> Result<T>) -> Result<T> {
        self.survey()?;
        self.patience.retry(|| self.pool.with(&mut call))
    }

    fn list_regions(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Region>> {
        let broken =
            |flaw| Setback::error(SetbackKind::Unreachable, format!("the regions of {table} are amiss: {flaw}"));
        // The call fails like this while a region has no server.
        let mut regions = (self.service.regions(connection, table))
            .map_err(|error| if Exception::is(&error, connection::INTERNAL) { broken(error) } else { error })?;
        regions.sort_by(|a, b| a.range.start.cmp(&b.range.start));
        regions.dedup_by(|a, b| a.range == b.range);
        KeyRange::all().check_chain(regions.iter().map(|region| &region.range)).map_err(broken)?;
        Ok(regions)
    }

    /// A gateway may report success for a table that it has made otherwise than asked, so it is read back.
    fn add_table(&self, table: &TableName, schema: &TableSchema, split_points: &[Key]) -> Result<()> {
        // An attempt whose reply was lost may have worked, or may still be at work.
        self.ask(|connection| match self.service.table_state(connection, table)? {
            TableState::Absent => self.service.create_table(connection, table, schema, split_points),
            TableState::Disabled => Err(Setback::error(SetbackKind::Again, format!("{table} is being created"))),
            TableState::Enabled => Ok(()),
        })?;
        let (made, regions) = (self.schema(table)?, self.regions(table)?);
        let found: Vec<_> = SchemaEntry::all(&made).collect();
        let is_found = |wanted: &SchemaEntry| found.iter().any(|entry| entry.is_like(wanted));
        let flaw = match SchemaEntry::all(schema).find(|wanted| !is_found(wanted)) {
            _ if !made.families.keys().eq(schema.families.keys()) => "other families".into(),
            _ if KeyRange::split_points(&regions, |region| &region.range) != split_points => "other regions".into(),
            Some(lacking) => format!("no {lacking}"),
            None => return Ok(()),
        };
        bail!("the gateway reported success, but the table has {flaw}: drop it, and create it in the HBase shell")
    }
}

impl Cluster for Client {
    fn patience(&self) -> &Patience {
        &self.patience
    }

    fn carries(&self) -> Result<Carries> {
        self.survey()
    }

    fn id(&self) -> Result<Uuid> {
        self.survey()?;
        self.pool.cluster_id().map_or_else(|| stand_in_id(Arc::new(self.clone())), Ok)
    }

    /// A gateway cannot be asked, but each of the two coprocessors makes a table of its own.
    fn guards(&self) -> Result<Guards> {
        let has = |name| anyhow::Ok(self.table_state(&TableName::new("hbase", name)?)? == TableState::Enabled);
        Ok(Guards { rights: has("acl")?, labels: has("labels")? })
    }

    /// A gateway cannot be asked, but HBase refuses a scan of one column to a user with no right to it, and checks that
    /// before it looks for the family. So a column that does not exist stands for its family, and such a family for the
    /// table. A scan that is let through proves nothing, since without `early_out` no right is needed.
    fn may_read(&self, table: &TableName, families: &[Key]) -> Result<Option<bool>> {
        const ABSENT: &str = "hferry-checks-rights";
        let (row, absent) = (Key(vec![0]), families.is_empty().then(|| Key::from(ABSENT)));
        for family in families.iter().cloned().chain(absent) {
            let column = Key([&family, &b":"[..], ABSENT.as_bytes()].concat());
            let scan = Scan { families: vec![column], ..Scan::newest(KeyRange::through(&row, &row)) };
            match has_cells(super::scan(Arc::new(self.clone()), table.clone(), scan)) {
                Err(error) if error.is::<Denied>() => {
                    // Only the refusal tells as which user the gateway acts.
                    tracing::warn!("{error:#}");
                    return Ok(Some(false));
                }
                Err(error) if !Exception::is(&error, "NoSuchColumnFamily") => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    fn table_state(&self, table: &TableName) -> Result<TableState> {
        self.ask(|connection| self.service.table_state(connection, table))
    }

    fn schema(&self, table: &TableName) -> Result<TableSchema> {
        let schema = self.ask(|connection| self.service.schema(connection, table));
        schema.with_context(|| format!("cannot read the schema of {table}"))
    }

    fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        self.ask(|connection| self.list_regions(connection, table))
    }

    /// The gateway's own lists leave out the tables that its user may not look at.
    fn tables(&self, namespace: &str) -> Result<Vec<TableName>> {
        let mut names = RegionNames::new(namespace);
        for batch in super::scan(Arc::new(self.clone()), TableName::meta(), Scan::newest(names.range())) {
            batch?.iter().filter(|cell| cell.key().qualifier() == b"regioninfo").for_each(|cell| names.add(cell.row()));
        }
        names.tables()
    }

    fn namespace(&self, namespace: &str) -> Result<NamespaceState> {
        let state = self.ask(|connection| self.service.namespace(connection, namespace));
        state.with_context(|| format!("cannot look at the namespace {namespace}"))
    }

    fn create_namespace(&self, namespace: &str, properties: &Properties) -> Result<bool> {
        if self.namespace(namespace)? != NamespaceState::Absent {
            return Ok(false);
        }
        match self.ask(|connection| self.service.create_namespace(connection, namespace, properties)) {
            // Another table of the job was quicker, or an attempt whose reply was lost.
            Err(_) if self.namespace(namespace)? != NamespaceState::Absent => Ok(false),
            created => created.map(|()| true).with_context(|| format!("cannot create the namespace {namespace}")),
        }
    }

    fn create_table(&self, table: &TableName, schema: &TableSchema, split_points: &[Key]) -> Result<()> {
        self.add_table(table, schema, split_points).with_context(|| format!("cannot create the table {table}"))
    }

    fn open_scan(self: Arc<Self>, table: &TableName, scan: &Scan) -> Result<Box<dyn RegionScan>> {
        Ok(Box::new(GatewayScan::open(Arc::unwrap_or_clone(self), table, scan, false)?))
    }

    fn last_row(&self, table: &TableName, range: &KeyRange) -> Option<Key> {
        let scan = GatewayScan::open(self.clone(), table, &Scan::newest(range.clone()), true);
        scan.and_then(GatewayScan::first_row).ok().flatten()
    }

    fn write(&self, table: &TableName, cells: &Batch, options: &WriteOptions) -> Result<()> {
        write::write(self, table, cells, options).with_context(|| format!("cannot write to {table}"))
    }

    fn flush(&self, _: &TableName, _: &KeyRange) -> Result<()> {
        bail!("a Thrift gateway cannot flush a table")
    }

    /// A gateway cannot be asked what its user may do.
    fn check_right(&self, _: Right, _: &TableName, _: &[Key]) -> Result<()> {
        Ok(())
    }

    fn prepare_load(&self, _: &TableName) -> Result<String> {
        Err(self.survey()?.no_loads())
    }

    fn clean_up_load(&self, _: &TableName, _: &str) -> Result<()> {
        Err(self.survey()?.no_loads())
    }

    fn load(&self, _: &TableName, _: &Load) -> Result<bool> {
        Err(self.survey()?.no_loads())
    }

    fn check_load_access(&self, _: &TableName, _: &Load) -> Result<()> {
        Err(self.survey()?.no_loads())
    }
}

/// What stands for a cluster's id where a gateway is too old to tell it. It is the same by every way to the cluster:
/// the name of the region of hbase:namespace, which holds the moment at which the cluster was made.
pub fn stand_in_id(cluster: Arc<dyn Cluster>) -> Result<Uuid> {
    let range = KeyRange::new("hbase:namespace,,", "hbase:namespace,,:");
    for batch in super::scan(cluster, TableName::meta(), Scan::newest(range)) {
        if let Some(cell) = batch?.first() {
            return Ok(Uuid::from_u128(xxh3_128(cell.row())));
        }
    }
    // From HBase 3 on there is no such table, but every gateway tells the id.
    Ok(Uuid::nil())
}

/// Each run of neighbouring cells of one row.
pub fn rows<'a, 'b>(cells: &'a [Cell<'b>]) -> impl Iterator<Item = &'a [Cell<'b>]> + Clone {
    cells.chunk_by(|a, b| a.row() == b.row())
}
