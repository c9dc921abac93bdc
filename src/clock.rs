//! Time as a plain number. Only the edges of the broker read a clock; the rest is told `now`.
//!
//! Deadlines, stored ones too, are on the broker's own timeline, which no setting of the wall
//! clock moves. Tokens and the times that people see are on the wall clock.

use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

/// A smaller change of the offset is noise from reading two clocks, and not a step.
const SMALLEST_STEP_MICROS: u64 = 100_000;

/// Microseconds on the broker's timeline. A new data folder starts it at the wall clock's time,
/// and it goes on across restarts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

/// Microseconds since 1970 by the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WallTime(pub u64);

/// How many microseconds the wall clock is ahead of the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset(pub i64);

/// One broker's timeline, and how it relates to the wall clock. Every thread shares it.
pub struct Clock {
    started: (Instant, Time),
    /// As of the last [`Clock::read_offset`].
    offset: AtomicI64,
    follows_wall_clock: bool,
}

impl Clock {
    /// A timeline that goes on from `start`.
    pub fn new(start: Time) -> Self {
        let clock = Self { follows_wall_clock: true, ..start.into() };
        clock.read_offset();
        clock
    }

    pub fn started_at(&self) -> Time {
        self.started.1
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.started.1 + self.started.0.elapsed()
    }

    /// `None` for `NEVER`.
    pub fn to_instant(&self, time: Time) -> Option<Instant> {
        self.started.0.checked_add(time - self.started.1).filter(|_| time != Time::NEVER)
    }

    /// As of the last [`Clock::read_offset`], which the broker calls once a second.
    #[inline]
    pub fn offset(&self) -> Offset {
        Offset(self.offset.load(Relaxed))
    }

    /// Looks whether the wall clock has been set.
    pub fn read_offset(&self) -> Offset {
        if self.follows_wall_clock {
            // The thread may be held up between the readings, so they only give bounds.
            let (before, wall, after) = (self.now(), WallTime::now(), self.now());
            let (least, most) = (Offset::between(after, wall), Offset::between(before, wall));
            let known = self.offset();
            let nearest = known.clamp(least, most);
            if nearest.0.abs_diff(known.0) >= SMALLEST_STEP_MICROS {
                self.offset.store(nearest.0, Relaxed);
            }
        }
        self.offset()
    }
}

/// For tests and simulations: a clock that takes its timeline for the wall clock.
impl From<Time> for Clock {
    fn from(start: Time) -> Self {
        Self { started: (Instant::now(), start), offset: 0.into(), follows_wall_clock: false }
    }
}

impl Offset {
    fn between(time: Time, wall: WallTime) -> Self {
        Self(wall.0.wrapping_sub(time.0).cast_signed())
    }

    pub fn to_wall(self, time: Time) -> WallTime {
        if time == Time::NEVER {
            WallTime::NEVER
        } else {
            WallTime(time.0.saturating_add_signed(self.0))
        }
    }

    #[inline]
    pub fn to_timeline(self, wall: WallTime) -> Time {
        if wall == WallTime::NEVER {
            Time::NEVER
        } else {
            Time(wall.0.saturating_sub_signed(self.0))
        }
    }
}

impl WallTime {
    pub const NEVER: Self = Self(u64::MAX);

    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64)
    }
}

impl Time {
    /// As a deadline: at once.
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub fn after_seconds(self, seconds: u32) -> Self {
        self + Duration::from_secs(seconds.into())
    }
}

/// Reads a duration such as `90s` or `1h 30m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    // humantime panics at the very end of the range of `Duration`, which so few digits cannot reach.
    const MAX_DIGITS: usize = 11;
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    (digits <= MAX_DIGITS).then(|| humantime::parse_duration(text).ok()).flatten()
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
