//! Checkpoints: the job of one output, and the pieces of it that are durable.
//!
//! A folder holds `job.json` and numbered checkpoints. Each file is created once and never changed, since not every
//! storage can append or rename. One that a crash left unfinished fails its checksum, and its work is done again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Running;
use super::lock::Lock;
use super::plan::{self, Piece};
use super::shares::Handover;
use crate::format::sealed::Sealed;
use crate::model::Date;
use crate::runtime::now_millis;
use crate::sink::Staged;
use crate::storage::{Access, Location};

/// The word for a job's source in [`Header::job`].
pub const INPUT: &str = "the input";
const HEADER: &str = "job.json";
const CHECKPOINT: &str = "checkpoint-";
/// A live run writes at least this often, so that a run on another machine can tell that it is live.
const HEARTBEAT: Duration = Duration::from_secs(15);
const DEAD_AFTER_MILLIS: i64 = 60_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    /// When the first run began. Times such as `24h` count from it.
    pub started: i64,
    /// All that decides the result, in words.
    pub job: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// The run that wrote it, unless that was about to end.
    live_run: Option<String>,
    time: i64,
    /// Whether its pieces take the place of all earlier ones.
    complete: bool,
    staged: Option<Staged>,
    pieces: Vec<Piece>,
    /// The rest was handed to shares. Their pieces count as this checkpoint's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    handover: Option<Handover>,
}

impl Sealed for Header {
    const FORMAT: &str = "hferry-job";
    const VERSION: u32 = 1;
}

impl Sealed for Checkpoint {
    const FORMAT: &str = "hferry-checkpoint";
    const VERSION: u32 = 1;
}

/// What an earlier run left.
pub struct Earlier {
    pub header: Header,
    pub pieces: Vec<Piece>,
}

pub struct Journal {
    folder: Location,
    lock: Lock,
    pieces: Mutex<Vec<Piece>>,
    were_taken: AtomicBool,
    /// `None` before [`Journal::begin`] and after the last checkpoint.
    writing: Mutex<Option<Writing>>,
    last_number: u64,
    /// The unfinished job that this one replaces.
    pub abandoned: Option<Header>,
    /// Where the last run to write a checkpoint keeps files for a bulk load.
    staged: Mutex<Option<Staged>>,
    /// The plan that the last run left the rest to.
    pub handover: Option<Handover>,
}

enum Kind {
    Complete,
    News,
    Last(Option<Handover>),
}

struct Writing {
    number: u64,
    saved_pieces: usize,
    saved_at: Instant,
    /// The last checkpoint, if it only showed that we are alive.
    heartbeat: Option<Location>,
}

impl Journal {
    /// Locks the output. Without a `folder`, checkpoints go to the checkpoint directory.
    pub fn open(output: &str, folder: Option<Location>, running: &Running) -> Result<(Journal, Option<Earlier>)> {
        let name = format!("{:016x}", xxh3_64(output.as_bytes()));
        let lock = Lock::take(&running.lock_dir, &name).context("cannot keep checkpoints: set --checkpoint-dir")?;
        let Some(lock) = lock else { bail!("another hferry is running and writes to {output}: wait for it to end") };
        let folder = folder.map_or_else(|| running.checkpoints().map(|all| all.join(&name)), Ok)?;
        let mut journal = Journal {
            folder,
            lock,
            pieces: Mutex::default(),
            were_taken: AtomicBool::new(false),
            writing: Mutex::default(),
            last_number: 0,
            abandoned: None,
            staged: Mutex::default(),
            handover: None,
        };
        let mut earlier = journal.read(output)?;
        journal.abandoned = earlier.take_if(|_| !running.resume).map(|earlier| earlier.header);
        Ok((journal, earlier))
    }

    fn read(&mut self, output: &str) -> Result<Option<Earlier>> {
        let Some(header) = Header::load_whole(&self.folder.join(HEADER))? else { return Ok(None) };
        let (mut pieces, mut live) = (Vec::new(), None);
        for entry in self.folder.list()? {
            let Some(number) = entry.name.strip_prefix(CHECKPOINT).and_then(|number| number.parse().ok()) else {
                continue;
            };
            self.last_number = number;
            let Some(checkpoint) = Checkpoint::load_whole(&self.folder.join(&entry.name))? else { continue };
            if checkpoint.complete {
                (pieces, self.handover) = (Vec::new(), None);
            }
            self.handover = checkpoint.handover.or(self.handover.take());
            pieces.extend(checkpoint.pieces);
            *self.staged.get_mut() = checkpoint.staged;
            live = checkpoint.live_run.map(|run| (run, checkpoint.time));
        }
        if let Some((run, time)) = live
            && run != self.lock.holder()
            && now_millis() < time.saturating_add(DEAD_AFTER_MILLIS)
        {
            bail!("another hferry ({run:?}) was running and writing to {output} at {}: wait a minute", Date(time));
        }
        Ok(Some(Earlier { header, pieces }))
    }

    /// The unfinished jobs in the checkpoint directory.
    pub fn others(running: &Running) -> Result<Vec<Header>> {
        let folder = running.checkpoints()?;
        let entries = folder.list_if_present()?.into_iter().filter(|entry| entry.is_folder);
        entries.filter_map(|entry| Header::load_whole(&folder.join(&entry.name).join(HEADER)).transpose()).collect()
    }

    /// Starts afresh with a header, or goes on with the pieces that were adopted.
    pub fn begin(&self, header: Option<&Header>) -> Result<()> {
        if let Some(header) = header {
            self.folder.remove()?;
            self.folder.create_folder(Access::Private)?;
            header.save(&self.folder.join(HEADER))?;
        }
        self.start_writing(0);
        self.save(Kind::Complete)
    }

    /// Goes on from the checkpoints as they are.
    pub fn carry_on(&self) -> Result<()> {
        let saved_pieces = self.pieces.lock().len();
        self.start_writing(saved_pieces);
        self.save(Kind::News)
    }

    fn start_writing(&self, saved_pieces: usize) {
        let number = self.last_number;
        *self.writing.lock() = Some(Writing { number, saved_pieces, saved_at: Instant::now(), heartbeat: None });
    }

    /// Takes those of an earlier run's pieces that still hold, in key order.
    pub fn adopt(&self, pieces: Vec<Piece>) {
        *self.pieces.lock() = pieces;
    }

    /// Before any is recorded, those that were adopted.
    pub fn pieces(&self) -> MutexGuard<'_, Vec<Piece>> {
        self.pieces.lock()
    }

    pub fn staged(&self) -> Option<Staged> {
        self.staged.lock().clone()
    }

    /// Returns the earlier place, if this is another.
    pub fn replace_staged(&self, staged: Option<Staged>) -> Result<Option<Staged>> {
        if self.staged() == staged {
            return Ok(None);
        }
        let earlier = std::mem::replace(&mut *self.staged.lock(), staged);
        self.save(Kind::News).map(|()| earlier)
    }

    pub fn has_pieces(&self) -> bool {
        !self.pieces.lock().is_empty() || self.were_taken.load(Ordering::Relaxed)
    }

    pub fn record(&self, piece: Piece) {
        self.pieces.lock().push(piece);
    }

    /// Writes a checkpoint if there is news, or if a sign of life is due and one of the `heartbeats` is left.
    pub fn tick(&self, heartbeats: &mut usize) -> Result<()> {
        let pieces = self.pieces.lock().len();
        let state = |writing: &Writing| (writing.saved_pieces < pieces, writing.saved_at.elapsed() >= HEARTBEAT);
        let state = self.writing.lock().as_ref().map(state);
        match state {
            Some((true, _)) => {}
            Some((_, true)) if *heartbeats > 0 => *heartbeats -= 1,
            _ => return Ok(()),
        }
        self.save(Kind::News)
    }

    /// Writes the last checkpoint of a run that did not finish. Returns whether there is anything to resume.
    pub fn suspend(&self) -> bool {
        if let Err(error) = self.save(Kind::Last(None)) {
            tracing::warn!("{error:#}; a resume goes on from the checkpoint before");
        }
        self.writing.lock().take().is_some()
    }

    pub fn remove(&self) -> Result<()> {
        *self.writing.lock() = None;
        self.folder.remove()
    }

    /// Writes the last checkpoint of a run that leaves the rest to shares.
    pub fn hand_over(&self, handover: Handover) -> Result<()> {
        self.save(Kind::Last(Some(handover))).map(|()| *self.writing.lock() = None)
    }

    /// All pieces, in key order, once they are in a checkpoint. They are not copied, because there may be very many.
    pub fn take_pieces(&self) -> Result<Vec<Piece>> {
        self.tick(&mut 0)?;
        let mut writing = self.writing.lock();
        let mut pieces = std::mem::take(&mut *self.pieces.lock());
        writing.iter_mut().for_each(|writing| writing.saved_pieces = 0);
        self.were_taken.store(!pieces.is_empty(), Ordering::Relaxed);
        plan::sort(&mut pieces);
        Ok(pieces)
    }

    fn save(&self, kind: Kind) -> Result<()> {
        let mut writing = self.writing.lock();
        let Some(writing) = &mut *writing else { return Ok(()) };
        let (complete, is_news) = (matches!(kind, Kind::Complete), matches!(kind, Kind::News));
        let checkpoint = Checkpoint {
            live_run: (!matches!(kind, Kind::Last(_))).then(|| self.lock.holder()),
            time: now_millis(),
            complete,
            staged: self.staged(),
            pieces: self.pieces.lock()[writing.saved_pieces..].to_vec(),
            handover: if let Kind::Last(handover) = kind { handover } else { None },
        };
        writing.number += 1;
        let location = self.folder.join(&format!("{CHECKPOINT}{:010}", writing.number));
        checkpoint.save(&location)?;
        writing.saved_pieces += checkpoint.pieces.len();
        writing.saved_at = Instant::now();
        let heartbeat = (checkpoint.pieces.is_empty() && is_news).then_some(location);
        std::mem::replace(&mut writing.heartbeat, heartbeat).map_or(Ok(()), |outdated| outdated.remove())
    }
}

impl Header {
    /// Refuses to resume another job than the one that was begun.
    pub fn check_same(&self, job: &BTreeMap<String, String>) -> Result<()> {
        let Some(found) = differences(&self.job, job, &[]) else { return Ok(()) };
        Err(usage!("this is not the job that was begun: {found}. Run that one, or start anew without --resume"))
    }
}

/// How two jobs differ, with both values, if they do in more than the `ignored`.
pub fn differences(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>, ignored: &[&str]) -> Option<String> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).filter(|name| !ignored.contains(&name.as_str())).collect();
    let shown = |value: Option<&String>| value.map_or("not given", String::as_str).to_owned();
    let differing = names.into_iter().filter(|name| old.get(*name) != new.get(*name));
    let found: Vec<_> = differing
        .map(|name| format!("{name} was {}, and is now {}", shown(old.get(name)), shown(new.get(name))))
        .collect();
    (!found.is_empty()).then(|| found.join("; ").replace(char::is_control, "?"))
}
