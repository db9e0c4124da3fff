//! What the fuzz targets share.

use std::sync::LazyLock;

use hferry::internal::{Batch, BatchBuilder, CellType, FileReader, Location};

/// A file that holds these bytes.
pub fn file_of(bytes: &[u8]) -> FileReader {
    static FILE: LazyLock<tempfile::NamedTempFile> = LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());
    // Truncating to nothing would make some file systems write the old contents out.
    std::os::unix::fs::FileExt::write_all_at(FILE.as_file(), bytes, 0).unwrap();
    FILE.as_file().set_len(bytes.len() as u64).unwrap();
    Location::local(FILE.path()).unwrap().open().unwrap()
}

/// The place for a valid input to start from, with nothing in it.
pub fn seed(name: &str) -> Location {
    let corpus = std::env::var("HFERRY_CORPUS").expect("run this with scripts/fuzz");
    let location = Location::local(corpus.as_ref()).unwrap().join(&format!("seed-{name}"));
    location.remove().unwrap();
    location
}

/// Sorted cells of one family, with markers and tags.
pub fn cells() -> Batch {
    let mut cells = BatchBuilder::default();
    for row in b'a'..b'h' {
        let row = [b'r', row];
        cells.push_fields([&row, b"f", b""], 9, CellType::DeleteFamily, b"", b"").unwrap();
        cells.push_fields([&row, b"f", b"q"], 20, CellType::Put, b"value", b"\0\x03\x46ab").unwrap();
        cells.push_fields([&row, b"f", b"q"], 10, CellType::Put, b"value", b"").unwrap();
    }
    cells.finish()
}
