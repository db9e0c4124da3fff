//! Where cells come from. Every source gives any key range in HBase's order, sorting first if it has to.

mod export;
mod files;
mod fitted;
mod glob;
mod guarded;
mod hfiles;
mod joined;
mod layers;
mod own;
mod reshaped;
mod snapshot;
mod sorted;
mod stock;
mod survey;
mod table;
mod text;
mod unindexed;
mod views;

use std::collections::BTreeMap;

pub use self::glob::find_input;
use anyhow::Result;
pub use export::{Export, ExportSource};
pub use files::{Listing, list_files, manifest_of};
pub use fitted::{Fit, Fitted, Labelling};
pub use hfiles::open_hfiles;
pub use joined::open_joined;
pub use layers::Stack;
pub use own::OwnCells;
pub use reshaped::Reshape;
pub use snapshot::SnapshotSource;
pub use table::{TableSource, table_identity};
pub use text::{BadLines, Columns, TextFormat, TextKind, is_text, list_text, reject_file_name};
pub use unindexed::Unindexed;
use uuid::Uuid;
pub use views::carries_old_markers;

use crate::config::Address;
use crate::model::{
    Batches, Clearance, FamilyTally, Key, KeyRange, Retention, Selection, TableName, TableSchema, Tally, Unseen,
};
use crate::runtime::{Notes, Resources};

pub trait Source: Send + Sync {
    fn description(&self) -> &Description;

    /// The selected cells of a range, in order and with no key twice. A position is a row: any may start a range.
    fn open(&self, range: &KeyRange) -> Batches;

    /// A row after the start of the range at which it is worth dividing, if one can be found cheaply.
    fn middle(&self, range: &KeyRange) -> Option<Key>;
}

/// What every source is opened with.
#[derive(Clone)]
pub struct Reading {
    pub selection: Selection,
    pub resources: Resources,
    pub notes: Notes,
    /// The operator accepts a source that cannot be read faithfully or shown to be whole.
    pub allow_loss: bool,
    /// The same for a table of which the user may read only a part.
    pub allow_part: bool,
    /// The moment against which TTLs are judged.
    pub now: i64,
    /// Whether the families must be known beforehand, even if that takes a pass over a table without a readable schema.
    pub needs_families: bool,
}

/// What is known of a source before it is read.
#[derive(Clone, Default)]
pub struct Description {
    pub name: String,
    /// Differs if the data behind the name was replaced.
    pub identity: String,
    /// Whether the cells can change while they are read.
    pub is_live: bool,
    pub table: Option<TableName>,
    pub cluster_id: Option<Uuid>,
    pub schema: Option<TableSchema>,
    pub clearance: Clearance,
    pub split_points: Vec<Key>,
    /// They chain through all keys that may have cells.
    pub extents: Vec<Extent>,
    /// Bounds that the selected cells stay within. A family that is not listed has none.
    pub families: Vec<FamilyTally>,
    /// What reading everything must add up to, where that is known.
    pub expected: Option<Tally>,
    /// For text, the size of all cells in it. Repeated keys make those that are read fewer.
    pub bytes_with_repeats: Option<u64>,
    /// The selection and renames with which an export was made.
    pub made_with: Option<(Selection, BTreeMap<Key, Key>)>,
    pub unseen: Vec<Unseen>,
}

/// A natural piece of a source: a region or a file.
#[derive(Clone, Debug)]
pub struct Extent {
    pub range: KeyRange,
    pub server: Option<Address>,
    /// An estimate.
    pub bytes: u64,
}

impl Description {
    pub fn retention(&self, family: &[u8]) -> Retention {
        let family = self.schema.as_ref().and_then(|schema| schema.families.get(family));
        let retention = family.map_or(Retention::UNKNOWN, |family| family.retention());
        let is_unknown = self.unseen.contains(&Unseen::MinVersions);
        Retention { min_versions: if is_unknown { retention.versions } else { retention.min_versions }, ..retention }
    }

    pub fn family_names(&self) -> Vec<Key> {
        self.families.iter().map(|family| family.name.clone()).collect()
    }

    /// Of those that may have selected cells, as far as the schema is known.
    pub fn encrypted_families(&self) -> impl Iterator<Item = &Key> {
        let is_encrypted = |name: &&Key| self.schema.as_ref().is_some_and(|schema| schema.encrypts(name));
        self.families.iter().map(|family| &family.name).filter(is_encrypted)
    }

    /// No selected cell has an earlier timestamp.
    pub fn oldest(&self) -> i64 {
        // In a live table, markers are selected from before the time window too.
        let oldest = |family: &FamilyTally| if self.is_live && family.has_markers { 0 } else { family.oldest };
        self.families.iter().map(oldest).min().unwrap_or(0)
    }

    /// The last guard against a cell that was lost or changed on its way.
    pub fn check_complete(&self, read: &Tally) -> Result<()> {
        match self.expected.as_ref().filter(|expected| (expected.cells, expected.digest) != (read.cells, read.digest)) {
            Some(expected) => Err(damaged!(
                "{} gave {} cells with the digest {}, but was known to have {} with {}",
                self.name,
                read.cells,
                read.digest,
                expected.cells,
                expected.digest
            )),
            None => Ok(()),
        }
    }

    fn has_family(&self, name: &Key) -> bool {
        self.schema.as_ref().is_some_and(|schema| schema.families.contains_key(name))
            || self.families.iter().any(|family| family.name == *name)
    }

    /// Leaves what the selection may pick. A family that it names must exist, since a typo would select nothing.
    fn narrow(&mut self, selection: &Selection) -> Result<()> {
        if let Some(unknown) = selection.families.iter().find(|name| !self.has_family(name)) {
            return Err(usage!("{} has no family {unknown:?}: check --family", self.name));
        }
        self.schema.iter_mut().for_each(|schema| schema.families.retain(|name, _| selection.has_family(name)));
        self.families.retain(|family| selection.has_family(&family.name));
        for family in &mut self.families {
            family.has_markers &= !selection.no_deletes;
            if !selection.takes_deleted() {
                family.versions = family.versions.min(selection.versions);
            }
        }
        if *selection != Selection::default() {
            (self.expected, self.bytes_with_repeats) = (None, None);
        }
        Ok(())
    }
}

/// Opens a stream when it is first read, and makes a failure to open it that stream's first item.
fn lazily(open: impl FnOnce() -> Result<Batches> + Send + 'static) -> Batches {
    Box::new(
        std::iter::once_with(open).flat_map(|opened| opened.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))),
    )
}

impl Reading {
    /// Applies the selection to cells from files, and checks that they are in order.
    fn select_stored(&self, cells: Batches) -> Batches {
        self.selection.pick(self.selection.match_rows(crate::sort::merge(vec![cells])), self.now)
    }
}

fn clipped(cells: Batches, range: &KeyRange) -> Batches {
    let range = range.clone();
    Box::new(cells.map(move |batch| Ok(batch?.clip(&range))))
}

/// Which of a file's pieces can hold rows of the range, given their first rows. A row may span pieces.
fn pieces_in<T>(pieces: &[T], first_row: impl Fn(&T) -> &Key, range: &KeyRange) -> std::ops::Range<usize> {
    let start = pieces.partition_point(|piece| *first_row(piece) < range.start).saturating_sub(1);
    start..pieces.partition_point(|piece| range.ends_after(first_row(piece))).max(start)
}

/// The middle one of the ascending rows that would cut the range in two, if there are at least `enough`.
fn middle_of<'a>(rows: impl Iterator<Item = &'a Key>, range: &KeyRange, enough: usize) -> Option<Key> {
    let inside: Vec<_> = rows.filter(|row| **row > range.start && range.ends_after(row)).collect();
    inside.get(inside.len() / 2).filter(|_| inside.len() >= enough).map(|row| (*row).clone())
}

/// Fewer pieces of about a batch each are read sooner than another worker has started.
const PIECES_WORTH_DIVIDING: usize = 16;
