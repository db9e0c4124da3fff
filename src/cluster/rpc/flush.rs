//! The FlushRegion call.

use anyhow::Result;

use super::connection::Service;
use super::{Client, proto};
use crate::cluster::retry::{Setback, SetbackKind};
use crate::model::{Key, KeyRange, TableName};

impl Client {
    pub(super) fn flush_range(&self, table: &TableName, range: &KeyRange) -> Result<()> {
        let mut row = range.start.clone();
        loop {
            row = self.patience.retry(|| self.flush_region(table, &row))?;
            if row.is_empty() || !range.ends_after(&row) {
                return Ok(());
            }
        }
    }

    /// One attempt. Returns the region's end key.
    fn flush_region(&self, table: &TableName, row: &[u8]) -> Result<Key> {
        let region = self.locate(table, row)?;
        // Only the marker tells an empty memstore from a flush that is under way, and may not cover our cells.
        let request = proto::FlushRequest { region: proto::RegionSpecifier::named(&region.name), write_marker: true };
        let reply = self.pool.ask::<proto::FlushResponse>(&region.server, Service::Admin, "FlushRegion", &request);
        match self.locations.judge(table, &region, reply)? {
            reply if reply.flushed || reply.wrote_marker => Ok(region.range.end.clone()),
            _ => Err(Setback::error(SetbackKind::Again, format!("{} is still flushing the region", region.server))),
        }
    }
}
