//! The keys of a stock command line: from `-D`, from `-conf` and from the installation's files.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::config::Site;
use crate::storage::{Location, is_secret};

/// What becomes of a `-D` key that the tool did not read, by how its name begins. The first match counts.
/// `None` accepts it, since it only tunes MapReduce or a client. Any other key is unknown.
const UNREAD: &[(&str, Option<&str>)] = &[
    ("hbase.mapreduce.scan.cache", None),
    ("hbase.mapreduce.scan.batchsize", None),
    ("hbase.mapreduce.scan", Some(SCAN_KEY)),
    ("hbase.mapreduce.tableinput.", None),
    ("hbase.mapreduce.tif.", None),
    ("hbase.mapreduce.input.autobalance", None),
    ("hbase.mapreduce.inputtable.shufflemaps", None),
    ("hbase.mapreduce.log.", None),
    ("hbase.mapreduce.splitsPerRegion", None),
    ("hbase.mapreduce.bulkload.max.hfiles.", None),
    ("hbase.mapreduce.bulkload.assign.sequenceNumbers", None),
    ("hbase.mapreduce.bulkload.by.family", None),
    // The writer of HFiles reads these from the configuration.
    ("hbase.mapreduce.hfileoutputformat.compression", None),
    ("hbase.mapreduce.hfileoutputformat.datablock.encoding", None),
    ("hbase.mapreduce.hfileoutputformat.compaction.exclude", None),
    ("hbase.mapreduce.hfileoutputformat.disk.based.", None),
    ("hbase.mapreduce.", Some(UNKNOWN)),
    ("hbase.mapred.", Some(UNKNOWN)),
    ("hbase.export.scanner.", None),
    ("hbase.export.", Some(UNKNOWN)),
    ("hbase.import.", Some(UNKNOWN)),
    ("import.bulk.hasLargeResult", None),
    ("mapreduce.output.basename", Some("parts are always named part-m-NNNNN; leave it out")),
    ("mapreduce.input.pathFilter.", Some("hferry runs no Java classes; name the files with a glob")),
    ("mapred.input.pathFilter.", Some("hferry runs no Java classes; name the files with a glob")),
    ("mapreduce.", None),
    ("mapred.", None),
    ("yarn.", None),
    ("hbase.", None),
    ("hfile.", None),
    ("zookeeper.", None),
    ("hadoop.", None),
    ("dfs.", None),
    ("fs.", None),
    ("io.", None),
    ("ipc.", None),
    ("putsortreducer.row.threshold", None),
    ("putcombiner.row.threshold", None),
    ("reducer.row.threshold", None),
    ("tmpjars", None),
    ("hdp.version", None),
];
const UNKNOWN: &str = "this tool has no such key, or none with these arguments; check its spelling or leave it out";
const SCAN_KEY: &str = "the stock tool ignores it and reads other cells than it names; use the tool's own arguments, \
                        or hferry's --start-row, --stop-row, --family, --versions, --since and --until";

pub fn definition(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as -DKEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub struct Keys {
    /// With all keys in its configuration.
    pub site: Arc<Site>,
    defined: BTreeMap<String, String>,
    read: RefCell<BTreeSet<String>>,
}

impl Keys {
    pub fn new(site: &Site, files: &[PathBuf], defined: BTreeMap<String, String>) -> Result<Keys> {
        // Every user of the machine can read a command line, and the hint for a resume repeats it.
        if let Some(key) = defined.keys().find(|key| is_secret(key)) {
            return Err(usage!(
                "-D{} is a credential: set it in the environment or in a -conf file",
                key.escape_debug()
            ));
        }
        let site = site.reconfigured(|configuration| {
            files.iter().try_for_each(|file| configuration.load_file(file))?;
            defined.iter().for_each(|(key, value)| configuration.set(key, value));
            Ok(())
        })?;
        Ok(Keys { site: Arc::new(site), defined, read: RefCell::default() })
    }

    /// An empty value counts as none.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        self.read.borrow_mut().insert(key.to_owned());
        // A space may be part of a row key, or a separator.
        let padded = self.defined.get(key).filter(|value| value.trim() != *value);
        padded.map_or_else(|| self.site.configuration.get(key), |value| Ok(Some(value.clone())))
    }

    /// For a key whose absence makes another job, so that a script's unset variable does not.
    pub fn filled(&self, key: &str) -> Result<Option<String>> {
        if self.defined.get(key).is_some_and(|value| value.trim().is_empty()) {
            return Err(usage!("-D{key} has no value: give it one, or leave it out"));
        }
        self.get(key)
    }

    /// The value of the first of a key's names that has one.
    pub fn parse<T>(&self, names: &[&str], parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        let mut first = None;
        for name in names {
            let refuse = |text: &str, error| usage!("cannot use {name}={}: {error:#}", text.escape_debug());
            let value = self.get(name)?.map(|text| parse(&text).map_err(|error| refuse(&text, error)));
            first = first.or(value.transpose()?);
        }
        Ok(first)
    }

    /// Hadoop would take any other word, such as `yes`, for the default.
    pub fn flag(&self, names: &[&str]) -> Result<Option<bool>> {
        self.parse(names, |text| text.trim().to_ascii_lowercase().parse().ok().context("give true or false"))
    }

    /// The keys that begin with a prefix, without it.
    pub fn under(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        self.read.borrow_mut().extend(self.defined.keys().filter(|key| key.starts_with(prefix)).cloned());
        let pairs = self.site.configuration.with_prefix(prefix);
        pairs.map(|pair| pair.map(|(key, value)| (key[prefix.len()..].to_owned(), value))).collect()
    }

    pub fn path(&self, text: &str) -> Result<Location> {
        Location::parse_in_default_fs(text, &self.site)
    }

    pub fn refuse_unread(&self) -> Result<()> {
        let read = self.read.borrow();
        let objection =
            |key: &str| UNREAD.iter().find(|rule| key.starts_with(rule.0)).map_or(Some(UNKNOWN), |rule| rule.1);
        match self.defined.keys().filter(|key| !read.contains(*key)).find_map(|key| Some((key, objection(key)?))) {
            Some((key, objection)) => Err(usage!("cannot honour -D{}: {objection}", key.escape_debug())),
            None => Ok(()),
        }
    }
}
