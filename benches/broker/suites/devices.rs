//! What events, rates, quotas and traces cost, each beside the same work without it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Workload;
use super::steady::Steady;
use crate::brokers::{Broker, Kind, Rig, Setup};
use crate::generator::{Shape, Traffic};
use crate::reading::Reading;

const STORM_CLIENTS: usize = 10_000;
const EVENTS: &str = "$share/presence/$SYS/events/client/+";

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload::new("presence", presence),
        // These are never reached, so the rows show the cost of counting.
        limited("publish-rate", "limits.max_publish_rate = 1_000_000_000"),
        limited("stored-quota", "quota_defaults.max_stored_size = '1TiB'"),
        traced("trace-other-client", ["--client", "someone-else"]),
        traced("trace-every-topic", ["--topic", "#"]),
    ]
}

/// Clients come and go, while a kept group stores their events.
fn presence(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let clients = rig.options.scaled(STORM_CLIENTS);
    let storm = |broker: &Broker| -> Result<Reading> {
        let mut load = broker.load(Traffic::new(Shape::Pairs, clients, 0))?;
        let come_and_go = || load.connect_publishers().and_then(|()| load.disconnect_all());
        Ok(Reading::cpu_rate("connections", clients as f64, broker.process().cost_of(come_and_go)?))
    };
    let plain = storm(&rig.start(kind, &Setup::default())?)?;
    let broker = rig.start(kind, &Setup::default())?;
    broker.command(&["groups", "add", EVENTS])?;
    let announced = storm(&broker)?;
    let group: Value =
        serde_json::from_str(&broker.command(&["groups", "show", EVENTS, "--json"])?)?;
    ensure!(group["backlog"] == 2 * clients, "the group has {} events", group["backlog"]);
    Ok(vec![announced.beside("plain", &plain)])
}

fn limited(name: &str, keys: &'static str) -> Workload {
    Workload::new(name, move |rig, kind| {
        let plain = jobs(&rig.start(kind, &Setup::default())?, rig)?;
        let limited = jobs(&rig.start(kind, &Setup { keys, ..Setup::default() })?, rig)?;
        Ok(vec![limited.beside("plain", &plain).voided_by(&plain.faults)])
    })
}

fn traced(name: &str, [option, value]: [&'static str; 2]) -> Workload {
    Workload::new(name, move |rig, kind| {
        let plain = jobs(&rig.start(kind, &Setup::default())?, rig)?;
        let broker = rig.start(kind, &Setup::default())?;
        let mut trace = broker.prepare_command(&["trace", "--json", option, value]);
        let mut trace = trace.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let notice = trace.stderr.as_mut().and_then(|it| BufReader::new(it).lines().next());
        let traced = jobs(&broker, rig);
        // The trace ends with its broker.
        drop(broker);
        trace.wait()?;
        let notice = notice.context("the trace did not begin")??;
        ensure!(notice.starts_with("Tracing"), "{notice}");
        Ok(vec![traced?.beside("plain", &plain).voided_by(&plain.faults)])
    })
}

fn jobs(broker: &Broker, rig: &Rig) -> Result<Reading> {
    let steady = Steady::run_on(broker, rig, Traffic::share(16, 8))?;
    Ok(steady.per_cpu_second().voided_by(&steady.faults))
}
