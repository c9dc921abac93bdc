//! From an accepted socket to a [`Connection`]: the PROXY header, TLS, then the WebSocket upgrade.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;

use super::batching::{Filling, ReadAhead};
use super::connection::Connection;
use super::socket::Socket;
use super::tls::{Acceptor, PeerCertificate, Roots, TlsError, Trust};
use super::{grace, proxy, websocket};
use crate::broker::{Broker, Farewell};
use crate::bucket::Bucket;
use crate::clock::Time;
use crate::config::Listener;
use crate::connection::{CertificateCheck, Client, Origin};
use crate::events::Cause;
use crate::metrics::Counter;

/// The TLS settings of each listener, by index.
#[derive(Clone)]
pub struct Certificates(Vec<Option<Acceptor>>);

impl Certificates {
    pub fn load(listeners: &[Listener]) -> Result<Self, TlsError> {
        let load = |listener: &Listener| listener.tls.as_ref().map(Acceptor::load).transpose();
        listeners.iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn acceptor(&self, listener: usize) -> Option<&Acceptor> {
        self.0.get(listener)?.as_ref()
    }

    fn client_roots(&self, listener: usize) -> Option<&Arc<Roots>> {
        self.acceptor(listener)?.client_roots()
    }

    fn trust(&self, listener: usize) -> Option<Trust> {
        self.client_roots(listener).map(|roots| roots.trust())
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

    /// For the handshakes from now on. Drops the clients whose certificate is no longer trusted.
    pub fn set_certificates(&self, certificates: Certificates) {
        let earlier = self.certificates.swap(certificates.into());
        let current = self.certificates.load();
        if (0..current.0.len()).any(|it| earlier.trust(it) != current.trust(it)) {
            self.broker.reconfigure_sessions(self.broker.now());
        }
    }

    /// Waits until the listener may take another connection. The others wait in the kernel's queue.
    pub(super) async fn keep_to_rate(&self, listener: usize, bucket: &mut Bucket) {
        let rate = || self.broker.context.config().listeners[listener].max_connection_rate;
        let mut has_waited = false;
        while let Some(rate) = rate() {
            if bucket.refill(rate, self.broker.now()) > 0 {
                bucket.take(1);
                break;
            }
            has_waited = true;
            tokio::time::sleep(bucket.wait(rate)).await;
        }
        self.broker.context.metrics.add(Counter::ConnectionsDelayed, has_waited.into());
    }

    /// Starts serving `stream` on `runtime`. Handshakes run in a task of their own, so that the
    /// long-lived connection task is not sized for their state.
    pub(super) fn admit(
        self: &Arc<Self>,
        runtime: &Handle,
        stream: Socket,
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
    async fn run(mut self, stream: Socket) {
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
            let (broker, why) = (&self.entrance.broker, (Cause::Handshake, &*cause.to_string()));
            broker.refusals().add(Farewell::refusal((None, None), address, why, broker.now()));
        } else {
            // Most often a load balancer's health check.
            tracing::debug!(%address, %scheme, %cause, "hung up during the handshake");
        }
    }

    async fn negotiate(&mut self, mut stream: Socket) -> io::Result<()> {
        if self.settings.proxy_protocol
            && let Some(source) = proxy::read_header(&mut stream).await?
        {
            self.origin.address = canonical(source);
        }
        let certificates = self.entrance.certificates.load_full();
        match &certificates.0[self.listener] {
            Some(tls) => {
                let stream = tls.accept(stream).await?;
                if let Some(certificate) = stream.peer_certificate()? {
                    self.origin.certificate_user = certificate.common_name();
                    self.origin.certificate_check = Some(self.check_for(certificate, tls));
                }
                self.upgrade(stream).await?;
            }
            None if self.settings.websocket => self.upgrade(ReadAhead::new(stream)).await?,
            None => self.serve(stream),
        }
        Ok(())
    }

    /// Returns a check of whether `certificate` is still trusted after a reload.
    fn check_for(&self, certificate: PeerCertificate, used: &Acceptor) -> CertificateCheck {
        let (current, listener) = (self.entrance.certificates.clone(), self.listener);
        let passed = used.client_roots().map(|roots| roots.trust());
        Arc::new(move || {
            let current = current.load();
            let roots = current.client_roots(listener).zip(passed);
            roots.is_some_and(|(roots, passed)| roots.still_trust(&certificate, passed))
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
