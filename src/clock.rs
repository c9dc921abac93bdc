//! Time as a plain number. Only the edges of the broker read a clock; the rest is told `now`.

use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

/// Microseconds since 1970, so that a stored deadline still holds after a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

/// The wall clock is read once. Setting it later fires no timer early.
static START: LazyLock<(Instant, Time)> = LazyLock::new(|| {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (Instant::now(), Time::ZERO + since_1970)
});

impl Time {
    /// As a deadline: at once.
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub fn now() -> Self {
        let (instant, time) = *START;
        time + instant.elapsed()
    }

    /// `None` for `NEVER`.
    pub fn to_instant(self) -> Option<Instant> {
        let (instant, time) = *START;
        instant.checked_add(self - time).filter(|_| self != Self::NEVER)
    }

    pub fn after_seconds(self, seconds: u32) -> Self {
        self + Duration::from_secs(seconds.into())
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_micros().try_into().unwrap_or(u64::MAX)))
    }
}

impl Sub for Time {
    type Output = Duration;

    /// Zero if `earlier` is not earlier.
    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}
