//! A backlog: head in memory, tail on disk. Sessions and groups share this one type.

mod admission;
mod contents;
mod entry;
mod expiries;
mod fences;
mod head;
mod limit;
pub mod marks;
mod paging;
mod qos0;
mod read;
mod saved;
mod stored;
mod tail;

use std::cell::Cell;
use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

pub use admission::{Admission, AdmissionState, Consumers};
pub use contents::Contents;
use contents::LazyContents;
pub use entry::{Cause, DeadLetterInfo, DeliveryOptions, Entry, JobId, Place, complete, release};
pub use limit::Limit;
use limit::Limiter;
use marks::Started;
use paging::Paging;
use qos0::Qos0Allowance;
use read::Purpose;
pub use read::{Page, Read, Snapshot, read_one, retry_at};
pub use saved::{RETAINED_QUEUE, STATE_QUEUE, Saved, StateKind};
pub use stored::{Deferred, Stored};
use tail::Gone;

use crate::budget::Charge;
use crate::clock::Time;
use crate::collections::Set;
use crate::context::Context;
use crate::message::Pool;
use crate::metrics::Counter;
use crate::store::{QueueId, RangeSet, Recovered, Wait};

/// Memory that a waiting message takes beyond its size.
pub const ENTRY_OVERHEAD: usize = 96;
/// Looking for expired messages reads the whole head, so it is done at most this often.
pub const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_PAGE_BYTES: usize = 128 << 10;

/// [`Contents`] within limits, and in step with the store and with what publishers are told.
///
/// It has no lock: its owner, an outbox or a group, pushes and pops under its own. Limits are
/// applied once for many of those, by [`Queue::end_change`], which both owners call as they unlock.
pub struct Queue {
    context: Arc<Context>,
    admission: Arc<AdmissionState>,
    limiter: Limiter,
    contents: LazyContents,
    paging: Paging,
    qos0: Qos0Allowance,
    /// How many entries have expired or been dropped.
    dropped: Cell<u64>,
    is_marked_expiring: bool,
    /// Since `end_change`.
    has_changed: bool,
    head_charge: Charge,
    qos0_charge: Charge,
}

impl Queue {
    pub fn new(context: Arc<Context>, limit: Limit) -> Self {
        Self {
            context,
            admission: Arc::default(),
            limiter: Limiter::new(limit),
            contents: LazyContents::default(),
            paging: Paging::default(),
            qos0: Qos0Allowance::default(),
            dropped: Cell::new(0),
            is_marked_expiring: false,
            has_changed: false,
            head_charge: Charge::default(),
            qos0_charge: Charge::default(),
        }
    }

    /// For one of many queues that each give out little at a time.
    pub fn with_small_head(context: Arc<Context>) -> Self {
        let mut queue = Self::new(context, Limit::NONE);
        queue.paging = Paging::with_small_head();
        queue
    }

    pub fn admission(&self) -> &Arc<AdmissionState> {
        &self.admission
    }

    /// What counts against `max_backlog`.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.limiter.counted_bytes(self.own_bytes())
    }

    /// Without what is lent.
    #[inline]
    pub fn own_bytes(&self) -> u64 {
        self.head().reliable_bytes() as u64 + self.tail().map_or(0, |tail| tail.bytes())
    }

    #[inline]
    pub fn is_over_limit(&self) -> bool {
        self.limiter.excess_bytes(self.own_bytes()) > 0
    }

    pub fn must_drop_oldest(&self) -> bool {
        self.limiter.must_drop_oldest(self.own_bytes())
    }

    pub fn set_limit(&mut self, limit: Limit) {
        self.limiter.set_limit(limit);
        self.has_changed = true;
    }

    /// For an owner that orders entries by their seqs. Its head is then stored before it spills.
    pub fn set_ordered_by_seq(&mut self, is_ordered: bool) {
        self.paging.set_ordered_by_seq(is_ordered);
    }

    #[inline]
    pub fn set_consumers(&mut self, consumers: Consumers) {
        self.admission.set_consumers(consumers);
        self.has_changed |= self.paging.set_has_consumer(consumers != Consumers::Absent);
    }

    /// Has publishers find the queue full, whatever it holds.
    #[inline]
    pub fn set_blocked(&mut self, is_blocked: bool) {
        self.has_changed |= self.limiter.set_blocked(is_blocked);
    }

    #[inline]
    pub fn set_lent_bytes(&mut self, bytes: usize) {
        self.has_changed |= self.limiter.set_lent_bytes(bytes);
    }

    // Entries come and go.

    /// Admission has been checked, so only QoS 0 can be turned away here.
    #[inline(always)]
    pub fn push(&mut self, mut entry: Entry, now: Time) {
        self.has_changed = true;
        if !entry.is_qos0() {
            self.store_if_due(&mut entry);
        } else if self.admission.is_dropping(now)
            && self.qos0.turns_away(self.contents.head(), &self.context)
        {
            return self.count_dropped(Counter::DroppedSlow, 1);
        }
        // One that is not stored was admitted before the tail began. Its publisher has nothing
        // there for it to overtake.
        let is_for_tail = entry.place.is_stored() && self.goes_on_in_tail();
        if !is_for_tail && !entry.is_qos0() {
            self.paging.note_growth();
        }
        self.contents.add_last(entry, is_for_tail, &self.context);
    }

    #[inline]
    fn goes_on_in_tail(&self) -> bool {
        self.tail().is_some() || self.admission.is_spilling()
    }

    /// Pushes entries of one QoS. If they `are_stored`, that is seldom more than moving them.
    #[inline]
    pub fn push_all(
        &mut self,
        entries: impl ExactSizeIterator<Item = Entry>,
        are_stored: bool,
        now: Time,
    ) {
        self.reserve(entries.len());
        if !are_stored || self.goes_on_in_tail() || self.has_fence() {
            return entries.for_each(|entry| self.push(entry, now));
        }
        self.has_changed = true;
        self.paging.note_growth();
        self.contents.extend_head(entries, &self.context);
    }

    /// Pushes entries of one QoS that their publisher has not stored, and stores them as it would.
    /// Returns the place of the first.
    pub fn store_and_push(
        &mut self,
        mut entries: Vec<Entry>,
        storing: (Consumers, &mut Wait),
        now: Time,
    ) -> Place {
        if self.admission.is_durable() && entries.first().is_some_and(|it| !it.is_qos0()) {
            self.stored().add_awaited(&mut entries, storing, self.context.deferral(now));
        } else if self.admission.is_spilling() {
            entries.iter_mut().for_each(|entry| self.store(entry));
        }
        let first = entries.first().map_or(Place::NOWHERE, |first| first.place);
        self.push_all(entries.into_iter(), first.is_stored(), now);
        first
    }

    /// Adds the message of another queue's entry, and returns the new entry. That is stored if the
    /// original is, so the caller may then release the original.
    pub fn push_copy(&mut self, original: &Entry, options: DeliveryOptions, now: Time) -> Entry {
        let mut copy = Entry { message: original.message.clone(), options, place: Place::NOWHERE };
        copy.options.set_id(original.id());
        if original.place.is_stored() {
            // The copy of a job must not be on disk before its `divvy-id` is.
            self.context.store.journal().write_receipts();
        }
        if original.place.is_stored() || self.goes_on_in_tail() {
            self.store(&mut copy);
        }
        self.store_if_due(&mut copy);
        self.push(copy.clone(), now);
        copy
    }

    /// Takes back an entry that was popped.
    pub fn push_front(&mut self, entry: Entry) {
        self.has_changed = true;
        self.paging.note_growth();
        self.contents.add_first(entry, &self.context);
    }

    /// Takes back stored entries that were popped and have left memory, in the order of their seqs.
    pub fn take_back_stored(&mut self, seqs: &RangeSet, bytes: u64) {
        if !seqs.is_empty() {
            let last_to_stay =
                self.head().entries().iter().rposition(|it| !it.options.can_be_read_back());
            let stored = Stored::new(&self.context.store, &self.admission);
            let stays = last_to_stay.map_or(0, |index| index + 1);
            self.contents.move_to_tail(stays, stored, &self.context);
            self.contents.add_unseen(seqs, bytes, true);
            self.has_changed = true;
        }
    }

    /// The next entry that is in memory and has not expired.
    #[inline]
    pub fn front(&mut self, now: Time) -> Option<&Entry> {
        while self.peek()?.expires_at() < now {
            self.drop_front(Counter::Expired);
        }
        self.peek()
    }

    /// The caller releases the entry once it is done with.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Entry> {
        self.peek()?;
        self.has_changed = true;
        self.qos0.note_pop();
        self.contents.take_first(&self.context)
    }

    /// Takes out the entry with this one's place, from a queue without fences. Returns whether it
    /// was here. The caller releases it.
    pub fn remove(&mut self, entry: &Entry) -> bool {
        let is_own = self.admission.store_id() == Some(entry.place.queue);
        self.has_changed = true;
        is_own && self.contents.remove_from_tail(entry)
            || self.contents.remove_from_head(entry.place, &self.context)
    }

    /// Takes out those of `wanted` that are here, from a queue without fences. They come from a
    /// snapshot. The caller releases them.
    pub fn take_all(&mut self, wanted: &[Entry]) -> Vec<Entry> {
        let ids = Set::from_iter(wanted.iter().filter_map(Entry::id));
        let is_wanted = |entry: &Entry| entry.id().is_some_and(|id| ids.contains(&id));
        let mut taken = self.contents.take_where(0, is_wanted, &self.context);
        let own = wanted.iter().filter(|it| Some(it.place.queue) == self.admission.store_id());
        taken.extend(own.filter(|it| self.contents.remove_from_tail(it)).cloned());
        self.has_changed = true;
        taken
    }

    fn drop_front(&mut self, counter: Counter) {
        self.pop().inspect(|entry| self.discard(entry, counter));
    }

    /// Releases and counts an entry that was popped and will not be delivered.
    pub fn discard(&self, entry: &Entry, counter: Counter) {
        release(&self.context.store, [entry]);
        self.count_dropped(counter, 1);
    }

    fn count_dropped(&self, counter: Counter, count: usize) {
        self.dropped.update(|dropped| dropped + count as u64);
        self.context.metrics.add(counter, count);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.get()
    }

    /// Removes the entries in memory that `is_unwanted`. Returns how many.
    pub fn drop_where(&mut self, is_unwanted: impl Fn(&Entry) -> bool) -> usize {
        self.drop_from(0, is_unwanted)
    }

    fn drop_from(&mut self, start: usize, is_unwanted: impl Fn(&Entry) -> bool) -> usize {
        let unwanted = self.contents.take_where(start, is_unwanted, &self.context);
        self.has_changed = true;
        release(&self.context.store, &unwanted);
        unwanted.len()
    }

    /// Removes what has expired, as far as that is known without a read, and what a stalled
    /// consumer may no longer keep.
    pub fn expire(&mut self, now: Time) {
        if let Some(start) = self.qos0.cut_if_stalled(self.contents.head(), &self.context, now) {
            let count = self.drop_from(start, Entry::is_qos0);
            self.count_dropped(Counter::DroppedSlow, count);
        }
        let (of_head, of_tail) = self.contents.take_expired(&self.context, now);
        release(&self.context.store, &of_head);
        self.count_dropped(Counter::Expired, of_head.len());
        self.forget(of_tail);
    }

    fn forget(&mut self, gone: Gone) {
        self.stored().release(&gone.seqs, gone.bytes);
        self.count_dropped(Counter::Expired, gone.expired as usize);
        self.has_changed = true;
    }

    /// The setting that QoS 0 messages have begun to be lost to. The owner's timer warns of it.
    pub fn take_qos0_loss(&mut self) -> Option<&'static str> {
        self.qos0.take_loss()
    }

    /// Removes everything, fences too. Returns how many entries there were.
    pub fn purge(&mut self) -> u64 {
        let count = self.len();
        let (head, tail) = self.contents.clear(&self.context);
        release(&self.context.store, &head);
        tail.inspect(|tail| self.stored().release(tail.seqs(), tail.bytes()));
        self.has_changed = true;
        count
    }

    /// Removes the queue from the store, with all that its owner has in flight.
    pub fn destroy(&mut self) {
        self.purge();
        self.stored().delete();
    }

    // Limits.

    /// Applies the limits, moves what is too much to disk, and tells publishers how things stand.
    /// Returns when the owner should next call [`Queue::plan_read`] and [`Queue::expire`].
    #[inline]
    pub fn end_change(&mut self, now: Time) -> Time {
        if self.has_changed {
            self.apply_limits(now);
        }
        if self.is_empty() {
            return Time::NEVER;
        }
        let must_look_again = self.qos0.needs_watching(self.head()) || self.paging.lacks_room();
        let next_look = if must_look_again { now + EXPIRY_INTERVAL } else { Time::NEVER };
        let of_tail = self.tail().map(|tail| tail.next_due(self.wanted().is_some()));
        of_tail.unwrap_or(Time::NEVER).min(self.head().next_expiry()).min(next_look)
    }

    fn apply_limits(&mut self, now: Time) {
        while self.head().reliable_bytes() > 0 && self.must_drop_oldest() {
            self.drop_front(Counter::DroppedOverflow);
        }
        self.mark_if_expiring();
        self.paging.apply(&mut self.contents, &self.admission, &self.context);
        self.contents.shrink();
        let own_bytes = self.own_bytes();
        self.admission.set_full(self.limiter.must_refuse(own_bytes) || self.paging.lacks_room());
        if self.limiter.must_close(own_bytes) {
            self.close();
        }
        let (head, context) = (self.contents.head(), &*self.context);
        self.qos0.weigh(head, &self.admission, context, now);
        context.backlog_memory.set(&mut self.head_charge, head.own_memory(Pool::Backlog));
        context.output_memory.set(&mut self.qos0_charge, head.own_memory(Pool::Output));
        self.has_changed = false;
    }

    /// After `end_change`, for a queue that is likely to stay empty once it is.
    #[inline]
    pub fn trim(&mut self) {
        self.contents.trim();
    }

    /// Whether `end_change` will store the head. Entries are read back in the order in which they
    /// were stored, so an owner that may give older ones back has to store those first.
    #[inline]
    pub fn is_about_to_spill(&self) -> bool {
        self.paging.room_for_head(self.head(), &self.admission, &self.context) == Some(true)
    }

    /// It collects no more, also after a restart.
    pub fn close(&self) {
        if !self.admission.is_closed() {
            // First, so that a publisher that finds it closed can wait for the mark.
            self.stored().set_mark(marks::CLOSED, 0);
            self.admission.close();
        }
    }

    // Reading from disk.

    /// How much to bring into the head now, and why.
    fn wanted(&self) -> Option<(usize, Purpose)> {
        if self.head().reliable_bytes() == 0 && self.must_drop_oldest() {
            let excess_bytes = self.limiter.excess_bytes(self.own_bytes());
            return Some((excess_bytes.min(1 << 20) as usize, Purpose::Fetch));
        }
        let page = self.paging.page(self.head(), &self.admission, &self.context);
        page.map(|bytes| (bytes, Purpose::ReadAhead))
    }

    /// The read that is due, if one is. What it finds has to go to [`Queue::absorb`].
    pub fn plan_read(&mut self, now: Time) -> Option<Read> {
        let id = self.admission.store_id()?;
        let mut needs = self.wanted().into_iter().chain([(SWEEP_PAGE_BYTES, Purpose::FindExpired)]);
        needs.find_map(|(bytes, purpose)| {
            let seqs = self.contents.begin_read(purpose, now)?;
            Some(Read::new(&self.context, (id, seqs), bytes, purpose))
        })
    }

    /// A read of entries that are stored in this queue, whether or not they are still in it.
    pub fn plan_read_of(&self, seqs: RangeSet, max_bytes: usize) -> Option<Read> {
        let entries = (self.admission.store_id()?, seqs);
        Some(Read::new(&self.context, entries, max_bytes, Purpose::Fetch))
    }

    pub fn absorb(&mut self, page: Page, now: Time) {
        if page.is_of(self) {
            let gone = self.contents.end_read(page, &self.context, now);
            self.paging.note_growth();
            self.forget(gone);
        }
    }

    /// Up to `count` entries after the first `skip`, to be read without the owner's lock.
    pub fn snapshot(&mut self, skip: u64, count: usize) -> Snapshot {
        let entries = self.contents.name_and_copy(skip.try_into().unwrap_or(usize::MAX), count);
        let (skip, count) = (skip.saturating_sub(self.in_memory() as u64), count - entries.len());
        let seqs = self.tail().map(|tail| tail.seqs().slice(skip, count as u64));
        Snapshot::new(entries, seqs.and_then(|seqs| self.plan_read_of(seqs, usize::MAX)))
    }

    // The store.

    /// For its marks, and for entries that are only on disk.
    #[inline]
    pub fn stored(&self) -> Stored<'_> {
        Stored::new(&self.context.store, &self.admission)
    }

    /// A durable queue stores what it holds and all that it is given. What is stored stays so when
    /// it is durable no longer. Returns its id in the store, which it has from now on either way.
    pub fn set_durable(&mut self, is_durable: bool) -> QueueId {
        let id = self.stored().id();
        if self.admission.is_durable() != is_durable {
            self.admission.set_durable(is_durable);
            self.has_changed = true;
            if is_durable {
                self.contents.store_head(Stored::new(&self.context.store, &self.admission));
            }
        }
        id
    }

    /// Stores the entry in this queue, unless it is stored or is QoS 0.
    #[inline]
    pub fn store(&self, entry: &mut Entry) {
        self.stored().add(entry);
    }

    /// Likewise, but only if the queue is durable, or if the entry must not overtake the tail.
    #[inline]
    pub fn store_if_due(&self, entry: &mut Entry) {
        let is_strict = || self.paging.is_ordered_by_seq() || self.has_fence();
        if !entry.place.is_stored()
            && (self.admission.is_durable() || self.admission.is_spilling() && is_strict())
        {
            self.store(entry);
        }
    }

    /// After a restart, only a queue with this mark is read through for expired messages.
    fn mark_if_expiring(&mut self) {
        let tail_expires = self.tail().is_some_and(|tail| tail.has_expiring());
        let expires = self.head().next_expiry() != Time::NEVER || tail_expires;
        if expires && !self.is_marked_expiring && self.admission.is_durable() {
            self.is_marked_expiring = true;
            self.stored().set_mark(marks::EXPIRING, 0);
        }
    }

    /// Makes this empty queue the durable one that was stored. Returns the entries that were in
    /// flight or had come back, oldest first, for the owner to place. Each goes through `prepare`
    /// as it is read.
    pub fn recover(
        &mut self,
        id: QueueId,
        recovered: &mut Recovered,
        prepare: fn(Entry) -> Entry,
    ) -> io::Result<Started> {
        // Only damage can have lost the queue. Its owner then gets a new one.
        let Some(stored) = recovered.queues.remove(&id) else {
            self.set_durable(true);
            return Ok(Vec::new());
        };
        self.admission.set_store_id(id);
        self.admission.set_durable(true);
        let loaded = stored::load(&self.context, (id, stored), prepare)?;
        self.is_marked_expiring = loaded.may_expire;
        if loaded.is_closed {
            self.admission.close();
        }
        for entry in loaded.out_of_turn {
            self.contents.add_last(entry, false, &self.context);
        }
        self.contents.add_unseen(&loaded.unread, loaded.unread_bytes, loaded.may_expire);
        self.has_changed = true;
        Ok(loaded.started)
    }

    pub fn check_invariants(&self) {
        assert!(!self.has_changed, "a batch was not ended");
        let mut reliable = self.head().entries().iter().filter(|entry| !entry.is_qos0());
        assert_eq!(reliable.clone().map(Entry::size).sum::<usize>(), self.head().reliable_bytes());
        assert!(!self.admission.is_durable() || reliable.all(|entry| entry.place.is_stored()));
        assert!(self.tail().is_none_or(|tail| !tail.seqs().is_empty()));
    }
}

impl Deref for Queue {
    type Target = Contents;

    #[inline]
    fn deref(&self) -> &Contents {
        &self.contents
    }
}

impl DerefMut for Queue {
    #[inline]
    fn deref_mut(&mut self) -> &mut Contents {
        &mut self.contents
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.contents.clear(&self.context);
        self.context.backlog_memory.set(&mut self.head_charge, 0);
        self.context.output_memory.set(&mut self.qos0_charge, 0);
    }
}
