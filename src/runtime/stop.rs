//! Tells the threads of a job to give up.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex};

use crate::model::Fault;

/// Raised by Ctrl-C or by the job's first failure. Workers look at it between batches and between retries.
#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub fn raise(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub fn check(&self) -> Result<()> {
        if *self.0.0.lock() { Err(Fault::Interrupted.into()) } else { Ok(()) }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        self.0.1.wait_while_for(&mut self.0.0.lock(), |raised| !*raised, duration);
        self.check()
    }
}
