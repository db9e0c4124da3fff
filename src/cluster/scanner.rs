//! Scans a key range through any number of regions and failures, giving each cell once.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::retry::Attempts;
use super::{Cluster, RegionScan, Scan};
use crate::model::{Batch, Batches, OwnedCellKey, TableName};

pub fn scan(cluster: Arc<dyn Cluster>, table: TableName, scan: Scan) -> Batches {
    let attempts = cluster.patience().attempts();
    let finished = scan.range.is_empty() || scan.time.is_empty();
    Box::new(Scanner { cluster, table, scan, attempts, open: None, delivered: None, catching_up: false, finished })
}

struct Scanner {
    cluster: Arc<dyn Cluster>,
    table: TableName,
    /// Its range starts at the first row that may not have been delivered whole.
    scan: Scan,
    attempts: Attempts,
    open: Option<Box<dyn RegionScan>>,
    delivered: Option<OwnedCellKey>,
    /// A scanner can only be opened at a row, so after reopening, that row's first cells come again.
    catching_up: bool,
    finished: bool,
}

impl Scanner {
    fn attempt(&mut self) -> Result<Batch> {
        self.cluster.patience().stop().check()?;
        let mut open = match self.open.take() {
            Some(open) => open,
            None => {
                self.catching_up = true;
                self.cluster.clone().open_scan(&self.table, &self.scan)?
            }
        };
        let page = open.next_page()?;
        let (mut cells, mut repeated) = (page.cells, Batch::default());
        if let Some(last) = self.delivered.as_ref().filter(|_| self.catching_up).map(OwnedCellKey::get) {
            repeated = cells.split_while(|cell| cell.row() == last.row() && cell.key() <= last);
            self.catching_up = cells.is_empty();
        }
        if repeated.is_empty() || !cells.is_empty() {
            self.attempts.progressed();
        }
        if let Some(last) = cells.iter().last() {
            self.scan.range.start.set(last.row());
            self.delivered = Some(last.key().to_owned());
        }
        match page.region_end {
            None => self.open = Some(open),
            Some(end) if end.is_empty() || !self.scan.range.ends_after(&end) => self.finished = true,
            Some(end) => self.scan.range.start = end,
        }
        Ok(cells)
    }

    fn next_cells(&mut self) -> Result<Batch> {
        loop {
            match self.attempt() {
                Ok(cells) => return Ok(cells),
                Err(error) => self.attempts.failed(error)?,
            }
        }
    }
}

impl Iterator for Scanner {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        (!self.finished).then(|| {
            let cells = self.next_cells();
            self.finished |= cells.is_err();
            cells.with_context(|| format!("cannot scan {}", self.table))
        })
    }
}
