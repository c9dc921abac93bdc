//! PUBACKs and PUBRECs that wait for the disk. They leave in the order of their publishes, and
//! nothing else waits behind them.

use std::collections::VecDeque;
use std::task::Waker;

use super::Turn;
use crate::outbox;
use crate::store::Ticket;

const MAX_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct AckLine {
    batches: VecDeque<(Ticket, Vec<u8>)>,
    bytes: usize,
}

impl AckLine {
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    /// For a connection that is ending: everything goes to its last output, which waits instead.
    pub fn hand_over(&self, outbox: &mut outbox::State) {
        self.batches.iter().for_each(|(ticket, acks)| outbox.reply(acks, *ticket));
    }
}

impl Turn<'_> {
    pub(crate) fn send_acks(&mut self, acks: Vec<u8>, ticket: Ticket) {
        let Some(connection) = self.state.connection.as_mut().filter(|_| !acks.is_empty()) else {
            return;
        };
        if connection.ack_line.is_none() && self.broker.context.store.is_synced(ticket) {
            return self.outbox().reply(&acks, Ticket::default());
        }
        let line = connection.ack_line.get_or_insert_default();
        line.bytes += acks.len();
        match line.batches.back_mut() {
            Some((last, batch)) if *last >= ticket => batch.extend(acks),
            _ => line.batches.push_back((ticket, acks)),
        }
    }

    /// Has `waker` woken when the next ones can go.
    #[inline]
    pub(crate) fn send_synced_acks(&mut self, waker: &Waker) {
        let Some(connection) = &mut self.state.connection else { return };
        let Some(line) = &mut connection.ack_line else { return };
        let store = &self.broker.context.store;
        while let Some((_, acks)) =
            line.batches.pop_front_if(|(ticket, _)| store.poll_synced(*ticket, waker))
        {
            line.bytes -= acks.len();
            self.session.outbox.lock(self.now).reply(&acks, Ticket::default());
        }
        connection.ack_line.take_if(|line| line.batches.is_empty());
    }
}
