//! One figure from one run.

use std::time::Duration;

use crate::process::Cost;

#[derive(Clone, Copy, PartialEq)]
pub enum Better {
    Higher,
    Lower,
}

#[derive(Clone)]
pub struct Reading {
    /// What was measured, with its unit.
    pub figure: String,
    pub value: f64,
    pub better: Better,
    /// Beside a rate per second of CPU, the rate on the clock.
    pub per_second: Option<f64>,
    /// What to compare with where there are no peers.
    pub baseline: Option<(&'static str, f64)>,
    /// Anything here voids the reading.
    pub faults: Vec<String>,
}

impl Reading {
    fn new(figure: String, value: f64, better: Better) -> Self {
        Self { figure, value, better, per_second: None, baseline: None, faults: Vec::new() }
    }

    pub fn rate(items: &str, count: f64, time: Duration) -> Self {
        Self::new(format!("{items}/s"), count / time.as_secs_f64(), Better::Higher)
    }

    /// Counted in the broker's CPU time, a generator that cannot keep up flatters nobody.
    pub fn cpu_rate(items: &str, count: f64, cost: Cost) -> Self {
        let value = count / cost.cpu.as_secs_f64();
        Self {
            per_second: Some(count / cost.clock.as_secs_f64()),
            ..Self::new(format!("{items}/CPU s"), value, Better::Higher)
        }
    }

    pub fn time(name: &str, time: Duration) -> Self {
        Self::new(format!("{name}, µs"), time.as_secs_f64() * 1e6, Better::Lower)
    }

    pub fn size(name: &str, bytes: u64) -> Self {
        Self::new(format!("{name}, KiB"), bytes as f64 / 1024.0, Better::Lower)
    }

    /// The CPU time for one of `count` items.
    pub fn cpu_each(name: &str, cost: Cost, count: usize) -> Self {
        Self::amount(&format!("{name}, ns"), cost.cpu.as_nanos() as f64 / count as f64)
    }

    /// Of something that should be small.
    pub fn amount(name: &str, value: f64) -> Self {
        Self::new(name.into(), value, Better::Lower)
    }

    pub fn beside(self, name: &'static str, baseline: &Self) -> Self {
        Self { baseline: Some((name, baseline.value)), ..self }
    }

    pub fn voided_by(mut self, faults: &[String]) -> Self {
        self.faults.extend_from_slice(faults);
        self
    }
}

/// Marks each reading of a run with the run's faults.
pub fn voided_by(faults: &[String], readings: impl IntoIterator<Item = Reading>) -> Vec<Reading> {
    readings.into_iter().map(|reading| reading.voided_by(faults)).collect()
}

/// 0 for no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}
