//! What the threads of a job share: the tokio runtime, the memory budget and the signal to stop.
//!
//! Cells are moved by blocking code, because most of that work is computation. Calls in flight run on tokio's blocking
//! pool, and only the clients that are async by nature on its workers.

mod budget;
mod notes;
mod progress;
mod read_ahead;
mod resources;
mod stop;

use std::sync::LazyLock;

pub use budget::{Budget, Reservation};
pub use notes::{Noted, Notes};
pub use progress::{Phase, Progress};
pub use read_ahead::read_ahead;
pub use resources::{Limits, Resources, on_threads};
pub use stop::Stop;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // Tasks wait for tasks, so a full pool would be a deadlock. The jobs and the budget bound their number.
    let runtime = Builder::new_multi_thread().enable_all().max_blocking_threads(1 << 16).build();
    runtime.expect("the operating system gives no threads")
});

/// Waits for an async client. Not to be called from async code.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Starts blocking work on another thread.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    Task(RUNTIME.spawn_blocking(work))
}

#[must_use = "a task's result is lost unless it is joined"]
pub struct Task<T>(tokio::task::JoinHandle<T>);

impl<T> Task<T> {
    pub fn join(self) -> T {
        block_on(self.0).unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

/// The wall clock in HBase's unit.
pub fn now_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
