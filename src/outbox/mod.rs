//! What one client is owed: its backlog, the deliveries in flight, and the bytes to write.

mod delivery;
mod in_flight;
mod output;
mod pace;
mod run;
mod shared_parts;
mod state;
mod stored;
mod table;
mod waiters;
mod weight;
mod writer;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;

pub use delivery::{Awaiting, Delivery, Finished, Label, Outcome, Source};
pub use output::Output;
pub use run::{Encodings, Run};
pub use state::State;
pub use waiters::Need;
pub use writer::fits;

use crate::auth::Account;
use crate::clock::Time;
use crate::context::Context;
use crate::lock::rank::OUTBOX;
use crate::lock::{Mutex, MutexGuard};
use crate::protocol::Violation;
use crate::queue::{self, AdmissionState, DeliveryOptions};
use crate::timer::TimerTask;

/// The part of a session that others reach: publishers and groups fill it from their threads, and
/// the connection's task takes from it.
///
/// It lasts as long as its session, connected or not. All of those lock it, and so does its timer.
/// None of them locks a group or a second outbox while it has this one.
pub struct Outbox {
    pub account: Account,
    /// Whether the backlog has room. It is read without the lock.
    pub admission: Arc<AdmissionState>,
    state: Mutex<State, OUTBOX>,
}

/// The locked state. Letting go of it wakes the connection, once for all that was added.
pub struct Locked<'a> {
    state: MutexGuard<'a, State, OUTBOX>,
    /// After `state`, so that it is dropped once that is unlocked, and the task finds the lock free.
    wake: WakeOnDrop,
    account: &'a Account,
    now: Time,
}

struct WakeOnDrop(Option<Waker>);

impl Outbox {
    pub fn new(context: Arc<Context>, client_id: Arc<str>) -> Arc<Self> {
        Arc::new_cyclic(|outbox| {
            let state = State::new(context, outbox.clone());
            Self {
                account: Account::new(client_id),
                admission: state.backlog.admission().clone(),
                state: Mutex::new(state),
            }
        })
    }

    #[inline]
    pub fn lock(&self, now: Time) -> Locked<'_> {
        let mut state = self.state.lock();
        state.after_lock(now);
        Locked { state, wake: WakeOnDrop(None), account: &self.account, now }
    }

    /// Changes whenever a message is added to the output, or that is taken.
    #[inline]
    pub fn messages_written(&self) -> u32 {
        self.state.lock().messages_written()
    }

    /// Takes messages for the session's plain subscriptions.
    pub fn deliver(&self, run: Run<'_>, options: &DeliveryOptions, now: Time) {
        self.lock(now).deliver(run, options, now);
    }

    /// Reads back the messages that are about to be sent again. It blocks, without the lock.
    /// The error is when to try again.
    fn fill_stubs(&self, now: &dyn Fn() -> Time) -> Result<(), Time> {
        let (context, stubs) = self.state.lock().stubs_ahead();
        for (id, place) in stubs {
            let stored = queue::read_one(&context, place)
                .map_err(|error| queue::retry_at(&context.store, &error, now()))?;
            self.lock(now()).fill_stub(id, place, stored, self.account.client_id());
        }
        Ok(())
    }
}

impl TimerTask for Outbox {
    fn on_timer(&self, now: Time) {
        self.lock(now).on_timer(&self.account, now);
    }
}

impl Locked<'_> {
    /// Ends the connection, telling it the `cause` if divvy ends it. Its QoS 1 jobs are added to
    /// `finished`. The oldest uses up an attempt, unless `is_blameless` returns true. That is told
    /// whether the client did any job. Returns what the connection has left to write.
    pub fn detach(
        &mut self,
        cause: Option<Violation>,
        is_blameless: impl FnOnce(bool) -> bool,
        finished: &mut Vec<Finished>,
    ) -> Option<Box<Output>> {
        let output = self.state.take_final_output(cause);
        self.wake = WakeOnDrop(self.state.end_connection(is_blameless, finished));
        output
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(waker) = self.state.before_unlock(self.account, self.now) {
            self.wake = WakeOnDrop(Some(waker));
        }
    }
}

impl Drop for WakeOnDrop {
    #[inline]
    fn drop(&mut self) {
        if let Some(waker) = self.0.take() {
            waker.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    /// The allocator's next size is 384, and every session has one.
    #[test]
    fn an_outbox_fits_320_bytes_with_its_counts() {
        let size = size_of::<([usize; 2], super::Outbox)>();
        assert!(size <= 320, "{size}");
    }
}
