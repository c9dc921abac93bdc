//! PUBACKs and PUBRECs that wait for the disk, or for their jobs to be done. They leave in the order of their publishes, and
//! nothing else waits behind them.

use std::collections::VecDeque;
use std::task::Waker;

use super::Turn;
use crate::outbox;
use crate::store::{Store, Ticket, Wait};

const MAX_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct AckLine {
    batches: VecDeque<(Wait, Vec<u8>)>,
    bytes: usize,
}

impl AckLine {
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// For a connection that is ending: everything goes to its last output, which waits instead.
    pub fn hand_over(&self, outbox: &mut outbox::State, store: &Store) {
        let ticket = store.journal().ticket_with_deferred();
        for (wait, acks) in &self.batches {
            outbox.reply(acks, if wait.is_over(store) { Ticket::default() } else { ticket });
        }
    }
}

impl Turn<'_> {
    pub(crate) fn send_acks(&mut self, acks: Vec<u8>, wait: Wait) {
        let Some(connection) = self.state.connection.as_mut().filter(|_| !acks.is_empty()) else {
            return;
        };
        if connection.ack_line.is_none() && wait.is_over(&self.broker.context.store) {
            return self.outbox().reply(&acks, Ticket::default());
        }
        let line = connection.ack_line.get_or_insert_default();
        line.bytes += acks.len();
        match line.batches.back_mut() {
            Some((last, batch)) if last.covers(&wait) => batch.extend(acks),
            _ => line.batches.push_back((wait, acks)),
        }
    }

    /// Has `waker` woken when the next ones can go.
    #[inline]
    pub(crate) fn send_synced_acks(&mut self, waker: &Waker) {
        let Some(connection) = &mut self.state.connection else { return };
        let Some(line) = &mut connection.ack_line else { return };
        let store = &self.broker.context.store;
        while let Some((_, acks)) = line.batches.pop_front_if(|(wait, _)| wait.poll(store, waker)) {
            line.bytes -= acks.len();
            self.session.outbox.lock(self.now).reply(&acks, Ticket::default());
        }
        connection.ack_line.take_if(|line| line.batches.is_empty());
    }
}
