//! Figures that one group or member keeps under its own lock.

use std::time::Duration;

use crate::clock::Time;

const PERIOD: Duration = Duration::from_secs(2);
const BOUND_COUNT: usize = 12;

/// A total, and its rate over the last two to four seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Meter {
    total: u64,
    period_start: Time,
    this_period: u64,
    last_period: u64,
}

impl Meter {
    #[inline]
    pub fn add(&mut self, count: u64, now: Time) {
        self.roll(now);
        self.total += count;
        self.this_period += count;
    }

    #[inline]
    fn roll(&mut self, now: Time) {
        if now >= self.period_start + 2 * PERIOD {
            (self.period_start, self.last_period, self.this_period) = (now, 0, 0);
        } else if now >= self.period_start + PERIOD {
            self.period_start = self.period_start + PERIOD;
            self.last_period = std::mem::take(&mut self.this_period);
        }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn per_second(mut self, now: Time) -> f64 {
        self.roll(now);
        let span = PERIOD + (now - self.period_start);
        (self.last_period + self.this_period) as f64 / span.as_secs_f64()
    }
}

/// How long things took.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// For each of `BOUNDS` those that took at most that and more than the one before; then the rest.
    pub counts: [u64; BOUND_COUNT + 1],
    pub sum: Duration,
}

impl Histogram {
    pub const BOUNDS: [Duration; BOUND_COUNT] = {
        const fn ms(count: u64) -> Duration {
            Duration::from_millis(count)
        }
        [
            ms(1),
            ms(5),
            ms(25),
            ms(100),
            ms(250),
            ms(1000),
            ms(2500),
            ms(10_000),
            ms(30_000),
            ms(120_000),
            ms(600_000),
            ms(1_800_000),
        ]
    };

    pub fn record(&mut self, took: Duration, count: u32) {
        self.counts[Self::BOUNDS.partition_point(|&bound| bound < took)] += u64::from(count);
        self.sum = self.sum.saturating_add(took.saturating_mul(count));
    }
}
