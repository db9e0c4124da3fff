//! The records in a range of a SequenceFile, read in bounded memory whatever their size.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use anyhow::{Context, Result};
use bytes::Bytes;

use super::block::Block;
use super::{Header, Layout, SYNC_ESCAPE};
use crate::format::codec::Decoder;
use crate::format::pieces::{cut, gather, read_array, read_u32, skip};
use crate::storage::{FileReader, Stream};

/// Keys and values up to this size are handed over in one piece.
const SMALL: usize = 64 << 10;

pub enum Step<'a> {
    /// A sync marker at this offset.
    Sync(u64),
    /// A key over 64 KiB is given as empty.
    Record { key: &'a [u8], value: &'a [u8] },
    /// A record whose value is over 64 KiB, to be read through [`Records::large`].
    Large,
    /// The offset of the sync marker that ends the range, or the end of the file.
    End(u64),
}

pub struct Records {
    value: Value,
    key: Vec<u8>,
    marker: [u8; 16],
    /// The first sync at or after this offset is the end.
    limit: u64,
    /// Where the current record or block starts.
    offset: u64,
}

/// The file, seen as what is left of the current record's value.
struct Value {
    input: Stream,
    source: Source,
    /// Bytes taken from the source already. They come first, from `staged_at`.
    staged: Vec<u8>,
    staged_at: usize,
    /// Bytes still in the source, unless the value is compressed alone and so ends with its stream.
    left: usize,
}

enum Source {
    Plain,
    Record(Box<Decoder<Stream>>),
    Block(Box<Block>),
}

impl Records {
    /// Reads as a Hadoop input split does: from the first sync at or after the start of the range, or from the first
    /// record if that is 0, to the first sync at or after its end. `None` if it would start outside the range.
    pub fn open(file: &FileReader, header: &Header, range: Range<u64>) -> Result<Option<Records>> {
        let mut input = Stream::new(file, range.start.max(header.length));
        let starts = if range.start == 0 { range.end > 0 } else { input.find(&header.sync(), range.end)? };
        starts.then(|| Records::new(file, header, input, range.end)).transpose()
    }

    /// Reads the bytes that are at `offset` in the file, which start with a sync.
    pub fn of_bytes(file: &FileReader, header: &Header, offset: u64, bytes: Bytes) -> Result<Records> {
        Records::new(file, header, Stream::of_bytes(file, offset, bytes), u64::MAX)
    }

    fn new(file: &FileReader, header: &Header, input: Stream, limit: u64) -> Result<Records> {
        let nothing = Stream::of_bytes(file, 0, Bytes::new());
        let source = match header.codec().with_context(|| format!("cannot read {}", file.location()))? {
            None => Source::Plain,
            Some(codec) if header.layout == Layout::Block => Source::Block(Box::new(Block::new(codec, &nothing)?)),
            Some(codec) => Source::Record(Box::new(Decoder::new(codec, nothing)?)),
        };
        let offset = input.position();
        let value = Value { input, source, staged: Vec::new(), staged_at: 0, left: 0 };
        Ok(Records { value, key: Vec::new(), marker: header.marker, limit, offset })
    }

    /// Where the current record or block starts.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Passes over what is left of the last record. Not to be called after the end or an error.
    #[inline]
    pub fn step(&mut self) -> Result<Step<'_>> {
        self.value.finish()?;
        let Value { input, source, .. } = &mut self.value;
        if let Source::Block(block) = source
            && let Some((key_length, value_length)) = block.next()?
        {
            read_key(&mut block.keys, key_length, &mut self.key)?;
            return self.record(value_length);
        }
        self.offset = input.position();
        if input.remaining() == 0 {
            return Ok(Step::End(self.offset));
        }
        let length = read_u32(input)?;
        if length == SYNC_ESCAPE || matches!(source, Source::Block(_)) {
            return self.sync(length);
        }
        let key_length = read_u32(input)?;
        if length > i32::MAX as u32 || key_length > length {
            return Err(damaged!("a record claims {length} bytes, of which {key_length} are its key"));
        }
        input.expect(length.into())?;
        read_key(input, key_length as usize, &mut self.key)?;
        self.record((length - key_length) as usize)
    }

    /// The key of a [`Step::Large`] and the rest of its value.
    pub fn large(&mut self) -> (&[u8], &mut impl BufRead) {
        (&self.key, &mut self.value)
    }

    fn sync(&mut self, escape: u32) -> Result<Step<'static>> {
        let Value { input, source, .. } = &mut self.value;
        if escape != SYNC_ESCAPE || read_array(input)? != self.marker {
            return Err(damaged!("the sync marker differs from the header's"));
        }
        if self.offset >= self.limit {
            return Ok(Step::End(self.offset));
        }
        if let Source::Block(block) = source {
            block.load(input)?;
        }
        Ok(Step::Sync(self.offset))
    }

    #[inline]
    fn record(&mut self, stored_length: usize) -> Result<Step<'_>> {
        Ok(match self.value.begin(stored_length)? {
            Some(value) => Step::Record { key: &self.key, value },
            None => Step::Large,
        })
    }
}

#[inline]
fn read_key(input: &mut impl BufRead, length: usize, key: &mut Vec<u8>) -> io::Result<()> {
    if length > SMALL {
        key.clear();
        return skip(input, length as u64);
    }
    gather(input, length, key).map(drop)
}

impl Value {
    /// Returns the whole value if it is small.
    #[inline]
    fn begin(&mut self, stored_length: usize) -> io::Result<Option<&[u8]>> {
        if let Source::Record(decoder) = &mut self.source {
            decoder.restart(self.input.split_to(stored_length as u64)?);
            return self.stage();
        }
        self.left = stored_length;
        if stored_length > SMALL {
            return Ok(None);
        }
        if self.unstaged()?.len() < stored_length {
            return self.stage();
        }
        self.unstaged().map(Some)
    }

    /// Gathers the value, or enough of it to know that it is large.
    fn stage(&mut self) -> io::Result<Option<&[u8]>> {
        let mut staged = std::mem::take(&mut self.staged);
        while staged.len() <= SMALL {
            let piece = self.unstaged()?;
            let length = piece.len().min(SMALL + 1);
            if length == 0 {
                break;
            }
            staged.extend_from_slice(&piece[..length]);
            self.consume(length);
        }
        self.staged = staged;
        Ok((self.staged.len() <= SMALL).then_some(&self.staged))
    }

    #[inline]
    fn unstaged(&mut self) -> io::Result<&[u8]> {
        let buffer = match &mut self.source {
            Source::Record(decoder) => return decoder.fill_buf(),
            _ if self.left == 0 => return Ok(&[]),
            Source::Plain => self.input.fill_buf()?,
            Source::Block(block) => block.values.fill_buf()?,
        };
        if buffer.is_empty() { Err(cut()) } else { Ok(&buffer[..buffer.len().min(self.left)]) }
    }

    #[inline]
    fn finish(&mut self) -> io::Result<()> {
        self.staged.clear();
        self.staged_at = 0;
        loop {
            match self.unstaged()?.len() {
                0 => return Ok(()),
                length => self.consume(length),
            }
        }
    }
}

impl BufRead for Value {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.staged_at < self.staged.len() { Ok(&self.staged[self.staged_at..]) } else { self.unstaged() }
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        if self.staged_at < self.staged.len() {
            self.staged_at += length;
            return;
        }
        match &mut self.source {
            Source::Record(decoder) => return decoder.consume(length),
            Source::Plain => self.input.consume(length),
            Source::Block(block) => block.values.consume(length),
        }
        self.left -= length;
    }
}

impl Read for Value {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(into).inspect(|&length| self.consume(length))
    }
}

/// Reads and checks the whole file, whatever its classes.
pub fn count_records(file: &FileReader, header: &Header) -> Result<u64> {
    let mut records = Records::new(file, header, Stream::new(file, header.length), u64::MAX)?;
    let mut count = 0;
    loop {
        match records.step() {
            Ok(Step::End(_)) => return Ok(count),
            Ok(Step::Sync(_)) => {}
            Ok(Step::Record { .. } | Step::Large) => count += 1,
            Err(error) => return Err(error.context(format!("{} at offset {}", file.location(), records.offset))),
        }
    }
}
