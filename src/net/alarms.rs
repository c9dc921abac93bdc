//! The deadlines of one thread's connections, on one timer. A timer each would take twice the memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Poll, Waker};
use std::time::Duration;

use tokio::task::unconstrained;
use tokio::time::{Instant, sleep_until};

use crate::clock::{Clock, Time};

/// After so many, the thread looks at its sockets again.
const MAX_AT_ONCE: usize = 1024;

thread_local!(static ALARMS: RefCell<Alarms> = RefCell::default());

#[derive(Default)]
struct Alarms {
    tasks: BTreeMap<Time, Waker>,
    /// While [`ring_alarms`] sleeps: until when, and how to wake it sooner.
    sleeper: Option<(Time, Waker)>,
}

/// One task's deadline. Once it has been set it stays on that thread.
pub(super) struct Alarm {
    due: Time,
}

impl Alarm {
    pub const UNSET: Self = Self { due: Time::NEVER };

    /// Has `task` woken by `deadline`, which is after `now`. An alarm that is set for sooner is left
    /// alone, so a busy connection never touches it.
    #[inline]
    pub fn set_by(&mut self, deadline: Time, task: &Waker, now: Time) {
        if deadline < self.due || self.due <= now {
            self.set(deadline, task);
        }
    }

    fn set(&mut self, due: Time, task: &Waker) {
        *self = Self::UNSET;
        if due != Time::NEVER {
            ALARMS.with_borrow_mut(|alarms| {
                // No two are due in the same microsecond.
                let mut spread = 1;
                self.due = due;
                while alarms.tasks.contains_key(&self.due) {
                    spread *= 2;
                    self.due = due + Duration::from_micros(fastrand::u64(1..=spread));
                }
                alarms.tasks.insert(self.due, task.clone());
                let overslept = alarms.sleeper.take_if(|(until, _)| due < *until);
                overslept.into_iter().for_each(|(_, sleeper)| sleeper.wake());
            });
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if self.due != Time::NEVER {
            _ = ALARMS.try_with(|it| it.borrow_mut().tasks.remove(&self.due));
        }
    }
}

/// Wakes this thread's tasks as their alarms come due. It never ends.
pub(super) async fn ring_alarms(clock: &Clock) {
    let mut timer = pin!(sleep_until(Instant::now()));
    poll_fn(|task| {
        ALARMS.with_borrow_mut(|alarms| {
            let now = clock.now();
            if alarms.sleeper.as_ref().is_some_and(|(until, _)| now < *until) {
                return;
            }
            for _ in 0..MAX_AT_ONCE {
                let Some(first) = alarms.tasks.first_entry().filter(|it| *it.key() <= now) else {
                    break;
                };
                first.remove().wake();
            }
            let next = alarms.tasks.first_key_value().map_or(Time::NEVER, |(due, _)| *due);
            alarms.sleeper = Some((next, task.waker().clone()));
            if let Some(instant) = clock.to_instant(next) {
                timer.as_mut().reset(instant.into());
                // With its budget spent, tokio would not register the timer.
                if pin!(unconstrained(timer.as_mut())).poll(task).is_ready() {
                    task.waker().wake_by_ref();
                }
            }
        });
        Poll::Pending
    })
    .await
}
