//! A Thrift1 scan gives the newest version of each column. The others take a call for each column.

use anyhow::{Context, Result, bail};
use hbase_thrift::hbase::{TCell, TColumn, TRowResult, TScan};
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
    /// Whether the next result may be more of the last one's row.
    row_may_go_on: bool,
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
    let results = Box::new(Rows {
        client: client.clone(),
        table: table.clone(),
        unversioned,
        versions,
        time: scan.time,
        row_may_go_on: false,
    });
    Ok(Scanner { id, fetch: "scannerGetList", close: "scannerClose", results })
}

impl Rows {
    /// The gateway has no lower bound.
    fn is_wanted(&self, cell: &TCell) -> bool {
        cell.timestamp.is_none_or(|timestamp| self.time.contains(timestamp))
    }

    /// Whether one call shows that none of these columns, which are all of a family in a row, has an older version.
    /// Its cells have no qualifiers, so it tells no more than that.
    fn lacks_older(&self, row: &[u8], family: &[u8], columns: &[TColumn]) -> Result<bool> {
        let newest = || columns.iter().filter_map(|column| column.cell.as_ref());
        let saves_calls = newest().filter(|cell| self.is_wanted(cell)).count() > 1;
        Ok(saves_calls && self.get(row, family, 2)?.iter().eq(newest()))
    }

    /// Reads a column, or a family. On another connection, since the scanner's is in the middle of a reply.
    fn get(&self, row: &[u8], column: &[u8], versions: u32) -> Result<Vec<TCell>> {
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
                    call.i32(4 + i16::from(until.is_some()), versions as i32)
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
        let is_full = columns.len() >= CELLS_PER_RESULT;
        let is_whole_row = !std::mem::replace(&mut self.row_may_go_on, is_full) && !is_full;
        for of_family in columns.chunk_by(|a, b| family_of(a) == family_of(b)) {
            let family = family_of(&of_family[0]).with_context(incomplete)?;
            let is_versioned = self.versions > 1 && self.unversioned.iter().all(|it| **it != *family);
            let may_have_older = is_versioned && !(is_whole_row && self.lacks_older(row, family, of_family)?);
            for column in of_family {
                let (name, newest) = column.column_name.as_ref().zip(column.cell.as_ref()).with_context(incomplete)?;
                let qualifier = &name[family.len() + 1..];
                let all = (may_have_older && self.is_wanted(newest)).then(|| self.get(row, name, self.versions));
                let all = all.transpose()?;
                let versions = all.as_deref().unwrap_or(std::slice::from_ref(newest));
                for cell in versions.iter().filter(|cell| self.is_wanted(cell)) {
                    let (value, timestamp) = cell.value.as_ref().zip(cell.timestamp).with_context(incomplete)?;
                    cells.push_fields([row, family, qualifier], timestamp, CellType::Put, value, &[])?;
                }
            }
        }
        Ok(columns.len())
    }
}

fn family_of(column: &TColumn) -> Option<&[u8]> {
    let name = column.column_name.as_deref()?;
    name.iter().position(|byte| *byte == b':').map(|colon| &name[..colon])
}
