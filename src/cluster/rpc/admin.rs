//! Calls to the master.

use std::time::Duration;

use anyhow::{Context, Result};
use prost::Message;
use uuid::Uuid;

use super::connection::Service;
use super::{Client, proto};
use crate::cluster::exception::Exception;
use crate::cluster::retry::{Setback, SetbackKind};
use crate::cluster::{NamespaceState, TableState};
use crate::config::Address;
use crate::model::{FamilySchema, Key, Properties, Settings, TableName, TableSchema};
use crate::runtime::Stop;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

impl Client {
    /// One attempt.
    fn ask_master<R: Message + Default>(&self, method: &'static str, request: &impl Message) -> Result<R> {
        let reply = self.pool.ask(&self.master()?, Service::Master, method, request);
        reply.inspect_err(|error| {
            if Setback::kind_of(error).is_some() {
                *self.master.lock() = None;
            }
        })
    }

    fn master(&self) -> Result<Address> {
        let mut known = self.master.lock();
        let master = known.take().map_or_else(|| self.finder.master(&self.pool), Ok)?;
        Ok(known.insert(master).clone())
    }

    pub(super) fn call_master<R: Message + Default>(&self, method: &'static str, request: &impl Message) -> Result<R> {
        self.patience.retry(|| self.ask_master(method, request))
    }

    /// One attempt.
    pub(super) fn ask_table_state(&self, table: &TableName) -> Result<TableState> {
        const ENABLED: i32 = 0;
        const ENABLING: i32 = 3;
        match self.stored_table_state(table)?.map(|stored| stored.state) {
            None => Ok(TableState::Absent),
            Some(ENABLED) => Ok(TableState::Enabled),
            Some(ENABLING) => Err(Setback::error(SetbackKind::Again, format!("table {table} is being enabled"))),
            Some(_) => Ok(TableState::Disabled),
        }
    }

    fn stored_table_state(&self, table: &TableName) -> Result<Option<proto::TableState>> {
        if self.is_hbase_1.get().is_none() {
            let request = proto::TableRequest { table: table.into() };
            match self.ask_master::<proto::TableStateResponse>("GetTableState", &request) {
                Err(error) if Exception::is(&error, "TableNotFound") => return Ok(None),
                // HBase 2.2 says it like this.
                Err(error) if Exception::is(&error, "TableStateNotFound") => return Ok(None),
                Err(error) if Exception::is_unsupported(&error) => self.is_hbase_1.get_or_init(|| ()),
                reply => return Ok(Some(reply?.state)),
            };
        }
        let exists = table.is_meta() || self.has_regions(table)?;
        exists.then(|| Ok(self.finder.table_state(table)?.unwrap_or_default())).transpose()
    }

    pub(super) fn read_schema(&self, table: &TableName) -> Result<TableSchema> {
        let request = proto::TableRequest { table: table.into() };
        let reply: proto::TableDescriptors = self.call_master("GetTableDescriptors", &request)?;
        Ok(reply.schemas.into_iter().next().context("the master has no descriptor for it")?.into())
    }

    pub(super) fn read_namespace(&self, name: &str) -> Result<NamespaceState> {
        let request = proto::NamespaceRequest { name: name.into() };
        match self.call_master::<proto::NamespaceResponse>("GetNamespaceDescriptor", &request) {
            Ok(reply) => Ok(NamespaceState::Present(properties(reply.namespace.properties))),
            Err(error) if Exception::is(&error, "NamespaceNotFound") => Ok(NamespaceState::Absent),
            // A user who may use the tables of a namespace need not have the right to look at it.
            Err(error) if Exception::is(&error, "AccessDenied") => Ok(NamespaceState::Unknown),
            Err(error) => Err(error),
        }
    }

    pub(super) fn add_namespace(&self, name: &str, properties: &Properties) -> Result<bool> {
        if self.read_namespace(name)? != NamespaceState::Absent {
            return Ok(false);
        }
        let (nonce_group, nonce) = Uuid::new_v4().as_u64_pair();
        let namespace = proto::NamespaceDescriptor { name: name.into(), properties: entries(properties) };
        match self.run_procedure("CreateNamespace", &proto::CreateNamespaceRequest { namespace, nonce_group, nonce }) {
            Err(error) if Exception::is(&error, "NamespaceExist") => Ok(false),
            created => created.map(|()| true),
        }
    }

    pub(super) fn add_table(&self, table: &TableName, schema: &TableSchema, split_points: &[Key]) -> Result<()> {
        let family = |(name, family): (&Key, &FamilySchema)| {
            let (attributes, configuration) = pairs(&family.settings);
            proto::FamilySchema { name: name.to_vec(), attributes, configuration }
        };
        let (attributes, configuration) = pairs(&schema.settings);
        let families = schema.families.iter().map(family).collect();
        let schema = proto::TableSchema { table: table.into(), attributes, families, configuration };
        let split_points = split_points.iter().map(|key| key.to_vec()).collect();
        let (nonce_group, nonce) = Uuid::new_v4().as_u64_pair();
        self.run_procedure("CreateTable", &proto::CreateTableRequest { schema, split_points, nonce_group, nonce })?;
        // A master that has forgotten the procedure proves nothing about it.
        self.patience.retry(|| self.ask_table_state(table))?.require_enabled(table)
    }

    /// The request carries a nonce, so the master starts the procedure once however often it is sent.
    pub(super) fn run_procedure(&self, method: &'static str, request: &impl Message) -> Result<()> {
        self.await_procedure(self.call_master(method, request)?, self.patience.stop())
    }

    pub(super) fn await_procedure(&self, procedure: proto::Procedure, stop: &Stop) -> Result<()> {
        const RUNNING: i32 = 1;
        while procedure.id.is_some() {
            let result: proto::ProcedureResult = self.call_master("getProcedureResult", &procedure)?;
            if let Some(proto::ForeignException { generic }) = result.exception {
                return Err(Exception::new(&self.master()?, &generic.class, &generic.message).into());
            }
            if result.state != RUNNING {
                break;
            }
            stop.sleep(POLL_INTERVAL)?;
        }
        Ok(())
    }
}

fn pairs(settings: &Settings) -> (Vec<proto::BytesPair>, Vec<proto::NameStringPair>) {
    let attribute = |(name, value): (&Key, &Key)| proto::BytesPair { first: name.to_vec(), second: value.to_vec() };
    (settings.attributes.iter().map(attribute).collect(), entries(&settings.configuration))
}

fn properties(entries: Vec<proto::NameStringPair>) -> Properties {
    entries.into_iter().map(|pair| (pair.name, pair.value)).collect()
}

fn entries(properties: &Properties) -> Vec<proto::NameStringPair> {
    properties.iter().map(|(name, value)| proto::NameStringPair { name: name.clone(), value: value.clone() }).collect()
}
