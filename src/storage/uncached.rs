//! Keeps local files out of the page cache, which saves most of the CPU and leaves the cache to the region server.

use std::fs::File;
use std::io::{self, Write};

/// Direct I/O wants its memory, offsets and lengths to be multiples of this.
const ALIGNMENT: usize = 4096;
const CHUNK: usize = 1 << 20;

/// Writes whole chunks only: the rest waits for [`finish`](Self::finish), not for `flush`.
pub struct UncachedWriter {
    file: File,
    /// Padding up to an aligned address, then the bytes not yet written.
    buffer: Vec<u8>,
    padding: usize,
}

impl UncachedWriter {
    /// The file is empty.
    pub fn new(file: File) -> UncachedWriter {
        let mut buffer = Vec::<u8>::with_capacity(CHUNK + ALIGNMENT);
        let padding = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        buffer.resize(padding, 0);
        bypass_cache(&file, true);
        UncachedWriter { file, buffer, padding }
    }

    /// Writes the rest, and gives the file back for ordinary use.
    pub fn finish(mut self) -> io::Result<File> {
        bypass_cache(&self.file, false);
        self.write_buffer()?;
        Ok(self.file)
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer[self.padding..])?;
        self.buffer.truncate(self.padding);
        Ok(())
    }
}

/// A file system without direct I/O refuses the flag, and is written the ordinary way.
#[cfg(target_os = "linux")]
fn bypass_cache(file: &File, bypass: bool) {
    use rustix::fs::OFlags;
    let _ = rustix::fs::fcntl_setfl(file, if bypass { OFlags::DIRECT } else { OFlags::empty() });
}

#[cfg(not(target_os = "linux"))]
fn bypass_cache(_: &File, _: bool) {}

impl Write for UncachedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.padding + CHUNK {
            self.write_buffer()?;
        }
        let length = bytes.len().min(self.padding + CHUNK - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
