//! What an operator sees of a session.

use std::net::SocketAddr;
use std::sync::Arc;

use super::{Counts, LockedSession};
use crate::clock::Time;
use crate::events::Cause;
use crate::protocol::SubscriptionOptions;
use crate::protocol::reply::Peer;

#[derive(Clone, Debug)]
pub struct ClientReport {
    pub client_id: Arc<str>,
    pub user: Option<Arc<str>>,
    pub connection: Option<ConnectionReport>,
    /// Of its latest connection, if that is known and came over the network.
    pub address: Option<SocketAddr>,
    pub offline_since: Option<Time>,
    pub left_because: Option<Cause>,
    /// Of its latest connection, if that was since the broker started.
    pub counts: Counts,
    /// It is being slowed to its publish rate.
    pub is_throttled: bool,
    /// `u32::MAX` is for ever.
    pub session_expiry_seconds: u32,
    pub has_will: bool,
    pub subscriptions: usize,
    /// Of its plain subscriptions.
    pub backlog: u64,
    pub backlog_bytes: u64,
    /// Jobs from groups included.
    pub in_flight: usize,
    /// Without them.
    pub own_in_flight: usize,
    /// It is past `sessions.max_backlog` or its share of the store, and collects no more.
    pub has_overflowed: bool,
}

#[derive(Clone, Debug)]
pub struct ConnectionReport {
    pub address: SocketAddr,
    /// An index into the configuration's listeners. `None` for an internal client.
    pub listener: Option<usize>,
    /// The other node of the cluster that carries it, if any.
    pub node: Option<Arc<str>>,
    pub peer: Peer,
    pub keep_alive_seconds: u16,
    pub since: Time,
}

#[derive(Clone, Debug)]
pub struct SubscriptionReport {
    pub filter: String,
    pub options: SubscriptionOptions,
    /// 0 for none.
    pub id: u32,
}

impl ClientReport {
    pub(crate) fn of(LockedSession { env, state, .. }: &LockedSession<'_>) -> Self {
        let outbox = env.lock_outbox();
        Self {
            client_id: env.account().client_id().clone(),
            user: env.account().user(),
            connection: state.connection.as_ref().map(|connection| ConnectionReport {
                address: env.account().address(),
                listener: connection.login.listener(),
                node: connection.login.node(env),
                peer: connection.negotiated.peer,
                keep_alive_seconds: connection.keep_alive.seconds(),
                since: connection.since,
            }),
            address: Some(env.account().address()).filter(|it| !it.ip().is_unspecified()),
            offline_since: state.lifetime.offline_since(),
            left_because: state.lifetime.left_because(),
            counts: state.traffic.counts(env),
            is_throttled: state.connection.is_some() && state.traffic.is_throttled(env.now),
            session_expiry_seconds: state.lifetime.expiry_seconds(),
            has_will: state.lifetime.will().is_some(),
            subscriptions: state.outbound.subscriptions().len(),
            backlog: outbox.backlog.len(),
            backlog_bytes: outbox.backlog.bytes(),
            in_flight: outbox.in_flight_count(),
            own_in_flight: outbox.own_in_flight_count(),
            has_overflowed: outbox.backlog.admission().is_closed(),
        }
    }
}

impl SubscriptionReport {
    /// Up to `count` of the session's subscriptions, in no order.
    pub(crate) fn list(session: &LockedSession<'_>, count: usize) -> Vec<Self> {
        let some = session.state.outbound.subscriptions().iter().take(count);
        some.map(|it| Self { filter: it.text().into(), options: it.options, id: it.id }).collect()
    }
}
