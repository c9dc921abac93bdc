//! Deadlines that blame a peer for silence, made fair when it is this process that was held up.
//!
//! After a pause, every timer is due before the runtime has heard which sockets have input, so
//! even a read finds nothing yet. And a peer that waits for an answer cannot go on until it has
//! one. So such a deadline is followed by a grace period, in which the connection is served.

use std::ops::{Add, Sub};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Enough to read what has arrived. A timer that is later than this shows a pause or an overload.
const SHORT: Duration = Duration::from_millis(100);
/// After one of those the peer gets the lost time back, within these bounds.
const AFTER_PAUSE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));
/// So that a broker that is always late still drops dead peers.
const MAX_PERIODS: u8 = 3;

/// The grace periods of one deadline. `T` is a point in time.
pub struct Grace<T> {
    /// When the current period ends, and how many have been given.
    period: Option<Box<(T, u8)>>,
}

impl<T: Copy + Ord + Add<Duration, Output = T> + Sub<Output = Duration>> Grace<T> {
    pub fn new() -> Self {
        Self { period: None }
    }

    /// When to call this again. If that is not after `now`, the peer has had its chance.
    #[inline]
    pub fn extend(&mut self, deadline: T, now: T) -> T {
        if deadline > now {
            self.period = None;
            return deadline;
        }
        let (due, given) = self.period.as_deref().copied().unwrap_or((deadline, 0));
        let length = match now.max(due) - due {
            late if late > SHORT && given < MAX_PERIODS => late.clamp(AFTER_PAUSE.0, AFTER_PAUSE.1),
            _ if given == 0 => SHORT,
            _ => return due,
        };
        self.period = Some(Box::new((now + length, given + 1)));
        now + length
    }
}

/// Resolves once `duration` and its grace have passed.
pub async fn sleep(duration: Duration) {
    let (deadline, mut grace) = (Instant::now() + duration, Grace::new());
    loop {
        let now = Instant::now();
        match grace.extend(deadline, now) {
            due if due > now => sleep_until(due).await,
            _ => return,
        }
    }
}

/// `None` if `work` is not done within `duration` and its grace.
pub async fn timeout<T>(duration: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        outcome = work => Some(outcome),
        () = sleep(duration) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Time;

    /// What `extend` answers for each deadline and time, all in milliseconds.
    fn answers<const N: usize>(calls: [(u64, u64); N]) -> [u64; N] {
        let mut grace = Grace::new();
        calls.map(|(deadline, now)| grace.extend(Time(deadline * 1000), Time(now * 1000)).0 / 1000)
    }

    #[test]
    fn a_punctual_broker_gives_one_short_period() {
        assert_eq!(answers([(500, 0), (500, 501), (500, 550), (500, 602)]), [500, 601, 601, 601]);
    }

    #[test]
    fn a_pause_is_made_up_for_but_not_without_end() {
        let calls = [(0, 3000), (0, 6200), (0, 99_000), (0, 200_000)];
        assert_eq!(answers(calls), [6000, 7200, 109_000, 109_000]);
    }

    #[test]
    fn a_peer_that_speaks_starts_afresh() {
        assert_eq!(answers([(0, 0), (500, 50), (500, 500)]), [100, 500, 600]);
    }
}
