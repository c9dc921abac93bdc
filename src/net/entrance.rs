//! From an accepted socket to a [`Connection`]: the PROXY header, TLS, then the WebSocket upgrade.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_rustls::TlsAcceptor;

use super::batching::{Filling, ReadAhead};
use super::connection::Connection;
use super::tls::{self, TlsError};
use super::{proxy, websocket};
use crate::clock::Time;
use crate::config::Listener;
use crate::metrics::Counter;
use crate::session::{Broker, Client, Origin};

/// The TLS settings of each listener, by index.
pub struct Certificates(Vec<Option<Arc<ServerConfig>>>);

impl Certificates {
    pub fn load(listeners: &[Listener]) -> Result<Self, TlsError> {
        let load = |listener: &Listener| listener.tls.as_ref().map(tls::server_config).transpose();
        listeners.iter().map(load).collect::<Result<_, _>>().map(Self)
    }
}

pub struct Entrance {
    broker: Arc<Broker>,
    certificates: ArcSwap<Certificates>,
}

impl Entrance {
    pub fn new(broker: Arc<Broker>, certificates: Certificates) -> Arc<Self> {
        Arc::new(Self { broker, certificates: ArcSwap::from_pointee(certificates) })
    }

    /// For the handshakes from now on.
    pub fn set_certificates(&self, certificates: Certificates) {
        self.certificates.store(certificates.into());
    }

    /// Handshakes get a task of their own, so that a connection's task keeps no room for them.
    pub(super) fn admit(
        self: &Arc<Self>,
        runtime: &Handle,
        stream: TcpStream,
        address: SocketAddr,
        listener: usize,
    ) {
        let origin = Origin { address: canonical(address), listener, certificate_user: None };
        let settings = &self.broker.context.config().listeners[listener];
        if settings.tls.is_some() || settings.websocket || settings.proxy_protocol {
            let handshake = Handshake {
                entrance: self.clone(),
                settings: settings.clone(),
                origin,
                accepted_at: Time::now(),
            };
            runtime.spawn(Box::pin(handshake.run(stream)));
        } else {
            let client = Client::new(self.broker.clone(), origin, Time::now());
            runtime.spawn(Connection::new(stream, client));
        }
    }
}

struct Handshake {
    entrance: Arc<Entrance>,
    settings: Listener,
    origin: Origin,
    accepted_at: Time,
}

impl Handshake {
    async fn run(mut self, stream: TcpStream) {
        let context = self.entrance.broker.context.clone();
        let patience = context.config().limits.connect_timeout;
        let cause = match tokio::time::timeout(patience, self.negotiate(stream)).await {
            Ok(Ok(())) => return,
            Ok(Err(cause)) => cause,
            Err(_) => super::invalid("no handshake in limits.connect_timeout"),
        };
        let (address, scheme) = (self.origin.address, self.settings.scheme());
        if cause.kind() == io::ErrorKind::InvalidData {
            tracing::warn!(%address, %scheme, %cause, "refused a connection");
            context.metrics.add(Counter::ConnectionsRefused, 1);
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
        let tls = self.entrance.certificates.load().0[self.origin.listener].clone();
        match tls {
            Some(tls) => {
                let stream = TlsAcceptor::from(tls).accept(ReadAhead::new(stream)).await?;
                self.origin.certificate_user = tls::peer_common_name(stream.get_ref().1);
                self.upgrade(stream).await?;
            }
            None if self.settings.websocket => self.upgrade(ReadAhead::new(stream)).await?,
            None => self.serve(stream),
        }
        Ok(())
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
