//! Reads an object by ranges. Once reads follow one another, the next blocks are fetched side by side.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use object_store::{GetOptions, ObjectMeta};
use parking_lot::Mutex;

use super::client::{Allowance, Client};
use crate::runtime::{Reservation, Task, spawn};
use crate::storage::ReadAt;

const BLOCK_BYTES: u64 = 4 << 20;
const BLOCKS_AHEAD: u64 = 3;

pub struct Download {
    object: Arc<Object>,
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
        self.object.meta.size
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let range = offset..offset + length as u64;
        // Threads that share a file read in different places, and must not wait for each other.
        let Some(mut ahead) = self.ahead.try_lock() else { return self.object.get(range) };
        ahead.read(&self.object, range).inspect_err(|_| *ahead = Ahead::default())
    }
}

impl Object {
    fn get(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let options = GetOptions::new().with_range(Some(range.clone())).with_if_match(self.meta.e_tag.clone());
        let bytes =
            self.client.call(async |store| store.get_opts(&self.meta.location, options).await?.bytes().await)?;
        if bytes.len() as u64 == range.end - range.start { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

impl Ahead {
    fn read(&mut self, object: &Arc<Object>, range: Range<u64>) -> io::Result<Bytes> {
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

        let mut pieces = Vec::new();
        while wanted > 0 {
            let block = self.arrived.take().map(Ok).or_else(|| self.coming.pop_front().map(Task::join));
            let (mut bytes, reservation) = block.ok_or(ErrorKind::UnexpectedEof)??;
            let length = wanted.min(bytes.len());
            pieces.push(bytes.split_to(length));
            wanted -= length;
            self.arrived = (!bytes.is_empty()).then_some((bytes, reservation));
        }
        let rest = object.get(not_requested)?;
        if pieces.is_empty() {
            return Ok(rest);
        }
        // A copy, since a slice would keep its whole block in memory after the budget has it back.
        let mut whole = BytesMut::with_capacity((range.end - range.start) as usize);
        pieces.iter().chain([&rest]).for_each(|piece| whole.extend_from_slice(piece));
        Ok(whole.freeze())
    }

    fn request(&mut self, object: &Arc<Object>, up_to: u64, block_bytes: u64) {
        while self.requested_to < up_to.min(object.meta.size) {
            let block = self.requested_to..object.meta.size.min(self.requested_to + block_bytes);
            let Some(reservation) = Allowance::try_reserve((block.end - block.start) as usize) else { return };
            self.requested_to = block.end;
            let object = object.clone();
            self.coming.push_back(spawn(move || Ok((object.get(block)?, reservation))));
        }
    }
}
