//! From an accepted socket to a stream of MQTT: the PROXY header, TLS, then the WebSocket upgrade.

use std::future::{pending, poll_fn};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::batching::{Filling, ReadAhead};
use super::certificates::{CurrentCertificates, Verified};
use super::host::Host;
use super::socket::Socket;
use super::transport::{SCRATCH, Transport};
use super::{grace, proxy, turnstile, websocket};
use crate::bucket::Bucket;
use crate::clock::Time;
use crate::config::Listener;
use crate::protocol::Frame;

/// Where the listeners' clients go: to this node's broker, or on to the leader.
pub(crate) trait Destination: Send + Sync + 'static {
    fn host(&self) -> &Arc<dyn Host>;

    fn certificates(&self) -> &CurrentCertificates;

    /// Gives the client a task on `runtime`.
    fn serve(&self, runtime: &Handle, stream: impl Transport, arrival: Arrival);

    /// A client's handshake has failed.
    fn note_refusal(&self, address: SocketAddr, cause: &str);

    /// A client has waited for its listener's `max_connection_rate`.
    fn note_delay(&self) {}

    /// Resolves once new clients should wait in the kernel's queue, until [`Destination::opened`].
    fn closed(&self) -> impl Future<Output = ()> + Send {
        pending()
    }

    fn opened(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// What is known of a client before its first packet.
pub(crate) struct Arrival {
    pub address: SocketAddr,
    pub listener: usize,
    /// The number of its network thread.
    pub thread: usize,
    /// The handshakes and CONNECT share one `connect_timeout`.
    pub accepted_at: Time,
    pub certificate: Option<Verified>,
}

impl Arrival {
    pub fn new(address: SocketAddr, listener: usize, thread: usize, accepted_at: Time) -> Self {
        Self { address: canonical(address), listener, thread, accepted_at, certificate: None }
    }
}

/// Waits until the listener may take another connection. The others wait in the kernel's queue.
pub(super) async fn keep_to_rate(to: &impl Destination, listener: usize, bucket: &mut Bucket) {
    let rate = || to.host().config().listeners[listener].max_connection_rate;
    let mut has_waited = false;
    while let Some(rate) = rate() {
        if bucket.refill(rate, to.host().clock().now()) > 0 {
            bucket.take(1);
            break;
        }
        has_waited = true;
        tokio::time::sleep(bucket.wait(rate)).await;
    }
    if has_waited {
        to.note_delay();
    }
}

/// Starts serving `stream` on `runtime`. Handshakes run in a task of their own, so that the
/// long-lived connection task is not sized for their state.
pub(super) fn admit(
    to: &Arc<impl Destination>,
    runtime: &Handle,
    stream: Socket,
    arrival: Arrival,
) {
    let config = to.host().config();
    let settings = &config.listeners[arrival.listener];
    let has_handshake = settings.tls.is_some() || settings.websocket || settings.proxy_protocol;
    if has_handshake || config.cluster.is_some() {
        let (to, settings, address) = (to.clone(), settings.clone(), arrival.address);
        runtime.spawn(Box::pin(Handshake { to, settings, address }.run(stream, arrival)));
    } else {
        to.serve(runtime, stream, arrival);
    }
}

struct Handshake<D> {
    to: Arc<D>,
    settings: Listener,
    /// The client's own, once a PROXY header has told it.
    address: SocketAddr,
}

impl<D: Destination> Handshake<D> {
    async fn run(mut self, stream: Socket, arrival: Arrival) {
        let timeout = self.to.host().config().limits.connect_timeout;
        let cause = match grace::timeout(timeout, self.negotiate(stream, arrival)).await {
            Some(Ok(())) => return,
            Some(Err(cause)) => cause,
            None => super::invalid("no handshake in limits.connect_timeout"),
        };
        let (address, scheme) = (self.address, self.settings.scheme());
        if cause.kind() == io::ErrorKind::InvalidData {
            tracing::warn!(%address, %scheme, %cause, "refused a connection");
            self.to.note_refusal(address, &cause.to_string());
        } else {
            // Most often a load balancer's health check.
            tracing::debug!(%address, %scheme, %cause, "hung up during the handshake");
        }
    }

    async fn negotiate(&mut self, mut stream: Socket, mut arrival: Arrival) -> io::Result<()> {
        if self.settings.proxy_protocol
            && let Some(source) = proxy::read_header(&mut stream).await?
        {
            self.address = canonical(source);
            arrival.address = self.address;
        }
        match self.to.certificates().acceptor(arrival.listener) {
            Some(tls) => {
                poll_fn(|task| stream.poll_input(task)).await?;
                let stream = turnstile::pass(tls.accept(stream)).await?;
                arrival.certificate = (stream.peer_certificate()?.zip(tls.client_roots()))
                    .map(|(certificate, roots)| Verified { certificate, under: roots.trust() });
                self.upgrade(stream, arrival).await?;
            }
            None if self.settings.websocket => {
                self.upgrade(ReadAhead::new(stream), arrival).await?
            }
            None => {
                if self.to.host().config().cluster.is_some() {
                    check_not_given_up(&mut stream).await?;
                }
                self.to.serve(&Handle::current(), stream, arrival);
            }
        }
        Ok(())
    }

    async fn upgrade(&self, stream: impl Transport, arrival: Arrival) -> io::Result<()> {
        let runtime = Handle::current();
        if self.settings.websocket {
            let stream = websocket::accept(stream, &self.settings, self.to.host().clone()).await?;
            self.to.serve(&runtime, Filling::new(stream, self.address), arrival);
        } else {
            self.to.serve(&runtime, Filling::new(stream, self.address), arrival);
        }
        Ok(())
    }
}

/// A client that has given up in this node's queue may have connected to another node since. Its
/// old CONNECT would take that session over. If more came with the CONNECT, all is served.
async fn check_not_given_up(stream: &mut Socket) -> io::Result<()> {
    if poll_fn(|task| stream.poll_has_ended(task)).await? {
        SCRATCH.with_borrow_mut(|input| match stream.peek(input)? {
            count if is_one_packet(&input[..count]) => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => io::Result::Ok(()),
        })?;
    }
    Ok(())
}

pub(super) fn is_one_packet(input: &[u8]) -> bool {
    matches!(Frame::claimed_size(input), Ok(Some(size)) if size == input.len())
}

/// A listener on `[::]` sees an IPv4 client as `::ffff:a.b.c.d`.
fn canonical(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}
