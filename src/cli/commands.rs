//! The commands that move cells, and the jobs that they stand for.

use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::identity::OtherCluster;
use super::inspect::Inspect;
use super::options::{BulkOptions, ClusterOptions, JobOptions, OutputOptions, StagingOption, TableOptions};
use super::snapshot::SourceOptions;
use super::steps;
use super::verify::Verify;
use crate::config::Site;
use crate::format::codec::Codec;
use crate::job::{Control, Input, Job, Output, Policy, Table, Task, Transfer};
use crate::model::TableName;
use crate::storage::Location;

/// Backs up, restores and migrates Apache HBase tables
#[derive(Parser)]
#[command(
    version,
    max_term_width = 120,
    after_help = "Exit status: 0 every selected cell arrived, 1 failed, 2 bad usage, 3 data differs or is damaged, \
                  130 interrupted"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub output: OutputOptions,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Job(JobCommand),
    /// Describe an export, a snapshot, HFiles or a SequenceFile, or print its cells
    #[command(after_help = "Example:\n  hferry inspect backup/orders --cells --prefix user42")]
    Inspect(Inspect),
    /// For many machines: check a job, cut it into shares, and print how many there are
    #[command(
        after_help = "Example:\n  hferry plan hdfs://nn/plan --workers 20 export shop:orders hdfs://nn/orders -c zk1"
    )]
    Plan(steps::Plan),
    /// Run one share of a plan; repeating it does no harm
    #[command(after_help = "Example:\n  hferry share hdfs://nn/plan 7")]
    Share(steps::Share),
    /// Complete a planned job once all its shares are done; status 75 means that it has printed a number of new shares
    #[command(after_help = "Example:\n  hferry finish hdfs://nn/plan")]
    Finish(steps::PlanFolder),
    /// Print the script that makes a shell complete hferry's arguments
    #[command(after_help = "Example:\n  hferry completions bash > ~/.local/share/bash-completion/completions/hferry")]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(after_help = "Example:\n  hferry man ~/.local/share/man/man1")]
    Man { folder: std::path::PathBuf },
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// Write a table to a folder of SequenceFiles, with a manifest
    #[command(after_help = "Example:\n  hferry export shop:orders backup/orders -c zk1,zk2,zk3 --compress zstd")]
    Export(Export),
    /// Write an export, hferry's or the stock tool's, or delimited text to a table
    #[command(after_help = "Examples:\n  hferry import shop:orders backup/orders -c zk1\n  \
                            hferry import shop:people people.csv --row-key id -c zk1")]
    Import(Import),
    /// Copy a table, within a cluster or to another
    #[command(after_help = "Example:\n  hferry copy shop:orders shop:orders -c old-zk --to-cluster new-zk")]
    Copy(Copy),
    /// Compare two tables or exports, or check an export against its manifest
    #[command(
        after_help = "Examples:\n  hferry verify shop:orders backup/orders -c zk1\n  hferry verify backup/orders"
    )]
    Verify(Verify),
    /// Bulk-load a folder of HFiles into a table, leaving the files as they are
    #[command(after_help = "Example:\n  hferry load staged/ shop:orders -c zk1")]
    Load(Load),
    #[command(flatten)]
    Stock(super::stock::Stock),
}

impl JobCommand {
    /// What it stands for, and its name in a summary.
    pub fn task(&self, control: &Control) -> Result<(&'static str, Task)> {
        let (name, job) = match self {
            JobCommand::Export(export) => ("export", export.job()?),
            JobCommand::Import(import) => ("import", import.job()?),
            JobCommand::Copy(copy) => ("copy", copy.job()?),
            JobCommand::Load(load) => ("load", load.job()?),
            JobCommand::Stock(stock) => stock.job()?,
            JobCommand::Verify(verify) => return Ok(("verify", Task::Verify(verify.verification(control)?))),
        };
        Ok((name, Task::Transfer(job)))
    }
}

#[derive(Args)]
pub struct Export {
    /// The table to read, as NAMESPACE:NAME or NAME; 'NAMESPACE:*' reads a whole namespace
    table: String,
    /// A new or empty folder: a path or a URI
    #[arg(required_unless_present = "snapshot")]
    folder: Option<String>,
    /// How to compress the parts
    #[arg(long, value_name = "CODEC", default_value = "none", ignore_case = true)]
    compress: Compression,
    /// Store only what differs from this export; repeat it for each of its increments, in order
    #[arg(long, value_name = "FOLDER")]
    base: Vec<String>,
    /// Export families that HBase encrypts, although an export is not encrypted
    #[arg(long)]
    plaintext: bool,
    #[command(flatten)]
    reading: SourceOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    job: JobOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Compression {
    None,
    Zlib,
    #[value(alias = "gz")]
    Gzip,
    Snappy,
    Lz4,
    Zstd,
    Bzip2,
}

impl Export {
    pub fn job(&self) -> Result<Job> {
        let site = self.cluster.site()?;
        let codec = match self.compress {
            Compression::None => None,
            Compression::Zlib => Some(Codec::Zlib),
            Compression::Gzip => Some(Codec::Gzip),
            Compression::Snappy => Some(Codec::Snappy),
            Compression::Lz4 => Some(Codec::Lz4),
            Compression::Zstd => Some(Codec::Zstd),
            Compression::Bzip2 => Some(Codec::Bzip2),
        };
        let (input, folder) = self.reading.ends(&self.table, self.folder.as_deref(), &site)?;
        let output =
            Output::Export { folder: Location::parse(folder, &site)?, codec, bases: locations(&self.base, &site)? };
        let policy = Policy { plaintext: self.plaintext, ..Policy::default() };
        self.reading.apply(self.job.job(vec![Transfer { input, output }], policy, &site)?, &site)
    }
}

#[derive(Args)]
pub struct Import {
    /// The table to write, or 'NAMESPACE:*'; it is created if it is absent
    table: TableName,
    /// An export's folder followed by those of its increments, SequenceFiles, or delimited text: paths or URIs
    #[arg(required = true)]
    input: Vec<String>,
    /// Create an absent table even if the input has no schema: families and split points come from the data
    #[arg(long)]
    create: bool,
    /// Only write HFiles for the table, into this new or empty folder; with a manifest no cluster is needed
    #[arg(long, value_name = "DIR", conflicts_with_all = ["bulk", "staging", "merge", "skip_wal"], help_heading = "Bulk load")]
    hfiles: Option<String>,
    #[command(flatten)]
    bulk: BulkOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    target: TableOptions,
    #[command(flatten)]
    job: JobOptions,
    #[command(flatten)]
    text: super::text::TextOptions,
}

impl Import {
    pub fn job(&self) -> Result<Job> {
        let site = self.cluster.site()?;
        let input = self.text.input(locations(&self.input, &site)?, &site)?;
        let output = match &self.hfiles {
            Some(folder) => Output::HFiles {
                folder: Location::parse(folder, &site)?,
                table: Table { site: site.clone(), name: self.table.clone() },
            },
            None => self.bulk.output(table(&site, &self.table)?)?,
        };
        self.job.job(vec![Transfer { input, output }], Policy { create: self.create, ..self.target.policy() }, &site)
    }
}

#[derive(Args)]
pub struct Copy {
    /// The table to read, or 'NAMESPACE:*'
    source: String,
    /// The table to write, or 'NAMESPACE:*'; it is created if it is absent
    #[arg(required_unless_present = "snapshot")]
    target: Option<String>,
    /// Compare the tables, and write only what differs
    #[arg(long, conflicts_with = "bulk")]
    repair: bool,
    /// In a repair, delete the cells that only the target has, unless they are newer than the job
    #[arg(long, requires = "repair")]
    delete_extra: bool,
    #[command(flatten)]
    reading: SourceOptions,
    #[command(flatten)]
    bulk: BulkOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    other: OtherCluster,
    #[command(flatten)]
    writing: TableOptions,
    #[command(flatten)]
    job: JobOptions,
}

impl Copy {
    pub fn job(&self) -> Result<Job> {
        let site = self.cluster.site()?;
        let (input, target) = self.reading.ends(&self.source, self.target.as_deref(), &site)?;
        let output = self.bulk.output(table(&self.cluster.other_site(&self.other)?, &target.parse()?)?)?;
        let policy = Policy { repair: self.repair, delete_extra: self.delete_extra, ..self.writing.policy() };
        self.reading.apply(self.job.job(vec![Transfer { input, output }], policy, &site)?, &site)
    }
}

#[derive(Args)]
#[command(mut_arg("exclude", |for_namespaces| for_namespaces.hide(true)))]
pub struct Load {
    /// A folder with a folder of HFiles for each family: a path or a URI
    folder: String,
    /// The table to load; it must exist
    table: TableName,
    /// Let the table's newer versions and delete markers hide what is loaded
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    staging: StagingOption,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    job: JobOptions,
}

impl Load {
    pub fn job(&self) -> Result<Job> {
        let site = self.cluster.site()?;
        let input = Input::HFiles(Location::parse(&self.folder, &site)?);
        let output = self.staging.output(table(&site, &self.table)?)?;
        self.job.job(vec![Transfer { input, output }], Policy { merge: self.merge, ..Policy::default() }, &site)
    }
}

fn locations(paths: &[String], site: &Site) -> Result<Vec<Location>> {
    paths.iter().map(|path| Location::parse(path, site)).collect()
}

/// Fails at once if the site has no address.
pub fn table(site: &Arc<Site>, name: &TableName) -> Result<Table> {
    site.registry()?;
    Ok(Table { site: site.clone(), name: name.clone() })
}
