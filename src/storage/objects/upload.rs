//! Writes an object: a small one in one request, a large one in parts that travel side by side.
//!
//! The library cannot finish an upload in parts on condition that the name is free. So such an upload first claims its
//! name with a small object, which the finished one replaces. The claim holds the upload's id, so that whoever removes
//! it after a crash can also free the parts, which no listing shows but the store charges for.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{MultipartId, ObjectMeta, ObjectStoreExt, PutMode, PutPayload, PutPayloadMut};

use super::client::{Allowance, Client};
use crate::runtime::{Task, spawn};
use crate::storage::{Upload, if_present};

/// The least that S3 and Google take.
const PART_BYTES: usize = 5 << 20;
/// They take 10,000 parts, so parts double in size after this many: enough for 300 GiB.
const PARTS_OF_A_SIZE: usize = 2000;
const PARTS_IN_FLIGHT: usize = 4;
const BUFFER_BLOCK: usize = 256 << 10;
const CLAIM: &str = "hferry: unfinished upload ";
const MAX_CLAIM_BYTES: u64 = 2048;

pub struct ObjectUpload {
    client: Arc<Client>,
    key: Path,
    buffer: PutPayloadMut,
    /// Of an upload in parts that is neither finished nor aborted.
    id: Option<MultipartId>,
    is_claimed: bool,
    has_failed: bool,
    sent: Vec<PartId>,
    in_flight: VecDeque<Task<io::Result<PartId>>>,
}

impl ObjectUpload {
    pub fn new(client: Arc<Client>, key: Path) -> ObjectUpload {
        let (buffer, sent, in_flight) = (new_buffer(), Vec::new(), VecDeque::new());
        ObjectUpload { client, key, buffer, id: None, is_claimed: false, has_failed: false, sent, in_flight }
    }

    fn next_number(&self) -> usize {
        self.sent.len() + self.in_flight.len()
    }

    fn room(&self) -> usize {
        (PART_BYTES << (self.next_number() / PARTS_OF_A_SIZE)) - self.buffer.content_length()
    }

    fn take_buffer(&mut self) -> PutPayload {
        std::mem::replace(&mut self.buffer, new_buffer()).freeze()
    }

    fn put_if_absent(&self, contents: PutPayload) -> io::Result<()> {
        self.client.call(async |store| store.put_opts(&self.key, contents, PutMode::Create.into()).await).map(drop)
    }

    fn begin(&mut self) -> io::Result<MultipartId> {
        let id = self.client.call(async |store| store.create_multipart(&self.key).await)?;
        self.id = Some(id.clone());
        self.put_if_absent(format!("{CLAIM}{id}").into())?;
        self.is_claimed = true;
        Ok(id)
    }

    /// Returns at once if the budget has room for the part while the next is filled.
    fn send_part(&mut self) -> io::Result<MultipartId> {
        // A lost part must not be followed by others, whatever the caller does with the error.
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(io::Error::other("an earlier part of the upload failed"));
        }
        let id = self.id.clone().map_or_else(|| self.begin(), Ok)?;
        self.wait_until(PARTS_IN_FLIGHT - 1)?;
        let (number, part) = (self.next_number(), self.take_buffer());
        let reservation = Allowance::try_reserve(part.content_length());
        let left_in_flight = if reservation.is_some() { PARTS_IN_FLIGHT } else { 0 };
        let (client, key, upload) = (self.client.clone(), self.key.clone(), id.clone());
        self.in_flight.push_back(spawn(move || {
            let _reservation = reservation;
            client.call(async |store| store.put_part(&key, &upload, number, part).await)
        }));
        self.wait_until(left_in_flight)?;
        self.has_failed = false;
        Ok(id)
    }

    fn wait_until(&mut self, in_flight: usize) -> io::Result<()> {
        while self.in_flight.len() > in_flight {
            self.sent.extend(self.in_flight.pop_front().map(Task::join).transpose()?);
        }
        Ok(())
    }
}

fn new_buffer() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BUFFER_BLOCK)
}

impl Write for ObjectUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.room() == 0 {
            self.send_part()?;
        }
        let length = bytes.len().min(self.room()).min(BUFFER_BLOCK);
        self.buffer.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for ObjectUpload {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        if self.id.is_none() && !self.has_failed {
            let contents = self.take_buffer();
            return self.put_if_absent(contents);
        }
        let id = self.send_part()?;
        self.wait_until(0)?;
        let parts = std::mem::take(&mut self.sent);
        self.client.call(async |store| store.complete_multipart(&self.key, &id, parts).await)?;
        self.id = None;
        Ok(())
    }
}

impl Drop for ObjectUpload {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        // A part that arrives after the abort would be kept.
        self.in_flight.drain(..).for_each(|part| drop(part.join()));
        let aborted = abort(&self.client, &self.key, &id);
        if let Err(error) = aborted.and_then(|()| if self.is_claimed { self.client.delete(&self.key) } else { Ok(()) })
        {
            tracing::warn!("the unfinished upload of {:?} is left in the store: {error}", self.key.as_ref());
        }
    }
}

fn abort(client: &Client, key: &Path, id: &MultipartId) -> io::Result<()> {
    if_present(client.call(async |store| store.abort_multipart(key, id).await)).map(drop)
}

/// Removes an object and, if it is a claim, the parts of its upload.
pub fn remove(client: &Client, object: &ObjectMeta) -> io::Result<()> {
    let key = &object.location;
    if object.size <= MAX_CLAIM_BYTES {
        let contents = client.call(async |store| store.get(key).await?.bytes().await)?;
        if let Some(id) = String::from_utf8_lossy(&contents).strip_prefix(CLAIM) {
            abort(client, key, &id.to_owned())?;
        }
    }
    client.delete(key)
}
