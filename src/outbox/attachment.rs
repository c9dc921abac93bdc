//! An outbox and its connections: one comes, takes its bytes, and goes.

use std::task::Waker;

use super::{Awaiting, Delivery, Flight, Link, Outcome, Output, Settled, Source, State, fits};
use crate::clock::Time;
use crate::metrics::Counter;
use crate::protocol::reply::{self, Peer};
use crate::protocol::{QoS, Violation};
use crate::queue::Entry;
use crate::queue::marks::Progress;
use crate::store::Ticket;

/// A client that has this many bytes of replies unread is not read from.
const MAX_REPLY_BYTES: u32 = 1 << 20;

impl State {
    /// Starts a connection with its CONNACK. Returns the connection's epoch.
    pub fn attach(&mut self, peer: Peer, connack: &[u8], gate: Ticket) -> u32 {
        self.epoch = self.epoch.wrapping_add(1);
        (self.link, self.waiters) = (Some(Link::new(peer)), None);
        self.reply(connack, gate);
        self.backlog.set_attended(true);
        let mut resends = self.in_flight.ids();
        resends.retain(|&id| match self.in_flight.get_mut(id) {
            Some(flight) if flight.awaiting != Awaiting::PubComp => {
                flight.needs_resend = true;
                true
            }
            // Receive Maximum does not hold back PUBREL [MQTT-3.3.4-10].
            _ => {
                self.release_to_client(id);
                false
            }
        });
        self.resends_left = resends.len() as u32;
        resends.reverse();
        self.resends = resends;
        self.epoch
    }

    /// Sends again what earlier connections left unacknowledged [MQTT-4.4.0-1], as far as this
    /// one's Receive Maximum allows.
    pub fn resend(&mut self, settled: &mut Vec<Settled>, now: Time) {
        while self.resends_left > 0
            && self.lacks(QoS::AtMostOnce).is_none()
            && let Some(link) = &mut self.link
            && self.in_flight.count() - (self.resends_left as usize)
                < link.peer.receive_maximum.into()
            && let Some(packet_id) = self.resends.pop()
        {
            let Some(flight) = self.in_flight.get_mut(packet_id) else { continue };
            let Some(entry) = flight.entry.as_ref().filter(|_| flight.needs_resend) else {
                continue;
            };
            let (content, terms) = (entry.content(), &entry.terms);
            let may_read = self.permissions.as_ref().is_none_or(|it| it.may_read(content.topic()));
            if may_read && fits(&link.peer, content, terms) {
                let delivery = Delivery { content, terms, packet_id, duplicate: true };
                link.write(delivery, now, || entry.message.clone());
                flight.needs_resend = false;
                self.resends_left -= 1;
            } else {
                self.context.metrics.add(
                    Counter::DroppedTooLarge,
                    (may_read && flight.source == Source::OWN).into(),
                );
                self.end_flight(packet_id, Outcome::Undeliverable, settled);
            }
        }
        if self.resends_left == 0 {
            self.resends = Vec::new();
        }
    }

    /// Queues a reply, which waits until the store has synced up to `gate`.
    pub fn reply(&mut self, packets: &[u8], gate: Ticket) {
        if let Some(link) = &mut self.link {
            link.reply(|out| out.extend_from_slice(packets));
            link.gate(gate);
        }
    }

    pub fn has_too_many_replies(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.reply_bytes > MAX_REPLY_BYTES)
    }

    pub fn flights(&self) -> usize {
        self.in_flight.count()
    }

    /// Hands over all that there is to write. The connection has written what it took before.
    pub fn take_output(&mut self) -> Option<Box<Output>> {
        self.in_flight.shrink_if_empty();
        let link = self.link.as_mut()?;
        if link.messages_written > 0 {
            let count = std::mem::take(&mut link.messages_written);
            self.context.metrics.add(Counter::MessagesSent, count as usize);
        }
        link.take()
    }

    /// Has `waker` woken when there is more to write, or the connection has lost the session.
    pub fn set_waker(&mut self, waker: &Waker) {
        if let Some(link) = &mut self.link {
            link.set_waker(waker);
        }
    }

    /// Ends the connection, telling it the `cause` if divvy ends it. QoS 1 jobs are settled as
    /// returned, which section 4.8.2 allows; all else in flight stays for the next connection.
    pub fn detach(&mut self, cause: Option<Violation>, settled: &mut Vec<Settled>) {
        let Some(link) = &mut self.link else { return };
        if let Some(cause) = cause {
            let peer = link.peer;
            link.reply(|out| reply::disconnect(out, peer, cause));
        }
        link.wake();
        let farewell = self.take_output();
        self.farewells.extend(farewell.map(|output| (self.epoch, output)));
        (self.link, self.resends) = (None, Vec::new());
        self.backlog.set_attended(false);
        self.backlog.drop_where(Entry::is_qos0);

        let mut is_oldest = true;
        for id in self.in_flight.ids() {
            let Some(flight) = self.in_flight.get_mut(id) else { continue };
            flight.needs_resend = false;
            if flight.source != Source::OWN && flight.awaiting != Awaiting::PubComp {
                let was_oldest = std::mem::take(&mut is_oldest);
                if flight.awaiting == Awaiting::PubAck {
                    self.end_flight(id, Outcome::Returned { was_oldest }, settled);
                }
            }
        }
        self.resends_left = 0;
        self.in_flight.shrink_if_empty();
    }

    /// What was left to write for a connection that has been detached.
    pub fn take_farewell(&mut self, epoch: u32) -> Option<Box<Output>> {
        let index = self.farewells.iter().position(|(owner, _)| *owner == epoch)?;
        let (_, output) = self.farewells.swap_remove(index);
        self.farewells.shrink_to_fit();
        Some(output)
    }

    /// The session has ended. It has no connection, and no subscriptions any more.
    pub fn end(&mut self, settled: &mut Vec<Settled>) {
        for id in self.in_flight.ids() {
            let outcome = match self.in_flight.get_mut(id).map(|flight| flight.awaiting) {
                Some(Awaiting::PubComp) => Outcome::Acknowledged,
                _ => Outcome::SessionEnded,
            };
            self.end_flight(id, outcome, settled);
        }
        self.backlog.destroy();
    }

    /// Puts back the flights from before a restart. Packet ids go on after `last_id`.
    pub fn restore(
        &mut self,
        mut flights: Vec<(Entry, Progress, Source)>,
        last_id: u16,
        now: Time,
    ) {
        self.in_flight.continue_after(last_id);
        flights.sort_by_key(|(_, progress, _)| progress.packet_id.wrapping_sub(last_id));
        for (entry, progress, source) in flights {
            let awaiting = match entry.terms.qos {
                QoS::ExactlyOnce if progress.is_received => Awaiting::PubComp,
                QoS::ExactlyOnce => Awaiting::PubRec,
                _ => Awaiting::PubAck,
            };
            let (entry, is_probe, needs_resend) = (Some(entry), false, false);
            let flight = Flight { entry, source, sent_at: now, awaiting, is_probe, needs_resend };
            self.in_flight.restore(progress.packet_id, flight);
        }
    }
}
