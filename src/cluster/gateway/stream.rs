//! The byte stream to a gateway. [`open`] is the one place where it is made.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::http::Http;
use crate::config::{Address, Transport};
use crate::runtime::block_on;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// One connection, never made anew: a scanner's id could mean another's scanner on the next. Reading gives the reply.
pub trait Stream: Read + Send {
    fn send(&mut self, request: &[u8]) -> io::Result<()>;

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()>;
}

pub fn open(address: &Address, transport: Transport) -> io::Result<Box<dyn Stream>> {
    let socket = within(CONNECT_TIMEOUT, tokio::net::TcpStream::connect((address.host.as_str(), address.port)))??;
    socket.set_nodelay(true)?;
    let blocking = |socket: tokio::net::TcpStream| {
        let socket = socket.into_std()?;
        socket.set_nonblocking(false).map(|()| socket)
    };
    Ok(match transport {
        Transport::Unframed => Box::new(blocking(socket)?),
        Transport::Framed => Box::new(Framed { socket: blocking(socket)?, unread: 0 }),
        Transport::Http | Transport::Https => {
            Box::new(within(CONNECT_TIMEOUT, Http::start(socket, address, transport == Transport::Https))??)
        }
    })
}

pub fn within<T>(limit: Duration, work: impl Future<Output = T>) -> io::Result<T> {
    Ok(block_on(async { tokio::time::timeout(limit, work).await })?)
}

impl Stream for TcpStream {
    fn send(&mut self, request: &[u8]) -> io::Result<()> {
        self.write_all(request)
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(timeout))?;
        self.set_write_timeout(Some(timeout))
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
        self.socket.write_all(&[&(request.len() as u32).to_be_bytes(), request].concat())
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.socket.set_timeout(timeout)
    }
}
