//! Decompression of streams of unknown size, in bounded memory.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use zstd::stream::raw::Operation;

use super::framing::Unframer;
use super::{Codec, undecodable};

const BUFFER: usize = 128 << 10;
const GZIP_WINDOW_BITS: u8 = 15;

/// Decodes all of its input. Bad data gives an error that is marked as damage; the input's own errors pass through.
pub struct Decoder<R> {
    input: R,
    engine: Engine,
    buffer: Vec<u8>,
    unread: Range<usize>,
}

enum Engine {
    Framed(Unframer),
    /// `open` says that a stream has begun and not ended.
    Stream {
        stream: Stream,
        open: bool,
    },
}

enum Stream {
    Zlib(flate2::Decompress),
    Gzip(flate2::Decompress),
    Zstd(zstd::stream::raw::Decoder<'static>),
    Bzip2(bzip2::Decompress),
}

impl<R: BufRead> Decoder<R> {
    pub fn new(codec: Codec, input: R) -> io::Result<Decoder<R>> {
        let (engine, buffer) = match Unframer::new(codec) {
            Some(unframer) => (Engine::Framed(unframer), Vec::new()),
            None => (Engine::Stream { stream: Stream::new(codec)?, open: false }, vec![0; BUFFER]),
        };
        Ok(Decoder { input, engine, buffer, unread: 0..0 })
    }

    /// Turns to another input, keeping the buffers and tables.
    pub fn restart(&mut self, input: R) {
        (self.input, self.unread) = (input, 0..0);
        match &mut self.engine {
            Engine::Framed(unframer) => unframer.restart(),
            Engine::Stream { open, .. } => *open = false,
        }
    }

    /// Fills the buffer and returns the length of what it holds, which is 0 only at the end.
    fn decode(&mut self) -> io::Result<usize> {
        let (stream, open) = match &mut self.engine {
            Engine::Framed(unframer) => return unframer.next(&mut self.input, &mut self.buffer, 0),
            Engine::Stream { stream, open } => (stream, open),
        };
        loop {
            let input = self.input.fill_buf()?;
            if !*open {
                if input.is_empty() {
                    return Ok(0);
                }
                // As in Hadoop, one stream may follow another.
                stream.reset()?;
            }
            let (read, written, ended) = stream.step(input, &mut self.buffer)?;
            self.input.consume(read);
            *open = !ended;
            if written > 0 {
                return Ok(written);
            }
            if read == 0 && !ended {
                return Err(undecodable("the data ends too soon"));
            }
        }
    }
}

impl Stream {
    fn new(codec: Codec) -> io::Result<Stream> {
        Ok(match codec {
            Codec::Zlib => Stream::Zlib(flate2::Decompress::new(true)),
            Codec::Gzip => Stream::Gzip(flate2::Decompress::new_gzip(GZIP_WINDOW_BITS)),
            Codec::Bzip2 => Stream::Bzip2(bzip2::Decompress::new(false)),
            _ => Stream::Zstd(zstd::stream::raw::Decoder::new()?),
        })
    }

    fn reset(&mut self) -> io::Result<()> {
        match self {
            Stream::Zlib(zlib) => zlib.reset(true),
            Stream::Zstd(zstd) => zstd.reinit()?,
            // The libraries have no reset for these two.
            Stream::Gzip(_) => *self = Stream::new(Codec::Gzip)?,
            Stream::Bzip2(_) => *self = Stream::new(Codec::Bzip2)?,
        }
        Ok(())
    }

    /// Returns the bytes read, the bytes written, and whether the stream ended.
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> io::Result<(usize, usize, bool)> {
        match self {
            Stream::Zlib(flate) | Stream::Gzip(flate) => {
                let before = (flate.total_in(), flate.total_out());
                let status = flate.decompress(input, output, flate2::FlushDecompress::None).map_err(undecodable)?;
                let (read, written) = (flate.total_in() - before.0, flate.total_out() - before.1);
                Ok((read as usize, written as usize, status == flate2::Status::StreamEnd))
            }
            Stream::Zstd(zstd) => {
                let status = zstd.run_on_buffers(input, output).map_err(undecodable)?;
                Ok((status.bytes_read, status.bytes_written, status.remaining == 0))
            }
            Stream::Bzip2(bzip2) => {
                let before = (bzip2.total_in(), bzip2.total_out());
                let status = bzip2.decompress(input, output).map_err(undecodable)?;
                let (read, written) = (bzip2.total_in() - before.0, bzip2.total_out() - before.1);
                Ok((read as usize, written as usize, status == bzip2::Status::StreamEnd))
            }
        }
    }
}

impl<R: BufRead> BufRead for Decoder<R> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.unread = 0..self.decode()?;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.unread.start += length;
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(into).inspect(|&length| self.consume(length))
    }
}
