//! Merges store files. Among equal keys the higher sequence id wins, and then the later input.

use std::mem::take;

use anyhow::Result;

use super::block::{Block, Blocks};
use super::heap::Heap;
use super::spill::SpillWriter;
use crate::format::hfile::Sequenced;
use crate::model::{BatchBuilder, Batches, KeyRange};
use crate::runtime::Resources;

/// Cells with strictly ascending keys. It takes no memory until it is first read.
pub type SequencedCells = Box<dyn Iterator<Item = Result<Sequenced>> + Send>;

const SPILLED_BLOCK_BYTES: usize = 64 << 10;

/// Reads at most `at_once` inputs at a time. Of any more, the last are first merged into temporary files.
pub fn merge_sequenced(inputs: Vec<SequencedCells>, at_once: usize, resources: &Resources) -> Result<Batches> {
    let block = |Sequenced { cells, sequence_ids }| Block { cells, sequence_ids, ..Block::default() };
    let blocks = |input: SequencedCells| -> Blocks { Box::new(input.map(move |cells| cells.map(block))) };
    let (mut inputs, at_once) = (inputs.into_iter().map(blocks).collect::<Vec<_>>(), at_once.max(2));
    let mut end = 0;
    while inputs.len() > at_once {
        // Neighbours are merged, so that the order of inputs holds. Each is merged once before any is again.
        let group = at_once.min(inputs.len() - at_once + 1);
        end = if end < group { inputs.len() } else { end };
        let heap = Heap::new(inputs.drain(end - group..end).collect(), None);
        let spilled = spill(heap, resources)?;
        end -= group;
        inputs.insert(end, spilled);
    }
    Ok(Heap::new(inputs, None).into_batches())
}

/// On disk, the sequence ids take the place of a block's origins.
fn spill(mut heap: Heap, resources: &Resources) -> Result<Blocks> {
    let mut writer = SpillWriter::create(&resources.temp_dir)?;
    let (mut run, mut cells, mut ids) = (writer.start_run(), BatchBuilder::default(), Vec::new());
    let mut write = |cells: &mut BatchBuilder, ids: &mut Vec<u8>| {
        let block = Block { cells: take(cells).finish(), origins: take(ids).into(), ..Block::default() };
        writer.write(&mut run, &block, u64::MAX).and_then(|()| resources.stop.check())
    };
    while heap.advance(|stretch| {
        for (cell, id) in stretch.cells().zip(&stretch.block.sequence_ids[stretch.index..]) {
            cells.push(cell);
            ids.extend(id.to_ne_bytes());
            if cells.len() >= SPILLED_BLOCK_BYTES {
                write(&mut cells, &mut ids)?;
            }
        }
        Ok(())
    })? {}
    write(&mut cells, &mut ids)?;
    writer.finish()?;
    let with_ids = |Block { cells, origins, .. }| {
        let sequence_ids = origins.as_chunks().0.iter().map(|id| i64::from_ne_bytes(*id)).collect();
        Block { cells, sequence_ids, ..Block::default() }
    };
    Ok(Box::new(run.open(&KeyRange::all(), resources.stop.clone()).map(move |block| block.map(with_ids))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{batch, lines};
    use crate::runtime::Limits;

    #[test]
    fn the_winner_is_the_same_however_many_inputs_are_read_at_once() {
        let id = |input: i64, row: i64| (input * 7 + row * 3) % 5;
        let input = |input: i64| -> SequencedCells {
            let cell = move |row| batch(&[&format!("r{row} f:q 1 Put {input}")]);
            Box::new((0..9).map(move |row| Ok(Sequenced { cells: cell(row), sequence_ids: vec![id(input, row)] })))
        };
        let winner = |row| format!("r{row} f:q 1 Put {}", (0..20).max_by_key(|&input| id(input, row)).unwrap());
        let limits = Limits { temp_dir: std::env::temp_dir(), ..Default::default() };
        let resources = Resources::new(&limits, Default::default(), Default::default()).unwrap();
        for at_once in [2, 3, 7, 19, 20] {
            let merged = merge_sequenced((0..20).map(input).collect(), at_once, &resources).unwrap();
            assert_eq!(lines(merged), (0..9).map(winner).collect::<Vec<_>>());
        }
    }
}
