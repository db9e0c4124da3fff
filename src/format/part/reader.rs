//! Opens a part, ours or the stock tool's, and reads it by index or by range.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::{CLASSES, Chunks, Index, MARK};
use crate::format::MAX_BLOCK_BYTES;
use crate::format::sequencefile::{Header, Records};
use crate::model::{Batches, Escaped};
use crate::storage::FileReader;

#[derive(Clone)]
pub struct PartReader {
    pub(super) file: FileReader,
    pub(super) header: Arc<Header>,
}

impl PartReader {
    pub fn open(file: FileReader) -> Result<PartReader> {
        let header = Header::read(&file)?;
        let classes = [&header.key_class, &header.value_class];
        if classes != CLASSES {
            let ([key, value], location) = (classes.map(|class| Escaped(class.as_bytes())), file.location());
            bail!("{location} is not an export of an HBase table: it is a SequenceFile of {key} and {value}");
        }
        header.codec().with_context(|| format!("cannot read {}", file.location()))?;
        Ok(PartReader { file, header: Arc::new(header) })
    }

    /// Checks the file's length and header first, so that damage there is not taken for a file of another kind.
    pub fn open_indexed(file: FileReader, index: &Index) -> Result<PartReader> {
        check_header(&file, index)?;
        PartReader::open(file)
    }

    /// Whether hferry wrote the file, which then had an index.
    pub fn is_ours(&self) -> bool {
        self.header.metadata.iter().any(|(key, value)| (key.as_str(), value.as_str()) == MARK)
    }

    /// Reads stretch `n` whole, and checks it before any cell is decoded.
    pub fn read_stretch(&self, index: &Index, n: usize) -> Result<Batches> {
        let stretch = index.stretches.get(n).with_context(|| format!("{} has no stretch {n}", self.file.location()))?;
        let bytes = read_checked(&self.file, index.span(n), stretch.checksum)?;
        let records = Records::of_bytes(&self.file, &self.header, stretch.offset, bytes)?;
        Ok(Box::new(Chunks::of_records(self.clone(), records).map(|chunk| Ok(chunk?.batch))))
    }

    /// Reads without an index, as a Hadoop input split does: from the first sync at or after the start of the range,
    /// or from the first record if that is 0, to the first sync at or after its end.
    pub fn read(&self, range: Range<u64>) -> Chunks {
        Chunks::of_range(self.clone(), range)
    }
}

fn check_header(file: &FileReader, index: &Index) -> Result<()> {
    if file.length() != index.length {
        return Err(damaged!("{} has {} bytes, but {} were written", file.location(), file.length(), index.length));
    }
    read_checked(file, 0..index.start_of(0), index.header_checksum).map(drop)
}

fn read_checked(file: &FileReader, Range { start, end }: Range<u64>, checksum: u64) -> Result<Bytes> {
    let location = file.location();
    let length = end.checked_sub(start).filter(|&length| length <= MAX_BLOCK_BYTES as u64);
    let length =
        length.ok_or_else(|| damaged!("the index of {location} has a stretch from offset {start} to {end}"))?;
    let bytes = file.read_at(start, length as usize)?;
    if xxh3_64(&bytes) != checksum {
        return Err(damaged!("{location} fails its checksum between offset {start} and {end}"));
    }
    Ok(bytes)
}
