//! Each way of choosing a group's member, beside the default one.

use anyhow::{Context, Result};

use super::Workload;
use super::steady::Steady;
use crate::brokers::{Kind, Rig, Setup};
use crate::generator::{Pace, Shape, Spread, Traffic};
use crate::reading::Reading;

/// The default comes first.
const STRATEGIES: [(&str, Spread); 5] = [
    ("least_loaded", Spread::Even),
    ("round_robin", Spread::Even),
    ("random", Spread::Even),
    ("hash", Spread::ByTopic),
    ("sticky", Spread::Sticky),
];

/// Enough that `hash` leaves no member without one.
const TOPICS_PER_MEMBER: usize = 20;
const MIN_TOPICS: usize = 4096;

pub fn workloads() -> Vec<Workload> {
    let workload = |members| {
        Workload::new(format!("strategies-{members}"), move |rig, kind| compare(rig, kind, members))
    };
    [8, 500, 10_000].map(workload).into()
}

fn compare(rig: &Rig, kind: Kind, members: usize) -> Result<Vec<Reading>> {
    let mut readings: Vec<Reading> = Vec::new();
    for (strategy, spread) in STRATEGIES {
        // Every strategy gets the topics that `hash` needs, so that only the strategy differs.
        let traffic = Traffic {
            topics: (members * TOPICS_PER_MEMBER).max(MIN_TOPICS),
            pace: Pace::Window(12_800),
            ..Traffic::new(Shape::Share(spread), 16, members)
        };
        let setup = Setup { strategy: Some(strategy), ..Setup::default() };
        let steady = Steady::run(rig, kind, &setup, traffic).context(strategy)?;
        let faults = Vec::from_iter(steady.faults.iter().map(|it| format!("{strategy}: {it}")));
        let mut reading = steady.per_cpu_second().voided_by(&faults);
        reading.figure = format!("{strategy}, {}", reading.figure);
        readings.push(match readings.first() {
            Some(default) => reading.beside(STRATEGIES[0].0, default).voided_by(&default.faults),
            None => reading,
        });
    }
    Ok(readings)
}
