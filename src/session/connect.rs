//! CONNECT: checking it, finding the session, and taking that over.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::lifecycle::{Ending, Will};
use super::{Broker, Connection, Origin, Session, Stage, Turn};
use crate::clock::Time;
use crate::config::Limits;
use crate::message::PublisherId;
use crate::metrics::Counter;
use crate::outbox::Output;
use crate::protocol::reply::{self, Granted, Peer, Welcome};
use crate::protocol::{Connect, Frame, Reason, Version, Violation};
use crate::store::Ticket;

/// The session and the connection's epoch in it.
type Accepted = (Arc<Session>, u32);

/// Takes a CONNECT off `input`, if all of it is there. An error holds the refusal to send.
pub(super) fn accept(
    broker: &Arc<Broker>,
    origin: &Origin,
    input: &mut &[u8],
    now: Time,
) -> Result<Option<Accepted>, Option<Box<Output>>> {
    let start = *input;
    match decode(input, &broker.context.config().limits) {
        Ok(None) => Ok(None),
        Ok(Some(connect)) => admit(broker, origin, &connect, now).map(Some).map_err(|cause| {
            refuse(broker, origin, Some(connect.client_id), Some(connect.peer), cause)
        }),
        Err(cause) => {
            // A client of an unknown version is most likely to understand MQTT 3's refusal.
            let fallback = (cause.reason == Reason::UnsupportedVersion).then_some(Version::V311);
            let peer = Connect::version(start).or(fallback).map(Peer::new);
            Err(refuse(broker, origin, None, peer, cause))
        }
    }
}

pub(super) fn refuse(
    broker: &Broker,
    origin: &Origin,
    client: Option<&str>,
    peer: Option<Peer>,
    cause: Violation,
) -> Option<Box<Output>> {
    tracing::warn!(client, address = %origin.address, %cause, "refused a connection");
    broker.context.metrics.add(Counter::ConnectionsRefused, 1);
    let mut connack = Vec::new();
    reply::refusal(&mut connack, peer?, cause);
    Some(Output::from_bytes(connack))
}

fn decode<'a>(input: &mut &'a [u8], limits: &Limits) -> Result<Option<Connect<'a>>, Violation> {
    if input.first().is_some_and(|&first| first != Connect::FIRST_BYTE) {
        return Err(Violation::forbidden("the first packet is not an MQTT CONNECT"));
    }
    if Frame::claimed_size(input)?.is_some_and(|size| size > limits.max_connect_size) {
        return Err(Violation::new(
            Reason::PacketTooLarge,
            "CONNECT is over limits.max_connect_size",
        ));
    }
    let Some((frame, rest)) = Frame::split(input)? else { return Ok(None) };
    *input = rest;
    Connect::decode(frame).map(Some)
}

fn admit(
    broker: &Arc<Broker>,
    origin: &Origin,
    connect: &Connect<'_>,
    now: Time,
) -> Result<Accepted, Violation> {
    if connect.names_authentication_method {
        let detail = "no authentication method is supported";
        return Err(Violation::new(Reason::BadAuthenticationMethod, detail));
    }
    if let Some(will) = &connect.will {
        super::publish::check_depth(will.topic, &broker.context.config().limits)?;
    }
    let assigned_id = match (connect.client_id, connect.peer.version, connect.clean_start) {
        ("", Version::V5, _) | ("", Version::V311, true) => Some(unguessable_client_id()),
        ("", ..) => return Err(Violation::new(Reason::ClientIdInvalid, "the client id is empty")),
        _ => None,
    };
    let mut has_ended_stored = false;
    loop {
        let session = broker.session(assigned_id.as_deref().unwrap_or(connect.client_id));
        let epoch = session.with(broker, now, |turn| {
            turn.check_room(connect).inspect_err(|_| turn.end_if_new())?;
            has_ended_stored |= turn.is_persistent();
            turn.make_way(connect.clean_start);
            let is_open = turn.state.stage != Stage::Ended;
            Ok(is_open.then(|| turn.attach(connect, origin, has_ended_stored)))
        })?;
        if let Some(epoch) = epoch {
            return Ok((session, epoch));
        }
    }
}

/// Whoever knows a client's id can take over its session.
fn unguessable_client_id() -> String {
    let secret = RandomState::new();
    format!("divvy-{:016x}{:016x}", secret.hash_one(0), secret.hash_one(1))
}

fn whole_seconds<T: TryFrom<u64>>(limit: Option<Duration>) -> Option<T> {
    limit.and_then(|limit| limit.as_secs().try_into().ok())
}

impl Turn<'_> {
    pub(super) fn granted_expiry(&self, asked_seconds: u32) -> u32 {
        let limit = self.limits.max_session_expiry;
        asked_seconds.min(whole_seconds(limit).unwrap_or(u32::MAX))
    }

    /// A client that takes the place of its own connection or session needs no more room.
    fn check_room(&self, connect: &Connect<'_>) -> Result<(), Violation> {
        let (broker, limits) = (self.broker, self.limits);
        let adds_session =
            self.granted_expiry(connect.session_expiry_seconds) > 0 && !self.is_persistent();
        if broker.is_stopping() {
            Err(Violation::new(Reason::ServerUnavailable, "the broker is shutting down"))
        } else if self.state.connection.is_none()
            && broker.connected_count() >= limits.max_connections
        {
            Err(Violation::new(Reason::QuotaExceeded, "the broker is at limits.max_connections"))
        } else if adds_session && broker.persistent_count() >= limits.max_sessions {
            Err(Violation::new(Reason::QuotaExceeded, "the broker is at limits.max_sessions"))
        } else {
            Ok(())
        }
    }

    fn end_if_new(&mut self) {
        if self.state.stage == Stage::New {
            self.end();
        }
    }

    /// Ends the session's connection [MQTT-3.1.4-3], and the session too if it is not to go on.
    fn make_way(&mut self, clean_start: bool) {
        const TAKEN_OVER: Violation =
            Violation::new(Reason::SessionTakenOver, "another connection has the same client id");
        if self.state.stage == Stage::Begun {
            self.run_timers();
            self.disconnect(Ending::ByBroker(TAKEN_OVER));
            if clean_start {
                self.end();
            }
        }
    }

    fn attach(&mut self, connect: &Connect<'_>, origin: &Origin, must_sync: bool) -> u32 {
        let (context, limits) = (&self.broker.context, self.limits);
        let topic_alias_maximum = connect.peer.topic_alias_maximum.min(limits.topic_alias_maximum);
        let peer = Peer { topic_alias_maximum, ..connect.peer };
        let expiry_seconds = self.granted_expiry(connect.session_expiry_seconds);
        let imposed_keep_alive = whole_seconds(limits.max_keep_alive).filter(|&limit| {
            peer.version == Version::V5 && !(1..=limit).contains(&connect.keep_alive_seconds)
        });
        let granted = Granted {
            receive_maximum: limits.receive_maximum,
            max_packet_size: limits.max_packet_size as u32,
            topic_alias_maximum: limits.topic_alias_maximum,
        };
        let welcome = Welcome {
            session_present: std::mem::replace(&mut self.state.stage, Stage::Begun) == Stage::Begun,
            granted,
            assigned_client_id: connect.client_id.is_empty().then(|| self.client_id()),
            keep_alive_seconds: imposed_keep_alive,
            session_expiry_seconds: Some(expiry_seconds)
                .filter(|&it| it != connect.session_expiry_seconds),
        };

        let (publisher, address) = (PublisherId::of(self.client_id()), origin.address);
        // This also cancels a will that is waiting out its delay [MQTT-3.1.3-9].
        self.state.will = connect.will.as_ref().map(|will| Will::new(will, publisher, self.now));
        (self.state.expiry_seconds, self.state.offline_since) = (expiry_seconds, Time::NEVER);
        context.agenda.cancel(&mut self.state.alarm);
        if expiry_seconds > 0 && !self.is_persistent() {
            self.outbox().backlog.make_durable();
            self.broker.persistent.fetch_add(1, SeqCst);
        }
        self.save();
        let must_sync = must_sync || self.is_persistent();
        let gate = if must_sync { context.store.journal().ticket() } else { Ticket::default() };

        let epoch = self.outbox().attach(peer, &reply::welcome(peer, &welcome), gate);
        self.state.connection = Some(Connection {
            epoch,
            peer,
            granted,
            address,
            listener: origin.listener as u16,
            since: self.now,
            publisher,
            keep_alive_seconds: imposed_keep_alive.unwrap_or(connect.keep_alive_seconds),
            last_heard: self.now,
            unreleased: 0,
            topic_aliases: None,
            held: None,
            ack_line: None,
        });
        self.broker.connected.fetch_add(1, SeqCst);
        context.metrics.add(Counter::ConnectionsAccepted, 1);
        tracing::debug!(client = self.client_id(), %address, version = ?peer.version, "connected");
        self.fill_outbox();
        self.tell_groups(Some(peer));
        epoch
    }
}
