//! Measures how long the store has been trying to commit.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Runs from the start of a commit until one succeeds. Its lock is never held during I/O, so it
/// can be read while the disk hangs.
#[derive(Default)]
pub struct Stopwatch {
    started: Mutex<Option<Instant>>,
}

impl Stopwatch {
    /// Does nothing if it is running already.
    pub fn start(&self) {
        self.started.lock().get_or_insert_with(Instant::now);
    }

    pub fn stop(&self) {
        *self.started.lock() = None;
    }

    /// Zero unless it is running.
    pub fn elapsed(&self, now: Instant) -> Duration {
        self.started.lock().map_or(Duration::ZERO, |started| now.duration_since(started))
    }
}
