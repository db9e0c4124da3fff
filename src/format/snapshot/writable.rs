//! Descriptors as HBase 0.94 wrote them, before it used protobuf.

use super::manifest::Reference;
use crate::format::hfile::Input;
use crate::format::proto::RegionInfo;
use crate::model::{FamilySchema, Key, Settings, TableSchema};

pub fn schema(bytes: &[u8]) -> Option<TableSchema> {
    let mut input = Input(bytes);
    input.u32().filter(|version| (4..=5).contains(version))?;
    let (_name, _is_root, _is_meta) = (input.counted()?, input.u8()?, input.u8()?);
    let mut schema = TableSchema { settings: settings(&mut input)?, ..Default::default() };
    for _ in 0..input.u32()? {
        let (_version, name) = (input.u8()?, input.counted()?);
        schema.families.insert(name.into(), FamilySchema { settings: settings(&mut input)? });
    }
    Some(schema)
}

fn settings(input: &mut Input) -> Option<Settings> {
    let count = input.u32()?;
    let mut text = || input.u32().and_then(|length| input.take(length as usize)).map(Key::from);
    let attributes = (0..count).map(|_| Some((text()?, text()?))).collect::<Option<_>>()?;
    Some(Settings { attributes, ..Default::default() })
}

pub fn region(bytes: &[u8]) -> Option<RegionInfo> {
    let mut input = Input(bytes.strip_prefix(&[1])?);
    let (end, offline, id, _name) = (input.counted()?.to_vec(), input.u8()? != 0, input.u64()?, input.counted()?);
    let (split, start) = (input.u8()? != 0, input.counted()?.to_vec());
    Some(RegionInfo { id, start, end, offline, split, ..Default::default() })
}

pub fn reference(bytes: &[u8]) -> Option<Reference> {
    let mut input = Input(bytes);
    Some(Reference { is_bottom: input.u8()? == 0, split_key: input.counted()?.to_vec() })
}
