//! When a queue's entries move between memory and disk.

use super::AdmissionState;
use super::contents::Contents;
use super::head::Head;
use super::stored::Stored;
use crate::budget::Budget;
use crate::context::Context;

/// A durable queue has all its entries on disk anyway, so it moves the newest to its tail.
///
/// Any other never writes its head to make room, since each queue would write its own copy of a
/// broadcast. Once its head is full it *spills*: publishers store what follows, once for all
/// destinations and only if the store has room, and that forms the tail.
///
/// It is one byte of flags, since every session has a queue.
#[derive(Default)]
pub(super) struct Paging(u8);

#[derive(Clone, Copy)]
enum Flag {
    SmallHead,
    /// The owner orders entries by their seqs, so the head has to be stored before it spills.
    OrderedBySeq,
    /// The store has no room for that.
    LacksRoom,
    /// A consumer is there to read ahead for.
    Consumer,
    /// The head may have more to move than when it was last looked over.
    HeadHasGrown,
}

/// The memory that one head may take. Heads shrink as more queues compete for it.
fn head_limit(budget: &Budget, is_small: bool) -> usize {
    match budget.used() / budget.limit() {
        0 if !is_small => budget.limit() / 6,
        0 | 1 => 256 << 10,
        _ => 4 << 10,
    }
}

const PAGES_PER_HEAD: usize = 8;

/// The most that any queue reads ahead at a time, as things stand.
pub(super) fn largest_page(context: &Context) -> usize {
    head_limit(&context.backlog_memory, false) / PAGES_PER_HEAD
}

impl Paging {
    pub fn with_small_head() -> Self {
        Self(1 << Flag::SmallHead as u8)
    }

    #[inline]
    fn has(&self, flag: Flag) -> bool {
        self.0 >> flag as u8 & 1 == 1
    }

    #[inline]
    fn set(&mut self, flag: Flag, value: bool) {
        self.0 = self.0 & !(1 << flag as u8) | u8::from(value) << flag as u8;
    }

    #[inline]
    pub fn set_ordered_by_seq(&mut self, is_ordered: bool) {
        self.set(Flag::OrderedBySeq, is_ordered);
    }

    #[inline]
    pub fn is_ordered_by_seq(&self) -> bool {
        self.has(Flag::OrderedBySeq)
    }

    /// Returns whether that is a change.
    #[inline]
    pub fn set_has_consumer(&mut self, has_consumer: bool) -> bool {
        let is_change = self.has(Flag::Consumer) != has_consumer;
        if is_change {
            self.set(Flag::Consumer, has_consumer);
            self.note_growth();
        }
        is_change
    }

    #[inline]
    pub fn note_growth(&mut self) {
        self.set(Flag::HeadHasGrown, true);
    }

    /// Whether publishers have to wait until the store has room for the head.
    #[inline]
    pub fn lacks_room(&self) -> bool {
        self.has(Flag::LacksRoom)
    }

    fn limit(&self, admission: &AdmissionState, context: &Context) -> usize {
        let budget = &context.backlog_memory;
        if !self.has(Flag::Consumer) && (admission.is_durable() || budget.is_spent()) {
            return 0;
        }
        head_limit(budget, self.has(Flag::SmallHead))
    }

    /// How much to read into the head now, if anything.
    pub fn page(
        &self,
        head: &Head,
        admission: &AdmissionState,
        context: &Context,
    ) -> Option<usize> {
        let limit = self.limit(admission, context);
        let has_room = self.has(Flag::Consumer) && head.reliable_memory() <= limit / 2;
        has_room.then_some(limit / PAGES_PER_HEAD)
    }

    /// It leaves room for the runs that publishers have been admitted with.
    #[inline]
    fn must_spill(&self, head: &Head, admission: &AdmissionState, context: &Context) -> bool {
        head.reliable_bytes() > 0
            && !admission.is_durable()
            && head.reliable_memory() > self.limit(admission, context) / 8 * 7
    }

    /// If the head has to be stored now, whether the store has room for it.
    #[inline]
    pub fn room_for_head(
        &self,
        head: &Head,
        admission: &AdmissionState,
        context: &Context,
    ) -> Option<bool> {
        let is_due = self.is_ordered_by_seq()
            && !admission.is_spilling()
            && self.must_spill(head, admission, context);
        is_due.then(|| context.store.room() > head.reliable_memory() as u64)
    }

    /// Keeps the head within its limit, and tells publishers whether the queue spills.
    #[inline]
    pub fn apply(
        &mut self,
        contents: &mut Contents,
        admission: &AdmissionState,
        context: &Context,
    ) {
        let stored = Stored::new(&context.store, admission);
        if admission.is_durable() && self.may_move(contents.head()) {
            let least = self.has(Flag::Consumer).into();
            let stays = contents.head().fitting(self.limit(admission, context), least);
            if stays < contents.ready() {
                contents.move_to_tail(stays, stored, context);
            }
        }
        let room = self.room_for_head(contents.head(), admission, context);
        self.set(Flag::LacksRoom, room == Some(false));
        if room == Some(true) {
            contents.store_head(stored);
        }
        let may_begin = !self.is_ordered_by_seq() || admission.is_spilling() || room == Some(true);
        let is_spilling = contents.tail().is_some()
            || may_begin && self.must_spill(contents.head(), admission, context);
        if is_spilling {
            stored.id();
        }
        admission.set_spilling(is_spilling);
    }

    /// Without this, QoS 0 entries, which cannot move, would be looked over again and again.
    #[inline]
    fn may_move(&mut self, head: &Head) -> bool {
        let has_grown = self.has(Flag::HeadHasGrown);
        self.set(Flag::HeadHasGrown, false);
        head.reliable_bytes() > 0 && (has_grown || head.qos0_memory() == 0)
    }
}
