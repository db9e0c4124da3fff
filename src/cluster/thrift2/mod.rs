//! The Thrift2 gateway, from HBase 2.2 on. The numbers are the ids of the fields in its messages.

mod scan;
mod schema;
mod write;

use anyhow::Result;
use thrift::protocol::{TInputProtocol, TType};

use super::gateway::{Client, Connection, Replies, Scanner, Service, Writer};
use super::{Carries, NamespaceState, Region, Scan, TableState, WriteOptions};
use crate::cluster::exception::Exception;
use crate::config::{Address, Transport};
use crate::model::{Cell, Key, KeyRange, Properties, TableName, TableSchema};

pub struct Thrift2;

/// A table's name in its two parts, as the first field.
fn name(table: &TableName) -> impl Fn(&mut Writer) -> thrift::Result<()> {
    |call| {
        call.nested(1, |name| {
            name.bytes(1, table.namespace().as_bytes())?;
            name.bytes(2, table.qualifier().as_bytes())
        })
    }
}

impl Service for Thrift2 {
    fn carries(&self, is_framed: bool) -> Carries {
        let unframed = Carries { name: "a Thrift2 gateway", ..Carries::GATEWAY };
        // A framed gateway takes its whole frame for each split point and attribute.
        let framed = Carries {
            name: "a framed Thrift2 gateway",
            split_points: false,
            creates: schema::has_own_field,
            ..unframed
        };
        if is_framed { framed } else { unframed }
    }

    fn table_state(&self, connection: &mut Connection, table: &TableName) -> Result<TableState> {
        let mut ask = |method| connection.call(method, name(table), TType::Bool, |reply| reply.read_bool());
        Ok(match ask("tableExists")? {
            false => TableState::Absent,
            true if ask("isTableEnabled")? => TableState::Enabled,
            true => TableState::Disabled,
        })
    }

    fn schema(&self, connection: &mut Connection, table: &TableName) -> Result<TableSchema> {
        connection.call("getTableDescriptor", name(table), TType::Struct, schema::read)
    }

    fn regions(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Region>> {
        let arguments = |call: &mut Writer| call.bytes(1, table.to_string().as_bytes());
        connection.call("getAllRegionLocations", arguments, TType::List, |reply| reply.list(TType::Struct, read_region))
    }

    fn namespace(&self, connection: &mut Connection, namespace: &str) -> Result<NamespaceState> {
        let arguments = |call: &mut Writer| call.bytes(1, namespace.as_bytes());
        let properties = |reply: &mut Replies| reply.one_field((2, TType::Map), schema::read_properties);
        match connection.call("getNamespaceDescriptor", arguments, TType::Struct, properties) {
            Ok(properties) => Ok(NamespaceState::Present(properties)),
            // A user who may use the tables of a namespace need not have the right to look at it.
            Err(error) if Exception::is(&error, "AccessDenied") => Ok(NamespaceState::Unknown),
            Err(error) if Exception::is(&error, "NamespaceNotFound") => Ok(NamespaceState::Absent),
            Err(error) => Err(error),
        }
    }

    fn create_namespace(&self, connection: &mut Connection, namespace: &str, properties: &Properties) -> Result<()> {
        let descriptor =
            |it: &mut Writer| it.bytes(1, namespace.as_bytes()).and(it.map(2, schema::entries(properties)));
        connection.command("createNamespace", |call| call.nested(1, descriptor))
    }

    fn create_table(
        &self,
        connection: &mut Connection,
        table: &TableName,
        schema: &TableSchema,
        split_points: &[Key],
    ) -> Result<()> {
        let is_framed = connection.wire.0 == Transport::Framed;
        connection.command("createTable", |call| {
            call.nested(1, |descriptor| name(table)(descriptor).and(schema::write(descriptor, schema, is_framed)))?;
            call.list(2, TType::String, split_points.iter(), |call, key| call.out.write_bytes(key))
        })
    }

    fn open_scanner(
        &self,
        _: &Client,
        connection: &mut Connection,
        table: &TableName,
        scan: &Scan,
        reversed: bool,
    ) -> Result<Scanner> {
        scan::open(connection, table, scan, reversed)
    }

    /// Markers go by a call of their own, and must land before the cells that they hide.
    fn group<'a, 'b>(&self, cells: &'a mut [Cell<'b>]) -> Vec<&'a [Cell<'b>]> {
        cells.sort_by_key(|cell| !cell.is_marker());
        cells.chunk_by(|a, b| a.is_marker() == b.is_marker()).collect()
    }

    fn write(
        &self,
        connection: &mut Connection,
        table: &TableName,
        cells: &[Cell],
        options: &WriteOptions,
    ) -> Result<()> {
        write::write(connection, table, cells, options)
    }
}

fn read_region(reply: &mut Replies) -> thrift::Result<Region> {
    let (mut range, mut server) = (KeyRange::all(), Address { host: String::new(), port: 0 });
    reply.fields(|reply, (part, kind)| {
        if kind == TType::Struct {
            reply.fields(|reply, field| {
                match (part, field) {
                    (1, (1, TType::String)) => server.host = reply.read_string()?,
                    (1, (2, TType::I32)) => server.port = reply.read_i32()? as u16,
                    (2, (3, TType::String)) => reply.bytes_into(&mut range.start.0)?,
                    (2, (4, TType::String)) => reply.bytes_into(&mut range.end.0)?,
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
        }
        Ok(kind == TType::Struct)
    })?;
    Ok(Region { range, server: Some(server), bytes: 0 })
}
