//! The part of a queue that is only on disk. It costs about the same memory whatever its length.
//! The QoS 0 entries that must not overtake it are kept with it.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::Range;

use super::Entry;
use super::expiries::{Expiries, Span};
use super::read::Page;
use crate::clock::Time;
use crate::store::RangeSet;

/// How many separate ranges of seqs one read goes through.
const RANGES_PER_READ: usize = 64;

/// The seqs of stored entries, which is also their order, and what is known of their expiry.
///
/// A *refill* reads its first entries for the head. A *sweep* reads entries to find the expired
/// ones. At most one of each is under way, and the tail may change meanwhile.
#[derive(Default)]
pub(super) struct Tail {
    seqs: RangeSet,
    bytes: u64,
    expiries: Expiries,
    /// QoS 0 entries, which are never stored. Each waits here until no seq below its number is left.
    followers: VecDeque<(u64, Entry)>,
    /// After a read error, nothing is read before this.
    retry_at: Time,
    is_refilling: bool,
    is_sweeping: bool,
}

/// Entries that have left a tail for good, having expired or been found damaged.
#[derive(Default)]
pub(super) struct Gone {
    pub seqs: RangeSet,
    pub bytes: u64,
    pub expired: u64,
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

    fn first_seq(&self) -> u64 {
        self.seqs.first_range().map_or(u64::MAX, |range| range.start)
    }

    fn end_seq(&self) -> u64 {
        self.seqs.ranges().next_back().map_or(0, |range| range.end)
    }

    #[inline]
    pub fn add(&mut self, entry: &Entry) {
        if self.has_expiring() || entry.expires_at() != Time::NEVER {
            self.note_expiry(entry);
        }
        self.seqs.insert(entry.place.seq);
        self.bytes += entry.size() as u64;
    }

    pub fn followers(&self) -> impl ExactSizeIterator<Item = &Entry> + Clone {
        self.followers.iter().map(|(_, entry)| entry)
    }

    pub fn followers_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.followers.iter_mut().map(|(_, entry)| entry)
    }

    pub fn add_last_follower(&mut self, entry: Entry) {
        self.followers.push_back((self.end_seq(), entry));
    }

    /// For one that comes right after the entry with this seq.
    pub fn add_first_follower(&mut self, seq: u64, entry: Entry) {
        self.followers.push_front((seq + 1, entry));
    }

    /// The first follower, if its turn has come.
    pub fn pop_follower(&mut self) -> Option<Entry> {
        let first_seq = self.first_seq();
        self.followers.pop_front_if(|(end, _)| *end <= first_seq).map(|(_, entry)| entry)
    }

    pub fn take_followers(&mut self, is_taken: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        let (taken, kept): (VecDeque<_>, _) =
            self.followers.drain(..).partition(|(_, entry)| is_taken(entry));
        self.followers = kept;
        taken.into_iter().map(|(_, entry)| entry).collect()
    }

    fn note_expiry(&mut self, entry: &Entry) {
        if !self.has_expiring() && !self.seqs.is_empty() {
            self.expiries = Expiries::starting_with(Span::lasting(self.end_seq(), self.bytes));
        }
        self.expiries.add(Span::of(entry), entry.place.seq < self.first_seq());
    }

    /// Adds entries that it has not seen. If they `may_expire`, a sweep finds out when.
    pub fn add_unseen(&mut self, seqs: &RangeSet, bytes: u64, may_expire: bool) {
        seqs.ranges().for_each(|range| self.seqs.insert_range(range));
        self.bytes += bytes;
        if may_expire || self.has_expiring() {
            self.expiries = Expiries::starting_with(Span::unseen(self.end_seq(), self.bytes));
        }
    }

    /// Returns whether it was here.
    #[inline]
    pub fn remove(&mut self, seq: u64, size: usize) -> bool {
        let was_here = self.seqs.remove(seq);
        if was_here {
            self.bytes = self.bytes.saturating_sub(size as u64);
            if self.has_expiring() {
                self.expiries.remove(seq, size as u64);
                self.expiries.prune(self.first_seq());
            }
        }
        was_here
    }

    #[inline]
    pub fn has_expiring(&self) -> bool {
        !self.expiries.is_empty()
    }

    /// When to call [`Tail::take_expired`] or plan a read, given whether a refill `is_wanted`.
    #[inline]
    pub fn next_due(&self, is_wanted: bool) -> Time {
        // A consumer waits for it, so it goes before timers that have fallen behind.
        let refill = if is_wanted && !self.is_refilling { Time::ZERO } else { Time::NEVER };
        let sweep = if self.is_sweeping { Time::NEVER } else { self.expiries.next_read() };
        refill.min(sweep).max(self.retry_at).min(self.expiries.next_drop())
    }

    /// Takes out the entries that are known to have expired without reading them.
    pub fn take_expired(&mut self, now: Time) -> Gone {
        let mut gone = Gone::default();
        while let Some((span, bytes)) = self.expiries.take_expired(now) {
            self.ranges_in(span.clone()).for_each(|range| gone.seqs.insert_range(range));
            gone.expired += self.seqs.remove_range(span);
            (gone.bytes, self.bytes) = (gone.bytes + bytes, self.bytes.saturating_sub(bytes));
        }
        self.expiries.prune(self.first_seq());
        gone
    }

    fn ranges_in(&self, within: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let next = |range: &Range<u64>| self.seqs.range_from(range.end);
        std::iter::successors(self.seqs.range_from(within.start), next)
            .map(move |range| range.start..range.end.min(within.end))
            .take_while(|range| !range.is_empty())
    }

    fn first_seqs_in(&self, within: Range<u64>) -> RangeSet {
        let mut seqs = RangeSet::new();
        self.ranges_in(within).take(RANGES_PER_READ).for_each(|range| seqs.insert_range(range));
        seqs
    }

    /// The seqs to read for [`Tail::end_refill`], unless it is too soon for that.
    pub fn begin_refill(&mut self, now: Time) -> Option<RangeSet> {
        let is_due = self.retry_at <= now && !std::mem::replace(&mut self.is_refilling, true);
        is_due.then(|| self.first_seqs_in(0..u64::MAX))
    }

    /// Gives `take` the entries of `page` that are next, and the followers between them. Those that
    /// are gone come after them.
    pub fn end_refill(&mut self, page: Page, mut take: impl FnMut(Entry), now: Time) -> Gone {
        (self.is_refilling, self.retry_at) = (false, page.retry_at(now));
        let mut gone = Gone::default();
        for (seq, entry) in page.into_seqs() {
            match (self.first_seq().cmp(&seq), entry) {
                // Older entries came during the read, and have to go first.
                (Ordering::Less, _) => break,
                (Ordering::Greater, _) => {}
                (_, Some(_)) if !gone.seqs.is_empty() => break,
                (_, Some(entry)) => {
                    std::iter::from_fn(|| self.pop_follower()).for_each(&mut take);
                    self.remove(seq, entry.size());
                    take(entry);
                }
                (_, None) => {
                    self.remove(seq, 0);
                    gone.seqs.insert(seq);
                }
            }
        }
        gone
    }

    /// The seqs to read for [`Tail::end_sweep`], if a sweep is due.
    pub fn begin_sweep(&mut self, now: Time) -> Option<RangeSet> {
        if self.is_sweeping || now < self.retry_at {
            return None;
        }
        let span = self.expiries.choose(now)?;
        self.is_sweeping = true;
        Some(self.first_seqs_in(span))
    }

    pub fn end_sweep(&mut self, page: Page, now: Time) -> Gone {
        (self.is_sweeping, self.retry_at) = (false, page.retry_at(now));
        let (mut gone, mut live, next) = (Gone::default(), Vec::new(), page.end_seq());
        for (seq, entry) in page.into_seqs() {
            match entry {
                _ if !self.seqs.contains(seq) => {}
                Some(entry) if entry.expires_at() >= now => live.push(entry),
                entry => {
                    let size = entry.as_ref().map_or(0, Entry::size);
                    self.remove(seq, size);
                    gone.seqs.insert(seq);
                    gone.bytes += size as u64;
                    gone.expired += u64::from(entry.is_some());
                }
            }
        }
        self.expiries.split_chosen(&live, next, |range| self.seqs.count_in(range));
        self.expiries.prune(self.first_seq());
        gone
    }
}
