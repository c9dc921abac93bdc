//! One client's MQTT state machine, and the registry of sessions by client id.
//!
//! There are no sockets and no clock here: [`Client`] is given bytes and `now`, and gives bytes.

mod access;
mod ack_line;
mod addresses;
mod bridge;
mod broker;
mod client;
mod connect;
mod delivery;
mod handshake;
mod held;
mod inspect;
mod lifecycle;
mod membership;
mod offer;
mod packets;
mod partial;
mod publish;
mod record;
mod recovery;
mod scan;
mod storage_watch;
mod subscriptions;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use ack_line::AckLine;
pub use broker::Broker;
pub use client::{CertificateCheck, Client, Origin};
use held::Held;
pub use inspect::{ClientReport, ConnectionReport, SubscriptionReport};
use lifecycle::Will;
use membership::Membership;
use parking_lot::Mutex;
use publish::Aliases;
use scan::Scan;
use slab::Slab;
use subscriptions::Subscription;

use crate::auth::{Identity, Permissions};
use crate::clock::Time;
use crate::collections::{Set, SmallSet};
use crate::config::Limits;
use crate::outbox::{Locked, Outbox};
use crate::protocol::reply::{Granted, Peer};
use crate::queue::Saved;
use crate::timer::Timer;

/// What a client id stands for, between connections too.
struct Session {
    broker: Weak<Broker>,
    itself: Weak<Session>,
    outbox: Arc<Outbox>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stage: Stage,
    /// Whose session it is. `None` is anonymous.
    user: Option<Arc<str>>,
    /// `None` without an ACL.
    permissions: Option<Arc<Permissions>>,
    connection: Option<Connection>,
    /// How long the session outlives its connection. `u32::MAX` is for ever.
    expiry_seconds: u32,
    /// When the last connection ended.
    offline_since: Time,
    will: Option<Box<Will>>,
    subscriptions: SmallSet<Box<Subscription>>,
    subscription_memory: u32,
    /// By `Source`.
    memberships: Slab<Membership>,
    /// The ids of QoS 2 messages that have been accepted from the client and not yet released.
    received: Option<Box<Receipts>>,
    /// Retained messages still to be sent for new subscriptions.
    scans: Option<Box<Scans>>,
    scans_begun: u32,
    /// Who gets the next room in the outbox: the groups, or the session's own backlog.
    is_groups_turn: bool,
    saved: Saved,
    timer: Timer,
}

type Receipts = Set<u16>;
type Scans = VecDeque<Scan>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    New,
    Begun,
    /// It has left the registry. Whoever still finds it must look again.
    Ended,
}

/// What lasts only as long as one connection.
struct Connection {
    epoch: u32,
    peer: Peer,
    granted: Granted,
    /// `None` if the client has shown none, which then takes no room.
    credentials: Option<Box<Credentials>>,
    /// Whether a publish has been denied. Only the first is logged.
    has_been_denied: bool,
    address: SocketAddr,
    listener: u16,
    since: Time,
    keep_alive_seconds: u16,
    last_heard: Time,
    /// QoS 2 messages accepted on this connection and not yet released.
    unreleased: u16,
    topic_aliases: Option<Box<Aliases>>,
    held: Option<Box<Held>>,
    ack_line: Option<Box<AckLine>>,
}

/// What a connection was admitted on, so that a reload can tell whether it still stands.
struct Credentials {
    identity: Option<Identity>,
    certificate_check: Option<CertificateCheck>,
}

impl Connection {
    /// `None` is anonymous.
    fn identity(&self) -> Option<&Identity> {
        self.credentials.as_ref()?.identity.as_ref()
    }

    fn certificate_check(&self) -> Option<&CertificateCheck> {
        self.credentials.as_ref()?.certificate_check.as_ref()
    }
}

/// A session while it is locked for one piece of work.
struct Turn<'a> {
    broker: &'a Broker,
    limits: &'a Limits,
    session: &'a Session,
    state: &'a mut State,
    now: Time,
    /// Copies of messages made in this turn. Past a limit the rest waits for the next.
    copies: usize,
}

impl Session {
    #[inline]
    fn with<R>(&self, broker: &Broker, now: Time, work: impl FnOnce(&mut Turn<'_>) -> R) -> R {
        let (state, config) = (&mut *self.state.lock(), broker.context.config());
        work(&mut Turn { broker, limits: &config.limits, session: self, state, now, copies: 0 })
    }
}

impl<'a> Turn<'a> {
    #[inline]
    fn outbox(&self) -> Locked<'a> {
        self.session.outbox.lock(self.now)
    }

    fn client_id(&self) -> &'a str {
        &self.session.outbox.client_id
    }

    /// Whether the session outlives its connection, and so a restart.
    fn is_persistent(&self) -> bool {
        self.session.outbox.admission.is_durable()
    }
}
