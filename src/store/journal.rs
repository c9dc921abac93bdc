//! Collects work in memory for the next commit. This is the part that network threads run.

use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ahash::AHashMap;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::change::{Change, Run};
use super::entry::{Entry, Key};
use super::frame::Frame;
use super::ledger::Ledger;
use super::{Placement, Pressure, QueueId, Ticket};
use crate::allocator::RELEASE_INTERVAL;

/// Work that nobody waits for is committed after this long, or once there is this much.
const LAZY_DELAY: Duration = Duration::from_millis(50);
const EAGER_BYTES: usize = 1 << 20;
const BUSY_BYTES: usize = 16 << 20;

/// Where journalled work waits for the commit side.
pub struct Intake {
    pending: Mutex<Pending>,
    urgency_rose: Condvar,
    pressure: AtomicU8,
}

struct Pending {
    frame: Frame,
    /// The latest change if it is a release, held back so that the next one can extend it.
    release: Option<Run>,
    last_seqs: AHashMap<QueueId, u64>,
    last_id: QueueId,
    /// The ticket and the size of the frame that the commit side took last.
    taken: Ticket,
    taken_bytes: usize,
    /// How much more may be written before the store is full.
    room: u64,
    urgency: Urgency,
    closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Idle,
    Lazy,
    Now,
}

/// Exclusive access to the next commit. All that is done through one guard commits atomically.
pub struct Journal<'a> {
    intake: &'a Intake,
    pending: MutexGuard<'a, Pending>,
    wants_sync: bool,
}

impl Journal<'_> {
    pub fn create_queue(&mut self) -> QueueId {
        self.pending.last_id.0 += 1;
        let queue = self.pending.last_id;
        self.pending.last_seqs.insert(queue, 0);
        self.pending.record(Change::Live(Run::initial(queue)));
        queue
    }

    /// Deletes a queue with its entries and marks. Reserved queues are left as they are.
    pub fn delete_queue(&mut self, queue: QueueId) {
        if queue > QueueId::LAST_RESERVED && self.pending.last_seqs.remove(&queue).is_some() {
            self.pending.record(Change::Deleted(queue));
        }
    }

    /// Stores one body, the concatenation of the parts, for every placement, and fills in their
    /// seqs. A placement in a queue that does not exist is skipped and gets seq 0.
    pub fn append(&mut self, copies: &mut [Placement<'_>], body: &[&[u8]]) {
        let Pending { frame, last_seqs, .. } = &mut *self.pending;
        let mut extent = None;
        for copy in copies {
            let Some(last_seq) = last_seqs.get_mut(&copy.queue) else {
                copy.seq = 0;
                continue;
            };
            *last_seq += 1;
            copy.seq = *last_seq;
            let key = Key { queue: copy.queue, seq: copy.seq };
            let body = *extent.get_or_insert_with(|| frame.push_body(body));
            frame.directory.entries.push(Entry { key, body, note: copy.note });
        }
    }

    /// Ends an entry's life, and clears the mark whose key is `seq`.
    pub fn release(&mut self, queue: QueueId, seq: u64, body_len: usize) {
        self.release_range(queue, seq..seq.saturating_add(1), body_len as u64);
    }

    /// Releases every seq in the range that has been assigned so far.
    pub fn release_range(&mut self, queue: QueueId, seqs: Range<u64>, body_bytes: u64) {
        let pending = &mut *self.pending;
        let Some(last_seq) = pending.last_seqs.get(&queue) else { return };
        let run = Run { queue, seqs: seqs.start..seqs.end.min(last_seq + 1), body_bytes };
        if !run.seqs.is_empty() && !pending.release.as_mut().is_some_and(|held| held.absorb(&run)) {
            pending.flush_release();
            pending.release = Some(run);
        }
    }

    pub fn set_mark(&mut self, queue: QueueId, key: u64, value: u128) {
        if self.pending.last_seqs.contains_key(&queue) {
            self.pending.record(Change::MarkSet { queue, key, value });
        }
    }

    pub fn clear_mark(&mut self, queue: QueueId, key: u64) {
        if self.pending.last_seqs.contains_key(&queue) {
            self.pending.record(Change::MarkCleared { queue, key });
        }
    }

    /// Covers everything journalled so far, and asks for a sync at once.
    pub fn ticket(&mut self) -> Ticket {
        if self.pending.is_empty() {
            return self.pending.taken;
        }
        self.wants_sync = true;
        Ticket(self.pending.taken.0 + 1)
    }
}

impl Drop for Journal<'_> {
    fn drop(&mut self) {
        let urgency = if self.wants_sync || self.pending.frame.size() >= EAGER_BYTES {
            Urgency::Now
        } else if self.pending.is_empty() {
            Urgency::Idle
        } else {
            Urgency::Lazy
        };
        if urgency > self.pending.urgency {
            self.pending.urgency = urgency;
            self.intake.urgency_rose.notify_one();
        }
        self.intake.publish_pressure(&self.pending);
    }
}

impl Pending {
    fn is_empty(&self) -> bool {
        self.frame.size() == 0 && self.release.is_none()
    }

    fn unwritten_bytes(&self) -> usize {
        self.frame.size() + self.taken_bytes
    }

    fn record(&mut self, change: Change) {
        self.flush_release();
        change.encode(&mut self.frame.directory.changes);
    }

    fn flush_release(&mut self) {
        if let Some(run) = self.release.take() {
            Change::Released(run).encode(&mut self.frame.directory.changes);
        }
    }
}

impl Intake {
    pub fn new(ledger: &Ledger) -> Self {
        let pending = Pending {
            frame: Frame::default(),
            release: None,
            last_seqs: ledger.last_seqs(),
            last_id: ledger.last_id(),
            taken: Ticket::default(),
            taken_bytes: 0,
            room: u64::MAX,
            urgency: Urgency::Idle,
            closed: false,
        };
        Self {
            pending: Mutex::new(pending),
            urgency_rose: Condvar::new(),
            pressure: AtomicU8::new(Pressure::Fine as u8),
        }
    }

    pub fn journal(&self) -> Journal<'_> {
        Journal { intake: self, pending: self.pending.lock(), wants_sync: false }
    }

    /// Exchanges the pending work, if there is any, for the empty `frame`.
    pub fn take(&self, frame: &mut Frame) -> Option<Ticket> {
        let mut pending = self.pending.lock();
        if pending.is_empty() {
            return None;
        }
        pending.flush_release();
        mem::swap(&mut pending.frame, frame);
        pending.taken.0 += 1;
        pending.taken_bytes = frame.size();
        pending.urgency = Urgency::Idle;
        Some(pending.taken)
    }

    /// Notes that the frame last taken is on disk, and how much room that leaves.
    pub fn set_written(&self, room: u64) {
        let mut pending = self.pending.lock();
        (pending.taken_bytes, pending.room) = (0, room);
        self.publish_pressure(&pending);
    }

    pub fn set_room(&self, room: u64) {
        let mut pending = self.pending.lock();
        pending.room = room;
        self.publish_pressure(&pending);
    }

    pub fn room(&self) -> u64 {
        let pending = self.pending.lock();
        pending.room.saturating_sub(pending.unwritten_bytes() as u64)
    }

    fn publish_pressure(&self, pending: &Pending) {
        let unwritten = pending.unwritten_bytes();
        let pressure = if unwritten as u64 >= pending.room {
            Pressure::Full
        } else if unwritten > BUSY_BYTES {
            Pressure::Busy
        } else {
            Pressure::Fine
        };
        // Every thread reads this value, so it is written only when it changes.
        if pressure != self.pressure() {
            self.pressure.store(pressure as u8, Relaxed);
        }
    }

    pub fn pressure(&self) -> Pressure {
        match self.pressure.load(Relaxed) {
            0 => Pressure::Fine,
            1 => Pressure::Busy,
            _ => Pressure::Full,
        }
    }

    pub fn trim(&self) {
        let mut pending = self.pending.lock();
        if pending.frame.size() == 0 {
            pending.frame = Frame::default();
        }
    }

    /// Blocks until a commit is due, and calls `while_idle` now and then. Returns false once closed.
    pub fn wait_until_due(&self, while_idle: impl Fn()) -> bool {
        let mut pending = self.pending.lock();
        while pending.urgency == Urgency::Idle && !pending.closed {
            if self.urgency_rose.wait_for(&mut pending, RELEASE_INTERVAL).timed_out() {
                MutexGuard::unlocked(&mut pending, &while_idle);
            }
        }
        let deadline = Instant::now() + LAZY_DELAY;
        while pending.urgency < Urgency::Now
            && !pending.closed
            && !self.urgency_rose.wait_until(&mut pending, deadline).timed_out()
        {}
        !pending.closed
    }

    /// Ends all waiting for commits to become due.
    pub fn close(&self) {
        self.pending.lock().closed = true;
        self.urgency_rose.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.pending.lock().closed
    }
}
