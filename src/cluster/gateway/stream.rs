//! The byte stream to a gateway. [`open`] is the one place where it is made.

use std::io::{self, Read};
use std::net::TcpStream;
use std::time::Duration;

use super::dial::Dialer;
use super::http::Http;
use crate::config::{Address, Transport};
use crate::runtime::block_on;
use crate::security;
use crate::security::sasl::{Protection, Wrapped, write_frame};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// One connection, never made anew: a scanner's id could mean another's scanner on the next. Reading gives the reply.
pub trait Stream: Read + Send {
    fn send(&mut self, request: &[u8]) -> io::Result<()>;

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()>;
}

pub fn open(dialer: &Dialer, address: &Address, transport: Transport) -> io::Result<Box<dyn Stream>> {
    let (mut socket, ticket) = dialer.dial(address)?;
    Ok(match (transport, ticket) {
        (Transport::Http | Transport::Https, ticket) => {
            Box::new(within(CONNECT_TIMEOUT, Http::start(socket, address, transport == Transport::Https, ticket))??)
        }
        (_, Some(ticket)) => match ticket.log_in(&mut socket)? {
            session if session.protection == Protection::Authentication => Box::new(Framed { socket, unread: 0 }),
            session => Box::new(Wrapped::new(Box::new(socket), session)),
        },
        (Transport::Unframed, None) => Box::new(socket),
        (Transport::Framed, None) => Box::new(Framed { socket, unread: 0 }),
    })
}

pub fn within<T>(limit: Duration, work: impl Future<Output = T>) -> io::Result<T> {
    Ok(block_on(async { tokio::time::timeout(limit, work).await })?)
}

impl<S: security::Stream> Stream for S {
    fn send(&mut self, request: &[u8]) -> io::Result<()> {
        self.write_all(request).and_then(|()| self.flush())
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.socket().set_read_timeout(Some(timeout))?;
        self.socket().set_write_timeout(Some(timeout))
    }
}

/// Each message follows its length. A frame is passed on as it arrives, so its length allocates nothing.
struct Framed {
    socket: TcpStream,
    unread: u64,
}

impl Read for Framed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread == 0 {
            let mut length = [0; 4];
            self.socket.read_exact(&mut length)?;
            let length = u64::try_from(i32::from_be_bytes(length));
            self.unread = length.map_err(|_| io::Error::other("a frame has a negative length"))?;
        }
        let read = (&self.socket).take(self.unread).read(buffer)?;
        self.unread -= read as u64;
        Ok(read)
    }
}

impl Stream for Framed {
    fn send(&mut self, request: &[u8]) -> io::Result<()> {
        write_frame(&mut self.socket, request)
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.socket.set_timeout(timeout)
    }
}
