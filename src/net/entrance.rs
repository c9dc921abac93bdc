//! From an accepted socket to a [`Connection`]: the PROXY header, TLS, then the WebSocket upgrade.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, UnixTime};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;

use super::batching::{Filling, ReadAhead};
use super::connection::Connection;
use super::tls::{self, ClientRoots, TlsError};
use super::{grace, proxy, websocket};
use crate::broker::Broker;
use crate::clock::Time;
use crate::config::Listener;
use crate::connection::{CertificateCheck, Client, Origin};
use crate::metrics::Counter;

/// The TLS settings of each listener, by index.
pub struct Certificates {
    servers: Vec<Option<Arc<ServerConfig>>>,
    client_roots: Vec<Option<Arc<ClientRoots>>>,
}

impl Certificates {
    pub fn load(listeners: &[Listener]) -> Result<Self, TlsError> {
        let load = |listener: &Listener| listener.tls.as_ref().map(tls::server_config).transpose();
        let load_roots = |listener: &Listener| {
            let file = listener.tls.as_ref().and_then(|tls| tls.client_ca.as_deref());
            file.map(|file| ClientRoots::load(file).map(Arc::new)).transpose()
        };
        Ok(Self {
            servers: listeners.iter().map(load).collect::<Result<_, _>>()?,
            client_roots: listeners.iter().map(load_roots).collect::<Result<_, _>>()?,
        })
    }
}

/// Turns accepted sockets into connection tasks. All listeners share one.
pub struct Entrance {
    broker: Arc<Broker>,
    certificates: Arc<ArcSwap<Certificates>>,
}

impl Entrance {
    pub fn new(broker: Arc<Broker>, certificates: Certificates) -> Arc<Self> {
        Arc::new(Self { broker, certificates: ArcSwap::from_pointee(certificates).into() })
    }

    /// For the handshakes from now on. Drops the clients whose authority is no longer trusted.
    pub fn set_certificates(&self, certificates: Certificates) {
        let earlier = self.certificates.swap(certificates.into());
        if earlier.client_roots != self.certificates.load().client_roots {
            self.broker.reconfigure_sessions(self.broker.now());
        }
    }

    /// Starts serving `stream` on `runtime`. Handshakes run in a task of their own, so that the
    /// long-lived connection task is not sized for their state.
    pub(super) fn admit(
        self: &Arc<Self>,
        runtime: &Handle,
        stream: TcpStream,
        address: SocketAddr,
        listener: usize,
    ) {
        let origin = Origin::new(canonical(address), listener);
        let settings = &self.broker.context.config().listeners[listener];
        if settings.tls.is_some() || settings.websocket || settings.proxy_protocol {
            let handshake = Handshake {
                entrance: self.clone(),
                settings: settings.clone(),
                origin,
                listener,
                accepted_at: self.broker.now(),
            };
            runtime.spawn(Box::pin(handshake.run(stream)));
        } else {
            let client = Client::new(self.broker.clone(), origin, self.broker.now());
            runtime.spawn(Connection::new(stream, client));
        }
    }
}

struct Handshake {
    entrance: Arc<Entrance>,
    settings: Listener,
    origin: Origin,
    listener: usize,
    accepted_at: Time,
}

impl Handshake {
    async fn run(mut self, stream: TcpStream) {
        let context = self.entrance.broker.context.clone();
        let timeout = context.config().limits.connect_timeout;
        let cause = match grace::timeout(timeout, self.negotiate(stream)).await {
            Some(Ok(())) => return,
            Some(Err(cause)) => cause,
            None => super::invalid("no handshake in limits.connect_timeout"),
        };
        let (address, scheme) = (self.origin.address, self.settings.scheme());
        if cause.kind() == io::ErrorKind::InvalidData {
            tracing::warn!(%address, %scheme, %cause, "refused a connection");
            context.metrics.add(Counter::RefusedHandshake, 1);
        } else {
            // Most often a load balancer's health check.
            tracing::debug!(%address, %scheme, %cause, "hung up during the handshake");
        }
    }

    async fn negotiate(&mut self, mut stream: TcpStream) -> io::Result<()> {
        if self.settings.proxy_protocol
            && let Some(source) = proxy::read_header(&mut stream).await?
        {
            self.origin.address = canonical(source);
        }
        let certificates = self.entrance.certificates.load_full();
        match certificates.servers[self.listener].clone() {
            Some(tls) => {
                let stream = TlsAcceptor::from(tls).accept(ReadAhead::new(stream)).await?;
                let (_, peer) = stream.get_ref();
                self.origin.certificate_user = tls::peer_common_name(peer);
                self.origin.certificate_check =
                    peer.peer_certificates().map(|chain| self.check_for(chain, &certificates));
                self.upgrade(stream).await?;
            }
            None if self.settings.websocket => self.upgrade(ReadAhead::new(stream)).await?,
            None => self.serve(stream),
        }
        Ok(())
    }

    /// Returns a check of whether `chain` is still trusted after a reload. It uses the time of the
    /// handshake, so only a change of roots can fail it, and not expiry.
    fn check_for(
        &self,
        chain: &[CertificateDer<'static>],
        used: &Certificates,
    ) -> CertificateCheck {
        let (current, listener) = (self.entrance.certificates.clone(), self.listener);
        let (chain, passed, at) =
            (chain.to_vec(), used.client_roots[listener].clone(), UnixTime::now());
        Arc::new(move || {
            let roots = &current.load().client_roots[listener];
            *roots == passed || roots.as_ref().is_some_and(|roots| roots.accept(&chain, at))
        })
    }

    async fn upgrade(&self, stream: impl Transport) -> io::Result<()> {
        if self.settings.websocket {
            let context = self.entrance.broker.context.clone();
            let stream = websocket::accept(stream, &self.settings, context).await?;
            self.serve(Filling::new(stream, self.origin.address));
        } else {
            self.serve(Filling::new(stream, self.origin.address));
        }
        Ok(())
    }

    /// The handshakes and CONNECT share one `connect_timeout`.
    fn serve(&self, stream: impl Transport) {
        let broker = self.entrance.broker.clone();
        let client = Client::new(broker, self.origin.clone(), self.accepted_at);
        tokio::spawn(Connection::new(stream, client));
    }
}

trait Transport: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Transport for S {}

/// A listener on `[::]` sees an IPv4 client as `::ffff:a.b.c.d`.
fn canonical(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}
