//! The verify command.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::commands::table;
use super::identity::OtherCluster;
use super::options::{ClusterOptions, ExcludeOption, ReshapeOptions, RunningOptions, SelectionOptions};
use super::snapshot::SnapshotOptions;
use crate::config::Site;
use crate::job::{self, Control, Input, NamedSnapshot, Verification};
use crate::model::TableName;
use crate::storage::Location;

#[derive(Args)]
pub struct Verify {
    /// Two sides, each a table, a snapshot's folder or an export followed by its increments; or one export or snapshot,
    /// to check it against its checksums
    #[arg(required_unless_present = "snapshot", value_name = "SIDE")]
    sides: Vec<String>,
    /// Write every differing cell to this new file; the summary shows the first 100
    #[arg(long, value_name = "FILE")]
    differences: Option<String>,
    /// Go on although the user may read only a part of a table, or an export cannot be shown to be whole
    #[arg(long)]
    allow_loss: bool,
    #[command(flatten)]
    snapshot: SnapshotOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    other: OtherCluster,
    #[command(flatten)]
    selection: SelectionOptions,
    #[command(flatten)]
    tables: ExcludeOption,
    #[command(flatten)]
    reshape: ReshapeOptions,
    #[command(flatten)]
    running: RunningOptions,
}

impl Verify {
    pub fn verification(&self, control: &Control) -> Result<Verification> {
        let sites = [self.cluster.site()?, self.cluster.other_site(&self.other)?];
        let mut sides = Vec::from_iter(self.snapshot.input(&sites[0])?);
        let is_comparison = sides.len() + self.sides.len() > 1;
        for word in &self.sides {
            let side = self.side(word, &sites[sides.len().min(1)], is_comparison, control)?;
            match (sides.last_mut(), side) {
                (Some(Input::Files(chain)), Input::Files(next)) if job::is_increment(&next)? => chain.extend(next),
                (_, side) => sides.push(side),
            }
        }
        let mut sides = sides.into_iter();
        let (Some(left), right, None) = (sides.next(), sides.next(), sides.next()) else {
            return Err(usage!("verify takes two sides at most, and only an increment can follow an export in one"));
        };
        if right.is_none() && matches!(left, Input::Table(_)) {
            return Err(usage!("there is no folder {left}, and a table needs a second side to be compared with"));
        }
        Ok(Verification {
            sides: vec![(left, right)],
            exclude: self.tables.exclude.clone(),
            wanted: self.selection.wanted()?,
            reshape: self.reshape.reshape()?,
            allow_loss: self.allow_loss,
            running: self.running.running(),
            differences: self.differences.as_ref().map(|file| Location::parse(file, &sites[0])).transpose()?,
        })
    }

    /// A word is a table if it can be a table's name and there is no such folder.
    fn side(&self, word: &str, site: &Arc<Site>, is_comparison: bool, control: &Control) -> Result<Input> {
        let files = || {
            let path = Location::parse(word, site)?;
            Ok(NamedSnapshot::at(&path)?.map_or_else(|| Input::Files(vec![path]), Input::Snapshot))
        };
        let Ok(name) = word.parse::<TableName>() else { return files() };
        if !Path::new(word).exists() {
            return table(site, &name).map(Input::Table);
        }
        match table(site, &name) {
            Ok(table) if is_comparison && job::has_table(&table, &self.running.running(), control)? => {
                let qualified = format!("{}:{}", name.namespace(), name.qualifier());
                Err(usage!("{word} is both a table and a folder: write {qualified} or ./{word}"))
            }
            _ => files(),
        }
    }
}
