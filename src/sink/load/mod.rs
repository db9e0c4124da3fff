//! Bulk load: HFiles are staged where the region servers reach them, and then handed over.

mod bypass;
mod loader;
mod region;
mod staging;

pub use bypass::{check_loadable, check_plaintext};
pub use loader::Loader;
pub use staging::{Staged, Staging, Token};
