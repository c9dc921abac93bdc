//! The part of a queue that is in memory.

use std::collections::VecDeque;

use super::stored::Stored;
use super::{ENTRY_OVERHEAD, EXPIRY_INTERVAL, Entry};
use crate::budget::Budget;
use crate::clock::Time;
use crate::context::Context;
use crate::message::Pool;

/// Entries in order, with sums that always agree with them. The sums also cover the followers of
/// the tail, which are in memory too.
pub(super) struct Head {
    entries: VecDeque<Entry>,
    sums: Sums,
}

struct Sums {
    /// The size of the QoS 1 and 2 entries.
    reliable_bytes: usize,
    /// The memory of the QoS 0 entries.
    qos0_memory: usize,
    /// For each [`Pool`], how much less the queue is charged because messages are pooled.
    discounts: Option<Box<[usize; 2]>>,
    /// When to look for expired entries.
    next_expiry: Time,
}

impl Default for Head {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Head {
    pub const EMPTY: Self = Self {
        entries: VecDeque::new(),
        sums: Sums { reliable_bytes: 0, qos0_memory: 0, discounts: None, next_expiry: Time::NEVER },
    };

    #[inline]
    pub fn entries(&self) -> &VecDeque<Entry> {
        &self.entries
    }

    #[inline]
    pub fn reliable_bytes(&self) -> usize {
        self.sums.reliable_bytes
    }

    /// What moving the QoS 1 and 2 entries to disk could free.
    #[inline]
    pub fn reliable_memory(&self) -> usize {
        match self.sums.reliable_bytes {
            0 => 0,
            bytes => bytes + self.entries.len() * ENTRY_OVERHEAD,
        }
    }

    #[inline]
    pub fn qos0_memory(&self) -> usize {
        self.sums.qos0_memory
    }

    /// What the queue itself is charged in this pool.
    #[inline]
    pub fn own_memory(&self, pool: Pool) -> usize {
        let full =
            if pool == Pool::Output { self.sums.qos0_memory } else { self.reliable_memory() };
        full - self.sums.discounts.as_ref().map_or(0, |discounts| discounts[pool as usize])
    }

    #[inline]
    pub fn next_expiry(&self) -> Time {
        self.sums.next_expiry
    }

    #[inline]
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
    }

    #[inline(always)]
    pub fn push_back(&mut self, entry: Entry, context: &Context) {
        // Entries are counted where they lie. Reading one on its way makes its move much slower.
        self.sums.count_in(self.entries.push_back_mut(entry), context);
    }

    pub fn count_in_follower(&mut self, entry: &Entry, context: &Context) {
        self.sums.count_in(entry, context);
    }

    pub fn count_out_follower(&mut self, entry: &Entry, context: &Context) {
        self.sums.count_out(entry, context);
    }

    /// For an entry that the sums cover already.
    pub fn push_counted(&mut self, entry: Entry) {
        self.entries.push_back(entry);
    }

    pub fn push_front(&mut self, entry: Entry, context: &Context) {
        self.sums.count_in(&entry, context);
        self.entries.push_front(entry);
    }

    #[inline(always)]
    pub fn pop_front(&mut self, context: &Context) -> Option<Entry> {
        self.sums.count_out(self.entries.front()?, context);
        self.entries.pop_front()
    }

    pub fn remove(&mut self, index: usize, context: &Context) -> Option<Entry> {
        self.entries.remove(index).inspect(|entry| self.sums.count_out(entry, context))
    }

    /// Takes out the entries from `start` on that `is_taken`.
    pub fn take_where(
        &mut self,
        start: usize,
        is_taken: impl Fn(&Entry) -> bool,
        context: &Context,
    ) -> Vec<Entry> {
        let (taken, kept): (Vec<_>, _) = self.entries.drain(start..).partition(is_taken);
        self.entries.extend(kept);
        taken.iter().for_each(|entry| self.sums.count_out(entry, context));
        taken
    }

    /// How many entries, and at least `least`, stay if the newest are moved to disk to meet `limit`.
    pub fn fitting(&self, limit: usize, least: usize) -> usize {
        let mut excess = self.reliable_memory().saturating_sub(limit);
        let mut stays = self.entries.len();
        for entry in self.entries.iter().skip(least).rev() {
            if excess == 0 || !entry.options.can_be_read_back() {
                break;
            }
            let freed = if entry.is_qos0() { 0 } else { entry.size() + ENTRY_OVERHEAD };
            (stays, excess) = (stays - 1, excess.saturating_sub(freed));
        }
        stays
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut()
    }

    /// Stores the entries that are not stored yet.
    pub fn store(&mut self, stored: Stored<'_>, has_tail: bool) {
        let last_stored = self.entries.iter().rposition(|entry| entry.place.is_stored());
        let in_turn_from = if has_tail { usize::MAX } else { last_stored.unwrap_or(0) };
        for (index, entry) in self.entries.iter_mut().enumerate() {
            if index < in_turn_from {
                stored.add_out_of_turn(entry);
            } else {
                stored.add(entry);
            }
        }
    }

    /// Expired entries have just been taken out.
    pub fn note_sweep<'a>(&mut self, followers: impl Iterator<Item = &'a Entry>, now: Time) {
        let own = self.entries.iter().map(Entry::expires_at);
        let soonest = own.chain(followers.map(Entry::expires_at)).min().unwrap_or(Time::NEVER);
        self.sums.next_expiry = soonest.max(now + EXPIRY_INTERVAL);
    }

    /// An empty head owns no memory.
    #[inline]
    pub fn shrink(&mut self) {
        if self.entries.is_empty() && self.sums.qos0_memory == 0 {
            *self = Self::default();
        } else if self.entries.len() < self.entries.capacity() / 8 {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }
}

impl Sums {
    #[inline(always)]
    fn count_in(&mut self, entry: &Entry, context: &Context) {
        if entry.message.is_pooled() {
            let (pool, budget) = pool_of(entry, context);
            budget.add(entry.message.hold(pool));
            self.discounts.get_or_insert_default()[pool as usize] += discount(entry);
        }
        if entry.is_qos0() {
            self.qos0_memory += entry.size() + ENTRY_OVERHEAD;
        } else {
            self.reliable_bytes += entry.size();
        }
        self.next_expiry = self.next_expiry.min(entry.expires_at());
    }

    #[inline(always)]
    fn count_out(&mut self, entry: &Entry, context: &Context) {
        if entry.message.is_pooled() {
            let (pool, budget) = pool_of(entry, context);
            budget.add(entry.message.let_go(pool));
            self.discounts.get_or_insert_default()[pool as usize] -= discount(entry);
        }
        if entry.is_qos0() {
            self.qos0_memory -= entry.size() + ENTRY_OVERHEAD;
        } else {
            self.reliable_bytes -= entry.size();
        }
    }
}

fn pool_of<'a>(entry: &Entry, context: &'a Context) -> (Pool, &'a Budget) {
    match entry.is_qos0() {
        true => (Pool::Output, &context.output_memory),
        false => (Pool::Backlog, &context.backlog_memory),
    }
}

/// All but the entry itself.
fn discount(entry: &Entry) -> usize {
    entry.content().size() + ENTRY_OVERHEAD - size_of::<Entry>()
}
