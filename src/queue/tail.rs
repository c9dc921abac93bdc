//! The part of a queue that is only on disk. It costs the same memory whatever its length.

use std::time::Duration;

use super::{EXPIRY_INTERVAL, Entry};
use crate::clock::Time;
use crate::store::RangeSet;

/// The pause after reading a whole tail for expired entries, for each entry in it.
const REST_PER_ENTRY: Duration = Duration::from_micros(5);

/// The seqs of stored entries, which is also their order, and what is known of their expiry.
/// A *sweep* reads through them to find the expired ones.
pub(super) struct Tail {
    seqs: RangeSet,
    bytes: u64,
    /// After a read error, nothing is read before this.
    retry_at: Time,
    /// The soonest expiry, or while a sweep is under way, the soonest that it has passed.
    soonest_expiry: Time,
    latest_expiry: Time,
    /// Whether entries expire in their order, so that a sweep can stop at the first live one.
    expires_in_order: bool,
    /// Where the sweep goes on, while there is one.
    sweep_cursor: Option<u64>,
}

impl Default for Tail {
    fn default() -> Self {
        Self {
            seqs: RangeSet::default(),
            bytes: 0,
            retry_at: Time::ZERO,
            soonest_expiry: Time::NEVER,
            latest_expiry: Time::ZERO,
            expires_in_order: true,
            sweep_cursor: None,
        }
    }
}

impl Tail {
    #[inline]
    pub fn seqs(&self) -> &RangeSet {
        &self.seqs
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    pub fn add(&mut self, entry: &Entry) {
        let expires_at = entry.expires_at();
        self.seqs.insert(entry.place.seq);
        self.bytes += entry.size() as u64;
        self.expires_in_order &= expires_at + EXPIRY_INTERVAL >= self.latest_expiry;
        self.soonest_expiry = self.soonest_expiry.min(expires_at);
        self.latest_expiry = self.latest_expiry.max(expires_at);
    }

    /// Adds entries that it has not seen. If they `may_expire`, a sweep finds out when.
    pub fn add_unseen(&mut self, seqs: &RangeSet, bytes: u64, may_expire: bool) {
        seqs.ranges().for_each(|range| self.seqs.insert_range(range));
        (self.bytes, self.expires_in_order) = (self.bytes + bytes, false);
        if may_expire {
            (self.soonest_expiry, self.sweep_cursor) = (Time::ZERO, None);
        }
    }

    /// Returns whether it was here.
    #[inline]
    pub fn remove(&mut self, seq: u64, size: usize) -> bool {
        let was_here = self.seqs.remove(seq);
        self.bytes = self.bytes.saturating_sub(if was_here { size as u64 } else { 0 });
        was_here
    }

    pub fn has_expiring(&self) -> bool {
        self.soonest_expiry != Time::NEVER
    }

    pub fn postpone_reads(&mut self, retry_at: Time) {
        self.retry_at = retry_at;
    }

    /// When to read from it, given whether its first entries `are_wanted`.
    pub fn next_read(&self, are_wanted: bool, now: Time) -> Time {
        let is_due = are_wanted || self.sweep_cursor.is_some();
        self.retry_at.max(if is_due { now } else { self.soonest_expiry })
    }

    /// Starts a sweep or goes on with one. Returns the seq to read from.
    pub fn sweep_from(&mut self) -> u64 {
        *self.sweep_cursor.get_or_insert_with(|| {
            self.soonest_expiry = Time::NEVER;
            0
        })
    }

    /// Takes the expired entries among `page` out of the tail, and leaves only those in `page`.
    pub fn sweep(&mut self, page: &mut Vec<Entry>, next_seq: u64, now: Time) {
        let live = page.iter().map(Entry::expires_at).filter(|&time| time >= now).min();
        page.retain(|it| it.expires_at() < now && self.remove(it.place.seq, it.size()));
        self.soonest_expiry = self.soonest_expiry.min(live.unwrap_or(Time::NEVER));
        let stops_early = self.expires_in_order && live.is_some();
        self.sweep_cursor =
            self.seqs.range_from(next_seq).map(|_| next_seq).filter(|_| !stops_early);
        if self.sweep_cursor.is_none() {
            let read = if stops_early { 0 } else { self.seqs.len().try_into().unwrap_or(u32::MAX) };
            let rested = now + EXPIRY_INTERVAL + REST_PER_ENTRY * read;
            self.soonest_expiry = self.soonest_expiry.max(rested);
        }
    }
}
