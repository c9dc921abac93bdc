//! Keeping a client's outbox full: its acknowledgements make room, and its sources take turns.

use super::Turn;
use crate::outbox::{Finished, Outcome, Source};
use crate::protocol::reply::Peer;
use crate::protocol::{Ack, AckKind, AckReason, Frame, Violation};
use crate::queue::{self, marks};
use crate::store::Ticket;

/// How much scanning one turn does. A scan that ends counts 1, a whole slice of one counts 16.
const SCAN_BUDGET: usize = 64;

impl Turn<'_> {
    /// Takes the acknowledgements at the front of `input`, and returns the rest.
    pub(crate) fn receive_acks<'i>(
        &mut self,
        mut input: &'i [u8],
        peer: Peer,
        max_size: usize,
    ) -> Result<&'i [u8], Violation> {
        let mut finished = Vec::with_capacity((input.len() / 4).min(1024));
        let (mut outbox, mut result) = (self.outbox(), Ok(()));
        let (mut completions, mut ticket) = (Vec::new(), Ticket::default());
        // A packet that cannot be decoded is left for the caller to find fault with.
        while result.is_ok()
            && finished.len() < 1024
            && let Ok(Some((frame, rest))) = Frame::split(input)
            && input.len() - rest.len() <= max_size
            && let Ok(Some(ack)) = Ack::decode(frame, peer.version)
        {
            if ack.kind == AckKind::PubRel {
                self.release_receipt(ack.packet_id, &mut ticket)
                    .encode(peer.version, &mut completions);
            } else {
                result = outbox.acknowledge(ack, &mut finished);
            }
            input = rest;
        }
        if !completions.is_empty() {
            outbox.reply(&completions, ticket);
        }
        let is_caught_up = outbox.is_caught_up() && self.state.scans.is_none();
        drop(outbox);
        // Those who have been waiting for room come before the groups that these jobs were from.
        if !is_caught_up {
            self.fill_outbox();
        }
        self.settle(&mut finished);
        result.map(|()| input)
    }

    /// Returns the PUBCOMP for a PUBREL. In a persistent session it waits for `ticket`.
    fn release_receipt(&mut self, packet_id: u16, ticket: &mut Ticket) -> Ack {
        if !self.forget_receipts(&[packet_id]) {
            return Ack::new(AckKind::PubComp, packet_id, AckReason::PacketIdNotFound);
        }
        if let Some(queue) = self.session.outbox.admission.durable_id() {
            let mut journal = self.broker.context.store.journal();
            journal.clear_mark(queue, marks::received(packet_id));
            *ticket = journal.ticket();
        }
        Ack::new(AckKind::PubComp, packet_id, AckReason::Success)
    }

    /// Tells the sources of deliveries that have ended.
    pub(crate) fn settle(&mut self, finished: &mut [Finished]) {
        // One call for each source, so that a group takes back its jobs in their order.
        finished.sort_by_key(|one| one.delivery.source.0);
        for deliveries in
            finished.chunk_by_mut(|one, next| one.delivery.source == next.delivery.source)
        {
            let source = deliveries[0].delivery.source;
            if source == Source::OWN {
                let entries = |are_done| {
                    let is_done = |one: &Finished| one.outcome == Outcome::Acknowledged;
                    let chosen = deliveries.iter().filter(move |one| is_done(one) == are_done);
                    chosen.filter_map(|one| one.delivery.entry.as_ref())
                };
                queue::complete(&self.broker.context.store, entries(true));
                queue::release(&self.broker.context.store, entries(false));
            } else if let Some(membership) = self.state.memberships.get(source.0 as usize)
                && membership.group.settle(membership.member, deliveries, self.now)
            {
                self.drop_membership(source);
            }
        }
    }

    /// Lets what has been waiting use the room there is. Returns whether it stopped short.
    pub(crate) fn fill_outbox(&mut self) -> bool {
        let mut undeliverable = Vec::new();
        self.outbox().resend(&mut undeliverable, self.now);
        self.settle(&mut undeliverable);
        let groups_go_first = self.state.is_groups_turn;
        if groups_go_first {
            self.resume_groups();
        }
        let mut advanced = Vec::new();
        let has_more = self.send_own(&mut advanced);
        // After the messages, so that a crash in between loses none.
        advanced.iter().for_each(|filter| self.save_subscription(filter));
        if !groups_go_first {
            self.resume_groups();
        }
        has_more
    }

    fn resume_groups(&mut self) {
        let next_waiter = |turn: &Self| turn.outbox().next_waiter();
        while let Some((source, need)) = next_waiter(self) {
            if let Some(membership) = self.state.memberships.get(source.0 as usize) {
                membership.group.resume(membership.member, need, self.now);
                self.state.is_groups_turn = false;
            }
        }
    }

    /// Sends from the backlog and the scans in it. Returns whether it stopped short.
    fn send_own(&mut self, advanced: &mut Vec<Box<str>>) -> bool {
        let (mut outbox, mut spent) = (self.outbox(), 0);
        while spent < SCAN_BUDGET {
            self.state.is_groups_turn |= outbox.send_backlog(self.now);
            if !outbox.is_at_barrier() || !self.advance_scan(&mut outbox, advanced) {
                return false;
            }
            let Some(scans) = &mut self.state.scans else { return false };
            spent +=
                if scans.pop_front_if(|scan| scan.cursor.is_done()).is_some() { 1 } else { 16 };
            outbox.set_barrier(scans.front().map(|scan| scan.position));
            self.state.scans.take_if(|scans| scans.is_empty());
        }
        true
    }
}
