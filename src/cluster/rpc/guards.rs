//! Asks the master which checks the cluster enforces, and which release it runs.

use anyhow::Result;

use super::{Client, proto};
use crate::cluster::exception::Exception;
use crate::cluster::{Guards, Release};
use crate::model::TableName;

impl Client {
    pub(super) fn ask_guards(&self) -> Result<Guards> {
        const AUTHORIZATION: i32 = 2;
        const CELL_VISIBILITY: i32 = 4;
        let found: proto::Capabilities = self.call_master("getSecurityCapabilities", &proto::Empty {})?;
        Ok(Guards { rights: found.all.contains(&AUTHORIZATION), labels: found.all.contains(&CELL_VISIBILITY) })
    }

    pub(super) fn ask_release(&self) -> Result<Option<Release>> {
        const VERSION_ONLY: i32 = 0;
        match self
            .call_master::<proto::StatusResponse>("GetClusterStatus", &proto::StatusRequest { option: VERSION_ONLY })
        {
            Err(error) if Exception::is(&error, "AccessDenied") => {
                self.patience.retry(|| self.ask_table_state(&TableName::meta()))?;
                Ok(self.is_hbase_1.get().map(|()| Release(1, 4)))
            }
            reply => {
                let text = reply?.status.version.text;
                let mut numbers = text.split(['.', '-']).map_while(|number| number.parse().ok());
                Ok(numbers.next().zip(numbers.next()).map(|(major, minor)| Release(major, minor)))
            }
        }
    }
}
