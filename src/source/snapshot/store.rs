//! The files of one region, read as its stores would read them.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::format::hfile::{Contents, Sequenced};
use crate::format::snapshot::{Place, Snapshot, StoreFile};
use crate::model::{BATCH_BYTES, Key, KeyRange};
use crate::sort::SequencedCells;

/// The read buffer, which is twice as large, and the decoded cells.
const COPIES_OF_A_CHUNK: usize = 4;
/// HBase's default.
const BLOCK_BYTES: usize = 64 << 10;

/// By family and name: the FILE tracker keeps the name of a loaded file, so two families may have the same.
type Replaced = Vec<(Key, String)>;

/// A file that was found and has cells. It is opened again for each read, so that it takes little memory meanwhile.
pub struct Surveyed {
    pub file: StoreFile,
    pub contents: Contents,
    pub has_tags: bool,
    /// An estimate of the cells that belong to the store.
    pub bytes: u64,
    place: Place,
    /// The least that is read at a time.
    block_bytes: usize,
}

impl Surveyed {
    /// Also gives the files that this one has replaced.
    pub fn open(file: &StoreFile, snapshot: &Snapshot) -> Result<(Replaced, Option<Surveyed>)> {
        let hfile = file.open(snapshot).with_context(|| format!("family {:?}", file.family))?;
        let mut place = file.place(&hfile);
        let replaces: Replaced =
            std::mem::take(&mut place.replaces).into_iter().map(|name| (file.family.clone(), name)).collect();
        let Some(contents) = hfile.contents().cloned() else { return Ok((replaces, None)) };
        if contents.family != file.family {
            return Err(damaged!("the file {:?} of family {:?} holds {:?}", file.name, file.family, contents.family));
        }
        let stated = snapshot.schema.families.get(&file.family).and_then(|family| family.settings.number("BLOCKSIZE"));
        let stated = stated.and_then(|bytes| bytes.try_into().ok()).unwrap_or(0);
        let block_bytes = BLOCK_BYTES.max(stated).max((hfile.plain_bytes() / contents.cells) as usize);
        let bytes = hfile.plain_bytes() / if covers(&file.rows, &contents) { 1 } else { 2 };
        let (file, has_tags) = (file.clone(), hfile.has_tags());
        Ok((replaces, Some(Surveyed { file, contents, has_tags, bytes, place, block_bytes })))
    }

    /// The rows of the range that the file may hold for its store.
    pub fn rows_in(&self, range: &KeyRange) -> Option<KeyRange> {
        let Contents { first_row, last_row, .. } = &self.contents;
        self.file.rows.intersect(range).filter(|rows| rows.ends_after(first_row) && *last_row >= rows.start)
    }

    /// The least memory with which it can be read.
    pub fn least_memory(&self) -> usize {
        self.block_bytes.saturating_mul(COPIES_OF_A_CHUNK)
    }

    /// Leaves out the cells that a server passes over before it settles equal keys, and this file's losers.
    pub fn cells(self: Arc<Self>, snapshot: Arc<Snapshot>, rows: KeyRange, memory: usize, now: i64) -> SequencedCells {
        let (mut last, loaded_as) = (Vec::new(), self.place.cells_sequence_id);
        let open = move || -> SequencedCells {
            // Only a scan of all rows checks the file as a whole.
            let rows = if covers(&rows, &self.contents) { KeyRange::all() } else { rows };
            match self.file.open(&snapshot) {
                Ok(file) => Box::new(file.sequenced_cells(&rows, (memory / COPIES_OF_A_CHUNK).clamp(1, BATCH_BYTES))),
                Err(error) => Box::new([Err(error)].into_iter()),
            }
        };
        Box::new(std::iter::once_with(open).flatten().map(move |read| {
            let Sequenced { cells, mut sequence_ids } = read?;
            let (mut seen, mut kept) = (0, 0);
            let cells = cells.filter(|cell| {
                let keep = last != cell.key().bytes() && !cell.has_expired(now);
                if keep {
                    cell.key().bytes().clone_into(&mut last);
                    sequence_ids[kept] = loaded_as.unwrap_or(sequence_ids[seen]);
                    kept += 1;
                }
                seen += 1;
                keep
            });
            sequence_ids.truncate(kept);
            Ok(Sequenced { cells, sequence_ids })
        }))
    }
}

fn covers(rows: &KeyRange, file: &Contents) -> bool {
    rows.contains(&file.first_row) && rows.contains(&file.last_row)
}

/// The files that a region would read, the least first. It passes over those that another has replaced.
pub fn in_order(opened: impl Iterator<Item = (Replaced, Option<Surveyed>)>) -> Vec<Arc<Surveyed>> {
    let (replaced, files): (Vec<_>, Vec<_>) = opened.unzip();
    let replaced: HashSet<_> = replaced.into_iter().flatten().collect();
    let is_read = |found: &Surveyed| !replaced.contains(&(found.file.family.clone(), found.file.name.clone()));
    let mut files: Vec<_> = files.into_iter().flatten().filter(is_read).collect();
    files.sort_by(|a, b| a.place.cmp(&b.place));
    files.into_iter().map(Arc::new).collect()
}
