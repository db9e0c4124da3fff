//! A Thrift1 scan gives the newest version of each column. The others take a call for each column.

use anyhow::{Context, Result, bail};
use hbase_thrift::hbase::{TCell, TRowResult, TScan};
use thrift::protocol::{TInputProtocol, TType};

use super::name;
use crate::cluster::gateway::{CELLS_PER_RESULT, Client, Connection, RAW, Results, Scanner};
use crate::cluster::{Scan, View};
use crate::model::{BatchBuilder, CellType, Key, TableName, TableSchema, TimeRange};

struct Rows {
    client: Client,
    table: TableName,
    /// The families that are known to keep one version.
    unversioned: Vec<Key>,
    versions: u32,
    time: TimeRange,
}

pub fn open(
    client: &Client,
    connection: &mut Connection,
    table: &TableName,
    schema: &TableSchema,
    scan: &Scan,
    reversed: bool,
) -> Result<Scanner> {
    if matches!(scan.view, View::Raw | View::Markers) {
        bail!("a Thrift1 gateway cannot tell delete markers from cells: use Thrift2 or native RPC");
    }
    let (start, stop) = scan.bounds(reversed);
    let request = TScan {
        start_row: Some(start.to_vec()),
        stop_row: Some(stop.to_vec()),
        timestamp: Some(scan.time.until).filter(|until| *until != TimeRange::ALL.until),
        columns: Some(scan.families.iter().map(|family| family.to_vec()).collect()),
        caching: reversed.then_some(1),
        filter_string: None,
        batch_size: Some(CELLS_PER_RESULT as i32),
        sort_columns: Some(true),
        reversed: Some(reversed),
        cache_blocks: Some(false),
    };
    let id = connection.call(
        "scannerOpenWithScan",
        |call| {
            name(table)(call)?;
            request.write_to_out_protocol(call.field(2, TType::Struct)?)?;
            call.map(3, (scan.view == View::Traces).then_some(RAW))
        },
        TType::I32,
        |reply| reply.read_i32(),
    )?;
    let versions = if scan.view == View::Visible { scan.versions } else { 1 };
    let unversioned = schema.families.iter().filter(|(_, family)| family.retention().versions == 1);
    let unversioned = unversioned.map(|(name, _)| name.clone()).collect();
    let results =
        Box::new(Rows { client: client.clone(), table: table.clone(), unversioned, versions, time: scan.time });
    Ok(Scanner { id, fetch: "scannerGetList", close: "scannerClose", results })
}

impl Rows {
    /// On another connection, since the scanner's is in the middle of a reply.
    fn all_versions(&self, row: &[u8], column: &[u8]) -> Result<Vec<TCell>> {
        // A read with an upper bound, even the highest, is another kind of read: it may see behind markers.
        let until = Some(self.time.until).filter(|until| *until != TimeRange::ALL.until);
        self.client.pool.with(|connection| {
            connection.call(
                if until.is_some() { "getVerTs" } else { "getVer" },
                |call| {
                    name(&self.table)(call)?;
                    call.bytes(2, row)?;
                    call.bytes(3, column)?;
                    until.map_or(Ok(()), |until| call.i64(4, until))?;
                    call.i32(4 + i16::from(until.is_some()), self.versions as i32)
                },
                TType::List,
                |reply| reply.list(TType::Struct, |reply| TCell::read_from_in_protocol(reply)),
            )
        })
    }
}

impl Results for Rows {
    fn read(&mut self, connection: &mut Connection, row: &mut Key, cells: &mut BatchBuilder) -> Result<usize> {
        let result = connection.read(|reply| TRowResult::read_from_in_protocol(reply))?;
        let incomplete = || format!("{} sent an incomplete row", connection.address);
        let columns = result.sorted_columns.with_context(incomplete)?;
        *row = Key(result.row.with_context(incomplete)?);
        // The gateway has no lower bound.
        let is_wanted = |cell: &&TCell| cell.timestamp.is_none_or(|timestamp| self.time.contains(timestamp));
        for column in &columns {
            let (name, newest) = column.column_name.as_ref().zip(column.cell.as_ref()).with_context(incomplete)?;
            let colon = name.iter().position(|byte| *byte == b':').with_context(incomplete)?;
            let (family, qualifier) = (&name[..colon], &name[colon + 1..]);
            let has_older =
                self.versions > 1 && is_wanted(&newest) && self.unversioned.iter().all(|it| **it != *family);
            let all = has_older.then(|| self.all_versions(row, name)).transpose()?;
            for cell in all.as_deref().unwrap_or(std::slice::from_ref(newest)).iter().filter(is_wanted) {
                let (value, timestamp) = cell.value.as_ref().zip(cell.timestamp).with_context(incomplete)?;
                cells.push_fields([row, family, qualifier], timestamp, CellType::Put, value, &[])?;
            }
        }
        Ok(columns.len())
    }
}
