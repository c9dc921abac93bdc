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

use super::host::Host;
use crate::clock::Time;
use crate::context::Context;
use crate::store::{Store, postponed_requests};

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
/// While a standby's thread gathers a crowd's input, one batch for the leader has that of so many
/// rounds. A fourth saves the leader next to nothing.
pub(super) const ROUNDS_PER_BATCH: u32 = 3;
/// Linux lets a sleep run over by this much.
const TIMER_SLACK: Duration = Duration::from_micros(50);

#[derive(Default)]
struct Rounds {
    sample_began: Time,
    /// The sum of the squares of its rounds' lengths, in seconds.
    squares: f64,
    /// Reads of quiet connections in a second, and of those that have a socket here.
    quiet_rates: (f64, f64),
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
        commit(Some(&context.store));
        context.crowd.note_round(now - began, now);
    }
    if COMMIT_BY.get() == Time::NEVER {
        COMMIT_BY.set(now + MAX_COMMIT_WAIT);
    }
}

fn commit(store: Option<&Store>) {
    store.inspect(|store| store.end_round());
    COMMIT_BY.set(Time::NEVER);
}

/// For a thread that has nothing left to do, before it waits for its sockets.
pub(super) fn end_round(host: &dyn Host) {
    let (began, now) = (BEGAN.take(), host.clock().now());
    ROUNDS.with_borrow_mut(|rounds| {
        rounds.count(now - began.unwrap_or(now), host, now);
        let wait = rounds.time_to_gather(host, now);
        rounds.looked_at = now;
        let may_go_on = began.is_some() && wait.is_zero() && postponed_requests() >= SHARED_COMMIT;
        match &rounds.thread {
            // If the look finds nothing, this is called again, for a round without turns.
            Some(thread) if may_go_on => thread.wake_by_ref(),
            _ => commit(host.store()),
        }
        if !wait.is_zero() {
            // Tokio's timers go in steps of a millisecond, so the thread itself sleeps.
            thread::sleep(wait);
            rounds.looked_at = now + wait + TIMER_SLACK;
        }
    });
}

/// For how long this thread lets its crowd's input collect. Zero while it does not.
pub(super) fn gathering_delay(host: &dyn Host, now: Time) -> Duration {
    ROUNDS.with_borrow(|rounds| Rounds::gathering_delay(rounds.quiet_rates.1, host, now))
}

impl Rounds {
    fn count(&mut self, length: Duration, host: &dyn Host, now: Time) {
        self.squares += length.as_secs_f64().powi(2);
        if self.sample_began + SAMPLE <= now {
            let sample = (now - self.sample_began).as_secs_f64();
            // The round that a random moment of the sample fell into, or none if the thread slept.
            host.crowd().note_round(Duration::from_secs_f64(self.squares / sample), now);
            let reads = host.crowd().take_quiet_reads();
            self.quiet_rates =
                (f64::from(reads.all) / sample, f64::from(reads.of_sockets) / sample);
            // A carried worker's answer waits for its standby's next batch, as for a long round here.
            // Otherwise that worker would count as slow, and all its jobs would be written.
            let carried_rate = self.quiet_rates.0 - self.quiet_rates.1;
            let batch = Self::gathering_delay(carried_rate, host, now) * ROUNDS_PER_BATCH;
            host.crowd().note_round(batch, now);
            (self.sample_began, self.squares) = (now, 0.0);
        }
    }

    fn time_to_gather(&self, host: &dyn Host, now: Time) -> Duration {
        if let Some(store) = host.store()
            && !Self::allowed_delay(self.quiet_rates.0, host, now).is_zero()
        {
            store.space_next_commit();
        }
        Self::gathering_delay(self.quiet_rates.1, host, now)
            .saturating_sub(now - self.looked_at + TIMER_SLACK)
    }

    fn gathering_delay(rate: f64, host: &dyn Host, now: Time) -> Duration {
        let delay = Self::allowed_delay(rate, host, now);
        if rate * delay.as_secs_f64() >= MIN_GATHERED { delay } else { Duration::ZERO }
    }

    fn allowed_delay(quiet_rate: f64, host: &dyn Host, now: Time) -> Duration {
        match quiet_rate < COMMIT_SHARING_RATE || host.crowd().is_in_a_hurry(now) {
            true => Duration::ZERO,
            false => host.config().limits.max_batch_delay,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crowd::Tempo;
    use crate::net::tests::broker_with;

    /// The round that groups are told of, after one sample with so many quiet reads.
    fn round_after(reads: usize, are_carried: bool, settings: &str) -> Duration {
        let (context, now) = (broker_with(settings).context.clone(), Time(1_000_000));
        for _ in 0..reads {
            Tempo::new(are_carried).note_read(true, &context.crowd, now);
        }
        let mut rounds = Rounds { sample_began: now, ..Rounds::default() };
        rounds.count(Duration::ZERO, &*context, now + SAMPLE);
        context.crowd.round(now + SAMPLE)
    }

    #[test]
    fn a_standbys_batches_count_as_rounds_of_the_leader() {
        assert_eq!(round_after(400, true, ""), Duration::from_micros(1500));
        assert_eq!(round_after(400, false, ""), Duration::ZERO);
        assert_eq!(round_after(40, true, ""), Duration::ZERO);
        assert_eq!(round_after(400, true, "limits.max_batch_delay = '0s'"), Duration::ZERO);
    }
}
