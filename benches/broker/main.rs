//! The end-to-end benchmark: real brokers, real sockets, and every message accounted for.
//!
//! `cargo bench --bench broker -- [WORKLOAD or SUITE ...]` prints a Markdown table for each suite.
//! It needs Linux, and an otherwise idle machine.

mod brokers;
mod generator;
mod options;
mod process;
mod reading;
mod report;
mod suites;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use brokers::{Kind, Rig};
use options::Options;
use report::{Column, Table};
use suites::{Suite, Workload};

fn main() -> Result<ExitCode> {
    // `cargo test --all-targets` starts this program too, but without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let options = Options::parse();
    let suites = select(suites::all(), &options.names)?;
    if options.list {
        for suite in &suites {
            let names: Vec<_> = suite.workloads.iter().map(|workload| &*workload.name).collect();
            println!("{}: {}", suite.name, names.join(" "));
        }
        return Ok(ExitCode::SUCCESS);
    }
    let rig = Rig::new(options)?;
    let mut divvy_is_sound = true;
    for suite in &suites {
        let kinds = if suite.has_peers { &rig.kinds[..] } else { &[Kind::Divvy] };
        let mut table = Table::begin(suite, kinds);
        for workload in &suite.workloads {
            let columns = measure(&rig, workload, kinds);
            divvy_is_sound &= columns.iter().all(|it| it.kind != Kind::Divvy || it.is_sound());
            table.add(&workload.name, &columns);
        }
        table.end();
    }
    Ok(if divvy_is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The workloads that are named, directly or by their suite. No names select all.
fn select(mut suites: Vec<Suite>, names: &[String]) -> Result<Vec<Suite>> {
    for name in names {
        let has_name = |suite: &Suite| {
            suite.name == name || suite.workloads.iter().any(|workload| workload.name == *name)
        };
        ensure!(suites.iter().any(has_name), "no workload or suite is called {name}; try --list");
    }
    for suite in &mut suites {
        if !names.is_empty() && !names.iter().any(|name| name == suite.name) {
            suite.workloads.retain(|workload| names.contains(&workload.name));
        }
    }
    suites.retain(|suite| !suite.workloads.is_empty());
    Ok(suites)
}

/// The brokers take turns, so that a slow spell of the machine falls on all of them.
fn measure(rig: &Rig, workload: &Workload, kinds: &[Kind]) -> Vec<Column> {
    let mut columns: Vec<_> = kinds.iter().copied().map(Column::new).collect();
    for _ in 0..rig.options.runs.get() {
        for column in columns.iter_mut().filter(|column| column.error.is_none()) {
            match (workload.run)(rig, column.kind) {
                Ok(readings) => column.runs.push(readings),
                Err(error) => column.error = Some(error),
            }
        }
    }
    columns
}
