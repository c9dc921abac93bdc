//! The leader's end.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use tokio::io::{copy, sink};
use tokio::runtime;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{CLAIM_HEADER, NodeStream};
use crate::admin::error::ApiError;
use crate::admin::guard::Peer;
use crate::admin::http::{self, BrokerRoutes};

/// For all standbys together. Each passes on as many as it has connections.
pub(super) const MAX_STREAMS: usize = 1024;
/// A new leader may take streams a moment before it has its routes.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_secs(3);

/// Where the requests arrive that standbys pass on.
pub struct NodeEndpoint {
    broker: BrokerRoutes,
    places: Arc<Semaphore>,
    runtime: runtime::Handle,
}

impl NodeEndpoint {
    pub fn new(broker: BrokerRoutes, runtime: runtime::Handle) -> Self {
        Self { broker, places: Arc::new(Semaphore::new(MAX_STREAMS)), runtime }
    }

    pub fn serve(&self, node: &str, mut stream: Box<dyn NodeStream>) {
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            return tracing::warn!(node, "dropped a request: other nodes have too many under way");
        };
        let (node, broker) = (Arc::<str>::from(node), self.broker.clone());
        self.runtime.spawn(async move {
            let from = node.clone();
            let routes = Router::new().fallback(async move |it| answer(it, from, &broker).await);
            if let Err(error) = http::converse(&mut stream, routes).await {
                tracing::debug!(%node, %error, "an admin stream failed");
            }
            // A standby that is still sending a refused body would fail before it read the refusal.
            _ = timeout(LINGER, copy(&mut stream, &mut sink())).await;
            drop(place);
        });
    }
}

async fn answer(
    mut request: Request,
    node: Arc<str>,
    broker: &BrokerRoutes,
) -> Result<Response, ApiError> {
    let claim = request.headers().get(CLAIM_HEADER);
    let claim = claim.and_then(|claim| serde_json::from_slice(claim.as_bytes()).ok());
    let cause = "the leader cannot read what this node passes on; give them the same version";
    let claim = claim.ok_or_else(|| ApiError::new(StatusCode::BAD_GATEWAY, cause))?;
    request.extensions_mut().insert(Peer::Relayed { node, claim });
    let routes = timeout(ATTACH_TIMEOUT, broker.wait()).await;
    let cause = "the lead is moving, and nothing was done; try again";
    Ok(http::ask(routes.map_err(|_| ApiError::standby(cause))?, request).await)
}
