//! The command lines of HBase's own tools, translated into jobs.

mod bulk_load;
mod copy_table;
mod export;
mod filter;
mod import;
mod import_tsv;
mod keys;
mod scan;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use keys::Keys;

use super::options::{ClusterOptions, RunOptions};
use crate::job::{Job, Policy, Transfer, Wanted};
use crate::source::Reshape;

const LOADER_CLASSES: [&str; 3] = [
    "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool",
    "org.apache.hadoop.hbase.tool.LoadIncrementalHFiles",
    "org.apache.hadoop.hbase.mapreduce.LoadIncrementalHFiles",
];

#[derive(Subcommand)]
pub enum Stock {
    /// HBase's Export, with its arguments
    #[command(name = "Export", alias = "org.apache.hadoop.hbase.mapreduce.Export")]
    Export(export::Export),
    /// HBase's Import, with its arguments
    #[command(name = "Import", alias = "org.apache.hadoop.hbase.mapreduce.Import")]
    Import(import::Import),
    /// HBase's ImportTsv, with its arguments
    #[command(name = "ImportTsv", aliases = ["importtsv", "org.apache.hadoop.hbase.mapreduce.ImportTsv"])]
    ImportTsv(import_tsv::ImportTsv),
    /// HBase's CopyTable, with its arguments
    #[command(name = "CopyTable", aliases = ["copytable", "org.apache.hadoop.hbase.mapreduce.CopyTable"])]
    #[command(args_override_self = true)]
    CopyTable(copy_table::CopyTable),
    /// HBase's bulk loader, with its arguments; it removes the files that it has loaded
    #[command(name = "completebulkload", aliases = LOADER_CLASSES)]
    CompleteBulkLoad(bulk_load::CompleteBulkLoad),
}

impl Stock {
    /// The job, and the name of the command that it amounts to.
    pub fn job(&self) -> Result<(&'static str, Job)> {
        match self {
            Stock::Export(export) => Ok(("export", export.job()?)),
            Stock::Import(import) => Ok(("import", import.job()?)),
            Stock::ImportTsv(import) => Ok(("import", import.job()?)),
            Stock::CopyTable(copy) => Ok(("copy", copy.job()?)),
            Stock::CompleteBulkLoad(load) => Ok(("load", load.job()?)),
        }
    }
}

/// Long options that the stock tools spell with one dash.
const ONE_DASH: [&str; 8] = ["conf", "fs", "jt", "libjars", "files", "archives", "tokenCacheFile", "loadTable"];

/// CopyTable takes its switches with any value, and even `=false` turns one on. Only `=true` is taken here.
const SWITCHES: [&str; 4] = ["--all.cells", "--bulkload", "--shuffle", "--snapshot"];

/// Puts a stock command line into the form that the parser takes.
pub fn respell(words: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let (tools, mut is_stock) = (Stock::augment_subcommands(clap::Command::default()), false);
    words.map(move |word| {
        let text = word.to_str().unwrap_or_default();
        is_stock |= tools.find_subcommand(text).is_some();
        match text.split_once('=').unwrap_or((text, "")) {
            _ if !is_stock => word,
            (name, _) if name.strip_prefix('-').is_some_and(|name| ONE_DASH.contains(&name)) => {
                format!("-{text}").into()
            }
            (name, "true") if SWITCHES.contains(&name) => name.into(),
            _ => word,
        }
    })
}

/// Hadoop's generic options, and those of hferry's own that select nothing.
#[derive(Args)]
#[command(next_help_heading = "Hadoop's options")]
struct Common {
    /// Set a key
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = keys::definition)]
    define: Vec<(String, String)>,
    /// Read keys from a file; also written -conf
    #[arg(long, value_name = "FILE")]
    conf: Vec<PathBuf>,
    /// The file system of paths without a scheme; also written -fs
    #[arg(long, value_name = "URI")]
    fs: Option<String>,
    // These only set up MapReduce tasks.
    #[arg(long = "jt", aliases = ["libjars", "files", "archives"], hide = true)]
    _tasks: Vec<String>,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// Leave out the cells' tags, as the stock tools do by default
    #[arg(long, help_heading = "Changes")]
    drop_tags: bool,
    #[command(flatten)]
    run: RunOptions,
}

impl Common {
    fn keys(&self) -> Result<Keys> {
        let file_system = self.fs.iter().map(|uri| ("fs.defaultFS".to_owned(), uri.clone()));
        Keys::new(&*self.cluster.site()?, &self.conf, file_system.chain(self.define.iter().cloned()).collect())
    }

    /// Comes last, because a key that the tool has not read by now is judged here.
    fn job(&self, keys: &Keys, transfer: Transfer, wanted: Wanted, reshape: Reshape, policy: Policy) -> Result<Job> {
        keys.refuse_unread()?;
        let reshape = Reshape { drop_tags: self.drop_tags, ..reshape };
        self.run.job(vec![transfer], wanted, reshape, Policy { merge: true, ..policy }, &keys.site)
    }
}
