//! Plans and runs jobs. This is the library's public face.

mod carry;
mod consistent;
mod consume;
mod destination;
mod inspect;
mod journal;
mod lock;
mod loss;
mod namespace;
mod new_table;
mod opened;
mod output_folder;
mod plan;
mod releases;
mod report;
mod run;
mod session;
mod setting;
mod shares;
mod sides;
mod snapshot;
mod spec;
mod text;
mod to_bulk;
mod to_export;
mod to_hfiles;
mod to_table;
mod transfer;
mod verify;
mod work;

pub use inspect::{HFileFacts, Inspection, SnapshotFacts, inspect, read_cells};
pub use namespace::Exclusion;
pub use report::{Planned, Report, TableReport};
pub use session::Control;
use session::Session;
pub use setting::Setting;
pub use shares::{Division, Finished, Task, finish, plan, run_share};
pub use snapshot::{NamedSnapshot, Root};
pub use spec::{Input, Job, Moment, Output, Policy, Running, Table, Transfer, Wanted};
pub use text::Text;
pub use verify::{Verification, has_table, is_increment};

/// Runs a job to its end. If the report has no errors, every selected cell has arrived.
pub fn run(job: &Job, control: &Control) -> Report {
    Task::Transfer(job.clone()).run(control)
}
