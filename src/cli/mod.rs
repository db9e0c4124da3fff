//! The command line: arguments in, words and an exit status out.

mod commands;
mod identity;
mod inspect;
mod options;
mod overview;
mod snapshot;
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

use crate::job::{self, Control, Job, Report};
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
    let conclude = |name, work: &dyn Fn() -> Report| {
        let report = terminal::with_progress(&cli.output, control, work);
        summary::print(name, &report, &cli.output)?;
        Ok(report.errors().next().map_or(0, status_of))
    };
    let transfer = |name, job: Job| conclude(name, &|| job::run(&job, control));
    match &cli.command {
        Command::Export(export) => transfer("export", export.job()?),
        Command::Import(import) => transfer("import", import.job()?),
        Command::Copy(copy) => transfer("copy", copy.job()?),
        Command::Load(load) => transfer("load", load.job()?),
        Command::Stock(stock) => stock.job().and_then(|(name, job)| transfer(name, job)),
        Command::Verify(verify) => {
            let verification = verify.verification(control)?;
            conclude("verify", &|| job::verify(&verification, control))
        }
        Command::Inspect(inspect) => inspect.run(&cli.output, control).map(|()| 0),
    }
}

fn status_of(error: &anyhow::Error) -> u8 {
    match Fault::of(error) {
        None => 1,
        Some(Fault::Usage(_)) => 2,
        Some(Fault::Damaged(_)) => 3,
        Some(Fault::Interrupted) => 130,
    }
}
