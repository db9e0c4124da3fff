//! Reads an object by ranges. Once reads follow one another, the next blocks are fetched side by side.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::{GetOptions, ObjectMeta};
use parking_lot::Mutex;

use super::client::{Allowance, Client};
use crate::runtime::{Reservation, Task, spawn};
use crate::storage::ReadAt;

const BLOCK_BYTES: u64 = 4 << 20;
const BLOCKS_AHEAD: u64 = 3;

pub struct Download {
    object: Arc<dyn ReadAt>,
    ahead: Mutex<Ahead>,
}

struct Object {
    client: Arc<Client>,
    meta: ObjectMeta,
}

#[derive(Default)]
struct Ahead {
    /// The reads that followed one another.
    run: Range<u64>,
    /// What the last of them gave. A reader of blocks asks again for the one that its buffer cut.
    last: Bytes,
    /// The bytes after the run: those that have arrived, then those on their way.
    arrived: Option<(Bytes, Reservation)>,
    coming: VecDeque<Task<io::Result<(Bytes, Reservation)>>>,
    requested_to: u64,
}

impl Download {
    pub fn new(client: Arc<Client>, meta: ObjectMeta) -> Download {
        Download { object: Arc::new(Object { client, meta }), ahead: Mutex::default() }
    }
}

impl ReadAt for Download {
    fn length(&self) -> u64 {
        self.object.length()
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let range = offset..offset + length as u64;
        // Threads that share a file read in different places, and must not wait for each other.
        let Some(mut ahead) = self.ahead.try_lock() else { return self.object.read_at(offset, length) };
        ahead.read(&self.object, range).inspect_err(|_| *ahead = Ahead::default())
    }
}

impl ReadAt for Object {
    fn length(&self) -> u64 {
        self.meta.size
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let range = offset..offset + length as u64;
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.meta.e_tag.clone());
        let bytes =
            self.client.call(async |store| store.get_opts(&self.meta.location, options).await?.bytes().await)?;
        if bytes.len() == length { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

impl Ahead {
    fn read(&mut self, object: &Arc<dyn ReadAt>, mut range: Range<u64>) -> io::Result<Bytes> {
        let (last, mut pieces) = (std::mem::take(&mut self.last), Vec::new());
        let again = self.run.end.saturating_sub(range.start) as usize;
        if (1..=last.len()).contains(&again) && range.end > self.run.end {
            pieces.push(last.slice(last.len() - again..));
            range.start = self.run.end;
        }
        if range.start != self.run.end {
            *self = Ahead { run: range.start..range.start, requested_to: range.start, ..Ahead::default() };
        }
        let not_requested = self.requested_to.min(range.end)..range.end;
        let mut wanted = (not_requested.start - range.start) as usize;
        self.requested_to = self.requested_to.max(range.end);
        // Never further ahead than the run is long, so that a short read wastes little.
        let reach = (self.run.end - self.run.start).min(BLOCKS_AHEAD * BLOCK_BYTES);
        self.request(object, range.end + reach, reach.min(BLOCK_BYTES));
        self.run.end = range.end;

        while wanted > 0 {
            let block = self.arrived.take().map(Ok).or_else(|| self.coming.pop_front().map(Task::join));
            let (mut bytes, reservation) = block.ok_or(ErrorKind::UnexpectedEof)??;
            let length = wanted.min(bytes.len());
            pieces.push(bytes.split_to(length));
            wanted -= length;
            self.arrived = (!bytes.is_empty()).then_some((bytes, reservation));
        }
        let rest = object.read_at(not_requested.start, (not_requested.end - not_requested.start) as usize)?;
        // A copy, since a slice would keep its whole block in memory after the budget has it back.
        self.last = if pieces.is_empty() { rest } else { [pieces, vec![rest]].concat().concat().into() };
        Ok(self.last.clone())
    }

    fn request(&mut self, object: &Arc<dyn ReadAt>, up_to: u64, block_bytes: u64) {
        while self.requested_to < up_to.min(object.length()) {
            let (offset, length) = (self.requested_to, block_bytes.min(object.length() - self.requested_to) as usize);
            let Some(reservation) = Allowance::try_reserve(length) else { return };
            self.requested_to += length as u64;
            let object = object.clone();
            self.coming.push_back(spawn(move || Ok((object.read_at(offset, length)?, reservation))));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread::{ThreadId, current};

    use super::*;

    /// Counts the bytes that the reader's own thread had to wait for.
    struct Counted(Bytes, ThreadId, Mutex<usize>);

    impl ReadAt for Counted {
        fn length(&self) -> u64 {
            self.0.len() as u64
        }

        fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
            *self.2.lock() += if current().id() == self.1 { length } else { 0 };
            Ok(self.0.slice(offset as usize..offset as usize + length))
        }
    }

    #[test]
    fn reads_that_overlap_are_still_served_ahead() {
        let bytes: Bytes = (0..10_000_u32).flat_map(u32::to_be_bytes).collect();
        for overlap in [0, 1, 300, 999] {
            let object = Arc::new(Counted(bytes.clone(), current().id(), Mutex::default()));
            let download = Download { object: object.clone(), ahead: Mutex::default() };
            for start in (0..39_000).step_by(1000 - overlap).chain([20_000, 20_100, 19_900]) {
                assert_eq!(download.read_at(start as u64, 1000).unwrap(), bytes[start..start + 1000]);
            }
            assert!(*object.2.lock() <= 5000, "{overlap}: {}", object.2.lock());
        }
    }
}
