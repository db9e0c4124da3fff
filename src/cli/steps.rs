//! The commands that take a job's steps apart, for a scheduler to call.

use anyhow::Result;
use clap::Args;

use super::commands::JobCommand;
use super::identity::IdentityOptions;
use super::options::OutputOptions;
use super::{End, terminal};
use crate::job::{self, Control, Division, Report};
use crate::storage::Location;

/// EX_TEMPFAIL, for a finish that has planned more shares.
const MORE_SHARES: u8 = 75;
const FOR_THE_FOLDER: &str = "Reaching the plan's folder (the job has its own options)";

#[derive(Args)]
pub struct PlanFolder {
    /// The plan's folder: a path or a URI
    folder: String,
    /// A configuration folder that describes its file system [default: $HBASE_CONF_DIR and $HADOOP_CONF_DIR]
    #[arg(long, value_name = "DIR", help_heading = FOR_THE_FOLDER)]
    conf: Option<String>,
    #[command(flatten, next_help_heading = FOR_THE_FOLDER)]
    identity: IdentityOptions,
}

impl PlanFolder {
    fn location(&self) -> Result<Location> {
        Location::parse(&self.folder, &self.identity.site(self.conf.as_deref())?)
    }
}

#[derive(Args)]
pub struct Plan {
    /// How many shares can run at once; a large job gets a multiple of it
    #[arg(long, value_name = "N", required_unless_present = "shares", value_parser = clap::value_parser!(u32).range(1..))]
    workers: Option<u32>,
    /// Make at most this many shares
    #[arg(long, value_name = "N", conflicts_with = "workers", value_parser = clap::value_parser!(u32).range(1..))]
    shares: Option<u32>,
    /// Allow local paths, because every machine mounts them in the same place
    #[arg(long, global = true)]
    mounted: bool,
    /// Allow a local --checkpoint-dir, because this machine will finish the job
    #[arg(long, global = true)]
    finish_here: bool,
    #[command(flatten)]
    plan: PlanFolder,
    #[command(subcommand)]
    job: JobCommand,
}

impl Plan {
    pub(super) fn run(&self, output: &OutputOptions, control: &Control) -> Result<End> {
        let ((command, task), folder) = (self.job.task(control)?, self.plan.location()?);
        let workers = self.workers.or(self.shares).unwrap_or(1) as usize;
        let division = Division {
            workers,
            is_fixed: self.shares.is_some(),
            is_mounted: self.mounted,
            finishes_here: self.finish_here,
        };
        let report =
            terminal::with_progress(output, control, || job::plan(command, &task, &folder, &division, control));
        end_step(command.into(), report, 0)
    }
}

#[derive(Args)]
pub struct Share {
    #[command(flatten)]
    plan: PlanFolder,
    /// Which share, from 0
    #[arg(env = "JOB_COMPLETION_INDEX", hide_env_values = true, help_heading = None)]
    number: usize,
    /// How many ranges are worked on at once, unless the job has its own --jobs
    #[arg(short, long, value_name = "N", help_heading = "Running")]
    jobs: Option<usize>,
}

impl Share {
    pub fn run(&self, output: &OutputOptions, control: &Control) -> Result<()> {
        let (folder, number) = (self.plan.location()?, self.number);
        let counts = terminal::with_progress(output, control, || job::run_share(&folder, number, self.jobs, control))?;
        if !output.quiet {
            terminal::say(format_args!("share {number} {}", if counts { "is done" } else { "needed no doing" }));
        }
        Ok(())
    }
}

pub(super) fn finish(plan: &PlanFolder, output: &OutputOptions, control: &Control) -> Result<End> {
    let folder = plan.location()?;
    let finished = terminal::with_progress(output, control, || job::finish(&folder, control))?;
    end_step(finished.command, finished.report, MORE_SHARES)
}

/// The number of shares stands alone on standard output, for the scheduler.
fn end_step(command: String, report: Report, status: u8) -> Result<End> {
    match report.shares {
        Some(shares) => super::summary::to_stdout(|out| writeln!(out, "{shares}")).map(|()| End::Status(status)),
        None => Ok(End::Job(command, report.into())),
    }
}
