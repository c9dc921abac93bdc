//! Steady traffic from publishers to live subscribers, which most workloads are.

use std::time::Duration;

use anyhow::Result;

use super::Workload;
use crate::brokers::{Broker, Kind, Rig, Setup};
use crate::generator::Traffic;
use crate::process::Cost;
use crate::reading::{Reading, voided_by};

pub const WARM_UP: Duration = Duration::from_millis(500);

/// What one run showed.
pub struct Steady {
    traffic: Traffic,
    subscribing: Cost,
    delivering: Cost,
    delivered: usize,
    sorted_latencies: Vec<Duration>,
    memory_growth_bytes: u64,
    pub faults: Vec<String>,
}

pub type Figure = fn(&Steady) -> Reading;

pub fn workload(name: &str, setup: Setup, traffic: Traffic, figures: &[Figure]) -> Workload {
    let figures = figures.to_vec();
    Workload::new(name, move |rig, kind| {
        let steady = Steady::run(rig, kind, &setup, traffic)?;
        Ok(voided_by(&steady.faults, figures.iter().map(|figure| figure(&steady))))
    })
}

impl Steady {
    pub fn run(rig: &Rig, kind: Kind, setup: &Setup, traffic: Traffic) -> Result<Self> {
        Self::run_on(&rig.start(kind, setup)?, rig, traffic)
    }

    pub fn run_on(broker: &Broker, rig: &Rig, traffic: Traffic) -> Result<Self> {
        let traffic = traffic.scaled(&rig.options);
        let (process, mut load) = (broker.process(), broker.load(traffic)?);
        let empty_bytes = process.resident_bytes()?;
        let subscribing = process.cost_of(|| load.subscribe(0..traffic.subscribers))?;
        load.connect_publishers()?;
        load.drive(WARM_UP)?;

        let before = load.delivered();
        let delivering = process.cost_of(|| load.drive_strictly(rig.options.duration))?;
        let (delivered, mut sorted_latencies) = (load.delivered() - before, load.take_latencies());
        let faults = load.settle()?;
        sorted_latencies.sort_unstable();
        Ok(Self {
            traffic,
            subscribing,
            delivering,
            delivered,
            sorted_latencies,
            memory_growth_bytes: process.resident_bytes()?.saturating_sub(empty_bytes),
            faults,
        })
    }

    pub fn per_cpu_second(&self) -> Reading {
        Reading::cpu_rate("messages", self.delivered as f64, self.delivering)
    }

    pub fn per_second(&self) -> Reading {
        Reading::rate("messages", self.delivered as f64, self.delivering.clock)
    }

    pub fn p99_latency(&self) -> Reading {
        let latency = self.sorted_latencies.get(self.sorted_latencies.len() * 99 / 100);
        Reading::time("p99 latency", latency.copied().unwrap_or_default())
    }

    pub fn memory_growth(&self) -> Reading {
        Reading::size("RSS growth", self.memory_growth_bytes)
    }

    /// For shapes with a filter for each topic.
    pub fn subscription_rate(&self) -> Reading {
        Reading::cpu_rate("subscriptions", self.traffic.topic_count() as f64, self.subscribing)
    }
}
