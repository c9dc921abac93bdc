//! An outbox and its connections: one comes, takes its bytes, and goes.

use std::task::Waker;

use super::{Awaiting, Delivery, Finished, Link, Outcome, Output, Source, State};
use crate::clock::Time;
use crate::metrics::Counter;
use crate::protocol::Violation;
use crate::protocol::reply::{self, Peer};
use crate::queue::marks::Progress;
use crate::queue::{Consumers, Entry};
use crate::store::Ticket;

/// A client that has this many bytes of replies unread is not read from.
const MAX_REPLY_BYTES: u32 = 1 << 20;

impl State {
    /// Starts a connection with its CONNACK. Returns the connection's epoch.
    pub fn attach(&mut self, peer: Peer, connack: &[u8], gate: Ticket) -> u32 {
        self.epoch = self.epoch.wrapping_add(1);
        (self.link, self.waiters) = (Some(Link::new(peer)), None);
        self.reply(connack, gate);
        self.backlog.set_consumers(Consumers::Online);
        self.plan_resends();
        self.epoch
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

    pub fn in_flight_count(&self) -> usize {
        self.in_flight.count()
    }

    /// When to end the connection of a client that can be sent nothing, because jobs that have
    /// timed out take all of its Receive Maximum.
    pub fn stuck_deadline(&self) -> Time {
        let is_stuck = |link: &&Link| self.in_flight.overdue() >= link.max_in_flight();
        self.link.as_ref().filter(is_stuck).map_or(Time::NEVER, |link| link.stuck_deadline)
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

    /// Has the connection polled, though it may have nothing to write.
    pub fn wake(&mut self) {
        if let Some(link) = &mut self.link {
            link.wake();
        }
    }

    /// Has `waker` woken when there is more to write, or the connection has lost the session.
    pub fn set_waker(&mut self, waker: &Waker) {
        if let Some(link) = &mut self.link {
            link.set_waker(waker);
        }
    }

    /// Ends the connection, telling it the `cause` if divvy ends it. QoS 1 jobs are finished as
    /// returned, which section 4.8.2 allows; all else in flight stays for the next connection.
    ///
    /// The oldest job is blamed, unless the client `is_blameless` given whether it did any work.
    pub fn detach(
        &mut self,
        cause: Option<Violation>,
        is_blameless: impl FnOnce(bool) -> bool,
        finished: &mut Vec<Finished>,
    ) {
        let Some(link) = &mut self.link else { return };
        if let Some(cause) = cause {
            let peer = link.peer;
            link.reply(|out| reply::disconnect(out, peer, cause));
        }
        link.wake();
        let mut must_blame = !is_blameless(link.has_made_progress);
        if let Some(farewell) = self.take_output() {
            self.handover.get_or_insert_default().farewells.push((self.epoch, farewell));
        }
        (self.link, self.waiters) = (None, None);
        self.backlog.set_consumers(Consumers::Absent);
        self.backlog.drop_where(Entry::is_qos0);

        for id in self.in_flight.ids() {
            let Some(delivery) = self.in_flight.get_mut(id) else { continue };
            delivery.needs_resend = false;
            // A group's job is left whole, because the group may need it at any time.
            if delivery.source == Source::OWN {
                delivery.entry = delivery.entry.take().map(Entry::shed);
            } else if delivery.awaiting != Awaiting::PubComp {
                let is_to_blame = std::mem::take(&mut must_blame);
                if delivery.awaiting == Awaiting::PubAck {
                    self.finish(id, Outcome::Returned { is_to_blame }, finished);
                }
            }
        }
        self.resends_left = 0;
        self.tidy_handover();
        self.in_flight.shrink_if_empty();
    }

    /// What was left to write for a connection that has been detached.
    pub fn take_farewell(&mut self, epoch: u32) -> Option<Box<Output>> {
        let farewells = &mut self.handover.as_mut()?.farewells;
        let (_, output) =
            farewells.swap_remove(farewells.iter().position(|(owner, _)| *owner == epoch)?);
        self.tidy_handover();
        Some(output)
    }

    pub(super) fn tidy_handover(&mut self) {
        if let Some(handover) = self.handover.as_mut().filter(|_| self.resends_left == 0) {
            handover.resends.clear();
            self.handover.take_if(|handover| handover.farewells.is_empty());
        }
    }

    /// The session has ended. It has no connection, and no subscriptions any more.
    pub fn end(&mut self, finished: &mut Vec<Finished>) {
        for id in self.in_flight.ids() {
            let outcome = match self.in_flight.get_mut(id).map(|delivery| delivery.awaiting) {
                Some(Awaiting::PubComp) => Outcome::Acknowledged,
                _ => Outcome::SessionEnded,
            };
            self.finish(id, outcome, finished);
        }
        self.backlog.destroy();
    }

    /// Puts back the deliveries from before a restart. Packet ids go on after `last_id`.
    pub fn restore(
        &mut self,
        mut deliveries: Vec<(Entry, Progress, Source)>,
        last_id: u16,
        now: Time,
    ) {
        self.in_flight.continue_after(last_id);
        deliveries.sort_by_key(|(_, progress, _)| progress.packet_id.wrapping_sub(last_id));
        for (entry, progress, source) in deliveries {
            let mut delivery = Delivery::new(entry, source, now);
            if progress.is_received {
                delivery.awaiting = Awaiting::PubComp;
            }
            self.in_flight.restore(progress.packet_id, delivery);
        }
    }
}
