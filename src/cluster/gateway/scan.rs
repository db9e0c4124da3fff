//! A scanner in a gateway. It keeps to one connection, and no call on it is ever sent twice.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use thrift::protocol::TType;

use super::Client;
use super::connection::{Connection, INTERNAL};
use crate::cluster::exception::Exception;
use crate::cluster::retry::{Setback, SetbackKind};
use crate::cluster::{Page, RegionScan, Scan};
use crate::model::{BATCH_BYTES, BatchBuilder, Key, KeyRange, MAX_ROW_BYTES, TableName};
use crate::runtime::spawn;

/// A gateway cuts rows into results of this many cells. It has no limit in bytes, and a cell may have 10 MiB.
pub const CELLS_PER_RESULT: usize = 16;
/// The number of results in a reply starts low, and then follows their size.
const FIRST_RESULTS: usize = 8;
const MAX_RESULTS: usize = 1000;
/// It also follows their pace, since Thrift2 lets a scanner expire after a minute even while a call is reading it.
const REPLY_WAIT: Duration = Duration::from_secs(10);
/// Reading from a scanner does not keep Thrift1's own connection to the cluster open, but opening one does.
const MAX_AGE: Duration = Duration::from_secs(240);

/// A scanner that a service has opened.
pub struct Scanner {
    pub id: i32,
    /// The names of the calls that take the id.
    pub fetch: &'static str,
    pub close: &'static str,
    pub results: Box<dyn Results>,
}

pub trait Results: Send {
    /// Reads one result of a reply: sets its row, adds the cells that are wanted, and returns how many it had.
    fn read(&mut self, connection: &mut Connection, row: &mut Key, cells: &mut BatchBuilder) -> Result<usize>;
}

pub struct GatewayScan {
    client: Client,
    table: TableName,
    range: KeyRange,
    /// Until the scanner is closed or has failed.
    connection: Option<Connection>,
    scanner: Scanner,
    opened: Instant,
    /// How many results were last asked for, how many of the reply are unread, and the bytes of the others.
    asked: usize,
    unread: usize,
    reply_bytes: usize,
    reply_wait: Duration,
    /// Of the last result. The row is empty before the first.
    row: Key,
    row_may_go_on: bool,
}

impl GatewayScan {
    pub fn open(client: Client, table: &TableName, scan: &Scan, reversed: bool) -> Result<GatewayScan> {
        let range = scan.range.clone();
        let scan = Scan { range: KeyRange::new(as_bound(&range.start), as_bound(&range.end)), ..scan.clone() };
        let mut connection = client.pool.take()?;
        let scanner = match client.service.open_scanner(&client, &mut connection, table, &scan, reversed) {
            Ok(scanner) => scanner,
            Err(error) => {
                client.pool.give_back(connection);
                return Err(error);
            }
        };
        Ok(GatewayScan {
            client,
            table: table.clone(),
            range,
            connection: Some(connection),
            scanner,
            opened: Instant::now(),
            asked: 0,
            unread: 0,
            reply_bytes: 0,
            reply_wait: Duration::ZERO,
            row: Key::default(),
            row_may_go_on: false,
        })
    }

    pub fn first_row(mut self) -> Result<Option<Key>> {
        let connection = self.connection.as_mut().context("the scanner is closed")?;
        if fetch(connection, &self.scanner, 1)? == 1 {
            self.scanner.results.read(connection, &mut self.row, &mut BatchBuilder::default())?;
        }
        connection.end().map(|()| Some(self.row.clone()).filter(|row| !row.is_empty()))
    }

    /// A reply that turns out large is handed on in several pages while it arrives.
    fn read_page(&mut self, connection: &mut Connection) -> Result<Page> {
        if self.unread == 0 {
            self.asked = results_to_ask(self.asked, self.reply_bytes, self.reply_wait);
            let started = Instant::now();
            self.unread = fetch(connection, &self.scanner, self.asked)?;
            (self.reply_bytes, self.reply_wait) = (0, started.elapsed());
        }
        let is_exhausted = self.unread == 0;
        let (mut cells, mut row) = (BatchBuilder::default(), Key::default());
        while self.unread > 0 && cells.len() < 2 * BATCH_BYTES {
            connection.renew_allowance();
            self.row_may_go_on = self.scanner.results.read(connection, &mut row, &mut cells)? >= CELLS_PER_RESULT;
            // Whichever scan these rows were meant for has lost them, so trying again would not do.
            if (row < self.row || !self.range.contains(&row)) && !self.table.is_meta() {
                bail!(
                    "{} sent the row {row:?} out of turn, as when a load balancer passes one connection's calls to \
                     several gateways: list the gateways themselves, and run the job anew",
                    connection.address
                );
            }
            std::mem::swap(&mut self.row, &mut row);
            self.unread -= 1;
        }
        self.reply_bytes += cells.len();
        if self.unread == 0 {
            connection.end()?;
        }
        if is_exhausted && !self.is_read_again() {
            self.confirm_end(connection)?;
        }
        let is_due = self.unread == 0 && !self.row_may_go_on && self.opened.elapsed() > MAX_AGE;
        Ok(Page { cells: cells.finish(), region_end: (is_exhausted || is_due).then(|| self.rest()) })
    }

    /// Where a fresh scanner is to go on. One that was closed in the gateway during a call reports a normal end.
    fn rest(&self) -> Key {
        match &self.row {
            row if row.is_empty() => self.range.end.clone(),
            row if self.row_may_go_on && *row != self.range.start => row.clone(),
            row => as_bound(&row.successor()),
        }
    }

    /// Whether that fresh scanner meets all that this one may have missed.
    fn is_read_again(&self) -> bool {
        !(self.row.is_empty() || self.row_may_go_on && self.row == self.range.start)
    }

    /// A gateway forgets a scanner before it closes it, so only one that has really ended answers once more.
    fn confirm_end(&self, connection: &mut Connection) -> Result<()> {
        match fetch(connection, &self.scanner, 1)? {
            0 => connection.end(),
            _ => Err(Setback::error(SetbackKind::Unexplained, "a scanner went on after its end".to_owned())),
        }
    }
}

/// HBase's client takes no bound that is longer than a row. This one has the same rows on either side of it.
fn as_bound(key: &Key) -> Key {
    if key.len() > MAX_ROW_BYTES { KeyRange::with_prefix(&key[..MAX_ROW_BYTES]).end } else { key.clone() }
}

/// Given how many were last asked for, and that reply's bytes and wait.
fn results_to_ask(asked: usize, bytes: usize, wait: Duration) -> usize {
    if asked == 0 {
        return FIRST_RESULTS;
    }
    let fitting = asked * BATCH_BYTES / bytes.max(1);
    let timely = asked * REPLY_WAIT.as_millis() as usize / wait.as_millis().max(1) as usize;
    fitting.min(timely).clamp(1, MAX_RESULTS.min(asked * 8))
}

/// Returns how many results follow.
fn fetch(connection: &mut Connection, scanner: &Scanner, results: usize) -> Result<usize> {
    match connection.begin(scanner.fetch, |call| call.i32(1, scanner.id).and(call.i32(2, results as i32)), TType::List)
    {
        Ok(()) => connection.read(|replies| replies.list_size(TType::Struct)),
        // ClientScanner fails like this when it expires, and is closed, during the call.
        Err(error) if Exception::is(&error, INTERNAL) => {
            Err(Setback::error(SetbackKind::Unexplained, error.to_string()))
        }
        Err(error) => Err(error),
    }
}

impl RegionScan for GatewayScan {
    fn next_page(&mut self) -> Result<Page> {
        let mut connection = self.connection.take().context("the scanner is closed")?;
        let page = self.read_page(&mut connection);
        match &page {
            Ok(Page { region_end: None, .. }) => self.connection = Some(connection),
            _ => close(&self.client, connection, self.scanner.close, self.scanner.id),
        }
        page
    }
}

/// If this fails, the gateway lets the scanner expire.
fn close(client: &Client, mut connection: Connection, method: &str, id: i32) {
    if !connection.is_busy() {
        let _ = connection.command(method, |call| call.i32(1, id));
    }
    client.pool.give_back(connection);
}

impl Drop for GatewayScan {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            let (client, Scanner { close: method, id, .. }) = (self.client.clone(), &self.scanner);
            let (method, id) = (*method, *id);
            drop(spawn(move || close(&client, connection, method, id)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_results_are_asked_for_after_a_large_or_slow_reply() {
        assert_eq!(results_to_ask(0, 0, Duration::ZERO), FIRST_RESULTS);
        assert_eq!(results_to_ask(500, 1000, Duration::ZERO), MAX_RESULTS);
        assert_eq!(results_to_ask(500, 5 * BATCH_BYTES, Duration::ZERO), 100);
        assert_eq!(results_to_ask(500, 1000, 5 * REPLY_WAIT), 100);
        assert_eq!(results_to_ask(1, 1000, 5 * REPLY_WAIT), 1);
    }
}
