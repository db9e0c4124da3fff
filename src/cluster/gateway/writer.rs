//! Encodes the fields of a request from borrowed bytes.

use thrift::Result;
use thrift::protocol::{
    TBinaryOutputProtocol, TCompactOutputProtocol, TFieldIdentifier, TListIdentifier, TMapIdentifier, TOutputProtocol,
    TStructIdentifier, TType,
};

use crate::config::Protocol;

pub struct Writer<'a> {
    pub out: Box<dyn TOutputProtocol + 'a>,
}

impl<'a> Writer<'a> {
    pub fn new(buffer: &'a mut Vec<u8>, protocol: Protocol) -> Writer<'a> {
        Writer {
            out: match protocol {
                Protocol::Binary => Box::new(TBinaryOutputProtocol::new(buffer, true)),
                Protocol::Compact => Box::new(TCompactOutputProtocol::new(buffer)),
            },
        }
    }

    /// Neither protocol writes anything at a field's end.
    pub fn field(&mut self, id: i16, field_type: TType) -> Result<&mut dyn TOutputProtocol> {
        self.out.write_field_begin(&TFieldIdentifier { name: None, field_type, id: Some(id) })?;
        Ok(&mut *self.out)
    }

    pub fn bytes(&mut self, id: i16, value: &[u8]) -> Result<()> {
        self.field(id, TType::String)?.write_bytes(value)
    }

    pub fn bool(&mut self, id: i16, value: bool) -> Result<()> {
        self.field(id, TType::Bool)?.write_bool(value)
    }

    pub fn i32(&mut self, id: i16, value: i32) -> Result<()> {
        self.field(id, TType::I32)?.write_i32(value)
    }

    pub fn i64(&mut self, id: i16, value: i64) -> Result<()> {
        self.field(id, TType::I64)?.write_i64(value)
    }

    pub fn nested(&mut self, id: i16, fields: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.field(id, TType::Struct)?;
        self.fields(fields)
    }

    pub fn fields(&mut self, fields: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.out.write_struct_begin(&TStructIdentifier { name: String::new() })?;
        fields(self)?;
        self.out.write_field_stop()?;
        self.out.write_struct_end()
    }

    pub fn list<T>(
        &mut self,
        id: i16,
        kind: TType,
        mut items: impl Iterator<Item = T> + Clone,
        mut item: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.field(id, TType::List)?.write_list_begin(&TListIdentifier::new(kind, items.clone().count() as i32))?;
        items.try_for_each(|each| item(self, each))
    }

    /// A list of structs, given the fields of each.
    pub fn structs<T>(
        &mut self,
        id: i16,
        items: impl Iterator<Item = T> + Clone,
        mut fields: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.list(id, TType::Struct, items, |writer, item| writer.fields(|writer| fields(writer, item)))
    }

    pub fn map<'b>(
        &mut self,
        id: i16,
        entries: impl IntoIterator<Item = [&'b [u8]; 2], IntoIter: Clone>,
    ) -> Result<()> {
        let entries = entries.into_iter();
        let head = TMapIdentifier::new(TType::String, TType::String, entries.clone().count() as i32);
        self.field(id, TType::Map)?.write_map_begin(&head)?;
        entries.flatten().try_for_each(|bytes| self.out.write_bytes(bytes))
    }
}
