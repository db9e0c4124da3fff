//! A loopback proxy in front of a real gateway that speaks the binary protocol, which spoils chosen calls.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::Hferry;
use super::gateway::{Gateway, through};

const CALL: &[u8] = &[0x80, 1, 0, 1];
const EXCEPTION: &[u8] = &[0x80, 1, 0, 3];
/// A struct whose second field is the number 6.
const INTERNAL_ERROR: &[u8] = &[8, 0, 2, 0, 0, 0, 6, 0];
/// The version, the name's length and the sequence number.
const MESSAGE_HEAD: usize = 12;
const FIELD_HEAD: usize = 3;

/// Those that rewrite a reply need an unframed gateway.
pub enum Mishap {
    /// The reply never comes.
    Drop,
    /// The connection closes in the reply's place.
    Close,
    /// The connection closes in the middle of the reply.
    Cut,
    /// The reply's list claims two billion items.
    AbsurdCount,
    /// The first row key in the reply claims 2 GiB.
    AbsurdLength,
    /// The reply's list is empty, as when the scanner was closed in the gateway.
    Empty,
    /// The call names a scanner that the gateway does not have, as when it has expired.
    Expired,
    /// The reply is an unchecked exception, as when the scanner expires during the call.
    Internal,
    /// The reply waits until this has run.
    After(Box<dyn FnOnce() + Send>),
}

#[derive(Clone)]
pub struct GatewayProxy {
    scheme: &'static str,
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    due: HashMap<(String, usize), Mishap>,
    calls: HashMap<String, usize>,
    hidden: Vec<&'static str>,
}

/// What is to become of the reply that a connection waits for.
#[derive(Default)]
struct Awaited {
    method: String,
    mishap: Option<Mishap>,
    is_hidden: bool,
    is_swallowed: bool,
}

impl GatewayProxy {
    pub fn new(gateway: &Gateway) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { scheme: gateway.scheme(), port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let (shared, port) = (proxy.clone(), gateway.port);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let proxy = shared.clone();
                thread::spawn(move || TcpStream::connect(("127.0.0.1", port)).map(|to| proxy.relay(&client, &to)));
            }
        });
        proxy
    }

    /// Spoils the `nth` call of a method, counted from 1. `fetch` and `write` stand for either gateway's.
    pub fn on(self, method: &str, nth: usize, mishap: Mishap) -> Self {
        self.state.lock().due.insert((method.to_owned(), nth), mishap);
        self
    }

    /// Misspells the calls that gateways before HBase 2.3 lack, so that this one does not know them either.
    pub fn aged(self) -> Self {
        self.state.lock().hidden = vec!["getClusterId", "getThriftServerType"];
        self
    }

    pub fn address(&self) -> String {
        format!("{}://127.0.0.1:{}", self.scheme, self.port)
    }

    pub fn hferry(&self, line: impl AsRef<str>) -> Hferry {
        through(&self.address(), line)
    }

    pub fn calls(&self, method: &str) -> usize {
        self.state.lock().calls.get(method).copied().unwrap_or(0)
    }

    #[track_caller]
    pub fn assert_all_struck(&self) {
        let state = self.state.lock();
        assert!(state.due.is_empty(), "{:?} never came; calls: {:?}", state.due.keys(), state.calls);
    }

    fn relay(&self, client: &TcpStream, gateway: &TcpStream) {
        let awaited = Mutex::new(Awaited::default());
        thread::scope(|scope| {
            scope.spawn(|| pass(client, gateway, |bytes| self.spoil_call(bytes, &mut awaited.lock())));
            pass(gateway, client, |bytes| spoil_reply(bytes, &mut awaited.lock()));
        });
    }

    fn spoil_call(&self, bytes: &mut [u8], awaited: &mut Awaited) -> bool {
        let Some(at) = bytes.windows(CALL.len()).take(256).position(|start| start == CALL) else { return true };
        let call = &mut bytes[at..];
        let method = String::from_utf8_lossy(&call[8..][..call[7].into()]).into_owned();
        let name = match &*method {
            "scannerGetList" | "getScannerRows" => "fetch",
            "mutateRowsTs" | "putMultiple" => "write",
            other => other,
        };
        let mut state = self.state.lock();
        let nth = *state.calls.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let (mishap, is_hidden) = (state.due.remove(&(name.to_owned(), nth)), state.hidden.contains(&name));
        if let Some(Mishap::Expired) = mishap {
            call[MESSAGE_HEAD + method.len() + FIELD_HEAD] = 0x7F;
        }
        call[8] ^= u8::from(is_hidden);
        *awaited = Awaited { method, mishap, is_hidden, is_swallowed: false };
        true
    }
}

/// Returns whether the connection stays open.
fn spoil_reply(bytes: &mut Vec<u8>, awaited: &mut Awaited) -> bool {
    let count = MESSAGE_HEAD + awaited.method.len() + FIELD_HEAD + 1;
    if std::mem::take(&mut awaited.is_hidden) {
        bytes[8] ^= 1;
    }
    match awaited.mishap.take() {
        None if awaited.is_swallowed => bytes.clear(),
        None | Some(Mishap::Expired) => {}
        Some(mishap @ (Mishap::Close | Mishap::Cut)) => {
            bytes.truncate(if let Mishap::Cut = mishap { bytes.len() / 2 } else { 0 });
            return false;
        }
        Some(Mishap::Drop) => (*bytes, awaited.is_swallowed) = (Vec::new(), true),
        Some(Mishap::AbsurdCount) => bytes[count] = 0x7F,
        Some(Mishap::AbsurdLength) => bytes[count + 4 + FIELD_HEAD] = 0x7F,
        Some(Mishap::Empty) => (*bytes, awaited.is_swallowed) = ([&bytes[..count], &[0; 5]].concat(), true),
        Some(Mishap::Internal) => {
            let head = &bytes[CALL.len()..MESSAGE_HEAD + awaited.method.len()];
            (*bytes, awaited.is_swallowed) = ([EXCEPTION, head, INTERNAL_ERROR].concat(), true);
        }
        Some(Mishap::After(action)) => action(),
    }
    true
}

/// Goes on until either side closes, and then closes the other.
fn pass(mut from: &TcpStream, mut to: &TcpStream, mut spoil: impl FnMut(&mut Vec<u8>) -> bool) {
    let mut step = || {
        let mut bytes = vec![0; 1 << 16];
        let read = from.read(&mut bytes)?;
        bytes.truncate(read);
        let stays_open = read > 0 && spoil(&mut bytes);
        to.set_nodelay(true)?;
        to.write_all(&bytes)?;
        io::Result::Ok(stays_open)
    };
    while step().unwrap_or(false) {}
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
