//! Has the master take and delete snapshots.

use std::time::Duration;

use anyhow::Result;

use super::exception::Exception;
use super::{Client, proto};
use crate::model::TableName;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Client {
    pub(super) fn add_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        const FLUSH: i32 = 1;
        let (name, table) = (name.to_owned(), table.to_string());
        let snapshot = proto::SnapshotDescription { name, table, kind: Some(FLUSH), ..Default::default() };
        let request = proto::SnapshotRequest { snapshot };
        let is_done = || self.call_master("IsSnapshotDone", &request).map(|reply: proto::SnapshotDone| reply.done);
        // A request that is sent again after a lost reply is refused, though the snapshot is on its way.
        self.call_master::<proto::Empty>("Snapshot", &request)
            .map(drop)
            .or_else(|error| is_done().map(drop).or(Err(error)))?;
        // An interrupt waits too, since a snapshot can be deleted only once it is complete. The master has a time limit.
        while !is_done()? {
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    pub(super) fn remove_snapshot(&self, name: &str) -> Result<()> {
        let snapshot = proto::SnapshotDescription { name: name.to_owned(), ..Default::default() };
        match self.call_master::<proto::Empty>("DeleteSnapshot", &proto::SnapshotRequest { snapshot }) {
            Err(error) if !Exception::is(&error, "SnapshotDoesNotExist") => Err(error),
            _ => Ok(()),
        }
    }
}
