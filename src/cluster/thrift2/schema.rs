//! Thrift2's table descriptors. Their maps hold every setting; some settings have a field of their own as well.

use thrift::Result;
use thrift::protocol::{TInputProtocol, TType};

use crate::cluster::SchemaEntry;
use crate::cluster::gateway::{Replies, Writer};
use crate::model::{FamilySchema, Key, Properties, Settings, TableSchema};

#[derive(Clone, Copy)]
enum Field {
    Number,
    Short,
    Switch,
    /// Each name stands at the place of its number.
    OneOf(&'static [&'static str]),
}

/// With the id of the first; the others follow it.
type Fields = (i16, &'static [(&'static str, Field)]);

const TABLE_FIELDS: Fields =
    (4, &[("DURABILITY", Field::OneOf(&["USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL"]))]);
const FAMILY_FIELDS: Fields = (
    4,
    &[
        ("BLOCKSIZE", Field::Number),
        ("BLOOMFILTER", Field::OneOf(&["NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH"])),
        ("COMPRESSION", Field::OneOf(&["LZO", "GZ", "NONE", "SNAPPY", "LZ4", "BZIP2", "ZSTD"])),
        ("DFS_REPLICATION", Field::Short),
        ("DATA_BLOCK_ENCODING", Field::OneOf(&["NONE", "", "PREFIX", "DIFF", "FAST_DIFF", "", "", "ROW_INDEX_V1"])),
        ("KEEP_DELETED_CELLS", Field::OneOf(&["FALSE", "TRUE", "TTL"])),
        ("VERSIONS", Field::Number),
        ("MIN_VERSIONS", Field::Number),
        ("REPLICATION_SCOPE", Field::Number),
        ("TTL", Field::Number),
        ("BLOCKCACHE", Field::Switch),
        ("CACHE_BLOOMS_ON_WRITE", Field::Switch),
        ("CACHE_DATA_ON_WRITE", Field::Switch),
        ("CACHE_INDEX_ON_WRITE", Field::Switch),
        ("COMPRESS_TAGS", Field::Switch),
        ("EVICT_BLOCKS_ON_CLOSE", Field::Switch),
        ("IN_MEMORY", Field::Switch),
    ],
);

impl Field {
    /// The value as a number, if the field can hold it.
    fn encode(self, value: &str) -> Option<i32> {
        let place = |names: &[&str]| names.iter().position(|name| name.eq_ignore_ascii_case(value)).map(|at| at as i32);
        match self {
            Field::Number => value.parse().ok(),
            Field::Short => value.parse::<i16>().ok().map(i32::from),
            Field::Switch => place(&["false", "true"]),
            Field::OneOf(names) => place(names),
        }
    }
}

/// Whether a setting can travel without the maps of attributes.
pub fn has_own_field(entry: &SchemaEntry) -> bool {
    let (_, fields) = if entry.family.is_empty() { TABLE_FIELDS } else { FAMILY_FIELDS };
    let holds =
        |(name, field): &(&str, Field)| entry.is_one_of(name) && field.encode(&entry.value.to_string()).is_some();
    entry.is_configuration && !entry.family.is_empty() || fields.iter().any(holds)
}

/// Writes the fields of a table descriptor that follow the name.
pub fn write(table: &mut Writer, schema: &TableSchema, is_framed: bool) -> Result<()> {
    table.structs(2, schema.families.iter(), |family, (name, FamilySchema { settings })| {
        family.bytes(1, name)?;
        if !is_framed {
            family.map(2, attributes(settings))?;
        }
        family.map(3, entries(&settings.configuration))?;
        if is_framed { write_own_fields(family, settings, FAMILY_FIELDS) } else { Ok(()) }
    })?;
    match is_framed {
        true => write_own_fields(table, &schema.settings, TABLE_FIELDS),
        false => table.map(3, attributes(&schema.settings).chain(entries(&schema.settings.configuration))),
    }
}

fn attributes(settings: &Settings) -> impl Iterator<Item = [&[u8]; 2]> + Clone {
    settings.attributes.iter().map(|(name, value)| [&**name, &**value])
}

pub fn entries(properties: &Properties) -> impl Iterator<Item = [&[u8]; 2]> + Clone {
    properties.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()])
}

fn write_own_fields(descriptor: &mut Writer, settings: &Settings, (first_id, fields): Fields) -> Result<()> {
    for (id, (name, field)) in (first_id..).zip(fields) {
        match (field, settings.get(name).and_then(|value| field.encode(value))) {
            (_, None) => {}
            (Field::Switch, Some(number)) => descriptor.bool(id, number == 1)?,
            (Field::Short, Some(number)) => descriptor.field(id, TType::I16)?.write_i16(number as i16)?,
            (_, Some(number)) => descriptor.i32(id, number)?,
        }
    }
    Ok(())
}

pub fn read(reply: &mut Replies) -> Result<TableSchema> {
    let mut schema = TableSchema::default();
    reply.fields(|reply, field| {
        match field {
            (2, TType::List) => schema.families.extend(reply.list(TType::Struct, read_family)?),
            (3, TType::Map) => schema.settings.attributes.extend(reply.map(read_attribute)?),
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    Ok(schema)
}

fn read_family(reply: &mut Replies) -> Result<(Key, FamilySchema)> {
    let (mut name, mut settings) = (Key::default(), Settings::default());
    reply.fields(|reply, field| {
        match field {
            (1, TType::String) => reply.bytes_into(&mut name.0)?,
            (2, TType::Map) => settings.attributes.extend(reply.map(read_attribute)?),
            (3, TType::Map) => settings.configuration = read_properties(reply)?,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    Ok((name, FamilySchema { settings }))
}

pub fn read_properties(reply: &mut Replies) -> Result<Properties> {
    reply.map(|reply| Ok((reply.read_string()?, reply.read_string()?))).map(Properties::from_iter)
}

fn read_attribute(reply: &mut Replies) -> Result<(Key, Key)> {
    Ok((Key(reply.read_bytes()?), Key(reply.read_bytes()?)))
}
