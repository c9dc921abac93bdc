//! Tokens with less power than `admin.token`.

use axum::routing::{get, put};
use axum::{Extension, Json, extract};
use serde::Deserialize;

use super::paging::Paging;
use super::{Answer, Given, Routes, State};
use crate::admin::access_model::{NewToken, Powers, Role, Token};
use crate::admin::contact::{TOKEN_BYTES, random_secret};
use crate::admin::error::ApiError;
use crate::admin::guard::{Caller, Peer};
use crate::admin::model::{Page, Timestamp};
use crate::admin::roles;
use crate::admin::state::Shared;
use crate::broker::AdminToken;
use crate::nats::Driver;

pub fn routes(cluster: Option<Driver>) -> Routes {
    Routes::new()
        .route("/whoami", get(powers).with_state(cluster))
        .route("/tokens", get(list))
        .route("/token", put(add).delete(remove))
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Wanted {
    name: String,
    role: Role,
}

fn describe(AdminToken { name, role, added_at, .. }: AdminToken, shared: &Shared) -> Token {
    Token { name: name.to_string(), role, added_at: Timestamp::new(added_at, shared.offset()) }
}

pub async fn powers(
    cluster: extract::State<Option<Driver>>,
    Extension(peer): Extension<Peer>,
    Extension(Caller(token)): Extension<Caller>,
) -> Json<Powers> {
    Json(Powers {
        node: match peer {
            Peer::Direct(_) => cluster.as_ref().map(|it| it.report().borrow().own.node.clone()),
            Peer::Relayed { node, .. } => Some(node.to_string()),
        },
        name: token.as_ref().map(|token| token.name.to_string()),
        role: token.as_ref().map_or("admin", |token| token.role.name()),
        routes: token.map(|token| roles::routes_of(token.role).collect()),
    })
}

async fn list(shared: State, Given(paging): Given<Paging>) -> Json<Page<Token>> {
    let all = shared.broker.admin_tokens.all();
    Json(paging.select(all, |token| &token.name, |token| Some(describe(token, &shared))))
}

async fn add(shared: State, Given(Wanted { name, role }): Given<Wanted>) -> Answer<NewToken> {
    let add = move |shared: &Shared, now| {
        let token = random_secret::<TOKEN_BYTES>().map_err(|error| ApiError::internal(&error))?;
        let about = describe(shared.broker.admin_tokens.add(&name, role, &token, now)?, shared);
        tracing::info!(?name, role = role.name(), "an operator added a token");
        Ok(Json(NewToken { about, token }))
    };
    shared.change(add).await
}

async fn remove(shared: State, Given(Named { name }): Given<Named>) -> Answer<Token> {
    let remove = move |shared: &Shared, _| {
        let token = shared.broker.admin_tokens.remove(&name);
        let token =
            token.ok_or_else(|| ApiError::not_found(format!("there is no token {name}")))?;
        tracing::info!(?name, "an operator removed a token");
        Ok(Json(describe(token, shared)))
    };
    shared.change(remove).await
}
