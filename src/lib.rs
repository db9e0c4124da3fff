//! Backs up, restores and migrates Apache HBase tables, without a JVM or YARN.
//!
//! Most users want the `hferry` binary. As a library it offers one thing that the binary cannot: [`BulkLoad`] takes a
//! program's own cells, in any order, and bulk-loads them into a table.

// Each module uses only those declared before it.
#[macro_use]
mod model;

mod runtime;

mod config;

mod security;

mod storage;

mod format;

mod cluster;

mod sort;

mod source;

mod sink;

mod job;

mod cli;

pub use job::{BulkLoad, BulkLoadOptions, Loaded};

/// For hferry's own binary, tests and fuzzers. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::cli::main;
    #[cfg(fuzzing)]
    pub use crate::cluster::fuzz_reply;
    pub use crate::config::Site;
    pub use crate::format::namespace::{NAMESPACE_MANIFEST, NamespaceManifest, TableExport};
    pub use crate::format::sealed::Sealed;
    #[cfg(fuzzing)]
    pub use crate::format::{
        codec::Codec,
        hfile::{Encoding, HFile, Options, Writer},
        manifest::Manifest,
        part::{Index, PartReader, PartWriter},
        sequencefile::{Header, count_records},
    };
    pub use crate::model::Fault;
    #[cfg(fuzzing)]
    pub use crate::model::{Batch, BatchBuilder, CellType, Counter, FamilySchema, KeyRange};
    pub use crate::runtime::block_on;
    pub use crate::storage::{Access, FileReader, Location, Stream};
}
