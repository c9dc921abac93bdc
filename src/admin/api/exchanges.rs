//! Declared exchanges.

use axum::Json;
use axum::routing::{get, put};
use serde::Deserialize;

use super::paging::Paging;
use super::{Answer, Given, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::{Exchange, Page};
use crate::admin::state::Shared;
use crate::exchanges::DeclareError;
use crate::topic::{ExchangeType, escape_level, unescape_level};

pub fn routes() -> Routes {
    Routes::new().route("/exchanges", get(list)).route("/exchange", put(add).delete(remove))
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Typed {
    #[serde(rename = "type")]
    kind: ExchangeType,
}

fn describe(name: String, kind: ExchangeType) -> Exchange {
    Exchange { kind, name, durable: true }
}

async fn list(shared: State, Given(paging): Given<Paging>) -> Answer<Page<Exchange>> {
    let list = move |shared: &Shared, _| {
        let all = shared.broker.exchanges.all().into_iter();
        let all = all.map(|(level, kind)| describe(unescape_level(&level), kind)).collect();
        Ok(Json(paging.select(all, |exchange| &exchange.name, Some)))
    };
    shared.look(list).await
}

async fn add(
    shared: State,
    Given(Named { name }): Given<Named>,
    Given(Typed { kind }): Given<Typed>,
) -> Answer<Exchange> {
    let add = move |shared: &Shared, _| {
        let declared = shared.broker.exchanges.declare(&escape_level(&name), kind);
        declared.map_err(|error| match error {
            DeclareError::BadName => ApiError::invalid(error.to_string()),
            _ => ApiError::conflict(error.to_string()),
        })?;
        tracing::info!(exchange = ?name, %kind, "an operator added an exchange");
        Ok(Json(describe(name, kind)))
    };
    shared.change(add).await
}

async fn remove(shared: State, Given(Named { name }): Given<Named>) -> Answer<Exchange> {
    let remove = move |shared: &Shared, _| {
        let kind = shared.broker.exchanges.remove(&escape_level(&name));
        let kind =
            kind.ok_or_else(|| ApiError::not_found(format!("there is no exchange {name}")))?;
        tracing::info!(exchange = ?name, "an operator removed an exchange");
        Ok(Json(describe(name, kind)))
    };
    shared.change(remove).await
}
