//! Waiting longer after each failure.

use std::time::Duration;

pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, failures: 0 }
    }

    /// Up to half is taken off at random, so that sites cut off together do not return together.
    pub fn next_pause(&mut self) -> Duration {
        let ceiling = self.first.saturating_mul(1 << self.failures.min(20)).min(self.longest);
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(1.0 - fastrand::f64() / 2.0)
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest_and_vary() {
        let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(16));
        let pauses = Vec::from_iter((0..100).map(|_| backoff.next_pause().as_secs_f64()));
        for (pause, ceiling) in pauses.iter().zip([2.0, 4.0, 8.0].into_iter().chain([16.0; 97])) {
            assert!((ceiling / 2.0..=ceiling).contains(pause), "{pause} for {ceiling}");
        }
        assert!(pauses[4..].iter().any(|pause| *pause != pauses[3]));
    }
}
