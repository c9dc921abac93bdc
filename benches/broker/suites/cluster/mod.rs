//! Three nodes and three NATS servers on this machine, sharing its cores and its disk.

mod amqp;
mod carried;
mod failover;
mod jetstream;
mod machines;
mod million;
mod node;
mod rabbitmq;

use std::time::{Duration, Instant};

use anyhow::Result;
use divvy_mqtt::protocol::Version;

use super::Workload;
use super::storage::{Backlog, MEDIUM, SMALL, median_time};
use crate::brokers::Rig;
use crate::generator::{Shape, Traffic};
use crate::reading::{Reading, median, voided_by};
use failover::{Client, Fault};
use machines::Machines;

/// The publishers run dry after each round, so it has to be much longer than their window.
const WINDOWS_PER_ROUND: usize = 16;

/// Without nats-server there are none, and without RabbitMQ none that compare with it.
pub fn workloads() -> Vec<Workload> {
    if machines::nats_server().is_err() {
        return Vec::new();
    }
    let mut workloads = Vec::new();
    for (size, traffic) in [("64", SMALL), ("1k", MEDIUM)] {
        let name = format!("replicated-{size}");
        workloads.push(Workload::new(&name, move |rig, _| replicated(rig, traffic)));
        workloads.push(Workload::new(format!("{name}-nats-mqtt"), move |rig, _| {
            nats_mqtt(rig, traffic)
        }));
        if rabbitmq::server().is_ok() {
            let run = move |rig: &Rig, _| rabbitmq::fill(rig, traffic);
            workloads.push(Workload::new(format!("{name}-rabbitmq"), run));
        }
    }
    workloads.push(Workload::new("replicated-lone", |rig, _| lone(rig)));
    for (name, fault) in [
        ("handover", Fault::Handover),
        ("failover-node", Fault::Node),
        ("failover-machine", Fault::Machine),
    ] {
        for (suffix, client) in [("", Client::OnLeader), ("-carried", Client::OnStandby)] {
            let run = move |rig: &Rig, _| failover::empty(rig, fault, client);
            workloads.push(Workload::new(format!("{name}{suffix}"), run));
        }
    }
    workloads.push(Workload::new("failover-10m", |rig, _| failover::large(rig)));
    workloads.extend(carried::workloads());
    workloads.push(Workload::new("carried-1m", |rig, _| million::run(rig)));
    workloads
}

/// The jobs are drained from another node, which shows that they were replicated.
fn replicated(rig: &Rig, traffic: Traffic) -> Result<Vec<Reading>> {
    let machines = Machines::with_nodes(rig)?;
    let leader = machines.leader()?;
    let mut backlog = Backlog::prepare_with(|it| machines.load(leader, it), traffic)?;
    let (count, time) = fill_for_a_while(rig, &mut backlog, traffic)?;
    machines.hand_over(leader + 1)?;
    backlog.load.turn_to(machines.mqtt_address(leader + 1));
    backlog.drain()?;
    Ok(voided_by(&backlog.load.settle()?, [Reading::rate("jobs", count, time)]))
}

/// It has neither MQTT 5 nor shared subscriptions, so each topic has an offline session of its own.
fn nats_mqtt(rig: &Rig, traffic: Traffic) -> Result<Vec<Reading>> {
    let count = traffic.publishers;
    let traffic =
        Traffic { shape: Shape::Pairs, subscribers: count, version: Version::V311, ..traffic };
    let machines = Machines::with_nats_mqtt(rig)?;
    let mut backlog = Backlog::prepare_with(|it| machines.load(0, it), traffic)?;
    let (count, time) = fill_for_a_while(rig, &mut backlog, traffic)?;
    Ok(vec![Reading::rate("NATS's own MQTT, messages", count, time)])
}

/// Returns how many messages were acknowledged, in how long.
fn fill_for_a_while(rig: &Rig, backlog: &mut Backlog, traffic: Traffic) -> Result<(f64, Duration)> {
    let started = Instant::now();
    while started.elapsed() < rig.options.duration {
        backlog.load.publish_each(traffic.batch() * WINDOWS_PER_ROUND)?;
    }
    let elapsed = started.elapsed();
    backlog.load.disconnect_all()?;
    Ok((backlog.load.published() as f64, elapsed))
}

fn lone(rig: &Rig) -> Result<Vec<Reading>> {
    let machines = Machines::with_nodes(rig)?;
    let (leader, traffic) = (machines.leader()?, Traffic { publishers: 1, ..SMALL });
    let mut backlog = Backlog::prepare_with(|it| machines.load(leader, it), traffic)?;

    // Through each server in turn, since a node may be connected to any.
    machines.jetstream(0)?.create_stream("bare")?;
    let (record, mut appends) = (vec![b'x'; backlog.message_size() as usize], Vec::new());
    for number in 0..3 {
        let mut jetstream = machines.jetstream(number)?;
        let append = || jetstream.request("bare", &record).map(drop);
        appends.push(median_time(rig.options.duration / 3, append)?.as_secs_f64());
    }
    let append = Reading::time("append", Duration::from_secs_f64(median(appends)));
    let ack = median_time(rig.options.duration, || backlog.load.publish_each(1))?;
    backlog.drain()?;
    let reading = Reading::time("median ack", ack).beside("one bare append", &append);
    Ok(voided_by(&backlog.load.settle()?, [reading]))
}
