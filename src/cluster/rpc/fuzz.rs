//! The way in for the fuzzer.

use prost::Message;

use super::connection::read_reply;
use super::proto;
use crate::config::Address;
use crate::model::{Batch, Counter};

/// Reads the bytes as each kind of reply that a job gets by the thousand.
pub fn fuzz_reply(mut bytes: &[u8]) {
    match read_reply(&mut bytes, 1) {
        Ok(Ok(reply)) => {
            let _ = (proto::ScanResponse::decode(&*reply.message), proto::MultiResponse::decode(&*reply.message));
            Batch::parse(reply.cells).iter().for_each(|cells| Counter::default().count(cells));
        }
        Ok(Err(exception)) => drop(exception.exception(&Address { host: "h".into(), port: 1 }).into_error()),
        Err(_) => {}
    }
}
