//! A client's PUBLISH packets: decoded in place, cut into runs, and offered to the router.

use smallvec::SmallVec;

use super::{Connection, Turn};
use crate::config::Limits;
use crate::message::{Envelope, Publication};
use crate::metrics::Counter;
use crate::protocol::reply::Peer;
use crate::protocol::{Ack, AckKind, AckReason, Frame, Publish, QoS, Reason, Version, Violation};
use crate::router::{Offer, Patience, Refusal};
use crate::store::Ticket;
use crate::topic;

const MAX_BATCH: usize = 256;
/// How many copies of its messages one client may make before others get a turn.
const MAX_COPIES_PER_TURN: usize = 1 << 16;
/// The topic names that one connection's aliases may stand for, together.
const MAX_ALIAS_BYTES: usize = 256 << 10;

/// How far an offer got, and what stopped it.
pub(super) struct Progress {
    pub taken: usize,
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Obstacle {
    Refused(Refusal),
    TurnIsOver,
    Violation(Violation),
}

pub(super) fn check_depth(topic: &[u8], limits: &Limits) -> Result<(), Violation> {
    if topic::is_deeper_than(topic, limits.max_topic_levels) {
        let detail = "the topic has more levels than limits.max_topic_levels";
        return Err(Violation::new(Reason::TopicNameInvalid, detail));
    }
    Ok(())
}

/// The acknowledgement of a QoS 1 or 2 PUBLISH.
#[inline]
pub(super) fn answer(qos: QoS, packet_id: u16, reason: AckReason) -> Ack {
    Ack::new(
        if qos == QoS::ExactlyOnce { AckKind::PubRec } else { AckKind::PubAck },
        packet_id,
        reason,
    )
}

impl Turn<'_> {
    /// Takes the PUBLISH packets at the front of `input`, and returns the rest.
    pub(super) fn receive_publishes<'i>(
        &mut self,
        mut input: &'i [u8],
        peer: Peer,
    ) -> Result<&'i [u8], Violation> {
        let Some(connection) = &mut self.state.connection else { return Ok(input) };
        let limits = self.limits;
        let mut batch = SmallVec::<[Publication<'i>; MAX_BATCH]>::new();
        let mut ids = SmallVec::<[u16; MAX_BATCH]>::new();
        let (mut last_topic, mut decoded) = (&[][..], Ok(()));
        while batch.len() < MAX_BATCH
            && let Ok(Some((frame, rest))) = Frame::split(input)
            && frame.is_publish()
            && input.len() - rest.len() <= connection.granted.max_packet_size as usize
        {
            decoded = Publish::decode(frame, peer.version, last_topic).and_then(|publish| {
                check_depth(publish.topic, limits)?;
                let (qos, retain, publisher) = (publish.qos, publish.retain, connection.publisher);
                let envelope =
                    Envelope::new(qos, retain, publish.expiry_seconds, publisher, self.now);
                batch.push(match publish.topic_alias {
                    None => publication(envelope, frame, &publish),
                    Some(alias) => {
                        let topic = connection.resolve_alias(alias, publish.topic)?;
                        Publication::new(envelope, topic, &publish.properties, publish.payload)
                    }
                });
                ids.push(publish.packet_id);
                last_topic = publish.topic;
                Ok(())
            });
            if decoded.is_err() {
                break;
            }
            input = rest;
        }
        self.broker.context.metrics.add(Counter::MessagesReceived, batch.len());

        // Nothing overtakes what is being held.
        let Progress { taken, obstacle } = match connection.held {
            Some(_) => Progress { taken: 0, obstacle: None },
            None => self.offer(&batch, &ids, Patience::CanWait),
        };
        if let Some(Obstacle::Violation(violation)) = obstacle {
            return Err(violation);
        }
        if taken < batch.len() {
            self.hold(batch.drain(taken..).zip(ids.drain(taken..)));
        }
        decoded.map(|()| input)
    }

    /// Routes messages in order, and acknowledges them, until one meets an obstacle.
    pub(super) fn offer(
        &mut self,
        batch: &[Publication<'_>],
        ids: &[u16],
        patience: Patience,
    ) -> Progress {
        let mut progress = Progress { taken: 0, obstacle: None };
        let (Some(connection), Some(first)) = (&self.state.connection, batch.first()) else {
            return progress;
        };
        let version = connection.peer.version;
        let (mut acks, mut ticket) = (Vec::new(), Ticket::default());
        let routes = self.broker.router.routes();
        let mut matches = routes.matches(first.content().topic());
        let mut longest_run = MAX_BATCH;
        while let waiting @ [first, ..] = &batch[progress.taken..] {
            if self.copies >= MAX_COPIES_PER_TURN && patience == Patience::CanWait {
                progress.obstacle = Some(Obstacle::TurnIsOver);
                break;
            }
            let (envelope, ids) = (*first.content().envelope(), &ids[progress.taken..]);
            let fan_out = matches.subscriptions().max(1);
            let most = longest_run.min(MAX_COPIES_PER_TURN.div_ceil(fan_out));
            let (mut length, mut next_matches) = routes.run_length(waiting, &matches, most);

            let mut reason = AckReason::Success;
            let is_exactly_once = envelope.qos == QoS::ExactlyOnce;
            let new = match is_exactly_once.then(|| self.count_new(&ids[..length], version)) {
                None => length,
                Some(Ok(new)) => new,
                Some(Err(violation)) => {
                    progress.obstacle = Some(Obstacle::Violation(violation));
                    break;
                }
            };
            // A QoS 2 message that has been accepted before is only acknowledged [MQTT-4.3.3-10].
            if new.max(1) < length {
                (length, next_matches) = (new.max(1), None);
            }
            if new > 0 {
                let receipts =
                    if is_exactly_once && self.is_persistent() { &ids[..new] } else { &[] };
                let offer = Offer { publisher: Some(&self.session.outbox), receipts, patience };
                match routes.publish(&waiting[..new], &matches, offer, self.now) {
                    Ok(accepted) => {
                        ticket = ticket.max(accepted.ticket);
                        if !accepted.has_subscribers {
                            reason = AckReason::NoMatchingSubscribers;
                        }
                    }
                    Err(refusal) => {
                        self.forget_receipts(if is_exactly_once { &ids[..new] } else { &[] });
                        // The first one alone may fit, as when it deletes a retained message.
                        if new > 1 && refusal != Refusal::Stall {
                            longest_run = 1;
                            continue;
                        }
                        progress.obstacle = Some(Obstacle::Refused(refusal));
                        break;
                    }
                }
            }
            if envelope.qos != QoS::AtMostOnce {
                acks.reserve(4 * waiting.len());
                ids[..length]
                    .iter()
                    .for_each(|&id| answer(envelope.qos, id, reason).encode(version, &mut acks));
            }
            progress.taken += length;
            self.copies += length * fan_out;
            if let Some(next) = next_matches {
                matches = next;
            }
        }
        drop(matches);
        drop(routes);
        self.send_acks(acks, ticket);
        progress
    }

    /// Notes QoS 2 packet ids as received, up to the first that already is. Returns how many.
    fn count_new(&mut self, ids: &[u16], version: Version) -> Result<usize, Violation> {
        let Some(connection) = &mut self.state.connection else { return Ok(0) };
        let received = self.state.received.get_or_insert_default();
        let limit = match version {
            Version::V5 => connection.granted.receive_maximum,
            _ => u16::MAX,
        };
        let room = usize::from(limit.saturating_sub(connection.unreleased));
        if room == 0 && ids.first().is_some_and(|id| !received.contains(id)) {
            let detail = "more QoS 2 messages await PUBREL than the Receive Maximum";
            return Err(Violation::new(Reason::ReceiveMaximumExceeded, detail));
        }
        let new = ids.iter().take(room).take_while(|&&id| received.insert(id)).count();
        connection.unreleased += new as u16;
        Ok(new)
    }

    /// Returns whether all of them were known.
    pub(super) fn forget_receipts(&mut self, ids: &[u16]) -> bool {
        let (Some(received), Some(connection)) =
            (&mut self.state.received, &mut self.state.connection)
        else {
            return ids.is_empty();
        };
        let known = ids.iter().filter(|id| received.remove(id)).count();
        connection.unreleased = connection.unreleased.saturating_sub(known as u16);
        self.state.received.take_if(|received| received.is_empty());
        known == ids.len()
    }
}

/// Borrows the packet's bytes, unless a property that is not forwarded stands in the way.
#[inline(always)]
fn publication<'a>(envelope: Envelope, frame: Frame<'a>, publish: &Publish<'a>) -> Publication<'a> {
    let Publish { topic, properties, payload, .. } = publish;
    let bytes = &frame.body[2..];
    if properties.is_empty() || bytes[..bytes.len() - payload.len()].ends_with(properties) {
        Publication::laid_out(envelope, bytes.into(), topic.len(), properties.len(), payload.len())
    } else {
        Publication::new(envelope, topic, properties, payload)
    }
}

impl Connection {
    /// The topic that `alias` stands for, which from now on is `topic` unless that is empty.
    fn resolve_alias(&mut self, alias: u16, topic: &[u8]) -> Result<&[u8], Violation> {
        if alias == 0 || alias > self.granted.topic_alias_maximum {
            let detail = "the topic alias is 0 or over the Topic Alias Maximum";
            return Err(Violation::new(Reason::TopicAliasInvalid, detail));
        }
        let (aliases, index) = (self.topic_aliases.get_or_insert_default(), usize::from(alias) - 1);
        if !topic.is_empty() {
            aliases.topics.resize(aliases.topics.len().max(index + 1), Box::default());
            aliases.bytes += topic.len();
            aliases.bytes -= std::mem::replace(&mut aliases.topics[index], topic.into()).len();
        }
        match aliases.topics.get(index) {
            _ if aliases.bytes > MAX_ALIAS_BYTES => {
                Err(Violation::new(Reason::QuotaExceeded, "the aliased topics are over 256 KiB"))
            }
            Some(topic) if !topic.is_empty() => Ok(topic),
            _ => Err(Violation::forbidden("the topic alias has not been given a topic")),
        }
    }
}

#[derive(Default)]
pub(super) struct Aliases {
    /// By alias, less one.
    topics: Vec<Box<[u8]>>,
    bytes: usize,
}
