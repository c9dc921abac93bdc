//! The last departures and refusals.

use axum::Json;
use axum::routing::get;
use serde::Deserialize;

use super::paging::Paging;
use super::whose::Whose;
use super::{Answer, Given, Routes, State};
use crate::admin::model::{Farewell, Page, Timestamp};
use crate::admin::state::Shared;
use crate::broker::{self, Broker, Farewells};
use crate::clock::Offset;

pub fn routes() -> Routes {
    let of = |kept| get(move |shared, id, whose, paging| list(kept, shared, id, whose, paging));
    Routes::new()
        .route("/departures", of(Broker::departures as Kept))
        .route("/refusals", of(Broker::refusals as Kept))
}

type Kept = fn(&Broker) -> &Farewells;

#[derive(Deserialize)]
struct OfClient {
    id: Option<String>,
}

async fn list(
    kept: Kept,
    shared: State,
    Given(OfClient { id }): Given<OfClient>,
    Given(whose): Given<Whose>,
    Given(paging): Given<Paging>,
) -> Answer<Page<Farewell>> {
    let list = move |shared: &Shared, _| {
        let is_wanted = |it: &broker::Farewell| {
            id.as_ref().is_none_or(|id| it.is_of_client(id))
                && whose.user.as_ref().is_none_or(|user| it.is_of_user(user))
                && whose.covers(Some(it.address))
                && paging.finds(it.client_id.as_deref().unwrap_or_default())
        };
        let wanted = kept(&shared.broker).all().into_iter().filter(|(_, it)| is_wanted(it));
        // These names sort the newest first.
        let named = wanted.map(|(number, it)| (format!("{:016x}", !number), it)).collect();
        let (paging, offset) = (paging.without_search(), shared.offset());
        Ok(Json(paging.select(named, |(name, _)| name, |(_, it)| Some(describe(&it, offset)))))
    };
    shared.look(list).await
}

fn describe(it: &broker::Farewell, offset: Offset) -> Farewell {
    Farewell {
        time: Timestamp::new(it.time, offset),
        client_id: it.client_id.as_deref().map(String::from),
        user: it.user.as_deref().map(String::from),
        address: it.address.to_string(),
        cause: it.cause.name().into(),
        detail: it.detail.as_deref().map(String::from),
        count: it.count,
        connected_at: it.connection.map(|(since, _)| Timestamp::new(since, offset)),
        traffic: it.connection.map(|(_, counts)| counts.into()),
        denials: it.connection.map_or(0, |(_, counts)| counts.denials),
    }
}
