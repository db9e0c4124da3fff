//! Writes a file in one pass, with the file info of HBase's own bulk output.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::block::{BlockType, BlockWriter};
use super::bloom::Bloom;
use super::encoding::{Encoder, Step};
use super::file_info::{self, FileInfo};
use super::index::IndexWriter;
use super::trailer::Fields;
use super::{BloomType, COMPARATOR, Encoding, Options, compression, put_search_key};
use crate::model::{Cell, CellKey, CellType, Escaped, Key, OwnedCellKey, shared_length};
use crate::runtime::now_millis;
use crate::storage::Upload;

/// A region server reads the length of a cell's tags as a signed number.
const MAX_TAGS_BYTES: usize = i16::MAX as usize;

/// What a file with cells holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub family: Key,
    pub first_row: Key,
    pub last_row: Key,
    pub cells: u64,
    /// The lowest and the highest, if the file states them.
    pub timestamps: Option<[i64; 2]>,
    /// The size of the file.
    pub length: u64,
}

pub struct Writer {
    options: Options,
    blocks: BlockWriter,
    encoder: Encoder,
    index: IndexWriter,
    /// The index key of the open data block.
    block_key: Vec<u8>,
    bloom: Option<Bloom>,
    /// The rows with family markers, which spares reads of single columns a look at the start of the row.
    marker_bloom: Option<Bloom>,
    first: OwnedCellKey,
    last: OwnedCellKey,
    statistics: Statistics,
    trailer: Fields,
}

impl Writer {
    /// Takes the first cell, because HBase refuses to load a file without one.
    pub fn new(upload: Box<dyn Upload>, options: Options, first: Cell) -> Result<Writer> {
        let mut writer = Writer {
            options,
            blocks: BlockWriter::new(upload, options.compression),
            encoder: Encoder::new(options.encoding),
            index: IndexWriter::new(options.index_block_size),
            block_key: first.key().bytes().to_vec(),
            bloom: options.bloom.map(Bloom::new),
            marker_bloom: (options.bloom != Some(BloomType::RowColumn)).then(|| Bloom::new(BloomType::Row)),
            first: first.key().to_owned(),
            last: first.key().to_owned(),
            statistics: Statistics { oldest: i64::MAX, newest: i64::MIN, oldest_put: i64::MAX, ..Default::default() },
            trailer: Fields { first_data_offset: u64::MAX, ..Fields::default() },
        };
        writer.add(first, Step { shared: 0, new_row: true, new_column: true })?;
        Ok(writer)
    }

    /// The bytes written so far, which leaves out the open block.
    #[inline]
    pub fn length(&self) -> u64 {
        self.blocks.offset()
    }

    #[inline]
    pub fn last_row(&self) -> &[u8] {
        self.last.get().row()
    }

    /// The cell must be of the first one's family, and its key above the last.
    #[inline]
    pub fn push(&mut self, cell: Cell) -> Result<()> {
        let step = step(self.last.get(), cell.key())?;
        if self.encoder.plain_size() >= self.options.block_size {
            self.write_data_block()?;
            put_separator(&mut self.block_key, self.last.get(), cell.key(), step);
        }
        self.add(cell, step)
    }

    #[inline(always)]
    fn add(&mut self, cell: Cell, step: Step) -> Result<()> {
        let key = cell.key();
        self.statistics.add(cell)?;
        self.encoder.push(cell, self.last.get(), step);
        if let Some(bloom) = &mut self.bloom
            && (step.new_row || step.new_column && bloom.is_per_column())
        {
            bloom.add(key, &mut self.blocks)?;
        }
        if cell.is_marker() && matches!(cell.kind(), CellType::DeleteFamily | CellType::DeleteFamilyVersion) {
            self.statistics.family_markers += 1;
            self.marker_bloom.iter_mut().try_for_each(|bloom| bloom.add(key, &mut self.blocks))?;
        }
        self.last.set(key);
        Ok(())
    }

    fn write_data_block(&mut self) -> Result<()> {
        let kind = if self.options.encoding == Encoding::None { BlockType::Data } else { BlockType::EncodedData };
        let block = self.blocks.write(kind, self.encoder.finish())?;
        self.trailer.first_data_offset = self.trailer.first_data_offset.min(block.offset);
        self.trailer.last_data_offset = block.offset;
        self.index.add(block, &self.block_key, &mut self.blocks)
    }

    /// Returns once the file is durable.
    pub fn finish(mut self) -> Result<Contents> {
        self.write_data_block()?;
        for bloom in self.bloom.iter_mut().chain(&mut self.marker_bloom) {
            bloom.write_chunk(&mut self.blocks)?;
        }
        let info = self.file_info();
        let timestamps = info.timestamps();
        let Writer { mut blocks, mut trailer, .. } = self;
        self.index.finish(&mut blocks, &mut trailer)?;
        // The index of meta blocks, of which we write none.
        blocks.write(BlockType::RootIndex, &[])?;
        trailer.file_info_offset = blocks.write(BlockType::FileInfo, &info.into_block())?.offset;
        for (kind, bloom) in [(BlockType::BloomMeta, self.bloom), (BlockType::MarkerBloomMeta, self.marker_bloom)] {
            if let Some(metadata) = bloom.and_then(|bloom| bloom.metadata()) {
                blocks.write(kind, &metadata)?;
            }
        }
        trailer.cells = self.statistics.cells;
        trailer.uncompressed_bytes = blocks.uncompressed_bytes();
        trailer.comparator = Some(COMPARATOR.to_owned());
        trailer.compression = Some(compression::number_of(self.options.compression));
        let (first, last) = (self.first.get(), self.last.get());
        Ok(Contents {
            family: first.family().into(),
            first_row: first.row().into(),
            last_row: last.row().into(),
            cells: trailer.cells,
            timestamps,
            length: blocks.finish(&trailer.to_trailer())?,
        })
    }

    fn file_info(&self) -> FileInfo {
        let (mut info, now) = (FileInfo::default(), now_millis().to_be_bytes());
        info.set(file_info::LAST_KEY, self.last.get().bytes());
        info.set(file_info::TAGS_COMPRESSED, [0]);
        info.set(file_info::ENCODING, self.options.encoding.name());
        info.set("hfile.CREATE_TIME_TS", now);
        info.set("BULKLOAD_TIMESTAMP", now);
        info.set("BULKLOAD_SOURCE_TASK", "hferry");
        info.set("MAJOR_COMPACTION_KEY", [0xFF]);
        info.set("EXCLUDE_FROM_MINOR_COMPACTION", [if self.options.skips_minor_compactions { 0xFF } else { 0 }]);
        self.statistics.describe(&mut info);
        self.bloom.iter().for_each(|bloom| bloom.describe(&mut info));
        info
    }
}

/// Checks family and order, mostly by the one pass over the keys that the encodings need anyway.
#[inline(always)]
fn step(last: CellKey, key: CellKey) -> Result<Step> {
    let (before, column) = (last.column(), key.column());
    let shared = shared_length(before, column);
    if shared < key.row_and_family().len() && !key.family().iter().eq(last.family()) {
        bail!("the cell at {key} does not belong in an HFile of family '{}'", Escaped(last.family()));
    }
    let ascends = match (before.get(shared), column.get(shared)) {
        // The first two bytes are the length of the row, which says nothing about order.
        (Some(lower), Some(higher)) if shared >= 2 => lower < higher,
        _ => last < key,
    };
    ensure!(ascends, "an HFile's cells must ascend, but {key} follows {last}");
    Ok(Step { shared, new_row: shared < 2 + key.row().len(), new_column: shared < before.len().max(column.len()) })
}

/// A short key above `last` and not above `next`. It keeps the index small, and a Get from reading the block before.
fn put_separator(out: &mut Vec<u8>, last: CellKey, next: CellKey, step: Step) {
    out.clear();
    if step.new_row {
        put_search_key(out, &next.row()[..=shared_length(last.row(), next.row())], &[], &[]);
    } else if step.new_column {
        let qualifier = &next.qualifier()[..=shared_length(last.qualifier(), next.qualifier())];
        put_search_key(out, next.row(), next.family(), qualifier);
    } else {
        out.extend_from_slice(next.bytes());
    }
}

#[derive(Default)]
struct Statistics {
    cells: u64,
    key_bytes: u64,
    value_bytes: u64,
    longest_tags: usize,
    family_markers: u64,
    oldest: i64,
    newest: i64,
    oldest_put: i64,
}

impl Statistics {
    #[inline(always)]
    fn add(&mut self, cell: Cell) -> Result<()> {
        let (key, tags) = (cell.key(), cell.tag_bytes().len());
        ensure!(tags <= MAX_TAGS_BYTES, "the cell at {key} has {tags} bytes of tags; HBase reads {MAX_TAGS_BYTES}");
        self.cells += 1;
        self.key_bytes += key.bytes().len() as u64;
        self.value_bytes += cell.value().len() as u64;
        self.longest_tags = self.longest_tags.max(tags);
        self.oldest = self.oldest.min(key.timestamp());
        self.newest = self.newest.max(key.timestamp());
        if !cell.is_marker() {
            self.oldest_put = self.oldest_put.min(key.timestamp());
        } else if matches!(cell.kind(), CellType::DeleteColumn | CellType::DeleteFamily) {
            // These reach all older cells, so a read of any earlier time needs the file.
            self.oldest = self.oldest.min(0);
        }
        Ok(())
    }

    fn describe(&self, info: &mut FileInfo) {
        info.set("hfile.AVG_KEY_LEN", ((self.key_bytes / self.cells) as u32).to_be_bytes());
        info.set("hfile.AVG_VALUE_LEN", ((self.value_bytes / self.cells) as u32).to_be_bytes());
        info.set(file_info::MAX_TAGS_LENGTH, (self.longest_tags as u32).to_be_bytes());
        info.set("DELETE_FAMILY_COUNT", self.family_markers.to_be_bytes());
        info.set("EARLIEST_PUT_TS", self.oldest_put.to_be_bytes());
        // HBase's TimeRange refuses a negative bound, and a file without one is read for all times.
        if self.oldest >= 0 {
            info.set(file_info::TIME_RANGE, [self.oldest, self.newest].map(i64::to_be_bytes).as_flattened());
        }
    }
}
