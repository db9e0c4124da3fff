//! Import, and the keys that CopyTable shares with it.

use anyhow::Result;
use clap::Args;

use super::{Common, Keys, filter};
use crate::cli::commands::table;
use crate::cli::values;
use crate::job::{Input, Job, Output, Policy, Transfer, Wanted};
use crate::model::TableName;
use crate::source::Reshape;

#[derive(Args)]
pub struct Import {
    /// The table to write
    table: TableName,
    /// A folder, a file or a glob; without a scheme it is on Hadoop's default file system
    inputdir: String,
    #[command(flatten)]
    common: Common,
}

impl Import {
    pub fn job(&self) -> Result<Job> {
        let keys = self.common.keys()?;
        let (mut wanted, reshape) = (Wanted::default(), renames(&keys)?);
        filter::apply(&keys, &mut wanted.selection)?;
        // A file's header tells its version.
        keys.get("hbase.import.version")?;
        let output = output(&keys, "import.bulk.output", &self.table)?;
        let policy = durability(&keys, &output)?;
        let input = Input::matching(&keys.path(&self.inputdir)?, recursive(&keys)?)?;
        self.common.job(&keys, Transfer { input, output }, wanted, reshape, policy)
    }
}

/// HFiles if the key names a folder for them.
pub fn output(keys: &Keys, bulk_key: &str, name: &TableName) -> Result<Output> {
    let table = table(&keys.site, name)?;
    Ok(match keys.filled(bulk_key)? {
        Some(folder) => Output::HFiles { folder: keys.path(&folder)?, table },
        None => Output::Table(table),
    })
}

pub fn recursive(keys: &Keys) -> Result<bool> {
    let names = ["mapreduce.input.fileinputformat.input.dir.recursive", "mapred.input.dir.recursive"];
    Ok(keys.flag(&names)?.unwrap_or(false))
}

pub fn renames(keys: &Keys) -> Result<Reshape> {
    let pairs = |text: &str| text.split_terminator(',').map(values::rename).collect::<Result<Vec<_>>>();
    Reshape::renaming(&keys.parse(&["HBASE_IMPORTER_RENAME_CFS"], pairs)?.unwrap_or_default())
}

/// The log is never written less safely than by SYNC_WAL, unless it is skipped and the table flushed instead.
pub fn durability(keys: &Keys, output: &Output) -> Result<Policy> {
    let policy = |text: &str| match &*text.trim().to_ascii_uppercase() {
        "SKIP_WAL" => Ok(Policy { skip_wal: true, ..Default::default() }),
        "FSYNC_WAL" => Ok(Policy { fsync_wal: true, ..Default::default() }),
        "USE_DEFAULT" | "ASYNC_WAL" | "SYNC_WAL" => Ok(Policy::default()),
        _ => anyhow::bail!("give USE_DEFAULT, SKIP_WAL, ASYNC_WAL, SYNC_WAL or FSYNC_WAL"),
    };
    let policy = keys.parse(&["import.wal.durability"], policy)?;
    Ok(policy.filter(|_| matches!(output, Output::Table(_))).unwrap_or_default())
}
