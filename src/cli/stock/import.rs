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
        let mut wanted = Wanted::default();
        filter::apply(&keys, &mut wanted.selection)?;
        // A file's header tells its version.
        keys.get("hbase.import.version")?;
        let recursive = ["mapreduce.input.fileinputformat.input.dir.recursive", "mapred.input.dir.recursive"];
        let input = Input::matching(&keys.path(&self.inputdir)?, keys.flag(&recursive)?.unwrap_or(false))?;
        let output = Output::Table(table(&keys.site, &self.table)?);
        self.common.job(&keys, Transfer { input, output }, wanted, renames(&keys)?, Policy::default())
    }
}

pub fn renames(keys: &Keys) -> Result<Reshape> {
    let pairs = |text: &str| text.split_terminator(',').map(values::rename).collect::<Result<Vec<_>>>();
    Reshape::renaming(&keys.parse(&["HBASE_IMPORTER_RENAME_CFS"], pairs)?.unwrap_or_default())
}
