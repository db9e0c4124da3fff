//! A path together with its file system.

use std::fmt;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};

use super::local::Local;
use super::{Access, Entry, ReadAt, Storage, Upload};
use crate::config::Site;

#[derive(Clone)]
pub struct Location {
    storage: Arc<dyn Storage>,
    path: String,
}

impl Location {
    /// Takes a local path or a URI. As in Hadoop, a URI has no percent escapes.
    pub fn parse(text: &str, _site: &Site) -> Result<Location> {
        let path = match text.split_once("://") {
            None => text.strip_prefix("file:").filter(|path| path.starts_with('/')).unwrap_or(text),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
                Some(rest.strip_prefix("localhost").unwrap_or(rest))
                    .filter(|path| path.starts_with('/'))
                    .ok_or_else(|| usage!("{text:?} names a host: a local path is written file:///PATH"))?
            }
            Some((scheme, _)) => return Err(usage!("{scheme}:// paths are not supported: use a local path")),
        };
        Location::local(path.as_ref())
    }

    pub fn local(path: &std::path::Path) -> Result<Location> {
        let absolute = std::path::absolute(path).map_err(|error| usage!("{path:?} is no path: {error}"))?;
        let path = absolute.to_str().ok_or_else(|| usage!("the path {absolute:?} is not UTF-8"))?;
        let path = if path == "/" { path } else { path.trim_end_matches('/') };
        Ok(Location { storage: Arc::new(Local), path: path.to_owned() })
    }

    /// `name` is trusted to stay inside this folder.
    pub fn join(&self, name: &str) -> Location {
        Location { storage: self.storage.clone(), path: format!("{}/{name}", self.path.trim_end_matches('/')) }
    }

    pub fn parent(&self) -> Option<Location> {
        let parent = std::path::Path::new(&self.path).parent()?.to_str()?;
        Some(Location { storage: self.storage.clone(), path: parent.to_owned() })
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// With its scheme, so that it means the same to a region server.
    pub fn uri(&self) -> String {
        format!("{}{}", self.storage.prefix(), self.path)
    }

    pub fn stat(&self) -> Result<Option<Entry>> {
        self.storage.stat(&self.path).with_context(|| format!("cannot look at {self}"))
    }

    /// The entries of a folder, by name.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = self.storage.list(&self.path).with_context(|| format!("cannot list {self}"))?;
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    pub fn open(&self) -> Result<FileReader> {
        let file = self.storage.open(&self.path).with_context(|| format!("cannot open {self}"))?;
        Ok(FileReader { file: file.into(), location: self.clone() })
    }

    /// Fails if the file exists.
    pub fn create(&self, access: Access) -> Result<Box<dyn Upload>> {
        self.storage.create(&self.path, access).with_context(|| format!("cannot create {self}"))
    }

    /// Creates a private file and makes it durable.
    pub fn write(&self, contents: &[u8]) -> Result<()> {
        let mut file = self.create(Access::Private)?;
        file.write_all(contents).and_then(|()| file.commit()).with_context(|| format!("cannot write {self}"))
    }

    /// Creates missing parents too. An existing folder is left as it is.
    pub fn create_folder(&self, access: Access) -> Result<()> {
        self.storage.create_folder(&self.path, access).with_context(|| format!("cannot create the folder {self}"))
    }

    /// Removes a file, or a folder with all in it. A missing one is no error.
    pub fn remove(&self) -> Result<()> {
        self.storage.remove(&self.path).with_context(|| format!("cannot remove {self}"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let uri = self.uri();
        let shown = uri.strip_prefix(Local.prefix()).unwrap_or(&uri);
        shown.chars().try_for_each(|c| if c.is_control() { c.escape_default().fmt(f) } else { c.fmt(f) })
    }
}

/// An open file that any number of threads can read.
#[derive(Clone)]
pub struct FileReader {
    file: Arc<dyn ReadAt>,
    location: Location,
}

impl FileReader {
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

    /// Reads through a range, or up to the end of the file, `chunk` bytes at a time.
    pub fn stream(&self, range: Range<u64>, chunk: usize) -> impl BufRead + Send + use<> {
        let unread = range.start..range.end.min(self.length());
        Stream { file: self.file.clone(), unread, chunk, buffer: Bytes::new() }
    }
}

struct Stream {
    file: Arc<dyn ReadAt>,
    unread: Range<u64>,
    chunk: usize,
    buffer: Bytes,
}

impl BufRead for Stream {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() && !self.unread.is_empty() {
            let length = (self.unread.end - self.unread.start).min(self.chunk as u64);
            self.buffer = self.file.read_at(self.unread.start, length as usize)?;
            self.unread.start += length;
        }
        Ok(&self.buffer)
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.buffer.advance(length);
    }
}

impl Read for Stream {
    #[inline]
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}
