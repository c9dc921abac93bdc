//! What each feature costs, and the operations other than passing messages.

use std::thread;

use anyhow::Result;

use super::Workload;
use super::steady::{self, Steady, WARM_UP};
use crate::brokers::{Kind, Rig, Setup, Transport};
use crate::generator::{Feature, Pace, Shape, Traffic};
use crate::reading::{Reading, voided_by};

const MILLION: usize = 1_000_000;
const STORM_CLIENTS: usize = 10_000;
const IDLE_CLIENTS: usize = 1000;

pub fn workloads() -> Vec<Workload> {
    let (plain, share) = (Setup::default(), Traffic::share(16, 8));
    let throughput =
        |name, setup, traffic| steady::workload(name, setup, traffic, &[Steady::per_cpu_second]);
    let using = |feature| Traffic { feature: Some(feature), ..share };
    let tls = Setup { transport: Transport::Tls, ..plain };
    vec![
        throughput("user-properties", plain, using(Feature::UserProperties)),
        throughput("subscription-ids", plain, using(Feature::SubscriptionIds)),
        throughput("topic-aliases", plain, using(Feature::TopicAliases)),
        throughput("acl-10k", Setup { users: 1000, rules_per_user: 10, ..plain }, share),
        throughput("tls", tls, share),
        throughput("websocket", Setup { transport: Transport::WebSocket, ..plain }, share),
        storm("storm-plain", plain),
        storm("storm-passwords", Setup { users: STORM_CLIENTS, ..plain }),
        storm("storm-tls", tls),
        storm("storm-tls-p256", Setup { has_small_curves: true, ..tls }),
        throughput("churn", plain, using(Feature::Churn(2000))),
        steady::workload(
            "subscriptions-1m",
            plain,
            Traffic { topics: MILLION, ..Traffic::new(Shape::Wild, 16, 1000) },
            &[Steady::subscription_rate, Steady::memory_growth, Steady::per_cpu_second],
        ),
        Workload::new("bridge", bridge),
        Workload::new("retained-1m", retained),
        Workload::new("start-and-idle", start_and_idle),
    ]
}

/// Clients connect as fast as they are accepted, and stay.
fn storm(name: &str, setup: Setup) -> Workload {
    Workload::new(name, move |rig, kind| {
        let clients = rig.options.scaled(STORM_CLIENTS);
        let broker = rig.start(kind, &Setup { users: rig.options.scaled(setup.users), ..setup })?;
        let mut load = broker.load(Traffic::new(Shape::Pairs, clients, 0))?;
        let empty_bytes = broker.process().resident_bytes()?;
        let cost = broker.process().cost_of(|| load.connect_publishers())?;
        let growth_bytes = broker.process().resident_bytes()?.saturating_sub(empty_bytes);
        Ok(vec![
            Reading::cpu_rate("connections", clients as f64, cost),
            Reading::size("memory for each idle one", growth_bytes / clients as u64),
        ])
    })
}

/// Publishers at one broker, subscribers at a second of the same kind, and a bridge between them.
/// divvy waits for its disk here, so this goes by the clock.
fn bridge(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let traffic = Traffic { pace: Pace::Window(16_384), ..Traffic::new(Shape::Pairs, 16, 16) };
    let hub = rig.start(kind, &Setup::default())?;
    let edge = rig.start(kind, &Setup { hub: Some(hub.address()), ..Setup::default() })?;
    let mut load = hub.load(traffic)?;
    load.subscribe(0..traffic.subscribers)?;
    // Time for the link to come up, since not every broker queues before it has.
    thread::sleep(WARM_UP);
    load.turn_to(edge.address());
    load.connect_publishers()?;
    load.drive(WARM_UP)?;
    let before = load.delivered();
    let cost = edge.process().cost_of(|| load.drive(rig.options.duration))?;
    let rate = Reading::rate("messages", (load.delivered() - before) as f64, cost.clock);
    Ok(voided_by(&load.settle()?, [rate]))
}

/// Sets one retained message on each topic, then reads them all with one filter.
fn retained(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let traffic = Traffic {
        topics: rig.options.scaled(MILLION),
        feature: Some(Feature::Retain),
        ..Traffic::new(Shape::Fanout, 16, 1)
    };
    let count = traffic.topic_count();
    let broker = rig.start(kind, &Setup::default())?;
    let (process, mut load) = (broker.process(), broker.load(traffic)?);
    load.connect_publishers()?;
    let setting = process.cost_of(|| load.publish_each(count / traffic.publishers))?;
    let reading = process.cost_of(|| load.subscribe(0..1).and_then(|()| load.receive(count)))?;
    let readings = [
        Reading::cpu_rate("set", count as f64, setting),
        Reading::cpu_rate("read", load.delivered() as f64, reading),
        Reading::size("peak RSS", process.peak_resident_bytes()?),
    ];
    Ok(voided_by(&load.settle()?, readings))
}

fn start_and_idle(rig: &Rig, kind: Kind) -> Result<Vec<Reading>> {
    let clients = rig.options.scaled(IDLE_CLIENTS);
    let broker = rig.start(kind, &Setup::default())?;
    let mut load = broker.load(Traffic::new(Shape::Pairs, clients, clients))?;
    load.subscribe(0..clients)?;
    let idle = broker.process().cost_of(|| {
        thread::sleep(rig.options.duration);
        Ok(())
    })?;
    Ok(vec![
        Reading::time("exec to CONNACK", broker.start_time()),
        Reading::time("CPU in an idle second", idle.cpu.div_f64(idle.clock.as_secs_f64())),
    ])
}
