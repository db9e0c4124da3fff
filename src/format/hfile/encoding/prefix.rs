//! PREFIX: `varint length of the key's rest | varint value length | varint shared bytes | rest of the key | value`.

use super::decoder::Current;
use super::encoder::Previous;
use crate::format::hfile::input::Input;
use crate::format::varint;
use crate::model::Cell;
use crate::model::shared_length;

/// Writes all that precedes the value, and returns whether the value must follow.
#[inline]
pub(super) fn put_key(out: &mut Vec<u8>, cell: Cell, previous: Option<Previous>) -> bool {
    let key = cell.key().bytes();
    let shared = match previous {
        None => 0,
        Some(previous) if previous.step.new_column => previous.step.shared,
        Some(previous) => shared_length(previous.key.bytes(), key),
    };
    for length in [key.len() - shared, cell.value().len(), shared] {
        varint::write_uvint(length as u64, out);
    }
    out.extend_from_slice(&key[shared..]);
    true
}

#[inline]
pub(super) fn read<'a>(input: &mut Input<'a>, current: &mut Current<'a>) -> Option<()> {
    let (rest, value, shared) = (input.length()?, input.length()?, input.length()?);
    current.keep(shared)?;
    current.key.extend_from_slice(input.take(rest)?);
    current.value = input.take(value)?;
    Some(())
}
