//! How a delivery ends: the client answers, or takes too long.

use super::{Awaiting, Delivery, Source, State};
use crate::clock::Time;
use crate::protocol::{Ack, AckKind, AckReason, Violation};
use crate::queue::{Entry, Queue};

/// A delivery that has ended. Its source is told once the outbox is unlocked.
pub struct Finished {
    pub delivery: Delivery,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged,
    Refused(u8),
    /// The connection ended. The oldest unanswered job is the one that may have caused that.
    Returned {
        is_to_blame: bool,
    },
    /// A QoS 2 message that may have been received, so no one else may get it.
    SessionEnded,
    /// The session's new connection cannot take it, or may no longer read it.
    Undeliverable,
}

impl State {
    /// Takes a PUBACK, PUBREC or PUBCOMP. One for a packet id that is not in use is harmless.
    #[inline(always)]
    pub fn acknowledge(&mut self, ack: Ack, finished: &mut Vec<Finished>) -> Result<(), Violation> {
        let awaiting = self.in_flight.get_mut(ack.packet_id).map(|delivery| delivery.awaiting);
        let outcome = match (ack.kind, awaiting) {
            (AckKind::PubAck, Some(Awaiting::PubAck))
            | (AckKind::PubRec, Some(Awaiting::PubRec))
                if ack.is_refusal() =>
            {
                Outcome::Refused(ack.reason)
            }
            (AckKind::PubAck, Some(Awaiting::PubAck))
            | (AckKind::PubComp, Some(Awaiting::PubComp)) => Outcome::Acknowledged,
            (AckKind::PubRec, None) if ack.is_refusal() => return Ok(()),
            (AckKind::PubRec, None | Some(Awaiting::PubRec | Awaiting::PubComp)) => {
                self.release_to_client(ack.packet_id);
                return Ok(());
            }
            (_, None) => return Ok(()),
            _ => return Err(Violation::forbidden("the acknowledgement is of the wrong kind")),
        };
        self.finish(ack.packet_id, outcome, finished);
        if let Some(link) = &mut self.link {
            link.has_made_progress = true;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, id: u16, outcome: Outcome, finished: &mut Vec<Finished>) {
        let must_be_told = |delivery: &Delivery| {
            self.resends_left -= u32::from(delivery.needs_resend);
            delivery.source != Source::OWN
                || delivery.entry.as_ref().is_some_and(|it| it.place.is_stored())
        };
        self.in_flight
            .remove(id, must_be_told, |delivery| finished.push(Finished { delivery, outcome }));
    }

    /// Sends PUBREL. The PUBLISH is never sent again after that [MQTT-4.3.3-6].
    pub(super) fn release_to_client(&mut self, packet_id: u16) {
        let mut reason = AckReason::PacketIdNotFound;
        if let Some(delivery) = self.in_flight.get_mut(packet_id) {
            (reason, delivery.awaiting) = (AckReason::Success, Awaiting::PubComp);
            self.resends_left -= u32::from(std::mem::take(&mut delivery.needs_resend));
            if let Some(entry) = delivery.entry.as_ref().filter(|entry| entry.place.is_stored()) {
                let (place, attempt) = (entry.place, entry.options.attempt);
                self.save_progress(place, attempt, packet_id, Awaiting::PubComp);
            }
        }
        if let Some(link) = &mut self.link {
            let version = link.peer.version;
            link.reply(|out| Ack::new(AckKind::PubRel, packet_id, reason).encode(version, out));
        }
    }

    /// Takes back the QoS 1 jobs from `source` that `must_go`, which sees them oldest first with
    /// the time they were sent. Returns them with their numbers, and when the oldest one that stays
    /// was sent. If they leave the client no room, it has until `stuck_deadline` to answer one.
    pub fn recall(
        &mut self,
        source: Source,
        stuck_deadline: Time,
        mut must_go: impl FnMut(&Entry, Time) -> bool,
    ) -> (Vec<(Entry, u32)>, Time) {
        let (mut recalled, mut oldest_left) = (Vec::new(), Time::NEVER);
        for id in self.in_flight.ids() {
            if let Some(delivery) = self.in_flight.get_mut(id)
                && (delivery.source, delivery.awaiting) == (source, Awaiting::PubAck)
                && let Some(entry) = &delivery.entry
            {
                if must_go(entry, delivery.sent_at) {
                    let number = delivery.number;
                    recalled.extend(self.in_flight.abandon(id).map(|entry| (entry, number)));
                } else {
                    oldest_left = oldest_left.min(delivery.sent_at);
                }
            }
        }
        if let Some(link) = self.link.as_mut().filter(|_| !recalled.is_empty()) {
            link.stuck_deadline = stuck_deadline;
            // Other groups may have been waiting for a suspect to be answered.
            link.wake();
        }
        (recalled, oldest_left)
    }

    /// For a group that turns durable: stores its jobs that are in flight here in its `backlog`.
    pub fn store_jobs(&mut self, source: Source, backlog: &Queue) {
        for id in self.in_flight.ids() {
            if let Some(delivery) =
                self.in_flight.get_mut(id).filter(|delivery| delivery.source == source)
                && let Some(entry) = delivery.entry.as_mut().filter(|it| !it.place.is_stored())
            {
                backlog.store(entry);
                let (place, attempt, awaiting) =
                    (entry.place, entry.options.attempt, delivery.awaiting);
                if awaiting != Awaiting::PubAck {
                    self.save_progress(place, attempt, id, awaiting);
                }
            }
        }
    }
}
