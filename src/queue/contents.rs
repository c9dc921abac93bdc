//! The entries of a queue in their order, wherever they are.

use std::ops::{Deref, DerefMut};

use super::fences::Fences;
use super::head::Head;
use super::read::{Page, Purpose};
use super::stored::Stored;
use super::tail::{Gone, Tail};
use super::{Entry, Place};
use crate::clock::Time;
use crate::context::Context;
use crate::store::RangeSet;

/// Every entry of the head is older than those of the tail. QoS 0 entries are never stored: those
/// that come after something on disk wait as the tail's *followers*.
///
/// It knows no limits and releases nothing. What is public here is part of [`super::Queue`].
#[derive(Default)]
pub struct Contents {
    head: Head,
    /// Never empty.
    tail: Option<Box<Tail>>,
    /// Only a session's backlog has any, and nothing is put back in that.
    fences: Option<Box<Fences>>,
}

/// Contents that take no memory before their first change, or after [`LazyContents::trim`]. Most
/// sessions' backlogs are empty most of the time.
#[derive(Default)]
pub(super) struct LazyContents(Option<Box<Contents>>);

impl LazyContents {
    #[inline]
    pub fn trim(&mut self) {
        self.0.take_if(|contents| contents.is_empty() && !contents.has_fence());
    }
}

impl Deref for LazyContents {
    type Target = Contents;

    #[inline(always)]
    fn deref(&self) -> &Contents {
        static EMPTY: Contents = Contents { head: Head::EMPTY, tail: None, fences: None };
        self.0.as_deref().unwrap_or(&EMPTY)
    }
}

impl DerefMut for LazyContents {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Contents {
        self.0.get_or_insert_default()
    }
}

impl Contents {
    #[inline]
    pub(super) fn head(&self) -> &Head {
        &self.head
    }

    #[inline]
    pub(super) fn tail(&self) -> Option<&Tail> {
        self.tail.as_deref()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ready() == 0 && self.tail.is_none()
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.in_memory() as u64 + self.tail().map_or(0, |tail| tail.seqs().len())
    }

    #[inline]
    pub(super) fn in_memory(&self) -> usize {
        self.ready() + self.tail().map_or(0, |tail| tail.followers().len())
    }

    /// The entries that can be popped without reading the disk.
    #[inline]
    pub fn ready(&self) -> usize {
        self.head.entries().len()
    }

    /// The next entry that is in memory.
    #[inline]
    pub fn peek(&self) -> Option<&Entry> {
        self.head.entries().front()
    }

    /// Whether at least `count` jobs that have been dealt before stand at the front.
    pub fn has_returned(&self, count: usize) -> bool {
        self.head.entries().get(count - 1).is_some_and(|entry| entry.options.attempt > 0)
    }

    /// Copies of up to `count` entries in memory after the first `skip`. Each has an id from now on.
    pub(super) fn name_and_copy(&mut self, skip: usize, count: usize) -> Vec<Entry> {
        let followers = self.tail.iter_mut().flat_map(|tail| tail.followers_mut());
        let entries = self.head.entries_mut().chain(followers);
        entries.skip(skip).take(count).map(Entry::name_and_copy).collect()
    }

    // Entries come and go.

    #[inline]
    pub fn reserve(&mut self, count: usize) {
        if self.tail.is_none() {
            self.head.reserve(count);
        }
    }

    /// For a queue without fences.
    #[inline(always)]
    pub(super) fn extend_head(&mut self, entries: impl Iterator<Item = Entry>, context: &Context) {
        entries.for_each(|entry| self.head.push_back(entry, context));
    }

    #[inline(always)]
    pub(super) fn add_last(&mut self, entry: Entry, is_for_tail: bool, context: &Context) {
        if let Some(fences) = &mut self.fences {
            fences.note_push(&entry);
        }
        match &mut self.tail {
            tail if is_for_tail => tail.get_or_insert_default().add(&entry),
            Some(tail) if entry.is_qos0() => {
                self.head.count_in_follower(&entry, context);
                tail.add_last_follower(entry);
            }
            _ => self.head.push_back(entry, context),
        }
    }

    pub(super) fn add_first(&mut self, entry: Entry, context: &Context) {
        self.head.push_front(entry, context);
    }

    /// See [`Tail::add_unseen`].
    pub(super) fn add_unseen(&mut self, seqs: &RangeSet, bytes: u64, may_expire: bool) {
        if !seqs.is_empty() {
            self.tail.get_or_insert_default().add_unseen(seqs, bytes, may_expire);
        }
    }

    #[inline(always)]
    pub(super) fn take_first(&mut self, context: &Context) -> Option<Entry> {
        if let Some(fences) = &mut self.fences {
            fences.note_pop(self.head.entries().front()?);
        }
        self.head.pop_front(context)
    }

    pub(super) fn remove_from_head(&mut self, place: Place, context: &Context) -> bool {
        let index = self.head.entries().iter().position(|entry| entry.place == place);
        index.and_then(|index| self.head.remove(index, context)).is_some()
    }

    pub(super) fn remove_from_tail(&mut self, entry: &Entry) -> bool {
        let was_here =
            self.tail.as_mut().is_some_and(|it| it.remove(entry.place.seq, entry.size()));
        self.trim_tail();
        was_here
    }

    /// Entries have left the tail. Its followers move up, and it ends if it is empty.
    fn trim_tail(&mut self) {
        while let Some(follower) = self.tail.as_mut().and_then(|tail| tail.pop_follower()) {
            self.head.push_counted(follower);
        }
        self.tail.take_if(|tail| tail.seqs().is_empty());
    }

    /// Takes out the entries in memory that `is_unwanted`, but for the first `start` of the head.
    pub(super) fn take_where(
        &mut self,
        start: usize,
        is_unwanted: impl Fn(&Entry) -> bool,
        context: &Context,
    ) -> Vec<Entry> {
        if let Some(fences) = &mut self.fences {
            fences.note_removal_from_memory(in_memory(&self.head, &self.tail), start, &is_unwanted);
        }
        let mut taken = self.head.take_where(start, &is_unwanted, context);
        if let Some(tail) = &mut self.tail {
            let followers = tail.take_followers(is_unwanted).into_iter();
            taken.extend(followers.inspect(|entry| self.head.count_out_follower(entry, context)));
        }
        taken
    }

    /// Takes out what has expired, as far as that is known without a read.
    pub(super) fn take_expired(&mut self, context: &Context, now: Time) -> (Vec<Entry>, Gone) {
        let mut of_head = Vec::new();
        if self.head.next_expiry() <= now {
            of_head = self.take_where(0, |entry| entry.expires_at() < now, context);
            self.head.note_sweep(self.tail.iter().flat_map(|tail| tail.followers()), now);
        }
        (of_head, self.change_tail(|tail, _| tail.take_expired(now)))
    }

    /// Takes out everything, fences too.
    pub(super) fn clear(&mut self, context: &Context) -> (Vec<Entry>, Option<Box<Tail>>) {
        self.fences = None;
        (self.take_where(0, |_| true, context), self.tail.take())
    }

    #[inline]
    pub(super) fn shrink(&mut self) {
        self.head.shrink();
    }

    // Entries move between the head and the tail.

    pub(super) fn store_head(&mut self, stored: Stored<'_>) {
        self.head.store(stored, self.tail.is_some());
    }

    /// Moves the entries behind the first `stays` of the head.
    pub(super) fn move_to_tail(&mut self, stays: usize, stored: Stored<'_>, context: &Context) {
        if self.tail.is_none() {
            // The whole head is stored first, so that seqs rise in the order of the queue.
            self.store_head(stored);
        }
        let mut rest = self.head.entries().iter().skip(stays);
        let Some(qos0_ahead) = rest.position(|entry| !entry.is_qos0()) else { return };
        let (mut moved, mut followers, mut last_seq) = (Vec::new(), Vec::new(), 0);
        for mut entry in self.head.take_where(stays + qos0_ahead, |_| true, context) {
            if entry.is_qos0() {
                self.head.count_in_follower(&entry, context);
                followers.push((last_seq, entry));
            } else {
                stored.add(&mut entry);
                last_seq = entry.place.seq;
                moved.push(entry);
            }
        }
        // Newest first, so that each is the tail's oldest.
        let tail = self.tail.get_or_insert_default();
        moved.iter().rev().for_each(|entry| tail.add(entry));
        followers.into_iter().rev().for_each(|(seq, entry)| tail.add_first_follower(seq, entry));
    }

    /// The seqs to read for this purpose, if such a read is due.
    pub(super) fn begin_read(&mut self, purpose: Purpose, now: Time) -> Option<RangeSet> {
        let tail = self.tail.as_mut()?;
        if purpose == Purpose::FindExpired { tail.begin_sweep(now) } else { tail.begin_refill(now) }
    }

    pub(super) fn end_read(&mut self, page: Page, context: &Context, now: Time) -> Gone {
        self.change_tail(|tail, head| {
            if page.purpose() == Purpose::FindExpired {
                return tail.end_sweep(page, now);
            }
            head.reserve(page.count());
            let take = |entry: Entry| match entry.place.is_stored() {
                true => head.push_back(entry, context),
                false => head.push_counted(entry),
            };
            tail.end_refill(page, take, now)
        })
    }

    fn change_tail(&mut self, change: impl FnOnce(&mut Tail, &mut Head) -> Gone) -> Gone {
        let Some(tail) = &mut self.tail else { return Gone::default() };
        let gone = change(tail, &mut self.head);
        if let Some(fences) = &mut self.fences {
            fences.note_removal_from_tail(gone.seqs.ranges().flatten(), tail.seqs());
        }
        self.trim_tail();
        gone
    }

    // Fences. `fences.rs` says what they are.

    fn fences(&mut self) -> &mut Fences {
        let on_disk = self.tail.as_ref().map(|tail| tail.seqs());
        self.fences.get_or_insert_with(|| Fences::new(in_memory(&self.head, &self.tail), on_disk))
    }

    /// Puts a fence after all that is waiting. Returns its number.
    pub fn add_fence(&mut self) -> u64 {
        self.fences().add_last()
    }

    /// Puts back a fence in a queue that has just been recovered, those with lower seqs first.
    pub fn restore_fence(&mut self, last_seq: u64) -> u64 {
        let seqs = 0..last_seq.saturating_add(1);
        let ahead = self.tail.as_ref().map_or(0, |tail| tail.seqs().count_in(seqs));
        self.fences().restore(ahead, last_seq)
    }

    /// Takes away the fences before this one, or all of them.
    pub fn remove_fences_before(&mut self, number: Option<u64>) {
        match self.fences.as_mut().zip(number) {
            Some((fences, number)) => fences.remove_before(number),
            None => self.fences = None,
        }
    }

    #[inline]
    pub fn has_fence(&self) -> bool {
        self.fences.is_some()
    }

    /// Whether nothing is ahead of the first fence.
    #[inline]
    pub fn is_at_fence(&self) -> bool {
        self.fences.as_ref().is_some_and(|fences| fences.is_first_reached())
    }

    /// What [`Queue::restore_fence`] takes, for a durable queue.
    pub fn last_seq_before_fence(&self, number: u64) -> u64 {
        self.fences.as_ref().map_or(0, |fences| fences.last_seq_before(number))
    }
}

fn in_memory<'a>(
    head: &'a Head,
    tail: &'a Option<Box<Tail>>,
) -> impl Iterator<Item = &'a Entry> + Clone {
    head.entries().iter().chain(tail.iter().flat_map(|tail| tail.followers()))
}
