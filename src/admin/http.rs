//! The admin sockets, and HTTP on them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper::service::Service;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use super::contact::Contact;
use super::error::ApiError;
use super::guard::{self, Peer};
use super::state::Shared;
use super::{api, dashboard, prometheus};
use crate::config;
use crate::net::tls::{Acceptor, TlsError};

/// For each socket. More wait in the kernel, so that they take no descriptors from MQTT clients.
const MAX_CONNECTIONS: usize = 256;
/// For a handshake, and for a request to arrive, on a new connection or an idle one. Short,
/// because waiting takes one of the places and needs no token.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What the admin address shows to clients, if it speaks TLS.
#[derive(Clone)]
pub struct Certificate(Option<Acceptor>);

impl Certificate {
    pub fn load(settings: &config::Admin) -> Result<Self, TlsError> {
        settings.tls.as_ref().map(Acceptor::load).transpose().map(Self)
    }
}

pub struct Endpoints {
    pub address: SocketAddr,
    configured: TcpListener,
    /// Beside a socket with TLS: a plain one on loopback, so that commands work whichever name the
    /// certificate has, whoever issued it, and after it has expired.
    for_commands: Option<TcpListener>,
}

impl Endpoints {
    pub fn bind(settings: &config::Admin) -> io::Result<Self> {
        let listen = |address: SocketAddr| {
            let socket = TcpListener::bind(address).map_err(|error| {
                let cause = format!("cannot listen on {address} for admin.bind: {error}");
                io::Error::new(error.kind(), cause)
            })?;
            socket.set_nonblocking(true).map(|()| socket)
        };
        let configured = listen(settings.bind)?;
        let for_commands = settings.tls.as_ref().map(|_| listen((Ipv4Addr::LOCALHOST, 0).into()));
        Ok(Self {
            address: configured.local_addr()?,
            configured,
            for_commands: for_commands.transpose()?,
        })
    }

    /// Starts accepting, on the current runtime.
    pub fn serve(
        self,
        routes: Router,
        certificate: &Arc<Mutex<Certificate>>,
    ) -> io::Result<Contact> {
        let address = reachable(self.address);
        let (scheme, local_address) = match self.for_commands {
            Some(socket) => {
                let local_address = socket.local_addr()?;
                tokio::spawn(accept(socket.try_into()?, routes.clone(), || Certificate(None)));
                ("https", local_address)
            }
            None => ("http", address),
        };
        let certificate = certificate.clone();
        let current = move || certificate.lock().clone();
        tokio::spawn(accept(self.configured.try_into()?, routes, current));
        tracing::info!(address = %self.address, %scheme, "serving the API, metrics and dashboard");
        let (url, local_url) = (format!("{scheme}://{address}"), format!("http://{local_address}"));
        Ok(Contact::Listening { url, local_url })
    }
}

async fn health(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    verdict(shared.health.check().await)
}

async fn readiness(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    verdict(shared.health.check_ready().await)
}

/// Anyone may ask, so a cause is fixed words and never data.
pub fn verdict(outcome: Result<(), &'static str>) -> (StatusCode, String) {
    match outcome {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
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

/// The routes of the broker, while there is one.
#[derive(Clone, Default)]
pub struct BrokerRoutes(watch::Sender<Option<Router>>);

impl BrokerRoutes {
    pub fn set(&self, routes: Option<Router>) {
        self.0.send_replace(routes);
    }

    pub async fn wait(&self) -> Router {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(routes) = changes.borrow_and_update().clone() {
                return routes;
            }
            _ = changes.changed().await;
        }
    }

    /// Gives each request to the routes that are current, also on a connection from before.
    pub fn or(self, standby: Router) -> Router {
        Router::new().fallback(async move |request: Request| {
            let current = self.0.borrow().clone().unwrap_or(standby);
            ask(current, request).await
        })
    }
}

pub async fn ask(routes: Router, request: Request) -> Response {
    let Ok(response) = TowerToHyperService::new(routes).call(request).await;
    response
}

pub fn routes(shared: &Arc<Shared>) -> Router {
    let api = api::routes(shared).route_layer(from_fn_with_state(shared.clone(), guard::token));
    let metrics = Router::new()
        .route("/metrics", get(prometheus::scrape))
        .route_layer(from_fn_with_state(shared.clone(), guard::token_unless_local));
    let routes = Router::new()
        .nest("/api/v1", api)
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .merge(metrics)
        .with_state(shared.clone());
    complete(routes)
}

/// Adds what a broker and a standby answer alike.
pub fn complete(routes: Router) -> Router {
    routes
        .merge(dashboard::routes())
        .fallback(async || ApiError::not_found("there is nothing at this path"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")
        })
        .layer(map_response(guard::instruct_browsers))
}

async fn accept(
    socket: tokio::net::TcpListener,
    routes: Router,
    certificate: impl Fn() -> Certificate,
) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = socket.accept().await else {
            // Most likely out of descriptors, and trying again at once would spin.
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let routes = routes.clone().layer(Extension(Peer::Direct(peer.ip())));
        let certificate = certificate();
        tokio::spawn(async move {
            if let Err(error) = on_timer(stream, certificate, routes).await {
                tracing::debug!(%peer, %error, "an admin connection failed");
            }
            drop(place);
        });
    }
}

async fn on_timer(stream: TcpStream, certificate: Certificate, routes: Router) -> io::Result<()> {
    stream.set_nodelay(true)?;
    match certificate {
        Certificate(Some(tls)) => {
            let handshake = tls.accept(stream);
            converse(timeout(REQUEST_TIMEOUT, handshake).await??, routes).await
        }
        Certificate(None) => converse(stream, routes).await,
    }
}

pub async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
) -> io::Result<()> {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    connection.await.map_err(io::Error::other)
}
