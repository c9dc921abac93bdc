//! Work that no packet sets off: timeouts, expiry, and reading backlogs from disk.
//!
//! One housekeeping thread does all of it. Tests call [`Agenda::run_due`] in its place.

use std::collections::BTreeMap;
use std::sync::Weak;

use parking_lot::{Condvar, Mutex};

use crate::allocator::{RELEASE_INTERVAL, release_free_memory};
use crate::clock::Time;

pub trait Chore: Send + Sync {
    /// Does a bounded amount of work, and sets its alarm again if there is more.
    fn attend(&self, now: Time);
}

#[derive(Default)]
pub struct Agenda {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By time, then by the order in which they were set.
    chores: BTreeMap<(Time, u64), Weak<dyn Chore>>,
    alarms_set: u64,
    stopping: bool,
}

/// A chore's one place on the agenda.
pub struct Alarm {
    due: Time,
    number: u64,
}

impl Default for Alarm {
    fn default() -> Self {
        Self { due: Time::NEVER, number: 0 }
    }
}

impl Agenda {
    /// Has `chore` attended at `due`, unless its alarm is set for sooner.
    #[inline]
    pub fn ring_by<C: Chore + 'static>(&self, alarm: &mut Alarm, due: Time, chore: &Weak<C>) {
        if due < alarm.due {
            self.set(alarm, due, chore.clone());
        }
    }

    fn set(&self, alarm: &mut Alarm, due: Time, chore: Weak<dyn Chore>) {
        let mut state = self.state.lock();
        state.chores.remove(&(alarm.due, alarm.number));
        state.alarms_set += 1;
        *alarm = Alarm { due, number: state.alarms_set };
        if state.next_due() > due {
            self.changed.notify_one();
        }
        state.chores.insert((due, alarm.number), chore);
    }

    /// Also what a chore does when attended, so that its alarm can be set again.
    pub fn cancel(&self, alarm: &mut Alarm) {
        if alarm.due != Time::NEVER {
            self.state.lock().chores.remove(&(alarm.due, alarm.number));
            *alarm = Alarm::default();
        }
    }

    pub fn next_due(&self) -> Time {
        self.state.lock().next_due()
    }

    /// Attends the chore that has been due longest. Returns whether there was one.
    pub fn run_due(&self, now: Time) -> bool {
        let mut state = self.state.lock();
        let Some(first) = state.chores.first_entry().filter(|first| first.key().0 <= now) else {
            return false;
        };
        let chore = first.remove();
        drop(state);
        if let Some(chore) = chore.upgrade() {
            chore.attend(now);
        }
        true
    }

    /// The housekeeping thread's loop.
    pub fn run_until_stopped(&self) {
        let mut release_at = Time::ZERO;
        loop {
            let now = Time::now();
            if now >= release_at {
                release_free_memory();
                release_at = now + RELEASE_INTERVAL;
            }
            let was_due = self.run_due(now);
            let mut state = self.state.lock();
            match state.next_due().min(release_at).to_instant() {
                _ if state.stopping => return,
                _ if was_due => {}
                Some(due) => _ = self.changed.wait_until(&mut state, due),
                None => self.changed.wait(&mut state),
            }
        }
    }

    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.changed.notify_one();
    }
}

impl State {
    fn next_due(&self) -> Time {
        self.chores.first_key_value().map_or(Time::NEVER, |((due, _), _)| *due)
    }
}
