//! Reads of stored messages. They have a thread of their own, so that no timer waits for the disk.
//!
//! Tests call [`ReadQueue::run_next`] in that thread's place.

mod cache;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub use cache::MessageCache;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::allocator::{RELEASE_INTERVAL, release_free_memory};
use crate::clock::{Clock, Time};

const TRIM_INTERVAL: Duration = Duration::from_secs(1);

/// The most urgent first.
#[derive(Clone, Copy)]
pub enum Priority {
    /// It only shows that the thread works.
    Probe,
    Delivery,
    /// No consumer waits for it.
    Expiry,
}

/// It is given a way to tell the time, since a read may take long.
type Job = Box<dyn FnOnce(&dyn Fn() -> Time) + Send>;

/// Jobs that wait for the reading thread. Whoever adds one waits for it before it adds the next of
/// its kind, which bounds their number. A job holds its owner weakly.
#[derive(Default)]
pub struct ReadQueue {
    state: Mutex<State>,
    changed: Condvar,
    cache: Mutex<MessageCache>,
}

#[derive(Default)]
struct State {
    by_priority: [VecDeque<Job>; 3],
    stopping: bool,
}

impl State {
    fn is_empty(&self) -> bool {
        self.by_priority.iter().all(VecDeque::is_empty)
    }
}

impl ReadQueue {
    pub fn push(&self, priority: Priority, job: impl FnOnce(&dyn Fn() -> Time) + Send + 'static) {
        let job = Box::new(job);
        self.state.lock().by_priority[priority as usize].push_back(job);
        self.changed.notify_one();
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().is_empty()
    }

    /// It is held while the disk is read, so only the reading thread and recovery may take it.
    pub fn cache(&self) -> MutexGuard<'_, MessageCache> {
        self.cache.lock()
    }

    /// Runs the most urgent job. Returns whether there was one.
    pub fn run_next(&self, now: impl Fn() -> Time) -> bool {
        let job = self.state.lock().by_priority.iter_mut().find_map(VecDeque::pop_front);
        job.map(|job| job(&now)).is_some()
    }

    /// The reading thread's loop.
    pub fn run_until_stopped(&self, clock: &Clock) {
        let (mut trim_at, mut release_at) = (Instant::now(), Instant::now());
        loop {
            self.run_next(|| clock.now());
            let now = Instant::now();
            if now >= trim_at {
                self.cache().trim();
                trim_at = now + TRIM_INTERVAL;
            }
            if now >= release_at {
                self.state.lock().by_priority.iter_mut().for_each(VecDeque::shrink_to_fit);
                release_free_memory();
                release_at = now + RELEASE_INTERVAL;
            }
            let wake_at = if self.cache().is_empty() { release_at } else { trim_at };
            let mut state = self.state.lock();
            if state.stopping {
                return;
            } else if state.is_empty() {
                self.changed.wait_until(&mut state, wake_at);
            }
        }
    }

    pub fn stop(&self) {
        self.state.lock().stopping = true;
        self.changed.notify_one();
    }
}
