//! Cutting a batch of a client's messages into runs for the router, and acknowledging them.

use super::Turn;
use super::access::{may_publish, not_authorized};
use crate::message::Publication;
use crate::metrics::Counter;
use crate::protocol::{Ack, AckKind, AckReason, QoS, Reason, Version, Violation};
use crate::router::{Matches, Offer, Patience, Refusal, Routes};
use crate::store::Wait;

/// How many messages are looked at together.
pub(crate) const MAX_BATCH: usize = 256;
/// How many copies of its messages one client may make before others get a turn.
const MAX_COPIES_PER_TURN: usize = 1 << 16;
/// No fan-out cuts a run below this. Each run costs each subscriber a write, which takes longer.
const SHORT_RUN: usize = 32;
const SHORT_RUN_BYTES: usize = 4 << 10;

pub(crate) const RECEIVE_MAXIMUM_EXCEEDED: Violation = Violation::new(
    Reason::ReceiveMaximumExceeded,
    "more publishes are unfinished than the Receive Maximum",
);

/// How far an offer got, and what stopped it.
pub(crate) struct Progress {
    pub taken: usize,
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Refused(Refusal),
    TurnIsOver,
    Violation(Violation),
}

/// The acknowledgement of a QoS 1 or 2 PUBLISH.
#[inline]
pub(crate) fn answer(qos: QoS, packet_id: u16, reason: AckReason) -> Ack {
    let kind = if qos == QoS::ExactlyOnce { AckKind::PubRec } else { AckKind::PubAck };
    Ack::new(kind, packet_id, reason)
}

/// How many of `waiting` may go to `fan_out` subscribers in one piece.
#[inline]
fn longest_fair_run(waiting: &[Publication<'_>], fan_out: usize) -> usize {
    if waiting.len() * fan_out <= MAX_COPIES_PER_TURN {
        return waiting.len();
    }
    let mut bytes = 0;
    let short_run = waiting.iter().take(SHORT_RUN).take_while(|message| {
        bytes += message.content().size();
        bytes <= SHORT_RUN_BYTES
    });
    short_run.count().max(MAX_COPIES_PER_TURN.div_ceil(fan_out))
}

/// What is left of a batch, and the answers to what has been taken.
struct Batch<'a, 'bytes> {
    messages: &'a [Publication<'bytes>],
    ids: &'a [u16],
    version: Version,
    patience: Patience,
    acks: Vec<u8>,
    /// The acknowledgements wait for this.
    wait: Wait,
}

impl Batch<'_, '_> {
    fn qos(&self) -> QoS {
        self.messages[0].content().envelope().qos
    }

    #[inline]
    fn answer(&mut self, count: usize, reason: AckReason) {
        let qos = self.qos();
        if qos != QoS::AtMostOnce {
            self.acks.reserve(4 * self.ids.len());
            let answers = self.ids[..count].iter().map(|&id| answer(qos, id, reason));
            answers.for_each(|ack| ack.encode(self.version, &mut self.acks));
        }
        self.skip(count);
    }

    fn skip(&mut self, count: usize) {
        (self.messages, self.ids) = (&self.messages[count..], &self.ids[count..]);
    }
}

impl Turn<'_> {
    /// Routes messages in order, and acknowledges them, until one meets an obstacle.
    pub(crate) fn offer(
        &mut self,
        messages: &[Publication<'_>],
        ids: &[u16],
        patience: Patience,
    ) -> Progress {
        let version = self.state.connection.as_ref().map_or(Version::V5, |it| it.peer.version);
        let mut batch =
            Batch { messages, ids, version, patience, acks: Vec::new(), wait: Wait::default() };
        let mut result = Ok(());
        while result.is_ok() && !batch.messages.is_empty() {
            result = match self.count_permitted(batch.messages) {
                // It was accepted when it first came, so it cannot be refused [MQTT-4.3.3-10].
                0 if self.is_repeat(&batch) => {
                    batch.answer(1, AckReason::Success);
                    Ok(())
                }
                0 if self.has_expired(&batch.messages[0]) => {
                    self.expire_first(&mut batch).map_err(Obstacle::Violation)
                }
                0 => self.deny_first(&mut batch).map_err(Obstacle::Violation),
                count => self.route(&mut batch, count),
            };
        }
        self.send_acks(batch.acks, batch.wait);
        Progress { taken: messages.len() - batch.messages.len(), obstacle: result.err() }
    }

    /// Whether the first of the batch has a QoS 2 packet id that has not been released.
    fn is_repeat(&self, batch: &Batch<'_, '_>) -> bool {
        let received = self.state.received.as_ref();
        batch.qos() == QoS::ExactlyOnce && received.is_some_and(|it| it.contains(&batch.ids[0]))
    }

    /// Its exchange goes on as if it had been routed [MQTT-4.3.3-13].
    #[cold]
    fn expire_first(&mut self, batch: &mut Batch<'_, '_>) -> Result<(), Violation> {
        if batch.qos() == QoS::ExactlyOnce {
            self.note_receipts(&batch.ids[..1])?;
        }
        self.broker.context.metrics.add(Counter::Expired, 1);
        batch.answer(1, AckReason::Success);
        Ok(())
    }

    /// While it was being held.
    fn has_expired(&self, message: &Publication<'_>) -> bool {
        message.content().envelope().expires_at < self.now
    }

    /// How many at the front are still of use, and are ones that the client may publish.
    fn count_permitted(&self, messages: &[Publication<'_>]) -> usize {
        let (permissions, mut last_topic) = (self.state.permissions.as_deref(), &[][..]);
        let is_permitted = |index: &usize| {
            let topic = messages[*index].content().topic();
            let is_as_before =
                permissions.is_some() && std::mem::replace(&mut last_topic, topic) == topic;
            (is_as_before || may_publish(permissions, topic))
                && !self.has_expired(&messages[*index])
        };
        (0..messages.len().min(MAX_BATCH)).take_while(is_permitted).count()
    }

    #[cold]
    fn deny_first(&mut self, batch: &mut Batch<'_, '_>) -> Result<(), Violation> {
        const DETAIL: &str = "the client may not publish to this topic";
        let (client, qos) = (self.client_id(), batch.qos());
        self.broker.context.metrics.add(Counter::PublishesDenied, 1);
        let connection = self.state.connection.as_mut();
        // MQTT 3 cannot refuse, and what is acknowledged is never dropped.
        let connection =
            connection.filter(|_| batch.version == Version::V5 || qos == QoS::AtMostOnce);
        let connection = connection.ok_or(not_authorized(DETAIL))?;
        if !std::mem::replace(&mut connection.has_been_denied, true) {
            let topic = String::from_utf8_lossy(batch.messages[0].content().topic());
            tracing::warn!(client, topic = &*topic, "denied a publish");
        }
        if qos != QoS::AtMostOnce {
            let ack = answer(qos, batch.ids[0], AckReason::NotAuthorized);
            ack.encode_explained(connection.peer, DETAIL, &mut batch.acks);
        }
        batch.skip(1);
        Ok(())
    }

    /// Routes the first `count` of the batch, run by run.
    fn route(&mut self, batch: &mut Batch<'_, '_>, count: usize) -> Result<(), Obstacle> {
        let (routes, behind) = (self.broker.router.routes(), batch.messages.len() - count);
        let mut matches = routes.matches(batch.messages[0].content().topic());
        let mut longest_run = count;
        while let waiting @ [_, ..] = &batch.messages[..batch.messages.len() - behind] {
            if self.copies >= MAX_COPIES_PER_TURN && batch.patience == Patience::CanWait {
                return Err(Obstacle::TurnIsOver);
            }
            let fan_out = matches.subscriptions().max(1);
            let most = longest_run.min(longest_fair_run(waiting, fan_out));
            let (length, next_matches) = routes.run_length(waiting, &matches, most);
            match self.route_run(batch, length, &routes, &matches) {
                Ok(taken) => {
                    self.copies += taken * fan_out;
                    if let Some(next) = next_matches.filter(|_| taken == length) {
                        matches = next;
                    }
                }
                // The first one alone may fit, as when it deletes a retained message.
                Err(Obstacle::Refused(Refusal::Full(_))) if length > 1 => longest_run = 1,
                Err(obstacle) => return Err(obstacle),
            }
        }
        Ok(())
    }

    /// Routes and answers the first `length` of the batch, or at QoS 2 maybe fewer. Returns how many.
    #[inline]
    fn route_run(
        &mut self,
        batch: &mut Batch<'_, '_>,
        mut length: usize,
        routes: &Routes<'_>,
        matches: &Matches<'_>,
    ) -> Result<usize, Obstacle> {
        let mut receipts = &[][..];
        if batch.qos() == QoS::ExactlyOnce {
            length = self.note_receipts(&batch.ids[..length]).map_err(Obstacle::Violation)?;
            receipts = &batch.ids[..length];
        }
        if length == 0 {
            // It has been accepted before, and is only acknowledged again [MQTT-4.3.3-10].
            batch.answer(1, AckReason::Success);
            return Ok(1);
        }
        let offer = Offer {
            publisher: Some(&self.session.outbox),
            receipts: if self.is_persistent() { receipts } else { &[] },
            patience: batch.patience,
        };
        let routed =
            routes.publish(&batch.messages[..length], matches, offer, &mut batch.wait, self.now);
        let accepted = routed
            .inspect_err(|_| _ = self.forget_receipts(receipts))
            .map_err(Obstacle::Refused)?;
        let reason = if accepted.has_subscribers {
            AckReason::Success
        } else {
            AckReason::NoMatchingSubscribers
        };
        batch.answer(length, reason);
        Ok(length)
    }

    /// Notes QoS 2 packet ids as received, up to the first that already is. Returns how many.
    fn note_receipts(&mut self, ids: &[u16]) -> Result<usize, Violation> {
        let Some(connection) = &mut self.state.connection else { return Ok(0) };
        let received = self.state.received.get_or_insert_default();
        let limit = match connection.peer.version {
            Version::V5 => connection.granted.receive_maximum,
            _ => u16::MAX,
        };
        let room = usize::from(limit.saturating_sub(connection.unreleased));
        if room == 0 && ids.first().is_some_and(|id| !received.contains(id)) {
            return Err(RECEIVE_MAXIMUM_EXCEEDED);
        }
        let new = ids.iter().take(room).take_while(|&&id| received.insert(id)).count();
        connection.unreleased += new as u16;
        Ok(new)
    }

    /// Returns whether any of them was known.
    pub(crate) fn forget_receipts(&mut self, ids: &[u16]) -> bool {
        let (Some(received), Some(connection)) =
            (&mut self.state.received, &mut self.state.connection)
        else {
            return false;
        };
        let known = ids.iter().filter(|id| received.remove(id)).count();
        connection.unreleased = connection.unreleased.saturating_sub(known as u16);
        self.state.received.take_if(|received| received.is_empty());
        known > 0
    }
}
