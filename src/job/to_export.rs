//! An export as a job's output. Parts come first, then the manifest, and `_SUCCESS` last.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;

use super::consistent::CONSISTENT;
use super::destination::{Destination, Route};
use super::journal::{Earlier, Header, INPUT, differences};
use super::output_folder::OutputFolder;
use super::plan::{Piece, Unit, sum_of};
use super::verify::read_through;
use super::work::{VIEW, Work};
use crate::format::codec::Codec;
use crate::format::manifest::{INDEX_FOLDER, Inventory, MANIFEST, Manifest, Part, PartFile};
use crate::format::sealed::Sealed;
use crate::model::{Selection, Tally, Unseen};
use crate::runtime::now_millis;
use crate::sink::{ExportTarget, Receipt};
use crate::source::{Export, ExportSource, Reading, Source};
use crate::storage::{Access, Location};

pub struct ToExport {
    folder: Location,
    codec: Option<Codec>,
    /// The chain that this export is an increment of.
    bases: Vec<Export>,
}

impl ToExport {
    pub fn new(folder: Location, codec: Option<Codec>, bases: &[Location]) -> Result<ToExport> {
        let open = |base: &Location| match base.join(MANIFEST).stat()? {
            Some(_) => Export::open(base),
            None => bail!("--base needs a finished export made by hferry, and {base} has no {MANIFEST}"),
        };
        Ok(ToExport { folder, codec, bases: bases.iter().map(open).collect::<Result<_>>()? })
    }

    /// All cells of a chain, whatever the job selects.
    fn read_chain(work: &Work, chain: Vec<Export>) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(ExportSource::open(chain, &Reading { selection: Selection::default(), ..work.reading.clone() })?))
    }

    /// With another selection, an increment would record all that it leaves out as removed.
    fn check_base(&self, work: &Work) -> Result<()> {
        let Some(Export { folder, manifest }) = self.bases.last() else { return Ok(()) };
        ToExport::read_chain(work, self.bases.clone())?;
        if let Some(table) =
            manifest.table.as_ref().filter(|&table| Some(table) != work.source.description().table.as_ref())
        {
            return Err(usage!("the --base {folder} is an export of another table, {table}"));
        }
        let is_narrower = work.source.description().clearance.is_partial && !manifest.clearance.is_partial;
        if is_narrower && !work.job.policy.allow_loss {
            bail!("cells of the --base {folder} that this user cannot see would count as removed: act as its maker");
        }
        let has_tags = manifest.tally.families.iter().any(|family| !family.tag_types.is_empty());
        if has_tags && work.source.description().unseen.contains(&Unseen::Tags) && !work.job.policy.allow_loss {
            bail!(
                "the --base {folder} has cell tags, which a gateway strips, so they would count as removed: use native RPC"
            );
        }
        let differences = differences(
            &manifest.job,
            &work.header.job,
            &[INPUT, VIEW, CONSISTENT, "--compress", "--base", "--verify"],
        );
        differences.map_or(Ok(()), |found| Err(usage!("the --base {folder} was made with another selection: {found}")))
    }

    fn check_room(&self, work: &Work, units: &[Unit]) -> Result<()> {
        let Some(free) = self.folder.room()?.map(ByteSize) else { return Ok(()) };
        let needed = ByteSize(sum_of(units.iter().map(|unit| unit.bytes)));
        if needed > free && self.codec.is_none() && self.bases.is_empty() {
            bail!("{} has {free} free, and the export needs about {needed}: make room, or use --compress", self.folder);
        }
        work.notes().add(format!("{} has {free} free", self.folder));
        Ok(())
    }

    fn manifest(&self) -> Result<Option<Manifest>> {
        Manifest::load_whole(&self.folder.join(MANIFEST))
    }
}

fn check_encryption(work: &Work) -> Result<()> {
    for name in work.source.description().encrypted_families() {
        let finding = format!("family {name:?} is encrypted in HBase, but an export is not");
        let remedy = "leave it out with --family, or add --plaintext if the folder's storage protects it";
        ensure!(work.job.policy.plaintext, "{finding}: {remedy}");
        work.notes().add(finding);
    }
    Ok(())
}

fn files_of(pieces: &[Piece]) -> impl Iterator<Item = &PartFile> {
    pieces
        .iter()
        .flat_map(|piece| match &piece.receipt {
            Receipt::Part { file, changes } => {
                [Some(file), changes.as_ref().and_then(|changes| changes.removals.as_ref())]
            }
            _ => [None, None],
        })
        .flatten()
}

fn part_of(piece: Piece) -> Result<Part> {
    let Receipt::Part { file, changes } = piece.receipt else { bail!("{} have no part", piece.range) };
    Ok(Part { range: piece.range, tally: piece.tally, file, changes })
}

impl Destination for ToExport {
    fn identity(&self) -> String {
        self.folder.to_string()
    }

    fn options(&self) -> Vec<(&'static str, Option<String>)> {
        // The checkpoints are in the folder, so it is the same output even if it was moved.
        vec![
            ("the output", Some("an export".into())),
            ("--compress", self.codec.map(|codec| codec.to_string())),
            ("--base", self.bases.last().map(|base| format!("export {}", base.manifest.id))),
        ]
    }

    fn journal_folder(&self) -> Option<Location> {
        Some(OutputFolder(&self.folder).journal())
    }

    fn finished_earlier(&self) -> Result<Option<Earlier>> {
        let Some(manifest) = self.manifest()? else { return Ok(None) };
        Export::open(&self.folder)?;
        let piece = |part: Part| Piece {
            range: part.range,
            tally: part.tally,
            receipt: Receipt::Part { file: part.file, changes: part.changes },
        };
        let header = Header { started: manifest.started, job: manifest.job };
        Ok(Some(Earlier { header, pieces: manifest.parts.into_iter().map(piece).collect() }))
    }

    fn still_holds(&self, _: &Work, mut pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        let inventory = Inventory::take(&self.folder)?;
        pieces.retain(|piece| files_of(std::slice::from_ref(piece)).all(|file| inventory.check(file).is_ok()));
        Ok(pieces)
    }

    fn check(&mut self, work: &Work, units: &[Unit]) -> Result<()> {
        check_encryption(work)?;
        if !work.is_resumed {
            OutputFolder(&self.folder).check_unused(work.job.running.resume)?;
        }
        self.check_base(work)?;
        if work.job.running.dry_run { self.check_room(work, units) } else { Ok(()) }
    }

    fn sweep(&self, done: &[Piece]) -> Result<()> {
        let kept: HashSet<_> = files_of(done).map(|file| &file.name).collect();
        let inventory = Inventory::take(&self.folder)?;
        let unwanted = |name: &&String| Inventory::is_part(name) && !kept.contains(*name);
        inventory.parts.keys().filter(unwanted).try_for_each(|name| self.folder.join(name).remove())?;
        let indexes = self.folder.join(INDEX_FOLDER);
        inventory.indexes.keys().filter(unwanted).try_for_each(|name| indexes.join(name).remove())
    }

    fn begin(&self, work: &Work, done: &[Piece]) -> Result<Route> {
        let (kept, attempt) = (files_of(done).map(|file| file.name.clone()).collect(), work.session.step.attempt());
        self.folder.join(INDEX_FOLDER).create_folder(Access::Private)?;
        let base = (!self.bases.is_empty()).then(|| ToExport::read_chain(work, self.bases.clone())).transpose()?;
        let target = Box::new(ExportTarget::new(self.folder.clone(), self.codec, base, kept, attempt));
        Ok(Route { source: work.source.clone(), target, regions: Vec::new(), for_hfiles: false })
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
            base: self.bases.last().map(|base| base.manifest.id),
            written_by: concat!("hferry ", env!("CARGO_PKG_VERSION")).into(),
            started: work.header.started,
            finished: now_millis(),
            job: work.header.job.clone(),
            table: source.table.clone(),
            cluster_id: source.cluster_id,
            schema: source.schema.clone(),
            clearance: source.clearance.clone(),
            split_points: source.split_points.clone(),
            selection: work.reading.selection.clone(),
            renamed: work.job.reshape.renames.clone(),
            codec: self.codec,
            unseen: source.unseen.clone(),
            tally: Tally::sum(pieces.iter().map(|piece| &piece.tally)),
            parts: pieces.into_iter().map(part_of).collect::<Result<_>>()?,
        };
        manifest.check()?;
        // Someone may have tidied the folder while the job ran.
        let inventory = Inventory::take(&self.folder)?;
        manifest.files().try_for_each(|file| inventory.check(file))?;
        if let Some((stored, removed)) = manifest.changes() {
            work.notes().count(&[("stored", stored), ("removed", removed)]);
        }
        let export = Export { folder: self.folder.clone(), manifest: Arc::new(manifest) };
        if work.job.policy.verify {
            let written = ToExport::read_chain(work, self.bases.iter().chain([&export]).cloned().collect())?;
            read_through(&*written, &export.manifest.selection.range, &work.session.resources)?;
        }
        export.manifest.save(&location)
    }

    fn seal(&self) -> Result<()> {
        OutputFolder(&self.folder).seal()
    }
}
