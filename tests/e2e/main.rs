//! The built binary against real HBase, judged by HBase's own client. Run with `scripts/test`.

mod addresses;
mod bulk;
mod bulk_faults;
mod codecs;
mod copy;
mod damage;
mod export;
mod families;
mod faults;
mod import;
mod increments;
mod judge;
mod load;
mod manners;
mod memory;
mod refusals;
mod repair;
mod reports;
mod samples;
mod selection;
mod snapshots;
mod storage;
mod support;
mod targets;
mod verify;
