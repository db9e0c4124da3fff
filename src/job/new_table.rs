//! The schema and split points of a table that a job creates.

use anyhow::{Result, bail};

use super::Policy;
use super::releases::remove_unknown;
use crate::cluster::Release;
use crate::model::{FamilySchema, Key, Retention, TableName, TableSchema};
use crate::runtime::Notes;
use crate::source::Description;

pub const RSGROUP: (&str, &str) = ("hbase.rsgroup.name", "region server groups belong to a cluster");
/// Settings that are about the source's cluster or its present use. A name that ends in `$` or `.` is a prefix.
const LEFT_OUT: [(&str, &str); 6] = [
    (
        TableSchema::COPROCESSOR,
        "a region server aborts if it cannot load the class, and observers would act on old writes again",
    ),
    ("READONLY", "the table has to be written"),
    RSGROUP,
    ("hbase.store.file-tracker.", "the cluster chooses the tracker that suits its file system"),
    ("OWNER", "the owner gets all rights, and is now the user who creates the table"),
    ("IS_META", "it marks HBase's own catalog"),
];
/// HBase writes these by itself, so leaving them out changes nothing.
const UNREMARKABLE: [&str; 3] = ["hbase.store.file-tracker.impl=DEFAULT", "IS_META=false", "READONLY=false"];

pub struct NewTable {
    pub schema: TableSchema,
    pub split_points: Vec<Key>,
}

impl NewTable {
    pub fn design(
        table: &TableName,
        source: &Description,
        policy: &Policy,
        release: Option<Release>,
        notes: &Notes,
    ) -> Result<NewTable> {
        let mut schema = match &source.schema {
            Some(schema) => schema.clone(),
            None if policy.create => schema_for(source, notes)?,
            None => bail!(
                "table {table} does not exist, and {} has no schema to create it from, as is so with a stock export \
                 or a user who may not read it: \
                 create the table, or add --create to take families and split points from the data",
                source.name
            ),
        };
        adapt(&mut schema, policy, notes);
        policy.settings.iter().try_for_each(|setting| setting.apply(&mut schema))?;
        remove_unknown(&mut schema, release, notes);
        Ok(NewTable { schema, split_points: source.split_points.clone() })
    }
}

fn schema_for(source: &Description, notes: &Notes) -> Result<TableSchema> {
    if source.families.is_empty() {
        bail!("{} has no cells to take families from: create the table first", source.name);
    }
    let mut schema = TableSchema::default();
    for tally in &source.families {
        let mut family = FamilySchema::default();
        family.settings.set("VERSIONS", &Retention::ALL_VERSIONS.to_string());
        if tally.has_markers {
            family.settings.set("KEEP_DELETED_CELLS", "TRUE");
        }
        schema.families.insert(tally.name.clone(), family);
    }
    notes.add("families and split points were taken from the data; the families keep every version");
    Ok(schema)
}

fn adapt(schema: &mut TableSchema, policy: &Policy, notes: &Notes) {
    let families = schema.families.iter_mut().map(|(name, family)| (name.clone(), &mut family.settings));
    for (family, settings) in families.chain([(Key::default(), &mut schema.settings)]) {
        for (known, reason) in LEFT_OUT {
            // Users' own attributes, such as a family's `owner` or a table's `OWNER_TEAM`, travel.
            let matches = |name: &[u8]| match known.ends_with(['$', '.']) {
                true => name.get(..known.len()).is_some_and(|name| name.eq_ignore_ascii_case(known.as_bytes())),
                false => family.is_empty() && name == known.as_bytes(),
            };
            for setting in
                settings.remove_matching(matches).iter().filter(|setting| !UNREMARKABLE.contains(&setting.as_str()))
            {
                notes.add(format!("the new table does not have {setting}: {reason}"));
            }
        }
        if !policy.keep_replication && settings.number("REPLICATION_SCOPE").is_some_and(|scope| scope != 0) {
            settings.set("REPLICATION_SCOPE", "0");
            notes.add(format!(
                "family {family:?} of the new table has REPLICATION_SCOPE 0; --keep-replication keeps the source's"
            ));
        }
    }
}
