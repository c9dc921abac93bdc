//! The leader's end of the links.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::{Builder, Connection, SendResponse};
use http::{Request, Response};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SetOnce, watch};

use super::line::Line;
use super::pulse::{self, Pulse, Signal};
use super::requests::{self, Greeting, Introduction, Purpose};
use super::{Channel, Credentials, SETUP_TIMEOUT, for_a_fleet, into_io};
use crate::broker::NodeId;
use crate::clock::Time;
use crate::cluster::Directory;
use crate::config::{Cluster, Url};
use crate::connection::Origin;
use crate::net::entrance::Destination;
use crate::net::tls::{PeerCertificate, TlsStream};
use crate::net::workers::pause;
use crate::net::{Listener, Reception, grace, invalid};

/// Connections that have proved nothing yet. More wait in the kernel.
const MAX_SETUPS: usize = 256;
/// A hurry lasts for at least twice as long.
const HURRY_SIGNAL_INTERVAL: Duration = Duration::from_millis(5);

type Link = Connection<Line<TlsStream<TcpStream>>, Bytes>;
type Stream = (Request<RecvStream>, SendResponse<Bytes>);
/// Takes a node's name, and its connection to the API.
type ServeAdmin = Box<dyn Fn(&str, Channel) + Send + Sync>;

/// Takes links from the other nodes for as long as one broker lives.
pub(crate) struct Downlinks {
    reception: Arc<Reception>,
    credentials: Credentials,
    greeting: Greeting,
    max_silence: Duration,
    directory: watch::Receiver<Directory>,
    serve_admin: ServeAdmin,
    stop: SetOnce<()>,
}

impl Downlinks {
    pub fn new(
        reception: Arc<Reception>,
        cluster: &Cluster,
        credentials: Credentials,
        directory: watch::Receiver<Directory>,
        serve_admin: ServeAdmin,
    ) -> Arc<Self> {
        let (greeting, max_silence) = (Greeting::of(cluster), pulse::max_silence(cluster));
        let stop = SetOnce::new();
        Arc::new(Self {
            reception,
            credentials,
            greeting,
            max_silence,
            directory,
            serve_admin,
            stop,
        })
    }

    /// Gives links to the `threads` in turn. A link's clients stay on its thread.
    pub fn serve(self: &Arc<Self>, listener: Listener, threads: Vec<Handle>) -> io::Result<()> {
        let (this, home) = (self.clone(), threads[0].clone());
        let _entered = home.enter();
        let socket = TcpListener::from_std(listener.socket)?;
        home.spawn(async move {
            tokio::select! {
                biased;
                _ = this.stop.wait() => {}
                () = this.accept(socket, threads) => {}
            }
        });
        Ok(())
    }

    /// Tells the nodes to bring no more clients. Each link ends when its clients have gone.
    pub fn stop(&self) {
        _ = self.stop.set(());
    }

    async fn accept(self: &Arc<Self>, socket: TcpListener, threads: Vec<Handle>) {
        let setups = Arc::new(Semaphore::new(MAX_SETUPS));
        for thread in threads.iter().cycle() {
            let Ok(setup) = setups.clone().acquire_owned().await else { return };
            match socket.accept().await.and_then(|(it, address)| Ok((it.into_std()?, address))) {
                Ok((stream, address)) => _ = thread.spawn(self.clone().run(stream, address, setup)),
                Err(error) => pause(error).await,
            }
        }
    }

    async fn run(
        self: Arc<Self>,
        stream: std::net::TcpStream,
        address: SocketAddr,
        setup: OwnedSemaphorePermit,
    ) {
        let greeted = grace::timeout(SETUP_TIMEOUT, self.greet(stream)).await;
        drop(setup);
        match greeted.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into())) {
            Ok((mut link, pulse, node)) => {
                tracing::debug!(node = node.name, %address, "a node has linked");
                match self.carry(&mut link, pulse, &node).await {
                    Ok(()) if self.stop.initialized() => {}
                    Ok(()) => tracing::info!(node = node.name, "a node has closed its link"),
                    Err(cause) => {
                        tracing::warn!(node = node.name, %cause, "lost the link to a node")
                    }
                }
            }
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                tracing::warn!(%address, %cause, "refused a link");
            }
            Err(cause) => tracing::debug!(%address, %cause, "a link was not completed"),
        }
    }

    async fn greet(&self, stream: std::net::TcpStream) -> io::Result<(Link, Pulse, Node)> {
        let stream = self.credentials.accept(TcpStream::from_std(stream)?).await?;
        let certificate = stream.peer_certificate()?;
        let line = Line::new(stream, self.max_silence, None);
        let mut link: Link = for_a_fleet!(Builder::new()).handshake(line).await.map_err(into_io)?;
        let first = link.accept().await.ok_or(io::ErrorKind::UnexpectedEof)?;
        let (request, response) = first.map_err(into_io)?;
        let node = match Purpose::of(request.uri()) {
            Ok(Purpose::Greeting(greeting)) => self.recognize(greeting, certificate),
            _ => Err("a link begins with a greeting".into()),
        };
        match node {
            Ok(node) => Ok((link, Pulse::new(open((request, response))?), node)),
            Err(cause) => {
                requests::refuse(response, &cause);
                // The other end hangs up when it has read that.
                _ = poll_fn(|task| link.poll_closed(task)).await;
                Err(invalid(cause))
            }
        }
    }

    fn recognize(
        &self,
        greeting: Greeting,
        shown: Option<PeerCertificate>,
    ) -> Result<Node, String> {
        self.greeting.check(&greeting)?;
        let name = greeting.node;
        // The authority may have issued certificates to devices too, but those are not in NATS.
        if let Some(certificate) = shown {
            let announced = self.directory.borrow().addresses.get(&name).cloned();
            let host = announced.and_then(|address| Url::of_server(&address, true, 0).ok());
            let host =
                host.ok_or(format!("the leader has not heard of node {name} through NATS"))?;
            if !certificate.is_for(&host.host) {
                return Err(format!("the certificate of node {name} is not for {}", host.host));
            }
        }
        let id = self.reception.broker().node_id(&name);
        Ok(Node { id: id.ok_or("the leader has seen too many names of nodes")?, name })
    }

    async fn carry(&self, link: &mut Link, pulse: Pulse, node: &Node) -> io::Result<()> {
        let (mut pulse, mut hurried_at) = (Some(pulse), Time::ZERO);
        let mut stop = pin!(self.stop.wait());
        poll_fn(|task| {
            if let Some(pulse) = pulse.take_if(|_| stop.as_mut().poll(task).is_ready()) {
                pulse.end();
            }
            if let Some(pulse) = &mut pulse {
                self.pass_on_hurry(pulse, &mut hurried_at, task);
                _ = pulse.poll(task, || {});
            }
            while let Some(stream) = ready!(link.poll_accept(task)) {
                self.take(stream.map_err(into_io)?, node);
            }
            Poll::Ready(Ok(()))
        })
        .await
    }

    /// Only the leader sees which packets are requests.
    fn pass_on_hurry(&self, pulse: &mut Pulse, last: &mut Time, task: &mut Context<'_>) {
        let context = &self.reception.broker().context;
        let now = context.clock.now();
        if context.crowd.is_in_a_hurry(now) && *last + HURRY_SIGNAL_INTERVAL <= now {
            pulse.send(Signal::Hurry, task);
            *last = now;
        }
    }

    fn take(&self, stream: Stream, node: &Node) {
        match Purpose::of(stream.0.uri()) {
            // That resets the stream, and the standby keeps the client for the next leader.
            Ok(Purpose::Client(_)) if self.stop.initialized() => {}
            Ok(Purpose::Client(client)) => match self.origin(&client, node) {
                Ok(origin) => {
                    let Ok(channel) = open(stream) else { return };
                    let now = self.reception.broker().now();
                    tokio::spawn(self.reception.connect(Box::new(channel), origin, now));
                }
                Err(cause) => {
                    let address = client.address();
                    tracing::warn!(%address, node = node.name, cause, "refused a connection");
                    self.reception.note_refusal(address, &cause);
                    requests::refuse(stream.1, &cause);
                }
            },
            Ok(Purpose::Refusal(refusal)) => {
                self.reception.note_refusal(refusal.address, &refusal.cause);
                _ = open(stream).map(|mut channel| channel.finish());
            }
            Ok(Purpose::Admin) => _ = open(stream).map(|it| (self.serve_admin)(&node.name, it)),
            Ok(Purpose::Greeting(_)) => requests::refuse(stream.1, "a second greeting"),
            Err(cause) => requests::refuse(stream.1, &cause),
        }
    }

    fn origin(&self, client: &Introduction, node: &Node) -> Result<Origin, String> {
        let listener = client.listener_among(&self.reception.host().config().listeners)?;
        let origin = self.reception.origin(client.address(), listener, client.certificate()?);
        Ok(origin.through(node.id))
    }
}

struct Node {
    name: String,
    id: NodeId,
}

fn open((request, mut response): Stream) -> io::Result<Channel> {
    let sender = response.send_response(Response::new(()), false).map_err(into_io)?;
    Ok(Channel::new(sender, request.into_body()))
}
