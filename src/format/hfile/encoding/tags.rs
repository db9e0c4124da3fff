//! Tags of a family with COMPRESS_TAGS: `FF | varint length | tag` for a new one, or `u16 slot` for a recent one.

use crate::format::hfile::input::Input;

const NEW: u8 = 0xFF;
const SLOTS: usize = 127;

/// When it is full, a new tag takes the slot that was used longest ago.
#[derive(Default)]
pub struct Dictionary<'a> {
    /// Each tag with the time of its last use.
    slots: Vec<(&'a [u8], u64)>,
    clock: u64,
    tags: Vec<u8>,
}

impl<'a> Dictionary<'a> {
    /// Reads the tags of one cell, which take `length` bytes in their plain form.
    pub fn read(&mut self, input: &mut Input<'a>, length: usize) -> Option<&[u8]> {
        self.tags.clear();
        while self.tags.len() < usize::from(u16::try_from(length).ok()?) {
            let tag = self.read_tag(input)?;
            self.tags.extend(u16::try_from(tag.len()).ok()?.to_be_bytes());
            self.tags.extend_from_slice(tag);
        }
        (self.tags.len() == length).then_some(&self.tags)
    }

    fn read_tag(&mut self, input: &mut Input<'a>) -> Option<&'a [u8]> {
        self.clock += 1;
        let first = input.u8()?;
        if first != NEW {
            let (tag, used) = self.slots.get_mut(usize::from(u16::from_be_bytes([first, input.u8()?])))?;
            *used = self.clock;
            return Some(tag);
        }
        let length = input.length()?;
        let tag = input.take(length)?;
        if self.slots.len() < SLOTS {
            self.slots.push((tag, self.clock));
        } else {
            *self.slots.iter_mut().min_by_key(|(_, used)| *used)? = (tag, self.clock);
        }
        Some(tag)
    }
}
