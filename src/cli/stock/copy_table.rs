//! CopyTable.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::scan::{self, Scan};
use super::{Common, Keys, filter, import};
use crate::cli::commands::table;
use crate::cli::options::StagingOption;
use crate::cli::values;
use crate::config::Site;
use crate::job::{Input, Job, NamedSnapshot, Output, Root, Transfer};
use crate::model::{Key, StockRaw, TableName};
use crate::source::Reshape;

#[derive(Args)]
pub struct CopyTable {
    /// The table to read, or the snapshot
    source: String,
    /// Read a snapshot of that name, from the files under hbase.rootdir
    #[arg(long, requires = "new_name")]
    snapshot: bool,
    /// The table to write [default: the same name]
    #[arg(long = "new.name", value_name = "TABLE")]
    new_name: Option<TableName>,
    /// The cluster to write to, as HOSTS:PORT:/ZNODE; also --peer.uri
    #[arg(long = "peer.adr", alias = "peer.uri", value_name = "ADDRESS")]
    peer: Option<String>,
    /// The first row
    #[arg(long, value_name = "KEY", value_parser = scan::row)]
    startrow: Option<Key>,
    /// The row to stop before
    #[arg(long, value_name = "KEY", value_parser = scan::row)]
    stoprow: Option<Key>,
    /// Only cells from this time on, in epoch milliseconds
    #[arg(long, value_name = "TIME", value_parser = scan::time)]
    starttime: Option<i64>,
    /// Only cells before this time
    #[arg(long, value_name = "TIME", value_parser = scan::time)]
    endtime: Option<i64>,
    /// The most versions of each column [default: all]
    #[arg(long, value_name = "N", value_parser = versions)]
    versions: Option<u32>,
    /// Only these families; OLD:NEW also renames one
    #[arg(long, value_name = "LIST", value_parser = families)]
    families: Option<Families>,
    /// Also delete markers and the cells that they hide
    #[arg(long = "all.cells")]
    all_cells: bool,
    /// Write HFiles and load them
    #[arg(long)]
    bulkload: bool,
    // These only tune the stock tool's scan.
    #[arg(long = "batch", alias = "cacheRow", hide = true)]
    _sizes: Vec<i32>,
    #[arg(long = "shuffle", hide = true)]
    _shuffle: bool,
    #[command(flatten)]
    staging: StagingOption,
    #[command(flatten)]
    common: Common,
}

/// Old names with their new ones.
#[derive(Clone)]
struct Families(Vec<(Key, Key)>);

fn families(text: &str) -> Result<Families> {
    let same = |name: &str| values::family(name).map(|name| (name.clone(), name));
    let family = |text: &str| if text.contains(':') { values::rename(text) } else { same(text) };
    text.trim_end_matches(',').split(',').map(family).collect::<Result<_>>().map(Families)
}

/// A negative number stands for the default.
fn versions(text: &str) -> Result<u32> {
    values::versions(if text.parse::<i32>().is_ok_and(i32::is_negative) { "all" } else { text })
}

impl CopyTable {
    pub fn job(&self) -> Result<Job> {
        if self.new_name.is_none() && self.peer.is_none() {
            return Err(usage!("name the copy with --new.name, or its cluster with --peer.adr"));
        }
        let keys = self.common.keys()?;
        let families = self.families.as_ref().map_or(&[][..], |families| &families.0);
        let scan = Scan {
            start_row: self.startrow.clone(),
            stop_row: self.stoprow.clone(),
            families: families.iter().map(|(old, _)| old.clone()).collect(),
            versions: self.versions,
            start_time: self.starttime,
            end_time: self.endtime,
            raw: self.all_cells.then_some(StockRaw::CountsPuts),
        };
        let mut wanted = scan.wanted()?;
        filter::apply(&keys, &mut wanted.selection)?;
        let renames: Vec<_> = families.iter().filter(|(old, new)| old != new).cloned().collect();
        let reshape = if families.is_empty() { import::renames(&keys)? } else { Reshape::renaming(&renames)? };

        let input = match self.snapshot {
            true => Input::Snapshot(NamedSnapshot { name: self.source.clone(), root: Root::Of(keys.site.clone()) }),
            false => Input::Table(table(&keys.site, &self.source.parse()?)?),
        };
        let target = self.new_name.clone().map_or_else(|| self.source.parse(), Ok)?;
        let target = table(&self.target_site(&keys)?, &target)?;
        let output = if self.bulkload { self.staging.output(target)? } else { Output::Table(target) };
        let policy = import::durability(&keys, &output)?;
        self.common.job(&keys, Transfer { input, output }, wanted, reshape, policy)
    }

    /// The source's settings, then the peer's address, then the keys for the output alone.
    fn target_site(&self, keys: &Keys) -> Result<Arc<Site>> {
        let own = keys.under("hbase.mapred.output.")?;
        let peer = self.peer.clone().or(keys.get("hbase.mapred.output.quorum")?);
        let site = peer.map_or_else(|| Ok(Site::clone(&keys.site)), |address| keys.site.moved_to(&address))?;
        let site = site.reconfigured(|configuration| {
            for (key, value) in &own {
                configuration
                    .set(if key == "quorum.port" { "hbase.zookeeper.property.clientPort" } else { key }, value);
            }
            Ok(())
        });
        site.map(Arc::new)
    }
}
