//! What the operator says about delimited text.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::Key;
use crate::storage::Location;

/// All that decides which cells a text gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextFormat {
    /// ImportTsv's rules: no header, a bare name is a family, a line may be short, and an empty one is bad.
    pub is_stock: bool,
    /// For files whose names do not tell.
    pub kind: Option<TextKind>,
    pub delimiter: Option<u8>,
    pub no_quotes: bool,
    /// The lines above the header, or above the data if there is none.
    pub skip_lines: Option<u64>,
    pub row_key: Option<String>,
    pub columns: Columns,
    /// For names without one.
    pub family: Option<Key>,
    /// For lines without one.
    pub timestamp: i64,
    pub skip_empty: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextKind {
    Csv,
    Tsv,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Columns {
    /// The header names the columns. Each pair gives one of its names another.
    Renamed(Vec<(String, String)>),
    /// In place of a header.
    Listed(Vec<String>),
}

impl Default for Columns {
    fn default() -> Columns {
        Columns::Renamed(Vec::new())
    }
}

impl Columns {
    /// Takes `id,d:name` or `Full name=d:name`. An item with a comma in it is quoted as in a CSV file.
    pub fn parse(text: &str) -> Result<Columns> {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).trim(csv::Trim::All).from_reader(text.as_bytes());
        let items = reader.records().collect::<Result<Vec<_>, _>>()?;
        let [items] = &items[..] else { anyhow::bail!("give the names on one line, with commas between them") };
        let pair = |item: &str| item.rsplit_once('=').map(|(old, new)| (old.trim().to_owned(), new.trim().to_owned()));
        let pairs: Vec<_> = items.iter().filter_map(pair).collect();
        match pairs.len() {
            0 => Ok(Columns::Listed(items.iter().map(Into::into).collect())),
            count if count == items.len() => Ok(Columns::Renamed(pairs)),
            _ => anyhow::bail!("either list every column, or give only pairs of the form HEADER=COLUMN"),
        }
    }
}

/// What becomes of lines that give no cells.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BadLines {
    pub allowed: u64,
    /// Where they are written, if anywhere.
    pub reject_file: Option<Location>,
    /// Whether the log shows the lines themselves.
    pub are_shown: bool,
}
