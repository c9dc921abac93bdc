//! The last minutes of traffic, so that rates are known and charts start full.

use std::collections::VecDeque;
use std::time::Duration;

use super::model::{Sample, Timestamp, Traffic};
use crate::broker::Broker;
use crate::clock::{Offset, Time};
use crate::metrics::Counter;

pub const INTERVAL: Duration = Duration::from_secs(1);
const KEPT_READINGS: usize = 301;
/// The current rate is the mean over this many intervals.
const RATE_SPAN: usize = 3;

pub struct History {
    /// Oldest first, and never empty.
    readings: VecDeque<Reading>,
    pub most_connected: usize,
}

struct Reading {
    time: Time,
    totals: Traffic<u64>,
}

impl History {
    pub fn new(broker: &Broker, now: Time) -> Self {
        let mut history = Self { readings: VecDeque::new(), most_connected: 0 };
        history.record(broker, now);
        history
    }

    pub fn record(&mut self, broker: &Broker, now: Time) {
        if self.readings.len() == KEPT_READINGS {
            self.readings.pop_front();
        }
        self.readings.push_back(Reading { time: now, totals: totals(broker) });
        self.most_connected = self.most_connected.max(broker.connected_count());
    }

    pub fn per_second(&self) -> Traffic<f64> {
        let newest = self.readings.len() - 1;
        self.readings[newest].rates_since(&self.readings[newest.saturating_sub(RATE_SPAN)])
    }

    pub fn samples(&self, offset: Offset) -> Vec<Sample> {
        let sample = |(earlier, later): (&Reading, &Reading)| Sample {
            time: Timestamp::new(later.time, offset),
            per_second: later.rates_since(earlier),
        };
        self.readings.iter().zip(self.readings.iter().skip(1)).map(sample).collect()
    }
}

impl Reading {
    fn rates_since(&self, earlier: &Self) -> Traffic<f64> {
        let seconds = (self.time - earlier.time).as_secs_f64().max(f64::MIN_POSITIVE);
        let rate = |total: fn(&Traffic<u64>) -> u64| {
            (total(&self.totals) - total(&earlier.totals)) as f64 / seconds
        };
        Traffic {
            messages_in: rate(|totals| totals.messages_in),
            messages_out: rate(|totals| totals.messages_out),
            bytes_in: rate(|totals| totals.bytes_in),
            bytes_out: rate(|totals| totals.bytes_out),
        }
    }
}

pub fn totals(broker: &Broker) -> Traffic<u64> {
    let metrics = &broker.context.metrics;
    Traffic {
        messages_in: metrics.get(Counter::MessagesReceived),
        messages_out: metrics.get(Counter::MessagesSent),
        bytes_in: metrics.get(Counter::BytesReceived),
        bytes_out: metrics.get(Counter::BytesSent),
    }
}
