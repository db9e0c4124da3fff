//! Cells as the records of a part.

use std::io::Write;

use anyhow::Result;
use prost::encoding::encoded_len_varint;

use super::field;
use crate::format::sequencefile::Writer;
use crate::format::varint::write_uvint;
use crate::model::Cell;

/// The cells of one record, which share a row.
#[derive(Default)]
pub struct Record<'a> {
    row: &'a [u8],
    cells: Vec<Fields<'a>>,
    /// Of the `Result` message.
    length: usize,
}

struct Fields<'a> {
    family: &'a [u8],
    qualifier: &'a [u8],
    value: &'a [u8],
    tags: &'a [u8],
    timestamp: u64,
    kind: u8,
    /// Of the `Cell` message.
    length: usize,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn start(&mut self, row: &'a [u8]) {
        self.cells.clear();
        (self.row, self.length) = (row, 0);
    }

    #[inline]
    pub fn push(&mut self, cell: Cell<'a>) {
        let key = cell.key();
        let (family, qualifier, value, tags) = (key.family(), key.qualifier(), cell.value(), cell.tag_bytes());
        let timestamp = key.timestamp() as u64;
        let length = [self.row, family, qualifier, value].iter().map(|bytes| field_size(bytes.len())).sum::<usize>()
            + (1 + encoded_len_varint(timestamp))
            + 2
            + if tags.is_empty() { 0 } else { field_size(tags.len()) };
        self.length += field_size(length);
        self.cells.push(Fields { family, qualifier, value, tags, timestamp, kind: key.type_code(), length });
    }

    #[inline]
    pub fn write(&self, file: &mut Writer<impl Write>) -> Result<()> {
        let Record { row, length, .. } = *self;
        file.begin_record(4 + row.len(), encoded_len_varint(length as u64) + length, |key| {
            key.extend_from_slice(&(row.len() as u32).to_be_bytes());
            key.extend_from_slice(row);
        })?;
        write_uvint(length as u64, file.value());
        for cell in &self.cells {
            let output = file.value();
            write_number(field::CELL, cell.length as u64, output);
            write_bytes(field::ROW, row, output);
            write_bytes(field::FAMILY, cell.family, output);
            write_bytes(field::QUALIFIER, cell.qualifier, output);
            write_number(field::TIMESTAMP, cell.timestamp, output);
            output.extend_from_slice(&[field::TYPE, cell.kind]);
            write_number(field::VALUE, cell.value.len() as u64, output);
            file.write_value(cell.value)?;
            if !cell.tags.is_empty() {
                write_bytes(field::TAGS, cell.tags, file.value());
            }
        }
        Ok(())
    }
}

#[inline]
fn field_size(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

#[inline]
fn write_number(field: u8, number: u64, output: &mut Vec<u8>) {
    if number < 0x80 {
        output.extend_from_slice(&[field, number as u8]);
    } else {
        output.push(field);
        write_uvint(number, output);
    }
}

#[inline]
fn write_bytes(field: u8, bytes: &[u8], output: &mut Vec<u8>) {
    write_number(field, bytes.len() as u64, output);
    output.extend_from_slice(bytes);
}
