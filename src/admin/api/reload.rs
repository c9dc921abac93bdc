//! Reloading the configuration.

use axum::Json;
use axum::routing::post;

use super::{Answer, Routes, State};
use crate::admin::error::ApiError;
use crate::admin::model::Reloaded;
use crate::admin::state::in_time;

pub fn routes() -> Routes {
    Routes::new().route("/reload", post(reload))
}

async fn reload(shared: State) -> Answer<Reloaded> {
    match in_time("the reload has not finished yet", shared.reloads.request()).await? {
        Some(Ok(keys)) => {
            Ok(Json(Reloaded { needs_restart: keys.into_iter().map(Into::into).collect() }))
        }
        Some(Err(cause)) => {
            // Any further line only quotes the file.
            let cause = cause.lines().next().unwrap_or_default();
            Err(ApiError::conflict(format!("the old settings stay in force: {cause}")))
        }
        None => Err(ApiError::conflict(
            "the broker takes no reload now: it is starting, stopping or part of another program",
        )),
    }
}
