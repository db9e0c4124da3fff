//! ImportTsv.

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Common;
use super::import::{output, recursive};
use crate::job::{Input, Job, Moment, Output, Policy, Text, Transfer, Wanted};
use crate::model::{LATEST_TIMESTAMP, TableName};
use crate::source::{BadLines, Columns, Reshape, TextFormat, TextKind, find_input};

const MAPPERS: [&str; 2] = ["TsvImporterMapper", "TsvImporterTextMapper"];

#[derive(Args)]
pub struct ImportTsv {
    /// The table to write
    table: TableName,
    /// A folder, a file or a glob; without a scheme it is on Hadoop's default file system
    inputdir: String,
    #[command(flatten)]
    common: Common,
}

impl ImportTsv {
    pub fn job(&self) -> Result<Job> {
        let keys = self.common.keys()?;
        let is_set = |name| anyhow::Ok(keys.flag(&[name])?.unwrap_or(false));
        let Some(columns) = keys.get("importtsv.columns")? else {
            return Err(usage!("name the columns, as in -Dimporttsv.columns=HBASE_ROW_KEY,d:name"));
        };
        let format = TextFormat {
            is_stock: true,
            kind: Some(TextKind::Tsv),
            delimiter: keys.parse(&["importtsv.separator"], separator)?,
            no_quotes: true,
            columns: Columns::Listed(columns.split(',').map(|name| name.trim().to_owned()).collect()),
            skip_empty: is_set("importtsv.skip.empty.columns")?,
            ..Default::default()
        };
        let bad_lines = BadLines {
            allowed: if is_set("importtsv.skip.bad.lines")? { u64::MAX } else { 0 },
            reject_file: None,
            are_shown: is_set("importtsv.log.bad.lines")?,
        };
        let timestamp = keys.parse(&["importtsv.timestamp"], timestamp)?;
        keys.parse(&["importtsv.mapper.class"], mapper)?;
        // HFiles of a family that the table lacks cannot be loaded, so the check stays.
        keys.get("no.strict")?;

        let output = output(&keys, "importtsv.bulk.output", &self.table)?;
        let may_create = keys.get("create.table")?.is_none_or(|word| word.eq_ignore_ascii_case("yes"));
        let policy = Policy { create: may_create && matches!(output, Output::HFiles { .. }), ..Default::default() };
        let is_dry = is_set("importtsv.dry.run")?;
        let paths = find_input(&keys.path(&self.inputdir)?, recursive(&keys)?)?;
        let input = Input::Text(Box::new(Text { paths, format, timestamp, bad_lines }));
        let transfer = Transfer { input, output };
        let mut job = self.common.job(&keys, transfer, Wanted::default(), Reshape::default(), policy)?;
        job.running.dry_run |= is_dry;
        Ok(job)
    }
}

fn separator(text: &str) -> Result<u8> {
    match text.as_bytes() {
        &[byte] if !b"\r\n".contains(&byte) => Ok(byte),
        _ => anyhow::bail!(r"give one byte; in bash a tab is $'\t'"),
    }
}

fn timestamp(text: &str) -> Result<Moment> {
    let millis = text.trim().parse().ok().filter(|millis| (0..LATEST_TIMESTAMP).contains(millis));
    millis.map(Moment::At).context("give epoch milliseconds")
}

fn mapper(class: &str) -> Result<()> {
    let name = class.trim().strip_prefix("org.apache.hadoop.hbase.mapreduce.");
    ensure!(name.is_some_and(|name| MAPPERS.contains(&name)), "hferry runs no Java classes");
    Ok(())
}
