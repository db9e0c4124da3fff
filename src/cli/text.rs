//! The options of `import` for delimited text.

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};

use super::values;
use crate::config::Site;
use crate::job::{Input, Moment, Text};
use crate::model::{Key, LATEST_TIMESTAMP};
use crate::source::{BadLines, Columns, TextFormat, TextKind, is_text, reject_file_name};
use crate::storage::Location;

#[derive(Args)]
#[command(next_help_heading = "Delimited text")]
pub struct TextOptions {
    /// The column that holds the row key
    #[arg(long, value_name = "COLUMN")]
    row_key: Option<String>,
    /// The names of all columns if there is no header, or pairs HEADER=COLUMN; "-" leaves a column out
    #[arg(long, value_name = "LIST", value_parser = Columns::parse, allow_hyphen_values = true)]
    columns: Option<Columns>,
    /// The family of columns that name none [default: the table's only one]
    #[arg(long, value_name = "FAMILY", value_parser = values::family)]
    default_family: Option<Key>,
    /// The timestamp of lines that have none in a column HBASE_TS_KEY [default: the start of the job]
    #[arg(long, value_name = "TIME", value_parser = timestamp)]
    timestamp: Option<Moment>,
    /// Read files as this, whatever their names
    #[arg(long, value_name = "KIND", ignore_case = true)]
    format: Option<Format>,
    /// One byte, or "tab" [default: comma, semicolon, tab or pipe, as found]
    #[arg(long, value_name = "BYTE", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// Quotes are plain text
    #[arg(long)]
    no_quotes: bool,
    /// Leave out this many lines at the top of each file
    #[arg(long, value_name = "N")]
    skip_lines: Option<u64>,
    /// Write no cell for an empty field
    #[arg(long)]
    skip_empty: bool,
    /// Leave out up to this many bad lines, and write them to the reject file
    #[arg(long, value_name = "N")]
    max_bad_lines: Option<u64>,
    /// Where bad lines go [default: _rejected-INPUT in the current folder]
    #[arg(long, value_name = "PATH", requires = "max_bad_lines")]
    reject_file: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Tsv,
}

fn timestamp(text: &str) -> Result<Moment> {
    match values::moment(text)? {
        Moment::At(LATEST_TIMESTAMP) => bail!("HBase replaces that one by its clock: leave the option out instead"),
        moment => Ok(moment),
    }
}

fn delimiter(text: &str) -> Result<u8> {
    match (&*text.to_ascii_lowercase(), &*text.parse::<Key>()?) {
        ("tab" | r"\t", _) => Ok(b'\t'),
        (_, &[byte]) if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => bail!(r#"give one byte other than a quote or a line end, such as ';', tab or '\x01'"#),
    }
}

impl TextOptions {
    /// The paths as text, if their names or an option say that they are.
    pub fn input(&self, paths: Vec<Location>, site: &Site) -> Result<Input> {
        let format = TextFormat {
            kind: self.format.map(|format| match format {
                Format::Csv => TextKind::Csv,
                Format::Tsv => TextKind::Tsv,
            }),
            delimiter: self.delimiter,
            no_quotes: self.no_quotes,
            skip_lines: self.skip_lines,
            row_key: self.row_key.as_ref().map(|name| name.trim().to_owned()),
            columns: self.columns.clone().unwrap_or_default(),
            family: self.default_family.clone(),
            skip_empty: self.skip_empty,
            ..Default::default()
        };
        let has_option = format != TextFormat::default() || self.timestamp.is_some() || self.max_bad_lines.is_some();
        if !has_option && !is_text(&paths[0])? {
            return Ok(Input::Files(paths));
        }
        let reject_file = self.reject_file.clone().unwrap_or_else(|| format!("./{}", reject_file_name(&paths[0])));
        let reject_file = Some(Location::parse(&reject_file, site)?);
        let bad_lines = BadLines { allowed: self.max_bad_lines.unwrap_or(0), reject_file, are_shown: false };
        Ok(Input::Text(Box::new(Text { paths, format, timestamp: self.timestamp, bad_lines })))
    }
}
