//! How many jobs a member may hold.
//!
//! A member that states no limit gets twice what it acknowledged in its last round trip, plus one.
//! A slow serial worker thus holds a few jobs, and one that could do more doubles every round trip.

use std::collections::VecDeque;
use std::time::Duration;

use smallvec::SmallVec;

use crate::clock::Time;

const START: u32 = 2;
/// Acknowledgements are counted over at least this long, which evens out scheduling hiccups.
const MIN_HORIZON: Duration = Duration::from_millis(25);
const BUCKETS: u32 = 16;
const SAMPLES: usize = 5;
/// A small window that has not been measured for this long may come from a round trip that is
/// out of date, as when jobs have become slower. It narrows to `START` for one new measurement.
const STALE_AFTER: Duration = Duration::from_secs(1);
const SMALL_WINDOW: u32 = 4;

/// How many unanswered jobs one member may hold: a stated limit, or else one that follows its pace.
#[derive(Clone, Default)]
pub(super) struct Credit {
    /// The smaller of Receive Maximum and `prefetch`, if either is stated.
    fixed: Option<u16>,
    /// The member has been silent on a full window, and may have one job more.
    is_stretched: bool,
    /// Recent acknowledgements: when each bucket began, and its count.
    buckets: VecDeque<(Time, u32)>,
    recent: u32,
    round_trips: SmallVec<[Duration; SAMPLES]>,
    median_round_trip: Duration,
    last_sample_at: Time,
    last_probe_at: Time,
}

impl Credit {
    pub fn set_limits(&mut self, receive_maximum: u16, prefetch: Option<u16>) {
        // Clients that have no limit in mind send the largest one.
        let stated = Some(receive_maximum).filter(|&maximum| maximum < u16::MAX);
        self.fixed = stated.into_iter().chain(prefetch).min();
    }

    #[inline]
    pub fn is_adaptive(&self) -> bool {
        self.fixed.is_none()
    }

    /// Until the next acknowledgement.
    pub fn stretch(&mut self) {
        self.is_stretched = true;
    }

    pub fn aged(&self, now: Time) -> Self {
        let mut aged = self.clone();
        aged.age(now);
        aged
    }

    /// A little under a round trip, so that jitter does not count one acknowledgement too many.
    fn horizon(&self) -> Duration {
        (self.median_round_trip - self.median_round_trip / 8).max(MIN_HORIZON)
    }

    /// Forgets acknowledgements that are no longer recent.
    #[inline]
    pub fn age(&mut self, now: Time) {
        while let Some(&(start, count)) = self.buckets.front()
            && start + self.horizon() < now
        {
            self.recent -= count;
            self.buckets.pop_front();
        }
    }

    #[inline]
    pub fn window(&self, now: Time) -> u32 {
        match (self.fixed, 2 * self.recent + 1) {
            (Some(fixed), _) => fixed.into(),
            (None, window) if self.is_stretched => window.max(START) + 1,
            (None, ..=SMALL_WINDOW) if self.last_probe_at + STALE_AFTER < now => START,
            (None, window) => window.max(START),
        }
    }

    /// About what the member has lately been getting through in `span`, or in `MIN_HORIZON` if that
    /// is longer.
    pub fn pace(&self, span: Duration) -> usize {
        (f64::from(self.recent) * span.max(MIN_HORIZON).div_duration_f64(self.horizon())) as usize
    }

    /// Returns whether a job sent to a member that holds `held` others measures its round trip.
    #[inline]
    pub fn probe(&mut self, held: u32, now: Time) -> bool {
        if held < START {
            self.last_probe_at = now;
        }
        held < START
    }

    pub fn sample(&mut self, sent_at: Time, now: Time) {
        if self.last_sample_at + STALE_AFTER < sent_at {
            self.round_trips.clear();
        } else if self.round_trips.len() == SAMPLES {
            self.round_trips.remove(0);
        }
        self.last_sample_at = now;
        self.round_trips.push(now - sent_at);
        let mut sorted = self.round_trips.clone();
        sorted.sort_unstable();
        self.median_round_trip = sorted[sorted.len() / 2];
    }

    pub fn acknowledged(&mut self, count: u32, now: Time) {
        let span = self.horizon() / BUCKETS;
        match self.buckets.back_mut() {
            Some((start, sum)) if now < *start + span => *sum += count,
            _ => self.buckets.push_back((now, count)),
        }
        (self.recent, self.is_stretched) = (self.recent + count, false);
        self.age(now);
    }
}
