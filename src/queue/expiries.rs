//! When the entries of a tail expire, in a few numbers however many they are.

use std::ops::Range;
use std::time::Duration;

use super::{EXPIRY_INTERVAL, Entry};
use crate::clock::Time;

/// An expired entry may stay on disk for its lifetime divided by this. It is never delivered.
const GRACE_DIVISOR: u32 = 8;
/// A steady stream of messages with one lifetime takes `GRACE_DIVISOR + 2`.
const MAX_SPANS: usize = 16;

/// A tail cut into *spans* of neighbouring entries, oldest first. Empty if none of them expires.
///
/// A span whose entries expire at about the same time is dropped whole, unread. Any other is
/// *mixed*. It is read once an entry has outstayed its grace, and what is left is cut up afresh.
#[derive(Default)]
pub(super) struct Expiries {
    spans: Vec<Span>,
    /// The end of the span that was last chosen for reading. Nothing is merged into that one, so
    /// that the reading gets to its end.
    chosen: u64,
}

/// It starts where the span before it ends.
#[derive(Clone, Copy)]
pub(super) struct Span {
    end: u64,
    bytes: u64,
    latest_expiry: Time,
    /// When the first of its entries has outstayed its grace.
    due: Time,
}

impl Span {
    pub fn of(entry: &Entry) -> Self {
        let arrival = entry.content().envelope().received_at();
        let since = entry.options.dead_letter().map_or(arrival, |info| info.time);
        let latest_expiry = entry.expires_at();
        let due = match latest_expiry {
            Time::NEVER => Time::NEVER,
            time => time + ((time - since) / GRACE_DIVISOR).max(EXPIRY_INTERVAL),
        };
        Self { end: entry.place.seq + 1, bytes: entry.size() as u64, latest_expiry, due }
    }

    pub fn lasting(end: u64, bytes: u64) -> Self {
        Self { end, bytes, latest_expiry: Time::NEVER, due: Time::NEVER }
    }

    /// Entries that have to be read to learn when they expire.
    pub fn unseen(end: u64, bytes: u64) -> Self {
        Self { due: Time::ZERO, ..Self::lasting(end, bytes) }
    }

    fn is_mixed(&self) -> bool {
        self.latest_expiry > self.due
    }

    fn join(&self, other: &Self) -> Self {
        Self {
            end: self.end.max(other.end),
            bytes: self.bytes + other.bytes,
            latest_expiry: self.latest_expiry.max(other.latest_expiry),
            due: self.due.min(other.due),
        }
    }
}

impl Expiries {
    pub fn starting_with(span: Span) -> Self {
        Self { spans: vec![span], chosen: 0 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Takes one entry's span. It `is_oldest` if all others have higher seqs.
    pub fn add(&mut self, new: Span, is_oldest: bool) {
        let index = self.spans.partition_point(|span| span.end < new.end);
        let is_within = !is_oldest && index < self.spans.len();
        let neighbour = index.min(self.spans.len().saturating_sub(1));
        match self.spans.get_mut(neighbour) {
            Some(span) if is_within || !span.join(&new).is_mixed() => *span = span.join(&new),
            _ => {
                self.spans.reserve_exact(1);
                self.spans.insert(index, new);
                self.merge_surplus();
            }
        }
    }

    /// Merges the neighbours that leave the least to be read.
    fn merge_surplus(&mut self) {
        while self.spans.len() > MAX_SPANS {
            let joined = |index: usize| self.spans[index].join(&self.spans[index + 1]);
            let cost = |&index: &usize| match joined(index) {
                _ if self.spans[index..=index + 1].iter().any(|it| it.end == self.chosen) => {
                    u64::MAX
                }
                span if span.is_mixed() => span.bytes,
                _ => 0,
            };
            let index = (0..self.spans.len() - 1).min_by_key(cost).unwrap_or(0);
            self.spans[index] = joined(index);
            self.spans.remove(index + 1);
        }
    }

    /// An entry has left the tail.
    pub fn remove(&mut self, seq: u64, size: u64) {
        if let Some(span) = self.spans.iter_mut().find(|span| seq < span.end) {
            span.bytes = span.bytes.saturating_sub(size);
        }
    }

    /// Forgets the spans that end before the tail's first seq, and all if none of them expires.
    pub fn prune(&mut self, first_seq: u64) {
        self.spans.retain(|span| span.end > first_seq);
        if self.spans.iter().all(|span| span.due == Time::NEVER) {
            *self = Self::default();
        }
    }

    /// When a whole span will have expired.
    #[inline]
    pub fn next_drop(&self) -> Time {
        let soonest = self.spans.iter().map(|span| span.latest_expiry).min();
        soonest.map_or(Time::NEVER, |time| time + Duration::from_micros(1))
    }

    /// Takes out a span that has wholly expired. Returns its seqs and its size.
    pub fn take_expired(&mut self, now: Time) -> Option<(Range<u64>, u64)> {
        let index = self.spans.iter().position(|span| span.latest_expiry < now)?;
        Some((self.seqs_of(index), self.spans.remove(index).bytes))
    }

    /// When a mixed span has to be read.
    #[inline]
    pub fn next_read(&self) -> Time {
        let mixed = self.spans.iter().filter(|span| span.is_mixed());
        mixed.map(|span| span.due).min().unwrap_or(Time::NEVER)
    }

    /// Chooses a mixed span that is due, and returns its seqs.
    pub fn choose(&mut self, now: Time) -> Option<Range<u64>> {
        let spans = self.spans.iter().enumerate().filter(|(_, span)| span.is_mixed());
        let (index, span) = spans.min_by_key(|(_, span)| span.due).filter(|it| it.1.due <= now)?;
        self.chosen = span.end;
        Some(self.seqs_of(index))
    }

    /// The chosen span has been read up to `next`, and `live` is what is left of that part. Cuts
    /// the part up, unless `count_in`, which counts the tail's seqs, shows that it has others now.
    pub fn split_chosen(
        &mut self,
        live: &[Entry],
        next: u64,
        count_in: impl Fn(Range<u64>) -> u64,
    ) {
        let Some(index) = self.spans.iter().position(|span| span.end == self.chosen) else {
            return;
        };
        let Range { start, end } = self.seqs_of(index);
        let next = next.clamp(start, end);
        let live = live.iter().filter(|entry| (start..next).contains(&entry.place.seq));
        if live.clone().count() as u64 != count_in(start..next) {
            return;
        }
        let mut parts = Self::default();
        live.for_each(|entry| parts.add(Span::of(entry), false));
        let rest = self.spans[index];
        let bytes = rest.bytes.saturating_sub(parts.spans.iter().map(|span| span.bytes).sum());
        let rest = (count_in(next..end) > 0).then_some(Span { bytes, ..rest });
        self.spans.splice(index..=index, parts.spans.into_iter().chain(rest));
        self.merge_surplus();
        self.spans.shrink_to_fit();
    }

    fn seqs_of(&self, index: usize) -> Range<u64> {
        index.checked_sub(1).map_or(0, |before| self.spans[before].end)..self.spans[index].end
    }
}
