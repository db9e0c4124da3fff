//! When to try again, and for how long.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::config::Address;
use crate::runtime::Stop;
use crate::security::Refusal;

/// With one last attempt on top, a wrong address is reported within 15 seconds.
const STARTING_PATIENCE: Duration = Duration::from_secs(3);
/// Shorter setbacks are a normal part of splits and moves, and not worth a line in the log.
const QUIET_FOR: Duration = Duration::from_secs(5);

/// Marks an error as one that may pass. All others are final.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Setback {
    pub kind: SetbackKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetbackKind {
    /// No server answers for these keys. Before a job has started, that means a wrong address or a broken cluster.
    Unreachable,
    /// A ticket or certificate was not accepted. Before a job has started that is final; later it may be renewed.
    Refused,
    /// The region or the master is elsewhere now.
    Moved,
    /// The server is the right one, but has more than enough to do.
    Busy { at_least: Duration },
    /// The same server will take a fresh attempt.
    Again,
    /// An exception that we do not know. In a running job most pass; before that, it was our request.
    Unexplained,
}

impl Setback {
    pub fn error(kind: SetbackKind, text: impl Into<String>) -> anyhow::Error {
        Setback { kind, text: text.into() }.into()
    }

    pub fn kind_of(error: &anyhow::Error) -> Option<SetbackKind> {
        error.downcast_ref::<Setback>().map(|setback| setback.kind)
    }
}

pub fn broken(server: &Address, error: std::io::Error) -> anyhow::Error {
    match Refusal::is(&error) {
        true => Setback::error(SetbackKind::Refused, format!("cannot log in to {server}: {error}")),
        false => unreachable(server, error),
    }
}

pub fn unreachable(server: &Address, cause: impl std::fmt::Display) -> anyhow::Error {
    Setback::error(SetbackKind::Unreachable, format!("cannot reach {server}: {cause}"))
}

/// How long a job's calls go on trying. Clones share the state.
#[derive(Clone)]
pub struct Patience {
    retry_for: Duration,
    started: Arc<AtomicBool>,
    stop: Stop,
}

impl Patience {
    pub fn new(retry_for: Duration, stop: Stop) -> Patience {
        Patience { retry_for, started: Arc::default(), stop }
    }

    /// The addresses have proved right, so from now on an outage is waited for.
    pub fn job_started(&self) {
        self.started.store(true, Ordering::Relaxed);
    }

    pub(super) fn attempts(&self) -> Attempts {
        Attempts { patience: self.clone(), trouble: None }
    }

    pub(super) fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut attempts = self.attempts();
        loop {
            match attempt() {
                Ok(done) => return Ok(done),
                Err(error) => attempts.failed(error)?,
            }
        }
    }

    pub(super) fn stop(&self) -> &Stop {
        &self.stop
    }
}

/// The failures of one piece of work since it last made progress.
pub(super) struct Attempts {
    patience: Patience,
    trouble: Option<(Instant, ExponentialBackoff)>,
}

impl Attempts {
    pub fn progressed(&mut self) {
        self.trouble = None;
    }

    /// Waits until the next attempt is due, or hands the error back if there is to be none.
    pub fn failed(&mut self, error: anyhow::Error) -> Result<()> {
        let Some(kind) = Setback::kind_of(&error) else { return Err(error) };
        let (since, delays) = self.trouble.get_or_insert_with(|| (Instant::now(), delays()));
        let Patience { retry_for, started, stop } = &self.patience;
        if kind == SetbackKind::Refused && !started.load(Ordering::Relaxed) {
            return Err(anyhow::anyhow!("{error:#}"));
        }
        let waited = since.elapsed();
        let starting =
            matches!(kind, SetbackKind::Unreachable | SetbackKind::Unexplained) && !started.load(Ordering::Relaxed);
        let limit = if starting { STARTING_PATIENCE.min(*retry_for) } else { *retry_for };
        if waited >= limit {
            let advice = match starting {
                true if kind == SetbackKind::Unexplained => "the server's log has the details".into(),
                true => "check the address, that its names resolve here, and that HBase is up and whole".into(),
                false => format!("gave up after {} s: mend the cluster, or raise --retry-for", waited.as_secs()),
            };
            return Err(anyhow::anyhow!("{error:#}; {advice}"));
        }
        match waited < QUIET_FOR {
            true => tracing::debug!("{error:#}; trying again"),
            false => tracing::warn!("{error:#}; trying again for {} s more", (limit - waited).as_secs()),
        }
        let least = if let SetbackKind::Busy { at_least } = kind { at_least } else { Duration::ZERO };
        stop.sleep(delays.next().unwrap_or_default().max(least).min(limit - waited))
    }
}

fn delays() -> ExponentialBackoff {
    (ExponentialBuilder::new().with_min_delay(Duration::from_millis(25)).with_max_delay(Duration::from_secs(3)))
        .with_factor(1.6)
        .with_jitter()
        .without_max_times()
        .build()
}
