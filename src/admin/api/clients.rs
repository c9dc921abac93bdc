//! Clients, connected or not.

use std::sync::Arc;

use axum::Json;
use axum::routing::{get, post};
use serde::Deserialize;

use super::paging::Paging;
use super::whose::Whose;
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Affected, Client, Connection, Page, Subscription, Timestamp, Traffic};
use crate::admin::state::Shared;
use crate::broker::{ClientReport, ConnectionReport, Counts, SubscriptionReport};
use crate::clock::Offset;

pub fn routes() -> Routes {
    Routes::new()
        .route("/clients", get(list))
        .route("/client", get(show).delete(forget))
        .route("/client/subscriptions", get(subscriptions))
        .route("/client/kick", post(kick))
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

impl Named {
    fn unknown(&self) -> ApiError {
        ApiError::not_found(format!("there is no client {}", self.id))
    }
}

#[derive(Deserialize)]
struct Wanted {
    state: Option<ClientState>,
    node: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ClientState {
    Connected,
    Offline,
}

async fn list(
    shared: State,
    Given(Wanted { state, node }): Given<Wanted>,
    Given(whose): Given<Whose>,
    Given(paging): Given<Paging>,
) -> Answer<Page<Client>> {
    let list = move |shared: &Shared, now| {
        let (broker, describer) = (&shared.broker, Describer::new(shared));
        let is_wanted = |it: ClientReport| {
            let user = it.user.as_deref().unwrap_or_default();
            state.is_none_or(|state| (state == ClientState::Connected) == it.connection.is_some())
                && whose.user.as_ref().is_none_or(|wanted| wanted == user)
                && whose.covers(it.address)
                && (node.is_none()
                    || it.connection.as_ref().and_then(|it| describer.node(it)) == node.as_deref())
        };
        let mut ids = broker.client_ids();
        if state.is_some() || node.is_some() || !whose.is_anyone() {
            ids.retain(|id| paging.finds(&**id) && broker.client(id, now).is_some_and(is_wanted));
        }
        let describe = |id: Arc<str>| broker.client(&id, now).map(|it| describer.client(it));
        Ok(Json(paging.select(ids, |id| id, describe)))
    };
    shared.look(list).await
}

async fn show(shared: State, Given(named): Given<Named>) -> Answer<Client> {
    let show = move |shared: &Shared, now| {
        let client = shared.broker.client(&named.id, now).ok_or_else(|| named.unknown())?;
        Ok(Json(Describer::new(shared).client(client)))
    };
    shared.look(show).await
}

async fn subscriptions(
    shared: State,
    Given(named): Given<Named>,
    Given(paging): Given<Paging>,
) -> Answer<Page<Subscription>> {
    let list = move |shared: &Shared, now| {
        let all = shared.broker.subscriptions(&named.id, usize::MAX, now);
        let all = all.ok_or_else(|| named.unknown())?;
        Ok(Json(paging.select(all, |it| &it.filter, |it| Some(it.into()))))
    };
    shared.look(list).await
}

async fn kick(shared: State, Given(named): Given<Named>) -> Answer<Affected> {
    let kick = move |shared: &Shared, now| {
        let was_connected = shared.broker.kick(&named.id, now).ok_or_else(|| named.unknown())?;
        tracing::info!(client = named.id, "an operator kicked a client");
        Ok(Json(Affected { count: was_connected.into() }))
    };
    shared.change(kick).await
}

async fn forget(shared: State, Given(named): Given<Named>) -> Answer<Affected> {
    let forget = move |shared: &Shared, now| {
        if !shared.broker.forget(&named.id, now) {
            return Err(named.unknown());
        }
        tracing::info!(client = named.id, "an operator ended a session");
        Ok(Json(Affected { count: 1 }))
    };
    shared.change(forget).await
}

/// Turns the broker's reports into the API's words.
struct Describer {
    offset: Offset,
    /// This node's name, in a cluster.
    own_node: Option<String>,
}

impl Describer {
    fn new(shared: &Shared) -> Self {
        let own_node = shared.broker.context.config().cluster.as_ref().map(|it| it.node.clone());
        Self { offset: shared.offset(), own_node }
    }

    fn node<'a>(&'a self, connection: &'a ConnectionReport) -> Option<&'a str> {
        connection.node.as_deref().or(self.own_node.as_deref())
    }

    fn client(&self, report: ClientReport) -> Client {
        Client {
            client_id: report.client_id.to_string(),
            user: report.user.as_deref().map(str::to_owned),
            connection: report.connection.map(|it| self.connection(&it)),
            offline_since: report.offline_since.map(|it| Timestamp::new(it, self.offset)),
            address: report.address.map(|it| it.to_string()),
            left_because: report.left_because.map(|it| it.name().into()),
            traffic: report.counts.into(),
            denials: report.counts.denials,
            throttled: report.is_throttled,
            session_expiry_seconds: Some(report.session_expiry_seconds)
                .filter(|&seconds| seconds != u32::MAX),
            has_will: report.has_will,
            subscriptions: report.subscriptions,
            backlog: report.backlog,
            backlog_bytes: report.backlog_bytes,
            in_flight: report.in_flight,
            own_in_flight: report.own_in_flight,
            overflowed: report.has_overflowed,
        }
    }

    fn connection(&self, report: &ConnectionReport) -> Connection {
        Connection {
            id: report.since.0,
            address: report.address.to_string(),
            node: self.node(report).map(str::to_owned),
            protocol: report.peer.version.name().into(),
            keep_alive_seconds: report.keep_alive_seconds,
            since: Timestamp::new(report.since, self.offset),
        }
    }
}

impl From<SubscriptionReport> for Subscription {
    fn from(SubscriptionReport { filter, options, id }: SubscriptionReport) -> Self {
        Self {
            filter,
            qos: options.qos as u8,
            no_local: options.no_local,
            retain_as_published: options.retain_as_published,
            identifier: (id != 0).then_some(id),
        }
    }
}

impl From<Counts> for Traffic<u64> {
    fn from(Counts { messages_in, messages_out, bytes_in, bytes_out, .. }: Counts) -> Self {
        Self { messages_in, messages_out, bytes_in, bytes_out }
    }
}
