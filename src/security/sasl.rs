//! SASL's GSSAPI mechanism (RFC 4752): the login, and the layer that signs or encrypts all that follows.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use anyhow::Result;

use super::gssapi::{Context, Token};
use super::kerberos::refusal;
use super::{Login, Refusal, Stream, read_claimed};
use crate::config::Configuration;
use crate::model::MAX_CELL_BYTES;

/// A server wraps a whole reply at once, and a reply can hold the largest cell.
const MAX_FRAME_BYTES: usize = MAX_CELL_BYTES + (65 << 20);

/// Weakest first, each with its bit in the negotiation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    Authentication = 1,
    Integrity = 2,
    Privacy = 4,
}

const LEVELS: [(Protection, &str, &str); 3] = [
    (Protection::Authentication, "authentication", "auth"),
    (Protection::Integrity, "integrity", "auth-int"),
    (Protection::Privacy, "privacy", "auth-conf"),
];

/// The levels that a setting lists, in order of preference.
#[derive(Clone, PartialEq, Eq)]
pub struct Accepted {
    key: &'static str,
    levels: Vec<Protection>,
}

impl Accepted {
    pub fn configured(configuration: &Configuration, key: &'static str) -> Result<Accepted> {
        let level = |word: &str| {
            let word = word.trim().to_ascii_lowercase();
            let found = LEVELS.iter().find(|(_, name, short)| word == *name || word == *short);
            found
                .map(|level| level.0)
                .ok_or_else(|| usage!("{key} has {word:?}: use authentication, integrity or privacy"))
        };
        let list = configuration.get(key)?.unwrap_or("authentication".into());
        Ok(Accepted { key, levels: list.split(',').map(level).collect::<Result<_>>()? })
    }

    pub fn only(level: Protection, key: &'static str) -> Accepted {
        Accepted { key, levels: vec![level] }
    }

    /// Fails unless a challenge of DIGEST-MD5 (RFC 2831) lists a level that is strong enough.
    pub fn check_digest_offer(&self, challenge: &str) -> io::Result<()> {
        let list = challenge.split_once("qop=\"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or("auth");
        let offered = LEVELS.iter().filter(|(.., short)| list.split(',').any(|word| word.trim() == *short));
        self.choose(offered.map(|level| level.0 as u8).sum()).map(drop)
    }

    pub fn allows(&self, level: Protection) -> bool {
        self.choose(level as u8).is_ok()
    }

    /// The first listed level that the server offers, or else a stronger one. Never a weaker one.
    fn choose(&self, offer: u8) -> io::Result<Protection> {
        let is_offered = |level: &Protection| offer & *level as u8 != 0;
        let stronger = LEVELS.iter().map(|level| level.0).filter(|level| self.levels.iter().any(|own| own < level));
        self.levels.iter().copied().chain(stronger).find(is_offered).ok_or_else(|| {
            let offered: Vec<_> = LEVELS.iter().filter(|level| is_offered(&level.0)).map(|level| level.1).collect();
            let (offered, key) = (offered.join(" or "), self.key);
            Refusal::error(format!("it offers only {offered}, which is less than {key} asks for: make the two agree"))
        })
    }
}

/// Carries the tokens of a login in one protocol's framing.
pub trait Exchange {
    /// `is_last` says that the client needs no further token.
    fn send(&mut self, token: &[u8], is_last: bool) -> io::Result<()>;
    fn receive(&mut self) -> io::Result<Vec<u8>>;
}

pub struct Session {
    context: Context,
    pub protection: Protection,
}

pub fn log_in(login: &Arc<Login>, server: &str, accepted: &Accepted, peer: &mut dyn Exchange) -> io::Result<Session> {
    let failed = |error| refusal(format!("it did not prove to be {server}"), error, "check its principal and keytab");
    let (mut context, first) = login.initiate(server)?;
    peer.send(&first, false)?;
    loop {
        let (token, goes_on) = context.step(&peer.receive()?).map_err(failed)?;
        peer.send(&token, false)?;
        if !goes_on {
            break;
        }
    }
    let (offer, _) = context.unwrap(&mut peer.receive()?).map_err(failed)?;
    let protection = accepted.choose(offer.first().copied().unwrap_or(0))?;
    // The rest is the largest message that we take, which Java's servers ignore.
    let size = if protection == Protection::Authentication { 0 } else { 0xFF };
    peer.send(&context.wrap(&[protection as u8, size, size, size], false).map_err(failed)?.0, true)?;
    tracing::debug!("logged in to {server} with the protection {protection:?}");
    Ok(Session { context, protection })
}

/// A length and that many bytes.
pub fn read_frame(input: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_FRAME_BYTES {
        return Err(io::Error::new(ErrorKind::InvalidData, format!("a SASL message claims {length} bytes")));
    }
    read_claimed(input, length)
}

pub fn write_frame(output: &mut dyn Write, frame: &[u8]) -> io::Result<()> {
    output.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())?;
    output.flush()
}

/// Wraps what is written between two flushes as one message.
pub struct Wrapped {
    inner: Box<dyn Stream>,
    session: Session,
    unsent: Vec<u8>,
    received: Token,
    read: usize,
}

impl Wrapped {
    pub fn new(inner: Box<dyn Stream>, session: Session) -> Wrapped {
        Wrapped { inner, session, unsent: Vec::new(), received: Token::default(), read: 0 }
    }

    fn checked(&self, outcome: Result<(Token, bool), super::gssapi::Error>) -> io::Result<Token> {
        match outcome.map_err(|error| io::Error::other(format!("a protected message is damaged: {error}")))? {
            (_, false) if self.session.protection == Protection::Privacy => {
                Err(Refusal::error("a message was not encrypted, although privacy was agreed"))
            }
            (token, _) => Ok(token),
        }
    }
}

impl Read for Wrapped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.read == self.received.len() {
            let outcome = self.session.context.unwrap(&mut read_frame(&mut self.inner)?);
            (self.received, self.read) = (self.checked(outcome)?, 0);
        }
        let count = (&self.received[self.read..]).read(buffer)?;
        self.read += count;
        // An idle connection holds no memory.
        if self.read == self.received.len() {
            (self.received, self.read) = Default::default();
        }
        Ok(count)
    }
}

impl Write for Wrapped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let encrypt = self.session.protection == Protection::Privacy;
        let outcome = self.session.context.wrap(&std::mem::take(&mut self.unsent), encrypt);
        let token = self.checked(outcome)?;
        write_frame(&mut self.inner, &token)
    }
}

impl Stream for Wrapped {
    fn socket(&self) -> &TcpStream {
        self.inner.socket()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(list: &str, offer: u8) -> Result<Protection> {
        let mut configuration = Configuration::default();
        configuration.set("key", list);
        Ok(Accepted::configured(&configuration, "key")?.choose(offer)?)
    }

    #[test]
    fn the_level_is_never_weaker_than_configured() {
        assert_eq!(choose("Integrity, privacy", 7).unwrap(), Protection::Integrity);
        assert_eq!(choose("auth-conf,auth", 3).unwrap(), Protection::Authentication);
        assert_eq!(choose("", 4).unwrap(), Protection::Privacy);
        assert!(choose("privacy", 3).unwrap_err().to_string().contains("only authentication or integrity"));
        assert!(choose("integrity", 1).is_err());
        assert!(choose("secret", 7).unwrap_err().to_string().contains("use authentication"));
    }
}
