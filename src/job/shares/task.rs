//! What a plan can be made of.

use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::job::{Control, Input, Job, Output, Report, Root, Running, Session, Verification, namespace, verify};

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Transfer(Job),
    Verify(Verification),
}

impl Task {
    /// Takes all steps in this process. If the report has no errors, every selected cell has arrived or is equal.
    pub fn run(&self, control: &Control) -> Report {
        let began = Instant::now();
        let report = self.run_in(Session::new(self.running(), control));
        Report { elapsed: began.elapsed(), ..report }
    }

    pub(super) fn run_in(&self, session: Result<Session>) -> Report {
        let mut report = if let Task::Transfer(job) = self { Report::of(&job.transfers) } else { Report::default() };
        let end = session.and_then(|session| match self {
            Task::Transfer(job) => namespace::execute(job, &session, &mut report),
            Task::Verify(verification) => verify::execute(verification, &session, &mut report),
        });
        Report { error: end.err(), is_dry_run: self.running().dry_run, ..report }
    }

    pub(super) fn running(&self) -> &Running {
        match self {
            Task::Transfer(Job { running, .. }) | Task::Verify(Verification { running, .. }) => running,
        }
    }

    pub(super) fn running_mut(&mut self) -> &mut Running {
        match self {
            Task::Transfer(Job { running, .. }) | Task::Verify(Verification { running, .. }) => running,
        }
    }

    pub(super) fn inputs(&self) -> Vec<&Input> {
        match self {
            Task::Transfer(job) => job.transfers.iter().map(|transfer| &transfer.input).collect(),
            Task::Verify(Verification { sides, .. }) => {
                sides.iter().flat_map(|(left, right)| std::iter::once(left).chain(right)).collect()
            }
        }
    }

    /// Those paths that only a cluster can tell are checked when it has.
    pub(super) fn check_shared(&self, session: &Session) -> Result<()> {
        let mut paths = Vec::new();
        match self {
            Task::Transfer(job) => {
                for transfer in &job.transfers {
                    paths.extend(transfer.output.folder());
                    match &transfer.output {
                        Output::Export { bases, .. } => paths.extend(bases),
                        Output::Bulk { staging, .. } => paths.extend(staging),
                        _ => {}
                    }
                }
            }
            Task::Verify(verification) => paths.extend(&verification.differences),
        }
        for input in self.inputs() {
            match input {
                Input::Files(files) => paths.extend(files),
                Input::Text(text) => {
                    paths.extend(&text.paths);
                    paths.extend(text.bad_lines.reject_file.iter().filter(|_| text.bad_lines.allowed > 0));
                }
                Input::Snapshot(snapshot) => {
                    paths.extend(if let Root::At(root) = &snapshot.root { Some(root) } else { None })
                }
                Input::Table(_) | Input::Own(_) => {}
                Input::HFiles(_) => {
                    return Err(usage!("HFiles are loaded by one machine: run the command without a plan"));
                }
                Input::Joined(_) => {
                    return Err(usage!("{input} are several exports: plan the import of each by itself"));
                }
            }
        }
        paths.into_iter().try_for_each(|path| session.require_shared(path))
    }
}
