//! Kerberos, SASL and TLS, as layers over a socket.

mod gssapi;
mod kerberos;
mod keystore;
pub mod sasl;
mod tls;

use std::io::{self, Read, Write};
use std::net::TcpStream;

pub use gssapi::exit_at_once;
pub use kerberos::{Login, ServerPrincipal};
pub use tls::Tls;

/// A connection with whatever protects it. What is written may wait for a flush.
pub trait Stream: Read + Write + Send {
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

/// Reads as many bytes as a peer has announced, and allocates little on its word alone.
pub fn read_claimed(input: &mut dyn Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(16 << 20));
    match input.take(length as u64).read_to_end(&mut bytes)? == length {
        true => Ok(bytes),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// One side did not accept the other. It travels inside an I/O error, and its text has the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

impl Refusal {
    pub fn error(text: impl Into<String>) -> io::Error {
        io::Error::other(Refusal(text.into()))
    }

    pub fn of_ticket(server: &str, complaint: impl std::fmt::Display) -> io::Error {
        Refusal::error(format!(
            "it refused our ticket for {server} ({complaint}): check that this is the server's principal, that its \
             keytab is current, and that the clocks agree"
        ))
    }

    pub fn is(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|inner| inner.is::<Refusal>())
    }
}
