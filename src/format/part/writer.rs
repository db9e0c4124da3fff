//! Writes a part in stretches, and builds its index.

use std::io::{self, Write};

use anyhow::Result;
use xxhash_rust::xxh3::Xxh3Default;

use super::encode::Record;
use super::{CLASSES, Index, MARK, Stretch};
use crate::format::codec::Codec;
use crate::format::sequencefile::Writer;
use crate::model::{BATCH_BYTES, Batch, BatchBuilder};
use crate::storage::Upload;

/// A row up to this size is one record wherever its batches end, as other readers of exports expect.
const WHOLE_ROW_BYTES: usize = 64 << 10;

/// Its errors do not name the file, which an upload does not know.
pub struct PartWriter {
    file: Writer<Summed>,
    index: Index,
    /// The bytes of cells in the open stretch; 0 if there is none.
    filled: usize,
    /// The bytes of cells at which a record ends, and a stretch ends with its record. So a stretch is read as one batch.
    stretch_bytes: usize,
    /// A copy of the last row so far, which the next batch may go on with.
    open_row: BatchBuilder,
}

impl PartWriter {
    /// With a codec the part is block-compressed. Zstd takes the form that HBase reads without a native library.
    pub fn create(upload: Box<dyn Upload>, codec: Option<Codec>) -> Result<PartWriter> {
        let codec = codec.map(|codec| if codec == Codec::Zstd { Codec::FramedZstd } else { codec });
        let output = Summed { upload, hasher: Box::default(), length: 0 };
        let mut file = Writer::new(output, CLASSES, codec, &[MARK])?;
        let index = Index { header_checksum: file.output_mut().take_checksum(), ..Index::default() };
        Ok(PartWriter { file, index, filled: 0, stretch_bytes: BATCH_BYTES, open_row: BatchBuilder::default() })
    }

    pub fn with_stretches_of(self, stretch_bytes: usize) -> PartWriter {
        PartWriter { stretch_bytes, ..self }
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut batch = batch.clone();
        if !self.open_row.is_empty() {
            let rest = batch.split_while(|cell| cell.row() == self.open_row.cell_at(0).row());
            self.open_row.extend(&rest);
            if !batch.is_empty() || self.open_row.len() > WHOLE_ROW_BYTES {
                self.close_row()?;
            }
        }
        self.write_records(&batch, WHOLE_ROW_BYTES)
    }

    fn close_row(&mut self) -> Result<()> {
        let row = std::mem::take(&mut self.open_row).finish();
        self.write_records(&row, 0)
    }

    /// Leaves the last row open if it has at most `hold` bytes.
    fn write_records(&mut self, batch: &Batch, hold: usize) -> Result<()> {
        let mut record = Record::default();
        let mut cells = batch.iter();
        let mut next = cells.next();
        while let Some(first) = next {
            let row = first.row();
            record.start(row);
            let (mut cell, mut size) = (first, 0);
            loop {
                record.push(cell);
                size += cell.bytes().len();
                next = cells.next();
                match next {
                    Some(more) if size < self.stretch_bytes && more.row() == row => cell = more,
                    _ => break,
                }
            }
            if next.is_none() && size <= hold {
                let end = batch.bytes().len();
                self.open_row.extend(&batch.slice(end - size..end));
                break;
            }
            if self.filled == 0 {
                self.index.stretches.push(Stretch { offset: self.length(), first_row: row.into(), checksum: 0 });
            }
            record.write(&mut self.file)?;
            self.filled += size;
            if self.filled >= self.stretch_bytes {
                self.end_stretch()?;
            }
        }
        Ok(())
    }

    /// The bytes in the file so far. Up to a stretch is still to come.
    pub fn length(&self) -> u64 {
        self.file.output().length
    }

    fn end_stretch(&mut self) -> Result<()> {
        self.file.end_section()?;
        if let Some(stretch) = self.index.stretches.last_mut().filter(|_| self.filled > 0) {
            stretch.checksum = self.file.output_mut().take_checksum();
        }
        self.filled = 0;
        Ok(())
    }

    /// Returns once the file is durable.
    pub fn finish(mut self) -> Result<Index> {
        self.close_row()?;
        self.end_stretch()?;
        let Summed { upload, length, .. } = self.file.finish()?;
        upload.commit()?;
        Ok(Index { length, ..self.index })
    }
}

struct Summed {
    upload: Box<dyn Upload>,
    hasher: Box<Xxh3Default>,
    length: u64,
}

impl Summed {
    /// Of the bytes since the last call.
    fn take_checksum(&mut self) -> u64 {
        std::mem::take(&mut *self.hasher).digest()
    }
}

impl Write for Summed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.upload.write(bytes)?;
        self.hasher.update(&bytes[..length]);
        self.length += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.upload.flush()
    }
}
