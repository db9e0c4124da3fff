//! The records in a range of a part, gathered into batches.

use std::ops::Range;

use anyhow::{Context, Result};

use super::PartReader;
use super::decode::{ResultDecoder, row_of};
use crate::format::sequencefile::{Records, Step};
use crate::model::{BATCH_BYTES, Batch, BatchBuilder};

/// A batch of this size ends at a sync, so that the next one starts where a read can.
const NEARLY_FULL: usize = BATCH_BYTES / 4 * 3;

#[derive(Debug)]
pub struct Chunk {
    /// The offset from which a read would begin with this batch's first cell, if there is one.
    pub sync: Option<u64>,
    /// Never empty.
    pub batch: Batch,
}

/// Reads nothing before the first chunk is asked for, and nothing after an error.
pub struct Chunks {
    part: PartReader,
    state: State,
}

enum State {
    Unopened(Range<u64>),
    Open(Box<Cursor>),
    Ended(Option<Range<u64>>),
}

struct Cursor {
    records: Records,
    decoder: ResultDecoder,
    /// Whether the decoder is within a large record.
    in_record: bool,
    /// For the next chunk.
    sync: Option<u64>,
    began: u64,
    ended: Option<u64>,
}

impl Chunks {
    pub(super) fn of_range(part: PartReader, range: Range<u64>) -> Chunks {
        Chunks { part, state: State::Unopened(range) }
    }

    pub(super) fn of_records(part: PartReader, records: Records) -> Chunks {
        Chunks { part, state: State::open(records.offset(), records) }
    }

    /// The offsets at which the read really began and ended. Those of readers that divide a file chain from 0 to its
    /// length. `None` if no sync starts in the range, so that all of it is an earlier reader's; also before the end.
    pub fn span(&self) -> Option<Range<u64>> {
        match &self.state {
            State::Ended(span) => span.clone(),
            _ => None,
        }
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        let PartReader { file, header, .. } = &self.part;
        if let State::Unopened(range) = &self.state {
            self.state = match Records::open(file, header, range.clone())? {
                Some(records) => State::open(if range.start == 0 { 0 } else { records.offset() }, records),
                None => State::Ended(None),
            };
        }
        let State::Open(cursor) = &mut self.state else { return Ok(None) };
        let chunk =
            cursor.read().with_context(|| format!("{} at offset {}", file.location(), cursor.records.offset()))?;
        if let Some(ended) = cursor.ended {
            self.state = State::Ended(Some(cursor.began..ended));
        }
        Ok(Some(chunk).filter(|chunk| !chunk.batch.is_empty()))
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        self.read().inspect_err(|_| self.state = State::Ended(None)).transpose()
    }
}

impl State {
    fn open(began: u64, records: Records) -> State {
        let decoder = ResultDecoder::default();
        State::Open(Box::new(Cursor { records, decoder, in_record: false, sync: Some(began), began, ended: None }))
    }
}

impl Cursor {
    /// The batch is empty only at the end.
    fn read(&mut self) -> Result<Chunk> {
        let mut sync = self.sync.take();
        let mut cells = BatchBuilder::full_size();
        while !cells.is_full() {
            if self.in_record {
                let (key, value) = self.records.large();
                self.in_record = self.decoder.next(value, row_of(key)?, &mut cells)?;
                continue;
            }
            match self.records.step()? {
                Step::Record { key, value } => self.decoder.decode_whole(key, value, &mut cells)?,
                Step::Large => {
                    self.decoder.begin(self.records.large().1, None)?;
                    self.in_record = true;
                }
                Step::Sync(offset) if cells.is_empty() => sync = Some(offset),
                Step::Sync(offset) if sync.is_none() || cells.len() >= NEARLY_FULL => {
                    self.sync = Some(offset);
                    break;
                }
                Step::Sync(_) => {}
                Step::End(offset) => {
                    self.ended = Some(offset);
                    break;
                }
            }
        }
        Ok(Chunk { sync, batch: cells.finish() })
    }
}
