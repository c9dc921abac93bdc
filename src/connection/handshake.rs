//! A connection before it has a session: reading its CONNECT, and finding out who it is.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::partial;
use crate::auth::{Attempt, Denial, Identity, PendingLogin};
use crate::broker::Broker;
use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::metrics::Counter;
use crate::outbox::Output;
use crate::protocol::reply::{self, Peer};
use crate::protocol::{Connect, Frame, Reason, Version, Violation};
use crate::session::{ConnectRequest, Farewell, Origin, Session};

/// How long past `connect_timeout` a login may wait to be hashed, as when a whole fleet reconnects.
const HASH_TIMEOUT: Duration = Duration::from_secs(60);

/// Collects a CONNECT, has its login checked, and asks the broker for its session. Whatever the
/// client sends behind the CONNECT is kept, and served once it is accepted.
pub(super) struct Handshake {
    context: Arc<Context>,
    origin: Origin,
    /// The CONNECT, and whatever the client has sent behind it.
    received: Vec<u8>,
    charge: Charge,
    has_grown: bool,
    max_size: usize,
    connect_by: Time,
    login: Option<PendingLogin>,
    /// Its session was busy with what its last connection had left.
    waits_for_session: bool,
    pub has_hung_up: bool,
}

pub(super) enum Outcome {
    Accepted {
        session: Arc<Session>,
        epoch: u32,
        unserved: Vec<u8>,
    },
    /// With the CONNACK, if the client can be told.
    Refused(Option<Box<Output>>),
}

impl Handshake {
    pub fn new(broker: &Broker, origin: Origin, now: Time) -> Box<Self> {
        let limits = &broker.context.config().limits;
        Box::new(Self {
            context: broker.context.clone(),
            origin,
            received: Vec::new(),
            charge: Charge::default(),
            has_grown: false,
            max_size: limits.max_connect_size,
            connect_by: now + limits.connect_timeout,
            login: None,
            waits_for_session: false,
            has_hung_up: false,
        })
    }

    pub fn receive(&mut self, input: &[u8]) {
        self.received.extend_from_slice(input);
        self.context.input_memory.set(&mut self.charge, self.received.len());
        self.has_grown = true;
    }

    /// It goes on reading while a login is checked, so as to notice a client that gives up.
    pub fn wants_input(&self) -> bool {
        !self.has_hung_up && self.received.len() < self.max_size
    }

    /// Whether each [`Handshake::advance`] does a whole turn's work.
    pub fn waits_for_session(&self) -> bool {
        self.waits_for_session
    }

    pub fn deadline(&self) -> Time {
        if self.waits_for_session {
            return Time::ZERO;
        }
        self.login.as_ref().map_or(Time::NEVER, |login| login.deadline().min(self.gives_up_at()))
    }

    /// Never, once the CONNECT is there.
    pub fn connect_deadline(&self) -> Time {
        if self.login.is_some() || self.waits_for_session { Time::NEVER } else { self.connect_by }
    }

    /// Returns the CONNACK, if the client can be told.
    pub fn give_up(&self, broker: &Broker, cause: Violation, now: Time) -> Option<Box<Output>> {
        self.refuse(broker, None, Connect::version(&self.received).map(Peer::new), cause, now)
    }

    /// After failed logins an address is throttled, and its clients wait for a turn to try. They
    /// get no extra time, or they would pile up.
    fn gives_up_at(&self) -> Time {
        match &self.login {
            Some(login) if !login.is_awaiting_turn() => self.connect_by + HASH_TIMEOUT,
            _ => self.connect_by,
        }
    }

    /// `None` while there is more to wait for.
    pub fn advance(&mut self, broker: &Arc<Broker>, waker: &Waker, now: Time) -> Option<Outcome> {
        // Before decoding, or each byte that trickles in would cost a whole CONNECT's work.
        let is_waiting = self.login.is_some() && self.poll_login(waker, now).is_pending();
        let outcome = if is_waiting { None } else { self.conclude(broker, waker, now) };
        outcome
            .or_else(|| self.is_abandoned().then_some(Outcome::Refused(None)))
            .or_else(|| self.refuse_if_out_of_room(broker, now))
    }

    /// While memory is short, a connection is refused only as its input grows. So those that add to
    /// the shortage go, and those that only wait for their login stay.
    fn refuse_if_out_of_room(&mut self, broker: &Broker, now: Time) -> Option<Outcome> {
        let has_grown = std::mem::take(&mut self.has_grown);
        let cause = partial::check_room(&self.context, self.received.len()).err();
        let cause = cause.filter(|_| has_grown)?;
        Some(Outcome::Refused(self.give_up(broker, cause, now)))
    }

    /// Packets that a client sent behind its CONNECT are still served after it has closed, unless
    /// its login is throttled.
    fn is_abandoned(&self) -> bool {
        let has_sent_more = || matches!(Frame::split(&self.received), Ok(Some((_, [_, ..]))));
        self.has_hung_up
            && (self.login.as_ref().is_some_and(PendingLogin::is_awaiting_turn) || !has_sent_more())
    }

    fn conclude(&mut self, broker: &Arc<Broker>, waker: &Waker, now: Time) -> Option<Outcome> {
        let received = std::mem::take(&mut self.received);
        let outcome = match self.decode(&received) {
            Ok(None) => None,
            Ok(Some((connect, rest))) => match self.identify(broker, &connect, waker, now) {
                Poll::Pending => None,
                Poll::Ready(identity) => {
                    let request = identity.and_then(|identity| {
                        let limits = &broker.context.config().limits;
                        ConnectRequest::new(&connect, &self.origin, identity, limits)
                    });
                    let size = received.len() - rest.len();
                    let tap = broker.services.traces.tap(connect.client_id, now);
                    if let Some(tap) = tap.filter(|_| !self.waits_for_session) {
                        tap.connect(&connect, size, self.origin.address);
                    }
                    let attached = request.and_then(|mut request| {
                        request.set_packet_size(size);
                        if self.waits_for_session {
                            request.resume();
                        }
                        broker.connect(request, now)
                    });
                    self.waits_for_session = matches!(attached, Ok(None));
                    attached.transpose().map(|attached| match attached {
                        Ok((session, epoch)) => {
                            Outcome::Accepted { session, epoch, unserved: rest.into() }
                        }
                        Err(cause) => Outcome::Refused(self.refuse(
                            broker,
                            Some(&connect),
                            Some(connect.peer),
                            cause,
                            now,
                        )),
                    })
                }
            },
            Err(cause) => {
                let fallback = (cause.reason == Reason::UnsupportedVersion)
                    .then(|| Connect::nearest_version(&received));
                let peer = Connect::version(&received).or(fallback).map(Peer::new);
                Some(Outcome::Refused(self.refuse(broker, None, peer, cause, now)))
            }
        };
        self.received = received;
        outcome
    }

    /// The CONNECT and what follows it, once all of it is there.
    fn decode<'a>(&self, input: &'a [u8]) -> Result<Option<(Connect<'a>, &'a [u8])>, Violation> {
        if input.first().is_some_and(|&first| first != Connect::FIRST_BYTE) {
            return Err(Violation::forbidden("the first packet is not an MQTT CONNECT"));
        }
        if Frame::claimed_size(input)?.is_some_and(|size| size > self.max_size) {
            let detail = "CONNECT is over limits.max_connect_size";
            return Err(Violation::new(Reason::PacketTooLarge, detail));
        }
        match Frame::split_as(input, Connect::version(input).unwrap_or(Version::V311))? {
            Some((frame, rest)) => Ok(Some((Connect::decode(frame)?, rest))),
            None => Ok(None),
        }
    }

    /// `None` is anonymous.
    fn identify(
        &mut self,
        broker: &Broker,
        connect: &Connect<'_>,
        waker: &Waker,
        now: Time,
    ) -> Poll<Result<Option<Identity>, Violation>> {
        if connect.names_authentication_method {
            let detail = "no authentication method is supported";
            return Poll::Ready(Err(Violation::new(Reason::BadAuthenticationMethod, detail)));
        }
        let (auth, address) = (broker.services.auth(), self.origin.address);
        // Before any hash is made or service asked. Its user is not known yet.
        let ban = || broker.services.bans.find(connect.client_id, None, address.ip(), now);
        if let Some(cause) = self.origin.is_from_network().then(ban).flatten() {
            return Poll::Ready(Err(Violation::new(Reason::Banned, cause)));
        }
        let user = connect.user_name.filter(|name| !name.is_empty());
        let password = connect.password.unwrap_or_default();
        let certified = self.origin.certificate_login(&broker.context.config());
        if certified.is_none() && auth.believes_names() {
            return Poll::Ready(Ok(user.map(Identity::claimed)));
        }
        let certificate_name = self.origin.certificate_user.as_ref().filter(|_| auth.has_service());
        let offers_nothing = user.is_none() && password.is_empty() && certificate_name.is_none();
        if certified.is_some() || !auth.has_logins() || offers_nothing {
            return Poll::Ready(Ok(certified.map(Identity::from_certificate)));
        }
        self.login.get_or_insert_with(|| {
            let attempt = Attempt {
                client_id: connect.client_id.into(),
                user: user.map(String::from),
                password: password.into(),
                address: address.ip(),
                certificate_name: certificate_name.cloned(),
                sent_at: broker.context.clock.read_offset().to_wall(now),
            };
            broker.gatekeeper.check(&auth, attempt, now)
        });
        self.poll_login(waker, now)
    }

    fn poll_login(
        &mut self,
        waker: &Waker,
        now: Time,
    ) -> Poll<Result<Option<Identity>, Violation>> {
        let Some(login) = &mut self.login else { return Poll::Ready(Ok(None)) };
        let verdict = match login.poll(waker, now) {
            Poll::Pending if now >= self.gives_up_at() => {
                let detail = match self.login.as_ref().is_some_and(PendingLogin::is_awaiting_turn) {
                    true => "after repeated failures, no turn came within limits.connect_timeout",
                    false => {
                        "the login was not checked within 60 seconds past limits.connect_timeout"
                    }
                };
                return Poll::Ready(Err(Violation::new(Reason::ServerUnavailable, detail)));
            }
            verdict => verdict,
        };
        verdict.map_ok(Some).map_err(|denial| match denial {
            Denial::BadCredentials(why) => Violation::new(Reason::BadCredentials, why),
            Denial::Unavailable(why) => Violation::new(Reason::ServerUnavailable, why),
            Denial::Busy => {
                Violation::new(Reason::ServerUnavailable, "too many logins are waiting")
            }
        })
    }

    fn refuse(
        &self,
        broker: &Broker,
        connect: Option<&Connect<'_>>,
        peer: Option<Peer>,
        mut cause: Violation,
        now: Time,
    ) -> Option<Box<Output>> {
        let client = connect.map(|connect| connect.client_id);
        let user = self.origin.certificate_user.as_deref().or_else(|| connect?.user_name);
        let (address, node) = (self.origin.address, broker.services.nodes.name(self.origin.node()));
        tracing::warn!(client, user, %address, node = node.as_deref(), %cause, "refused a connection");
        let why = (cause.reason.into(), cause.detail);
        broker.refusals().add(Farewell::refusal((client, user), address, why, now));
        if let Some(tap) = client.and_then(|client| broker.services.traces.tap(client, now)) {
            tap.farewell("refused", why.0, Some(why.1));
        }
        let counter = match cause.reason {
            Reason::BadCredentials => Counter::RefusedCredentials,
            Reason::NotAuthorized | Reason::Banned => Counter::RefusedNotAuthorized,
            Reason::QuotaExceeded => Counter::RefusedQuota,
            Reason::ServerUnavailable => Counter::RefusedUnavailable,
            _ => Counter::RefusedProtocol,
        };
        broker.context.metrics.add(counter, 1);
        if cause.reason == Reason::BadCredentials {
            // Only the operator learns which of the two it was.
            cause.detail = "the user name or password is wrong";
        }
        peer.and_then(|peer| {
            let mut connack = Vec::new();
            reply::refusal(&mut connack, peer, cause);
            peer.accepts(connack.len()).then(|| Output::from_bytes(connack))
        })
    }
}

impl Drop for Handshake {
    fn drop(&mut self) {
        self.context.input_memory.set(&mut self.charge, 0);
    }
}
