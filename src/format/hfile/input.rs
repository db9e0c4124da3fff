//! Takes fields off the front of a block. `None` means that the block is malformed.

use crate::format::varint;

pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// A length inside an encoded data block.
    #[inline]
    pub fn length(&mut self) -> Option<usize> {
        varint::read_uvint(&mut self.0)?.try_into().ok()
    }

    #[inline]
    pub fn hadoop_number(&mut self) -> Option<i64> {
        varint::read_hvint(&mut self.0)
    }

    /// Bytes that follow their length in Hadoop's form.
    pub fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.hadoop_number()?.try_into().ok()?;
        self.take(length)
    }
}
