//! Throughput, latency and memory on the everyday shapes of traffic.

use std::time::Duration;

use divvy_mqtt::protocol::QoS::{AtLeastOnce, AtMostOnce, ExactlyOnce};
use divvy_mqtt::protocol::Version;

use super::Workload;
use super::steady::{self, Figure, Steady};
use crate::brokers::Setup;
use crate::generator::Pace::{Rate, Window};
use crate::generator::{Feature, Shape, Traffic};

pub fn workloads() -> Vec<Workload> {
    let measure = |name, figure: Figure, traffic| {
        steady::workload(name, Setup::default(), traffic, &[figure])
    };
    let throughput = |name, traffic| measure(name, Steady::per_cpu_second, traffic);

    let share = Traffic::share(16, 8);
    let durable = Traffic { persistent: true, pace: Window(16_384), ..share };
    let pairs = Traffic { pace: Window(12_800), ..Traffic::new(Shape::Pairs, 100, 100) };
    let fanout = Traffic { pace: Window(256), ..Traffic::new(Shape::Fanout, 4, 250) };
    let wild = Traffic { qos: AtMostOnce, topics: 100_000, ..Traffic::new(Shape::Wild, 16, 16) };
    let large = Traffic { payload_size: 64 << 10, pace: Window(32), ..Traffic::share(4, 4) };
    let fleet = Traffic::share(5000, 8);
    // Workers that take this long make a durable broker write every job.
    let feature = Some(Feature::Work(Duration::from_millis(5)));
    let fleet_jobs = Traffic { persistent: true, feature, pace: Rate(20_000), ..fleet };
    let requests = Traffic { pace: Window(64), ..Traffic::new(Shape::Pairs, 64, 64) };
    let unhurried = Traffic { pace: Rate(5000), ..Traffic::share(100, 8) };
    let crowd =
        Traffic { qos: AtMostOnce, pace: Rate(5000), ..Traffic::new(Shape::Pairs, 7500, 7500) };
    vec![
        throughput("share-q0", Traffic { qos: AtMostOnce, ..share }),
        throughput("share-q1", Traffic { qos: AtLeastOnce, ..share }),
        throughput("share-q2", Traffic { qos: ExactlyOnce, ..share }),
        throughput("share-q1-v311", Traffic { version: Version::V311, pace: Window(256), ..share }),
        throughput("share-q1-500", Traffic { pace: Window(12_800), ..Traffic::share(50, 500) }),
        // Waiting for a disk takes no CPU, so this one goes by the clock.
        measure("share-q1-durable", Steady::per_second, durable),
        throughput("jobs-q1", Traffic { feature, ..durable }),
        throughput("pairs-q0", Traffic { qos: AtMostOnce, ..pairs }),
        throughput("pairs-q1", pairs),
        throughput("fanout-q0", Traffic { qos: AtMostOnce, ..fanout }),
        throughput("fanout-q1", fanout),
        throughput("wild-100k", wild),
        throughput("large-64k", large),
        throughput("fleet-q1", Traffic { pace: Rate(20_000), ..fleet }),
        throughput("fleet-jobs", fleet_jobs),
        throughput("fleet-q1-max", Traffic { pace: Window(5000), ..fleet }),
        measure("rpc-64", Steady::per_second, requests),
        measure("latency-q1", Steady::p99_latency, unhurried),
        measure("memory-15k", Steady::memory_growth, crowd),
    ]
}
