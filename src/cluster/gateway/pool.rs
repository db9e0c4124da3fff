//! The connections to a cluster's gateways, which take turns.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use thrift::protocol::{TInputProtocol, TType};
use uuid::Uuid;

use super::connection::{Connection, UNKNOWN_METHOD, Wire};
use super::dial::Dialer;
use super::probe::probe;
use crate::cluster::exception::Exception;
use crate::cluster::retry::Setback;
use crate::config::{Address, Gateways, Transport};
use crate::runtime::on_threads;

/// A gateway closes an idle connection after a minute, and over HTTP after half of that.
const MAX_IDLE: Duration = Duration::from_secs(20);
/// For so long a gateway that could not be reached is left to the others.
const REST: Duration = Duration::from_secs(10);

pub struct Pool {
    wanted: Gateways,
    dialer: Dialer,
    gateways: Vec<Mutex<Gateway>>,
    turn: AtomicUsize,
    /// As the first gateway that knew it has told it.
    cluster_id: OnceLock<(Uuid, Address)>,
}

#[derive(Default)]
struct Gateway {
    wire: Option<Wire>,
    idle: Vec<(Instant, Connection)>,
    failed: Option<Instant>,
}

impl Pool {
    pub fn new(wanted: Gateways, dialer: Dialer) -> Pool {
        let gateways = wanted.addresses.iter().map(|_| Mutex::default()).collect();
        Pool { wanted, dialer, gateways, turn: AtomicUsize::new(0), cluster_id: OnceLock::new() }
    }

    /// Probes all gateways at once, and says whether one is framed. It is enough that one of them answers.
    pub fn survey(&self) -> Result<bool> {
        let (next, outcomes) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        on_threads(self.gateways.len(), || {
            let outcome = self.take_from(next.fetch_add(1, Ordering::Relaxed));
            outcomes.lock().push(outcome);
        });
        let (mut is_framed, mut setbacks) = (None, Vec::new());
        for outcome in outcomes.into_inner() {
            match outcome {
                Ok(connection) => {
                    *is_framed.get_or_insert(false) |= connection.wire.0 == Transport::Framed;
                    self.give_back(connection);
                }
                Err(error) if Setback::kind_of(&error).is_some() => setbacks.push(error),
                Err(error) => return Err(error),
            }
        }
        let Some(is_framed) = is_framed else { return Err(setbacks.pop().context("no gateway is named")?) };
        setbacks.iter().for_each(|error| tracing::warn!("{error:#}; using the other gateways"));
        Ok(is_framed)
    }

    /// Known after a survey, unless the gateways are too old to tell it.
    pub fn cluster_id(&self) -> Option<Uuid> {
        self.cluster_id.get().map(|(id, _)| *id)
    }

    /// One attempt.
    pub fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.take()?;
        let outcome = work(&mut connection);
        self.give_back(connection);
        outcome
    }

    pub fn take(&self) -> Result<Connection> {
        let (turn, count) = (self.turn.fetch_add(1, Ordering::Relaxed), self.gateways.len());
        let is_rested = |at: &usize| self.gateways[*at].lock().failed.is_none_or(|failed| failed.elapsed() > REST);
        self.take_from((turn..turn + count).map(|at| at % count).find(is_rested).unwrap_or(turn % count))
    }

    pub fn give_back(&self, mut connection: Connection) {
        let Some(at) = self.wanted.addresses.iter().position(|address| *address == connection.address) else { return };
        let mut gateway = self.gateways[at].lock();
        if connection.has_timed_out() {
            gateway.failed = Some(Instant::now());
        }
        match connection.is_busy() {
            // The others were most likely broken by the same event.
            true => gateway.idle.clear(),
            false => gateway.idle.push((Instant::now(), connection)),
        }
    }

    fn take_from(&self, at: usize) -> Result<Connection> {
        let mut gateway = self.gateways[at].lock();
        gateway.idle.retain(|(since, _)| since.elapsed() < MAX_IDLE);
        if let Some((_, connection)) = gateway.idle.pop() {
            return Ok(connection);
        }
        let (address, wire) = (&self.wanted.addresses[at], gateway.wire);
        drop(gateway);
        let opened = match wire {
            Some(wire) => Connection::open(&self.dialer, address, wire, self.wanted.timeout),
            None => probe(&self.dialer, address, &self.wanted).and_then(|connection| self.check_cluster(connection)),
        };
        // One that was away may come back with other settings.
        let mut gateway = self.gateways[at].lock();
        gateway.wire = opened.as_ref().ok().map(|connection| connection.wire);
        gateway.failed = opened.is_err().then(Instant::now);
        opened
    }

    fn check_cluster(&self, mut connection: Connection) -> Result<Connection> {
        let address = connection.address.clone();
        let id = match connection.call("getClusterId", |_| Ok(()), TType::String, |reply| reply.read_string()) {
            Err(error) if Exception::is(&error, UNKNOWN_METHOD) => return Ok(connection),
            id => id?.parse().with_context(|| format!("{address} gives a cluster id that is no UUID"))?,
        };
        match self.cluster_id.get_or_init(|| (id, address.clone())) {
            (known, _) if *known == id => Ok(connection),
            (known, other) => Err(usage!(
                "{address} is a gateway of cluster {id}, but {other} of cluster {known}: list those of one cluster"
            )),
        }
    }
}
