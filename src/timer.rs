//! Work that no packet sets off: timeouts, expiry, and asking for reads. None waits for the disk.
//!
//! One housekeeping thread runs every task. Tests call [`TimerQueue::run_due`] in its place.

use std::collections::BTreeMap;
use std::sync::Weak;

use parking_lot::{Condvar, Mutex};

use crate::allocator::{RELEASE_INTERVAL, release_free_memory};
use crate::clock::{Clock, Time};

pub trait TimerTask: Send + Sync {
    /// Does a bounded amount of work, and schedules itself again if there is more.
    fn on_timer(&self, now: Time);
}

/// Tasks in the order in which they are due. It holds them weakly, so it keeps none alive, and it
/// locks nothing else while it is locked.
#[derive(Default)]
pub struct TimerQueue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By time, then by the order in which they were scheduled.
    tasks: BTreeMap<(Time, u64), Weak<dyn TimerTask>>,
    timers_set: u64,
    stopping: bool,
}

/// A task's one place in the queue. The task keeps it under its own lock.
#[derive(Default)]
pub struct Timer(Option<Box<(Time, u64)>>);

impl Timer {
    #[inline]
    fn due(&self) -> Time {
        self.0.as_ref().map_or(Time::NEVER, |place| place.0)
    }
}

impl TimerQueue {
    /// Has `task` run at `due`, unless its timer is set for sooner.
    #[inline]
    pub fn schedule<T: TimerTask + 'static>(&self, timer: &mut Timer, due: Time, task: &Weak<T>) {
        if due < timer.due() {
            self.set(timer, due, task.clone());
        }
    }

    /// Likewise, for a task whose type the caller may not know of.
    pub fn schedule_any(&self, timer: &mut Timer, due: Time, task: &Weak<dyn TimerTask>) {
        if due < timer.due() {
            self.set(timer, due, task.clone());
        }
    }

    fn set(&self, timer: &mut Timer, due: Time, task: Weak<dyn TimerTask>) {
        let mut state = self.state.lock();
        timer.0.take().inspect(|place| _ = state.tasks.remove(place));
        state.timers_set += 1;
        let place = **timer.0.insert(Box::new((due, state.timers_set)));
        if state.next_due() > due {
            self.changed.notify_one();
        }
        state.tasks.insert(place, task);
    }

    /// A task also calls this when it runs, so that its timer can be set for a later time.
    pub fn cancel(&self, timer: &mut Timer) {
        if let Some(place) = timer.0.take() {
            self.state.lock().tasks.remove(&place);
        }
    }

    pub fn next_due(&self) -> Time {
        self.state.lock().next_due()
    }

    /// Runs the task that has been due longest. Returns whether there was one.
    pub fn run_due(&self, now: Time) -> bool {
        let mut state = self.state.lock();
        let Some(first) = state.tasks.first_entry().filter(|first| first.key().0 <= now) else {
            return false;
        };
        let task = first.remove();
        drop(state);
        if let Some(task) = task.upgrade() {
            task.on_timer(now);
        }
        true
    }

    /// The housekeeping thread's loop.
    pub fn run_until_stopped(&self, clock: &Clock) {
        let mut release_at = Time::ZERO;
        loop {
            let now = clock.now();
            if now >= release_at {
                release_free_memory();
                release_at = now + RELEASE_INTERVAL;
            }
            let was_due = self.run_due(now);
            let mut state = self.state.lock();
            match clock.to_instant(state.next_due().min(release_at)) {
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
        self.tasks.first_key_value().map_or(Time::NEVER, |((due, _), _)| *due)
    }
}
