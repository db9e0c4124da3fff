//! completebulkload.

use anyhow::Result;
use clap::Args;

use super::Common;
use crate::cli::commands::table;
use crate::cli::options::StagingOption;
use crate::job::{Input, Job, Policy, Transfer, Wanted};
use crate::model::TableName;
use crate::source::Reshape;

#[derive(Args)]
pub struct CompleteBulkLoad {
    /// A folder with a folder of HFiles for each family; without a scheme it is on Hadoop's default file system
    dir: String,
    /// The table to load
    table: TableName,
    /// The folder has a folder for each region; also written -loadTable
    #[arg(long = "loadTable")]
    load_table: bool,
    #[command(flatten)]
    staging: StagingOption,
    #[command(flatten)]
    common: Common,
}

impl CompleteBulkLoad {
    pub fn job(&self) -> Result<Job> {
        let keys = self.common.keys()?;
        // The stock loader's servers refuse such files in spite of it, and so does hferry.
        keys.get("ignore.unmatched.families")?;
        let policy = Policy {
            create: keys.get("create.table")?.is_none_or(|word| word.eq_ignore_ascii_case("yes")) && !self.load_table,
            consume_input: keys.flag(&["always.copy.files"])? != Some(true),
            trusts_labels: true,
            ..Default::default()
        };
        let input = Input::HFiles(keys.path(&self.dir)?);
        let output = self.staging.output(table(&keys.site, &self.table)?)?;
        self.common.job(&keys, Transfer { input, output }, Wanted::default(), Reshape::default(), policy)
    }
}
