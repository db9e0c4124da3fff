//! Reads a TRowResult into buffers that are used again. The generated reader allocates twice for each cell.

use std::io::Read;
use std::ops::Range;

use thrift::protocol::{TInputProtocol, TType};

use crate::cluster::gateway::{Reader, garbled};
use crate::model::Key;

#[derive(Default)]
pub struct Row {
    bytes: Vec<u8>,
    pub columns: Vec<Column>,
}

/// The newest version of a column, by its places in the row's bytes.
pub struct Column {
    name: Range<usize>,
    family_length: usize,
    value: Range<usize>,
    pub timestamp: i64,
}

impl Row {
    /// The family, a colon and the qualifier.
    pub fn name(&self, column: &Column) -> &[u8] {
        &self.bytes[column.name.clone()]
    }

    pub fn family(&self, column: &Column) -> &[u8] {
        &self.name(column)[..column.family_length]
    }

    pub fn value(&self, column: &Column) -> &[u8] {
        &self.bytes[column.value.clone()]
    }

    pub fn read(&mut self, reply: &mut Reader<impl Read>, key: &mut Key) -> thrift::Result<()> {
        key.0.clear();
        self.bytes.clear();
        self.columns.clear();
        reply.fields(|reply, field| {
            match field {
                (1, TType::String) => reply.bytes_into(&mut key.0)?,
                (3, TType::List) => {
                    let count = reply.list_size(TType::Struct)?;
                    // The row comes once, but each cell gets a copy of it.
                    reply.spend(count, size_of::<Column>() + key.len())?;
                    (0..count).try_for_each(|_| self.read_column(reply))?;
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if key.is_empty() || self.columns.is_empty() { Err(garbled("a row is incomplete")) } else { Ok(()) }
    }

    fn read_column(&mut self, reply: &mut Reader<impl Read>) -> thrift::Result<()> {
        let (mut name, mut value, mut timestamp) = (0..0, None, None);
        reply.fields(|reply, field| {
            match field {
                (1, TType::String) => name = reply.bytes_onto(&mut self.bytes)?,
                (2, TType::Struct) => reply.fields(|reply, field| {
                    match field {
                        (1, TType::String) => value = Some(reply.bytes_onto(&mut self.bytes)?),
                        (2, TType::I64) => timestamp = Some(reply.read_i64()?),
                        _ => return Ok(false),
                    }
                    Ok(true)
                })?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        let colon = self.bytes[name.clone()].iter().position(|byte| *byte == b':');
        let (Some(family_length), Some(value), Some(timestamp)) = (colon, value, timestamp) else {
            return Err(garbled("a cell is incomplete"));
        };
        self.columns.push(Column { name, family_length, value, timestamp });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hbase_thrift::hbase::{TCell, TColumn, TRowResult};

    use super::*;
    use crate::cluster::gateway::Writer;
    use crate::config::Protocol;

    fn column(name: &str) -> TColumn {
        TColumn::new(name.as_bytes().to_vec(), TCell::new(b"value".to_vec(), 7))
    }

    fn read(row: &mut Row, protocol: Protocol, key: Option<&str>, columns: Vec<TColumn>) -> thrift::Result<Key> {
        let mut bytes = Vec::new();
        let sent = TRowResult::new(key.map(|key| key.as_bytes().to_vec()), None, columns);
        sent.write_to_out_protocol(&mut *Writer::new(&mut bytes, protocol).out).unwrap();
        let mut key = Key(b"earlier".to_vec());
        row.read(&mut Reader::new(&bytes[..], protocol), &mut key).map(|()| key)
    }

    #[test]
    fn a_row_replaces_the_one_before() {
        for protocol in [Protocol::Binary, Protocol::Compact] {
            let mut row = Row::default();
            read(&mut row, protocol, Some("first"), vec![column("other:a"), column("other:b")]).unwrap();
            assert_eq!(read(&mut row, protocol, Some("second"), vec![column("f:q:1")]).unwrap().0, b"second");
            let [only] = &row.columns[..] else { panic!("{} columns", row.columns.len()) };
            let found = (row.family(only), row.name(only), row.value(only), only.timestamp);
            assert_eq!(found, (&b"f"[..], &b"f:q:1"[..], &b"value"[..], 7));
        }
    }

    #[test]
    fn a_missing_part_is_an_error_and_never_an_earlier_rows() {
        let with = |cell: Option<TCell>| vec![column("f:a"), TColumn::new(b"f:b".to_vec(), cell)];
        for protocol in [Protocol::Binary, Protocol::Compact] {
            for (key, columns, flaw) in [
                (None, vec![column("f:q")], "a row"),
                (Some("row"), vec![], "a row"),
                (Some("row"), vec![column("no colon")], "a cell"),
                (Some("row"), vec![column("f:a"), TColumn::new(None, TCell::new(vec![], 7))], "a cell"),
                (Some("row"), with(None), "a cell"),
                (Some("row"), with(Some(TCell::new(None, 7))), "a cell"),
                (Some("row"), with(Some(TCell::new(vec![], None))), "a cell"),
            ] {
                let error = read(&mut Row::default(), protocol, key, columns).err();
                assert!(format!("{error:?}").contains(&format!("{flaw} is incomplete")), "{error:?}");
            }
        }
    }
}
