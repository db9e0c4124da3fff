mod ours;
mod stock;

use anyhow::Result;
use prost::Message;

use super::*;
use crate::model::{Batch, BatchBuilder, Cell};
use crate::storage::FileReader;

#[derive(Clone, PartialEq, Message)]
struct ResultMessage {
    #[prost(message, repeated, tag = "1")]
    cells: Vec<CellMessage>,
    #[prost(int32, optional, tag = "2")]
    associated_cell_count: Option<i32>,
    #[prost(bool, optional, tag = "4")]
    stale: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
struct CellMessage {
    #[prost(bytes, optional, tag = "1")]
    row: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "2")]
    family: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "3")]
    qualifier: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = "4")]
    timestamp: Option<u64>,
    #[prost(int32, optional, tag = "5")]
    kind: Option<i32>,
    #[prost(bytes, optional, tag = "6")]
    value: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "7")]
    tags: Option<Vec<u8>>,
}

fn message_of(cells: &Batch) -> ResultMessage {
    let message = |cell: Cell| CellMessage {
        row: Some(cell.row().into()),
        family: Some(cell.key().family().into()),
        qualifier: Some(cell.key().qualifier().into()),
        timestamp: Some(cell.key().timestamp() as u64),
        kind: Some(cell.key().type_code().into()),
        value: Some(cell.value().into()),
        tags: Some(cell.tag_bytes().to_vec()).filter(|tags| !tags.is_empty()),
    };
    ResultMessage { cells: cells.iter().map(message).collect(), ..Default::default() }
}

fn joined(batches: impl IntoIterator<Item = Result<Batch>>) -> Result<Batch> {
    let mut cells = BatchBuilder::default();
    batches.into_iter().try_for_each(|batch| batch.map(|batch| cells.extend(&batch)))?;
    Ok(cells.finish())
}

fn read_all(file: FileReader) -> Result<Batch> {
    joined(PartReader::open(file)?.read(0..u64::MAX).map(|chunk| Ok(chunk?.batch)))
}
