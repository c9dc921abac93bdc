//! Dead letters: messages that are parked for an operator, never dropped.

use std::io;
use std::time::Duration;

use super::{Group, State};
use crate::clock::Time;
use crate::message::Message;
use crate::metrics::Counter;
use crate::queue::{self, Cause, DeadLetterInfo, DeliveryOptions, ENTRY_OVERHEAD, Entry, Place};
use crate::store::Pressure;

/// How many messages move between backlog and dead letters before other chores get a turn.
const MOVES_PER_TURN: usize = 2048;
const BUSY_STORE_PAUSE: Duration = Duration::from_millis(2);
const FULL_STORE_PAUSE: Duration = Duration::from_millis(250);
/// A group that needs the store only for its dead letters may add this much to a full one.
const MAX_BURIED_WHILE_FULL: u64 = 256 << 10;
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct DeadLetter {
    pub message: Message,
    pub info: DeadLetterInfo,
}

impl Group {
    /// Up to `count` dead letters after the oldest `skip`. Blocks while it reads the disk.
    pub fn dead_letters(&self, skip: u64, count: usize) -> io::Result<Vec<DeadLetter>> {
        let snapshot = self.state.lock().dead.snapshot(skip, count);
        let letter = |entry: Entry| {
            Some(DeadLetter { info: entry.options.dead_letter()?.clone(), message: entry.message })
        };
        Ok(snapshot.read()?.into_iter().filter_map(letter).collect())
    }

    /// Starts moving all dead letters to the back of the backlog, with their attempts reset.
    /// Returns how many there are.
    pub fn replay_dead_letters(&self, now: Time) -> u64 {
        self.change(now, |state| {
            state.replays_left = state.dead.len();
            // A group that has ended waits for a member afresh.
            state.linger_until = Time::NEVER;
            state.replays_left
        })
    }

    /// Returns how many were deleted.
    pub fn purge_dead_letters(&self, now: Time) -> u64 {
        self.change(now, |state| {
            (state.replays_left, state.buried_while_full, state.is_stalled) = (0, 0, false);
            state.dead.purge()
        })
    }
}

impl State {
    pub(super) fn bury(&mut self, entry: Entry, cause: Cause, member: Option<usize>, now: Time) {
        let member = member.map(|index| self.members[index].spec.outbox.client_id.to_string());
        if self.last_burial_logged + LOG_INTERVAL <= now {
            self.last_burial_logged = now;
            tracing::warn!(group = ?self.name, client = member, %cause, "a job became a dead letter");
        }
        let expires_at = self.settings.dead_letter_expiry.map_or(Time::NEVER, |span| now + span);
        let info = DeadLetterInfo { cause, member, time: now, expires_at };
        let options = DeliveryOptions::of_dead_letter(entry.content().envelope().qos, info);
        let letter = Entry { message: entry.message.clone(), options, place: Place::NOWHERE };
        self.charge_if_full(&letter);
        self.dead.push(letter, now);
        self.totals.dead_lettered += 1;
        // In this order, so that a crash in between loses nothing.
        self.discard(&entry, Counter::DeadLetters);
    }

    /// A job that is in flight cannot wait for room to be buried, so it is the dealing that stops.
    fn charge_if_full(&mut self, letter: &Entry) {
        let store = &self.context.store;
        let is_stored = self.dead.admission().is_durable() || self.dead.has_spilled();
        if !is_stored || store.pressure() != Pressure::Full {
            return;
        }
        let bytes = (letter.size() + ENTRY_OVERHEAD) as u64;
        self.buried_while_full += bytes;
        store.overdraw(bytes);
        if store.is_overdrawn() && !std::mem::replace(&mut self.is_stalled, true) {
            tracing::warn!(
                group = ?self.name,
                "the disk has no room for more dead letters: the group deals no jobs until it \
                 has, or until they are purged"
            );
        }
    }

    pub(super) fn look_for_room(&mut self) {
        let store = &self.context.store;
        if store.pressure() != Pressure::Full {
            self.buried_while_full = 0;
        }
        self.is_stalled &= self.buried_while_full > 0 && store.is_overdrawn();
    }

    /// Moves one slice of an ended group's backlog to the dead letters, or of a replay back.
    pub(super) fn move_dead_letters(&mut self, now: Time) {
        for _ in 0..MOVES_PER_TURN {
            let is_replay = self.replays_left > 0 && self.dead.front(now).is_some();
            let source = if is_replay { &mut self.dead } else { &mut self.backlog };
            let Some(next) = source.front(now).filter(|_| is_replay || self.linger_until <= now)
            else {
                break;
            };
            // A move writes the message again before the old copy is released.
            let store = &self.context.store;
            if store.pressure() != Pressure::Fine || next.size() as u64 > store.room() {
                let is_busy = store.pressure() == Pressure::Busy;
                self.moves_resume = now + if is_busy { BUSY_STORE_PAUSE } else { FULL_STORE_PAUSE };
                break;
            }
            if is_replay { self.replay_one(now) } else { self.bury_one(now) }
        }
        self.replays_left = self.replays_left.min(self.dead.len());
    }

    fn replay_one(&mut self, now: Time) {
        let Some(letter) = self.dead.pop() else { return };
        let options = DeliveryOptions::new(letter.options.qos, false, 0);
        let mut job = Entry { message: letter.message.clone(), options, place: Place::NOWHERE };
        if self.saved.exists() {
            self.backlog.store(&mut job);
        }
        self.backlog.push(job, now);
        queue::release(&self.context.store, [&letter]);
        self.replays_left -= 1;
    }

    fn bury_one(&mut self, now: Time) {
        match self.backlog.pop() {
            Some(entry) if entry.is_qos0() => self.discard(&entry, Counter::DroppedSlow),
            Some(entry) => self.bury(entry, Cause::GroupEnded, None, now),
            None => {}
        }
    }

    /// Holds publishers back while new dead letters would overfill the store. Returns when to
    /// look again, or to call `move_dead_letters`. What is on disk is read in first.
    #[inline]
    pub(super) fn tend_dead_letters(&mut self, now: Time) -> Time {
        self.backlog.set_blocked(self.is_stalled || self.buried_while_full > MAX_BURIED_WHILE_FULL);
        let can_move = self.replays_left > 0 && self.dead.ready() > 0
            || self.linger_until <= now && self.backlog.ready() > 0;
        let next_move = if can_move { self.moves_resume.max(now) } else { Time::NEVER };
        let linger_ends = if self.linger_until > now { self.linger_until } else { Time::NEVER };
        let next_look =
            if self.buried_while_full > 0 { now + FULL_STORE_PAUSE } else { Time::NEVER };
        next_move.min(linger_ends).min(next_look)
    }
}
