//! The command line: arguments in, words and an exit status out.

mod commands;
mod identity;
mod inspect;
mod options;
mod overview;
mod snapshot;
mod steps;
mod stock;
mod summary;
mod terminal;
mod text;
mod values;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use commands::{Cli, Command};
use options::OutputOptions;

use crate::job::{Control, Report};
use crate::model::Fault;

pub fn main() -> ExitCode {
    // glibc keeps twice as much as the largest block freed so far. Without that, each batch gets fresh pages.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(6 << 20)));
    let cli = Cli::parse_from(stock::respell(std::env::args_os()));
    let control = Control::default();
    terminal::start(&cli.output, &control);
    let status = run(&cli, &control).unwrap_or_else(|error| {
        terminal::print_error(&error);
        status_of(&error)
    });
    ExitCode::from(status)
}

fn run(cli: &Cli, control: &Control) -> Result<u8> {
    let output = &cli.output;
    match &cli.command {
        Command::Job(job) => {
            let (name, task) = job.task(control)?;
            conclude(name, &terminal::with_progress(output, control, || task.run(control)), output)
        }
        Command::Inspect(inspect) => inspect.run(output, control).map(|()| 0),
        Command::Plan(plan) => plan.run(output, control),
        Command::Share(share) => share.run(output, control),
        Command::Finish(plan) => steps::finish(plan, output, control),
    }
}

fn conclude(command: &str, report: &Report, output: &OutputOptions) -> Result<u8> {
    summary::print(command, report, output)?;
    Ok(report.errors().next().map_or(0, status_of))
}

fn status_of(error: &anyhow::Error) -> u8 {
    match Fault::of(error) {
        None => 1,
        Some(Fault::Usage(_)) => 2,
        Some(Fault::Damaged(_)) => 3,
        Some(Fault::Interrupted) => 130,
    }
}
