//! DIFF and FAST_DIFF, which differ in their flags and their timestamps.
//!
//! ```text
//! u8 flags | [varint key length] | [varint value length] | varint shared bytes | rest of the row and the qualifier
//!          | timestamp | [u8 type] | [value]
//! ```
//!
//! The family is written once: DIFF starts the block with it, and FAST_DIFF writes its first key whole.

use super::decoder::Current;
use super::encoder::Previous;
use crate::format::hfile::input::Input;
use crate::format::varint;
use crate::model::{Cell, CellKey, KEY_TAIL};

/// The flags that say which fields are as in the cell before, and so left out.
struct Same {
    key_length: u8,
    value_length: u8,
    kind: u8,
}

const DIFF: Same = Same { key_length: 0x01, value_length: 0x02, kind: 0x04 };
/// The number is to be taken from the timestamp before.
const DIFF_RELATIVE: u8 = 0x08;
/// Three bits from here on hold the number's size less one. It is little-endian.
const DIFF_SIZE_SHIFT: u8 = 4;
const DIFF_NEGATIVE: u8 = 0x80;

const FAST: Same = Same { key_length: 0x08, value_length: 0x10, kind: 0x20 };
/// Holds the number of leading bytes that the timestamp shares with the one before.
const FAST_SHARED_TIME: u8 = 0x07;
const FAST_SAME_VALUE: u8 = 0x40;

impl Same {
    #[inline(always)]
    fn flags(&self, cell: Cell, previous: &Previous) -> u8 {
        let flag = |flag: u8, same: bool| flag * u8::from(same);
        flag(self.key_length, cell.key().bytes().len() == previous.key.bytes().len())
            | flag(self.value_length, cell.value().len() == previous.value.len())
            | flag(self.kind, cell.key().type_code() == previous.key.type_code())
    }

    #[inline(always)]
    fn put_head(&self, out: &mut Vec<u8>, flags: u8, cell: Cell, shared: usize) {
        out.push(flags);
        if flags & self.key_length == 0 {
            varint::write_uvint(cell.key().bytes().len() as u64, out);
        }
        if flags & self.value_length == 0 {
            varint::write_uvint(cell.value().len() as u64, out);
        }
        varint::write_uvint(shared as u64, out);
    }

    /// Returns the flags, the lengths of key and value, and the shared bytes.
    #[inline(always)]
    fn read_head(&self, input: &mut Input, current: &Current) -> Option<(u8, usize, usize, usize)> {
        let flags = input.u8()?;
        let key = if flags & self.key_length == 0 { input.length()? } else { current.key.len() };
        let value = if flags & self.value_length == 0 { input.length()? } else { current.value.len() };
        Some((flags, key, value, input.length()?))
    }
}

#[inline(always)]
fn put_column(out: &mut Vec<u8>, key: CellKey, shared: usize) {
    let row_end = 2 + key.row().len();
    if shared < row_end {
        out.extend_from_slice(&key.bytes()[shared..row_end]);
        out.extend_from_slice(key.qualifier());
    } else {
        out.extend_from_slice(&key.column()[shared..]);
    }
}

/// Leaves the key without its timestamp and type, and returns those of the cell before.
#[inline(always)]
fn read_column(input: &mut Input, current: &mut Current, length: usize, shared: usize) -> Option<([u8; 8], u8)> {
    let [timestamp @ .., kind] = current.key.last_chunk::<KEY_TAIL>().copied().unwrap_or_default();
    current.keep(shared)?;
    let key = &mut current.key;
    key.extend_from_slice(input.take(2_usize.saturating_sub(shared))?);
    let row_end = 2 + usize::from(u16::from_be_bytes(*key.first_chunk()?));
    if shared < row_end {
        key.extend_from_slice(input.take(row_end - key.len())?);
        key.push(current.family.len() as u8);
        key.extend_from_slice(current.family);
    }
    key.extend_from_slice(input.take(length.checked_sub(key.len() + KEY_TAIL)?)?);
    Some((timestamp, kind))
}

/// Writes all that precedes the value, and returns whether the value must follow.
#[inline]
pub(super) fn put_key(out: &mut Vec<u8>, cell: Cell, previous: Option<Previous>) -> bool {
    let key = cell.key();
    let size = |number: i64| (number.unsigned_abs() | 1).ilog2() as u8 / 8 + 1;
    let (mut flags, mut number, mut shared) = (0, key.timestamp(), 0);
    if let Some(previous) = previous {
        (flags, shared) = (DIFF.flags(cell, &previous), previous.step.shared);
        let difference = previous.key.timestamp().wrapping_sub(number);
        if size(difference) < size(number) {
            (flags, number) = (flags | DIFF_RELATIVE, difference);
        }
    } else {
        out.push(key.family().len() as u8);
        out.extend_from_slice(key.family());
    }
    flags |= ((size(number) - 1) << DIFF_SIZE_SHIFT) | if number < 0 { DIFF_NEGATIVE } else { 0 };
    DIFF.put_head(out, flags, cell, shared);
    put_column(out, key, shared);
    out.extend_from_slice(&number.unsigned_abs().to_le_bytes()[..size(number).into()]);
    if flags & DIFF.kind == 0 {
        out.push(key.type_code());
    }
    true
}

#[inline]
pub(super) fn read<'a>(input: &mut Input<'a>, current: &mut Current<'a>) -> Option<()> {
    if current.key.is_empty() {
        let length = input.u8()?;
        current.family = input.take(length.into())?;
    }
    let (flags, key_length, value_length, shared) = DIFF.read_head(input, current)?;
    let (last_timestamp, last_kind) = read_column(input, current, key_length, shared)?;
    let number = input.take(usize::from((flags >> DIFF_SIZE_SHIFT) & 7) + 1)?;
    let mut timestamp = number.iter().rev().fold(0, |number, byte| (number << 8) | i64::from(*byte));
    if flags & DIFF_NEGATIVE != 0 {
        timestamp = timestamp.wrapping_neg();
    }
    if flags & DIFF_RELATIVE != 0 {
        timestamp = i64::from_be_bytes(last_timestamp).wrapping_sub(timestamp);
    }
    current.key.extend(timestamp.to_be_bytes());
    current.key.push(if flags & DIFF.kind == 0 { input.u8()? } else { last_kind });
    current.value = input.take(value_length)?;
    Some(())
}

/// Writes all that precedes the value, and returns whether the value must follow.
#[inline(always)]
pub(super) fn put_fast_key(out: &mut Vec<u8>, cell: Cell, previous: Option<Previous>) -> bool {
    let key = cell.key();
    let Some(previous) = previous else {
        FAST.put_head(out, 0, cell, 0);
        out.extend_from_slice(key.bytes());
        return true;
    };
    let shared_time = ((key.timestamp() ^ previous.key.timestamp()) | 1).leading_zeros() as u8 / 8;
    let same_value = out[previous.value.clone()] == *cell.value();
    let flags = FAST.flags(cell, &previous) | shared_time | if same_value { FAST_SAME_VALUE } else { 0 };
    FAST.put_head(out, flags, cell, previous.step.shared);
    put_column(out, key, previous.step.shared);
    // Eight bytes and a cut cost less than a copy of unknown length.
    out.extend_from_slice(&(key.timestamp() << (8 * shared_time)).to_be_bytes());
    out.truncate(out.len() - usize::from(shared_time));
    if flags & FAST.kind == 0 {
        out.push(key.type_code());
    }
    !same_value
}

#[inline]
pub(super) fn read_fast<'a>(input: &mut Input<'a>, current: &mut Current<'a>) -> Option<()> {
    let (flags, key_length, value_length, shared) = FAST.read_head(input, current)?;
    if current.key.is_empty() {
        let key = input.take(key_length)?;
        current.family = CellKey::parse(key).ok()?.family();
        current.key.extend_from_slice(key);
    } else {
        let (last_timestamp, last_kind) = read_column(input, current, key_length, shared)?;
        let shared_time = usize::from(flags & FAST_SHARED_TIME);
        current.key.extend_from_slice(&last_timestamp[..shared_time]);
        current.key.extend_from_slice(input.take(8 - shared_time)?);
        current.key.push(if flags & FAST.kind == 0 { input.u8()? } else { last_kind });
    }
    if flags & FAST_SAME_VALUE == 0 {
        current.value = input.take(value_length)?;
    }
    Some(())
}
