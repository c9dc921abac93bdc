//! A client that has said who it is: finding its session, and taking that over.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::access::{may_publish, not_authorized};
use super::lifecycle::{Ending, Will};
use super::{Connection, Credentials, Origin, Stage, Turn};
use crate::auth::Identity;
use crate::clock::Time;
use crate::message::PublisherId;
use crate::metrics::Counter;
use crate::protocol::reply::{self, Granted, Peer, Welcome};
use crate::protocol::{Connect, MAX_PACKET_SIZE, Reason, Version, Violation};
use crate::store::Ticket;

fn whole_seconds<T: TryFrom<u64>>(limit: Option<Duration>) -> Option<T> {
    limit.and_then(|limit| limit.as_secs().try_into().ok())
}

impl Turn<'_> {
    pub(crate) fn granted_expiry(&self, asked_seconds: u32) -> u32 {
        let limit = self.limits.max_session_expiry.filter(|_| !self.is_bridge());
        asked_seconds.min(whole_seconds(limit).unwrap_or(u32::MAX))
    }

    /// An anonymous session is anyone's, so devices keep theirs when they are given logins.
    pub(crate) fn check_access(
        &self,
        connect: &Connect<'_>,
        identity: Option<&Identity>,
        origin: &Origin,
    ) -> Result<(), Violation> {
        self.check_login(identity, origin.certificate_check.as_ref(), origin.listener)?;
        let user = identity.map(|identity| &*identity.user);
        // With logins turned off, the owner could never come back.
        let has_logins = || {
            user.is_some()
                || self.broker.auth().has_logins()
                || self.broker.context.config().listeners.iter().any(|it| it.requires_certificate())
        };
        if self.state.stage == Stage::Begun
            && self.state.user.as_deref().is_some_and(|owner| Some(owner) != user)
            && has_logins()
        {
            return Err(not_authorized("the client id belongs to another user"));
        }
        let permissions = || self.broker.auth().permissions(user, self.client_id());
        match &connect.will {
            Some(will) if !may_publish(permissions().as_deref(), will.topic) => {
                Err(not_authorized("the will's topic may not be published to"))
            }
            _ => Ok(()),
        }
    }

    /// A client that takes the place of its own connection or session needs no more room.
    pub(crate) fn check_room(
        &self,
        connect: &Connect<'_>,
        has_storage: bool,
    ) -> Result<(), Violation> {
        let (broker, limits) = (self.broker, self.limits);
        let is_stored = self.granted_expiry(connect.session_expiry_seconds) > 0;
        let adds_session = is_stored && !self.is_persistent();
        if broker.is_stopping() {
            Err(Violation::new(Reason::ServerUnavailable, "the broker is shutting down"))
        } else if !self.welcome_fits(connect) {
            Err(Violation::new(Reason::PacketTooLarge, "CONNACK is over the Maximum Packet Size"))
        } else if self.is_bridge() {
            Ok(())
        } else if self.state.connection.is_none()
            && broker.connected_count() >= limits.max_connections
        {
            Err(Violation::new(Reason::QuotaExceeded, "the broker is at limits.max_connections"))
        } else if adds_session && broker.persistent_count() >= limits.max_sessions {
            Err(Violation::new(Reason::QuotaExceeded, "the broker is at limits.max_sessions"))
        } else if is_stored && !has_storage && !self.has_room_to_store(connect) {
            Err(Violation::new(Reason::QuotaExceeded, "the disk is full, or at storage.max_size"))
        } else {
            Ok(())
        }
    }

    /// A resume that adds nothing always has room, since it may be what empties the store.
    fn has_room_to_store(&self, connect: &Connect<'_>) -> bool {
        let will_bytes = connect
            .will
            .as_ref()
            .map_or(0, |will| will.topic.len() + will.properties.len() + will.payload.len());
        let stored_will_bytes = self.state.will.as_ref().map_or(0, |will| {
            let content = will.message.content();
            content.topic().len() + content.properties().len() + content.payload().len()
        });
        self.is_persistent() && will_bytes <= stored_will_bytes
            || self.broker.context.has_room_to_spare(self.client_id().len() + will_bytes)
    }

    pub(crate) fn end_if_new(&mut self) {
        if self.state.stage == Stage::New {
            self.end();
        }
    }

    /// Ends the session's connection [MQTT-3.1.4-3], and the session too if it is not to go on.
    pub(crate) fn make_way(&mut self, clean_start: bool) {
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

    fn welcome(&self, connect: &Connect<'_>) -> Welcome<'_> {
        let limits = self.limits;
        let expiry_seconds = self.granted_expiry(connect.session_expiry_seconds);
        let imposed_keep_alive = whole_seconds(limits.max_keep_alive).filter(|&limit| {
            connect.peer.version == Version::V5
                && !self.is_bridge()
                && !(1..=limit).contains(&connect.keep_alive_seconds)
        });
        // A bridge puts these limits to its remote broker.
        let (receive_maximum, max_packet_size) = match self.is_bridge() {
            true => (u16::MAX, MAX_PACKET_SIZE),
            false => (limits.receive_maximum, limits.max_packet_size),
        };
        let granted = Granted {
            receive_maximum,
            max_packet_size: max_packet_size as u32,
            topic_alias_maximum: limits.topic_alias_maximum,
        };
        Welcome {
            session_present: self.state.stage == Stage::Begun,
            granted,
            assigned_client_id: connect.client_id.is_empty().then(|| self.client_id()),
            keep_alive_seconds: imposed_keep_alive,
            session_expiry_seconds: Some(expiry_seconds)
                .filter(|&it| it != connect.session_expiry_seconds),
        }
    }

    /// Within the client's Maximum Packet Size, if it states one [MQTT-3.1.2-24].
    fn welcome_fits(&self, connect: &Connect<'_>) -> bool {
        let peer = connect.peer;
        peer.accepts(MAX_PACKET_SIZE)
            || peer.accepts(reply::welcome(peer, &self.welcome(connect)).len())
    }

    pub(crate) fn attach(
        &mut self,
        connect: &Connect<'_>,
        identity: Option<Identity>,
        origin: &Origin,
        must_sync: bool,
    ) -> u32 {
        let (context, limits) = (&self.broker.context, self.limits);
        let topic_alias_maximum = connect.peer.topic_alias_maximum.min(limits.topic_alias_maximum);
        let peer = Peer { topic_alias_maximum, ..connect.peer };
        let welcome = self.welcome(connect);
        let Welcome { session_present, granted, keep_alive_seconds: imposed_keep_alive, .. } =
            welcome;
        let connack = reply::welcome(peer, &welcome);
        let expiry_seconds = self.granted_expiry(connect.session_expiry_seconds);
        self.state.stage = Stage::Begun;

        let (publisher, address) = (PublisherId::of(self.client_id()), origin.address);
        // This also cancels a will that is waiting out its delay [MQTT-3.1.3-9].
        self.state.will = connect.will.as_ref().map(|will| Will::new(will, publisher, self.now));
        (self.state.expiry_seconds, self.state.offline_since) = (expiry_seconds, Time::NEVER);
        context.timers.cancel(&mut self.state.timer);
        let user = identity.as_ref().map(|identity| identity.user.clone());
        if std::mem::replace(&mut self.state.user, user) != self.state.user || !session_present {
            self.renew_permissions();
        }
        if expiry_seconds > 0 && !self.is_persistent() {
            self.outbox().backlog.make_durable();
            self.broker.persistent.fetch_add(1, SeqCst);
        }
        self.save();
        let must_sync = must_sync || self.is_persistent();
        let gate = if must_sync { context.store.journal().ticket() } else { Ticket::default() };

        let epoch = self.outbox().attach(peer, &connack, gate);
        let certificate_check = origin.certificate_check.clone();
        self.state.connection = Some(Connection {
            epoch,
            peer,
            granted,
            credentials: (identity.is_some() || certificate_check.is_some())
                .then(|| Box::new(Credentials { identity, certificate_check })),
            has_been_denied: false,
            address,
            listener: origin.listener as u16,
            since: self.now,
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
