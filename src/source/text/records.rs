//! Cuts text into records, and records into fields.
//!
//! Cutting is a quick serial search for line ends and quotes, so that all cores can work on one file. It also finds
//! the misplaced quotes that the `csv` crate would take in silence.

use std::collections::VecDeque;
use std::io::Read;
use std::ops::Range;

use anyhow::{Result, bail};
use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memchr3};

/// Above the 10 MiB that HBase takes for a cell by default.
const MAX_RECORD_BYTES: usize = 16 << 20;
const CHUNK_BYTES: usize = 256 << 10;
const QUOTE: u8 = b'"';
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
pub const QUOTE_ADVICE: &str = "write a quote inside quotes twice, or add --no-quotes if quotes are plain text here";

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub has_quotes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Proper,
    /// A closing quote is followed by text.
    Broken,
}

pub struct Record {
    /// Without the line end.
    pub bytes: Range<usize>,
    /// Of its start, from 1.
    pub line: u64,
    pub quoting: Quoting,
}

pub enum Cut {
    /// A record of this length, the next one's offset, and the line breaks within quotes.
    Record {
        length: usize,
        next: usize,
        quoting: Quoting,
        breaks: u64,
    },
    NeedsMore {
        in_quotes: bool,
    },
    /// A quote that is not properly closed has run past its line, so nothing tells where the next record starts.
    Runaway,
}

impl Dialect {
    /// Whether each line of a quoted record is a whole record too. Files with tabs or pipes often have no quoting, and
    /// their values seldom hold the delimiter, so there two stray quotes are the likelier reading.
    pub fn could_be_lines(self, record: &[u8], width: usize) -> bool {
        b"\t|".contains(&self.delimiter)
            && memchr(b'\n', record).is_some()
            && record.split(|byte| *byte == b'\n').all(|line| memchr_iter(self.delimiter, line).count() + 1 == width)
    }

    /// Finds the end of the record at the start of `text`. `is_all` says that nothing follows the text.
    pub fn cut(self, text: &[u8], is_all: bool) -> Cut {
        let (mut at, mut quoting, mut breaks) = (0, Quoting::None, 0);
        loop {
            let found = match self.has_quotes && quoting != Quoting::Broken {
                true => memchr3(b'\n', b'\r', QUOTE, &text[at..]),
                false => memchr2(b'\n', b'\r', &text[at..]),
            };
            at = found.map_or(text.len(), |found| at + found);
            let end_length = match &text[at..] {
                [] | [b'\r'] if !is_all => return Cut::NeedsMore { in_quotes: false },
                [] => 0,
                [b'\r', b'\n', ..] => 2,
                [QUOTE, ..] if at > 0 && text[at - 1] != self.delimiter => {
                    at += 1;
                    continue;
                }
                [QUOTE, quoted @ ..] => {
                    let Some(length) = closing_quote(quoted) else {
                        return if is_all { Cut::Runaway } else { Cut::NeedsMore { in_quotes: true } };
                    };
                    breaks += line_breaks(&quoted[..length]);
                    at += length + 2;
                    let ends_field = text.get(at).is_none_or(|next| [self.delimiter, b'\n', b'\r'].contains(next));
                    quoting = if ends_field { Quoting::Proper } else { Quoting::Broken };
                    if !ends_field && breaks > 0 {
                        return Cut::Runaway;
                    }
                    continue;
                }
                _ => 1,
            };
            return Cut::Record { length: at, next: at + end_length, quoting, breaks };
        }
    }
}

fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = memchr(QUOTE, text)?;
    while text.get(at + 1) == Some(&QUOTE) {
        at += 2 + memchr(QUOTE, &text[at + 2..])?;
    }
    Some(at)
}

fn line_breaks(text: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

pub struct Chunk {
    pub text: Vec<u8>,
    pub records: Vec<Record>,
    pub ends_file: bool,
}

/// A file on its way to chunks of whole records.
pub struct Cutter {
    input: Box<dyn Read + Send>,
    /// Read, but not yet cut.
    pub rest: Vec<u8>,
    /// Whether `rest` reaches the end of the file.
    pub is_all: bool,
    /// The number of the line that `rest` starts with.
    pub line: u64,
}

impl Cutter {
    pub fn new(input: Box<dyn Read + Send>) -> Result<Cutter> {
        let mut cutter = Cutter { input, rest: Vec::new(), is_all: false, line: 1 };
        cutter.read_more()?;
        if cutter.rest.starts_with(BYTE_ORDER_MARK) {
            cutter.rest.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(cutter)
    }

    /// Doubles what it holds of a long record, so that searching it again and again stays linear.
    pub fn read_more(&mut self) -> Result<()> {
        let wanted = self.rest.len().min(MAX_RECORD_BYTES.saturating_sub(self.rest.len())).max(CHUNK_BYTES);
        self.rest.reserve_exact(wanted);
        self.is_all |= self.input.by_ref().take(wanted as u64).read_to_end(&mut self.rest)? < wanted;
        Ok(())
    }

    /// Drops this many physical lines.
    pub fn skip_lines(&mut self, count: u64) -> Result<()> {
        let (plain, wanted) = (Dialect { delimiter: b'\n', has_quotes: false }, self.line.saturating_add(count));
        while self.line < wanted && self.next(plain, wanted)?.is_some() {}
        Ok(())
    }

    /// The next records that start before the line `until`, or `None` at the end of the file.
    pub fn next(&mut self, dialect: Dialect, until: u64) -> Result<Option<Chunk>> {
        let (mut records, mut at) = (Vec::new(), 0);
        if self.rest.len() < CHUNK_BYTES / 2 && !self.is_all {
            self.read_more()?;
        }
        while at < self.rest.len().min(CHUNK_BYTES) && self.line < until {
            let (line, limit) = (self.line, MAX_RECORD_BYTES >> 20);
            match dialect.cut(&self.rest[at..], self.is_all) {
                Cut::Record { length, next, quoting, breaks } if length <= MAX_RECORD_BYTES => {
                    records.push(Record { bytes: at..at + length, line, quoting });
                    (at, self.line) = (at + next, line + 1 + breaks);
                }
                // Earlier lines may have a fault of their own, which is the one to report.
                _ if !records.is_empty() => break,
                Cut::NeedsMore { .. } if self.rest.len() <= MAX_RECORD_BYTES + 1 => self.read_more()?,
                Cut::Runaway => return Err(damaged!("line {line}: a quote is not closed; {QUOTE_ADVICE}")),
                Cut::NeedsMore { in_quotes: true } => {
                    return Err(damaged!("line {line}: a quote is not closed within {limit} MiB; {QUOTE_ADVICE}"));
                }
                _ => bail!("line {line}: the record is over the limit of {limit} MiB"),
            }
        }
        let rest = self.rest.split_off(at);
        let text = std::mem::replace(&mut self.rest, rest);
        Ok((!records.is_empty()).then_some(Chunk { text, records, ends_file: self.is_all && self.rest.is_empty() }))
    }
}

pub struct Splitter {
    delimiter: u8,
    reader: csv::Reader<VecDeque<u8>>,
    unquoted: csv::ByteRecord,
    fields: Vec<Range<usize>>,
}

/// The fields of one record.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    text: &'a [u8],
    ranges: &'a [Range<usize>],
}

impl Splitter {
    pub fn new(delimiter: u8) -> Splitter {
        // The reader takes a byte order mark off its first input, which would shift the quotes of a record.
        let start = VecDeque::from(b"-\n".to_vec());
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(start);
        let _ = reader.byte_headers();
        Splitter { delimiter, reader, unquoted: csv::ByteRecord::new(), fields: Vec::new() }
    }

    /// Of a record with more than `limit` fields, the last one given holds all the rest.
    pub fn split<'a>(&'a mut self, record: &'a [u8], quoting: Quoting, limit: usize) -> Result<Fields<'a>> {
        self.fields.clear();
        if quoting == Quoting::Proper {
            self.reader.get_mut().extend(record);
            self.reader.get_mut().push_back(b'\n');
            self.reader.read_byte_record(&mut self.unquoted)?;
            let text = self.unquoted.as_slice();
            self.fields.extend((0..limit).map_while(|at| self.unquoted.range(at)));
            self.fields.extend(self.unquoted.range(limit).map(|rest| rest.start..text.len()));
            return Ok(Fields { text, ranges: &self.fields });
        }
        let mut start = 0;
        for end in memchr_iter(self.delimiter, record).take(limit) {
            self.fields.push(std::mem::replace(&mut start, end + 1)..end);
        }
        self.fields.push(start..record.len());
        Ok(Fields { text: record, ranges: &self.fields })
    }
}

impl<'a> Fields<'a> {
    pub fn len(self) -> usize {
        self.ranges.len()
    }

    pub fn get(self, at: usize) -> Option<&'a [u8]> {
        self.ranges.get(at).map(|range| &self.text[range.clone()])
    }

    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        self.ranges.iter().map(move |range| &self.text[range.clone()])
    }
}
