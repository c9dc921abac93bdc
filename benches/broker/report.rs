//! Medians and ratios, as a Markdown table that is printed row by row.

use std::collections::BTreeSet;

use crate::brokers::Kind;
use crate::reading::{Better, Reading, median};
use crate::suites::Suite;

/// Below this share of the best peer's rate on the clock, saving CPU does not count.
const CLOCK_TOLERANCE: f64 = 0.95;

/// One broker's runs of one workload. Every run has the same figures in the same order.
pub struct Column {
    pub kind: Kind,
    pub runs: Vec<Vec<Reading>>,
    /// Why a run could not be finished.
    pub error: Option<anyhow::Error>,
}

impl Column {
    pub fn new(kind: Kind) -> Self {
        Self { kind, runs: Vec::new(), error: None }
    }

    pub fn is_sound(&self) -> bool {
        self.problems().is_empty()
    }

    fn problems(&self) -> BTreeSet<String> {
        let faults = self.runs.iter().flatten().flat_map(|reading| reading.faults.iter().cloned());
        faults.chain(self.error.iter().map(|error| format!("{error:#}"))).collect()
    }

    /// The medians of one figure, with the faults of every run.
    fn summary(&self, row: usize) -> Option<Reading> {
        let first = &self.runs.first().filter(|_| self.error.is_none())?[row];
        let readings = || self.runs.iter().map(|run| &run[row]);
        let baselines = readings().filter_map(|reading| Some(reading.baseline?.1));
        let clock_rates = readings().filter_map(|reading| reading.per_second);
        Some(Reading {
            value: median(readings().map(|reading| reading.value)),
            per_second: first.per_second.map(|_| median(clock_rates)),
            baseline: first.baseline.map(|(name, _)| (name, median(baselines))),
            faults: readings().flat_map(|reading| reading.faults.clone()).collect(),
            ..first.clone()
        })
    }
}

pub struct Table {
    has_peers: bool,
    notes: Vec<String>,
}

impl Table {
    pub fn begin(suite: &Suite, kinds: &[Kind]) -> Self {
        let mut titles: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
        titles.extend(match suite.has_peers {
            true => &["Times the best peer"][..],
            false => &["Baseline", "divvy ÷ baseline"],
        });
        println!("\n## {}\n\n| Workload | Figure | {} |", suite.name, titles.join(" | "));
        println!("|---|---|{}", "--:|".repeat(titles.len()));
        Self { has_peers: suite.has_peers, notes: Vec::new() }
    }

    pub fn add(&mut self, workload: &str, columns: &[Column]) {
        let rows = columns.iter().find_map(|column| column.runs.first()).map_or(1, Vec::len);
        for row in 0..rows {
            let readings: Vec<_> = columns.iter().map(|column| column.summary(row)).collect();
            let figure = readings.iter().flatten().next().map_or("", |reading| &reading.figure);
            let mut cells: Vec<_> = readings.iter().map(|it| cell(it.as_ref())).collect();
            match &readings[..] {
                [ours] if !self.has_peers => cells.extend(against_baseline(ours.as_ref())),
                [ours, peers @ ..] if columns[0].kind == Kind::Divvy && !peers.is_empty() => {
                    cells.push(ratio_cell(advantage(ours.as_ref(), peers)));
                }
                _ => cells.push(String::new()),
            }
            println!("| {workload} | {figure} | {} |", cells.join(" | "));
        }
        for column in columns.iter().filter(|column| !column.is_sound()) {
            let problems = Vec::from_iter(column.problems()).join("; ");
            self.notes.push(format!("- {workload}, {}: {problems}", column.kind.name()));
        }
    }

    pub fn end(self) {
        if !self.notes.is_empty() {
            println!("\nFailed runs, and faults (`!`):\n\n{}", self.notes.join("\n"));
        }
    }
}

fn sound(reading: Option<&Reading>) -> Option<&Reading> {
    reading.filter(|reading| reading.faults.is_empty())
}

/// How many times better divvy is than the best peer. A fault of divvy or of the first peer, which
/// is the usual best, voids it. Another peer's faulty figure can only lower it.
fn advantage(ours: Option<&Reading>, peers: &[Option<Reading>]) -> Option<f64> {
    let (ours, _) = sound(ours).zip(sound(peers.first()?.as_ref()))?;
    let peers = || peers.iter().flatten();
    let values = peers().map(|peer| peer.value).filter(|&value| value > 0.0);
    let ratio = match ours.better {
        Better::Higher => ours.value / values.reduce(f64::max)?,
        Better::Lower => values.reduce(f64::min)? / ours.value.max(1.0),
    };
    let best_on_clock = peers().filter_map(|peer| peer.per_second).reduce(f64::max);
    Some(match ours.per_second.zip(best_on_clock).map(|(ours, best)| ours / best) {
        Some(on_clock) if on_clock < CLOCK_TOLERANCE => ratio.min(on_clock),
        _ => ratio,
    })
}

fn against_baseline(ours: Option<&Reading>) -> [String; 2] {
    let Some((name, baseline)) = ours.and_then(|ours| ours.baseline) else {
        return Default::default();
    };
    let ratio = sound(ours).map(|ours| ours.value / baseline);
    [format!("{name}: {}", with_commas(baseline)), ratio_cell(ratio)]
}

fn cell(reading: Option<&Reading>) -> String {
    match reading {
        None => "failed".into(),
        Some(reading) if reading.faults.is_empty() => with_commas(reading.value),
        Some(reading) => format!("{} !", with_commas(reading.value)),
    }
}

fn ratio_cell(ratio: Option<f64>) -> String {
    ratio.map_or("void".into(), |ratio| format!("{ratio:.2}"))
}

fn with_commas(value: f64) -> String {
    let mut text = format!("{value:.0}");
    for position in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    text
}
