//! The options that make a command read a snapshot.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::commands::table;
use crate::config::Site;
use crate::job::{Input, Job, NamedSnapshot, Root};
use crate::storage::Location;

#[derive(Args)]
#[command(next_help_heading = "Snapshots")]
pub struct SnapshotOptions {
    /// Read this snapshot from its files, in place of the first argument
    #[arg(long, value_name = "NAME", group = "of_snapshot")]
    snapshot: Option<String>,
    /// HBase's root directory, or the output of ExportSnapshot [default: the cluster's]
    #[arg(long, value_name = "URI", requires = "of_snapshot")]
    root_dir: Option<String>,
}

impl SnapshotOptions {
    pub fn input(&self, site: &Arc<Site>) -> Result<Option<Input>> {
        let named = |name: &String| Ok(Input::Snapshot(NamedSnapshot { name: name.clone(), root: self.root(site)? }));
        self.snapshot.as_ref().map(named).transpose()
    }

    fn root(&self, site: &Arc<Site>) -> Result<Root> {
        let given = self.root_dir.as_ref().map(|root| Location::parse(root, site)).transpose()?;
        Ok(given.map_or_else(|| Root::Of(site.clone()), Root::At))
    }
}

/// For the commands that read a table.
#[derive(Args)]
#[command(next_help_heading = "Snapshots")]
pub struct SourceOptions {
    #[command(flatten)]
    snapshot: SnapshotOptions,
    /// Read the table as of one moment: take a snapshot, read its files, and delete it
    #[arg(long, group = "of_snapshot")]
    consistent: bool,
}

impl SourceOptions {
    /// The input and the word for the target, given a command's one or two arguments.
    pub fn ends<'a>(&self, first: &'a str, second: Option<&'a str>, site: &Arc<Site>) -> Result<(Input, &'a str)> {
        match (self.snapshot.input(site)?, second) {
            (Some(snapshot), None) => Ok((snapshot, first)),
            (Some(_), Some(_)) => Err(usage!("--snapshot takes the place of the table to read: leave out {first:?}")),
            (None, target) => Ok((Input::Table(table(site, &first.parse()?)?), target.unwrap_or_default())),
        }
    }

    pub fn apply(&self, job: Job, site: &Arc<Site>) -> Result<Job> {
        Ok(Job { consistent: self.consistent.then(|| self.snapshot.root(site)).transpose()?, ..job })
    }
}
