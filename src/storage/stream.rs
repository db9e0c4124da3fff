//! A cursor over a range of a file, from which smaller ranges can be split to be read side by side.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::FileReader;
use crate::model::damage;

/// Tests use a tiny one, so that every kind of field straddles two buffers.
const BUFFER: u64 = if cfg!(test) { 61 } else { 1 << 20 };

#[derive(Clone)]
pub struct Stream {
    file: Arc<FileReader>,
    buffer: Bytes,
    /// What follows the buffer.
    unread: Range<u64>,
}

impl Stream {
    /// From `offset` to the end of the file.
    pub fn new(file: &FileReader, offset: u64) -> Stream {
        Stream { file: Arc::new(file.clone()), buffer: Bytes::new(), unread: offset.min(file.length())..file.length() }
    }

    /// Only the bytes that were read already at `offset`.
    pub fn of_bytes(file: &FileReader, offset: u64, buffer: Bytes) -> Stream {
        let end = offset + buffer.len() as u64;
        Stream { file: Arc::new(file.clone()), buffer, unread: end..end }
    }

    #[inline]
    pub fn position(&self) -> u64 {
        self.unread.start - self.buffer.len() as u64
    }

    #[inline]
    pub fn remaining(&self) -> u64 {
        self.unread.end - self.position()
    }

    /// Fails unless that many bytes are left.
    #[inline]
    pub fn expect(&self, length: u64) -> io::Result<()> {
        match self.remaining() {
            left if left < length => Err(damage(format!("the data ends after {left} of the next {length} bytes"))),
            _ => Ok(()),
        }
    }

    /// Takes off the next bytes without reading them.
    pub fn split_to(&mut self, length: u64) -> io::Result<Stream> {
        self.expect(length)?;
        let end = self.position() + length;
        let buffer = self.buffer.split_to(length.min(self.buffer.len() as u64) as usize);
        let unread = self.unread.start.min(end)..end;
        self.unread.start = self.unread.start.max(end);
        Ok(Stream { file: self.file.clone(), buffer, unread })
    }

    /// Moves to the first `pattern` that starts before the offset `limit`, if there is one.
    pub fn find(&mut self, pattern: &[u8], limit: u64) -> io::Result<bool> {
        while self.position() < limit && self.remaining() >= pattern.len() as u64 {
            // The buffer's last bytes may be the start of the pattern, so they are read again.
            self.unread.start = self.position();
            self.refill()?;
            if let Some(at) = memchr::memmem::find(&self.buffer, pattern) {
                self.consume(at);
                return Ok(self.position() < limit);
            }
            self.consume(self.buffer.len() + 1 - pattern.len());
        }
        Ok(false)
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        // Freed first, so that the allocator can hand out the same memory.
        self.buffer = Bytes::new();
        let length = BUFFER.min(self.unread.end - self.unread.start);
        self.buffer = self.file.read_at(self.unread.start, length as usize).map_err(io::Error::other)?;
        self.unread.start += length;
        Ok(())
    }
}

impl BufRead for Stream {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() && !self.unread.is_empty() {
            self.refill()?;
        }
        Ok(&self.buffer)
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.buffer.advance(length);
    }
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(into).inspect(|&length| self.consume(length))
    }
}
