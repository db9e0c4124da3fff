//! Finds a namespace's tables in the row keys of hbase:meta, which anyone may read.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::{KeyRange, TableName};

pub struct RegionNames<'a> {
    namespace: &'a str,
    tables: BTreeSet<String>,
}

impl RegionNames<'_> {
    pub fn new(namespace: &str) -> RegionNames<'_> {
        RegionNames { namespace, tables: BTreeSet::new() }
    }

    /// The rows that are to be looked at.
    pub fn range(&self) -> KeyRange {
        match self.namespace {
            TableName::DEFAULT_NAMESPACE => KeyRange::all(),
            namespace => KeyRange::with_prefix(format!("{namespace}:").as_bytes()),
        }
    }

    pub fn add(&mut self, region_name: &[u8]) {
        let table = region_name.split(|byte| *byte == b',').next();
        self.tables.extend(table.map(|name| String::from_utf8_lossy(name).into_owned()));
    }

    pub fn tables(self) -> Result<Vec<TableName>> {
        let tables = self.tables.iter().map(|name| name.parse()).collect::<Result<Vec<TableName>>>()?;
        Ok(tables.into_iter().filter(|table| table.namespace() == self.namespace).collect())
    }
}
