//! The cells in which two sides differ, as text.

use std::io::Write;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::model::OwnedCellKey;
use crate::runtime::Notes;
use crate::sort::Pair;
use crate::storage::Upload;

/// A longer line is cut in the summary, but not in the file.
const EXAMPLE_CHARS: usize = 1000;

pub struct Differences<'a> {
    notes: Notes,
    /// Takes every difference, in no order.
    file: Option<&'a Mutex<Box<dyn Upload>>>,
    /// Those with the lowest keys, in order.
    examples: Mutex<Vec<(OwnedCellKey, Vec<String>)>>,
}

impl<'a> Differences<'a> {
    pub const EXAMPLES: usize = 100;
    pub const KINDS: [&'static str; 3] = ["missing", "extra", "changed"];
    const APART: &'static str = "in_flux";

    pub fn new(notes: Notes, file: Option<&'a Mutex<Box<dyn Upload>>>) -> Differences<'a> {
        Differences { notes, file, examples: Mutex::default() }
    }

    pub fn add(&self, pair: Pair) -> Result<()> {
        let [missing, extra, changed] = Differences::KINDS;
        let (kind, other) = match pair {
            Pair::Left(_) => (missing, None),
            Pair::Right(_) => (extra, None),
            Pair::Both(_, right) => (changed, Some(("into", right))),
        };
        self.notes.count(&[(kind, 1)]);
        let lines = || [(kind, pair.cell())].into_iter().chain(other).map(|(word, cell)| format!("{word}\t{cell}"));
        if let Some(file) = self.file {
            let text: String = lines().map(|line| line + "\n").collect();
            file.lock().write_all(text.as_bytes()).context("cannot write the differences")?;
        }
        let (mut examples, key) = (self.examples.lock(), pair.cell().key());
        let at = examples.partition_point(|(known, _)| known.get() < key);
        if at < Differences::EXAMPLES {
            let cut = |line: String| line.get(..EXAMPLE_CHARS).map_or(line.clone(), |start| format!("{start}..."));
            examples.insert(at, (key.to_owned(), lines().map(cut).collect()));
            examples.truncate(Differences::EXAMPLES);
        }
        Ok(())
    }

    /// Counts cells that differed only because a live table moved on.
    pub fn set_apart(&self, cells: u64) {
        if cells > 0 {
            self.notes.count(&[(Differences::APART, cells)]);
            self.notes.add("cells in flux were written or deleted since the comparison began, or have expired; they are no difference");
        }
    }

    /// The lines for each cell.
    pub fn into_examples(self) -> Vec<Vec<String>> {
        self.examples.into_inner().into_iter().map(|(_, lines)| lines).collect()
    }
}
