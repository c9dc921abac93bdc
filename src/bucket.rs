//! A token bucket that holds one second's worth.

use std::time::Duration;

use crate::clock::Time;

/// It is told its rate at each use, so a reload needs no list of buckets. It starts full, and may
/// be overdrawn, so that something larger than all of it can still pass.
#[derive(Default)]
pub struct Bucket {
    tokens: f64,
    filled_at: Time,
}

impl Bucket {
    /// Returns how many whole tokens it has.
    pub fn refill(&mut self, per_second: u64, now: Time) -> u64 {
        let (rate, elapsed) = (per_second as f64, (now - self.filled_at).as_secs_f64());
        self.tokens = rate.min(self.tokens + rate * elapsed);
        self.filled_at = self.filled_at.max(now);
        self.tokens as u64
    }

    pub fn take(&mut self, count: usize) {
        self.tokens -= count as f64;
    }

    /// From the last refill until it has a whole token.
    pub fn wait(&self, per_second: u64) -> Duration {
        Duration::from_micros(((1.0 - self.tokens) * 1e6 / per_second as f64).ceil() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time(1_000_000_000);

    #[test]
    fn it_never_holds_more_than_a_second_and_a_debt_is_paid_off_first() {
        let mut bucket = Bucket::default();
        assert_eq!(bucket.refill(100, START), 100);
        bucket.take(349);
        assert_eq!(bucket.wait(100), Duration::from_millis(2500));
        assert_eq!([2, 3, 60].map(|it| bucket.refill(100, START.after_seconds(it))), [0, 51, 100]);
    }
}
