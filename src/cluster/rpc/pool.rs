//! The connections to all servers, and the cap on calls in flight to each.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use prost::Message;

use super::connection::{Call, Connection, Reply, Service};
use super::dial::Dialer;
use crate::cluster::retry::{Setback, SetbackKind, broken, unreachable};
use crate::config::Address;

/// How many calls in a row must succeed before a server that was busy gets one more at a time.
const RECOVERY_CALLS: usize = 32;
/// A shorter round trip is that of one data centre, and may be mostly the server's own time.
const FAR: Duration = Duration::from_millis(5);
/// By how much a long way to the server can multiply its cap.
const MAX_STRETCH: f64 = 4.0;

pub struct Pool {
    dialer: Dialer,
    calls_per_server: usize,
    pub timeout: Duration,
    servers: Mutex<HashMap<Address, Arc<Server>>>,
    /// The time of the quickest call so far, which is little more than that of the way to the cluster and back.
    round_trip: Mutex<Duration>,
}

#[derive(Default)]
struct Server {
    state: Mutex<ServerState>,
    call_ended: Condvar,
}

#[derive(Default)]
struct ServerState {
    idle: Vec<(Service, Connection)>,
    in_flight: usize,
    /// By how much the cap is lowered because the server was busy.
    held_back: usize,
    successes: usize,
    /// A running mean of the time that a call takes, and the round trip's share of it.
    usual: Duration,
    under_way: f64,
}

impl Pool {
    pub fn new(dialer: Dialer, calls_per_server: usize, timeout: Duration) -> Pool {
        Pool {
            dialer,
            calls_per_server: calls_per_server.max(1),
            timeout,
            servers: Mutex::default(),
            round_trip: Mutex::new(Duration::MAX),
        }
    }

    /// One attempt at a call without cells.
    pub fn ask<R: Message + Default>(
        &self,
        server: &Address,
        service: Service,
        method: &'static str,
        request: &impl Message,
    ) -> Result<R> {
        let request = &request.encode_to_vec();
        Ok(self.call(server, &Call { service, method, request, cells: &[], timeout: self.timeout })?.0)
    }

    /// One attempt. Returns the reply's message and its cell block.
    pub fn call<R: Message + Default>(&self, address: &Address, call: &Call) -> Result<(R, Bytes)> {
        let server = self.server(address);
        let mut state = server.state.lock();
        server.call_ended.wait_while(&mut state, |state| state.in_flight >= state.cap(self.calls_per_server));
        state.in_flight += 1;
        let idle = state.idle.iter().rposition(|(service, _)| *service == call.service);
        let idle = idle.map(|at| state.idle.remove(at).1);
        drop(state);

        let began = Instant::now();
        let outcome = self.exchange(address, idle, call);
        let took = began.elapsed();

        let mut state = server.state.lock();
        state.in_flight -= 1;
        server.call_ended.notify_all();
        let (connection, reply) = outcome.inspect_err(|error| match Setback::kind_of(error) {
            // The others were most likely broken by the same event.
            Some(SetbackKind::Unreachable) => state.idle.clear(),
            Some(SetbackKind::Busy { .. }) => state.hold_back(self.calls_per_server),
            _ => {}
        })?;
        state.idle.push((call.service, connection));
        let mut round_trip = self.round_trip.lock();
        *round_trip = took.min(*round_trip);
        state.succeeded(took, *round_trip);
        drop(round_trip);
        drop(state);
        let garbled = |error| unreachable(address, format!("the reply to {} is garbled: {error}", call.method));
        Ok((R::decode(reply.message).map_err(garbled)?, reply.cells))
    }

    /// A connection is kept only after a success, because some exceptions make the server hang up.
    fn exchange(&self, address: &Address, idle: Option<Connection>, call: &Call) -> Result<(Connection, Reply)> {
        let broken = |error| broken(address, error);
        let mut connection = idle.map_or_else(|| self.dialer.dial(address, call.service), Ok).map_err(broken)?;
        match connection.call(call).map_err(broken)? {
            Ok(reply) => Ok((connection, reply)),
            Err(response) => Err(response.exception(address).into_error()),
        }
    }

    pub fn is_far(&self) -> bool {
        (FAR..Duration::MAX).contains(&*self.round_trip.lock())
    }

    /// For a server that reported being busy inside a reply.
    pub fn hold_back(&self, address: &Address) {
        self.server(address).state.lock().hold_back(self.calls_per_server);
    }

    fn server(&self, address: &Address) -> Arc<Server> {
        self.servers.lock().entry(address.clone()).or_default().clone()
    }
}

impl ServerState {
    /// The cap is on calls at the server. Those that are on their way there or back come on top.
    fn cap(&self, calls: usize) -> usize {
        ((calls - self.held_back) as f64 * (1.0 - self.under_way).recip().min(MAX_STRETCH)) as usize
    }

    /// Halves the cap.
    fn hold_back(&mut self, cap: usize) {
        self.held_back += (cap - self.held_back) / 2;
        self.successes = 0;
    }

    fn succeeded(&mut self, took: Duration, round_trip: Duration) {
        self.usual = (self.usual * 7 + took) / 8;
        self.under_way = if round_trip < FAR { 0.0 } else { round_trip.div_duration_f64(self.usual.max(round_trip)) };
        self.successes = (self.successes + 1) % RECOVERY_CALLS;
        if self.successes == 0 {
            self.held_back = self.held_back.saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_time_on_the_way_raises_the_cap() {
        let cap = |took, round_trip| {
            let mut state = ServerState::default();
            (0..200).for_each(|_| state.succeeded(Duration::from_millis(took), Duration::from_millis(round_trip)));
            state.cap(4)
        };
        assert_eq!([cap(1, 1), cap(900, 20), cap(39, 20), cap(20, 20)], [4, 4, 8, 16]);
    }
}
