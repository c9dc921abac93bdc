//! The threads that do the slow part of a login.

use std::mem;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::fair_queue::FairQueue;
use super::source::Source;
use crate::auth::remote::MAX_REQUESTS;

/// One address gets half of this at most.
const QUEUE_CAPACITY: usize = 100_000;
/// Also bounds the memory that Argon2 takes.
const MAX_THREADS: usize = 16;
/// A turn is a span of time, or an address with many cheap jobs would wait for a slow one
/// from elsewhere between each two.
const TURN: Duration = Duration::from_millis(20);

pub trait Job: Send + Sync {
    fn run(&self);
    /// The pool has stopped, and the job will not run.
    fn abandon(&self);
}

/// What a pool's jobs spend their time on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Hashing,
    /// Waiting for another machine's answer.
    Asking,
}

pub struct Pool {
    work: Work,
    state: Mutex<State>,
    work_arrived: Condvar,
}

struct State {
    /// Weak, so that dropping a job cancels it.
    queue: FairQueue<Weak<dyn Job>>,
    threads: Vec<JoinHandle<()>>,
    is_stopped: bool,
}

impl Pool {
    pub fn new(work: Work) -> Self {
        let queue = FairQueue::new(QUEUE_CAPACITY);
        let state = State { queue, threads: Vec::new(), is_stopped: false };
        Self { work, state: state.into(), work_arrived: Condvar::new() }
    }

    /// Whether the job was taken.
    pub fn submit(self: &Arc<Self>, source: Source, job: Weak<dyn Job>) -> bool {
        let mut state = self.state.lock();
        if state.threads.is_empty() && !state.is_stopped {
            state.threads = self.start_threads();
        }
        let is_taken = !state.threads.is_empty() && state.queue.push(source, job);
        self.work_arrived.notify_one();
        is_taken
    }

    /// Abandons the jobs that have not begun. It waits for a running hash, but for no other machine.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        let waiting = mem::replace(&mut state.queue, FairQueue::new(0));
        let threads = mem::take(&mut state.threads);
        drop(state);
        self.work_arrived.notify_all();
        waiting.into_items().filter_map(|job| job.upgrade()).for_each(|job| job.abandon());
        for thread in threads.into_iter().filter(|_| self.work == Work::Hashing) {
            // A panic has already been reported.
            let _ = thread.join();
        }
    }

    fn start_threads(self: &Arc<Self>) -> Vec<JoinHandle<()>> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (name, count) = match self.work {
            Work::Hashing => ("divvy-login", (cores - 1).clamp(1, MAX_THREADS)),
            Work::Asking => ("divvy-ask", MAX_REQUESTS),
        };
        let start = |_| {
            let pool = self.clone();
            let thread = thread::Builder::new().name(name.into()).spawn(move || pool.work());
            thread.inspect_err(|error| tracing::error!(%error, "cannot start a login thread")).ok()
        };
        (0..count).map_while(start).collect()
    }

    fn work(&self) {
        if self.work == Work::Hashing {
            give_way_to_traffic();
        }
        let mut state = self.state.lock();
        while !state.is_stopped {
            let Some(source) = state.queue.next_turn() else {
                self.work_arrived.wait(&mut state);
                continue;
            };
            let started = Instant::now();
            while let Some(job) = state.queue.pop(source) {
                MutexGuard::unlocked(&mut state, || job.upgrade().map(|job| job.run()));
                if started.elapsed() >= TURN {
                    break;
                }
            }
        }
    }
}

/// Only Linux keeps a niceness for each thread. Logins work without it, so a refusal is ignored.
fn give_way_to_traffic() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(10);
    }
}
