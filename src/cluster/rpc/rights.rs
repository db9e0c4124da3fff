//! Asks the cluster what the user may do.

use anyhow::{Result, bail};
use prost::Message;

use super::{Client, proto};
use crate::cluster::exception::Exception;
use crate::cluster::{Denied, Right};
use crate::model::{Key, TableName};

const ON_NAMESPACE: i32 = 2;
const ON_TABLE: i32 = 3;

impl Client {
    pub(super) fn require_right(&self, right: Right, table: &TableName, families: &[Key]) -> Result<()> {
        if self.has_right(right, table, families)? == Some(false) {
            bail!("this user lacks the right to {right:?} {table}: have it granted, or name another with --user")
        }
        Ok(())
    }

    /// No families stand for the whole table.
    pub(super) fn has_right(&self, right: Right, table: &TableName, families: &[Key]) -> Result<Option<bool>> {
        let actions = vec![right as i32];
        let on_family = |family: &Key| proto::Permission {
            kind: ON_TABLE,
            namespace: None,
            table: Some(proto::TablePermission {
                table: table.into(),
                family: family.to_vec(),
                actions: actions.clone(),
            }),
        };
        let namespace = Some(proto::NamespacePermission { name: table.namespace().into(), actions: actions.clone() });
        let permissions = match right {
            Right::Create => vec![proto::Permission { kind: ON_NAMESPACE, namespace, table: None }],
            _ if families.is_empty() => vec![on_family(&Key::default())],
            _ => families.iter().map(on_family).collect(),
        };
        let request = proto::Permissions { permissions };
        match self.call_master::<proto::Granted>("HasUserPermissions", &request) {
            Err(error) if Exception::is_unsupported(&error) && matches!(right, Right::Read) => {
                self.region_allows(table, request.permissions)
            }
            Err(error) if Exception::is_unsupported(&error) => Ok(None),
            answer => Ok(Some(!answer?.granted.contains(&false))),
        }
    }

    /// Before HBase 2.2 only the access controller of one of the table's own regions can tell.
    fn region_allows(&self, table: &TableName, permissions: Vec<proto::Permission>) -> Result<Option<bool>> {
        let call = proto::ServiceCall {
            row: Vec::new(),
            service: "AccessControlService".into(),
            method: "CheckPermissions".into(),
            request: proto::CheckRequest { permissions }.encode_to_vec(),
        };
        let request = |region| proto::ServiceRequest { region, call: call.clone() };
        let attempt = || self.ask_first_region(table, "ExecService", request).map(|proto::Empty {}| ());
        match self.patience.retry(attempt) {
            Err(error) if Exception::is(&error, "UnknownProtocol") => Ok(None),
            outcome => Ok(Some(Denied::into_none(outcome)?.is_some())),
        }
    }
}
