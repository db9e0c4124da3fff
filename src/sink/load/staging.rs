//! The folder from which region servers take files.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::cluster::{Cluster, Load};
use crate::config::Site;
use crate::model::{Key, KeyRange, TableName};
use crate::storage::{Access, Location};

/// A folder with an unguessable name that the cluster made under its root. It is removed when this is dropped.
pub struct Token {
    cluster: Arc<dyn Cluster>,
    table: TableName,
    pub uri: String,
    is_kept: AtomicBool,
}

impl Token {
    pub fn new(cluster: &Arc<dyn Cluster>, table: &TableName) -> Result<Token> {
        Ok(Token::at(cluster, table, cluster.prepare_load(table)?))
    }

    fn at(cluster: &Arc<dyn Cluster>, table: &TableName, uri: String) -> Token {
        Token { cluster: cluster.clone(), table: table.clone(), uri, is_kept: AtomicBool::new(false) }
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        if !*self.is_kept.get_mut()
            && let Err(error) = self.cluster.clean_up_load(&self.table, &self.uri)
        {
            tracing::warn!("{error:#}; remove the folder {:?} by hand", self.uri);
        }
    }
}

/// The URIs of a [`Staging`], for a later run to take it over or to remove it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    token: String,
    pub folder: String,
    own: Option<String>,
}

/// Is removed, with any files still in it, when dropped, unless it is kept for a resume.
pub struct Staging {
    pub(super) token: Token,
    pub folder: Location,
    /// What we made inside a folder that the user named.
    own: Option<Location>,
}

impl Staging {
    /// Proves that we can write there and that the servers can take what we wrote.
    pub fn open(
        cluster: &Arc<dyn Cluster>,
        table: &TableName,
        family: &Key,
        site: &Site,
        chosen: Option<&Location>,
    ) -> Result<Staging> {
        let token = Token::new(cluster, table)?;
        let place = chosen.map_or_else(|| token.uri.clone(), Location::uri);
        let staging = match chosen {
            Some(parent) => Staging::inside(parent, token),
            None => Staging::at_token(token, site),
        };
        let checked = staging.and_then(|staging| staging.check(family, chosen.is_some()).map(|()| staging));
        checked.with_context(|| {
            format!(
                "cannot stage files in {place:?} as user {:?} (--staging names another folder, which hferry and \
                 every region server must be able to write)",
                site.user
            )
        })
    }

    /// That of an earlier run.
    pub fn reopen(cluster: &Arc<dyn Cluster>, table: &TableName, site: &Site, staged: &Staged) -> Result<Staging> {
        let (folder, own) = (Location::parse(&staged.folder, site)?, staged.own.as_ref());
        let own = own.map(|own| Location::parse(own, site)).transpose()?;
        Ok(Staging { token: Token::at(cluster, table, staged.token.clone()), folder, own })
    }

    pub fn staged(&self) -> Staged {
        Staged { token: self.token.uri.clone(), folder: self.folder.uri(), own: self.own.as_ref().map(Location::uri) }
    }

    pub fn keep(&self, keep: bool) {
        self.token.is_kept.store(keep, Ordering::Relaxed);
    }

    /// Files in the token's own folder need no move before the one into their store.
    fn at_token(token: Token, site: &Site) -> Result<Staging> {
        let folder = Location::parse(&token.uri, site)?;
        ensure!(folder.stat()?.is_some(), "the cluster made that folder, but it cannot be seen from here");
        Ok(Staging { token, folder, own: None })
    }

    /// The files must be open to all, so the way to them is a secret, as with a token.
    fn inside(parent: &Location, token: Token) -> Result<Staging> {
        let own = parent.join(&format!("hferry-{}", Uuid::new_v4().simple()));
        own.create_folder(Access::Unlisted)?;
        let staging = Staging { token, folder: own.join(&Uuid::new_v4().simple().to_string()), own: Some(own) };
        staging.folder.create_folder(Access::Open)?;
        Ok(staging)
    }

    fn check(&self, family: &Key, ask_servers: bool) -> Result<()> {
        let probe = self.folder.join(".probe");
        let mut file = probe.create(Access::Open)?;
        file.write_all(&[0; 4096]).and_then(|()| file.commit()).with_context(|| format!("cannot write {probe}"))?;
        if ask_servers {
            let (Token { cluster, table, .. }, mut asked) = (&self.token, HashSet::new());
            for region in cluster.regions(table)?.into_iter().filter(|region| asked.insert(region.server.clone())) {
                let (rows, files): (KeyRange, _) = (region.range, vec![(family.clone(), probe.uri())]);
                cluster.check_load_access(
                    table,
                    &Load { rows, files, bytes: 0, token: None, delegation: None, copy: false },
                )?;
            }
        }
        probe.remove()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.own.as_ref().filter(|_| !*self.token.is_kept.get_mut()).map(Location::remove) {
            tracing::warn!("{error:#}; remove it by hand");
        }
    }
}
