//! A backlog: head in memory, tail on disk. Sessions and groups share this one type.

mod admission;
mod entry;
mod fences;
mod head;
pub mod marks;
mod read;
mod saved;
mod tail;

use std::cmp::Ordering;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use admission::{Admission, AdmissionState, Consumers};
pub use entry::{Cause, DeadLetterInfo, DeliveryOptions, Entry, Place, complete, release};
use fences::Fences;
use head::Head;
use marks::{Progress, Started};
use read::Purpose;
pub use read::{Page, Read, Snapshot, page_in, read_one, retry_at};
pub use saved::{RETAINED_QUEUE, STATE_QUEUE, Saved, StateKind};
use tail::Tail;

use crate::budget::Charge;
use crate::clock::Time;
use crate::config::Overflow;
use crate::context::Context;
use crate::metrics::Counter;
use crate::store::{QueueId, RangeSet, Recovered};

/// Memory that a waiting message takes beyond its size.
pub const ENTRY_OVERHEAD: usize = 96;
/// Looking for expired messages reads the whole head, so it is done at most this often.
pub const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
const SWEEP_PAGE_BYTES: usize = 128 << 10;
/// How many separate ranges of seqs one read goes through.
const RANGES_PER_READ: usize = 64;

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
/// It has no lock: its owner, an outbox or a group, pushes and pops under its own. Limits are
/// applied once for many of those, by [`Queue::end_batch`], which both owners call as they unlock.
pub struct Queue {
    context: Arc<Context>,
    admission: Arc<AdmissionState>,
    limit: Limit,
    head: Head,
    tail: Option<Box<Tail>>,
    /// The size of entries that the owner has popped and keeps waiting elsewhere.
    lent_bytes: usize,
    /// Only a session's backlog has any, and nothing is put back in that.
    fences: Option<Box<Fences>>,
    /// Whether a consumer is there to read ahead for.
    has_consumer: bool,
    has_small_head: bool,
    is_blocked: bool,
    /// Since `end_batch`: whether anything has changed, and whether the head has more to spill.
    has_changed: bool,
    head_has_grown: bool,
    is_marked_expiring: bool,
    head_charge: Charge,
    qos0_charge: Charge,
}

impl Queue {
    pub fn new(context: Arc<Context>, limit: Limit) -> Self {
        Self {
            context,
            admission: Arc::default(),
            limit,
            head: Head::default(),
            tail: None,
            lent_bytes: 0,
            fences: None,
            has_consumer: false,
            has_small_head: false,
            is_blocked: false,
            has_changed: false,
            head_has_grown: false,
            is_marked_expiring: false,
            head_charge: Charge::default(),
            qos0_charge: Charge::default(),
        }
    }

    /// For one of many queues that each give out little at a time.
    pub fn with_small_head(context: Arc<Context>) -> Self {
        let mut queue = Self::new(context, Limit::NONE);
        queue.has_small_head = true;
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
        let on_disk = self.tail.as_ref().map_or(0, |tail| tail.bytes());
        (self.head.reliable_bytes() + self.lent_bytes) as u64 + on_disk
    }

    #[inline]
    pub fn is_over_limit(&self) -> bool {
        self.bytes() > self.limit.max_bytes
    }

    pub fn must_drop_oldest(&self) -> bool {
        self.limit.overflow == Overflow::DropOldest && self.is_over_limit()
    }

    /// Whether at least `count` jobs that have been dealt before stand at the front.
    pub fn has_returned(&self, count: usize) -> bool {
        self.head.entries().get(count - 1).is_some_and(|entry| entry.options.attempt > 0)
    }

    pub fn set_limit(&mut self, limit: Limit) {
        (self.limit, self.has_changed) = (limit, true);
    }

    #[inline]
    pub fn set_consumers(&mut self, consumers: Consumers) {
        self.admission.set_consumers(consumers);
        let has_consumer = consumers != Consumers::Absent;
        if self.has_consumer != has_consumer {
            (self.has_consumer, self.has_changed, self.head_has_grown) = (has_consumer, true, true);
        }
    }

    /// Has publishers find the queue full, whatever it holds.
    #[inline]
    pub fn set_blocked(&mut self, is_blocked: bool) {
        self.has_changed |= self.is_blocked != is_blocked;
        self.is_blocked = is_blocked;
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
        } else if self.admission.is_dropping(now) && self.head.qos0_memory() > self.qos0_allowance()
        {
            return self.context.metrics.add(Counter::DroppedSlow, 1);
        }
        if let Some(fences) = &mut self.fences {
            fences.note_push(&entry);
        }
        match self.tail.as_mut().filter(|_| !entry.is_qos0()) {
            Some(tail) => tail.add(&entry),
            None => {
                self.head_has_grown |= !entry.is_qos0();
                self.head.push_back(entry);
            }
        }
    }

    /// Adds the message of another queue's entry, and returns the new entry. That is stored if the
    /// original is, so the caller may then release the original.
    pub fn push_copy(&mut self, original: &Entry, options: DeliveryOptions, now: Time) -> Entry {
        let mut copy = Entry { message: original.message.clone(), options, place: Place::NOWHERE };
        if original.place.is_stored() {
            self.store(&mut copy);
        }
        self.store_if_due(&mut copy);
        self.push(copy.clone(), now);
        copy
    }

    /// Takes back an entry that was popped.
    pub fn push_front(&mut self, entry: Entry) {
        (self.has_changed, self.head_has_grown) = (true, true);
        self.head.push_front(entry);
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
        let entry = self.head.pop_front()?;
        self.has_changed = true;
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
        was_on_disk || in_head().and_then(|index| self.head.remove(index)).is_some()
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
        if let Some(fences) = &mut self.fences {
            fences.note_removal_from_head(self.head.entries(), &is_unwanted);
        }
        let unwanted = self.head.take_where(0, is_unwanted);
        self.has_changed = true;
        release(&self.context.store, &unwanted);
        unwanted.len()
    }

    /// Removes the expired entries that are in memory.
    pub fn expire(&mut self, now: Time) {
        if self.head.next_expiry() <= now {
            let count = self.drop_where(|entry| entry.expires_at() < now);
            self.context.metrics.add(Counter::Expired, count);
            self.head.note_sweep(now);
        }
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
        if let Some(id) = self.admission.forget_store() {
            self.context.store.journal().delete_queue(id);
        }
    }

    // Limits.

    /// Applies the limits, moves what is too much to disk, and tells publishers how things stand.
    /// Returns when the owner should next call [`Queue::plan_read`] and [`Queue::expire`].
    #[inline]
    pub fn end_batch(&mut self, now: Time) -> Time {
        if self.has_changed {
            self.apply_limits(now);
        }
        if self.is_empty() { Time::NEVER } else { self.head.next_expiry().min(self.next_read(now)) }
    }

    fn apply_limits(&mut self, now: Time) {
        while self.head.reliable_bytes() > 0 && self.must_drop_oldest() {
            self.drop_front(Counter::DroppedOverflow);
        }
        self.mark_if_expiring();
        self.spill();
        self.head.shrink();
        let (is_over, overflow) = (self.is_over_limit(), self.limit.overflow);
        self.admission.set_full(self.is_blocked || is_over && overflow == Overflow::Refuse);
        if is_over && overflow == Overflow::EndSession && !self.admission.is_closed() {
            // First, so that a publisher that finds it closed can wait for the mark.
            self.set_mark(marks::CLOSED, 0);
            self.admission.close();
        }
        self.admission.set_spilling(self.tail.is_some());
        let qos0_memory = self.head.qos0_memory();
        let allowance = if qos0_memory == 0 { 0 } else { self.qos0_allowance() };
        self.admission.weigh_qos0(qos0_memory, allowance, self.has_consumer, now);
        self.context.backlog_memory.set(&mut self.head_charge, self.head.reliable_memory());
        self.context.output_memory.set(&mut self.qos0_charge, qos0_memory);
        self.has_changed = false;
    }

    fn qos0_allowance(&self) -> usize {
        self.context.buffer_limit(self.context.config().limits.max_qos0_backlog)
    }

    /// Heads shrink as more queues compete for the memory.
    fn head_limit(&self) -> usize {
        let budget = &self.context.backlog_memory;
        match budget.used() / budget.limit() {
            _ if !self.has_consumer && self.admission.is_durable() => 0,
            0 if !self.has_small_head => budget.limit() / 6,
            1.. if !self.has_consumer => 0,
            0 | 1 => 256 << 10,
            _ => 4 << 10,
        }
    }

    /// Whether `end_batch` may begin a tail. Entries are read back in the order in which they were
    /// stored, so an owner that may give older ones back has to store those first.
    #[inline]
    pub fn is_about_to_spill(&self) -> bool {
        self.head_has_grown
            && self.head.reliable_bytes() > 0
            && self.tail.is_none()
            && self.head.reliable_memory() > self.head_limit()
    }

    /// Moves the newest entries of a head that is too large to the tail.
    fn spill(&mut self) {
        // Without this, QoS 0 entries, which cannot move, would be looked over again and again.
        let may_move = std::mem::take(&mut self.head_has_grown) || self.head.qos0_memory() == 0;
        if !may_move || self.head.reliable_bytes() == 0 {
            return;
        }
        let mut excess = self.head.reliable_memory().saturating_sub(self.head_limit());
        let mut stays = self.ready();
        for entry in self.head.entries().iter().skip(self.has_consumer.into()).rev() {
            if excess == 0 || !entry.options.can_be_read_back() {
                break;
            }
            let freed = if entry.is_qos0() { 0 } else { entry.size() + ENTRY_OVERHEAD };
            (stays, excess) = (stays - 1, excess.saturating_sub(freed));
        }
        if stays < self.ready() {
            self.move_to_tail(stays);
        }
    }

    /// Moves the QoS 1 and 2 entries behind the first `stays` of the head.
    fn move_to_tail(&mut self, stays: usize) {
        if self.tail.is_none() {
            // The whole head is stored first, so that seqs rise in the order of the queue.
            self.store_head();
        }
        for mut entry in self.head.take_where(stays, |entry| !entry.is_qos0()) {
            self.store(&mut entry);
            self.tail.get_or_insert_default().add(&entry);
        }
    }

    // Reading from disk.

    /// How much to bring into the head now.
    fn wanted_bytes(&self) -> Option<usize> {
        if self.head.reliable_bytes() == 0 && self.must_drop_oldest() {
            return Some((self.bytes() - self.limit.max_bytes).min(1 << 20) as usize);
        }
        let limit = self.head_limit();
        (self.has_consumer && self.head.reliable_memory() <= limit / 2).then_some(limit / 8)
    }

    fn next_read(&self, now: Time) -> Time {
        let Some(tail) = &self.tail else { return Time::NEVER };
        tail.next_read(self.wanted_bytes().is_some(), now)
    }

    /// The read that is due, if one is. What it finds goes to [`Queue::absorb`].
    pub fn plan_read(&mut self, now: Time) -> Option<Read> {
        if self.next_read(now) > now {
            return None;
        }
        let (wanted, tail) = (self.wanted_bytes(), self.tail.as_mut()?);
        let (from, bytes, purpose) = match wanted {
            Some(bytes) => (0, bytes, Purpose::Deliver),
            None => (tail.sweep_from(), SWEEP_PAGE_BYTES, Purpose::FindExpired),
        };
        let next = |range: &Range<u64>| tail.seqs().range_from(range.end);
        let ranges = std::iter::successors(tail.seqs().range_from(from), next);
        let mut seqs = RangeSet::new();
        ranges.take(RANGES_PER_READ).for_each(|range| seqs.insert_range(range));
        Some(Read::new(&self.context.store, (self.admission.store_id()?, seqs), bytes, purpose))
    }

    /// A read of entries that are stored in this queue, whether or not they are still in it.
    pub fn plan_read_of(&self, seqs: RangeSet, max_bytes: usize) -> Option<Read> {
        let entries = (self.admission.store_id()?, seqs);
        Some(Read::new(&self.context.store, entries, max_bytes, Purpose::Deliver))
    }

    pub fn absorb(&mut self, mut page: Page, now: Time) {
        let Some(mut tail) = self.tail.take() else { return };
        tail.postpone_reads(page.retry_at(now));
        if page.purpose == Purpose::Deliver {
            self.refill_head(page, &mut tail);
        } else if page.error.is_none() {
            let next = page.covered.ranges().next_back().map_or(u64::MAX, |range| range.end);
            tail.sweep(&mut page.entries, next, now);
            if let Some(fences) = &mut self.fences {
                fences.note_removal_from_tail(
                    page.entries.iter().map(|it| it.place.seq),
                    tail.seqs(),
                );
            }
            self.context.metrics.add(Counter::Expired, page.entries.len());
            release(&self.context.store, &page.entries);
        }
        self.tail = Some(tail).filter(|tail| !tail.seqs().is_empty());
        self.has_changed = true;
    }

    fn refill_head(&mut self, page: Page, tail: &mut Tail) {
        self.head.reserve(page.entries.len());
        let mut damaged = RangeSet::new();
        for (seq, entry) in page.into_seqs() {
            match (tail.seqs().first_range().map(|oldest| oldest.start.cmp(&seq)), entry) {
                // Older entries were spilled during the read, and have to come first.
                (None | Some(Ordering::Less), _) => break,
                (Some(Ordering::Greater), _) => {}
                (_, Some(entry)) => {
                    tail.remove(seq, entry.size());
                    self.head_has_grown = true;
                    self.head.push_back(entry);
                }
                (_, None) => {
                    tail.remove(seq, 0);
                    damaged.insert(seq);
                    let fences = self.fences.iter_mut();
                    fences.for_each(|it| it.note_removal_from_tail(seq..seq + 1, tail.seqs()));
                }
            }
        }
        self.release_seqs(&damaged, 0);
    }

    /// Up to `count` entries after the first `skip`, to be read without the owner's lock.
    pub fn snapshot(&self, skip: u64, count: usize) -> Snapshot {
        let in_head = self.head.entries().iter().skip(skip.try_into().unwrap_or(usize::MAX));
        let entries: Vec<_> = in_head.take(count).cloned().collect();
        let (skip, count) = (skip.saturating_sub(self.ready() as u64), count - entries.len());
        let seqs = self.tail.as_ref().map(|tail| tail.seqs().slice(skip, count as u64));
        Snapshot::new(entries, seqs.and_then(|seqs| self.plan_read_of(seqs, usize::MAX)))
    }

    // The store.

    /// A durable queue stores what it holds and all that it is given. What is stored stays so when
    /// it is durable no longer. Returns its id in the store, which it has from now on either way.
    pub fn set_durable(&mut self, is_durable: bool) -> QueueId {
        let id = self.store_id();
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
        if !entry.place.is_stored() && !entry.is_qos0() {
            let id = self.store_id();
            entry.store(id, &mut self.context.store.journal());
        }
    }

    /// Likewise, but only if the queue is durable or has spilled.
    #[inline]
    pub fn store_if_due(&self, entry: &mut Entry) {
        if !entry.place.is_stored() && (self.tail.is_some() || self.admission.is_durable()) {
            self.store(entry);
        }
    }

    fn store_head(&mut self) {
        let mut head = std::mem::take(&mut self.head);
        head.store_each(|entry| self.store(entry));
        self.head = head;
    }

    /// Made when first needed: most sessions' queues never touch the store.
    fn store_id(&self) -> QueueId {
        self.admission.store_id().unwrap_or_else(|| {
            let id = self.context.store.journal().create_queue();
            self.admission.set_store_id(id);
            id
        })
    }

    /// Releases stored entries that are not in memory, and that take `bytes` together.
    pub fn release_seqs(&self, seqs: &RangeSet, mut bytes: u64) {
        if let Some(id) = self.admission.store_id().filter(|_| !seqs.is_empty()) {
            let mut journal = self.context.store.journal();
            seqs.ranges().for_each(|it| journal.release_range(id, it, std::mem::take(&mut bytes)));
        }
    }

    /// Does nothing for a queue that would not survive a restart.
    pub fn set_mark(&self, key: u64, value: u128) {
        if let Some(id) = self.admission.durable_id() {
            self.context.store.journal().set_mark(id, key, value);
        }
    }

    pub fn clear_mark(&self, key: u64) {
        if let Some(id) = self.admission.store_id() {
            self.context.store.journal().clear_mark(id, key);
        }
    }

    /// After a restart, only a queue with this mark is read through for expired messages.
    fn mark_if_expiring(&mut self) {
        let tail_expires = self.tail.as_ref().is_some_and(|tail| tail.has_expiring());
        let expires = self.head.next_expiry() != Time::NEVER || tail_expires;
        if expires && !self.is_marked_expiring && self.admission.is_durable() {
            self.is_marked_expiring = true;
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
        let Some(mut stored) = recovered.queues.remove(&id) else {
            self.set_durable(true);
            return Ok(Vec::new());
        };
        self.admission.set_store_id(id);
        self.admission.set_durable(true);
        stored.marks.sort_unstable();
        let mut started = Vec::new();
        for (key, value) in stored.marks {
            self.is_marked_expiring |= key == marks::EXPIRING;
            if key == marks::CLOSED {
                self.admission.close();
            } else if marks::is_seq(key)
                && stored.live.remove(key)
                && let Some(mut entry) =
                    read_one(&self.context.store, Place { queue: id, seq: key })?
            {
                let progress = Progress::from_mark(value);
                entry.options.attempt = progress.attempt;
                stored.body_bytes = stored.body_bytes.saturating_sub(entry.size() as u64);
                started.push((prepare(entry), progress));
            }
        }
        if !stored.live.is_empty() {
            let tail = self.tail.get_or_insert_default();
            tail.add_unseen(&stored.live, stored.body_bytes, self.is_marked_expiring);
        }
        self.has_changed = true;
        Ok(started)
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
        self.context.backlog_memory.set(&mut self.head_charge, 0);
        self.context.output_memory.set(&mut self.qos0_charge, 0);
    }
}
