//! A backlog: head in memory, tail on disk. Sessions and groups share this one type.

mod admission;
mod entry;
mod expiries;
mod fences;
mod flags;
mod head;
pub mod marks;
mod qos0;
mod read;
mod saved;
mod stored;
mod tail;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use admission::{Admission, AdmissionState, Consumers};
pub use entry::{Cause, DeadLetterInfo, DeliveryOptions, Entry, JobId, Place, complete, release};
use fences::Fences;
use flags::{Flag, Flags};
use head::Head;
use marks::Started;
use qos0::Qos0Allowance;
use read::Purpose;
pub use read::{Page, Read, Snapshot, read_one, retry_at};
pub use saved::{RETAINED_QUEUE, STATE_QUEUE, Saved, StateKind};
use stored::Stored;
use tail::{Gone, Tail};

use crate::budget::Charge;
use crate::clock::Time;
use crate::collections::Set;
use crate::config::Overflow;
use crate::context::Context;
use crate::message::Pool;
use crate::metrics::Counter;
use crate::store::{QueueId, RangeSet, Recovered, Wait};

/// Memory that a waiting message takes beyond its size.
pub const ENTRY_OVERHEAD: usize = 96;
/// Looking for expired messages reads the whole head, so it is done at most this often.
pub const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_PAGE_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub max_bytes: u64,
    pub overflow: Overflow,
}

impl Limit {
    pub const NONE: Self = Self { max_bytes: u64::MAX, overflow: Overflow::Refuse };
}

/// Messages in order. Every QoS 1 or 2 entry of the head is older than those of the tail. QoS 0
/// entries wait only in the head, so they overtake what is on disk.
///
/// A queue that is not durable never writes its head to make room, since each queue would write
/// its own copy of a broadcast. Once its head is full it *spills*: publishers store what follows,
/// once for all destinations and only if the store has room, and that forms the tail.
///
/// It has no lock: its owner, an outbox or a group, pushes and pops under its own. Limits are
/// applied once for many of those, by [`Queue::end_batch`], which both owners call as they unlock.
pub struct Queue {
    context: Arc<Context>,
    admission: Arc<AdmissionState>,
    max_bytes: u64,
    overflow: Overflow,
    head: Head,
    tail: Option<Box<Tail>>,
    /// The size of entries that the owner has popped and keeps waiting elsewhere.
    lent_bytes: usize,
    /// Only a session's backlog has any, and nothing is put back in that.
    fences: Option<Box<Fences>>,
    qos0: Qos0Allowance,
    flags: Flags,
    /// Since `end_batch`: whether anything has changed, and whether the head has more to move.
    has_changed: bool,
    head_has_grown: bool,
    head_charge: Charge,
    qos0_charge: Charge,
}

impl Queue {
    pub fn new(context: Arc<Context>, limit: Limit) -> Self {
        Self {
            context,
            admission: Arc::default(),
            max_bytes: limit.max_bytes,
            overflow: limit.overflow,
            head: Head::default(),
            tail: None,
            lent_bytes: 0,
            fences: None,
            qos0: Qos0Allowance::default(),
            flags: Flags::default(),
            has_changed: false,
            head_has_grown: false,
            head_charge: Charge::default(),
            qos0_charge: Charge::default(),
        }
    }

    /// For one of many queues that each give out little at a time.
    pub fn with_small_head(context: Arc<Context>) -> Self {
        let mut queue = Self::new(context, Limit::NONE);
        queue.flags.set(Flag::SmallHead, true);
        queue
    }

    pub fn admission(&self) -> &Arc<AdmissionState> {
        &self.admission
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ready() == 0 && self.tail.is_none()
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.ready() as u64 + self.tail.as_ref().map_or(0, |tail| tail.seqs().len())
    }

    /// The entries that can be popped without reading the disk.
    #[inline]
    pub fn ready(&self) -> usize {
        self.head.entries().len()
    }

    /// What counts against `max_backlog`.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.own_bytes() + self.lent_bytes as u64
    }

    /// Without what is lent.
    #[inline]
    pub fn own_bytes(&self) -> u64 {
        self.head.reliable_bytes() as u64 + self.tail.as_ref().map_or(0, |tail| tail.bytes())
    }

    #[inline]
    pub fn is_over_limit(&self) -> bool {
        self.bytes() > self.max_bytes
    }

    pub fn must_drop_oldest(&self) -> bool {
        self.overflow == Overflow::DropOldest && self.is_over_limit()
    }

    /// Whether at least `count` jobs that have been dealt before stand at the front.
    pub fn has_returned(&self, count: usize) -> bool {
        self.head.entries().get(count - 1).is_some_and(|entry| entry.options.attempt > 0)
    }

    pub fn set_limit(&mut self, limit: Limit) {
        (self.max_bytes, self.overflow, self.has_changed) = (limit.max_bytes, limit.overflow, true);
    }

    /// For an owner that orders entries by their seqs. Its head is then stored before it spills.
    pub fn set_ordered_by_seq(&mut self, is_ordered: bool) {
        self.flags.set(Flag::OrderedBySeq, is_ordered);
    }

    #[inline]
    pub fn set_consumers(&mut self, consumers: Consumers) {
        self.admission.set_consumers(consumers);
        let has_consumer = consumers != Consumers::Absent;
        if self.flags.has(Flag::Consumer) != has_consumer {
            self.flags.set(Flag::Consumer, has_consumer);
            (self.has_changed, self.head_has_grown) = (true, true);
        }
    }

    /// Has publishers find the queue full, whatever it holds.
    #[inline]
    pub fn set_blocked(&mut self, is_blocked: bool) {
        self.has_changed |= self.flags.has(Flag::Blocked) != is_blocked;
        self.flags.set(Flag::Blocked, is_blocked);
    }

    #[inline]
    pub fn set_lent_bytes(&mut self, bytes: usize) {
        self.has_changed |= self.lent_bytes != bytes;
        self.lent_bytes = bytes;
    }

    // Entries come and go.

    #[inline]
    pub fn reserve(&mut self, count: usize) {
        if self.tail.is_none() {
            self.head.reserve(count);
        }
    }

    /// Admission has been checked, so only QoS 0 can be turned away here.
    #[inline]
    pub fn push(&mut self, mut entry: Entry, now: Time) {
        self.has_changed = true;
        if !entry.is_qos0() {
            self.store_if_due(&mut entry);
        } else if self.admission.is_dropping(now) && self.qos0.turns_away(&self.head, &self.context)
        {
            return self.context.metrics.add(Counter::DroppedSlow, 1);
        }
        if let Some(fences) = &mut self.fences {
            fences.note_push(&entry);
        }
        // One that is not stored was admitted before the tail began. Its publisher has nothing
        // there for it to overtake.
        if entry.place.is_stored() && (self.tail.is_some() || self.admission.is_spilling()) {
            self.tail.get_or_insert_default().add(&entry);
        } else {
            self.head_has_grown |= !entry.is_qos0();
            self.head.push_back(entry, &self.context);
        }
    }

    /// Pushes entries of one QoS that their publisher has not stored, and stores them as it would.
    pub fn store_and_push(
        &mut self,
        mut entries: Vec<Entry>,
        (consumers, wait): (Consumers, &mut Wait),
        now: Time,
    ) {
        if self.admission.is_durable() && entries.first().is_some_and(|it| !it.is_qos0()) {
            self.stored().add_awaited(&mut entries, consumers, wait);
        } else if self.admission.is_spilling() {
            entries.iter_mut().for_each(|entry| self.store(entry));
        }
        self.reserve(entries.len());
        entries.into_iter().for_each(|entry| self.push(entry, now));
    }

    /// Adds the message of another queue's entry, and returns the new entry. That is stored if the
    /// original is, so the caller may then release the original.
    pub fn push_copy(&mut self, original: &Entry, options: DeliveryOptions, now: Time) -> Entry {
        let mut copy = Entry { message: original.message.clone(), options, place: Place::NOWHERE };
        copy.options.set_id(original.id());
        if original.place.is_stored() || self.tail.is_some() || self.admission.is_spilling() {
            self.store(&mut copy);
        }
        self.store_if_due(&mut copy);
        self.push(copy.clone(), now);
        copy
    }

    /// Takes back an entry that was popped.
    pub fn push_front(&mut self, entry: Entry) {
        (self.has_changed, self.head_has_grown) = (true, true);
        self.head.push_front(entry, &self.context);
    }

    /// Takes back stored entries that were popped and have left memory, in the order of their seqs.
    pub fn take_back_stored(&mut self, seqs: &RangeSet, bytes: u64) {
        if !seqs.is_empty() {
            let last_to_stay =
                self.head.entries().iter().rposition(|it| !it.options.can_be_read_back());
            self.move_to_tail(last_to_stay.map_or(0, |index| index + 1));
            self.tail.get_or_insert_default().add_unseen(seqs, bytes, true);
            self.has_changed = true;
        }
    }

    /// The next entry that is in memory.
    pub fn peek(&self) -> Option<&Entry> {
        self.head.entries().front()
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
    #[inline]
    pub fn pop(&mut self) -> Option<Entry> {
        let entry = self.head.pop_front(&self.context)?;
        self.has_changed = true;
        self.qos0.note_pop();
        if let Some(fences) = &mut self.fences {
            fences.note_pop(&entry);
        }
        Some(entry)
    }

    /// Takes out the entry with this one's place, from a queue without fences. Returns whether it
    /// was here. The caller releases it.
    pub fn remove(&mut self, entry: &Entry) -> bool {
        let is_own = self.admission.store_id() == Some(entry.place.queue);
        let was_on_disk = is_own
            && self.tail.as_mut().is_some_and(|tail| tail.remove(entry.place.seq, entry.size()));
        self.tail.take_if(|tail| tail.seqs().is_empty());
        self.has_changed = true;
        let in_head = || self.head.entries().iter().position(|it| it.place == entry.place);
        was_on_disk || in_head().and_then(|index| self.head.remove(index, &self.context)).is_some()
    }

    /// Takes out those of `wanted` that are here, from a queue without fences. They come from a
    /// snapshot. The caller releases them.
    pub fn take_all(&mut self, wanted: &[Entry]) -> Vec<Entry> {
        let ids = Set::from_iter(wanted.iter().filter_map(Entry::id));
        let is_wanted = |entry: &Entry| entry.id().is_some_and(|id| ids.contains(&id));
        let mut taken = self.head.take_where(0, is_wanted, &self.context);
        if let Some(tail) = &mut self.tail {
            let own = wanted.iter().filter(|it| Some(it.place.queue) == self.admission.store_id());
            taken.extend(own.filter(|it| tail.remove(it.place.seq, it.size())).cloned());
        }
        self.tail.take_if(|tail| tail.seqs().is_empty());
        self.has_changed = true;
        taken
    }

    fn drop_front(&mut self, counter: Counter) {
        self.pop().inspect(|entry| self.discard(entry, counter));
    }

    /// Releases and counts an entry that was popped and will not be delivered.
    pub fn discard(&self, entry: &Entry, counter: Counter) {
        release(&self.context.store, [entry]);
        self.context.metrics.add(counter, 1);
    }

    /// Removes the entries in memory that `is_unwanted`. Returns how many.
    pub fn drop_where(&mut self, is_unwanted: impl Fn(&Entry) -> bool) -> usize {
        self.drop_from(0, is_unwanted)
    }

    fn drop_from(&mut self, start: usize, is_unwanted: impl Fn(&Entry) -> bool) -> usize {
        if let Some(fences) = &mut self.fences {
            fences.note_removal_from_head(self.head.entries(), start, &is_unwanted);
        }
        let unwanted = self.head.take_where(start, is_unwanted, &self.context);
        self.has_changed = true;
        release(&self.context.store, &unwanted);
        unwanted.len()
    }

    /// Removes what has expired, as far as that is known without a read, and what a stalled
    /// consumer may no longer keep.
    pub fn expire(&mut self, now: Time) {
        self.has_changed |= self.flags.has(Flag::LacksRoom);
        if let Some(start) = self.qos0.cut_if_stalled(&self.head, &self.context, now) {
            let count = self.drop_from(start, Entry::is_qos0);
            self.context.metrics.add(Counter::DroppedSlow, count);
        }
        if self.head.next_expiry() <= now {
            let count = self.drop_where(|entry| entry.expires_at() < now);
            self.context.metrics.add(Counter::Expired, count);
            self.head.note_sweep(now);
        }
        if let Some(gone) = self.tail.as_mut().map(|tail| tail.take_expired(now)) {
            self.forget(gone);
        }
    }

    fn forget(&mut self, gone: Gone) {
        if let Some((fences, tail)) = self.fences.as_mut().zip(self.tail.as_ref()) {
            fences.note_removal_from_tail(gone.seqs.ranges().flatten(), tail.seqs());
        }
        self.release_seqs(&gone.seqs, gone.bytes);
        self.context.metrics.add(Counter::Expired, gone.expired as usize);
        self.tail.take_if(|tail| tail.seqs().is_empty());
        self.has_changed = true;
    }

    /// The setting that QoS 0 messages have begun to be lost to. The owner's timer warns of it.
    pub fn take_qos0_loss(&mut self) -> Option<&'static str> {
        self.qos0.take_loss()
    }

    /// Removes everything, fences too. Returns how many entries there were.
    pub fn purge(&mut self) -> u64 {
        let count = self.len();
        self.fences = None;
        self.drop_where(|_| true);
        self.tail.take().inspect(|tail| self.release_seqs(tail.seqs(), tail.bytes()));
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
    pub fn end_batch(&mut self, now: Time) -> Time {
        if self.has_changed {
            self.apply_limits(now);
        }
        if self.is_empty() {
            return Time::NEVER;
        }
        let must_look_again =
            self.qos0.needs_watching(&self.head) || self.flags.has(Flag::LacksRoom);
        let next_look = if must_look_again { now + EXPIRY_INTERVAL } else { Time::NEVER };
        let of_tail = |tail: &Tail| tail.next_due(self.wanted().is_some(), now);
        self.tail
            .as_deref()
            .map_or(Time::NEVER, of_tail)
            .min(self.head.next_expiry())
            .min(next_look)
    }

    fn apply_limits(&mut self, now: Time) {
        while self.head.reliable_bytes() > 0 && self.must_drop_oldest() {
            self.drop_front(Counter::DroppedOverflow);
        }
        self.mark_if_expiring();
        if self.admission.is_durable() {
            self.shorten_head();
        }
        self.update_spilling();
        self.head.shrink();
        let (is_over, overflow) = (self.is_over_limit(), self.overflow);
        let is_blocked = self.flags.has(Flag::Blocked) || self.flags.has(Flag::LacksRoom);
        self.admission.set_full(is_blocked || is_over && overflow == Overflow::Refuse);
        if is_over && overflow == Overflow::EndSession {
            self.close();
        }
        self.qos0.weigh(&self.head, &self.admission, &self.context, now);
        self.context.backlog_memory.set(&mut self.head_charge, self.head.own_memory(Pool::Backlog));
        self.context.output_memory.set(&mut self.qos0_charge, self.head.own_memory(Pool::Output));
        self.has_changed = false;
    }

    fn head_limit(&self) -> usize {
        let budget = &self.context.backlog_memory;
        let is_unread = !self.flags.has(Flag::Consumer);
        if is_unread && (self.admission.is_durable() || budget.is_spent()) {
            return 0;
        }
        head::limit(budget, self.flags.has(Flag::SmallHead))
    }

    /// It leaves room for the runs that publishers have been admitted with.
    #[inline]
    fn is_head_full(&self) -> bool {
        self.head.reliable_bytes() > 0
            && !self.admission.is_durable()
            && self.head.reliable_memory() > self.head_limit() / 8 * 7
    }

    /// Whether `end_batch` will store the head. Entries are read back in the order in which they
    /// were stored, so an owner that may give older ones back has to store those first.
    #[inline]
    pub fn is_about_to_spill(&self) -> bool {
        self.must_store_head() && self.context.store.room() > self.head.reliable_memory() as u64
    }

    #[inline]
    fn must_store_head(&self) -> bool {
        self.flags.has(Flag::OrderedBySeq) && !self.admission.is_spilling() && self.is_head_full()
    }

    fn update_spilling(&mut self) {
        let lacks_room = self.must_store_head() && !self.is_about_to_spill();
        self.flags.set(Flag::LacksRoom, lacks_room);
        if !lacks_room && self.must_store_head() {
            self.store_head();
        }
        let is_spilling = self.tail.is_some() || !lacks_room && self.is_head_full();
        if is_spilling {
            self.stored().id();
        }
        self.admission.set_spilling(is_spilling);
    }

    /// Moves the newest entries of a durable head that is too large to the tail.
    fn shorten_head(&mut self) {
        // Without this, QoS 0 entries, which cannot move, would be looked over again and again.
        let may_move = std::mem::take(&mut self.head_has_grown) || self.head.qos0_memory() == 0;
        if may_move && self.head.reliable_bytes() > 0 {
            let stays = self.head.fitting(self.head_limit(), self.flags.has(Flag::Consumer).into());
            if stays < self.ready() {
                self.move_to_tail(stays);
            }
        }
    }

    /// Moves the QoS 1 and 2 entries behind the first `stays` of the head.
    fn move_to_tail(&mut self, stays: usize) {
        if self.tail.is_none() {
            // The whole head is stored first, so that seqs rise in the order of the queue.
            self.store_head();
        }
        let mut moved = self.head.take_where(stays, |entry| !entry.is_qos0(), &self.context);
        moved.iter_mut().for_each(|entry| self.store(entry));
        // Newest first, so that each is the tail's oldest.
        moved.iter().rev().for_each(|entry| self.tail.get_or_insert_default().add(entry));
    }

    /// It collects no more, also after a restart.
    pub fn close(&self) {
        if !self.admission.is_closed() {
            // First, so that a publisher that finds it closed can wait for the mark.
            self.set_mark(marks::CLOSED, 0);
            self.admission.close();
        }
    }

    // Reading from disk.

    /// How much to bring into the head now, and why.
    fn wanted(&self) -> Option<(usize, Purpose)> {
        if self.head.reliable_bytes() == 0 && self.must_drop_oldest() {
            return Some(((self.bytes() - self.max_bytes).min(1 << 20) as usize, Purpose::Fetch));
        }
        let limit = self.head_limit();
        let has_room = self.flags.has(Flag::Consumer) && self.head.reliable_memory() <= limit / 2;
        has_room.then_some((head::page_bytes(limit), Purpose::ReadAhead))
    }

    /// The read that is due, if one is. What it finds has to go to [`Queue::absorb`].
    pub fn plan_read(&mut self, now: Time) -> Option<Read> {
        let (wanted, id, tail) = (self.wanted(), self.admission.store_id()?, self.tail.as_mut()?);
        let (seqs, (bytes, purpose)) = match wanted.and_then(|_| tail.begin_refill(now)) {
            Some(seqs) => (seqs, wanted?),
            None => (tail.begin_sweep(now)?, (SWEEP_PAGE_BYTES, Purpose::FindExpired)),
        };
        Some(Read::new(&self.context, (id, seqs), bytes, purpose))
    }

    /// A read of entries that are stored in this queue, whether or not they are still in it.
    pub fn plan_read_of(&self, seqs: RangeSet, max_bytes: usize) -> Option<Read> {
        Some(Read::new(
            &self.context,
            (self.admission.store_id()?, seqs),
            max_bytes,
            Purpose::Fetch,
        ))
    }

    pub fn absorb(&mut self, page: Page, now: Time) {
        let is_own = page.is_of(self);
        let Some(tail) = self.tail.as_mut().filter(|_| is_own) else { return };
        let gone = if page.purpose() == Purpose::FindExpired {
            tail.end_sweep(page, now)
        } else {
            self.head_has_grown = true;
            self.head.reserve(page.count());
            tail.end_refill(page, |entry| self.head.push_back(entry, &self.context), now)
        };
        self.forget(gone);
    }

    /// Up to `count` entries after the first `skip`, to be read without the owner's lock.
    pub fn snapshot(&mut self, skip: u64, count: usize) -> Snapshot {
        let entries = self.head.name_and_copy(skip.try_into().unwrap_or(usize::MAX), count);
        let (skip, count) = (skip.saturating_sub(self.ready() as u64), count - entries.len());
        let seqs = self.tail.as_ref().map(|tail| tail.seqs().slice(skip, count as u64));
        Snapshot::new(entries, seqs.and_then(|seqs| self.plan_read_of(seqs, usize::MAX)))
    }

    // The store.

    #[inline]
    fn stored(&self) -> Stored<'_> {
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
                self.store_head();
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
        let is_strict = || self.flags.has(Flag::OrderedBySeq) || self.has_fence();
        if !entry.place.is_stored()
            && (self.admission.is_durable() || self.admission.is_spilling() && is_strict())
        {
            self.store(entry);
        }
    }

    fn store_head(&mut self) {
        self.head.store(Stored::new(&self.context.store, &self.admission), self.tail.is_some());
    }

    /// Releases stored entries that are not in memory, and that take `bytes` together.
    pub fn release_seqs(&self, seqs: &RangeSet, bytes: u64) {
        self.stored().release(seqs, bytes);
    }

    /// Does nothing for a queue that would not survive a restart.
    pub fn set_mark(&self, key: u64, value: u128) {
        self.stored().set_mark(key, value);
    }

    pub fn clear_mark(&self, key: u64) {
        self.stored().clear_mark(key);
    }

    /// After a restart, only a queue with this mark is read through for expired messages.
    fn mark_if_expiring(&mut self) {
        let tail_expires = self.tail.as_ref().is_some_and(|tail| tail.has_expiring());
        let expires = self.head.next_expiry() != Time::NEVER || tail_expires;
        if expires && !self.flags.has(Flag::MarkedExpiring) && self.admission.is_durable() {
            self.flags.set(Flag::MarkedExpiring, true);
            self.set_mark(marks::EXPIRING, 0);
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
        self.flags.set(Flag::MarkedExpiring, loaded.may_expire);
        if loaded.is_closed {
            self.admission.close();
        }
        loaded.out_of_turn.into_iter().for_each(|entry| self.head.push_back(entry, &self.context));
        if !loaded.unread.is_empty() {
            let tail = self.tail.get_or_insert_default();
            tail.add_unseen(&loaded.unread, loaded.unread_bytes, loaded.may_expire);
        }
        self.has_changed = true;
        Ok(loaded.started)
    }

    // Fences. `fences.rs` says what they are.

    fn fences(&mut self) -> &mut Fences {
        let on_disk = self.tail.as_ref().map(|tail| tail.seqs());
        self.fences.get_or_insert_with(|| Fences::new(self.head.entries(), on_disk))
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

    pub fn check_invariants(&self) {
        assert!(!self.has_changed, "a batch was not ended");
        let mut reliable = self.head.entries().iter().filter(|entry| !entry.is_qos0());
        assert_eq!(reliable.clone().map(Entry::size).sum::<usize>(), self.head.reliable_bytes());
        assert!(!self.admission.is_durable() || reliable.all(|entry| entry.place.is_stored()));
        assert!(self.tail.as_ref().is_none_or(|tail| !tail.seqs().is_empty()));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.head.take_where(0, |_| true, &self.context);
        self.context.backlog_memory.set(&mut self.head_charge, 0);
        self.context.output_memory.set(&mut self.qos0_charge, 0);
    }
}
