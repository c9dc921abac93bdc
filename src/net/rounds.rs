//! A network thread works in rounds: it serves all sockets that are ready, and then looks again.
//!
//! The clients of one round share a commit. Between rounds the thread may let a crowd of quiet
//! devices gather, as a network card's interrupt moderation does. [`crate::crowd`] says when that
//! costs no one.

use std::cell::{Cell, RefCell};
use std::thread;
use std::time::Duration;

use crate::clock::Time;
use crate::context::Context;

/// Rates and rounds are measured over at least this long.
const SAMPLE: Duration = Duration::from_millis(20);
/// A round that goes on for longer does not keep its commit waiting.
const MAX_COMMIT_WAIT: Duration = Duration::from_millis(5);
/// From this many quiet reads a second, their publishers share commits.
const COMMIT_SHARING_RATE: f64 = 500.0;
/// A wait must be likely to gather this many reads.
const MIN_GATHERED: f64 = 2.0;
/// Linux lets a sleep run over by this much.
const TIMER_SLACK: Duration = Duration::from_micros(50);

#[derive(Default)]
struct Rounds {
    sample_began: Time,
    /// The sum of the squares of its rounds' lengths, in seconds.
    squares: f64,
    quiet_reads_per_second: f64,
    /// When the thread last went to look at its sockets.
    looked_at: Time,
}

thread_local! {
    static ROUNDS: RefCell<Rounds> = RefCell::default();
    /// When this round's first turn began, and when its commit is due at the latest.
    static ROUND: Cell<Option<(Time, Time)>> = const { Cell::new(None) };
}

/// For each turn of a connection.
#[inline]
pub(super) fn note_turn(context: &Context, now: Time) {
    match ROUND.get() {
        Some((_, commit_by)) if now < commit_by => {}
        Some((began, _)) => {
            context.store.end_round();
            context.crowd.note_round(now - began, now);
            ROUND.set(Some((began, now + MAX_COMMIT_WAIT)));
        }
        None => ROUND.set(Some((now, now + MAX_COMMIT_WAIT))),
    }
}

/// For a thread that has nothing left to do, before it waits for its sockets.
pub(super) fn end_round(context: &Context) {
    let now = context.clock.now();
    ROUNDS.with_borrow_mut(|rounds| {
        rounds.count(ROUND.take().map_or(Duration::ZERO, |(began, _)| now - began), context, now);
        let wait = rounds.time_to_gather(context, now);
        context.store.end_round();
        rounds.looked_at = now;
        if !wait.is_zero() {
            // Tokio's timers go in steps of a millisecond, so the thread itself sleeps.
            thread::sleep(wait);
            rounds.looked_at = now + wait + TIMER_SLACK;
        }
    });
}

impl Rounds {
    fn count(&mut self, length: Duration, context: &Context, now: Time) {
        self.squares += length.as_secs_f64().powi(2);
        if self.sample_began + SAMPLE <= now {
            let sample = (now - self.sample_began).as_secs_f64();
            // The round that a random moment of the sample fell into, or none if the thread slept.
            context.crowd.note_round(Duration::from_secs_f64(self.squares / sample), now);
            self.quiet_reads_per_second = f64::from(context.crowd.take_quiet_reads()) / sample;
            (self.sample_began, self.squares) = (now, 0.0);
        }
    }

    fn time_to_gather(&self, context: &Context, now: Time) -> Duration {
        let rate = self.quiet_reads_per_second;
        if rate < COMMIT_SHARING_RATE || context.crowd.is_in_a_hurry(now) {
            return Duration::ZERO;
        }
        let delay = context.config().limits.max_batch_delay;
        if !delay.is_zero() {
            context.store.space_next_commit();
        }
        match rate * delay.as_secs_f64() >= MIN_GATHERED {
            true => delay.saturating_sub(now - self.looked_at).saturating_sub(TIMER_SLACK),
            false => Duration::ZERO,
        }
    }
}
