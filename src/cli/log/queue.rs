//! Lines that wait for the log's reader.
//!
//! tracing-appender's queue counts lines and not bytes, keeps no room for errors, and when it is
//! full at exit prints to standard output, which is often the same stalled pipe.

use std::collections::VecDeque;
use std::io::Write;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tracing::Level;

const MAX_BYTES: usize = 1 << 20;
/// Further room that only errors may use.
const ERROR_BYTES: usize = 256 << 10;

/// Any thread adds lines and never waits; one thread writes them. No other lock is taken under
/// this one, and it is not held during a write.
#[derive(Default)]
pub struct LineQueue {
    state: Mutex<State>,
    added: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    lines: VecDeque<Box<str>>,
    /// Includes the line that is being written.
    bytes: usize,
    dropped: u64,
}

impl LineQueue {
    /// Drops and counts a line that does not fit.
    pub fn push(&self, line: &str, level: Level) {
        let limit = MAX_BYTES + if level == Level::ERROR { ERROR_BYTES } else { 0 };
        let mut state = self.state.lock();
        if state.bytes + line.len() > limit {
            state.dropped += 1;
            return;
        }
        state.bytes += line.len();
        state.lines.push_back(line.into());
        self.added.notify_one();
    }

    /// Writes the oldest line, or waits for one until `deadline`.
    pub fn write_next(&self, log: &mut impl Write, deadline: Instant) {
        let mut state = self.state.lock();
        self.added.wait_while_until(&mut state, |state| state.lines.is_empty(), deadline);
        let Some(line) = state.lines.pop_front() else { return };
        drop(state);
        // There is nowhere to report that the log cannot be written.
        _ = log.write_all(line.as_bytes());
        let mut state = self.state.lock();
        state.bytes -= line.len();
        if state.bytes == 0 {
            self.emptied.notify_all();
        }
    }

    pub fn wait_until_written(&self, timeout: Duration) {
        self.emptied.wait_while_for(&mut self.state.lock(), |state| state.bytes > 0, timeout);
    }

    /// How many lines were dropped since the last call.
    pub fn take_dropped(&self) -> u64 {
        std::mem::take(&mut self.state.lock().dropped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_counts_what_it_drops_and_still_takes_errors() {
        let (queue, line) = (LineQueue::default(), "x".repeat(MAX_BYTES / 4));
        (0..7).for_each(|_| queue.push(&line, Level::WARN));
        queue.push("fatal", Level::ERROR);
        assert_eq!([queue.take_dropped(), queue.take_dropped()], [3, 0]);

        let mut log = Vec::new();
        (0..6).for_each(|_| queue.write_next(&mut log, Instant::now()));
        assert!(log.len() == MAX_BYTES + 5 && log.ends_with(b"fatal"));
        queue.push(&line, Level::WARN);
        assert_eq!(queue.take_dropped(), 0);
    }
}
