//! divvy's own commands, from exec to exit, at two sizes.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::Workload;
use super::storage::Backlog;
use crate::brokers::{Broker, Kind, Rig, Setup};
use crate::generator::{Shape, Traffic};
use crate::reading::Reading;

pub fn workloads() -> Vec<Workload> {
    let sized = |name: &str, run: fn(&Rig, Kind, usize) -> Result<Vec<Reading>>, size| {
        Workload::new(name, move |rig, kind| run(rig, kind, rig.options.scaled(size)))
    };
    vec![
        sized("spout-drain-1", spout_and_drain, 1),
        sized("spout-drain-100k", spout_and_drain, 100_000),
        sized("spout-drain-1m", spout_and_drain, 1_000_000),
        sized("sessions-10k", list_sessions, 10_000),
        sized("sessions-100k", list_sessions, 100_000),
    ]
}

/// Runs a command, and checks that `lines` of what it prints contain `expected`.
fn time(
    name: &str,
    broker: &Broker,
    arguments: &[&str],
    (expected, lines): (&str, usize),
) -> Result<Reading> {
    let started = Instant::now();
    let printed = broker.command(arguments)?;
    let reading = Reading::time(name, started.elapsed());
    let found = printed.lines().filter(|line| line.contains(expected)).count();
    ensure!(found == lines, "{name} printed {expected:?} on {found} lines, not {lines}");
    Ok(reading)
}

/// Through a queue, which is on disk in between. `drain` shows that `spout` has done its work.
fn spout_and_drain(rig: &Rig, kind: Kind, count: usize) -> Result<Vec<Reading>> {
    const CONTENT: &str = "resize photo 17";
    let broker = rig.start(kind, &Setup::default())?;
    let (address, digits) = (broker.address().to_string(), count.to_string());
    let spout = ["spout", "-b", &address, "-c", &digits, "jobs; {create: always}", CONTENT];
    let drain = ["drain", "-b", &address, "-c", &digits, "jobs"];
    Ok(vec![
        time("spout", &broker, &spout, (CONTENT, 0))?,
        time("drain", &broker, &drain, (CONTENT, count))?,
    ])
}

fn list_sessions(rig: &Rig, kind: Kind, count: usize) -> Result<Vec<Reading>> {
    const ROLE: &str = "-subscriber-";
    let broker = rig.start(kind, &Setup::default())?;
    Backlog::prepare(&broker, Traffic { topics: count, ..Traffic::new(Shape::Pairs, 1, count) })?;
    Ok(vec![
        time("status", &broker, &["status"], (&format!(" {count} offline"), 1))?,
        time("search", &broker, &["clients", "--search", "subscriber-0"], (ROLE, 1))?,
        time("filter", &broker, &["clients", "--state", "connected"], (ROLE, 0))?,
        time("list all", &broker, &["clients"], (ROLE, count))?,
    ])
}
