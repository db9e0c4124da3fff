//! Fetches the next batch while the last one is in use.

use anyhow::Result;

use super::{Budget, Reservation, Task, spawn};
use crate::model::{BATCH_BYTES, Batch, Batches};

enum State {
    Idle(Batches),
    Fetching(Task<(Batches, Option<Result<Batch>>)>, Reservation),
}

pub fn read_ahead(batches: Batches, budget: Budget) -> Batches {
    let mut state = Some(State::Idle(batches));
    Box::new(std::iter::from_fn(move || {
        let (mut batches, item) = match state.take()? {
            State::Idle(mut batches) => {
                let item = batches.next();
                (batches, item)
            }
            State::Fetching(task, _reservation) => task.join(),
        };
        if let Some(Ok(batch)) = &item {
            // The last batch is the best guess at the size of the next.
            state = Some(match budget.try_reserve(batch.bytes().len().max(BATCH_BYTES)) {
                Some(reservation) => {
                    let task = spawn(move || {
                        let item = batches.next();
                        (batches, item)
                    });
                    State::Fetching(task, reservation)
                }
                None => State::Idle(batches),
            });
        }
        item
    }))
}
