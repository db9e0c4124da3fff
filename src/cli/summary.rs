//! The words for how a job went.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use super::options::OutputOptions;
use super::terminal::{print_error, say};
use crate::job::{Report, TableReport};
use crate::model::Tally;

pub fn print(command: &str, report: &Report, options: &OutputOptions) -> Result<()> {
    let (done, failed): (Vec<_>, Vec<_>) =
        report.tables.iter().partition(|table| table.tally.is_some() || table.plan.is_some());
    failed.iter().flat_map(|table| table.notes.get()).for_each(|note| say(format_args!("note: {note}")));
    report.errors().for_each(print_error);
    if report.can_resume {
        say(format_args!("To go on from the last checkpoint, run: {}", resume_command()));
    }
    match options.json {
        true => to_stdout(|out| writeln!(out, "{:#}", as_json(command, report))),
        false => to_stdout(|out| done.iter().try_for_each(|table| write_table(out, command, table, report))),
    }
}

/// A reader that has seen enough and closed the pipe is no failure.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn counts(tally: &Tally) -> String {
    let markers =
        if tally.markers > 0 { format!(" ({} delete markers)", HumanCount(tally.markers)) } else { String::new() };
    format!("{} rows, {} cells{markers}, {}", HumanCount(tally.rows), HumanCount(tally.cells), HumanBytes(tally.bytes))
}

fn write_table(out: &mut dyn Write, command: &str, table: &TableReport, report: &Report) -> std::io::Result<()> {
    table.differences.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    let word = if command == "verify" { "against" } else { "to" };
    write!(out, "{command} {} {word} {}: ", table.source, table.target)?;
    if let Some(plan) = table.plan {
        writeln!(out, "dry run, nothing written; {} ranges, about {}", plan.ranges, HumanBytes(plan.bytes))?;
    }
    if let Some(tally) = &table.tally {
        let seconds = report.elapsed.as_secs_f64();
        let rate = HumanBytes((tally.bytes as f64 / seconds) as u64);
        writeln!(out, "{} in {seconds:.1} s ({rate}/s)", counts(tally))?;
    }
    let counts: Vec<_> = table
        .notes
        .counts()
        .iter()
        .map(|(name, &cells)| format!("{} {}", HumanCount(cells), name.replace('_', " ")))
        .collect();
    if !counts.is_empty() {
        writeln!(out, "  cells: {}", counts.join(", "))?;
    }
    table.notes.get().iter().try_for_each(|note| writeln!(out, "  note: {note}"))
}

fn as_json(command: &str, report: &Report) -> serde_json::Value {
    let text = |error: &anyhow::Error| format!("{error:#}");
    let table = |table: &TableReport| {
        let tally = table.tally.as_ref();
        json!({
            "source": table.source,
            "target": table.target,
            "rows": tally.map(|tally| tally.rows),
            "cells": tally.map(|tally| tally.cells),
            "markers": tally.map(|tally| tally.markers),
            "bytes": tally.map(|tally| tally.bytes),
            "digest": tally.map(|tally| tally.digest),
            "counts": table.notes.counts(),
            "differences": table.differences,
            "plan": table.plan,
            "notes": table.notes.get(),
            "error": table.error.as_ref().map(text),
        })
    };
    json!({
        "command": command,
        "seconds": report.elapsed.as_secs_f64(),
        "tables": report.tables.iter().map(table).collect::<Vec<_>>(),
        "error": report.errors().next().map(text),
    })
}

/// This process's command line, quoted for a shell.
fn resume_command() -> String {
    let mut words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    if !words.iter().any(|word| word == "--resume") {
        words.insert(words.iter().position(|word| word == "--").unwrap_or(words.len()), "--resume".into());
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
