//! Judging a CONNECT: whether it is let in, and what it is granted.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::time::Duration;

use super::connection::{ConnectionState, Negotiated};
use super::inbound::check_depth;
use super::keep_alive::KeepAlive;
use super::lifetime::{Lifetime, Stage};
use super::login::{Login, has_certificate_logins, not_authorized};
use super::will::Will;
use super::{Env, Origin};
use crate::auth::{ClientKind, Identity, may_publish};
use crate::config::{Limits, UserId};
use crate::message::PublisherId;
use crate::protocol::reply::{self, ConnAck, Granted, Peer};
use crate::protocol::{Connect, MAX_PACKET_SIZE, Reason, Version, Violation};
use crate::quota::Resource;
use crate::scheduled::DelayedTopic;
use crate::store::Ticket;

/// A CONNECT from a client whose identity is known. If it ends the session that it finds, it is put
/// to a new one, so it remembers what has been done for it.
pub struct ConnectRequest<'a> {
    packet: &'a Connect<'a>,
    assigned_id: Option<String>,
    address: SocketAddr,
    packet_size: usize,
    login: Login,
    /// Once an old session may have ended for it, it is too late for a full store to refuse.
    has_been_admitted: bool,
    /// Its CONNACK then waits for the disk, even if the new session is not stored.
    has_found_stored_session: bool,
}

impl<'a> ConnectRequest<'a> {
    /// Makes the checks that need no session. No `identity` is anonymous.
    pub fn new(
        packet: &'a Connect<'a>,
        origin: &Origin,
        identity: Option<Identity>,
        limits: &Limits,
    ) -> Result<Self, Violation> {
        if let Some(will) = &packet.will {
            check_depth(will.topic, limits)?;
            DelayedTopic::parse(will.topic)
                .map_err(|it| Violation::new(Reason::TopicNameInvalid, it))?;
        }
        if ClientKind::of(packet.client_id) != origin.kind() {
            return Err(Violation::new(Reason::ClientIdInvalid, ClientKind::RESERVED_IDS));
        }
        let assigned_id = match (packet.client_id, packet.peer.version, packet.clean_start) {
            ("", Version::V5, _) | ("", Version::V311, true) => Some(unguessable_client_id()),
            ("", ..) => {
                return Err(Violation::new(Reason::ClientIdInvalid, "the client id is empty"));
            }
            _ => None,
        };
        Ok(Self {
            packet,
            assigned_id,
            address: origin.address,
            packet_size: 0,
            login: Login::new(identity, origin),
            has_been_admitted: false,
            has_found_stored_session: false,
        })
    }

    /// For a CONNECT that has waited for its session, which may have ended for it meanwhile.
    pub fn resume(&mut self) {
        self.has_found_stored_session = true;
    }

    pub fn set_packet_size(&mut self, size: usize) {
        self.packet_size = size;
    }

    pub(super) fn packet_size(&self) -> usize {
        self.packet_size
    }

    pub fn client_id(&self) -> &str {
        self.assigned_id.as_deref().unwrap_or(self.packet.client_id)
    }

    pub(super) fn is_clean_start(&self) -> bool {
        self.packet.clean_start
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) fn login(&self) -> &Login {
        &self.login
    }

    pub(super) fn expiry_seconds(&self, env: &Env<'_>) -> u32 {
        granted_expiry(self.packet.session_expiry_seconds, env)
    }

    pub(super) fn will(&self, env: &Env<'_>) -> Option<Will> {
        let will = self.packet.will.as_ref()?;
        Some(Will::new(will, PublisherId::of(env.client_id()), env.now))
    }

    /// Decides whether the client may have the session, which `is_connected` or not.
    pub(super) fn admit(
        &mut self,
        session: &Lifetime,
        is_connected: bool,
        env: &Env<'_>,
    ) -> Result<(), Violation> {
        self.check_access(session, env)?;
        self.check_room(session, is_connected, env)?;
        self.has_been_admitted = true;
        self.has_found_stored_session |= env.is_persistent();
        Ok(())
    }

    /// Whether the session is another user's. An anonymous one is anyone's, so devices keep theirs
    /// when they are given logins.
    pub(super) fn is_stranger_to(&self, session: &Lifetime, env: &Env<'_>) -> bool {
        // With logins turned off, the owner could never come back.
        let has_logins = || {
            self.login.is_verified()
                || env.services.auth().has_logins()
                || has_certificate_logins(&env.context().config())
        };
        session.stage() == Stage::Begun
            && env.account().user().is_some_and(|owner| Some(&owner) != self.login.user())
            && has_logins()
    }

    fn check_access(&self, session: &Lifetime, env: &Env<'_>) -> Result<(), Violation> {
        self.login.check(self.address, env)?;
        if self.is_stranger_to(session, env)
            && !is_owner_deleted(session, env)
            && owner_may_keep_id(env)
        {
            return Err(not_authorized("the client id belongs to another user"));
        }
        let user = self.login.user().map(|user| &**user);
        let permissions =
            || env.services.auth().permissions_with(user, env.client_id(), self.login.acl());
        match &self.packet.will {
            Some(will)
                if env.disconnects_on_denial()
                    && !may_publish(
                        permissions().as_deref(),
                        DelayedTopic::final_topic(will.topic),
                    ) =>
            {
                Err(not_authorized("the will's topic may not be published to"))
            }
            _ => Ok(()),
        }
    }

    /// A client that takes the place of its own connection or session needs no more room.
    fn check_room(
        &self,
        session: &Lifetime,
        is_connected: bool,
        env: &Env<'_>,
    ) -> Result<(), Violation> {
        let (services, limits) = (env.services, env.limits);
        let is_stored = self.expiry_seconds(env) > 0;
        let adds_session = is_stored && !env.is_persistent();
        if services.is_stopping() {
            Err(Violation::new(Reason::ServerUnavailable, "the broker is shutting down"))
        } else if !self.connack_fits(session.stage() == Stage::Begun, env) {
            Err(Violation::new(Reason::PacketTooLarge, "CONNACK is over the Maximum Packet Size"))
        } else if env.account().is_internal() {
            Ok(())
        } else if !is_connected && services.connected_count() >= limits.max_connections {
            Err(Violation::new(Reason::QuotaExceeded, "the broker is at limits.max_connections"))
        } else if adds_session && services.persistent_count() >= limits.max_sessions {
            Err(Violation::new(Reason::QuotaExceeded, "the broker is at limits.max_sessions"))
        } else if let Some(cause) = self.over_quota(is_connected, env) {
            Err(Violation::new(Reason::QuotaExceeded, cause))
        } else if is_stored && !self.has_been_admitted && !self.has_room_to_store(session, env) {
            Err(Violation::new(Reason::QuotaExceeded, "the disk is full, or at storage.max_size"))
        } else {
            Ok(())
        }
    }

    /// What the session has is the user's already, unless it was anonymous.
    fn over_quota(&self, is_connected: bool, env: &Env<'_>) -> Option<&'static str> {
        let user = UserId::of(self.login.user().map(|user| &**user));
        let (services, is_own) = (env.services, user == env.account().user_id());
        let adds_connection = !(is_own && is_connected);
        let adds_session = self.expiry_seconds(env) > 0 && !(is_own && env.is_persistent());
        [
            (adds_connection, Resource::Connections, services.connected_count()),
            (adds_session, Resource::Sessions, services.persistent_count()),
        ]
        .into_iter()
        .filter(|&(adds, ..)| adds && !self.has_been_admitted)
        .find_map(|(_, resource, total)| env.over_quota(resource, total, user))
    }

    /// A resume that adds nothing has room, since it may be what empties the store. But while
    /// nothing can be committed, its CONNACK would wait without end.
    fn has_room_to_store(&self, session: &Lifetime, env: &Env<'_>) -> bool {
        if env.context().store.waits_for_space() {
            return false;
        }
        let will = self.packet.will.as_ref();
        let will_bytes =
            will.map_or(0, |it| it.topic.len() + it.properties.len() + it.payload.len());
        env.is_persistent() && will_bytes <= session.will().map_or(0, Will::size)
            || env.context().has_room_to_spare(env.client_id().len() + will_bytes)
    }

    fn connack(&self, session_present: bool, env: &Env<'_>) -> ConnAck<'_> {
        let (packet, limits, is_internal) = (self.packet, env.limits, env.account().is_internal());
        let imposed_keep_alive = whole_seconds(limits.max_keep_alive).filter(|&limit| {
            packet.peer.version == Version::V5
                && !is_internal
                && !(1..=limit).contains(&packet.keep_alive_seconds)
        });
        // An internal client puts these limits to whoever it takes its messages from.
        let (receive_maximum, max_packet_size) = match is_internal {
            true => (u16::MAX, MAX_PACKET_SIZE),
            false => (limits.receive_maximum, limits.max_packet_size),
        };
        let granted = Granted {
            receive_maximum,
            max_packet_size: max_packet_size as u32,
            topic_alias_maximum: limits.topic_alias_maximum,
        };
        ConnAck {
            session_present,
            granted,
            assigned_client_id: self.assigned_id.as_deref(),
            keep_alive_seconds: imposed_keep_alive,
            session_expiry_seconds: Some(self.expiry_seconds(env))
                .filter(|&it| it != packet.session_expiry_seconds),
        }
    }

    /// Within the client's Maximum Packet Size, if it states one [MQTT-3.1.2-24].
    fn connack_fits(&self, session_present: bool, env: &Env<'_>) -> bool {
        let peer = self.packet.peer;
        peer.accepts(MAX_PACKET_SIZE)
            || peer.accepts(reply::connack(peer, &self.connack(session_present, env)).len())
    }

    /// Attaches the connection to the outbox, with its CONNACK. That waits for the disk if what it
    /// says depends on what is stored.
    pub(super) fn accept(&self, session_present: bool, env: &Env<'_>) -> ConnectionState {
        let asked = self.packet.peer;
        let topic_alias_maximum = asked.topic_alias_maximum.min(env.limits.topic_alias_maximum);
        let peer = Peer { topic_alias_maximum, ..asked };
        let connack = self.connack(session_present, env);
        let must_sync = self.has_found_stored_session || env.is_persistent();
        let gate = if must_sync { env.store().ticket() } else { Ticket::default() };
        let gate = gate.max(env.store().fence(env.now));
        let keep_alive = connack.keep_alive_seconds.unwrap_or(self.packet.keep_alive_seconds);
        ConnectionState {
            epoch: env.lock_outbox().attach(peer, &reply::connack(peer, &connack), gate),
            negotiated: Negotiated { peer, granted: connack.granted },
            since: env.services.presence.next_number(env.now),
            login: self.login.clone(),
            keep_alive: KeepAlive::new(keep_alive, env.now),
        }
    }
}

/// It may have taken the id before `auth.client_id` was set, or before the id's own user was added.
fn owner_may_keep_id(env: &Env<'_>) -> bool {
    env.services.auth().allows_client_id(env.client_id(), env.account().user().as_deref())
}

/// Only users with a password here are listed. Any other may come again.
fn is_owner_deleted(session: &Lifetime, env: &Env<'_>) -> bool {
    let auth = env.services.auth();
    let has_only_passwords = auth.has_logins()
        && !auth.has_unlisted_users()
        && !has_certificate_logins(&env.context().config());
    session.offline_since().is_some()
        && (session.is_owned_by_password() || has_only_passwords)
        && env.account().user().is_some_and(|owner| !auth.has_password_of(&owner))
}

/// The session expiry that a client gets if it asks for this one.
pub(super) fn granted_expiry(asked_seconds: u32, env: &Env<'_>) -> u32 {
    let limit = env.limits.max_session_expiry.filter(|_| !env.account().is_internal());
    asked_seconds.min(whole_seconds(limit).unwrap_or(u32::MAX))
}

fn whole_seconds<T: TryFrom<u64>>(limit: Option<Duration>) -> Option<T> {
    limit.and_then(|limit| limit.as_secs().try_into().ok())
}

/// Whoever knows a client's id can take over its session.
fn unguessable_client_id() -> String {
    let secret = RandomState::new();
    format!("divvy-{:016x}{:016x}", secret.hash_one(0), secret.hash_one(1))
}
