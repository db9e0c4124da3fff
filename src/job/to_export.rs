//! An export as a job's output. Parts come first, then the manifest, and `_SUCCESS` last.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::destination::{Destination, Route, Work};
use super::journal::{Earlier, Header, load_whole};
use super::output_folder::OutputFolder;
use super::plan::{Piece, Unit};
use crate::format::codec::Codec;
use crate::format::manifest::{INDEX_FOLDER, Inventory, MANIFEST, Manifest, PART_PREFIX, Part};
use crate::format::sealed::Sealed;
use crate::model::Tally;
use crate::runtime::now_millis;
use crate::sink::{ExportTarget, Receipt};
use crate::storage::{Access, Location};

pub struct ToExport {
    folder: Location,
    codec: Option<Codec>,
}

impl ToExport {
    pub fn new(folder: Location, codec: Option<Codec>) -> ToExport {
        ToExport { folder, codec }
    }

    fn manifest(&self) -> Result<Option<Manifest>> {
        load_whole(&self.folder.join(MANIFEST))
    }

    /// Removes what an earlier run wrote after its last checkpoint.
    fn remove_all_but(&self, kept: &HashSet<String>) -> Result<()> {
        let inventory = Inventory::take(&self.folder)?;
        let unwanted = |name: &&String| name.starts_with(PART_PREFIX) && !kept.contains(*name);
        inventory.parts.keys().filter(unwanted).try_for_each(|name| self.folder.join(name).remove())?;
        let indexes = self.folder.join(INDEX_FOLDER);
        inventory.indexes.keys().filter(unwanted).try_for_each(|name| indexes.join(name).remove())
    }
}

fn part_of(piece: Piece) -> Result<Part> {
    let Receipt::Part(file) = piece.receipt else { bail!("{} have no part", piece.range) };
    Ok(Part { range: piece.range, tally: piece.tally, file })
}

impl Destination for ToExport {
    fn identity(&self) -> String {
        self.folder.to_string()
    }

    fn options(&self) -> Vec<(&'static str, Option<String>)> {
        // The checkpoints are in the folder, so it is the same output even if it was moved.
        vec![("the output", Some("an export".into())), ("--compress", self.codec.map(|codec| codec.to_string()))]
    }

    fn journal_folder(&self) -> Option<Location> {
        Some(OutputFolder(&self.folder).journal())
    }

    fn finished_earlier(&self) -> Result<Option<Earlier>> {
        let Some(manifest) = self.manifest()? else { return Ok(None) };
        crate::source::Export::open(&self.folder)?;
        let piece = |part: Part| Piece { range: part.range, tally: part.tally, receipt: Receipt::Part(part.file) };
        let header = Header { started: manifest.started, job: manifest.job };
        Ok(Some(Earlier { header, pieces: manifest.parts.into_iter().map(piece).collect() }))
    }

    fn still_holds(&self, _: &Work, mut pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        let inventory = Inventory::take(&self.folder)?;
        pieces.retain(|piece| {
            part_of(piece.clone()).is_ok_and(|part| part.files().all(|file| inventory.check(file).is_ok()))
        });
        Ok(pieces)
    }

    fn check(&mut self, work: &Work, _: &[Unit]) -> Result<()> {
        let families = work.source.description().schema.iter().flat_map(|schema| &schema.families);
        for (name, _) in families.filter(|(_, family)| family.settings.get("ENCRYPTION").is_some()) {
            work.notes().add(format!("family {name:?} is encrypted in HBase, but an export is not"));
        }
        if work.is_resumed { Ok(()) } else { OutputFolder(&self.folder).check_unused(work.job.running.resume) }
    }

    fn begin(&self, work: &Work, done: &[Piece]) -> Result<Route> {
        let parts = done.iter().cloned().map(part_of).collect::<Result<Vec<_>>>()?;
        let kept = parts.iter().flat_map(Part::files).map(|file| file.name.clone()).collect();
        if work.is_resumed {
            self.remove_all_but(&kept)?;
        }
        self.folder.join(INDEX_FOLDER).create_folder(Access::Private)?;
        let target = Box::new(ExportTarget::new(self.folder.clone(), self.codec, kept));
        Ok(Route { source: work.source.clone(), target, regions: Vec::new(), cut_at_source: true })
    }

    fn finish(&self, work: &Work, pieces: Vec<Piece>) -> Result<()> {
        let location = self.folder.join(MANIFEST);
        if work.is_resumed {
            if self.manifest()?.is_some() {
                return Ok(());
            }
            location.remove()?;
        }
        let source = work.source.description();
        let manifest = Manifest {
            id: uuid::Uuid::new_v4(),
            written_by: concat!("hferry ", env!("CARGO_PKG_VERSION")).into(),
            started: work.header.started,
            finished: now_millis(),
            job: work.header.job.clone(),
            table: source.table.clone(),
            cluster_id: source.cluster_id,
            schema: source.schema.clone(),
            split_points: source.split_points.clone(),
            selection: work.reading.selection.clone(),
            renamed: work.job.reshape.renames.clone(),
            codec: self.codec,
            tally: Tally::sum(pieces.iter().map(|piece| &piece.tally)),
            parts: pieces.into_iter().map(part_of).collect::<Result<_>>()?,
        };
        manifest.check()?;
        // Someone may have tidied the folder while the job ran.
        let inventory = Inventory::take(&self.folder)?;
        manifest.files().try_for_each(|file| inventory.check(file))?;
        manifest.save(&location)
    }

    fn seal(&self) -> Result<()> {
        OutputFolder(&self.folder).seal()
    }
}
