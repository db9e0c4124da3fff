//! What a namespace's tables are written into: a folder, or a namespace.

use anyhow::{Result, bail};

use super::members::Members;
use crate::cluster::NamespaceState;
use crate::format::manifest::{Manifest, TEMPORARY};
use crate::format::namespace::{NAMESPACE_MANIFEST, NamespaceManifest, TableExport, UNFINISHED};
use crate::format::sealed::Sealed;
use crate::job::new_table::RSGROUP;
use crate::job::output_folder::OutputFolder;
use crate::job::{Output, Session, Table, Transfer};
use crate::runtime::{Notes, now_millis};
use crate::storage::{Access, Location};

pub struct Container {
    /// As the job names it, for all tables.
    output: Output,
    pub members: Members,
    /// An earlier run has written the manifest.
    is_finished: bool,
}

impl Container {
    /// Refuses a folder that is in use. Writes nothing.
    pub fn check(output: &Output, mut members: Members, resume: bool, session: &Session) -> Result<Container> {
        let mut is_finished = false;
        if let Some(folder) = output.folder() {
            let manifest = NamespaceManifest::load_whole(&folder.join(NAMESPACE_MANIFEST))?.filter(|_| resume);
            match (manifest, marker(folder).stat()?) {
                (Some(manifest), _) if manifest.namespace == members.namespace => {
                    // A finished backup does not grow by the tables that were created since.
                    members.tables.retain(|_, table| manifest.tables.iter().any(|export| export.table == *table));
                    is_finished = true;
                }
                (None, Some(_)) if resume => {}
                (None, Some(_)) => bail!("{folder} already exists, with unfinished output: add --resume, or remove it"),
                _ => OutputFolder(folder).check_unused(false)?,
            }
        } else if let Some(all) = output.table() {
            // Otherwise each table would find out by itself that the cluster is away.
            session.cluster(&all.site)?.id()?;
        }
        Ok(Container { output: output.clone(), members, is_finished })
    }

    /// Comes after all tables are checked, and before any is written.
    pub fn begin(&self, session: &Session, notes: &Notes) -> Result<()> {
        match (self.output.folder(), self.output.table()) {
            (Some(folder), _) if !self.is_finished && marker(folder).stat()?.is_none() => {
                folder.join(TEMPORARY).create_folder(Access::Private)?;
                marker(folder).write(&[])
            }
            (None, Some(all)) => self.create_namespace(all, session, notes),
            _ => Ok(()),
        }
    }

    fn create_namespace(&self, all: &Table, session: &Session, notes: &Notes) -> Result<()> {
        let (cluster, namespace) = (session.cluster(&all.site)?, all.name.namespace());
        let mut properties = self.members.properties.clone().unwrap_or_default();
        let group = properties.remove(RSGROUP.0);
        if cluster.create_namespace(namespace, &properties)? {
            notes.add(format!("created the namespace {namespace}"));
            let left_out = |group| format!("the new namespace does not have {}={group:?}: {}", RSGROUP.0, RSGROUP.1);
            group.into_iter().for_each(|group| notes.add(left_out(group)));
        } else if let NamespaceState::Present(own) = cluster.namespace(namespace)? {
            properties.retain(|name, value| own.get(name) != Some(value));
            if !properties.is_empty() {
                notes.add(format!("namespace {namespace} already exists, and was not given {properties:?}"));
            }
        }
        Ok(())
    }

    /// Comes after all tables are done. The manifest is written last but for `_SUCCESS`.
    pub fn finish(&self, transfers: &[Transfer], session: &Session) -> Result<()> {
        if let Output::Export { folder, bases, .. } = &self.output
            && !self.is_finished
        {
            let folders = transfers.iter().filter_map(|transfer| transfer.output.folder());
            let exports: Vec<_> = self.members.tables.values().zip(folders).collect();
            let tables = session.resources.each(&exports, |&(table, folder)| {
                Ok(TableExport { table: table.clone(), folder: folder.name().into(), id: Manifest::read(folder)?.id })
            })?;
            let manifest = NamespaceManifest {
                namespace: self.members.namespace.clone(),
                finished: now_millis(),
                is_increment: !bases.is_empty(),
                properties: self.members.properties.clone().unwrap_or_default(),
                tables,
                excluded: self.members.excluded.clone(),
            };
            // A crash may have left a part of one.
            let location = folder.join(NAMESPACE_MANIFEST);
            location.remove()?;
            manifest.save(&location)?;
        }
        self.output.folder().map_or(Ok(()), |folder| OutputFolder(folder).seal())
    }
}

fn marker(folder: &Location) -> Location {
    folder.join(TEMPORARY).join(UNFINISHED)
}
