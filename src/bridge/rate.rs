//! A bridge's `max_rate`.

use crate::clock::Time;

/// A timer that is late by up to this many microseconds costs no messages.
const CATCH_UP: u64 = 10_000;
/// A little over a second, since the remote counts messages as they arrive, and not as they leave.
const PERIOD: u64 = 1_050_000;

/// Spaces messages evenly, so that no second has more than the limit, wherever it starts.
pub(super) struct Rate {
    /// In microseconds. 0 is no limit.
    interval: u64,
    next_at: Time,
}

impl Rate {
    pub fn new(per_second: Option<u32>) -> Self {
        let interval = per_second.map_or(0, |count| PERIOD.div_ceil(count.into()));
        Self { interval, next_at: Time::ZERO }
    }

    pub fn is_limited(&self) -> bool {
        self.interval > 0
    }

    /// When the next message may go.
    pub fn next_at(&self) -> Time {
        self.next_at
    }

    pub fn note_sent(&mut self, now: Time) {
        self.next_at = Time(self.next_at.0.max(now.0.saturating_sub(CATCH_UP)) + self.interval);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_second_has_more_than_the_limit_and_little_is_left_unused() {
        for limit in [1, 100, 5000] {
            let (mut rate, mut sent) = (Rate::new(Some(limit as u32)), Vec::new());
            for now in (1_000_000..21_000_000).step_by(3000).map(Time) {
                while rate.next_at() <= now {
                    rate.note_sent(now);
                    sent.push(now.0);
                }
            }
            assert!(sent.windows(limit + 1).all(|it| it[limit] - it[0] > 1_000_000));
            assert!(sent.len() >= 19 * limit);
        }
    }
}
