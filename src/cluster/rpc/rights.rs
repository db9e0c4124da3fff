//! Asks the master what the user may do.

use anyhow::{Result, bail};

use super::exception::Exception;
use super::{Client, proto};
use crate::cluster::Right;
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
        match self.call_master::<proto::Granted>("HasUserPermissions", &proto::Permissions { permissions }) {
            Err(error) if Exception::is_unsupported(&error) => Ok(None),
            answer => Ok(Some(!answer?.granted.contains(&false))),
        }
    }
}
