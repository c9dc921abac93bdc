//! Commits between the journal and the log, in a store that is replicated.

use std::collections::VecDeque;
use std::io;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};

use super::{Position, commit};
use crate::clock::Time;
use crate::store::committer::{Committer, drop_released_entries};
use crate::store::frame::Frame;
use crate::store::journal::JournalBuffer;
use crate::store::ledger::Standing;
use crate::store::stopwatch::Stopwatch;
use crate::store::volume::Volume;
use crate::store::{QueueId, Ticket};

/// While this many are unconfirmed, work collects in the journal. So commits grow with the load.
const MAX_UNCONFIRMED_COMMITS: usize = 3;
const MAX_UNCONFIRMED_BYTES: usize = 8 << 20;
const MAX_CONFIRMED_BYTES: usize = 16 << 20;

/// A commit is *offered* by the journal, *shipped* to the stream, *confirmed* once the stream has
/// it, and only then written. A standby's commits enter as confirmed.
///
/// `state` is never locked during I/O, and nothing is locked under it.
pub struct Pipeline {
    state: Mutex<State>,
    has_room: Condvar,
    has_confirmed: Condvar,
    /// Locked for a whole offer, so that commits are in the order of their tickets.
    offered: Mutex<Frame>,
    /// Runs while the oldest unconfirmed commit waits.
    stopwatch: Stopwatch,
    lease: AtomicU64,
    /// Of the task that ships.
    waker: Waker,
}

#[derive(Default)]
struct State {
    unconfirmed: VecDeque<(Ticket, Commit)>,
    /// How many of those have been shipped.
    shipped: usize,
    confirmed: Vec<Commit>,
    confirmed_bytes: usize,
    /// The position after the confirmed ones, unless it has been written.
    position: Option<Position>,
    is_closed: bool,
}

struct Commit {
    encoded: Bytes,
    standings: Vec<(QueueId, Standing)>,
}

impl State {
    fn unconfirmed_bytes(&self) -> usize {
        self.unconfirmed.iter().map(|(_, commit)| commit.encoded.len()).sum()
    }

    fn has_room(&self) -> bool {
        self.is_closed
            || self.unconfirmed.len() < MAX_UNCONFIRMED_COMMITS
                && self.unconfirmed_bytes() < MAX_UNCONFIRMED_BYTES
                && self.confirmed_bytes < MAX_CONFIRMED_BYTES
    }

    fn add_confirmed(&mut self, commit: Commit, position: Position) {
        self.position = Some(position);
        if !commit.encoded.is_empty() {
            self.confirmed_bytes += commit.encoded.len();
            self.confirmed.push(commit);
        }
    }
}

impl Pipeline {
    pub fn new(waker: Waker) -> Self {
        Self {
            state: Mutex::default(),
            has_room: Condvar::new(),
            has_confirmed: Condvar::new(),
            offered: Mutex::default(),
            stopwatch: Stopwatch::default(),
            lease: AtomicU64::new(0),
            waker,
        }
    }

    /// Takes what the journal has as one commit, if there is room for it.
    pub fn offer(&self, buffer: &JournalBuffer, volume: &Volume) -> io::Result<()> {
        let frame = &mut *self.offered.lock();
        volume.check()?;
        if !self.state.lock().has_room() {
            return Ok(());
        }
        let Some(ticket) = buffer.take(frame) else { return Ok(()) };
        // Looked at after the taking, so that nothing that the damage caused can be in a commit.
        if !volume.has_damage() {
            drop_released_entries(frame);
            let standings = mem::take(&mut frame.standings);
            let commit = Commit { encoded: commit::encode(frame), standings };
            self.stopwatch.start();
            self.state.lock().unconfirmed.push_back((ticket, commit));
        }
        self.waker.wake_by_ref();
        frame.recycle();
        buffer.set_taken_bytes(self.bytes());
        Ok(())
    }

    pub fn ship(&self) -> Option<Bytes> {
        let mut state = self.state.lock();
        let encoded = state.unconfirmed.get(state.shipped)?.1.encoded.clone();
        state.shipped += 1;
        Some(encoded)
    }

    pub fn confirm(&self, position: Position) -> Option<Ticket> {
        let mut state = self.state.lock();
        state.shipped = state.shipped.checked_sub(1)?;
        let (ticket, commit) = state.unconfirmed.pop_front()?;
        state.add_confirmed(commit, position);
        let has_more = !state.unconfirmed.is_empty();
        drop(state);
        self.stopwatch.stop();
        if has_more {
            self.stopwatch.start();
        }
        self.has_room.notify_one();
        self.has_confirmed.notify_one();
        Some(ticket)
    }

    pub fn follow(&self, encoded: Bytes, position: Position) {
        self.state.lock().add_confirmed(Commit { encoded, standings: Vec::new() }, position);
        self.has_confirmed.notify_one();
    }

    /// Writes all confirmed commits and the position after them, as one frame.
    pub fn write(
        &self,
        committer: &Committer,
        buffer: &JournalBuffer,
        volume: &Volume,
    ) -> io::Result<()> {
        let outcome = committer.commit_from(|frame| {
            let (commits, position) = self.take_confirmed()?;
            for commit in commits {
                if commit::decode_onto(&commit.encoded, frame).is_none() {
                    volume.fail(io::Error::other("a commit in the cluster's stream is malformed"));
                    return None;
                }
                frame.standings.extend(commit.standings);
            }
            position.encode(&mut frame.directory.changes);
            // Their own tickets were advanced when they were confirmed.
            Some(Ticket::default())
        });
        if outcome.is_ok() {
            buffer.set_taken_bytes(self.bytes());
        }
        outcome
    }

    fn take_confirmed(&self) -> Option<(Vec<Commit>, Position)> {
        let mut state = self.state.lock();
        let position = state.position.take()?;
        state.confirmed_bytes = 0;
        self.has_room.notify_one();
        Some((mem::take(&mut state.confirmed), position))
    }

    fn bytes(&self) -> usize {
        let state = self.state.lock();
        state.unconfirmed_bytes() + state.confirmed_bytes
    }

    pub fn is_behind(&self) -> bool {
        self.state.lock().confirmed_bytes >= MAX_CONFIRMED_BYTES
    }

    pub fn wait_for_room(&self) {
        self.has_room.wait_while(&mut self.state.lock(), |state| !state.has_room());
    }

    /// Blocks until there is something to write. Returns false once closed.
    pub fn wait_for_confirmed(&self) -> bool {
        let mut state = self.state.lock();
        self.has_confirmed.wait_while(&mut state, |it| it.position.is_none() && !it.is_closed);
        !state.is_closed
    }

    /// Ends all waiting, and lifts the limits for a last commit.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_room.notify_all();
        self.has_confirmed.notify_all();
    }

    /// How long the oldest unconfirmed commit has been the oldest.
    pub fn delay(&self, now: Instant) -> Duration {
        self.stopwatch.elapsed(now)
    }

    pub fn set_lease(&self, until: Time) {
        self.lease.store(until.0, Relaxed);
    }

    #[inline]
    pub fn has_lease(&self, now: Time) -> bool {
        now.0 < self.lease.load(Relaxed)
    }

    pub fn trim(&self) {
        *self.offered.lock() = Frame::default();
    }
}
