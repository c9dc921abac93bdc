//! Waking less often for a crowd of quiet devices, as a network card's interrupt moderation does.
//! [`crate::crowd`] says when that costs no one.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use crate::clock::Time;
use crate::context::Context;

/// The rate of quiet reads is measured over at least this long.
const SAMPLE: Duration = Duration::from_millis(20);
/// From this many quiet reads a second, their publishers share commits.
const COMMIT_SHARING_RATE: f64 = 500.0;
/// A wait must be likely to gather this many reads.
const MIN_GATHERED: f64 = 2.0;
/// Linux lets a sleep run over by this much.
const TIMER_SLACK: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, Default)]
struct Gathering {
    sample_began: Time,
    quiet_reads_per_second: f64,
    /// When the thread last went to look at its sockets.
    looked_at: Time,
}

thread_local!(static GATHERING: Cell<Gathering> = Cell::default());

/// For a network thread that has nothing left to do, before it waits for its sockets. Tokio's
/// timers go in steps of a millisecond, so the thread itself sleeps.
pub(super) fn gather(context: &Context) {
    let (mut state, now) = (GATHERING.get(), context.clock.now());
    if state.sample_began + SAMPLE <= now {
        let reads = f64::from(context.crowd.take_quiet_reads());
        state.quiet_reads_per_second = reads / (now - state.sample_began).as_secs_f64();
        state.sample_began = now;
    }
    let (rate, mut wait) = (state.quiet_reads_per_second, Duration::ZERO);
    if rate >= COMMIT_SHARING_RATE && !context.crowd.is_in_a_hurry(now) {
        let delay = context.config().limits.max_batch_delay;
        if !delay.is_zero() {
            context.store.space_next_commit();
        }
        if rate * delay.as_secs_f64() >= MIN_GATHERED {
            wait = delay.saturating_sub(now - state.looked_at).saturating_sub(TIMER_SLACK);
        }
    }
    if !wait.is_zero() {
        thread::sleep(wait);
        wait += TIMER_SLACK;
    }
    GATHERING.set(Gathering { looked_at: now + wait, ..state });
}
