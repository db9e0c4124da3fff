//! Feeds the lines of all files to the sorter, on all workers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;

use super::header::{self, Shape};
use super::layout::is_blank;
use super::records::{BYTE_ORDER_MARK, Chunk, Cutter, QUOTE_ADVICE, Quoting, Record, Splitter};
use super::rejects::{Rejected, Rejects};
use super::{BadLines, TextFormat, TextKind, files};
use crate::model::{BatchBuilder, FamilyTally, Key, Tag};
use crate::runtime::on_threads;
use crate::sort::Sorter;
use crate::source::Reading;
use crate::source::unindexed::{Cells, Ordered};
use crate::storage::{Entry, Location};

/// A line's number takes the lower bits of its place in the input, and its file's the rest.
const LINE_BITS: u32 = 40;

enum State {
    Unopened,
    Open(Cutter, Arc<Shape>),
    Done,
}

pub struct Load<'a> {
    files: &'a [(Location, Entry)],
    states: Vec<Mutex<State>>,
    format: &'a TextFormat,
    reading: &'a Reading,
    sorter: Sorter,
    families: Mutex<BTreeMap<Key, FamilyTally>>,
    rejects: Mutex<Rejects<'a>>,
    has_failed: AtomicBool,
    has_noted_title: AtomicBool,
}

impl<'a> Load<'a> {
    pub fn new(
        files: &'a [(Location, Entry)],
        format: &'a TextFormat,
        bad_lines: &'a BadLines,
        reading: &'a Reading,
    ) -> Load<'a> {
        let resources = &reading.resources;
        Load {
            files,
            states: files.iter().map(|_| Mutex::new(State::Unopened)).collect(),
            format,
            reading,
            sorter: Sorter::for_job(resources),
            families: Mutex::default(),
            rejects: Mutex::new(Rejects::new(bad_lines, &resources.temp_dir)),
            has_failed: AtomicBool::new(false),
            has_noted_title: AtomicBool::new(false),
        }
    }

    pub fn run(self) -> Result<Ordered> {
        let (resources, count) = (&self.reading.resources, self.files.len());
        resources.progress.begin("sorting", self.files.iter().map(|(_, entry)| entry.length).sum());
        let (next, failures) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
        on_threads(resources.jobs, || {
            // A worker takes files of its own while there are any, and then helps with those of the others.
            let own = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|file| *file < count);
            for file in own.chain(0..count) {
                if let Err(error) = self.work_on(file) {
                    self.has_failed.store(true, Ordering::Relaxed);
                    failures.lock().entry(file).or_insert(error);
                }
            }
        });
        let rejects = self.rejects.into_inner();
        rejects.check(match self.format.is_stock {
            true => "skip such lines with -Dimporttsv.skip.bad.lines=true",
            false => "allow some with --max-bad-lines",
        })?;
        failures.into_inner().pop_first().map_or(Ok(()), |(_, error)| Err(error))?;
        rejects.finish(&self.reading.notes)?;
        let families = self.families.into_inner().into_values().collect();
        Ok(Ordered { cells: Cells::Sorted(self.sorter.finish()?), families, bad_lines: rejects.count })
    }

    fn work_on(&self, file: usize) -> Result<()> {
        let mut splitter = None;
        while !self.has_failed.load(Ordering::Relaxed) {
            self.reading.resources.stop.check()?;
            let next = self.next_chunk(file).with_context(|| self.files[file].0.to_string())?;
            let Some((chunk, shape)) = next else { break };
            self.feed(file, &chunk, &shape, splitter.get_or_insert_with(|| Splitter::new(shape.dialect.delimiter)))?;
        }
        Ok(())
    }

    fn next_chunk(&self, file: usize) -> Result<Option<(Chunk, Arc<Shape>)>> {
        let mut state = self.states[file].lock();
        let open = match std::mem::replace(&mut *state, State::Done) {
            State::Unopened => self.open(&self.files[file].0)?,
            State::Open(cutter, shape) => Some((cutter, shape)),
            State::Done => None,
        };
        let Some((mut cutter, shape)) = open else { return Ok(None) };
        let Some(chunk) = cutter.next(shape.dialect, u64::MAX)? else { return Ok(None) };
        *state = State::Open(cutter, shape.clone());
        Ok(Some((chunk, shape)))
    }

    fn open(&self, file: &Location) -> Result<Option<(Cutter, Arc<Shape>)>> {
        let progress = self.reading.resources.progress.clone();
        let mut cutter = Cutter::new(files::open(file, move |bytes| progress.advance(bytes, bytes))?)?;
        let kind = self.format.kind.or(TextKind::of(file.name()));
        let Some(shape) = header::read(&mut cutter, kind, self.format)? else { return Ok(None) };
        if let Some(title) = shape.title.as_ref().filter(|_| !self.has_noted_title.swap(true, Ordering::Relaxed)) {
            self.reading.notes.add(format!("text above the header was left out, such as \"{title}\" in {file}"));
        }
        self.count_in(&shape, &FamilyTally::empty(Key::default()));
        Ok(Some((cutter, Arc::new(shape))))
    }

    fn feed(&self, file: usize, chunk: &Chunk, shape: &Shape, splitter: &mut Splitter) -> Result<()> {
        let (Shape { layout, dialect, header, .. }, selection) = (shape, &self.reading.selection);
        let mut rejected = Rejected { file: &self.files[file].0, header: header.as_deref(), lines: Vec::new() };
        let (mut cells, mut bounds) = (BatchBuilder::full_size(), FamilyTally::empty(Key::default()));
        // A batch is ranked by a line of its own, so the order does not depend on which worker comes first.
        let send = |cells: &mut BatchBuilder, line: u64| {
            let batch = std::mem::take(cells).finish();
            self.sorter.feed((file as u64) << LINE_BITS | line, Box::new(std::iter::once(Ok(batch))))
        };
        let mut last_line = 0;
        let has_text = |record: &&Record| !is_blank(&chunk.text[record.bytes.clone()], dialect.delimiter);
        let footer = chunk.records.iter().rfind(has_text).filter(|_| chunk.ends_file).map(|record| record.line);
        for record in &chunk.records {
            let text = &chunk.text[record.bytes.clone()];
            let fields = splitter.split(text, record.quoting, layout.width)?;
            let place = || format!("{} line {}", self.files[file].0, record.line);
            let is_header = shape.is_header(text, fields).with_context(place)?;
            if is_header || layout.is_empty_row(fields, dialect.delimiter) {
                continue;
            }
            let checked = match record.quoting {
                _ if text.starts_with(BYTE_ORDER_MARK) && !self.format.is_stock => {
                    Err(anyhow!("it starts with a byte order mark, as where files were joined; import them one by one"))
                }
                Quoting::Broken => Err(anyhow!("text follows a closing quote; {QUOTE_ADVICE}")),
                Quoting::Proper if self.format.delimiter.is_none() && dialect.could_be_lines(text, layout.width) => {
                    Err(anyhow!(
                        "its quotes join lines that could each be a record; add --no-quotes if they are, or name the \
                         delimiter with --delimiter if it is one record"
                    ))
                }
                _ if footer == Some(record.line) && layout.could_be_total(fields) => Err(anyhow!(
                    "it could be a spreadsheet's total; if it is data, give --skip-lines (0 if there is no title)"
                )),
                _ => layout.check(fields, dialect.delimiter),
            };
            let line = match checked {
                Ok(line) if selection.range.contains(line.row) => line,
                Ok(_) => continue,
                Err(reason) => {
                    rejected.lines.push(((file, record.line), text, reason));
                    continue;
                }
            };
            (bounds.oldest, bounds.newest) = (bounds.oldest.min(line.timestamp), bounds.newest.max(line.timestamp));
            if let Some(expiry) = line.ttl.map(|ttl| line.timestamp.saturating_add(ttl)) {
                bounds.first_expiry = Some(bounds.first_expiry.map_or(expiry, |first| first.min(expiry)));
            }
            last_line = record.line;
            layout.push(&line, &mut cells, |cells| if cells.is_full() { send(cells, last_line) } else { Ok(()) })?;
        }
        send(&mut cells, last_line)?;
        self.count_in(shape, &bounds);
        let mut rejects = self.rejects.lock();
        rejects.add(rejected)?;
        self.has_failed.fetch_or(rejects.are_too_many(), Ordering::Relaxed);
        Ok(())
    }

    /// Every family of a line has that line's timestamp and TTL.
    fn count_in(&self, shape: &Shape, bounds: &FamilyTally) {
        let mut families = self.families.lock();
        for name in shape.layout.families() {
            let family = families.entry(name.clone()).or_insert_with(|| FamilyTally::empty(name.clone()));
            family.add(bounds);
            family.forget_versions();
            family.tag_types.extend(family.first_expiry.map(|_| Tag::TTL));
        }
    }
}
