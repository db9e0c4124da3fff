//! What a bulk load goes around, compared with mutations.

use anyhow::{Result, bail, ensure};

use crate::config::Site;
use crate::model::{Key, TableName, TableSchema};
use crate::runtime::Notes;

const REMEDY: &str = "write by mutations, with import or copy and no --bulk";

const FOR_ALL_TABLES: [&str; 2] = ["hbase.coprocessor.region.classes", "hbase.coprocessor.user.region.classes"];
/// HBase's own check rights or are endpoints, and Ranger's checks rights. None of them acts on a cell that is written.
const HARMLESS: [&str; 2] = ["org.apache.hadoop.hbase.", "org.apache.ranger."];

/// HFiles from outside are never encrypted, and stay as they are until a compaction.
pub fn check_plaintext(table: &TableName, schema: &TableSchema) -> Result<()> {
    match schema.families.keys().find(|name| schema.encrypts(name)) {
        Some(name) => {
            bail!("family {name:?} of {table} is encrypted, and HFiles would leave it in plaintext: {REMEDY}")
        }
        None => Ok(()),
    }
}

/// Refuses a table that a load would leave wrong. Notes what else it does otherwise than mutations.
pub fn check_loadable(
    table: &TableName,
    schema: &TableSchema,
    site: &Site,
    allow_loss: bool,
    notes: &Notes,
) -> Result<()> {
    check_plaintext(table, schema)?;
    let mut losses = Vec::new();
    let replicates_loads = site.configuration.is_true("hbase.replication.bulkload.enabled")?;
    for (name, family) in &schema.families {
        if family.settings.number("REPLICATION_SCOPE").is_some_and(|scope| scope != 0) && !replicates_loads {
            losses.push(format!(
                "family {name:?} of {table} is replicated, but peers get loaded files only where the configuration \
                 folder has hbase.replication.bulkload.enabled"
            ));
        }
        if family.settings.is("IS_MOB", "true") {
            notes.add(format!("family {name:?}: large values move to MOB files at the next compaction"));
        }
    }
    let is_coprocessor = |name: &[u8]| name.to_ascii_lowercase().starts_with(TableSchema::COPROCESSOR.as_bytes());
    let own = schema.settings.attributes.iter().find(|(name, _)| is_coprocessor(name));
    if let Some(class) = own.map(|(_, class)| class.clone()).or(coprocessor_of_all(site)?) {
        losses.push(format!(
            "{table} has the coprocessor {class:?}, which does not see loaded cells and so cannot index or check them"
        ));
    }
    for loss in losses {
        ensure!(allow_loss, "{loss}: {REMEDY}, or accept that with --allow-loss");
        notes.add(loss);
    }
    Ok(())
}

/// One that the configuration folder has the servers load for every table.
fn coprocessor_of_all(site: &Site) -> Result<Option<Key>> {
    let lists = FOR_ALL_TABLES.iter().map(|key| site.configuration.get(key)).collect::<Result<Vec<_>>>()?;
    let mut classes = lists.iter().flatten().flat_map(|list| list.split(',')).map(str::trim);
    Ok(classes.find(|class| !class.is_empty() && !HARMLESS.iter().any(|own| class.starts_with(own))).map(Key::from))
}
