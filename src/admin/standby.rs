//! What a node of a cluster answers while it has no broker, and what it leaves to the leader.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Json, Router};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::contact::Token;
use super::error::ApiError;
use super::guard::{self, Caller, Peer};
use super::http::{BrokerRoutes, ask, complete, verdict};
use super::model::{Now, Timestamp};
use super::relay::{self, Claim};
use super::{LeaderAccess, Reloads, api, prometheus};
use crate::broker::{AdminToken, FollowedTokens};
use crate::clock::WallTime;
use crate::nats::Driver;

const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// For an answer that this node could give itself. The dashboard takes 1.5 s for trouble.
const BRIEF_PATIENCE: Duration = Duration::from_secs(1);

/// The part of the API's state that outlasts a broker.
pub struct Standby {
    pub token: Token,
    pub reloads: Arc<Reloads>,
    pub cluster: Option<Driver>,
    pub broker: BrokerRoutes,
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
            broker: BrokerRoutes::default(),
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
        let own = api::cluster::routes(self.cluster.clone())
            .merge(api::reload::routes(self.reloads.clone(), true))
            .route_layer(from_fn_with_state(self.clone(), require_token));
        let basics = Router::new()
            .route("/time", get(time))
            .route("/whoami", get(api::tokens::powers).with_state(self.cluster.clone()))
            .route_layer(from_fn_with_state(self.clone(), require_token));
        let metrics = Router::new()
            .route("/metrics", get(scrape))
            .route_layer(from_fn_with_state(self.clone(), guard_metrics));
        let routes = Router::new()
            .nest("/api/v1", basics)
            .route_layer(from_fn_with_state(self.clone(), prefer_leader))
            .nest("/api/v1", own)
            .route("/api/v1/{*path}", any(pass_on))
            .route("/healthz", get(health))
            .route("/readyz", get(readiness))
            .merge(metrics);
        complete(routes.with_state(self.clone()))
    }

    async fn identify(&self, peer: &Peer, headers: &HeaderMap) -> Result<Caller, ApiError> {
        match peer.other_token(&self.token, headers)? {
            Some(offered) => Caller::known_as(self.find_stored(offered.into()).await?),
            None => Ok(Caller(None)),
        }
    }

    /// Any other token than this node's is for the leader to judge.
    fn claim(&self, peer: &Peer, headers: &HeaderMap) -> Result<Claim, ApiError> {
        let is_administrator = peer.other_token(&self.token, headers)?.is_none();
        Ok(Claim { address: peer.address(), is_administrator })
    }

    /// Tells of the cluster only those who may know.
    async fn refuse(&self, peer: &Peer, headers: &HeaderMap, cause: String) -> ApiError {
        match self.identify(peer, headers).await.is_ok_and(|it| it.may("GET", "/cluster")) {
            true => ApiError::standby(cause),
            false => ApiError::standby("this node stands by"),
        }
    }

    fn who_leads(&self) -> String {
        let leader =
            self.cluster.as_ref().and_then(|it| it.report().borrow().status.leader.clone());
        match leader {
            Some(leader) => format!("this node stands by; node {} leads", leader.profile.node),
            None => "this node stands by, and no node leads; `divvy cluster` may say why".into(),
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
    peer: Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let caller = standby.identify(&peer, request.headers()).await?;
    guard::admit(caller, request, next).await
}

async fn guard_metrics(
    standby: State<Arc<Standby>>,
    peer: Extension<Peer>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if standby.has_public_metrics.load(Relaxed) || guard::is_local(&peer, request.headers()) {
        return Ok(next.run(request).await);
    }
    require_token(standby, peer, request, next).await
}

async fn time() -> Json<Now> {
    Json(Now { time: Timestamp(WallTime::now().0 / 1000) })
}

async fn scrape(standby: State<Arc<Standby>>) -> Result<impl IntoResponse, ApiError> {
    prometheus::scrape_standby(standby.0)
}

async fn pass_on(
    standby: State<Arc<Standby>>,
    peer: Extension<Peer>,
    request: Request,
) -> Result<Response, ApiError> {
    let (head, body) = request.into_parts();
    let Some(leader) = standby.leader.get() else {
        return Err(standby.refuse(&peer, &head.headers, standby.who_leads()).await);
    };
    let claim = standby.claim(&peer, &head.headers)?;
    tokio::select! {
        biased;
        // The leader that is being waited for may be this node.
        routes = standby.broker.wait() => Ok(ask(routes, Request::from_parts(head, body)).await),
        opened = leader.open() => match opened {
            Ok(stream) => relay::send(Request::from_parts(head, body), claim, stream).await,
            Err(error) => {
                let cause = format!("this node stands by, and does not reach a leader: {error}");
                Err(standby.refuse(&peer, &head.headers, cause).await)
            }
        }
    }
}

/// For what the dashboard needs before it can show anything, even that no node leads.
async fn prefer_leader(
    standby: State<Arc<Standby>>,
    peer: Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    let from_leader = async {
        let leader = standby.leader.get().filter(|leader| leader.is_ready())?;
        let (claim, stream) =
            (standby.claim(&peer, &head.headers).ok()?, leader.open().await.ok()?);
        let answer = relay::send(Request::from_parts(head.clone(), Body::empty()), claim, stream);
        answer.await.ok().filter(|answer| !answer.status().is_server_error())
    };
    match timeout(BRIEF_PATIENCE, from_leader).await {
        Ok(Some(answer)) => answer,
        _ => next.run(Request::from_parts(head, body)).await,
    }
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
