//! What a node of a cluster answers while it has no broker.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::contact::Token;
use super::error::ApiError;
use super::guard::{self, Caller, Peer};
use super::http::{complete, verdict};
use super::model::{Failure, Now, Timestamp};
use super::{LeaderAccess, Reloads, api, prometheus};
use crate::broker::{AdminToken, FollowedTokens};
use crate::clock::WallTime;
use crate::nats::Driver;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// The part of the API's state that outlasts a broker.
pub struct Standby {
    pub token: Token,
    pub reloads: Arc<Reloads>,
    pub cluster: Option<Driver>,
    leader: OnceLock<Arc<dyn LeaderAccess>>,
    has_public_metrics: AtomicBool,
    stored_tokens: Arc<Mutex<FollowedTokens>>,
}

impl Standby {
    pub fn new(
        token: Token,
        reloads: Arc<Reloads>,
        cluster: Option<Driver>,
        has_public_metrics: bool,
    ) -> Self {
        Self {
            token,
            reloads,
            cluster,
            leader: OnceLock::new(),
            has_public_metrics: has_public_metrics.into(),
            stored_tokens: Arc::default(),
        }
    }

    pub fn reach_leader_by(&self, way: Arc<dyn LeaderAccess>) {
        _ = self.leader.set(way);
    }

    pub fn set_public_metrics(&self, is_public: bool) {
        self.has_public_metrics.store(is_public, Relaxed);
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let api = api::cluster::routes(self.cluster.clone())
            .merge(api::reload::routes(self.reloads.clone()))
            .route("/time", get(time))
            .route("/whoami", get(api::tokens::powers))
            .route_layer(from_fn_with_state(self.clone(), require_token))
            .fallback(send_on);
        let metrics = Router::new()
            .route("/metrics", get(scrape))
            .route_layer(from_fn_with_state(self.clone(), guard_metrics));
        let routes = Router::new()
            .nest("/api/v1", api)
            .route("/healthz", get(health))
            .route("/readyz", get(readiness))
            .merge(metrics);
        complete(routes.with_state(self.clone()))
    }

    async fn identify(&self, headers: &HeaderMap) -> Result<Caller, ApiError> {
        match guard::other_token(&self.token, headers)? {
            Some(offered) => Caller::known_as(self.find_stored(offered.into()).await?),
            None => Ok(Caller(None)),
        }
    }

    /// A token that cannot be checked is not called wrong, or a dashboard would forget it.
    async fn find_stored(&self, offered: String) -> Result<Option<AdminToken>, ApiError> {
        let Some(driver) = &self.cluster else { return Ok(None) };
        let find = async {
            let mut tokens = self.stored_tokens.clone().lock_owned().await;
            let store = driver.store().await?;
            spawn_blocking(move || tokens.find(&store, &offered)).await.ok()?.ok()
        };
        let cause = "this node has no copy of the log now, so it knows only its own admin.token";
        let found = timeout(PROBE_TIMEOUT, find).await.ok().flatten();
        found.ok_or_else(|| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, cause))
    }
}

async fn require_token(
    standby: State<Arc<Standby>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let caller = standby.identify(request.headers()).await?;
    guard::admit(caller, request, next).await
}

async fn guard_metrics(
    standby: State<Arc<Standby>>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if standby.has_public_metrics.load(Relaxed) || guard::is_local(peer, request.headers()) {
        return Ok(next.run(request).await);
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
async fn send_on(standby: State<Arc<Standby>>, headers: HeaderMap) -> (StatusCode, Json<Failure>) {
    let may_know = standby.identify(&headers).await.is_ok_and(|it| it.may("GET", "/cluster"));
    let driver = standby.cluster.as_ref().filter(|_| may_know);
    let cause = match driver.map(|driver| driver.report().borrow().status.leader.clone()) {
        Some(Some(leader)) => format!("this node stands by; node {} leads", leader.profile.node),
        Some(None) => "this node stands by, and no node leads; `divvy cluster` may say why".into(),
        None => "this node stands by".into(),
    };
    (StatusCode::SERVICE_UNAVAILABLE, Json(Failure { error: "standby".into(), cause }))
}

async fn readiness(standby: State<Arc<Standby>>) -> (StatusCode, String) {
    verdict(match standby.leader.get() {
        Some(leader) if leader.is_ready() => Ok(()),
        Some(_) => Err("this node stands by, and does not reach a leader"),
        None => Err("this node stands by"),
    })
}

/// A node that cannot reach NATS is healthy: restarting it would not help.
async fn health(standby: State<Arc<Standby>>) -> (StatusCode, String) {
    let Some(driver) = &standby.cluster else { return verdict(Ok(())) };
    verdict(
        timeout(PROBE_TIMEOUT, driver.respond()).await.map_err(|_| "the cluster thread is stuck"),
    )
}
