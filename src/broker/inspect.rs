//! What an operator sees of clients, and can do to them.

use std::net::SocketAddr;
use std::sync::Arc;

use super::Broker;
use crate::clock::Time;
use crate::protocol::reply::Peer;
use crate::protocol::{Reason, SubscriptionOptions, Violation};
use crate::session::{Ending, Stage, Turn};

const BY_OPERATOR: Violation =
    Violation::new(Reason::AdministrativeAction, "an operator ended the connection");

#[derive(Clone, Debug)]
pub struct ClientReport {
    pub client_id: Arc<str>,
    pub user: Option<Arc<str>>,
    pub connection: Option<ConnectionReport>,
    pub offline_since: Option<Time>,
    /// `u32::MAX` is for ever.
    pub session_expiry_seconds: u32,
    pub has_will: bool,
    pub subscriptions: usize,
    /// Of its plain subscriptions.
    pub backlog: u64,
    pub backlog_bytes: u64,
    /// Jobs from groups included.
    pub in_flight: usize,
    /// It is past `sessions.max_backlog` and collects no more.
    pub has_overflowed: bool,
}

#[derive(Clone, Debug)]
pub struct ConnectionReport {
    pub address: SocketAddr,
    /// An index into the configuration's listeners.
    pub listener: usize,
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

impl Broker {
    fn with_session<R>(
        &self,
        client_id: &str,
        now: Time,
        work: impl FnOnce(&mut Turn<'_>) -> R,
    ) -> Option<R> {
        let session = self.sessions.get(client_id)?;
        session.with(&self.services, now, |turn| {
            (turn.state.stage == Stage::Begun).then(|| work(turn))
        })
    }

    pub fn client(&self, client_id: &str, now: Time) -> Option<ClientReport> {
        self.with_session(client_id, now, |turn| {
            let (state, outbox) = (&*turn.state, turn.outbox());
            ClientReport {
                client_id: turn.session.outbox.client_id.clone(),
                user: state.user.clone(),
                connection: state.connection.as_ref().map(|connection| ConnectionReport {
                    address: connection.address,
                    listener: connection.listener.into(),
                    peer: connection.peer,
                    keep_alive_seconds: connection.keep_alive_seconds,
                    since: connection.since,
                }),
                offline_since: Some(state.offline_since).filter(|&since| since != Time::NEVER),
                session_expiry_seconds: state.expiry_seconds,
                has_will: state.will.is_some(),
                subscriptions: state.subscriptions.len(),
                backlog: outbox.backlog.len(),
                backlog_bytes: outbox.backlog.bytes(),
                in_flight: outbox.in_flight_count(),
                has_overflowed: outbox.backlog.admission().is_closed(),
            }
        })
    }

    /// Up to `count` of a client's subscriptions, in no order.
    pub fn subscriptions(
        &self,
        client_id: &str,
        count: usize,
        now: Time,
    ) -> Option<Vec<SubscriptionReport>> {
        self.with_session(client_id, now, |turn| {
            let some = turn.state.subscriptions.iter().take(count);
            some.map(|it| SubscriptionReport {
                filter: it.text.to_string(),
                options: it.options,
                id: it.id,
            })
            .collect()
        })
    }

    /// Ends the client's connection. Returns whether it had one, or `None` if it is unknown.
    pub fn kick(&self, client_id: &str, now: Time) -> Option<bool> {
        self.with_session(client_id, now, |turn| {
            let was_connected = turn.state.connection.is_some();
            turn.disconnect(Ending::ByBroker(BY_OPERATOR));
            was_connected
        })
    }

    /// Ends the client's session, with its backlog. Returns whether there was one.
    pub fn forget(&self, client_id: &str, now: Time) -> bool {
        let end = |turn: &mut Turn<'_>| {
            turn.disconnect(Ending::ByBroker(BY_OPERATOR));
            turn.end();
        };
        self.with_session(client_id, now, end).is_some()
    }

    /// Ends those of a session's subscriptions that are not `wanted`, connected or not.
    pub fn keep_subscriptions(&self, client_id: &str, wanted: impl Fn(&str) -> bool, now: Time) {
        self.with_session(client_id, now, |turn| {
            let texts = turn.state.subscriptions.iter().map(|it| it.text.clone());
            for text in Vec::from_iter(texts.filter(|text| !wanted(text))) {
                if let Some(subscription) = turn.state.subscriptions.remove(&text) {
                    turn.cancel(*subscription);
                }
            }
        });
    }
}
