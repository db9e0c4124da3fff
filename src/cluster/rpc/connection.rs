//! One socket to one service, carrying one call at a time.
//!
//! ```text
//! u32 length | delimited header | delimited message | cell block
//! ```

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use prost::Message;

use super::proto;
use crate::cluster::exception::Exception;
use crate::config::Address;
use crate::model::MAX_CELL_BYTES;
use crate::security::{Stream, Tls, read_claimed};

/// A server drops a late call without a word, so we stop waiting a little after it has.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(1);
/// A reply ends with the cell that takes it past the size asked for.
const MAX_REPLY_BYTES: usize = MAX_CELL_BYTES + (64 << 20);
/// The call id of an error that concerns the whole connection.
const NO_CALL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Client,
    Admin,
    Master,
    ClientMeta,
}

pub struct Call<'a> {
    pub service: Service,
    pub method: &'static str,
    /// An encoded protobuf message.
    pub request: &'a [u8],
    pub cells: &'a [u8],
    pub timeout: Duration,
}

pub struct Reply {
    pub message: Bytes,
    pub cells: Bytes,
}

impl proto::ExceptionResponse {
    pub fn exception(&self, server: &Address) -> Exception {
        Exception::new(server, &self.class, &self.stack_trace).with_flags(self.do_not_retry, self.server_overloaded)
    }
}

pub struct Connection {
    stream: Box<dyn Stream>,
    last_call: u32,
    /// It has no TLS, and nothing has shown yet that the server does without.
    may_lack_tls: bool,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>, may_lack_tls: bool) -> Connection {
        Connection { stream, last_call: 0, may_lack_tls }
    }

    /// After an I/O error the connection must not be used again.
    pub fn call(&mut self, call: &Call) -> io::Result<Result<Reply, proto::ExceptionResponse>> {
        self.last_call = self.last_call % (i32::MAX as u32) + 1;
        self.stream.socket().set_read_timeout(Some(call.timeout + TIMEOUT_MARGIN))?;
        self.stream.socket().set_write_timeout(Some(call.timeout))?;
        let outcome = match self.send(call) {
            Ok(()) => self.receive(),
            // A server that refuses a request says why and hangs up, without reading the rest.
            Err(error) if Connection::is_hang_up(&error) => self.receive(),
            Err(error) => Err(error),
        };
        let may_lack_tls = std::mem::take(&mut self.may_lack_tls);
        outcome.map_err(|error| Connection::explain(error, call.timeout, may_lack_tls))
    }

    pub fn is_hang_up(error: &io::Error) -> bool {
        matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset)
    }

    pub fn explain(error: io::Error, timeout: Duration, may_lack_tls: bool) -> io::Error {
        let hint = format!(" (a server that takes only TLS does that: its configuration sets {})", Tls::ENABLED);
        let hint = if may_lack_tls { &hint } else { "" };
        match error.kind() {
            ErrorKind::WouldBlock => io::Error::other(format!("no reply in {} s", timeout.as_secs())),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                io::Error::other(format!("the connection was closed{hint}"))
            }
            ErrorKind::InvalidData => io::Error::other(format!("{error}{hint}")),
            _ => error,
        }
    }

    fn send(&mut self, call: &Call) -> io::Result<()> {
        let header = proto::RequestHeader {
            call_id: self.last_call,
            method: call.method.into(),
            has_request: true,
            cell_block: (!call.cells.is_empty()).then_some(proto::CellBlockMeta { length: call.cells.len() as u32 }),
            timeout_millis: call.timeout.as_millis().min(i32::MAX as u128) as u32,
        };
        let mut head = header.encode_length_delimited_to_vec();
        prost::encode_length_delimiter(call.request.len(), &mut head)?;
        let length = ((head.len() + call.request.len() + call.cells.len()) as u32).to_be_bytes();
        let mut unsent = &mut [&length, &head[..], call.request, call.cells].map(IoSlice::new)[..];
        while !unsent.is_empty() {
            match self.stream.write_vectored(unsent) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                sent => IoSlice::advance_slices(&mut unsent, sent?),
            }
        }
        self.stream.flush()
    }

    fn receive(&mut self) -> io::Result<Result<Reply, proto::ExceptionResponse>> {
        read_reply(&mut self.stream, self.last_call)
    }
}

pub fn read_reply(input: &mut impl Read, call_id: u32) -> io::Result<Result<Reply, proto::ExceptionResponse>> {
    let garbled = |what: &str| io::Error::new(ErrorKind::InvalidData, format!("the reply is not HBase RPC: {what}"));
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_REPLY_BYTES {
        return Err(garbled(&format!("it claims {length} bytes")));
    }
    let mut frame = Bytes::from(read_claimed(input, length)?);
    let header = proto::ResponseHeader::decode_length_delimited(&mut frame).map_err(|_| garbled("bad header"))?;
    match header.exception {
        Some(exception) if header.call_id.is_none_or(|id| id == call_id || id == NO_CALL) => return Ok(Err(exception)),
        _ if header.call_id != Some(call_id) => return Err(garbled("it answers another call")),
        _ => {}
    }
    let message = prost::decode_length_delimiter(&mut frame).map_err(|_| garbled("no message"))?;
    let cells = header.cell_block.map_or(0, |block| block.length as usize);
    if frame.remaining().checked_sub(cells) != Some(message) {
        return Err(garbled("its lengths do not add up"));
    }
    Ok(Ok(Reply { message: frame.split_to(message), cells: frame }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Call 7, a message of two bytes and a cell block of three.
    const REPLY: &[u8] = b"\0\0\0\x0D\x06\x08\x07\x1A\x02\x08\x03\x02mmccc";

    #[test]
    fn a_reply_is_cut_into_message_and_cells() {
        let reply = read_reply(&mut &REPLY[..], 7).unwrap().ok().unwrap();
        assert_eq!((&reply.message[..], &reply.cells[..]), (&b"mm"[..], &b"ccc"[..]));
    }

    #[test]
    fn a_cut_or_foreign_reply_is_an_error() {
        for length in 0..REPLY.len() {
            assert!(read_reply(&mut &REPLY[..length], 7).is_err());
        }
        assert!(read_reply(&mut &REPLY[..], 8).is_err());
        let error = read_reply(&mut &b"HTTP/1.1 400"[..], 1).err().unwrap();
        assert!(error.to_string().contains("claims 1213486160 bytes"));
    }
}
