//! What stands between a user and a cluster's cells.

use std::sync::Arc;

use anyhow::Result;

use super::{Cluster, Scan, scan};
use crate::model::{KeyRange, Labels, TableName};

/// Which of HBase's checks a cluster enforces.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guards {
    pub rights: bool,
    pub labels: bool,
}

/// Marks an error as the lack of a right.
#[derive(Debug, thiserror::Error)]
#[error("access is denied")]
pub struct Denied;

impl Denied {
    pub fn into_none<T>(outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.is::<Denied>() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// The labels of a cluster that enforces them. Only a user from whom they hide nothing can see the list.
pub fn labels(cluster: &Arc<dyn Cluster>) -> Result<Option<Labels>> {
    let all = Scan::newest(KeyRange::all());
    let batches = scan(cluster.clone(), TableName::new("hbase", "labels")?, all).collect::<Result<Vec<_>>>();
    let batches = Denied::into_none(batches)?.unwrap_or_default();
    // The row is the number. The other columns name the users who have the label.
    let names = batches.iter().flat_map(|batch| batch.iter()).filter(|cell| cell.key().qualifier() == [0]);
    let labels = names.filter_map(|cell| {
        Some((String::from_utf8_lossy(cell.value()).into_owned(), i32::from_be_bytes(cell.row().try_into().ok()?)))
    });
    Ok(Some(labels.collect::<Labels>()).filter(|labels| !labels.is_empty()))
}
