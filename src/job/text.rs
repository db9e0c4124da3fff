//! Delimited text as a job's input, whose meaning depends on the job's start and on the table that it goes to.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::output_folder::OutputFolder;
use super::{Input, Job, Moment, Output, Session};
use crate::cluster::TableState;
use crate::model::TableSchema;
use crate::source::{BadLines, Reading, Source, TextFormat};
use crate::storage::Location;

/// How many cells a dry run shows.
const FIRST_CELLS: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Text {
    pub paths: Vec<Location>,
    pub format: TextFormat,
    /// The default is the job's first start, so that a resume writes the same cells.
    pub timestamp: Option<Moment>,
    pub bad_lines: BadLines,
}

impl Text {
    /// What is wrong with the output is found first, because reading the text may take hours.
    pub(super) fn open(
        &self,
        (job, output, started): (&Job, &Output, i64),
        session: &Session,
        reading: &Reading,
    ) -> Result<Arc<dyn Source>> {
        let (Output::Table(table) | Output::Bulk { table, .. } | Output::HFiles { table, .. }) = output else {
            return Err(usage!("text can only be written to a table or to HFiles"));
        };
        if let Output::HFiles { folder, .. } = output
            && !job.running.resume
            && !session.step.follows_plan()
        {
            OutputFolder(folder).check_unused(false)?;
        }
        let (name, is_stock) = (&table.name, self.format.is_stock);
        let cluster = table.site.registry.as_ref().map(|_| session.cluster(&table.site)).transpose()?;
        let schema = match &cluster {
            Some(cluster) if cluster.table_state(name)? != TableState::Absent => Some(cluster.schema(name)?),
            _ if job.policy.create => None,
            Some(_) if is_stock => bail!("table {name} does not exist: create it first"),
            Some(_) => {
                bail!("table {name} does not exist: create it, or add --create to take families from the columns")
            }
            None => return Err(usage!("name the cluster of {name} with -c, or add --create to do without its schema")),
        };

        let mut format = self.format.clone();
        format.timestamp = self.timestamp.map_or(started, |moment| moment.millis(started));
        let families = schema.as_ref().map(|schema| &schema.families).filter(|families| families.len() == 1);
        format.family = format.family.or_else(|| families?.keys().next().cloned());
        let mut bad_lines = self.bad_lines.clone();
        bad_lines.reject_file.take_if(|_| job.running.dry_run);
        let text = Text { paths: self.paths.clone(), format, timestamp: None, bad_lines };
        let source = session.open(&Input::Text(Box::new(text)), reading)?;

        // ImportTsv creates the table that its HFiles are for: one region, and HBase's default settings.
        if let Some(cluster) = cluster.filter(|_| is_stock && schema.is_none() && !job.running.dry_run) {
            let families = source.description().family_names().into_iter().map(|name| (name, Default::default()));
            cluster.create_table(name, &TableSchema { families: families.collect(), ..Default::default() }, &[])?;
            reading.notes.add("created the table with one region");
        }
        Ok(source)
    }
}

pub fn first_cells(source: &dyn Source, reading: &Reading) -> Result<Vec<String>> {
    let (mut batches, mut cells) = (source.open(&reading.selection.range), Vec::new());
    while cells.len() < FIRST_CELLS
        && let Some(batch) = batches.next()
    {
        cells.extend(batch?.iter().take(FIRST_CELLS - cells.len()).map(|cell| cell.to_string()));
    }
    Ok(cells)
}
