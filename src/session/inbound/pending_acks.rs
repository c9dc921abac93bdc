//! PUBACKs and PUBRECs that wait for the disk, or for their jobs to be done.

use std::collections::VecDeque;
use std::task::Waker;

use crate::outbox;
use crate::session::Env;
use crate::store::{Store, Ticket, Wait};

/// Past this, nothing more is read from the client.
const MAX_BYTES: usize = 256 << 10;

/// A client's PUBACKs and PUBRECs whose [`Wait`] is not over, in the order of their publishes.
///
/// They wait here and not in the outbox, so that deliveries and pings can pass them. It lives under
/// its session's lock.
#[derive(Default)]
pub struct PendingAcks(Option<Box<Line>>);

/// Encoded packets, and what they wait for.
type Batch = (Wait, Vec<u8>);

/// Most often it has one batch, which then takes no allocation of its own.
struct Line {
    first: Batch,
    later: VecDeque<Batch>,
    bytes: usize,
}

impl PendingAcks {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.0.as_ref().is_some_and(|line| line.bytes > MAX_BYTES)
    }

    /// Sends `acks` once `wait` is over and all earlier ones have gone.
    pub(super) fn send(&mut self, acks: Vec<u8>, mut wait: Wait, env: &Env<'_>) {
        if acks.is_empty() {
            return;
        }
        wait.add_sync(env.store().fence(env.now));
        let Some(line) = &mut self.0 else {
            if wait.is_over(env.store()) {
                return env.lock_outbox().reply(&acks, Ticket::default());
            }
            let line = Line { bytes: acks.len(), first: (wait, acks), later: VecDeque::new() };
            self.0 = Some(Box::new(line));
            return;
        };
        line.bytes += acks.len();
        match line.later.back_mut().unwrap_or(&mut line.first) {
            (last, batch) if last.covers(&wait) => batch.extend(acks),
            _ => line.later.push_back((wait, acks)),
        }
    }

    /// Sends those whose wait is over, and has `waker` woken when the next ones can go.
    #[inline]
    pub(super) fn poll(&mut self, waker: &Waker, env: &Env<'_>) {
        while let Some(line) = &mut self.0
            && line.first.0.poll(env.store(), waker)
        {
            line.bytes -= line.first.1.len();
            env.lock_outbox().reply(&line.first.1, Ticket::default());
            match line.later.pop_front() {
                Some(next) => line.first = next,
                None => self.0 = None,
            }
        }
    }

    /// For a connection that is ending: all go to its final output, which waits in their place.
    pub fn flush(self, outbox: &mut outbox::State, store: &Store) {
        let Some(line) = self.0 else { return };
        let ticket = store.ticket_with_deferred();
        for (wait, acks) in [&line.first].into_iter().chain(&line.later) {
            outbox.reply(acks, if wait.is_over(store) { Ticket::default() } else { ticket });
        }
    }
}
