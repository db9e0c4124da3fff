//! Thrift2's scans.

use anyhow::Result;
use thrift::protocol::{TInputProtocol, TType};

use crate::cluster::gateway::{CELLS_PER_RESULT, Connection, RAW, Replies, Results, Scanner, Writer, garbled};
use crate::cluster::{Scan, View};
use crate::model::{BatchBuilder, CellType, Key, TableName};

const READ_TYPE_STREAM: i32 = 2;

/// The buffers for one cell's fields.
#[derive(Default)]
struct Rows {
    family: Vec<u8>,
    qualifier: Vec<u8>,
    value: Vec<u8>,
    tags: Vec<u8>,
}

pub fn open(connection: &mut Connection, table: &TableName, scan: &Scan, reversed: bool) -> Result<Scanner> {
    let (start, stop) = scan.bounds(reversed);
    let request = |request: &mut Writer| {
        request.bytes(1, start)?;
        request.bytes(2, stop)?;
        request.structs(3, scan.families.iter(), |column, name| {
            (1..).zip(name.splitn(2, |byte| *byte == b':')).try_for_each(|(id, part)| column.bytes(id, part))
        })?;
        request.i32(4, if reversed { 1 } else { i32::MAX })?;
        request.i32(5, scan.versions as i32)?;
        request.nested(6, |time| time.i64(1, scan.time.since).and(time.i64(2, scan.time.until)))?;
        if scan.view == View::Markers {
            request.bytes(7, b"ValueFilter(=, 'binary:')")?;
        }
        request.i32(8, CELLS_PER_RESULT as i32)?;
        request.map(9, (scan.view != View::Visible).then_some(RAW))?;
        request.bool(11, reversed)?;
        request.bool(12, false)?;
        request.i32(14, READ_TYPE_STREAM)
    };
    let arguments = |call: &mut Writer| call.bytes(1, table.to_string().as_bytes()).and(call.nested(2, request));
    let id = connection.call("openScanner", arguments, TType::I32, |reply| reply.read_i32())?;
    Ok(Scanner { id, fetch: "getScannerRows", close: "closeScanner", results: Box::new(Rows::default()) })
}

impl Rows {
    fn read_cell(&mut self, reply: &mut Replies, row: &[u8], cells: &mut BatchBuilder) -> thrift::Result<()> {
        const NEEDED: u8 = 0b101_1110;
        let (mut timestamp, mut kind, mut seen) = (0, None, 0_u8);
        self.tags.clear();
        reply.fields(|reply, field| {
            match field {
                (1, TType::String) => reply.bytes_into(&mut self.family)?,
                (2, TType::String) => reply.bytes_into(&mut self.qualifier)?,
                (3, TType::String) => reply.bytes_into(&mut self.value)?,
                (4, TType::I64) => timestamp = reply.read_i64()?,
                (5, TType::String) => reply.bytes_into(&mut self.tags)?,
                (6, TType::I08) => kind = CellType::from_code(reply.read_byte()?),
                _ => return Ok(false),
            }
            seen |= 1 << field.0;
            Ok(true)
        })?;
        let kind = kind.filter(|_| seen & NEEDED == NEEDED).ok_or_else(|| garbled("a cell is incomplete"))?;
        cells
            .push_fields([row, &self.family, &self.qualifier], timestamp, kind, &self.value, &self.tags)
            .map_err(garbled)
    }
}

impl Results for Rows {
    fn read(&mut self, connection: &mut Connection, row: &mut Key, cells: &mut BatchBuilder) -> Result<usize> {
        let mut count = 0;
        row.0.clear();
        connection.read(|reply| {
            reply.fields(|reply, field| {
                match field {
                    (1, TType::String) => reply.bytes_into(&mut row.0)?,
                    (2, TType::List) => {
                        count = reply.list_size(TType::Struct)?;
                        // The row comes once, but each cell gets a copy of it.
                        reply.spend(count, row.len())?;
                        for _ in 0..count {
                            self.read_cell(reply, row, cells)?;
                        }
                    }
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
            if count == 0 { Err(garbled("a row has no cells")) } else { Ok(count) }
        })
    }
}
