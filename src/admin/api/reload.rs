//! Reloading the configuration.

use std::sync::Arc;

use axum::routing::post;
use axum::{Json, Router};

use super::Answer;
use crate::admin::Reloads;
use crate::admin::error::ApiError;
use crate::admin::model::Reloaded;
use crate::admin::state::in_time;

pub fn routes<S>(reloads: Arc<Reloads>, standby: bool) -> Router<S> {
    Router::new()
        .route("/reload", post(async move || reload(&reloads, standby).await))
        .with_state(())
}

async fn reload(reloads: &Reloads, standby: bool) -> Answer<Reloaded> {
    match in_time("the reload has not finished yet", reloads.request()).await? {
        Some(Ok(keys)) => Ok(Json(Reloaded {
            needs_restart: keys.into_iter().map(Into::into).collect(),
            standby,
        })),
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
