//! Reads an open file by range.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;

use super::{Location, ReadAt};

/// An open file that any number of threads can read.
#[derive(Clone)]
pub struct FileReader {
    pub(super) file: Arc<dyn ReadAt>,
    location: Location,
}

impl FileReader {
    pub(super) fn new(file: Box<dyn ReadAt>, location: Location) -> FileReader {
        FileReader { file: file.into(), location }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn length(&self) -> u64 {
        self.file.length()
    }

    /// A range past the end is damage, so a false length in a file allocates no more than the file holds.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Bytes> {
        let (location, end) = (&self.location, self.length());
        if offset.checked_add(length as u64).is_none_or(|wanted| wanted > end) {
            return Err(damaged!("{location} ends at {end}, before the {length} bytes at offset {offset}"));
        }
        self.file.read_at(offset, length).with_context(|| format!("cannot read {location} at offset {offset}"))
    }

    /// The same file, with every read made by `read`.
    pub fn read_by(&self, read: impl Fn(u64, usize) -> io::Result<Bytes> + Send + Sync + 'static) -> FileReader {
        FileReader::new(Box::new(ReadBy { length: self.length(), read }), self.location.clone())
    }
}

struct ReadBy<F> {
    length: u64,
    read: F,
}

impl<F: Fn(u64, usize) -> io::Result<Bytes> + Send + Sync> ReadAt for ReadBy<F> {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        (self.read)(offset, length)
    }
}
