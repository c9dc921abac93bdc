//! One client's session: the MQTT state machine, with no sockets and no clock.

mod access;
mod ack_line;
mod addresses;
mod bridge;
mod connect;
mod delivery;
mod held;
mod lifecycle;
mod membership;
mod offer;
mod origin;
mod packets;
mod publish;
mod record;
mod scan;
mod services;
mod subscriptions;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use ack_line::AckLine;
use held::Held;
pub(crate) use lifecycle::Ending;
use lifecycle::Will;
use membership::Membership;
pub use origin::{CertificateCheck, Origin};
pub(crate) use packets::Timeout;
use parking_lot::Mutex;
use publish::Aliases;
pub(crate) use publish::check_depth;
pub(crate) use record::{ScanRecord, SessionRecord, SubscriptionRecord};
use scan::Scan;
pub use services::Services;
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
pub(crate) struct Session {
    pub broker: Weak<Services>,
    pub itself: Weak<Session>,
    pub outbox: Arc<Outbox>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub stage: Stage,
    /// Whose session it is. `None` is anonymous.
    pub user: Option<Arc<str>>,
    /// `None` without an ACL.
    pub permissions: Option<Arc<Permissions>>,
    pub connection: Option<Connection>,
    /// How long the session outlives its connection. `u32::MAX` is for ever.
    pub expiry_seconds: u32,
    /// When the last connection ended.
    pub offline_since: Time,
    pub will: Option<Box<Will>>,
    pub subscriptions: SmallSet<Box<Subscription>>,
    pub subscription_memory: u32,
    /// By `Source`.
    pub memberships: Slab<Membership>,
    /// The ids of QoS 2 messages that have been accepted from the client and not yet released.
    pub received: Option<Box<Receipts>>,
    /// Retained messages still to be sent for new subscriptions.
    pub scans: Option<Box<Scans>>,
    pub scans_begun: u32,
    /// Who gets the next room in the outbox: the groups, or the session's own backlog.
    pub is_groups_turn: bool,
    pub saved: Saved,
    pub timer: Timer,
}

type Receipts = Set<u16>;
type Scans = VecDeque<Scan>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    #[default]
    New,
    Begun,
    /// It has left the registry. Whoever still finds it must look again.
    Ended,
}

/// What lasts only as long as one connection.
pub(crate) struct Connection {
    pub epoch: u32,
    pub peer: Peer,
    pub granted: Granted,
    /// `None` if the client has shown none, which then takes no room.
    pub credentials: Option<Box<Credentials>>,
    /// Whether a publish has been denied. Only the first is logged.
    pub has_been_denied: bool,
    pub address: SocketAddr,
    pub listener: u16,
    pub since: Time,
    pub keep_alive_seconds: u16,
    pub last_heard: Time,
    /// QoS 2 messages accepted on this connection and not yet released.
    pub unreleased: u16,
    pub topic_aliases: Option<Box<Aliases>>,
    pub held: Option<Box<Held>>,
    pub ack_line: Option<Box<AckLine>>,
}

/// What a connection was admitted on, so that a reload can tell whether it still stands.
pub(crate) struct Credentials {
    pub identity: Option<Identity>,
    pub certificate_check: Option<CertificateCheck>,
}

impl Connection {
    /// `None` is anonymous.
    pub fn identity(&self) -> Option<&Identity> {
        self.credentials.as_ref()?.identity.as_ref()
    }

    pub fn certificate_check(&self) -> Option<&CertificateCheck> {
        self.credentials.as_ref()?.certificate_check.as_ref()
    }
}

/// A session while it is locked for one piece of work.
pub(crate) struct Turn<'a> {
    pub broker: &'a Services,
    pub limits: &'a Limits,
    pub session: &'a Session,
    pub state: &'a mut State,
    pub now: Time,
    /// Copies of messages made in this turn. Past a limit the rest waits for the next.
    pub copies: usize,
}

impl Session {
    pub fn new(services: &Arc<Services>, client_id: Arc<str>) -> Arc<Self> {
        Arc::new_cyclic(|itself| Self {
            broker: Arc::downgrade(services),
            itself: itself.clone(),
            outbox: Outbox::new(services.context.clone(), client_id),
            state: Mutex::default(),
        })
    }

    #[inline]
    pub fn with<R>(
        &self,
        broker: &Services,
        now: Time,
        work: impl FnOnce(&mut Turn<'_>) -> R,
    ) -> R {
        let (state, config) = (&mut *self.state.lock(), broker.context.config());
        work(&mut Turn { broker, limits: &config.limits, session: self, state, now, copies: 0 })
    }
}

impl<'a> Turn<'a> {
    #[inline]
    pub fn outbox(&self) -> Locked<'a> {
        self.session.outbox.lock(self.now)
    }

    pub fn client_id(&self) -> &'a str {
        &self.session.outbox.client_id
    }

    /// Whether the session outlives its connection, and so a restart.
    pub fn is_persistent(&self) -> bool {
        self.session.outbox.admission.is_durable()
    }
}
