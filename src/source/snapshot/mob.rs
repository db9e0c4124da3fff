//! Puts the cells of MOB files in place of the references to them.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::format::snapshot::Snapshot;
use crate::model::{Batch, BatchBuilder, Batches, Cell, Key, KeyRange, Tag};

/// Small, because a reader may want only one cell of it.
const CHUNK_BYTES: usize = 64 << 10;

pub struct Resolver {
    snapshot: Arc<Snapshot>,
    families: BTreeSet<Key>,
    /// The row before which the references end.
    end: Key,
    memory: usize,
    /// The one that was used last comes first.
    cursors: VecDeque<Cursor>,
}

/// References come in key order, so each MOB file is read forwards.
struct Cursor {
    family: Key,
    name: Key,
    batch: Batch,
    rest: Batches,
    /// An estimate of what it holds.
    memory: usize,
}

impl Resolver {
    pub fn new(snapshot: Arc<Snapshot>, families: BTreeSet<Key>, end: Key, memory: usize) -> Resolver {
        Resolver { snapshot, families, end, memory, cursors: VecDeque::new() }
    }

    pub fn resolve(mut self, mut cells: Batches) -> Batches {
        let mut unread = Batch::default();
        Box::new(std::iter::from_fn(move || {
            if unread.is_empty() {
                unread = match cells.next()? {
                    Ok(batch) => batch,
                    failed => return Some(failed),
                };
            }
            Some(self.next_batch(&mut unread))
        }))
    }

    /// A batch of references may stand for gigabytes, so it is taken a little at a time.
    fn next_batch(&mut self, unread: &mut Batch) -> Result<Batch> {
        let (mut resolved, mut taken) = (BatchBuilder::full_size(), 0);
        for cell in unread.iter() {
            match cell.tags().any(|tag| tag.kind == Tag::MOB_REFERENCE) && self.families.contains(cell.key().family()) {
                true => self.fetch(cell, &mut resolved).with_context(|| format!("the MOB value at {}", cell.key()))?,
                false => resolved.push(cell),
            }
            taken += cell.bytes().len();
            if resolved.is_full() {
                break;
            }
        }
        *unread = unread.slice(taken..unread.bytes().len());
        Ok(resolved.finish())
    }

    /// The value of a reference is the length of the real one, and the name of its file.
    fn fetch(&mut self, reference: Cell, out: &mut BatchBuilder) -> Result<()> {
        let key = reference.key();
        let (_, name) = reference.value().split_at_checked(4).ok_or_else(|| damaged!("its reference is cut short"))?;
        let open = self.cursors.iter().position(|cursor| &*cursor.name == name && &*cursor.family == key.family());
        let mut cursor = open.and_then(|at| self.cursors.remove(at)).map_or_else(|| self.open(reference, name), Ok)?;
        loop {
            cursor.batch.split_while(|cell| cell.key() < key);
            if !cursor.batch.is_empty() {
                break;
            }
            let Some(batch) = cursor.rest.next() else { break };
            cursor.batch = batch?;
            cursor.memory = 4 * cursor.batch.bytes().len().max(CHUNK_BYTES);
        }
        let found = cursor.batch.first().filter(|cell| cell.key() == key);
        out.push(found.ok_or_else(|| damaged!("the MOB file {:?} does not hold it", cursor.name))?);
        self.cursors.push_front(cursor);
        while self.cursors.len() > 1 && self.cursors.iter().map(|cursor| cursor.memory).sum::<usize>() > self.memory {
            self.cursors.pop_back();
        }
        Ok(())
    }

    fn open(&self, reference: Cell, name: &[u8]) -> Result<Cursor> {
        let (family, owner) = (reference.key().family(), reference.tags().find(|tag| tag.kind == Tag::MOB_TABLE));
        let owner = owner.and_then(|tag| str::from_utf8(tag.value).ok()?.parse().ok());
        let file = self.snapshot.mob_file(family, &String::from_utf8_lossy(name), owner)?.open(&self.snapshot)?;
        let cells = file.sequenced_cells(&KeyRange::new(reference.row(), self.end.clone()), CHUNK_BYTES);
        let rest = Box::new(cells.map(|read| read.map(|read| read.cells)));
        Ok(Cursor { family: family.into(), name: name.into(), batch: Batch::default(), rest, memory: 0 })
    }
}
