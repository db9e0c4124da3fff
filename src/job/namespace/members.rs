//! The tables behind `NAMESPACE:*`, or in the folder of a namespace's export.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::cluster::NamespaceState;
use crate::format::manifest::Manifest;
use crate::format::namespace::NamespaceManifest;
use crate::job::{Input, Session, Table};
use crate::model::{Properties, TableName};
use crate::runtime::Notes;
use crate::storage::Location;

/// The name of a table to leave out, in which `*` and `?` stand for any text and any character.
#[derive(Clone, Debug, SerializeDisplay, DeserializeFromStr)]
pub struct Exclusion(glob::Pattern);

impl FromStr for Exclusion {
    type Err = glob::PatternError;

    fn from_str(text: &str) -> Result<Exclusion, glob::PatternError> {
        text.trim().parse().map(Exclusion)
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Exclusion {
    fn covers(&self, table: &TableName) -> bool {
        self.0.matches(table.qualifier()) || self.0.matches(&format!("{}:{}", table.namespace(), table.qualifier()))
    }
}

pub struct Members {
    pub namespace: String,
    /// `None` if they cannot be seen.
    pub properties: Option<Properties>,
    /// By qualifier, which is what pairs the tables of two namespaces.
    pub tables: BTreeMap<String, TableName>,
    pub excluded: BTreeSet<TableName>,
    home: Home,
}

enum Home {
    Cluster(Table),
    /// An export, then its increments.
    Folders(Vec<(Location, NamespaceManifest)>),
}

impl Members {
    /// `None` for an input that is a single table's.
    pub fn of(input: &Input, session: &Session) -> Result<Option<Members>> {
        match input {
            Input::Table(all) if all.name.is_all() => Members::in_cluster(all, session).map(Some),
            Input::Files(paths) => Members::in_folders(paths),
            _ => Ok(None),
        }
    }

    fn in_cluster(all: &Table, session: &Session) -> Result<Members> {
        let (cluster, namespace) = (session.cluster(&all.site)?, all.name.namespace());
        let tables = cluster.tables(namespace)?;
        let properties = match cluster.namespace(namespace)? {
            NamespaceState::Present(properties) => Some(properties),
            NamespaceState::Unknown if !tables.is_empty() => None,
            _ => bail!("namespace {namespace} does not exist: check its name and the cluster"),
        };
        let (tables, home) = (by_qualifier(tables), Home::Cluster(all.clone()));
        Ok(Members { namespace: namespace.into(), properties, tables, excluded: BTreeSet::new(), home })
    }

    pub fn in_folders(paths: &[Location]) -> Result<Option<Members>> {
        let mut chain = Vec::new();
        for path in paths {
            match (NamespaceManifest::read(path)?, chain.len()) {
                (Some(manifest), _) => chain.push((path.clone(), manifest)),
                (None, 0) => return Ok(None),
                (None, _) => return Err(usage!("{path} is no namespace's export, so it cannot follow {}", paths[0])),
            }
        }
        let Some((_, last)) = chain.last().cloned() else { return Ok(None) };
        Ok(Some(Members {
            namespace: last.namespace,
            properties: Some(last.properties),
            tables: by_qualifier(last.tables.into_iter().map(|export| export.table)),
            excluded: last.excluded,
            home: Home::Folders(chain),
        }))
    }

    /// Where one table's cells are, if it is a member.
    pub fn input(&self, qualifier: &str) -> Result<Option<Input>> {
        let Some(table) = self.tables.get(qualifier) else { return Ok(None) };
        Ok(Some(match &self.home {
            Home::Cluster(all) => Input::Table(Table { site: all.site.clone(), name: table.clone() }),
            Home::Folders(_) => Input::Files(self.folders(qualifier)?),
        }))
    }

    /// A table's last full export, then its increments. A table that is newer than the first export begins later.
    pub fn folders(&self, qualifier: &str) -> Result<Vec<Location>> {
        let (Home::Folders(chain), mut folders) = (&self.home, Vec::new()) else { return Ok(Vec::new()) };
        for (root, namespace) in chain.iter().rev() {
            let Some(export) = namespace.tables.iter().find(|export| export.table.qualifier() == qualifier) else {
                break;
            };
            let folder = root.join(&export.folder);
            let Some(manifest) = Manifest::read_if_there(&folder)?.filter(|manifest| manifest.id == export.id) else {
                return Err(damaged!(
                    "{folder} is missing, or is not the export of {} that belongs in {root}: copy it again, or leave \
                     the table out with --exclude",
                    export.table
                ));
            };
            folders.insert(0, folder);
            if manifest.base.is_none() {
                break;
            }
        }
        Ok(folders)
    }

    /// The one table that a job takes out of a namespace's export.
    pub fn pick(&self, wanted: &TableName) -> Result<Input> {
        let Home::Folders(chain) = &self.home else {
            return Err(usage!("{}:* is a namespace, so the other side must be one too, not {wanted}", self.namespace));
        };
        self.input(wanted.qualifier())?.ok_or_else(|| {
            let root = &chain[0].0;
            usage!("{root} is a namespace's export, without {}: name a table's own folder in it", wanted.qualifier())
        })
    }
}

fn by_qualifier(tables: impl IntoIterator<Item = TableName>) -> BTreeMap<String, TableName> {
    tables.into_iter().map(|table| (table.qualifier().to_owned(), table)).collect()
}

/// Takes the tables out of all sides, with those that an export was made without.
pub fn exclude(sides: &mut [&mut Members], exclusions: &[Exclusion], notes: &Notes) -> Result<()> {
    let mut excluded: BTreeSet<_> = sides.iter().flat_map(|side| side.excluded.clone()).collect();
    for exclusion in exclusions {
        let known = sides.iter().flat_map(|side| side.tables.values().chain(&side.excluded));
        let covered: Vec<_> = known.filter(|table| exclusion.covers(table)).cloned().collect();
        // A mistyped name would let the table that was meant be overwritten.
        if covered.is_empty() && !exclusion.to_string().contains(['*', '?']) {
            return Err(usage!("namespace {} has no table {exclusion}: check --exclude", sides[0].namespace));
        } else if covered.is_empty() {
            notes.add(format!("--exclude {exclusion} matched no table"));
        }
        excluded.extend(covered);
    }
    let qualifiers: BTreeSet<_> = excluded.iter().map(TableName::qualifier).collect();
    if !qualifiers.is_empty() {
        notes.add(format!("excluded: {}", Vec::from_iter(qualifiers.iter().copied()).join(", ")));
    }
    for side in sides {
        side.excluded.extend(qualifiers.iter().filter_map(|qualifier| side.tables.remove(*qualifier)));
    }
    Ok(())
}
