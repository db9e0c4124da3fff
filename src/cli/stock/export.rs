//! Export.

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;

use super::scan::{self, Scan};
use super::{Common, Keys};
use crate::cli::commands::table;
use crate::cli::values;
use crate::config::{Registry, Site};
use crate::format::codec::Codec;
use crate::job::{Input, Job, Output, Policy, Transfer};
use crate::model::{Filter, KeyRange, StockRaw, TableName};
use crate::source::Reshape;

#[derive(Args)]
pub struct Export {
    /// The table to read
    table: TableName,
    /// A new folder; without a scheme it is on Hadoop's default file system
    outputdir: String,
    /// The most versions of each column [default: all]
    #[arg(value_parser = values::versions)]
    versions: Option<u32>,
    /// Only cells from this time on, in epoch milliseconds
    #[arg(value_parser = scan::time)]
    starttime: Option<i64>,
    /// Only cells before this time
    #[arg(value_parser = scan::time)]
    endtime: Option<i64>,
    /// A prefix of the rows, or ^ and then a Java pattern to find anywhere in the key
    #[arg(allow_hyphen_values = true, value_parser = filter)]
    filter: Option<String>,
    /// Export families that HBase encrypts, although an export is not encrypted
    #[arg(long)]
    plaintext: bool,
    #[command(flatten)]
    common: Common,
}

impl Export {
    pub fn job(&self) -> Result<Job> {
        let keys = self.common.keys()?;
        let families =
            |text: &str| text.split(',').filter(|name| !name.trim().is_empty()).map(values::family).collect();
        let counting = if self.filter.is_some() { StockRaw::CountsCells } else { StockRaw::CountsPuts };
        let scan = Scan {
            start_row: keys.parse(&["hbase.mapreduce.scan.row.start"], scan::row)?,
            stop_row: keys.parse(&["hbase.mapreduce.scan.row.stop"], scan::row)?,
            families: keys.parse(&["hbase.mapreduce.scan.column.family"], families)?.unwrap_or_default(),
            versions: self.versions,
            start_time: self.starttime,
            end_time: self.endtime,
            raw: keys.flag(&["hbase.mapreduce.include.deleted.rows"])?.unwrap_or(false).then_some(counting),
        };
        let mut wanted = scan.wanted()?;
        let filter = self.filter.as_deref().unwrap_or_default();
        let refuse = |error, remedy| usage!("cannot use the filter {filter:?}: {error}{remedy}");
        if let Some(pattern) = filter.strip_prefix('^') {
            let pattern = pattern.parse().map_err(|error| refuse(error, "; reword it, or use `export --row-regex`"))?;
            wanted.selection.filter = Some(Filter::Row(pattern));
        } else {
            let prefix = scan::row(filter).map_err(|error| refuse(error, ""))?;
            scan::narrow(&mut wanted.selection, &KeyRange::with_prefix(&prefix))?;
        }
        let output = Output::Export { folder: keys.path(&self.outputdir)?, codec: codec(&keys)?, bases: Vec::new() };
        let transfer = Transfer { input: Input::Table(table(&reader(&keys)?, &self.table)?), output };
        self.common.job(
            &keys,
            transfer,
            wanted,
            Reshape::default(),
            Policy { plaintext: self.plaintext, ..Policy::default() },
        )
    }
}

/// A prefix may start with a hyphen, so the parser hands over an option in this place too. It would select no row.
fn filter(text: &str) -> Result<String> {
    let is_option = matches!(text.as_bytes(), [b'-', b'-' | b'a'..=b'z' | b'A'..=b'Z', ..]);
    anyhow::ensure!(
        !is_option,
        r"if it is an option, check its spelling and put it before the table; in a prefix, write the hyphen as \x2D"
    );
    Ok(text.to_owned())
}

fn reader(keys: &Keys) -> Result<Arc<Site>> {
    let labels = |text: &str| {
        let is_native = matches!(keys.site.registry()?, Registry::ZooKeeper { .. } | Registry::Rpc(_));
        anyhow::ensure!(is_native, "it takes native RPC; name ZooKeeper with -c");
        Ok(text.split_terminator(',').map(|label| label.trim().to_owned()).collect())
    };
    let authorizations = keys.parse(&["hbase.export.visibility.labels"], labels)?.unwrap_or_default();
    Ok(Arc::new(Site { authorizations, ..Site::clone(&keys.site) }))
}

/// Records are always compressed in blocks, which every reader of SequenceFiles takes.
fn codec(keys: &Keys) -> Result<Option<Codec>> {
    if keys.flag(&["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"])? != Some(true) {
        return Ok(None);
    }
    let is_on = |text: &str| match &*text.trim().to_ascii_uppercase() {
        "NONE" => Ok(false),
        "RECORD" | "BLOCK" => Ok(true),
        _ => anyhow::bail!("give NONE, RECORD or BLOCK"),
    };
    let is_on =
        keys.parse(&["mapreduce.output.fileoutputformat.compress.type", "mapred.output.compression.type"], is_on)?;
    let class = |text: &str| Codec::from_class(text.trim()).context("the codecs are those of `export --compress`");
    let codec =
        keys.parse(&["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"], class)?;
    Ok(is_on.unwrap_or(true).then_some(codec.unwrap_or(Codec::Zlib)))
}
