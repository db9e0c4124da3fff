//! The ways to lay out cells in a data block. All state starts afresh with each block.
//!
//! ```text
//! NONE:          (u32 key length | u32 value length | key | value | [u16 tags length | tags] | [sequence id])...
//! ROW_INDEX_V1:  u16 id | cells as in NONE | u32 rows | u32 start of each row | u32 size of the cells
//! the others:    u16 id | u32 size in NONE | (key and value | [varint tags length | tags] | [sequence id])...
//! ```
//!
//! The file info says whether cells have the optional parts. We write tags lengths and no sequence ids.

mod decoder;
mod diff;
mod encoder;
mod prefix;
mod tags;

pub use decoder::CellLayout;
pub use encoder::{Encoder, Step};

/// The discriminant starts each encoded block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    None = 0,
    Prefix = 2,
    Diff = 3,
    FastDiff = 4,
    RowIndex = 7,
}

impl Encoding {
    pub const ALL: [Encoding; 5] =
        [Encoding::None, Encoding::Prefix, Encoding::Diff, Encoding::FastDiff, Encoding::RowIndex];

    pub fn name(self) -> &'static str {
        match self {
            Encoding::None => "NONE",
            Encoding::Prefix => "PREFIX",
            Encoding::Diff => "DIFF",
            Encoding::FastDiff => "FAST_DIFF",
            Encoding::RowIndex => "ROW_INDEX_V1",
        }
    }

    pub(super) fn named(name: &[u8]) -> Option<Encoding> {
        Encoding::ALL.into_iter().find(|encoding| encoding.name().as_bytes() == name)
    }

    /// Whether a key is written as its difference from the one before.
    #[inline]
    fn is_delta(self) -> bool {
        matches!(self, Encoding::Prefix | Encoding::Diff | Encoding::FastDiff)
    }
}
