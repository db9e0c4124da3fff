//! Opens a file, and finds the blocks that hold a range of rows.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::block::{BlockReader, BlockType, Extent};
use super::encoding::CellLayout;
use super::file_info::{self, FileInfo};
use super::index::Entries;
use super::scan::{Scan, Sequenced};
use super::trailer::Trailer;
use super::{Contents, Encoding, compression};
use crate::format::codec::Codec;
use crate::model::{BATCH_BYTES, Batches, CellKey, Escaped, Key, KeyRange};
use crate::storage::FileReader;

/// The names that the order of a table's cells has had. `hbase:meta` has another order.
const COMPARATORS: [&str; 5] = [
    "KeyValue$KVComparator",
    "KeyValue$KeyComparator",
    "CellComparator",
    "CellComparatorImpl",
    "InnerStoreCellComparator",
];
/// Each level multiplies the number of blocks.
const MAX_INDEX_LEVELS: u32 = 64;

/// An open file. Clones share it, and any number of scans may run at once.
#[derive(Clone)]
pub struct HFile(pub(super) Arc<Opened>);

pub(super) struct Opened {
    pub file: FileReader,
    pub trailer: Trailer,
    pub root: Entries,
    pub info: FileInfo,
    pub layout: CellLayout,
    codec: Option<Codec>,
    contents: Option<Contents>,
}

impl HFile {
    pub fn open(file: FileReader) -> Result<HFile> {
        let location = file.location().clone();
        Ok(HFile(Arc::new(Opened::read(file).with_context(|| format!("cannot read the HFile {location}"))?)))
    }

    /// What the file says of itself, or `None` if it has no cells. A scan of all rows holds it to that.
    pub fn contents(&self) -> Option<&Contents> {
        self.0.contents.as_ref()
    }

    pub fn info(&self) -> &FileInfo {
        &self.0.info
    }

    /// Major and minor.
    pub fn version(&self) -> (u8, u8) {
        self.0.trailer.version
    }

    pub fn compression_name(&self) -> &'static str {
        compression::name_of(self.0.codec)
    }

    pub fn encoding(&self) -> Encoding {
        self.0.layout.encoding
    }

    pub fn bloom_name(&self) -> &[u8] {
        self.0.info.get(file_info::BLOOM_TYPE).unwrap_or(b"NONE")
    }

    pub fn index_levels(&self) -> u32 {
        self.0.trailer.fields.index_levels
    }

    /// The cells of these rows, whose order is checked. Keys may repeat, and then HBase takes the first.
    ///
    /// A scan of all rows also checks every block, and the trailer against them.
    pub fn cells(&self, rows: &KeyRange) -> Batches {
        Box::new(self.sequenced_cells(rows, BATCH_BYTES).map(|read| read.map(|sequenced| sequenced.cells)))
    }

    /// The same with only the first of any cells that have equal keys.
    pub fn distinct_cells(&self, rows: &KeyRange) -> Batches {
        let mut last = Vec::new();
        Box::new(self.cells(rows).map(move |cells| {
            Ok(cells?.filter(|cell| {
                let is_new = last != cell.key().bytes();
                cell.key().bytes().clone_into(&mut last);
                is_new
            }))
        }))
    }

    /// A batch ends with the block that takes it to `batch_bytes`. Twice that is read at a time.
    pub fn sequenced_cells(
        &self,
        rows: &KeyRange,
        batch_bytes: usize,
    ) -> impl Iterator<Item = Result<Sequenced>> + Send + use<> {
        Scan::new(self.0.clone(), rows.clone(), batch_bytes)
    }

    /// A row of the index near the middle of these, if they hold at least `enough` bytes of cells.
    pub fn middle_row(&self, rows: &KeyRange, enough: usize) -> Option<Key> {
        let (file, mut inner) = (&self.0, None);
        let offsets = file.offsets_of(rows).ok()?;
        let share = offsets.end.saturating_sub(offsets.start) as f64 / file.file.length() as f64;
        if share * (self.plain_bytes() as f64) < enough as f64 {
            return None;
        }
        for level in (0..self.index_levels()).rev() {
            let entries: &Entries = inner.as_ref().unwrap_or(&file.root);
            let inside: Vec<_> = entries.rows().filter(|row| *row > &*rows.start && rows.ends_after(row)).collect();
            if level == 0 || !inside.is_empty() {
                return inside.get(inside.len() / 2).map(|row| Key::from(*row));
            }
            inner = Some(file.index_block(entries.last_where(|key| key.row() <= &*rows.start)?, level).ok()?);
        }
        None
    }

    pub fn has_tags(&self) -> bool {
        self.0.info.get(file_info::MAX_TAGS_LENGTH).is_some_and(|length| length != [0; 4])
    }

    /// Its size before compression.
    pub fn plain_bytes(&self) -> u64 {
        self.0.trailer.fields.uncompressed_bytes
    }
}

impl Opened {
    fn read(file: FileReader) -> Result<Opened> {
        let trailer = Trailer::read(&file)?;
        let fields = &trailer.fields;
        let mut blocks = BlockReader::new(&file, &trailer, fields.root_index_offset..trailer.offset);
        let root = blocks.expect(BlockType::RootIndex, |block| Entries::parse_root(block, fields.root_entries))?;
        blocks.expect(BlockType::RootIndex, |block| Entries::parse_root(block, fields.meta_entries))?;
        let info = blocks.expect(BlockType::FileInfo, FileInfo::parse)?;
        let contents = match (root.first_key(), info.get(file_info::LAST_KEY)) {
            (None, None) if fields.cells == 0 => None,
            (Some(first), Some(last)) if fields.cells > 0 && (1..=MAX_INDEX_LEVELS).contains(&fields.index_levels) => {
                let class = fields.comparator.as_deref().unwrap_or_default();
                ensure!(
                    class.strip_prefix("org.apache.hadoop.hbase.").is_some_and(|name| COMPARATORS.contains(&name)),
                    "its cells are in the order of '{}', not in that of a table",
                    Escaped(class.as_bytes())
                );
                let (first, last) = (CellKey::parse(first)?, CellKey::parse(last)?);
                let (family, first_row, last_row) = (first.family().into(), first.row().into(), last.row().into());
                Some(Contents {
                    family,
                    first_row,
                    last_row,
                    cells: fields.cells,
                    timestamps: info.timestamps(),
                    length: file.length(),
                })
            }
            _ => return Err(damaged!("its trailer, index and file info disagree")),
        };
        Ok(Opened { layout: CellLayout::of(&info)?, codec: blocks.codec(), file, trailer, root, info, contents })
    }

    pub fn blocks(&self, offsets: Range<u64>) -> BlockReader {
        BlockReader::new(&self.file, &self.trailer, offsets)
    }

    /// From the first to the last data block that may hold one of the rows.
    pub fn offsets_of(&self, rows: &KeyRange) -> Result<Range<u64>> {
        if self.contents.as_ref().is_none_or(|all| !rows.ends_after(&all.first_row) || all.last_row < rows.start) {
            return Ok(0..0);
        }
        let first = self.last_block_where(|key| key.row() < &*rows.start)?;
        Ok(first.offset..self.last_block_where(|key| rows.ends_after(key.row()))?.end())
    }

    /// Walks down the index to the last data block whose key is accepted, or else the first.
    pub fn last_block_where(&self, accept: impl Fn(CellKey) -> bool) -> Result<Extent> {
        let empty = || damaged!("a block of its index is empty");
        let mut block = self.root.last_where(&accept).ok_or_else(empty)?;
        for level in (1..self.trailer.fields.index_levels).rev() {
            block = self.index_block(block, level)?.last_where(&accept).ok_or_else(empty)?;
        }
        Ok(block)
    }

    /// Leaves are on level 1.
    fn index_block(&self, block: Extent, level: u32) -> Result<Entries> {
        let kind = if level == 1 { BlockType::LeafIndex } else { BlockType::IntermediateIndex };
        self.blocks(block.offset..block.end()).expect(kind, Entries::parse_inner)
    }
}
