//! Files for unit tests.

use std::path::Path;

use anyhow::Result;

use crate::model::Fault;
use crate::storage::{FileReader, Location};

pub fn open(path: &Path) -> FileReader {
    Location::local(path).unwrap().open().unwrap()
}

pub fn file_of(bytes: &[u8]) -> FileReader {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    open(file.path())
}

pub fn sample(path: &str) -> FileReader {
    open(&Path::new(&std::env::var_os("HFERRY_SAMPLES").expect("HFERRY_SAMPLES is not set")).join(path))
}

pub fn is_damage<T>(result: Result<T>) -> bool {
    result.is_err_and(|error| matches!(Fault::of(&error), Some(Fault::Damaged(_))))
}
