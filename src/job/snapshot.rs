//! Finds the snapshot that a job reads.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::Session;
use crate::config::Site;
use crate::format::snapshot::{self, Snapshot};
use crate::model::TableName;
use crate::sink::Token;
use crate::storage::Location;

#[derive(Clone, Serialize, Deserialize)]
pub struct NamedSnapshot {
    pub name: String,
    pub root: Root,
}

/// HBase's root directory.
#[derive(Clone, Serialize, Deserialize)]
pub enum Root {
    At(Location),
    Of(Arc<Site>),
}

impl NamedSnapshot {
    /// The snapshot whose own folder this is, if it is one.
    pub fn at(path: &Location) -> Result<Option<NamedSnapshot>> {
        let named = |root| NamedSnapshot { name: path.name().to_owned(), root: Root::At(root) };
        Ok(Snapshot::root_of(path)?.map(named))
    }

    pub(super) fn read(&self, session: &Session) -> Result<Snapshot> {
        Snapshot::read(&self.root.find(session, &TableName::meta())?, &self.name)
    }
}

impl fmt::Display for NamedSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "snapshot {}", self.name.escape_debug())
    }
}

impl Root {
    /// No call tells the root directory, but the staging folder of a bulk load into `table` lies two levels below it.
    pub(super) fn find(&self, session: &Session, table: &TableName) -> Result<Location> {
        self.locate(session, table).and_then(|root| session.require_shared(&root).map(|()| root))
    }

    fn locate(&self, session: &Session, table: &TableName) -> Result<Location> {
        let site = match self {
            Root::At(root) => return Ok(root.clone()),
            Root::Of(site) => site,
        };
        if let Some(stated) = site.configuration.get("hbase.rootdir")? {
            return Location::parse_in_default_fs(&stated, site).context("cannot use hbase.rootdir: give --root-dir");
        }
        let ask = || {
            let cluster = session.cluster(site)?;
            let staging = Location::parse(&Token::new(&cluster, table)?.uri, site)?;
            let root =
                staging.parent().and_then(|folder| folder.parent()).context("its staging folder is not in it")?;
            if snapshot::cluster_id(&root)? != Some(cluster.id()?) {
                bail!("the cluster's {root} cannot be seen from here");
            }
            Ok(root)
        };
        ask().context("cannot find HBase's root directory, which --root-dir can name")
    }
}
