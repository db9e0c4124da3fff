//! What access control and visibility labels keep from the user who reads a table.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::Reading;
use crate::cluster::{self, Cluster, Denied};
use crate::model::{Clearance, TableName, TableSchema};

pub struct Guarded {
    /// `None` if the user may not read it.
    pub schema: Option<TableSchema>,
    pub has_labels: bool,
    pub clearance: Clearance,
}

impl Guarded {
    pub fn ask(cluster: &Arc<dyn Cluster>, table: &TableName, reading: &Reading) -> Result<Guarded> {
        let (guards, mut clearance) = (cluster.guards()?, Clearance::default());
        // Every user may read hbase:meta, without a grant.
        if guards.rights && !table.is_meta() {
            check_rights(&**cluster, table, reading, &mut clearance)?;
        }
        let schema = Denied::into_none(cluster.schema(table))?;
        if schema.is_none() {
            clearance.unread.push(format!(
                "the schema of {table} could not be read, which takes CREATE or ADMIN on it; so deleted cells that a \
                 family keeps were read only if asked for with --raw"
            ));
        }
        if guards.labels {
            clearance.labels = cluster::labels(cluster)?;
            if clearance.labels.is_none() {
                clearance.is_partial = true;
                clearance.unread.push(format!(
                    "visibility labels may have hidden cells of {table}, and their names could not be read: that \
                     takes a superuser, or the label system and READ on hbase:labels"
                ));
            }
        }
        clearance.unread.iter().for_each(|unread| reading.notes.add(unread));
        Ok(Guarded { schema, has_labels: guards.labels, clearance })
    }
}

/// A scan by a user with rights on only some families, columns or cells succeeds, and leaves out the rest.
fn check_rights(cluster: &dyn Cluster, table: &TableName, reading: &Reading, clearance: &mut Clearance) -> Result<()> {
    let families = Vec::from_iter(reading.selection.families.iter().cloned());
    let part = if families.is_empty() { format!("all of {table}") } else { format!("all of {families:?} in {table}") };
    match cluster.may_read(table, &families)? {
        Some(true) => {}
        Some(false) if reading.allow_part => {
            clearance.unread.push(format!("the user lacked READ on {part}, so cells may have been left out"));
            clearance.is_partial = true;
        }
        Some(false) => bail!(
            "this user lacks READ on {part}, so a scan could leave out cells without a word: have READ granted, name \
             another user with --user, select the readable families with --family, or add --allow-loss"
        ),
        None => {
            clearance
                .unread
                .push(format!("this HBase, or its gateway, does not tell whether the user has READ on {part}"));
            clearance.is_partial = true;
        }
    }
    Ok(())
}
