//! Messages taken off the backlog that must wait for one member, so that others can go past.

use std::collections::BTreeMap;

use crate::clock::Time;
use crate::collections::Set;
use crate::queue::{EXPIRY_INTERVAL, Entry, Place};

/// The look-ahead: with this much parked, the backlog waits too.
pub(super) const MAX_COUNT: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;

/// A parked message's place in the order of arrival.
pub type Spot = i64;

/// Messages that were next but that no member with room could take, in their order of arrival.
///
/// All are in memory, so there is a limit, at which dealing waits. It lives under its group's lock.
pub(super) struct Parked {
    entries: BTreeMap<Spot, Entry>,
    /// The spot for the next newest. It never goes back.
    end: Spot,
    bytes: usize,
    /// The part of `bytes` that counts against `max_backlog`.
    job_bytes: usize,
    next_expiry: Time,
}

impl Default for Parked {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), end: 0, bytes: 0, job_bytes: 0, next_expiry: Time::NEVER }
    }
}

impl Parked {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn job_bytes(&self) -> usize {
        self.job_bytes
    }

    /// When to call [`Parked::expired`].
    #[inline]
    pub fn next_expiry(&self) -> Time {
        self.next_expiry
    }

    pub fn spot_of(&self, place: Place) -> Option<Spot> {
        self.entries.iter().find(|(_, entry)| entry.place == place).map(|(&spot, _)| spot)
    }

    /// Of those of `jobs` that are here.
    pub fn spots_of(&self, jobs: &[Entry]) -> Vec<Spot> {
        let ids = Set::from_iter(jobs.iter().filter_map(Entry::id));
        let is_wanted = |entry: &Entry| entry.id().is_some_and(|id| ids.contains(&id));
        self.entries.iter().filter(|(_, entry)| is_wanted(entry)).map(|(&spot, _)| spot).collect()
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.bytes, self.entries().map(Entry::size).sum::<usize>());
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() >= MAX_COUNT || self.bytes >= MAX_BYTES
    }

    /// Retries may go beyond the look-ahead, which a backlog would otherwise keep full.
    #[inline]
    pub fn has_room_for_retries(&self) -> bool {
        self.len() < MAX_COUNT + MAX_COUNT / 8 && self.bytes < 2 * MAX_BYTES
    }

    #[inline]
    pub fn oldest(&self) -> Option<Spot> {
        self.entries.first_key_value().map(|(&spot, _)| spot)
    }

    pub fn newest(&self) -> Option<Spot> {
        self.entries.last_key_value().map(|(&spot, _)| spot)
    }

    /// The first spot from `start` on whose message `is_wanted`, or else the end.
    pub fn find(&self, start: Spot, is_wanted: impl Fn(&Entry) -> bool) -> Spot {
        let found = self.entries.range(start..).find(|(_, entry)| is_wanted(entry));
        found.map_or(self.end, |(&spot, _)| spot)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.values_mut()
    }

    pub fn push_back(&mut self, entry: Entry) -> Spot {
        self.end += 1;
        self.insert(self.end - 1, entry)
    }

    pub fn push_front(&mut self, entry: Entry) -> Spot {
        self.insert(self.oldest().unwrap_or(self.end) - 1, entry)
    }

    /// `spot` is free: it is new, or its message was just taken.
    pub fn insert(&mut self, spot: Spot, entry: Entry) -> Spot {
        self.bytes += entry.size();
        self.job_bytes += if entry.is_qos0() { 0 } else { entry.size() };
        self.next_expiry = self.next_expiry.min(entry.expires_at());
        self.entries.insert(spot, entry);
        spot
    }

    pub fn take(&mut self, spot: Spot) -> Option<Entry> {
        let entry = self.entries.remove(&spot)?;
        self.bytes -= entry.size();
        self.job_bytes -= if entry.is_qos0() { 0 } else { entry.size() };
        Some(entry)
    }

    /// The spots of expired messages, which the caller then takes.
    pub fn expired(&mut self, now: Time) -> Vec<Spot> {
        if self.next_expiry > now {
            return Vec::new();
        }
        let times = || self.entries.iter().map(|(&spot, entry)| (spot, entry.expires_at()));
        let soonest = times().map(|(_, time)| time).filter(|&time| time >= now).min();
        self.next_expiry = soonest.unwrap_or(Time::NEVER).max(now + EXPIRY_INTERVAL);
        times().filter(|&(_, time)| time < now).map(|(spot, _)| spot).collect()
    }
}
