//! Finds out how a gateway speaks, and of which kind it is.

use std::time::Duration;

use anyhow::Result;
use thrift::protocol::{TInputProtocol, TType};

use super::connection::{Connection, UNKNOWN_METHOD, Wire};
use super::dial::Dialer;
use crate::cluster::exception::Exception;
use crate::cluster::retry::{Setback, SetbackKind, unreachable};
use crate::config::{Address, GatewayKind, Gateways, Protocol, Transport};

const PROBE_TIMEOUT: Duration = Duration::from_secs(8);

/// In this order a gateway hangs up on each one before its own. An unframed one would take the start of any later
/// one for a length, and allocate that much or wait for it.
const WIRES: [Wire; 6] = [
    Wire(Transport::Unframed, Protocol::Binary),
    Wire(Transport::Unframed, Protocol::Compact),
    Wire(Transport::Framed, Protocol::Binary),
    Wire(Transport::Framed, Protocol::Compact),
    Wire(Transport::Http, Protocol::Binary),
    Wire(Transport::Https, Protocol::Binary),
];

/// A connection on which a gateway of the wanted kind has answered.
pub fn probe(dialer: &Dialer, address: &Address, wanted: &Gateways) -> Result<Connection> {
    // A probe of other transports would go without the protection that was asked for.
    let mut transport = wanted.transport.or(dialer.has_kerberos().then_some(Transport::Unframed));
    let mut failures = Vec::new();
    for wire in WIRES {
        if transport.is_some_and(|it| it != wire.0) || wanted.protocol.is_some_and(|it| it != wire.1) {
            continue;
        }
        let (error, is_silent) = match Connection::open(dialer, address, wire, PROBE_TIMEOUT.min(wanted.timeout)) {
            Ok(mut connection) => match kind(&mut connection, wanted.timeout) {
                Ok(kind) => return check_kind(address, kind, wanted.kind).map(|()| connection),
                Err(error) => {
                    transport = transport.or(connection.transport_heard());
                    (error, connection.has_timed_out())
                }
            },
            Err(error) if failures.is_empty() => return Err(error),
            Err(error) => (error, false),
        };
        if Setback::kind_of(&error) == Some(SetbackKind::Refused) {
            return Err(error);
        }
        let cause = error.to_string().replace(&unreachable(address, "").to_string(), "");
        failures.push(format!("{:?} {:?}: {cause}", wire.0, wire.1));
        if is_silent {
            break;
        }
    }
    let hint = if dialer.has_kerberos() { "" } else { ", or it wants Kerberos and so ?principal=NAME" };
    Err(unreachable(address, format!("it does not answer as a Thrift gateway ({}){hint}", failures.join("; "))))
}

fn kind(connection: &mut Connection, timeout: Duration) -> Result<Option<GatewayKind>> {
    let kinds = [(GatewayKind::Thrift1, "getTableRegions"), (GatewayKind::Thrift2, "getAllRegionLocations")];
    let told = connection.call("getThriftServerType", |_| Ok(()), TType::I32, |reply| reply.read_i32());
    match told {
        Err(error) if !Exception::is(&error, UNKNOWN_METHOD) => return Err(error),
        _ => connection.set_timeout(timeout)?,
    }
    // An older gateway shows its kind by the calls that it has.
    for (kind, method) in kinds {
        let is_of_kind = match &told {
            Ok(number) => *number == kind as i32,
            Err(_) => match connection.command(method, |call| call.bytes(1, b"hbase:meta")) {
                Err(error) if Setback::kind_of(&error).is_some() => return Err(error),
                outcome => !outcome.is_err_and(|error| Exception::is(&error, UNKNOWN_METHOD)),
            },
        };
        if is_of_kind {
            return Ok(Some(kind));
        }
    }
    Ok(None)
}

fn check_kind(address: &Address, found: Option<GatewayKind>, wanted: GatewayKind) -> Result<()> {
    match found {
        Some(kind) if kind == wanted => Ok(()),
        Some(kind) => Err(usage!("{address} is a {kind:?} gateway, not {wanted:?}: write {}://", kind.scheme())),
        None => Err(usage!("{address} is a Thrift server, but not one of HBase's gateways: check the port")),
    }
}
