//! A network thread works in rounds: it serves all sockets that are ready, and then looks again.
//!
//! The clients of one round share a commit, and so do those of several if they are many. Between
//! rounds the thread may let a crowd of quiet devices gather, as a network card's interrupt
//! moderation does. [`crate::crowd`] says when that costs no one.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use crate::clock::Time;
use crate::context::Context;
use crate::store::postponed_requests;

/// Rates and rounds are measured over at least this long.
const SAMPLE: Duration = Duration::from_millis(20);
/// A round that goes on for longer does not keep its commit waiting.
const MAX_COMMIT_WAIT: Duration = Duration::from_millis(3);
/// A commit that was asked for this often also waits for the next round, if that begins at once.
const SHARED_COMMIT: u32 = 4;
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
    /// Waking this keeps the thread from sleeping at its next look.
    thread: Option<Waker>,
}

thread_local! {
    static ROUNDS: RefCell<Rounds> = RefCell::default();
    /// When this round's first turn began.
    static BEGAN: Cell<Option<Time>> = const { Cell::new(None) };
    /// When the commit that turns have asked for is due at the latest.
    static COMMIT_BY: Cell<Time> = const { Cell::new(Time::NEVER) };
}

/// For the future that a network thread's runtime blocks on.
pub(super) async fn begin_rounds() {
    let thread = poll_fn(|task| Poll::Ready(task.waker().clone())).await;
    ROUNDS.with_borrow_mut(|rounds| rounds.thread = Some(thread));
}

/// For each turn of a connection.
#[inline]
pub(super) fn note_turn(context: &Context, now: Time) {
    let began = BEGAN.get().unwrap_or(now);
    BEGAN.set(Some(began));
    if COMMIT_BY.get() <= now {
        commit(context);
        context.crowd.note_round(now - began, now);
    }
    if COMMIT_BY.get() == Time::NEVER {
        COMMIT_BY.set(now + MAX_COMMIT_WAIT);
    }
}

fn commit(context: &Context) {
    context.store.end_round();
    COMMIT_BY.set(Time::NEVER);
}

/// For a thread that has nothing left to do, before it waits for its sockets.
pub(super) fn end_round(context: &Context) {
    let (began, now) = (BEGAN.take(), context.clock.now());
    ROUNDS.with_borrow_mut(|rounds| {
        rounds.count(now - began.unwrap_or(now), context, now);
        let wait = rounds.time_to_gather(context, now);
        rounds.looked_at = now;
        let may_go_on = began.is_some() && wait.is_zero() && postponed_requests() >= SHARED_COMMIT;
        match &rounds.thread {
            // If the look finds nothing, this is called again, for a round without turns.
            Some(thread) if may_go_on => thread.wake_by_ref(),
            _ => commit(context),
        }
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
