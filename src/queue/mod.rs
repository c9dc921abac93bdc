//! A backlog: head in memory, tail on disk. Sessions and groups share this one type.
//!
//! Its owner pushes and pops under its own lock, then calls [`Queue::settle`] once for the batch.

mod admission;
mod entry;
mod fences;
pub mod marks;
mod paging;
mod saved;
mod tail;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub use admission::{Admission, AdmissionState, Consumers};
pub use entry::{Cause, DeadLetterInfo, DeliveryOptions, Entry, Place, complete, release};
use fences::Fences;
pub use paging::{Snapshot, page_in, read_one};
pub use saved::{RETAINED_QUEUE, STATE_QUEUE, Saved, StateKind};
use tail::Tail;

use crate::budget::Charge;
use crate::clock::Time;
use crate::config::Overflow;
use crate::context::Context;
use crate::metrics::Counter;
use crate::store::QueueId;

/// Memory that a waiting message takes beyond its size.
pub const ENTRY_OVERHEAD: usize = 96;
/// Looking for expired messages reads the whole head, so it is done at most this often.
pub const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub max_bytes: u64,
    pub overflow: Overflow,
}

impl Limit {
    pub const NONE: Self = Self { max_bytes: u64::MAX, overflow: Overflow::Refuse };
}

pub struct Queue {
    context: Arc<Context>,
    admission: Arc<AdmissionState>,
    limit: Limit,
    /// QoS 0 entries wait only here, so they overtake what is on disk.
    head: VecDeque<Entry>,
    tail: Option<Box<Tail>>,
    /// The size of the QoS 1 and 2 entries in the head.
    head_bytes: usize,
    /// The memory of the QoS 0 entries in the head.
    qos0_memory: usize,
    /// The size of entries that the owner has popped and keeps waiting elsewhere.
    lent_bytes: usize,
    /// Only a session's backlog has any, and nothing is put back in that.
    fences: Option<Box<Fences>>,
    head_expiry: Time,
    /// Whether a consumer is there to read ahead for.
    has_consumer: bool,
    is_blocked: bool,
    /// Whether anything has changed since `settle`.
    unsettled: bool,
    head_has_grown: bool,
    marked_expiring: bool,
    head_charge: Charge,
    qos0_charge: Charge,
}

impl Queue {
    pub fn new(context: Arc<Context>, limit: Limit) -> Self {
        Self {
            context,
            admission: Arc::default(),
            limit,
            head: VecDeque::new(),
            tail: None,
            head_bytes: 0,
            qos0_memory: 0,
            lent_bytes: 0,
            fences: None,
            head_expiry: Time::NEVER,
            has_consumer: false,
            is_blocked: false,
            unsettled: false,
            head_has_grown: false,
            marked_expiring: false,
            head_charge: Charge::default(),
            qos0_charge: Charge::default(),
        }
    }

    pub fn admission(&self) -> &Arc<AdmissionState> {
        &self.admission
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head.is_empty() && self.tail.is_none()
    }

    pub fn len(&self) -> u64 {
        self.head.len() as u64 + self.tail.as_ref().map_or(0, |tail| tail.seqs.len())
    }

    /// The entries that can be popped without reading the disk.
    pub fn ready(&self) -> usize {
        self.head.len()
    }

    /// What counts against `max_backlog`.
    pub fn bytes(&self) -> u64 {
        (self.head_bytes + self.lent_bytes) as u64 + self.tail.as_ref().map_or(0, |tail| tail.bytes)
    }

    #[inline]
    pub fn is_over_limit(&self) -> bool {
        self.bytes() > self.limit.max_bytes
    }

    pub fn must_drop_oldest(&self) -> bool {
        self.limit.overflow == Overflow::DropOldest && self.is_over_limit()
    }

    pub fn set_limit(&mut self, limit: Limit) {
        (self.limit, self.unsettled) = (limit, true);
    }

    #[inline]
    pub fn set_consumers(&mut self, consumers: Consumers) {
        self.admission.set_consumers(consumers);
        let has_consumer = consumers != Consumers::Absent;
        if self.has_consumer != has_consumer {
            (self.has_consumer, self.unsettled, self.head_has_grown) = (has_consumer, true, true);
        }
    }

    /// Has publishers find the queue full, whatever it holds.
    pub fn set_blocked(&mut self, is_blocked: bool) {
        self.unsettled |= self.is_blocked != is_blocked;
        self.is_blocked = is_blocked;
    }

    pub fn set_lent_bytes(&mut self, bytes: usize) {
        self.unsettled |= self.lent_bytes != bytes;
        self.lent_bytes = bytes;
    }

    #[inline]
    pub fn reserve(&mut self, count: usize) {
        if self.tail.is_none() {
            self.head.reserve(count);
        }
    }

    /// Admission has been checked, so only QoS 0 can be turned away here.
    #[inline]
    pub fn push(&mut self, mut entry: Entry, now: Time) {
        self.unsettled = true;
        if entry.is_qos0() {
            if self.admission.is_dropping(now) && self.qos0_memory > self.qos0_allowance() {
                return self.context.metrics.add(Counter::DroppedSlow, 1);
            }
        } else if self.tail.is_some() || self.admission.is_durable() {
            self.store(&mut entry);
        }
        if let Some(fences) = &mut self.fences {
            fences.note_push(&entry);
        }
        if self.tail.is_some() && !entry.is_qos0() {
            return self.add_to_tail(&entry);
        }
        self.count_in(&entry);
        self.head.push_back(entry);
    }

    /// Takes back an entry that was popped.
    pub fn push_front(&mut self, entry: Entry) {
        self.count_in(&entry);
        self.head.push_front(entry);
    }

    /// The next entry that is in memory and has not expired.
    #[inline]
    pub fn front(&mut self, now: Time) -> Option<&Entry> {
        while self.head.front()?.expires_at() < now {
            self.drop_front(Counter::Expired);
        }
        self.head.front()
    }

    /// The caller releases the entry once it is done with.
    #[inline]
    pub fn pop(&mut self) -> Option<Entry> {
        let entry = self.head.pop_front()?;
        self.count_out(&entry);
        if let Some(fences) = &mut self.fences {
            fences.note_pop(&entry);
        }
        Some(entry)
    }

    fn drop_front(&mut self, counter: Counter) {
        let dropped = self.pop();
        release(&self.context.store, &dropped);
        self.context.metrics.add(counter, 1);
    }

    /// Removes the entries in memory that `is_unwanted`. Returns how many.
    pub fn drop_where(&mut self, is_unwanted: impl Fn(&Entry) -> bool) -> usize {
        self.move_fences_in_head(&is_unwanted);
        let (unwanted, kept): (VecDeque<_>, _) = self.head.drain(..).partition(is_unwanted);
        self.head = kept;
        unwanted.iter().for_each(|entry| self.count_out(entry));
        release(&self.context.store, &unwanted);
        unwanted.len()
    }

    /// Removes everything, fences too. Returns how many entries there were.
    pub fn purge(&mut self) -> u64 {
        let count = self.len();
        self.fences = None;
        self.drop_where(|_| true);
        if let (Some(tail), Some(id)) = (self.tail.take(), self.admission.store_id()) {
            self.unsettled = true;
            tail.release_all(id, &mut self.context.store.journal());
        }
        count
    }

    /// Removes the queue from the store, with all that its owner has in flight.
    pub fn destroy(&mut self) {
        self.purge();
        if let Some(id) = self.admission.forget_store() {
            self.context.store.journal().delete_queue(id);
        }
    }

    #[inline]
    fn count_in(&mut self, entry: &Entry) {
        if entry.is_qos0() {
            self.qos0_memory += entry.size() + ENTRY_OVERHEAD;
        } else {
            self.head_bytes += entry.size();
            self.head_has_grown = true;
        }
        self.head_expiry = self.head_expiry.min(entry.expires_at());
        self.unsettled = true;
    }

    #[inline]
    fn count_out(&mut self, entry: &Entry) {
        if entry.is_qos0() {
            self.qos0_memory -= entry.size() + ENTRY_OVERHEAD;
        } else {
            self.head_bytes -= entry.size();
        }
        self.unsettled = true;
    }

    fn qos0_allowance(&self) -> usize {
        self.context.buffer_limit(self.context.config().limits.max_qos0_backlog)
    }

    /// Applies the limits, moves what is too much to disk, and tells publishers how things stand.
    /// Returns when the owner should next call [`page_in`] and [`Queue::expire`].
    #[inline]
    pub fn settle(&mut self, now: Time) -> Time {
        if self.unsettled {
            self.apply_limits(now);
        }
        if self.is_empty() { Time::NEVER } else { self.head_expiry.min(self.next_read(now)) }
    }

    fn apply_limits(&mut self, now: Time) {
        while self.head_bytes > 0 && self.must_drop_oldest() {
            self.drop_front(Counter::DroppedOverflow);
        }
        self.mark_if_expiring();
        self.spill();
        if self.head.is_empty() {
            (self.head, self.head_expiry) = (VecDeque::new(), Time::NEVER);
        } else if self.head.len() < self.head.capacity() / 8 {
            self.head.shrink_to(2 * self.head.len());
        }
        let is_over = self.is_over_limit();
        self.admission
            .set_full(self.is_blocked || is_over && self.limit.overflow == Overflow::Refuse);
        if is_over && self.limit.overflow == Overflow::EndSession {
            self.close();
        }
        self.admission.set_spilling(self.tail.is_some());
        let allowance = if self.qos0_memory == 0 { 0 } else { self.qos0_allowance() };
        self.admission.weigh_qos0(self.qos0_memory, allowance, self.has_consumer, now);
        let head_memory = self.head_memory();
        self.context.backlog_memory.set(&mut self.head_charge, head_memory);
        self.context.output_memory.set(&mut self.qos0_charge, self.qos0_memory);
        self.unsettled = false;
    }

    fn close(&mut self) {
        if !self.admission.is_closed() {
            // First, so that a publisher that finds it closed can wait for the mark.
            self.set_mark(marks::CLOSED, 0);
            self.admission.close();
        }
    }

    /// Removes the expired entries that are in memory.
    pub fn expire(&mut self, now: Time) {
        if self.head_expiry <= now {
            let count = self.drop_where(|entry| entry.expires_at() < now);
            self.context.metrics.add(Counter::Expired, count);
            let soonest = self.head.iter().map(Entry::expires_at).min().unwrap_or(Time::NEVER);
            self.head_expiry = soonest.max(now + EXPIRY_INTERVAL);
        }
    }

    /// Stores what the queue holds and all that it is given from now on.
    pub fn make_durable(&mut self) -> QueueId {
        let id = self.store_id();
        if !self.admission.is_durable() {
            self.admission.set_durable(true);
            self.store_head();
            self.unsettled = true;
        }
        id
    }

    /// What is stored already stays so.
    pub fn end_durability(&mut self) {
        self.admission.set_durable(false);
    }

    /// Stores the entry in this queue, unless it is there or is QoS 0.
    #[inline]
    pub fn store(&self, entry: &mut Entry) {
        if !entry.place.is_stored() && !entry.is_qos0() {
            let id = self.store_id();
            entry.store(id, &mut self.context.store.journal());
        }
    }

    fn store_head(&mut self) {
        let mut head = std::mem::take(&mut self.head);
        head.iter_mut().for_each(|entry| self.store(entry));
        self.head = head;
    }

    /// Made when first needed: most queues never touch the store.
    fn store_id(&self) -> QueueId {
        self.admission.store_id().unwrap_or_else(|| {
            let id = self.context.store.journal().create_queue();
            self.admission.set_store_id(id);
            id
        })
    }

    /// Does nothing for a queue that would not survive a restart.
    pub fn set_mark(&self, key: u64, value: u128) {
        if let Some(id) = self.admission.durable_id() {
            self.context.store.journal().set_mark(id, key, value);
        }
    }

    /// After a restart, only a queue with this mark is read through for expired messages.
    fn mark_if_expiring(&mut self) {
        let tail_expires = self.tail.as_ref().is_some_and(|tail| tail.has_expiring());
        let expires = self.head_expiry != Time::NEVER || tail_expires;
        if expires && !self.marked_expiring && self.admission.is_durable() {
            self.marked_expiring = true;
            self.set_mark(marks::EXPIRING, 0);
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.context.backlog_memory.set(&mut self.head_charge, 0);
        self.context.output_memory.set(&mut self.qos0_charge, 0);
    }
}
