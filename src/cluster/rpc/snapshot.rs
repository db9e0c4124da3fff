//! Has the master take and delete snapshots.

use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use uuid::Uuid;

use super::{Client, proto};
use crate::cluster::exception::Exception;
use crate::model::TableName;
use crate::runtime::Stop;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Before HBase 2.6 a master fails a snapshot that begins while another is being taken.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

impl Client {
    /// An interrupt does not end the wait, since only a complete snapshot can be deleted.
    pub(super) fn add_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        const FLUSH: i32 = 1;
        let (name, table) = (name.to_owned(), table.to_string());
        let snapshot = proto::SnapshotDescription { name, table, kind: Some(FLUSH), ..Default::default() };
        let (nonce_group, nonce) = Uuid::new_v4().as_u64_pair();
        let request = proto::SnapshotRequest { snapshot, nonce_group, nonce };
        let is_done = || self.call_master("IsSnapshotDone", &request).map(|reply: proto::SnapshotDone| reply.done);
        let turn = ONE_AT_A_TIME.lock();
        match self.call_master("Snapshot", &request) {
            Ok(proto::SnapshotResponse { procedure: id @ Some(_) }) => {
                drop(turn);
                return self.await_procedure(proto::Procedure { id }, &Stop::default());
            }
            // An older master refuses a request that is sent again after a lost reply, though it is at work on it.
            Err(error) if is_done().is_err() => return Err(error),
            _ => {}
        }
        while !is_done()? {
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    pub(super) fn remove_snapshot(&self, name: &str) -> Result<()> {
        let snapshot = proto::SnapshotDescription { name: name.to_owned(), ..Default::default() };
        match self
            .call_master::<proto::Empty>("DeleteSnapshot", &proto::SnapshotRequest { snapshot, ..Default::default() })
        {
            Err(error) if !Exception::is(&error, "SnapshotDoesNotExist") => Err(error),
            _ => Ok(()),
        }
    }
}
