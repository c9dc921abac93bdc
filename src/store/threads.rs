//! The threads that drive a store: one commits, one maintains. In a cluster a third writes.

use std::io;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Pressure, Store};
use crate::allocator::release_free_memory;

/// From the start of one commit to that of the next, when many publishers share them.
const COMMIT_SPACING: Duration = Duration::from_millis(5);
/// From the start of one write of confirmed commits to that of the next. Only reads wait for them.
const WRITE_SPACING: Duration = Duration::from_millis(10);
/// How often to look again when a step failed or the store is full.
const RETRY_DELAY: Duration = Duration::from_millis(250);
/// Maintenance rests for as long as it worked, within these bounds.
const SHORTEST_REST: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_millis(250);

/// A flag that one thread can sleep on.
#[derive(Default)]
pub struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_one();
    }

    fn wait(&self, timeout: Option<Duration>) {
        let mut raised = self.raised.lock();
        match timeout {
            _ if *raised => {}
            Some(timeout) => _ = self.changed.wait_for(&mut raised, timeout),
            None => self.changed.wait(&mut raised),
        }
        *raised = false;
    }
}

/// The running threads of a store. Dropping this stops them without a last commit.
pub struct Threads {
    store: Arc<Store>,
    handles: Vec<JoinHandle<()>>,
}

fn keep_committing(store: &Store) {
    let give_memory_back = || {
        store.trim();
        release_free_memory();
    };
    while store.buffer.wait_until_due(give_memory_back) {
        store.commit_path.wait_for_room();
        let started = Instant::now();
        if !keep_trying(store, Store::commit_undeferred) {
            return;
        }
        if store.spaces_next_commit.swap(false, Relaxed) {
            thread::park_timeout(COMMIT_SPACING.saturating_sub(started.elapsed()));
        }
    }
}

fn keep_writing(store: &Store) {
    while store.commit_path.wait_for_confirmed() {
        let started = Instant::now();
        if !keep_trying(store, Store::write_confirmed) {
            return;
        }
        thread::park_timeout(WRITE_SPACING.saturating_sub(started.elapsed()));
    }
}

/// Returns false if the store has failed or is closed before the commit succeeds.
fn keep_trying(store: &Store, commit: fn(&Store) -> io::Result<()>) -> bool {
    let mut failures = FailureLog::default();
    while failures.report("commit", commit(store)) {
        if store.volume.check().is_err() || store.buffer.is_closed() {
            return false;
        }
        thread::park_timeout(RETRY_DELAY);
    }
    true
}

fn keep_maintaining(store: &Store) {
    let mut failures = FailureLog::default();
    while store.volume.check().is_ok() && !store.buffer.is_closed() {
        let started = Instant::now();
        let failed = failures.report("reclaim space or start a segment", store.maintain());
        thread::park_timeout(started.elapsed().clamp(SHORTEST_REST, LONGEST_REST));
        // Nothing announces that another program has freed space or descriptors.
        let must_poll = failed || store.pressure() == Pressure::Full;
        store.maintenance_due.wait(must_poll.then_some(RETRY_DELAY));
    }
}

/// Logs the first of a series of failures.
#[derive(Default)]
struct FailureLog {
    failing: bool,
}

impl FailureLog {
    /// Returns whether the step failed.
    fn report(&mut self, step: &str, result: io::Result<()>) -> bool {
        let was_failing = mem::replace(&mut self.failing, result.is_err());
        if let (Err(error), false) = (result, was_failing) {
            tracing::warn!("the store cannot {step}: {error}");
        }
        self.failing
    }
}

impl Threads {
    pub(super) fn start(store: Arc<Store>) -> io::Result<Self> {
        let mut threads = Self { store, handles: Vec::new() };
        threads.spawn("store-commit", keep_committing)?;
        threads.spawn("store-maintain", keep_maintaining)?;
        if threads.store.commit_path.has_second_step() {
            threads.spawn("store-write", keep_writing)?;
        }
        Ok(threads)
    }

    fn spawn(&mut self, name: &str, run: fn(&Store)) -> io::Result<()> {
        let store = Arc::clone(&self.store);
        self.handles.push(thread::Builder::new().name(name.into()).spawn(move || run(&store))?);
        Ok(())
    }

    /// Joins the threads and commits what is left.
    pub fn stop(self) -> io::Result<()> {
        let store = Arc::clone(&self.store);
        drop(self);
        store.finish()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.store.buffer.close();
        self.store.commit_path.close();
        self.store.maintenance_due.raise();
        for handle in self.handles.drain(..) {
            handle.thread().unpark();
            // A panic has already been reported by its hook.
            _ = handle.join();
        }
    }
}
