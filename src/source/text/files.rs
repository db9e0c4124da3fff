//! Finds text files, and opens them whatever their compression.

use std::io::Read;

use anyhow::{Context, Result, bail};

use super::{REJECTED, TextFormat, TextKind};
use crate::format::codec::{Codec, Decoder};
use crate::format::manifest::{SUCCESS, TEMPORARY};
use crate::source::glob::is_hidden;
use crate::storage::{Entry, Location, Stream};

const COMPRESSED_BYTES: usize = 128 << 10;
/// As Hadoop names its files.
const COMPRESSED: [(&str, Codec); 8] = [
    (".gz", Codec::Gzip),
    (".gzip", Codec::Gzip),
    (".zst", Codec::Zstd),
    (".zstd", Codec::Zstd),
    (".bz2", Codec::Bzip2),
    (".deflate", Codec::Zlib),
    (".snappy", Codec::Snappy),
    (".lz4", Codec::Lz4),
];

/// The name without the ending of its codec.
pub fn split_codec(name: &str) -> (&str, Option<Codec>) {
    let found = COMPRESSED.into_iter().find(|(ending, _)| name.to_ascii_lowercase().ends_with(ending));
    found.map_or((name, None), |(ending, codec)| (&name[..name.len() - ending.len()], Some(codec)))
}

impl TextKind {
    pub(super) fn of(name: &str) -> Option<TextKind> {
        match &*split_codec(name).0.rsplit_once('.')?.1.to_ascii_lowercase() {
            "csv" => Some(TextKind::Csv),
            "tsv" => Some(TextKind::Tsv),
            _ => None,
        }
    }
}

/// Hidden from Hadoop, but to a person it is one more of the folder's files.
fn could_be_data(hidden: &Entry) -> bool {
    let name = &hidden.name;
    !hidden.is_folder && name.starts_with('_') && !name.starts_with(REJECTED) && TextKind::of(name).is_some()
}

/// Whether the path is a .csv or .tsv file, or a folder that has one.
pub fn is_text(path: &Location) -> Result<bool> {
    if path.stat()?.is_some_and(|entry| entry.is_folder) {
        return Ok(path.list()?.iter().any(|entry| !entry.is_folder && TextKind::of(&entry.name).is_some()));
    }
    Ok(TextKind::of(path.name()).is_some())
}

/// In input order: the paths as they were given, and a folder's files by name.
pub fn list(paths: &[Location], format: &TextFormat) -> Result<Vec<(Location, Entry)>> {
    let mut files = Vec::new();
    for path in paths {
        let entry = path.stat()?.with_context(|| format!("{path} does not exist"))?;
        if !entry.is_folder {
            files.push((path.clone(), entry));
            continue;
        }
        let (hidden, entries): (Vec<_>, Vec<_>) = path.list()?.into_iter().partition(is_hidden);
        if hidden.iter().any(|entry| entry.name == TEMPORARY) {
            return Err(damaged!("{path} still has {TEMPORARY}, so the job that writes it has not finished"));
        }
        if let Some(inner) = entries.iter().find(|entry| entry.is_folder) {
            bail!("{path} holds the folder {:?}: name the files, or the folders that hold only files", inner.name);
        }
        if let Some(file) = hidden.iter().find(|entry| !format.is_stock && could_be_data(entry)) {
            return Err(usage!(
                "{path} holds {:?}, whose name hides it from Hadoop's tools: rename it, or name the files to import",
                file.name
            ));
        }
        // A job that wrote no lines leaves only its marker.
        if entries.is_empty() && !hidden.iter().any(|entry| entry.name == SUCCESS) {
            bail!("{path} has no files, or only ones whose names start with _ or a dot");
        }
        files.extend(entries.into_iter().map(|entry| (path.join(&entry.name), entry)));
    }
    match files.iter().find(|(file, _)| format.kind.is_none() && TextKind::of(file.name()).is_none()) {
        Some((file, _)) => Err(usage!(
            "{file} is not named .csv or .tsv: add --format csv or --format tsv if it is such text, or else leave it out"
        )),
        None => Ok(files),
    }
}

/// `advance` is told of the bytes that are taken from the file.
pub fn open(file: &Location, advance: impl Fn(u64) + Send + 'static) -> Result<Box<dyn Read + Send>> {
    let stored = Watched { input: Stream::new(&file.open()?, 0), advance };
    Ok(match split_codec(file.name()).1 {
        Some(codec) => Box::new(Decoder::new(codec, std::io::BufReader::with_capacity(COMPRESSED_BYTES, stored))?),
        None => Box::new(stored),
    })
}

struct Watched<R, F> {
    input: R,
    advance: F,
}

impl<R: Read, F: Fn(u64)> Read for Watched<R, F> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        self.input.read(into).inspect(|&length| (self.advance)(length as u64))
    }
}
