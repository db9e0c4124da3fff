//! Cuts cells into calls that fit in a frame.

use anyhow::{Result, anyhow, bail};

use super::Client;
use super::connection::{Connection, INTERNAL};
use crate::cluster::exception::Exception;
use crate::cluster::{MAX_MUTATIONS, WriteOptions};
use crate::config::Transport;
use crate::model::{Batch, Cell, TableName};

/// A framed gateway's default limit. It hangs up on a larger request.
const FRAME_BYTES: usize = 2 << 20;
/// More than a call's own fields take, and more than Thrift adds to a cell that has a row to itself.
const CALL_OVERHEAD: usize = 1 << 10;
const CELL_OVERHEAD: usize = 96;

pub fn write(client: &Client, table: &TableName, cells: &Batch, options: &WriteOptions) -> Result<()> {
    let carries = client.survey()?;
    for cell in cells.iter() {
        if !cell.tag_bytes().is_empty() {
            bail!("the cell at {} has tags, which {} cannot write: add --drop-tags", cell.key(), carries.name);
        }
        if cell.is_marker() && !carries.markers {
            bail!("{} cannot write the delete marker at {}: add --no-deletes", carries.name, cell.key());
        }
    }
    let mut cells: Vec<_> = cells.iter().collect();
    for group in client.service.group(&mut cells) {
        let mut unsent = group;
        while !unsent.is_empty() {
            client.patience.stop().check()?;
            let call;
            (call, unsent) = unsent.split_at(fitting(unsent));
            // Every cell has its timestamp, so sending one twice does no harm.
            client.ask(|connection| {
                let written = client.service.write(connection, table, call, options);
                written.map_err(|error| name_cell(error, connection, call))
            })?;
        }
    }
    Ok(())
}

/// How many leading cells one call can take, and at least one.
fn fitting(cells: &[Cell]) -> usize {
    let (mut bytes, mut mutations, mut row) = (CALL_OVERHEAD, 0, &[][..]);
    let overflow = cells.iter().position(|cell| {
        bytes += cell.bytes().len() + CELL_OVERHEAD;
        mutations += usize::from(std::mem::replace(&mut row, cell.row()) != cell.row() || cell.is_marker());
        bytes > FRAME_BYTES || mutations > MAX_MUTATIONS
    });
    overflow.unwrap_or(cells.len()).max(1)
}

/// A cell that is too large goes alone, and its refusal says nothing of the cause.
fn name_cell(error: anyhow::Error, connection: &mut Connection, cells: &[Cell]) -> anyhow::Error {
    let [cell] = cells else { return error };
    let has_hung_up = connection.is_busy() && !connection.has_timed_out();
    let setting = match cell.bytes().len() {
        bytes if bytes + CELL_OVERHEAD + CALL_OVERHEAD <= FRAME_BYTES => return error,
        _ if has_hung_up && connection.wire.0 == Transport::Framed => {
            "hbase.regionserver.thrift.framed.max_frame_size_in_mb"
        }
        _ if Exception::is(&error, INTERNAL) || Exception::is(&error, "IllegalArgument") => {
            "hbase.client.keyvalue.maxsize"
        }
        _ => return error,
    };
    let (key, bytes) = (cell.key(), cell.bytes().len());
    anyhow!("the cell at {key}, of {bytes} bytes, was refused: {error}; raise {setting} on the gateway")
}
