//! The part of a queue that is in memory.

use std::collections::VecDeque;

use super::{ENTRY_OVERHEAD, EXPIRY_INTERVAL, Entry};
use crate::clock::Time;

/// Entries in order, with sums that always agree with them.
pub(super) struct Head {
    entries: VecDeque<Entry>,
    /// The size of the QoS 1 and 2 entries.
    reliable_bytes: usize,
    /// The memory of the QoS 0 entries.
    qos0_memory: usize,
    /// When to look for expired entries.
    next_expiry: Time,
}

impl Default for Head {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            reliable_bytes: 0,
            qos0_memory: 0,
            next_expiry: Time::NEVER,
        }
    }
}

impl Head {
    #[inline]
    pub fn entries(&self) -> &VecDeque<Entry> {
        &self.entries
    }

    #[inline]
    pub fn reliable_bytes(&self) -> usize {
        self.reliable_bytes
    }

    /// What moving the QoS 1 and 2 entries to disk could free.
    #[inline]
    pub fn reliable_memory(&self) -> usize {
        match self.reliable_bytes {
            0 => 0,
            bytes => bytes + self.entries.len() * ENTRY_OVERHEAD,
        }
    }

    #[inline]
    pub fn qos0_memory(&self) -> usize {
        self.qos0_memory
    }

    #[inline]
    pub fn next_expiry(&self) -> Time {
        self.next_expiry
    }

    #[inline]
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
    }

    #[inline]
    pub fn push_back(&mut self, entry: Entry) {
        self.count_in(&entry);
        self.entries.push_back(entry);
    }

    pub fn push_front(&mut self, entry: Entry) {
        self.count_in(&entry);
        self.entries.push_front(entry);
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<Entry> {
        self.entries.pop_front().inspect(|entry| self.count_out(entry))
    }

    pub fn remove(&mut self, index: usize) -> Option<Entry> {
        self.entries.remove(index).inspect(|entry| self.count_out(entry))
    }

    /// Takes out the entries from `start` on that `is_taken`.
    pub fn take_where(&mut self, start: usize, is_taken: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        let (taken, kept): (Vec<_>, _) = self.entries.drain(start..).partition(is_taken);
        self.entries.extend(kept);
        taken.iter().for_each(|entry| self.count_out(entry));
        taken
    }

    /// `store` may change only an entry's place.
    pub fn store_each(&mut self, store: impl FnMut(&mut Entry)) {
        self.entries.iter_mut().for_each(store);
    }

    /// Expired entries have just been taken out.
    pub fn note_sweep(&mut self, now: Time) {
        let soonest = self.entries.iter().map(Entry::expires_at).min().unwrap_or(Time::NEVER);
        self.next_expiry = soonest.max(now + EXPIRY_INTERVAL);
    }

    /// An empty head owns no memory.
    #[inline]
    pub fn shrink(&mut self) {
        if self.entries.is_empty() {
            *self = Self::default();
        } else if self.entries.len() < self.entries.capacity() / 8 {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }

    #[inline]
    fn count_in(&mut self, entry: &Entry) {
        if entry.is_qos0() {
            self.qos0_memory += entry.size() + ENTRY_OVERHEAD;
        } else {
            self.reliable_bytes += entry.size();
        }
        self.next_expiry = self.next_expiry.min(entry.expires_at());
    }

    #[inline]
    fn count_out(&mut self, entry: &Entry) {
        if entry.is_qos0() {
            self.qos0_memory -= entry.size() + ENTRY_OVERHEAD;
        } else {
            self.reliable_bytes -= entry.size();
        }
    }
}
