//! The admin sockets, and HTTP on them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::get;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

use super::contact::Contact;
use super::error::ApiError;
use super::guard::{self, Peer};
use super::state::Shared;
use super::{api, dashboard, prometheus};
use crate::config;

/// For each socket. More wait in the kernel, so that they take no descriptors from MQTT clients.
const MAX_CONNECTIONS: usize = 256;
/// For a request to arrive, on a new connection or an idle one.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub enum Endpoints {
    Open { socket: TcpListener, address: SocketAddr },
    Off { cause: String },
}

impl Endpoints {
    pub fn bind(settings: &config::Admin) -> io::Result<Self> {
        match TcpListener::bind(settings.bind) {
            Ok(socket) => Ok(Self::Open { address: socket.local_addr()?, socket }),
            Err(error) => {
                let cause = format!("cannot listen on {} for admin.bind: {error}", settings.bind);
                if !settings.optional {
                    return Err(io::Error::new(error.kind(), cause));
                }
                tracing::warn!("{cause}; going on without the API, metrics and dashboard");
                Ok(Self::Off { cause })
            }
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Open { address, .. } => Some(*address),
            Self::Off { .. } => None,
        }
    }

    pub fn contact(&self) -> Contact {
        match self {
            Self::Open { address, .. } => {
                let url = format!("http://{}", reachable(*address));
                Contact::Listening { local_url: url.clone(), url }
            }
            Self::Off { cause } => Contact::Off { cause: cause.clone() },
        }
    }

    /// Starts accepting, on the current runtime.
    pub fn serve(self, shared: &Arc<Shared>) -> io::Result<()> {
        let Self::Open { socket, address } = self else { return Ok(()) };
        socket.set_nonblocking(true)?;
        tokio::spawn(accept(socket.try_into()?, routes(shared)));
        tracing::info!(%address, "serving the API, metrics and dashboard");
        Ok(())
    }
}

/// How this machine reaches a socket that may be bound to every address.
fn reachable(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

fn routes(shared: &Arc<Shared>) -> Router {
    let api = api::routes().route_layer(from_fn_with_state(shared.clone(), guard::token));
    let monitoring = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(prometheus::scrape))
        .route_layer(from_fn_with_state(shared.clone(), guard::token_unless_local));
    Router::new()
        .nest("/api/v1", api)
        .merge(monitoring)
        .merge(dashboard::routes())
        .fallback(async || ApiError::not_found("there is nothing at this path"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")
        })
        .layer(map_response(guard::instruct_browsers))
        .with_state(shared.clone())
}

async fn accept(socket: tokio::net::TcpListener, routes: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = socket.accept().await else {
            // Most likely out of descriptors, and trying again at once would spin.
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let routes = routes.clone().layer(Extension(Peer(peer.ip())));
        tokio::spawn(async move {
            _ = stream.set_nodelay(true);
            converse(stream, routes).await;
            drop(place);
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    if let Err(error) = connection.await {
        tracing::debug!(%error, "an admin connection failed");
    }
}
