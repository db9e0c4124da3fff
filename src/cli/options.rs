//! The groups of options that several commands share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::identity::{IdentityOptions, OtherCluster};
use super::values;
use crate::config::Site;
use crate::job::{Exclusion, Job, Moment, Output, Policy, Running, Setting, Table, Transfer, Wanted};
use crate::model::{Key, KeyRange, Retention, RowRegex, Selection};
use crate::runtime::Limits;
use crate::source::Reshape;
use crate::storage::Location;

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub struct OutputOptions {
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Log every retry
    #[arg(short, long, global = true, conflicts_with = "quiet")]
    pub verbose: bool,
    /// Write the job's result there as Prometheus text, whether it succeeds or fails
    #[arg(long, value_name = "FILE", global = true)]
    pub metrics_file: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// HOST[:PORT],...[:/ZNODE] of ZooKeeper, hbase+zk://, hbase+rpc://, thrift://, thrift2://, or a folder with
    /// hbase-site.xml [default: $HBASE_CONF_DIR, then $HBASE_HOME/conf]
    #[arg(short, long, value_name = "ADDRESS", env = "HFERRY_CLUSTER", hide_env_values = true)]
    cluster: Option<String>,
    #[command(flatten)]
    identity: IdentityOptions,
}

impl ClusterOptions {
    pub fn site(&self) -> Result<Arc<Site>> {
        self.identity.site(self.cluster.as_deref()).map(Arc::new)
    }

    pub fn other_site(&self, other: &OtherCluster) -> Result<Arc<Site>> {
        other.site(&self.identity, self.cluster.as_deref()).map(Arc::new)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionOptions {
    /// The first row. Keys are UTF-8 with \xHH escapes
    #[arg(long, value_name = "KEY", value_parser = values::row, allow_hyphen_values = true)]
    start_row: Option<Key>,
    /// The row to stop before
    #[arg(long, value_name = "KEY", value_parser = values::row, allow_hyphen_values = true)]
    stop_row: Option<Key>,
    /// Only rows that begin with this
    #[arg(long, value_name = "KEY", value_parser = values::row, allow_hyphen_values = true)]
    prefix: Option<Key>,
    /// Only rows in whose key this pattern is found; anchor it with ^ and $
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    row_regex: Option<RowRegex>,
    /// Only these families; repeat it or use commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = values::family)]
    family: Vec<Key>,
    /// Only the newest N versions of each column [default: all]
    #[arg(long, value_name = "N", value_parser = values::versions)]
    versions: Option<u32>,
    /// Only cells from this time on, with the delete markers that still exist: epoch milliseconds, ISO 8601 or a span
    /// such as 24h
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    since: Option<Moment>,
    /// Only cells before this time
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    until: Option<Moment>,
    /// All that is stored: also delete markers and the cells that they hide
    #[arg(long)]
    raw: bool,
    /// No delete markers and no deleted cells, as for an archive
    #[arg(long, conflicts_with = "raw")]
    no_deletes: bool,
}

impl SelectionOptions {
    pub fn wanted(&self) -> Result<Wanted> {
        let rows = KeyRange::new(self.start_row.clone().unwrap_or_default(), self.stop_row.clone().unwrap_or_default());
        let range = rows.intersect(&KeyRange::with_prefix(self.prefix.as_deref().unwrap_or_default()));
        let range = range.ok_or_else(|| match rows.is_empty() {
            true => {
                usage!("--stop-row {:?} is not after --start-row {:?}, so no row is selected", rows.end, rows.start)
            }
            false => usage!("no row with the --prefix lies between --start-row and --stop-row"),
        })?;
        let selection = Selection {
            range,
            row_regex: self.row_regex.clone(),
            families: self.family.iter().cloned().collect(),
            versions: self.versions.unwrap_or(Retention::ALL_VERSIONS),
            raw: self.raw,
            no_deletes: self.no_deletes,
            ..Default::default()
        };
        Ok(Wanted { selection, since: self.since, until: self.until })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Changes")]
pub struct ReshapeOptions {
    /// Give a family another name; repeat it or use commas
    #[arg(long, value_name = "OLD:NEW", value_delimiter = ',', value_parser = values::rename)]
    rename_family: Vec<(Key, Key)>,
    /// Leave out the cells' tags: their own TTLs, ACLs and visibility labels
    #[arg(long)]
    drop_tags: bool,
}

impl ReshapeOptions {
    pub fn reshape(&self) -> Result<Reshape> {
        Ok(Reshape { drop_tags: self.drop_tags, ..Reshape::renaming(&self.rename_family)? })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Target table")]
pub struct TableOptions {
    /// A setting for a table that is created; with no family the table's own, with no value removed
    #[arg(long, value_name = "FAMILY:KEY=VALUE")]
    set: Vec<Setting>,
    /// Let a created table keep the source's REPLICATION_SCOPE
    #[arg(long)]
    keep_replication: bool,
    /// Let the table's newer versions and delete markers hide what is written
    #[arg(long)]
    merge: bool,
    /// Write without the write-ahead log; flush and read back before each checkpoint instead
    #[arg(long, conflicts_with = "bulk")]
    skip_wal: bool,
}

impl TableOptions {
    pub fn policy(&self) -> Policy {
        let (merge, keep_replication) = (self.merge, self.keep_replication);
        Policy { settings: self.set.clone(), merge, keep_replication, skip_wal: self.skip_wal, ..Default::default() }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Bulk load")]
pub struct BulkOptions {
    /// Write HFiles and have the region servers load them, which is far quicker for a large table
    #[arg(long)]
    bulk: bool,
    #[command(flatten)]
    staging: StagingOption,
}

impl BulkOptions {
    pub fn output(&self, table: Table) -> Result<Output> {
        match (self.bulk, &self.staging.staging) {
            (true, _) => self.staging.output(table),
            (false, None) => Ok(Output::Table(table)),
            (false, Some(_)) => Err(usage!("--staging is for a bulk load: add --bulk")),
        }
    }
}

#[derive(Args)]
pub struct StagingOption {
    /// A folder for the HFiles on their way, which the region servers can write too [default: under the cluster's root]
    #[arg(long, value_name = "URI")]
    staging: Option<String>,
}

impl StagingOption {
    pub fn output(&self, table: Table) -> Result<Output> {
        let staging = self.staging.as_ref().map(|uri| Location::parse(uri, &table.site)).transpose()?;
        Ok(Output::Bulk { table, staging })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct RunningOptions {
    /// How many ranges are worked on at once, as far as --memory allows [default: twice the cores, from 4 to 10]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// The memory for cells and for sorting [default: 160MiB, or 16MiB for each of --jobs if that is more]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory: Option<u64>,
    /// The most bytes of cells a second, such as 50MiB
    #[arg(long, value_name = "SIZE", value_parser = values::rate)]
    rate: Option<u64>,
    /// How long to wait for a cluster that is in trouble
    #[arg(long, value_name = "SPAN", default_value = "10m", value_parser = values::span)]
    retry_for: Duration,
    /// Where sorting spills to [default: $TMPDIR, then /var/tmp]
    #[arg(long, value_name = "DIR", value_parser = local_folder)]
    temp_dir: Option<PathBuf>,
}

fn local_folder(text: &str) -> Result<PathBuf> {
    anyhow::ensure!(!text.contains("://"), "give a folder on a local disk, not a URI");
    Ok(text.into())
}

impl RunningOptions {
    pub fn running(&self) -> Running {
        let defaults = Running::default();
        let limits = Limits {
            jobs: self.jobs,
            memory: self.memory.map(|bytes| bytes.try_into().unwrap_or(usize::MAX)),
            rate: self.rate,
            temp_dir: self.temp_dir.clone().unwrap_or(defaults.limits.temp_dir),
        };
        Running { limits, retry_for: self.retry_for, ..defaults }
    }
}

#[derive(Args)]
pub struct ExcludeOption {
    /// With 'NAMESPACE:*', leave out this table; * and ? are wildcards; repeat it or use commas
    #[arg(long, value_name = "TABLE", value_delimiter = ',', help_heading = "Selection")]
    pub exclude: Vec<Exclusion>,
}

/// What every command that moves cells takes.
#[derive(Args)]
pub struct JobOptions {
    #[command(flatten)]
    selection: SelectionOptions,
    #[command(flatten)]
    tables: ExcludeOption,
    #[command(flatten)]
    reshape: ReshapeOptions,
    #[command(flatten)]
    run: RunOptions,
}

/// What the stock spellings take too.
#[derive(Args)]
pub struct RunOptions {
    /// Go on although data is dropped, or the input cannot be shown to be whole
    #[arg(long, help_heading = "Changes")]
    allow_loss: bool,
    #[command(flatten)]
    running: RunningOptions,
    /// Read the output back, and compare it with what the job read
    #[arg(long, help_heading = "Running")]
    verify: bool,
    /// Go on with the same job from its last checkpoint
    #[arg(long, help_heading = "Running")]
    resume: bool,
    /// Check the job and print its plan, but write nothing
    #[arg(long, help_heading = "Running")]
    dry_run: bool,
    /// Where the checkpoints of writes to a table are kept: a path or a URI [default: hferry-UID in $TMPDIR or /var/tmp]
    #[arg(long, value_name = "DIR", help_heading = "Running")]
    checkpoint_dir: Option<String>,
}

impl JobOptions {
    pub fn job(&self, transfers: Vec<Transfer>, policy: Policy, site: &Site) -> Result<Job> {
        let job = self.run.job(transfers, self.selection.wanted()?, self.reshape.reshape()?, policy, site)?;
        Ok(Job { exclude: self.tables.exclude.clone(), ..job })
    }
}

impl RunOptions {
    pub fn job(
        &self,
        transfers: Vec<Transfer>,
        wanted: Wanted,
        reshape: Reshape,
        policy: Policy,
        site: &Site,
    ) -> Result<Job> {
        let mut running = Running { resume: self.resume, dry_run: self.dry_run, ..self.running.running() };
        if let Some(folder) = &self.checkpoint_dir {
            let folder = running.checkpoint_dir.insert(Location::parse(folder, site)?);
            running.lock_dir = folder.local_path().map_or(running.lock_dir, PathBuf::from);
        }
        let policy = Policy { allow_loss: self.allow_loss, verify: self.verify, ..policy };
        Ok(Job { transfers, consistent: None, exclude: Vec::new(), wanted, reshape, policy, running })
    }
}
