//! `/api/v1`. Each kind of thing has a file with its routes.
//!
//! Names go in the query, not the path: topics and client ids may hold slashes or be `..`, which
//! browsers and proxies rewrite in a path even when it is escaped.

mod backup;
mod bans;
mod bridges;
mod clients;
pub mod cluster;
mod exchanges;
mod farewells;
mod group_list;
mod groups;
mod job_choice;
mod jobs;
mod messages;
mod paging;
mod publish;
mod quota;
pub mod reload;
mod retained;
mod retained_walk;
mod scheduled;
mod status;
mod stream;
pub mod tokens;
mod trace;
mod users;
mod whose;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::{Json, Router};
use serde::de::DeserializeOwned;

use super::error::ApiError;
use super::model::QUERY_HEADER;
use super::state::Shared;

type Routes = Router<Arc<Shared>>;
type State = axum::extract::State<Arc<Shared>>;
type Answer<T> = Result<Json<T>, ApiError>;

pub fn routes(shared: &Shared) -> Routes {
    status::routes()
        .merge(groups::routes())
        .merge(group_list::routes())
        .merge(jobs::routes())
        .merge(publish::routes())
        .merge(clients::routes())
        .merge(farewells::routes())
        .merge(trace::routes())
        .merge(quota::routes())
        .merge(retained::routes())
        .merge(scheduled::routes())
        .merge(exchanges::routes())
        .merge(users::routes())
        .merge(bans::routes())
        .merge(tokens::routes(shared.cluster.clone()))
        .merge(reload::routes(shared.reloads.clone(), false))
        .merge(cluster::routes(shared.cluster.clone()))
        .merge(backup::routes())
}

/// Some of the query's parameters. Unlike `Query`, it answers a mistake with JSON.
struct Given<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Given<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, ApiError> {
        if let Some(query) = request.headers.get(QUERY_HEADER) {
            let given = serde_urlencoded::from_bytes(query.as_bytes());
            return given.map(Self).map_err(|error| ApiError::invalid(error.to_string()));
        }
        let query = Query::try_from_uri(&request.uri);
        query.map(|Query(given)| Self(given)).map_err(|error| ApiError::invalid(error.body_text()))
    }
}
