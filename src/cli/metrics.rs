//! The result of a run in Prometheus' text format, for node_exporter's textfile collector.

use std::fmt::{Display, Write as _};
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::job::Report;
use crate::model::Tally;
use crate::runtime::now_millis;

const LAST_SUCCESS: &str = "hferry_last_success_timestamp_seconds";

pub struct MetricsFile {
    path: PathBuf,
    began: i64,
}

impl MetricsFile {
    /// Fails before the job does its work, if the file could not be written after it.
    pub fn new(path: &Path) -> Result<MetricsFile> {
        let file = MetricsFile { path: path.to_owned(), began: now_millis() };
        if path.is_dir() {
            return Err(usage!("the --metrics-file {path:?} is a folder: name a file in it, ending in .prom"));
        }
        file.create_beside().map(|_| file)
    }

    fn create_beside(&self) -> Result<NamedTempFile> {
        let create = || NamedTempFile::new_in(std::path::absolute(&self.path)?.with_file_name(""));
        create().with_context(|| format!("cannot write the --metrics-file {:?}", self.path))
    }

    /// Replaces the file in one step, since a collector may be reading it. A failed run keeps the last success's time.
    pub fn write(&self, status: u8, report: Option<&Report>) -> Result<()> {
        let (now, earlier) = (now_millis(), std::fs::read_to_string(&self.path).unwrap_or_default());
        let earlier =
            earlier.lines().find_map(|line| line.strip_prefix(LAST_SUCCESS)?.rsplit(' ').next()?.parse().ok());
        // A resume that finds its export finished has made no new backup.
        let is_new = status == 0 && !report.is_some_and(|report| report.was_done);
        let last_success = if is_new { now / 1000 } else { earlier.unwrap_or(0) };
        let tables = report.map_or(&[][..], |report| &report.tables);
        let total = Tally::sum(tables.iter().filter_map(|table| table.tally.as_ref()));
        let seconds = report.map_or((now - self.began) as f64 / 1000.0, |report| report.elapsed.as_secs_f64());
        let failed = tables.iter().filter(|table| table.error.is_some() || table.tally.is_none()).count();
        let gauges: [(&str, &str, &dyn Display); 9] = [
            ("hferry_exit_status", "Of the last run; 0 means that every selected cell arrived", &status),
            ("hferry_last_run_timestamp_seconds", "When the last run ended", &(now / 1000)),
            (LAST_SUCCESS, "When a run last ended with status 0, or 0 if none has", &last_success),
            ("hferry_duration_seconds", "How long the last run took", &seconds),
            ("hferry_tables", "Tables in the last run", &tables.len()),
            ("hferry_failed_tables", "Those of them that are not done, or that differ", &failed),
            ("hferry_rows", "Rows in the tables that were read to their end", &total.rows),
            ("hferry_cells", "Cells in those rows", &total.cells),
            ("hferry_bytes", "The size of those cells", &total.bytes),
        ];
        // The collector joins all files of its folder, so each needs a label of its own.
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = name.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let mut text = String::new();
        for (metric, help, value) in gauges {
            writeln!(text, "# HELP {metric} {help}\n# TYPE {metric} gauge\n{metric}{{name=\"{name}\"}} {value}")?;
        }
        let mut file = self.create_beside()?;
        let replace = || {
            file.write_all(text.as_bytes())?;
            file.as_file().set_permissions(Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            file.persist(&self.path).map_err(|failure| failure.error)
        };
        replace().map(drop).with_context(|| format!("cannot write the --metrics-file {:?}", self.path))
    }
}
