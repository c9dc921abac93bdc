//! What a node of a cluster answers while it has no broker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde_json::json;
use tokio::time::timeout;

use super::contact::Token;
use super::error::ApiError;
use super::guard::{self, Peer};
use super::http::{complete, verdict};
use super::model::{Failure, Now, Timestamp};
use super::{Reloads, api, prometheus};
use crate::clock::WallTime;
use crate::nats::Driver;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// The part of the API's state that outlasts a broker.
pub struct Standby {
    pub token: Token,
    pub reloads: Arc<Reloads>,
    pub cluster: Option<Driver>,
    has_public_metrics: AtomicBool,
}

impl Standby {
    pub fn new(
        token: Token,
        reloads: Arc<Reloads>,
        cluster: Option<Driver>,
        has_public_metrics: bool,
    ) -> Self {
        Self { token, reloads, cluster, has_public_metrics: has_public_metrics.into() }
    }

    pub fn set_public_metrics(&self, is_public: bool) {
        self.has_public_metrics.store(is_public, Relaxed);
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let api = api::cluster::routes(self.cluster.clone())
            .merge(api::reload::routes(self.reloads.clone()))
            .route("/time", get(time))
            .route(
                "/whoami",
                get(async || Json(json!({ "name": null, "role": "admin", "routes": null }))),
            )
            .route_layer(from_fn_with_state(self.clone(), require_token))
            .fallback(send_on);
        let metrics = Router::new()
            .route("/metrics", get(scrape))
            .route_layer(from_fn_with_state(self.clone(), guard_metrics));
        let routes = Router::new()
            .nest("/api/v1", api)
            .route("/healthz", get(health))
            .route("/readyz", get(async || verdict(Err("this node stands by"))))
            .merge(metrics);
        complete(routes.with_state(self.clone()))
    }

    /// Only the node's own token. All others are in the log, which only a broker reads.
    fn admits(&self, request: &Request) -> bool {
        guard::bearer_token(request.headers()).is_some_and(|offered| self.token.matches(offered))
    }
}

async fn require_token(standby: State<Arc<Standby>>, request: Request, next: Next) -> Response {
    let cause = "a standby takes only the admin.token in its own data folder, as `Authorization: \
                 Bearer TOKEN`";
    match standby.admits(&request) {
        true => next.run(request).await,
        false => ApiError::new(StatusCode::UNAUTHORIZED, cause).into_response(),
    }
}

async fn guard_metrics(
    standby: State<Arc<Standby>>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    if standby.has_public_metrics.load(Relaxed) || guard::is_local(peer, request.headers()) {
        return next.run(request).await;
    }
    require_token(standby, request, next).await
}

async fn time() -> Json<Now> {
    Json(Now { time: Timestamp(WallTime::now().0 / 1000) })
}

async fn scrape(standby: State<Arc<Standby>>) -> Result<impl IntoResponse, ApiError> {
    prometheus::scrape_standby(standby.0)
}

/// Names the leader only to those who may know.
async fn send_on(standby: State<Arc<Standby>>, request: Request) -> (StatusCode, Json<Failure>) {
    let driver = standby.cluster.as_ref().filter(|_| standby.admits(&request));
    let cause = match driver.map(|driver| driver.report().borrow().status.leader.clone()) {
        Some(Some(leader)) => format!("this node stands by; node {} leads", leader.profile.node),
        Some(None) => "this node stands by, and no node leads; `divvy cluster` may say why".into(),
        None => "this node stands by".into(),
    };
    (StatusCode::SERVICE_UNAVAILABLE, Json(Failure { error: "standby".into(), cause }))
}

/// A node that cannot reach NATS is healthy: restarting it would not help.
async fn health(standby: State<Arc<Standby>>) -> (StatusCode, String) {
    let Some(driver) = &standby.cluster else { return verdict(Ok(())) };
    verdict(
        timeout(PROBE_TIMEOUT, driver.respond()).await.map_err(|_| "the cluster thread is stuck"),
    )
}
