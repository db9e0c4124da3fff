//! Man pages and shell completions, from the same definitions as the help.

use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::commands::Cli;
use super::summary::to_stdout;

pub fn print_completions(shell: Shell) -> Result<()> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hferry", &mut script);
    to_stdout(|out| out.write_all(&script))
}

pub fn write_pages(folder: &Path) -> Result<()> {
    let mut all = Cli::command().disable_help_subcommand(true);
    all.build();
    // Some stock commands differ from ours only by letter case, which man and some file systems ignore.
    let is_own = |command: &&clap::Command| !command.get_name().starts_with(char::is_uppercase);
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut commands = all.get_subcommands().filter(is_own).chain([&all]);
        commands.try_for_each(|command| clap_mangen::Man::new(command.clone()).generate_to(folder).map(drop))
    };
    write().with_context(|| format!("cannot write man pages to {folder:?}"))
}
