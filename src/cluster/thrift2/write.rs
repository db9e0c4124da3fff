//! Thrift2's puts and deletes.

use anyhow::Result;

use crate::cluster::WriteOptions;
use crate::cluster::gateway::{Connection, Writer, rows};
use crate::model::{Cell, CellType, TableName};

/// The cells are all puts or all markers.
pub fn write(connection: &mut Connection, table: &TableName, cells: &[Cell], options: &WriteOptions) -> Result<()> {
    let origin = options.origin_value();
    let common = |mutation: &mut Writer, first_id| {
        mutation.map(first_id, [[WriteOptions::ORIGIN.as_bytes(), &origin]])?;
        mutation.i32(first_id + 1, options.durability as i32)
    };
    let are_markers = cells[0].is_marker();
    connection.command(if are_markers { "deleteMultiple" } else { "putMultiple" }, |call| {
        call.bytes(1, table.to_string().as_bytes())?;
        match are_markers {
            // A delete has one type, and a family marker in it would replace the markers before it.
            true => call.structs(2, cells.iter(), |delete, cell| write_marker(delete, *cell).and(common(delete, 6))),
            false => call.structs(2, rows(cells), |put, row| write_row(put, row).and(common(put, 5))),
        }
    })
}

fn write_row(put: &mut Writer, cells: &[Cell]) -> thrift::Result<()> {
    put.bytes(1, cells[0].row())?;
    put.structs(2, cells.iter(), |column, cell| {
        let key = cell.key();
        column.bytes(1, key.family())?;
        column.bytes(2, key.qualifier())?;
        column.bytes(3, cell.value())?;
        column.i64(4, key.timestamp())
    })
}

fn write_marker(delete: &mut Writer, marker: Cell) -> thrift::Result<()> {
    delete.bytes(1, marker.row())?;
    delete.structs(2, std::iter::once(marker.key()), |column, key| {
        column.bytes(1, key.family())?;
        column.bytes(2, key.qualifier())?;
        column.i64(3, key.timestamp())
    })?;
    let kind = match marker.kind() {
        CellType::DeleteColumn => 1,
        CellType::DeleteFamily => 2,
        CellType::DeleteFamilyVersion => 3,
        CellType::Delete | CellType::Put => 0,
    };
    delete.i32(4, kind)
}
