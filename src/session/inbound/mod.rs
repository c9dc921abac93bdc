//! What a client publishes: decoded in place, routed in batches, and acknowledged.

mod aliases;
mod awaiting_pubrel;
mod batch;
mod delayed;
mod held;
mod pending_acks;

use std::task::Waker;

use aliases::TopicAliases;
use awaiting_pubrel::AwaitingPubrel;
use batch::{Batch, MAX_BATCH, Routed, Stop};
use held::HeldPublishes;
use pending_acks::PendingAcks;
use smallvec::SmallVec;

use super::Env;
use super::connection::Negotiated;
use super::traffic::Traffic;
use crate::clock::Time;
use crate::config::Limits;
use crate::message::{Envelope, Publication, PublisherId};
use crate::metrics::Counter;
use crate::protocol::{Ack, Frame, Publish, Reason, Violation};
use crate::router::{Refusal, WhenBlocked};
use crate::store::{Ticket, Wait};
use crate::topic;

/// The publishing half of a session.
///
/// A client's messages are routed and acknowledged in the order in which they came: once one is
/// held, all later ones are. Only the ids that await PUBREL outlast the connection. No part takes
/// memory until it is used.
#[derive(Default)]
pub(super) struct Inbound {
    aliases: TopicAliases,
    held: Option<Box<HeldPublishes>>,
    acks: PendingAcks,
    awaiting_pubrel: AwaitingPubrel,
}

impl Inbound {
    /// From the marks of the session's queue.
    pub fn restored(marks: &[(u64, u128)]) -> Self {
        Self { awaiting_pubrel: AwaitingPubrel::restored(marks), ..Self::default() }
    }

    /// Takes the PUBLISH packets at the front of `all`, as far as the client's rate allows, and
    /// returns the rest.
    ///
    /// A worker's publishes alternate with its PUBACKs. So that they still make one batch, those
    /// are moved to `pubacks`, for the caller to take afterwards.
    pub fn receive<'i>(
        &mut self,
        all: &'i [u8],
        pubacks: &mut Vec<u8>,
        traffic: &mut Traffic,
        negotiated: &Negotiated,
        env: &Env<'_>,
    ) -> Result<&'i [u8], Violation> {
        let allowed = traffic.allow(all, MAX_BATCH, env);
        if allowed == 0 {
            return Ok(all);
        }
        let mut input = &all[..allowed];
        let (limits, now, publisher) = (env.limits, env.now, PublisherId::of(env.client_id()));
        let (version, max_size) = (negotiated.peer.version, negotiated.max_packet_size());
        let mut batch = SmallVec::<[Publication<'i>; MAX_BATCH]>::new();
        let mut ids = SmallVec::<[u16; MAX_BATCH]>::new();
        let (mut last_topic, mut decoded) = (&[][..], Ok(()));
        while batch.len() < MAX_BATCH
            && let Ok(Some((frame, rest))) = Frame::split_as(input, version)
            && frame.is_publish()
            && input.len() - rest.len() <= max_size
        {
            decoded = Publish::decode(frame, version, last_topic).and_then(|publish| {
                check_depth(publish.topic, limits)?;
                let (qos, retain) = (publish.qos, publish.retain);
                let envelope = Envelope::new(qos, retain, publish.expiry_seconds, publisher, now);
                batch.push(match publish.topic_alias {
                    None => publication(envelope, frame, &publish),
                    Some(alias) => {
                        let maximum = negotiated.granted.topic_alias_maximum;
                        let topic = self.aliases.resolve(alias, publish.topic, maximum)?;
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
            while let Some((puback, rest)) = Ack::split_plain_puback(input)
                && pubacks.len() < puback.len() * MAX_BATCH
            {
                pubacks.extend_from_slice(puback);
                input = rest;
            }
        }
        env.context().metrics.add(Counter::MessagesReceived, batch.len());
        let (packets, rest) = all.split_at(allowed - input.len());
        let alias = |alias| self.aliases.get(alias).map(Box::from);
        traffic.note_publishes((packets, batch.len()), version, alias, env);

        let Routed { taken, stop } = match self.held {
            Some(_) => Routed { taken: 0, stop: None },
            None => self.route(&batch, &ids, WhenBlocked::Wait, negotiated, env),
        };
        if let Some(Stop::Violation(violation)) = stop {
            return Err(violation);
        }
        if taken < batch.len() {
            let held = self.held.get_or_insert_with(|| HeldPublishes::new(env.context(), now));
            held.extend(batch.drain(taken..).zip(ids.drain(taken..)), max_size, now)?;
        }
        decoded.map(|()| rest)
    }

    /// Routes messages in order, and acknowledges them, until one cannot go.
    fn route(
        &mut self,
        messages: &[Publication<'_>],
        ids: &[u16],
        when_blocked: WhenBlocked,
        negotiated: &Negotiated,
        env: &Env<'_>,
    ) -> Routed {
        let mut batch = Batch::new(messages, ids, when_blocked, negotiated, env);
        let progress = batch.route(&mut self.awaiting_pubrel);
        let (acks, wait) = batch.into_acks();
        self.acks.send(acks, wait, env);
        progress
    }

    /// Takes a PUBREL and returns its PUBCOMP, which has to wait until `gate` is synced.
    pub fn release(&mut self, packet_id: u16, gate: &mut Ticket, env: &Env<'_>) -> Ack {
        self.awaiting_pubrel.release(packet_id, gate, env)
    }

    /// Whether the client has sent more than the broker has been able to take.
    #[inline]
    pub fn is_backed_up(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.stops_reading()) || self.acks.is_full()
    }

    /// Retries held publishes and sends the acknowledgements that are ready. Returns when the next
    /// retry is due, and has `waker` woken for the next acknowledgements.
    #[inline]
    pub fn poll(
        &mut self,
        waker: &Waker,
        negotiated: &Negotiated,
        env: &Env<'_>,
    ) -> Result<Time, Violation> {
        let retry_at = match self.held.take() {
            Some(held) => self.retry_held(held, negotiated, env)?,
            None => Time::NEVER,
        };
        self.acks.poll(waker, env);
        Ok(retry_at)
    }

    /// Keeps `held` if any of it is left.
    fn retry_held(
        &mut self,
        mut held: Box<HeldPublishes>,
        negotiated: &Negotiated,
        env: &Env<'_>,
    ) -> Result<Time, Violation> {
        let peer = negotiated.peer;
        while held.is_due(peer.version, env) {
            let route = |messages: &[Publication<'_>], ids: &[u16]| {
                self.route(messages, ids, WhenBlocked::Wait, negotiated, env)
            };
            match held.retry(route, env.now) {
                None => return Ok(Time::NEVER),
                Some(Stop::Violation(violation)) => return Err(violation),
                Some(Stop::BudgetSpent) => break,
                Some(Stop::Refused(Refusal::Full(what))) if held.must_refuse(peer.version, env) => {
                    self.acks.send(held.refuse_first(what, peer, env)?, Wait::default(), env);
                }
                Some(Stop::Refused(_)) => held.postpone(env.now),
            }
        }
        let held = self.held.insert(held);
        held.count_newly_held();
        Ok(held.retry_at())
    }

    /// The connection is ending, so held publishes get a last try. What still finds no room was
    /// never acknowledged, and is dropped. Returns false if some have to wait for the next turn.
    pub fn flush_held(&mut self, negotiated: &Negotiated, env: &Env<'_>) -> bool {
        let Some(mut held) = self.held.take() else { return true };
        let mut route = |messages: &[Publication<'_>], ids: &[u16]| {
            self.route(messages, ids, WhenBlocked::RefuseIfFull, negotiated, env)
        };
        loop {
            match held.retry(&mut route, env.now) {
                None => return true,
                Some(Stop::BudgetSpent) => break,
                Some(_) => held.drop_first(env.now),
            }
        }
        self.held = Some(held);
        false
    }

    /// Returns the acknowledgements that are not yet sent. A client that ends the connection itself
    /// has had its held publishes flushed. Otherwise they get one turn, and the rest are dropped.
    pub fn close(&mut self, negotiated: &Negotiated, env: &Env<'_>) -> PendingAcks {
        self.flush_held(negotiated, env);
        self.held.take().into_iter().for_each(|held| held.drop_all());
        self.awaiting_pubrel.end_connection();
        self.aliases = TopicAliases::default();
        std::mem::take(&mut self.acks)
    }
}

pub(super) fn check_depth(topic: &[u8], limits: &Limits) -> Result<(), Violation> {
    if topic::is_deeper_than(topic, limits.max_topic_levels) {
        let detail = "the topic has more levels than limits.max_topic_levels";
        return Err(Violation::new(Reason::TopicNameInvalid, detail));
    }
    Ok(())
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
