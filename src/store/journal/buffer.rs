//! The lock around pending work, and the commit thread's wait for it.

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard, RwLock, RwLockReadGuard};

use super::pending::Pending;
use super::pressure::{Pressure, PressureGauge};
use crate::allocator::RELEASE_INTERVAL;
use crate::store::awaited::{AwaitedBatch, Bodies, Deferral, Wait};
use crate::store::commit_clock::{CommitClock, Urgency, postpone_request, take_postponed_requests};
use crate::store::frame::Frame;
use crate::store::ledger::Ledger;
use crate::store::{Placement, QueueId, Shares, Ticket};

/// Work that nobody waits for is committed once there is this much.
const EAGER_BYTES: usize = 1 << 20;

/// Holds journalled work until the committer takes it, and wakes the commit thread when it is due.
///
/// Any thread may lock it, and nothing is locked or written under that lock.
pub struct JournalBuffer {
    state: Mutex<State>,
    /// Read by those whose work must not be split between commits. Locked before `state`.
    commit_hold: RwLock<()>,
    urgency_rose: Condvar,
    gauge: PressureGauge,
}

struct State {
    pending: Pending,
    /// The size of what the committer has taken and not yet written.
    taken_bytes: usize,
    /// As of the last frame that was written.
    shares: Shares,
    clock: CommitClock,
    is_closed: bool,
}

impl State {
    fn unwritten_bytes(&self) -> usize {
        self.pending.frame_bytes() + self.taken_bytes + self.pending.awaited().deferred_bytes()
    }

    fn shares(&self) -> Shares {
        self.shares.after(self.unwritten_bytes() as u64)
    }

    /// If the oldest deferred entry is overdue, writes all that are ripe, and returns true.
    #[inline]
    fn write_overdue(&mut self, now: Instant) -> bool {
        if self.pending.next_overdue().is_none_or(|time| now < time) {
            return false;
        }
        self.clock.note_overdue_entries();
        self.pending.write_ripe(now)
    }
}

/// The pending work, locked. Dropping it sets when the commit is due, and updates the pressure.
pub(super) struct PendingGuard<'a> {
    buffer: &'a JournalBuffer,
    state: MutexGuard<'a, State>,
    wants_sync: bool,
    wants_sync_soon: bool,
    is_unhurried: bool,
}

impl PendingGuard<'_> {
    #[inline]
    pub fn ask_for_sync(&mut self) {
        self.wants_sync = true;
    }

    #[inline]
    pub fn ask_for_sync_soon(&mut self) {
        self.wants_sync_soon = true;
    }

    #[inline]
    pub fn set_unhurried(&mut self) {
        self.is_unhurried = true;
    }
}

impl Deref for PendingGuard<'_> {
    type Target = Pending;

    #[inline]
    fn deref(&self) -> &Pending {
        &self.state.pending
    }
}

impl DerefMut for PendingGuard<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Pending {
        &mut self.state.pending
    }
}

impl Drop for PendingGuard<'_> {
    fn drop(&mut self) {
        let is_large = self.frame_bytes() >= EAGER_BYTES;
        let urgency =
            if is_large || self.wants_sync && !postpone_request(self.state.clock.sharers()) {
                Urgency::Now
            } else if self.wants_sync_soon && !self.wants_sync {
                Urgency::Soon
            } else if self.wants_sync || self.is_empty() {
                Urgency::Idle
            } else if self.is_unhurried && self.state.shares().room() > 0 {
                Urgency::Unhurried
            } else {
                Urgency::Lazy
            };
        if self.state.clock.raise(urgency) {
            self.buffer.urgency_rose.notify_one();
        }
        self.buffer.publish_pressure(&self.state);
    }
}

impl JournalBuffer {
    pub fn new(ledger: &Ledger) -> Self {
        let state = State {
            pending: Pending::new(ledger),
            taken_bytes: 0,
            shares: Shares::UNLIMITED,
            clock: CommitClock::default(),
            is_closed: false,
        };
        Self {
            state: Mutex::new(state),
            commit_hold: RwLock::default(),
            urgency_rose: Condvar::new(),
            gauge: PressureGauge::default(),
        }
    }

    #[inline]
    pub(super) fn lock(&self) -> PendingGuard<'_> {
        let state = self.state.lock();
        PendingGuard {
            buffer: self,
            state,
            wants_sync: false,
            wants_sync_soon: false,
            is_unhurried: false,
        }
    }

    /// See [`crate::store::Store::defer`]. All that it can is done before it locks.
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
        let mut guard = self.lock();
        guard.wants_sync = guard.state.clock.has_thread() && guard.state.write_overdue(now);
        guard.add_deferred(batch, copies);
        if guard.state.clock.note_deferral(overdue_at) {
            self.urgency_rose.notify_one();
        }
    }

    pub fn hold_commit(&self) -> RwLockReadGuard<'_, ()> {
        self.commit_hold.read()
    }

    /// Exchanges the pending work, if there is any, for the empty `frame`.
    pub fn take(&self, frame: &mut Frame) -> Option<Ticket> {
        let _no_hold = self.commit_hold.write();
        let mut state = self.state.lock();
        state.clock.note_taken();
        let ticket = state.pending.take(frame)?;
        state.taken_bytes = frame.size();
        Some(ticket)
    }

    /// Tells those who waited for entries in the frames up to `synced`.
    pub fn confirm_synced(&self, synced: Ticket) {
        let batches = self.state.lock().pending.take_synced(synced);
        batches.into_iter().for_each(AwaitedBatch::confirm);
    }

    /// Notes that the frame last taken is on disk, and how much room that leaves.
    pub fn set_written(&self, shares: Shares) {
        let mut state = self.state.lock();
        (state.taken_bytes, state.shares) = (0, shares);
        self.publish_pressure(&state);
    }

    /// For a store that takes the next frame before the last is written: the size of them all.
    pub fn set_taken_bytes(&self, bytes: usize) {
        let mut state = self.state.lock();
        state.taken_bytes = bytes;
        self.publish_pressure(&state);
    }

    pub fn set_shares(&self, shares: Shares) {
        let mut state = self.state.lock();
        state.shares = shares;
        self.publish_pressure(&state);
    }

    pub fn shares(&self) -> Shares {
        self.state.lock().shares()
    }

    #[inline]
    pub fn is_short(&self) -> bool {
        self.gauge.is_short()
    }

    /// See [`Shares::is_tight`].
    pub fn is_tight(&self) -> bool {
        self.is_short() && self.shares().is_tight()
    }

    fn publish_pressure(&self, state: &State) {
        self.gauge.set(state.unwritten_bytes(), state.shares());
    }

    pub fn pressure(&self) -> Pressure {
        self.gauge.pressure()
    }

    pub fn trim(&self) {
        self.state.lock().pending.trim();
    }

    /// See [`Pending::last_seq`].
    pub fn last_seq(&self, queue: QueueId) -> u64 {
        self.state.lock().pending.last_seq(queue)
    }

    pub fn commit_delay(&self) -> Option<Duration> {
        self.state.lock().clock.urgency().delay()
    }

    /// See [`crate::store::Store::end_round`].
    #[inline]
    pub fn end_round(&self) {
        if take_postponed_requests() {
            let mut state = self.state.lock();
            if !state.pending.is_empty() && state.clock.raise(Urgency::Now) {
                drop(state);
                self.urgency_rose.notify_one();
            }
        }
    }

    /// Blocks until a commit is due, and calls `while_idle` now and then. Returns false once closed.
    pub fn wait_until_due(&self, while_idle: impl Fn()) -> bool {
        let mut state = self.state.lock();
        while !state.is_closed {
            let now = Instant::now();
            if state.write_overdue(now) {
                // It stays due even if this commit is not taken.
                state.clock.raise(Urgency::Now);
                break;
            } else if state.clock.is_due(now) {
                break;
            }
            let overdue_at = state.pending.next_overdue();
            if let Some(time) = state.clock.begin_sleep(overdue_at, now) {
                self.urgency_rose.wait_until(&mut state, time);
            } else if self.urgency_rose.wait_for(&mut state, RELEASE_INTERVAL).timed_out() {
                MutexGuard::unlocked(&mut state, &while_idle);
            }
            state.clock.end_sleep();
        }
        !state.is_closed
    }

    /// Ends all waiting for commits to become due.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.urgency_rose.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }
}
