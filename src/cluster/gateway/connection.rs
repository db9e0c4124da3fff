//! Calls on one connection to a gateway, and what their failures ask of a client.

use std::io::{self, ErrorKind, Read};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use hbase_thrift::hbase::IOError;
use regex::Regex;
use thrift::ApplicationErrorKind;
use thrift::protocol::{TInputProtocol, TMessageIdentifier, TMessageType, TType};

use super::dial::Dialer;
use super::reader::{Reader, garbled};
use super::stream::{self, Stream};
use super::writer::Writer;
use crate::cluster::exception::Exception;
use crate::cluster::retry::{Setback, SetbackKind, broken, unreachable};
use crate::config::{Address, Protocol, Transport};

/// The class of the exception for a call that the gateway does not have.
pub const UNKNOWN_METHOD: &str = "UnknownMethod";
/// The class for an unchecked exception in the gateway, of which only its log tells more.
pub const INTERNAL: &str = "TApplication";

pub type Replies = Reader<Timed>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire(pub Transport, pub Protocol);

pub struct Connection {
    pub address: Address,
    pub wire: Wire,
    replies: Replies,
    request: Vec<u8>,
    sequence: i32,
    /// From a request until its reply has been read to the end. If that never happens, the connection is spoilt.
    is_busy: bool,
}

/// A stream whose errors say what happened, since the `thrift` crate keeps only their text.
pub struct Timed {
    stream: Box<dyn Stream>,
    timeout: Duration,
    has_timed_out: bool,
    first_byte: Option<u8>,
}

impl Timed {
    fn explain(&mut self, error: io::Error) -> io::Error {
        self.has_timed_out = matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
        match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("the connection was closed"),
            _ if self.has_timed_out => io::Error::other(format!("no reply in {} s", self.timeout.as_secs())),
            _ => error,
        }
    }
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stream.read(buffer) {
            Ok(0) => Err(self.explain(ErrorKind::UnexpectedEof.into())),
            Ok(read) => {
                self.first_byte.get_or_insert(buffer[0]);
                Ok(read)
            }
            // A process that is stopped and continued gets this, and a `BufReader` passes it on.
            Err(error) if error.kind() == ErrorKind::Interrupted => self.read(buffer),
            Err(error) => Err(self.explain(error)),
        }
    }
}

impl Connection {
    pub fn open(dialer: &Dialer, address: &Address, wire: Wire, timeout: Duration) -> Result<Connection> {
        let stream = stream::open(dialer, address, wire.0).map_err(|error| broken(address, error))?;
        let replies = Reader::new(Timed { stream, timeout, has_timed_out: false, first_byte: None }, wire.1);
        let address = address.clone();
        let mut connection = Connection { address, wire, replies, request: Vec::new(), sequence: 0, is_busy: false };
        connection.set_timeout(timeout).map(|()| connection)
    }

    pub fn set_timeout(&mut self, timeout: Duration) -> Result<()> {
        self.read(|replies| {
            replies.stream().timeout = timeout;
            Ok(replies.stream().stream.set_timeout(timeout)?)
        })
    }

    /// For a reply that is not held whole.
    pub fn renew_allowance(&mut self) {
        self.replies.renew_allowance();
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub fn has_timed_out(&mut self) -> bool {
        self.replies.stream().has_timed_out
    }

    /// The transport that an answer to a probe gave away, by being a TLS alert or an HTTP status line.
    pub fn transport_heard(&mut self) -> Option<Transport> {
        match self.replies.stream().first_byte? {
            0x15 => Some(Transport::Https),
            b'H' => Some(Transport::Http),
            _ => None,
        }
    }

    /// A call whose result is of the given type.
    pub fn call<T>(
        &mut self,
        method: &str,
        arguments: impl FnOnce(&mut Writer) -> thrift::Result<()>,
        kind: TType,
        result: impl FnOnce(&mut Replies) -> thrift::Result<T>,
    ) -> Result<T> {
        self.begin(method, arguments, kind)?;
        let result = self.read(result)?;
        self.end().map(|()| result)
    }

    /// A call without a result, or with one that says nothing.
    pub fn command(&mut self, method: &str, arguments: impl FnOnce(&mut Writer) -> thrift::Result<()>) -> Result<()> {
        self.send(method, arguments)?;
        match self.receive(method)? {
            Some(kind) => self.read(|replies| replies.skip(kind)).and_then(|()| self.end()),
            None => self.end_message(),
        }
    }

    /// Makes a call and goes to its result, which is then to be [read](Self::read) and [ended](Self::end).
    pub fn begin(
        &mut self,
        method: &str,
        arguments: impl FnOnce(&mut Writer) -> thrift::Result<()>,
        kind: TType,
    ) -> Result<()> {
        self.send(method, arguments)?;
        let found = self.receive(method)?;
        self.read(|_| if found == Some(kind) { Ok(()) } else { Err(garbled(format!("{method} has no result"))) })
    }

    pub fn read<T>(&mut self, part: impl FnOnce(&mut Replies) -> thrift::Result<T>) -> Result<T> {
        part(&mut self.replies).map_err(|error| match error {
            thrift::Error::Transport(error) => unreachable(&self.address, error.message),
            thrift::Error::Protocol(error) => {
                unreachable(&self.address, format!("a reply is garbled: {}", error.message))
            }
            error => unreachable(&self.address, error),
        })
    }

    pub fn end(&mut self) -> Result<()> {
        self.read(|replies| replies.field()?.map_or(Ok(()), |_| Err(garbled("it has a second result"))))?;
        self.end_message()
    }

    fn end_message(&mut self) -> Result<()> {
        self.read(|replies| replies.read_struct_end().and_then(|()| replies.read_message_end()))?;
        self.is_busy = false;
        Ok(())
    }

    fn send(&mut self, method: &str, arguments: impl FnOnce(&mut Writer) -> thrift::Result<()>) -> Result<()> {
        (self.is_busy, self.sequence) = (true, self.sequence % i32::MAX + 1);
        self.request.clear();
        let mut writer = Writer::new(&mut self.request, self.wire.1);
        writer.out.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, self.sequence))?;
        writer.fields(arguments)?;
        drop(writer);
        let timed = self.replies.stream();
        timed.stream.send(&self.request).map_err(|error| broken(&self.address, timed.explain(error)))
    }

    /// The type of the result, if there is one.
    fn receive(&mut self, method: &str) -> Result<Option<TType>> {
        let sequence = self.sequence;
        let kind = self.read(|replies| match replies.read_message_begin()? {
            head if head.name == method && head.sequence_number == sequence => Ok(head.message_type),
            _ => Err(garbled("it answers another call")),
        })?;
        if kind != TMessageType::Reply {
            return Err(self.application_exception(method)?.into());
        }
        match self.read(|replies| replies.read_struct_begin().and_then(|_| replies.field()))? {
            None => Ok(None),
            Some((0, kind)) => Ok(Some(kind)),
            // Every exception of both services has this one's fields, or the first of them.
            Some(_) => {
                let exception = self.read(|replies| IOError::read_from_in_protocol(replies))?;
                self.end()?;
                Err(judge(&self.address, exception))
            }
        }
    }

    fn application_exception(&mut self, method: &str) -> Result<Exception> {
        let cause = self.read(|replies| replies.one_field((2, TType::I32), |replies| replies.read_i32()))?;
        self.read(|replies| replies.read_message_end())?;
        self.is_busy = false;
        let (class, text) = match cause == ApplicationErrorKind::UnknownMethod as i32 {
            true => (UNKNOWN_METHOD, format!("it has no call {method}, so it is too old: use another way to HBase")),
            false => (INTERNAL, format!("{method} failed in the gateway, whose log has the cause")),
        };
        Ok(Exception::new(&self.address, class, text.as_bytes()))
    }
}

/// A gateway's errors are text. Where that names HBase's exception, it is judged as it would be over native RPC.
fn judge(gateway: &Address, error: IOError) -> anyhow::Error {
    static CLASS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.$]+Exception\b").expect("it is valid"));
    let text = error.message.unwrap_or_default();
    let first_line = text.lines().next().unwrap_or_default();
    if ["scanner ID is invalid", "Invalid scanner Id"].contains(&first_line) {
        let remedy = "if that goes on, raise hbase.client.scanner.timeout.period there, or use native RPC";
        return Setback::error(SetbackKind::Again, format!("{gateway} has let the scanner expire ({remedy})"));
    }
    let mut classes = CLASS.find_iter(first_line).map(|class| class.as_str());
    let class = classes.find(|class| !class.contains("RetriesExhausted")).unwrap_or("IO");
    let exception = Exception::new(gateway, class, text.as_bytes());
    match exception.setback() {
        Some(SetbackKind::Unexplained) if error.can_retry == Some(false) => exception.into(),
        _ => exception.into_error(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails in each of these ways, from the last to the first, and then gives a byte.
    struct Failing(Vec<ErrorKind>);

    impl Read for Failing {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.pop().map_or_else(|| [7].as_slice().read(buffer), |kind| Err(kind.into()))
        }
    }

    impl Stream for Failing {
        fn send(&mut self, _: &[u8]) -> io::Result<()> {
            Ok(())
        }

        fn set_timeout(&mut self, _: Duration) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_read_goes_on_after_an_interruption_but_not_after_a_timeout() {
        let stream = Box::new(Failing(vec![ErrorKind::Interrupted, ErrorKind::WouldBlock, ErrorKind::Interrupted]));
        let mut timed = Timed { stream, timeout: Duration::from_secs(3), has_timed_out: false, first_byte: None };
        let mut buffer = [0];
        assert_eq!(timed.read(&mut buffer).unwrap_err().to_string(), "no reply in 3 s");
        assert!(timed.has_timed_out);
        assert_eq!((timed.read(&mut buffer).unwrap(), buffer), (1, [7]));
    }
}
