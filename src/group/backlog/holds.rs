//! Under `hash`: keys that have a delayed job, and their later jobs, which wait behind it on disk.

use std::collections::BTreeSet;

use crate::clock::Time;
use crate::collections::Map;
use crate::queue::Entry;
use crate::store::RangeSet;

/// With this many keys and jobs held together, the rest of the backlog waits too.
const MAX_COUNT: u64 = 500_000;

/// Jobs that have left the backlog's queue but are still stored in it.
#[derive(Default)]
pub(super) struct HeldJobs {
    pub seqs: RangeSet,
    pub bytes: u64,
}

/// A held job takes no more memory than its seq. So one failing key does not use up the room for
/// parked messages, and the other keys go on.
///
/// A key's held jobs are newer than its parked ones, and older than those still in the backlog.
#[derive(Default)]
pub(super) struct Holds {
    /// How many delayed jobs each key has. Nearly always one.
    delayed: Map<u64, u32>,
    held: Map<u64, HeldJobs>,
    /// Sums over `held`.
    count: u64,
    bytes: u64,
    /// Keys that are ready for some of their held jobs to be read back.
    wanted: BTreeSet<u64>,
    /// After a read error, nothing is read before this.
    retry_at: Time,
    /// No more are planned until these have ended, since what they park may use up the room.
    reads_under_way: u32,
}

impl Holds {
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.delayed.len() as u64 + self.count >= MAX_COUNT
    }

    #[inline]
    pub fn is_delayed(&self, key: u64) -> bool {
        !self.delayed.is_empty() && self.delayed.contains_key(&key)
    }

    /// Whether a new job of this key has to be held.
    #[inline]
    pub fn applies_to(&self, key: u64) -> bool {
        self.is_delayed(key) || self.count > 0 && self.held.contains_key(&key)
    }

    pub fn add_delay(&mut self, key: u64) {
        *self.delayed.entry(key).or_default() += 1;
        self.wanted.remove(&key);
    }

    pub fn end_delay(&mut self, key: u64) {
        match self.delayed.get_mut(&key) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.delayed.remove(&key),
        }
    }

    /// Returns the keys that had a delayed job.
    pub fn end_all_delays(&mut self) -> Vec<u64> {
        let mut keys = Vec::from_iter(std::mem::take(&mut self.delayed).into_keys());
        keys.sort_unstable();
        keys
    }

    /// `job` is stored in the backlog's queue.
    pub fn hold(&mut self, key: u64, job: &Entry) {
        let held = self.held.entry(key).or_default();
        held.seqs.insert(job.place.seq);
        held.bytes += job.size() as u64;
        (self.count, self.bytes) = (self.count + 1, self.bytes + job.size() as u64);
    }

    /// Returns whether a job of this size was held.
    pub fn remove(&mut self, key: u64, seq: u64, size: usize) -> bool {
        let Some(held) = self.held.get_mut(&key).filter(|held| held.seqs.contains(seq)) else {
            return false;
        };
        held.seqs.remove(seq);
        let bytes = if held.seqs.is_empty() { held.bytes } else { held.bytes.min(size as u64) };
        (held.bytes, self.count, self.bytes) =
            (held.bytes - bytes, self.count - 1, self.bytes - bytes);
        if held.seqs.is_empty() {
            self.held.remove(&key);
            self.wanted.remove(&key);
        }
        true
    }

    /// The key has nothing parked, so it is ready for its held jobs unless it is delayed.
    #[inline]
    pub fn want(&mut self, key: u64) {
        if self.count > 0 && self.held.contains_key(&key) && !self.is_delayed(key) {
            self.wanted.insert(key);
        }
    }

    #[inline]
    pub fn next_read(&self, now: Time) -> Time {
        if self.wanted.is_empty() || self.reads_under_way > 0 {
            Time::NEVER
        } else {
            self.retry_at.max(now)
        }
    }

    pub fn begin_read(&mut self) {
        self.reads_under_way += 1;
    }

    pub fn end_read(&mut self, retry_at: Time) {
        self.reads_under_way = self.reads_under_way.saturating_sub(1);
        self.retry_at = self.retry_at.max(retry_at);
    }

    /// A key that is ready, and the seqs of up to `count` of its oldest held jobs.
    pub fn next_wanted(&mut self, count: u64) -> Option<(u64, RangeSet)> {
        let key = self.wanted.pop_first()?;
        Some((key, self.held.get(&key)?.seqs.slice(0, count)))
    }

    pub fn oldest(&self, key: u64) -> Option<u64> {
        Some(self.held.get(&key)?.seqs.first_range()?.start)
    }

    /// Of all keys together.
    pub fn seqs(&self) -> RangeSet {
        let mut seqs = RangeSet::new();
        let ranges = self.held.values().flat_map(|held| held.seqs.ranges());
        ranges.for_each(|range| seqs.insert_range(range));
        seqs
    }

    pub fn take_all(&mut self) -> HeldJobs {
        let jobs = HeldJobs { seqs: self.seqs(), bytes: self.bytes };
        *self = Self { delayed: std::mem::take(&mut self.delayed), ..Self::default() };
        jobs
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.count, self.held.values().map(|held| held.seqs.len()).sum::<u64>());
        assert_eq!(self.bytes, self.held.values().map(|held| held.bytes).sum::<u64>());
        assert!(
            self.wanted.iter().all(|&key| self.held.contains_key(&key) && !self.is_delayed(key))
        );
    }
}
