//! Collects work in memory for the next commit. This is the part that network threads run.

use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ahash::AHashMap;
use parking_lot::{Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard};

use super::awaited::{Awaited, AwaitedBatch, Batches, Bodies, Deferral, Wait};
use super::change::{Change, SeqSpan};
use super::commit_clock::{CommitClock, Urgency, postpone_request, take_postponed_requests};
use super::entry::{Key, LogEntry};
use super::frame::Frame;
use super::ledger::Ledger;
use super::ledger::Standing;
use super::{Placement, Pressure, QueueId, Shares, Ticket};
use crate::allocator::RELEASE_INTERVAL;

/// Work that nobody waits for is committed once there is this much.
const EAGER_BYTES: usize = 1 << 20;
const BUSY_BYTES: usize = 16 << 20;

/// Holds journalled work until the committer takes it, and wakes the commit thread when it is due.
///
/// Seqs and queue ids are given out here, so it runs ahead of the ledger. Any thread may lock it,
/// through a [`Journal`], and nothing is locked or written under that lock.
pub struct JournalBuffer {
    pending: Mutex<Pending>,
    /// Read by those whose work must not be split between commits. Locked before `pending`.
    commit_hold: RwLock<()>,
    urgency_rose: Condvar,
    pressure: AtomicU8,
    is_short: AtomicBool,
}

/// All that the next commit will write, and how soon that is due. It is what a [`Journal`] locks.
struct Pending {
    frame: Frame,
    /// The latest change if it is a release, held back so that the next one can extend it.
    release: Option<SeqSpan>,
    awaited: Awaited,
    last_seqs: AHashMap<QueueId, u64>,
    last_id: QueueId,
    /// The ticket and the size of the frame that the committer took last.
    taken: Ticket,
    taken_bytes: usize,
    /// As of the last frame that was written.
    shares: Shares,
    clock: CommitClock,
    closed: bool,
}

/// Exclusive access to the next commit. All that is done through one guard commits atomically.
pub struct Journal<'a> {
    buffer: &'a JournalBuffer,
    pending: MutexGuard<'a, Pending>,
    wants_sync: bool,
    is_unhurried: bool,
    /// After `pending`, so that it is dropped once the journal is unlocked.
    completed: Completed,
}

/// Batches whose publishers are told when this is dropped.
struct Completed(Batches);

impl Drop for Completed {
    fn drop(&mut self) {
        self.0.drain(..).for_each(AwaitedBatch::confirm);
    }
}

impl Journal<'_> {
    pub fn create_queue(&mut self) -> QueueId {
        self.pending.last_id.0 += 1;
        let queue = self.pending.last_id;
        self.pending.last_seqs.insert(queue, 0);
        self.pending.record(Change::Live(SeqSpan::initial(queue)));
        queue
    }

    /// Deletes a queue with its entries and marks. Reserved queues are left as they are.
    pub fn delete_queue(&mut self, queue: QueueId) {
        self.write_deferred_of(queue);
        if queue > QueueId::LAST_RESERVED && self.pending.last_seqs.remove(&queue).is_some() {
            self.pending.record(Change::Deleted(queue));
        }
    }

    /// Stores one body, the concatenation of the parts, for every placement, and fills in their
    /// seqs. A placement in a queue that does not exist is skipped and gets seq 0.
    pub fn append(&mut self, copies: &mut [Placement<'_>], body: &[&[u8]]) {
        copies.iter().for_each(|copy| self.write_deferred_of(copy.queue));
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
            frame.directory.entries.push(LogEntry { key, body, note: copy.note });
        }
    }

    /// Makes `wait` last until the `count` bodies that were just appended are synced, or completed
    /// in every queue. `copies` have the seqs of the first.
    pub fn await_appended(&mut self, copies: &[Placement<'_>], count: usize, wait: &mut Wait) {
        let ticket = self.ticket();
        if copies.iter().any(|copy| copy.seq == 0) {
            return wait.add_sync(ticket);
        }
        self.pending.awaited.add(AwaitedBatch::written(copies, count as u64, ticket, wait));
    }

    /// Appends a record about the entries that were just journalled, and makes `wait` last until it
    /// is synced. If they were deferred, from `first` on, it is committed with them or after they
    /// are completed, and so does not force them to be written. The caller holds the commit.
    pub fn append_receipt(
        &mut self,
        (queue, record): (QueueId, Vec<u8>),
        first: Option<(QueueId, u64)>,
        wait: &mut Wait,
    ) -> u64 {
        let mut copies = [Placement { queue, note: &[], seq: 0 }];
        if first.is_some_and(|(queue, seq)| self.is_deferred(queue, seq)) {
            let batch = AwaitedBatch::deferred(&copies, Box::new(record), Deferral::Receipt, wait);
            self.pending.add_deferred(batch, &mut copies);
        } else {
            first.inspect(|_| self.write_deferred());
            self.append(&mut copies, &[&record]);
            wait.add_sync(self.ticket());
        }
        copies[0].seq
    }

    fn is_deferred(&mut self, queue: QueueId, seq: u64) -> bool {
        self.pending.awaited.deferred_changes(queue, seq).is_some()
    }

    /// Puts every deferred entry in the next commit.
    pub fn write_deferred(&mut self) {
        self.wants_sync |= self.pending.write_deferred(|_| true);
    }

    /// Comes before work that must not be committed ahead of a deferred entry's receipt.
    #[inline]
    pub fn write_receipts(&mut self) {
        if self.pending.awaited.has_receipts() {
            self.write_deferred();
        }
    }

    #[inline]
    fn write_deferred_of(&mut self, queue: QueueId) {
        if self.pending.awaited.has_deferred(queue) {
            self.write_deferred();
        }
    }

    /// Ends an entry's life, and clears the mark whose key is `seq`.
    pub fn release(&mut self, queue: QueueId, seq: u64, body_len: usize) {
        self.release_range(queue, seq..seq.saturating_add(1), body_len as u64);
    }

    /// Releases every seq in the range that has been assigned so far.
    pub fn release_range(&mut self, queue: QueueId, seqs: Range<u64>, body_bytes: u64) {
        self.write_deferred_of(queue);
        self.pending.release(SeqSpan { queue, seqs, body_bytes });
    }

    /// Releases entries that their consumer is done with, so that no one need wait for their sync.
    /// An entry is completed at most once, and not after it was released.
    pub fn complete(&mut self, queue: QueueId, seqs: Range<u64>, body_bytes: u64) {
        let span = SeqSpan { queue, seqs, body_bytes };
        let written = self.pending.awaited.complete(span, &mut self.completed.0);
        self.pending.release(written);
        if self.pending.awaited.has_receipts() && !self.completed.0.is_empty() {
            self.wants_sync |= self.pending.write_deferred(|it| it == Deferral::Receipt);
        }
    }

    pub fn set_mark(&mut self, queue: QueueId, key: u64, value: u128) {
        self.mark_entry(queue, key, value);
    }

    /// The mark of a deferred entry is deferred with it. Returns whether it is.
    pub fn mark_entry(&mut self, queue: QueueId, key: u64, value: u128) -> bool {
        let change = Change::MarkSet { queue, key, value };
        if let Some(changes) = self.pending.awaited.deferred_changes(queue, key) {
            changes.push(change);
            return true;
        }
        if self.pending.last_seqs.contains_key(&queue) {
            self.pending.record(change);
        }
        false
    }

    pub fn clear_mark(&mut self, queue: QueueId, key: u64) {
        if self.pending.last_seqs.contains_key(&queue) {
            self.pending.record(Change::MarkCleared { queue, key });
        }
    }

    /// A dormant queue counts towards their common [`Shares`]. No queue is one after a restart.
    pub fn set_dormant(&mut self, queue: QueueId, is_dormant: bool) {
        self.pending.frame.standings.push((queue, Standing::Dormant(is_dormant)));
    }

    /// The queue counts towards what `owner` holds. 0 is no one, as for every queue after a restart.
    pub fn set_owner(&mut self, queue: QueueId, owner: u64) {
        self.pending.frame.standings.push((queue, Standing::Owned(owner)));
    }

    /// Gives the queue the owner that `other` has been given.
    pub fn share_owner(&mut self, queue: QueueId, other: QueueId) {
        self.pending.frame.standings.push((queue, Standing::OwnedAs(other)));
    }

    /// Says that all that is done through this guard may wait seconds for its commit.
    pub fn set_unhurried(&mut self) {
        self.is_unhurried = true;
    }

    /// Like [`Journal::ticket`], and covers deferred entries too.
    pub fn ticket_with_deferred(&mut self) -> Ticket {
        self.write_deferred();
        self.ticket()
    }

    /// Covers everything journalled so far but for deferred entries, and asks for a sync at once.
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
        let is_large = self.pending.frame.size() >= EAGER_BYTES;
        let urgency = if is_large || self.wants_sync && !postpone_request() {
            Urgency::Now
        } else if self.wants_sync || self.pending.is_empty() {
            Urgency::Idle
        } else if self.is_unhurried && self.pending.shares().room() > 0 {
            Urgency::Unhurried
        } else {
            Urgency::Lazy
        };
        if self.pending.clock.raise(urgency) {
            self.buffer.urgency_rose.notify_one();
        }
        self.buffer.publish_pressure(&self.pending);
    }
}

impl Pending {
    fn is_empty(&self) -> bool {
        self.frame.size() == 0 && self.release.is_none()
    }

    fn unwritten_bytes(&self) -> usize {
        self.frame.size() + self.taken_bytes + self.awaited.deferred_bytes()
    }

    fn shares(&self) -> Shares {
        self.shares.after(self.unwritten_bytes() as u64)
    }

    #[inline]
    fn release(&mut self, mut span: SeqSpan) {
        let last_seq = self.last_seqs.get(&span.queue).copied().unwrap_or(0);
        span.seqs.end = span.seqs.end.min(last_seq + 1);
        if !span.seqs.is_empty() && !self.release.as_mut().is_some_and(|held| held.absorb(&span)) {
            self.flush_release();
            self.release = Some(span);
        }
    }

    /// Leaves in each copy the seq of the batch's first body.
    fn add_deferred(&mut self, mut batch: Box<AwaitedBatch>, copies: &mut [Placement<'_>]) {
        for copy in &mut *copies {
            let last_seq = self.last_seqs.entry(copy.queue).or_default();
            copy.seq = *last_seq + 1;
            *last_seq += batch.count();
        }
        batch.place(copies);
        self.awaited.add(batch);
    }

    fn write_deferred(&mut self, is_due: impl Fn(Deferral) -> bool) -> bool {
        self.awaited.write_deferred(is_due, &mut self.frame, Ticket(self.taken.0 + 1))
    }

    /// If the oldest deferred entry is overdue, writes all that are ripe, and returns true.
    #[inline]
    fn write_overdue(&mut self, now: Instant) -> bool {
        if self.awaited.next_overdue().is_none_or(|time| now < time) {
            return false;
        }
        self.clock.note_overdue_entries();
        // A receipt must not be left behind by its entries.
        let takes_all = self.awaited.has_receipts();
        self.write_deferred(|deferral| takes_all || deferral.is_ripe(now))
    }

    fn record(&mut self, change: Change) {
        self.flush_release();
        change.encode(&mut self.frame.directory.changes);
    }

    fn flush_release(&mut self) {
        if let Some(span) = self.release.take() {
            Change::Released(span).encode(&mut self.frame.directory.changes);
        }
    }
}

impl JournalBuffer {
    pub fn new(ledger: &Ledger) -> Self {
        let pending = Pending {
            frame: Frame::default(),
            release: None,
            awaited: Awaited::default(),
            last_seqs: ledger.last_seqs(),
            last_id: ledger.last_id(),
            taken: Ticket::default(),
            taken_bytes: 0,
            shares: Shares::UNLIMITED,
            clock: CommitClock::default(),
            closed: false,
        };
        Self {
            pending: Mutex::new(pending),
            commit_hold: RwLock::default(),
            urgency_rose: Condvar::new(),
            pressure: AtomicU8::new(Pressure::Fine as u8),
            is_short: AtomicBool::new(false),
        }
    }

    pub fn journal(&self) -> Journal<'_> {
        let (pending, completed) = (self.pending.lock(), Completed(Batches::new()));
        Journal { buffer: self, pending, wants_sync: false, is_unhurried: false, completed }
    }

    /// See [`super::Store::defer`]. All that it can is done before the journal is locked.
    pub fn defer(
        &self,
        copies: &mut [Placement<'_>],
        (bodies, patience): (Box<dyn Bodies>, Duration),
        wait: &mut Wait,
    ) {
        let now = Instant::now();
        let (ripe_at, overdue_at) = (now + patience / 2, now + patience);
        let deferral = Deferral::UnlessCompleted { ripe_at, overdue_at };
        let batch = AwaitedBatch::deferred(copies, bodies, deferral, wait);
        let mut journal = self.journal();
        journal.wants_sync =
            journal.pending.clock.has_thread() && journal.pending.write_overdue(now);
        journal.pending.add_deferred(batch, copies);
        if journal.pending.clock.note_deferral(overdue_at) {
            self.urgency_rose.notify_one();
        }
    }

    pub fn hold_commit(&self) -> RwLockReadGuard<'_, ()> {
        self.commit_hold.read()
    }

    /// Exchanges the pending work, if there is any, for the empty `frame`.
    pub fn take(&self, frame: &mut Frame) -> Option<Ticket> {
        let _no_hold = self.commit_hold.write();
        let mut pending = self.pending.lock();
        pending.clock.note_taken();
        if pending.is_empty() {
            return None;
        }
        pending.flush_release();
        mem::swap(&mut pending.frame, frame);
        pending.taken.0 += 1;
        pending.taken_bytes = frame.size();
        Some(pending.taken)
    }

    /// Tells those who waited for entries in the frames up to `synced`.
    pub fn confirm_synced(&self, synced: Ticket) {
        let batches = self.pending.lock().awaited.take_synced(synced);
        batches.into_iter().for_each(AwaitedBatch::confirm);
    }

    /// Notes that the frame last taken is on disk, and how much room that leaves.
    pub fn set_written(&self, shares: Shares) {
        let mut pending = self.pending.lock();
        (pending.taken_bytes, pending.shares) = (0, shares);
        self.publish_pressure(&pending);
    }

    /// For a store that takes the next frame before the last is written: the size of them all.
    pub fn set_taken_bytes(&self, bytes: usize) {
        let mut pending = self.pending.lock();
        pending.taken_bytes = bytes;
        self.publish_pressure(&pending);
    }

    pub fn set_shares(&self, shares: Shares) {
        let mut pending = self.pending.lock();
        pending.shares = shares;
        self.publish_pressure(&pending);
    }

    pub fn shares(&self) -> Shares {
        self.pending.lock().shares()
    }

    #[inline]
    pub fn is_short(&self) -> bool {
        self.is_short.load(Relaxed)
    }

    /// See [`Shares::is_tight`].
    pub fn is_tight(&self) -> bool {
        self.is_short() && self.shares().is_tight()
    }

    fn publish_pressure(&self, pending: &Pending) {
        let (unwritten, shares) = (pending.unwritten_bytes(), pending.shares());
        let pressure = if shares.room() == 0 {
            Pressure::Full
        } else if unwritten > BUSY_BYTES {
            Pressure::Busy
        } else {
            Pressure::Fine
        };
        // Every thread reads these values, so they are written only when they change.
        if pressure != self.pressure() {
            self.pressure.store(pressure as u8, Relaxed);
        }
        if shares.is_short() != self.is_short() {
            self.is_short.store(shares.is_short(), Relaxed);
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
        let room = 2 * pending.last_seqs.len();
        pending.last_seqs.shrink_to(room);
    }

    /// The newest seq that the queue has given out. 0 if it does not exist.
    pub fn last_seq(&self, queue: QueueId) -> u64 {
        self.pending.lock().last_seqs.get(&queue).copied().unwrap_or(0)
    }

    pub fn commit_delay(&self) -> Option<Duration> {
        self.pending.lock().clock.urgency().delay()
    }

    /// See [`super::Store::end_round`].
    #[inline]
    pub fn end_round(&self) {
        if take_postponed_requests() {
            let mut pending = self.pending.lock();
            if !pending.is_empty() && pending.clock.raise(Urgency::Now) {
                drop(pending);
                self.urgency_rose.notify_one();
            }
        }
    }

    /// Blocks until a commit is due, and calls `while_idle` now and then. Returns false once closed.
    pub fn wait_until_due(&self, while_idle: impl Fn()) -> bool {
        let mut pending = self.pending.lock();
        while !pending.closed {
            let now = Instant::now();
            if pending.write_overdue(now) {
                // It stays due even if this commit is not taken.
                pending.clock.raise(Urgency::Now);
                break;
            } else if pending.clock.is_due(now) {
                break;
            }
            let overdue_at = pending.awaited.next_overdue();
            if let Some(time) = pending.clock.begin_sleep(overdue_at, now) {
                self.urgency_rose.wait_until(&mut pending, time);
            } else if self.urgency_rose.wait_for(&mut pending, RELEASE_INTERVAL).timed_out() {
                MutexGuard::unlocked(&mut pending, &while_idle);
            }
            pending.clock.end_sleep();
        }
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
