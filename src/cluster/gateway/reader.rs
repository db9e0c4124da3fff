//! Decodes the binary and compact protocols.
//!
//! The `thrift` crate's own decoders allocate whatever length a reply claims, and cannot skip binary fields.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TMessageIdentifier, TSetIdentifier,
    TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, Result, new_protocol_error};

use crate::config::Protocol;
use crate::format::pieces::read_array;
use crate::model::MAX_CELL_BYTES;

/// For the strings and lists of one reply, or of one result of a scan.
const ALLOWANCE: usize = MAX_CELL_BYTES + (64 << 20);
/// The most that is allocated on a length's word alone.
const TRUSTED_BYTES: usize = 1 << 20;
/// Generated code reserves room for a whole list at once.
const TRUSTED_ITEMS: i32 = 1 << 12;
const MAX_ITEMS: i32 = 1 << 24;
const MAX_NAME_BYTES: usize = 256;
const BUFFER_BYTES: usize = 64 << 10;

pub fn garbled(flaw: impl std::fmt::Display) -> thrift::Error {
    new_protocol_error(ProtocolErrorKind::InvalidData, flaw.to_string())
}

pub struct Reader<R> {
    stream: BufReader<R>,
    is_compact: bool,
    allowance: usize,
    /// The compact protocol gives a field's id as a step from the last one in the same struct.
    last_field: i16,
    outer_fields: Vec<i16>,
    /// It also gives a boolean field's value in the field's head.
    pending_bool: Option<bool>,
}

impl<R: Read> Reader<R> {
    pub fn new(stream: R, protocol: Protocol) -> Reader<R> {
        Reader {
            stream: BufReader::with_capacity(BUFFER_BYTES, stream),
            is_compact: protocol == Protocol::Compact,
            allowance: ALLOWANCE,
            last_field: 0,
            outer_fields: Vec::new(),
            pending_bool: None,
        }
    }

    pub fn stream(&mut self) -> &mut R {
        self.stream.get_mut()
    }

    pub fn renew_allowance(&mut self) {
        self.allowance = ALLOWANCE;
    }

    /// Counts memory that the reply is about to take.
    pub fn spend(&mut self, items: usize, bytes_each: usize) -> Result<()> {
        let left = self.allowance.checked_sub(items.saturating_mul(bytes_each));
        self.allowance = left.ok_or_else(|| garbled(format!("{items} items are over the limit for one reply")))?;
        Ok(())
    }

    /// Reads a struct. `field` says whether it has read the field's value; if not, that is skipped.
    #[inline]
    pub fn fields(&mut self, mut field: impl FnMut(&mut Self, (i16, TType)) -> Result<bool>) -> Result<()> {
        self.read_struct_begin()?;
        while let Some(head) = self.field()? {
            if !field(self, head)? {
                self.skip(head.1)?;
            }
        }
        self.read_struct_end()
    }

    /// Reads a struct for the sake of one field, which it may lack.
    pub fn one_field<T: Default>(&mut self, wanted: (i16, TType), read: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let mut value = T::default();
        self.fields(|reader, field| {
            if field == wanted {
                value = read(reader)?;
            }
            Ok(field == wanted)
        })?;
        Ok(value)
    }

    /// The id and type of a struct's next field.
    #[inline(always)]
    pub fn field(&mut self) -> Result<Option<(i16, TType)>> {
        let head = self.read_byte()?;
        if head == 0 {
            return Ok(None);
        }
        if !self.is_compact {
            return Ok(Some((i16::from_be_bytes(self.array()?), self.type_of(head)?)));
        }
        let kind = self.type_of(head & 0x0F)?;
        self.pending_bool = (kind == TType::Bool).then_some(head & 0x0F == 1);
        self.last_field = match head >> 4 {
            0 => self.read_i16()?,
            step => self.last_field.wrapping_add(step.into()),
        };
        Ok(Some((self.last_field, kind)))
    }

    pub fn list<T>(&mut self, kind: TType, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let size = self.list_size(kind)?;
        self.items(size, item)
    }

    pub fn list_size(&mut self, kind: TType) -> Result<usize> {
        match self.list_head(MAX_ITEMS)? {
            (found, size) if found == kind => Ok(size as usize),
            (found, _) => Err(garbled(format!("a list holds {found}, not {kind}"))),
        }
    }

    pub fn map<T>(&mut self, entry: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let size = self.read_map_begin()?.size as usize;
        self.items(size, entry)
    }

    /// An empty struct takes one byte on the wire, and its whole size in memory.
    fn items<T>(&mut self, size: usize, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.spend(size, size_of::<T>())?;
        (0..size).map(|_| item(self)).collect()
    }

    /// Replaces the buffer's content with a binary value.
    #[inline]
    pub fn bytes_into(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.clear();
        self.bytes_onto(buffer).map(drop)
    }

    /// Adds a binary value to the buffer, and gives its place there.
    #[inline(always)]
    pub fn bytes_onto(&mut self, buffer: &mut Vec<u8>) -> Result<Range<usize>> {
        let length = self.size(self.allowance as i32)? as usize;
        self.allowance -= length;
        let place = buffer.len()..buffer.len() + length;
        if let Some(bytes) = self.stream.buffer().get(..length) {
            buffer.extend_from_slice(bytes);
            self.stream.consume(length);
        }
        while buffer.len() < place.end {
            let read = buffer.len();
            buffer.resize(place.end.min(read + TRUSTED_BYTES), 0);
            self.stream.read_exact(&mut buffer[read..])?;
        }
        Ok(place)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(read_array(&mut self.stream)?)
    }

    #[inline]
    fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.read_byte()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(garbled("a number has no end"))
    }

    fn zigzag<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let value = self.varint()?;
        T::try_from((value >> 1) as i64 ^ -((value & 1) as i64)).map_err(|_| garbled("a number is too large"))
    }

    #[inline(always)]
    fn size(&mut self, most: i32) -> Result<i32> {
        let size = if self.is_compact { self.varint()? } else { u32::from_be_bytes(self.array()?).into() };
        let fitting = i32::try_from(size).ok().filter(|size| *size <= most);
        fitting.ok_or_else(|| garbled(format!("a length of {size} is over the limit of {most}")))
    }

    fn list_head(&mut self, most: i32) -> Result<(TType, i32)> {
        match self.read_byte()? {
            head if !self.is_compact => Ok((self.type_of(head)?, self.size(most)?)),
            head if head >> 4 == 0x0F => Ok((self.type_of(head & 0x0F)?, self.size(most)?)),
            head => Ok((self.type_of(head & 0x0F)?, (head >> 4).into())),
        }
    }

    #[inline(always)]
    fn type_of(&self, code: u8) -> Result<TType> {
        Ok(match (self.is_compact, code) {
            (false, 2) | (true, 1 | 2) => TType::Bool,
            (_, 3) => TType::I08,
            (false, 6) | (true, 4) => TType::I16,
            (false, 8) | (true, 5) => TType::I32,
            (false, 10) | (true, 6) => TType::I64,
            (false, 4) | (true, 7) => TType::Double,
            (false, 11) | (true, 8) => TType::String,
            (false, 15) | (true, 9) => TType::List,
            (false, 14) | (true, 10) => TType::Set,
            (false, 13) | (true, 11) => TType::Map,
            (_, 12) => TType::Struct,
            _ => return Err(garbled(format!("{code} is no type"))),
        })
    }
}

impl<R: Read> TInputProtocol for Reader<R> {
    fn read_message_begin(&mut self) -> Result<TMessageIdentifier> {
        self.allowance = MAX_NAME_BYTES;
        let (kind, name, sequence) = match (self.is_compact, self.array()?) {
            (false, [0x80, 0x01]) => (self.array::<2>()?[1], self.read_string()?, self.read_i32()?),
            (true, [0x82, head]) if head & 0x1F == 1 => {
                let sequence = self.varint()? as i32;
                (head >> 5, self.read_string()?, sequence)
            }
            _ => return Err(garbled("it does not begin as a Thrift message does")),
        };
        self.renew_allowance();
        Ok(TMessageIdentifier::new(name, kind.try_into()?, sequence))
    }

    fn read_message_end(&mut self) -> Result<()> {
        if self.stream.buffer().is_empty() { Ok(()) } else { Err(garbled("it goes on after its end")) }
    }

    #[inline]
    fn read_struct_begin(&mut self) -> Result<Option<TStructIdentifier>> {
        self.outer_fields.push(std::mem::take(&mut self.last_field));
        Ok(None)
    }

    #[inline]
    fn read_struct_end(&mut self) -> Result<()> {
        self.last_field = self.outer_fields.pop().unwrap_or_default();
        Ok(())
    }

    fn read_field_begin(&mut self) -> Result<TFieldIdentifier> {
        let (id, field_type) = self.field()?.unwrap_or((0, TType::Stop));
        Ok(TFieldIdentifier { name: None, field_type, id: Some(id) })
    }

    fn read_field_end(&mut self) -> Result<()> {
        Ok(())
    }

    fn read_bool(&mut self) -> Result<bool> {
        self.pending_bool.take().map_or_else(|| Ok(self.read_byte()? == 1), Ok)
    }

    fn read_bytes(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.bytes_into(&mut bytes).map(|()| bytes)
    }

    fn read_i8(&mut self) -> Result<i8> {
        self.array().map(i8::from_be_bytes)
    }

    fn read_i16(&mut self) -> Result<i16> {
        if self.is_compact { self.zigzag() } else { self.array().map(i16::from_be_bytes) }
    }

    fn read_i32(&mut self) -> Result<i32> {
        if self.is_compact { self.zigzag() } else { self.array().map(i32::from_be_bytes) }
    }

    #[inline]
    fn read_i64(&mut self) -> Result<i64> {
        if self.is_compact { self.zigzag() } else { self.array().map(i64::from_be_bytes) }
    }

    fn read_double(&mut self) -> Result<f64> {
        self.array().map(if self.is_compact { f64::from_le_bytes } else { f64::from_be_bytes })
    }

    /// Skipping a binary value comes here too.
    fn read_string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy_owned(self.read_bytes()?))
    }

    fn read_list_begin(&mut self) -> Result<TListIdentifier> {
        self.list_head(TRUSTED_ITEMS).map(|(kind, size)| TListIdentifier::new(kind, size))
    }

    fn read_list_end(&mut self) -> Result<()> {
        Ok(())
    }

    fn read_set_begin(&mut self) -> Result<TSetIdentifier> {
        self.list_head(TRUSTED_ITEMS).map(|(kind, size)| TSetIdentifier::new(kind, size))
    }

    fn read_set_end(&mut self) -> Result<()> {
        Ok(())
    }

    fn read_map_begin(&mut self) -> Result<TMapIdentifier> {
        let ([key, value], size) = match self.is_compact {
            false => (self.array()?, self.size(TRUSTED_ITEMS)?),
            true => match self.size(TRUSTED_ITEMS)? {
                0 => return Ok(TMapIdentifier::new(None, None, 0)),
                size => (self.read_byte().map(|both| [both >> 4, both & 0x0F])?, size),
            },
        };
        Ok(TMapIdentifier::new(self.type_of(key)?, self.type_of(value)?, size))
    }

    fn read_map_end(&mut self) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn read_byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }
}

#[cfg(test)]
mod tests {
    use hbase_thrift::hbase::{TCell, TColumn, TRowResult};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::writer::Writer;
    use super::*;

    fn encoded(protocol: Protocol, value: &[u8], timestamp: i64, columns: usize) -> (TRowResult, Vec<u8>) {
        let column = TColumn::new(b"f:\xFF".to_vec(), TCell::new(value.to_vec(), timestamp));
        let row = TRowResult::new(b"row".to_vec(), None, vec![column; columns]);
        let mut bytes = Vec::new();
        row.write_to_out_protocol(&mut *Writer::new(&mut bytes, protocol).out).unwrap();
        (row, bytes)
    }

    #[test]
    fn an_absurd_length_is_an_error() {
        for length in [[0xFF; 4], [0x7F, 0xFF, 0xFF, 0xFF]] {
            for field in [&[11, 0, 1][..], &[15, 0, 3, 12], &[13, 0, 2, 11, 12]] {
                let bytes = [field, &length].concat();
                let error = TRowResult::read_from_in_protocol(&mut Reader::new(&bytes[..], Protocol::Binary));
                assert!(format!("{error:?}").contains("over the limit"), "{error:?}");
            }
        }
    }

    #[test]
    fn a_flood_of_empty_structs_is_an_error() {
        let head = [&[12][..], &MAX_ITEMS.to_be_bytes()].concat();
        let mut reader = Reader::new(head.as_slice().chain(std::io::repeat(0)), Protocol::Binary);
        let error = reader.list(TType::Struct, |reader| TRowResult::read_from_in_protocol(reader)).err();
        assert!(format!("{error:?}").contains("over the limit"), "{error:?}");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn reads_what_the_crate_writes_and_survives_damage(
            protocol in prop_oneof![Just(Protocol::Binary), Just(Protocol::Compact)],
            (value, timestamp, columns) in (any::<Vec<u8>>(), any::<i64>(), 0..20_usize),
            (at, byte) in (any::<prop::sample::Index>(), any::<u8>()),
        ) {
            let (row, mut bytes) = encoded(protocol, &value, timestamp, columns);
            let read = |bytes: &[u8]| TRowResult::read_from_in_protocol(&mut Reader::new(bytes, protocol));
            prop_assert_eq!(read(&bytes).unwrap(), row);
            prop_assert!(Reader::new(&bytes[..], protocol).skip(TType::Struct).is_ok());
            prop_assert!(read(&bytes[..at.index(bytes.len())]).is_err());
            *at.get_mut(&mut bytes) = byte;
            drop(read(&bytes));
        }
    }
}
