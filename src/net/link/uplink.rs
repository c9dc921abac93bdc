//! A standby's end of a link.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use h2::client::{Builder, Connection, SendRequest};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::line::Line;
use super::pulse::{self, Pulse};
use super::requests::{self, Greeting, Purpose, Refusal};
use super::{
    CLIENTS_PER_LINK, Channel, Credentials, Introduction, SETUP_TIMEOUT, for_a_fleet, into_io,
};
use crate::config::{Cluster, Url};
use crate::net::grace;
use crate::net::host::Host;
use crate::net::tls::TlsStream;

/// HTTP/2 has 2^30 stream ids, and uses none twice.
const MAX_OPENED: usize = 1_000_000_000;

/// Makes links in one node's name.
pub struct Dialer {
    credentials: Credentials,
    greeting: Greeting,
    max_silence: Duration,
}

impl Dialer {
    pub fn new(cluster: &Cluster, credentials: Credentials) -> Self {
        let (greeting, max_silence) = (Greeting::of(cluster), pulse::max_silence(cluster));
        Self { credentials, greeting, max_silence }
    }

    /// Greets as another version would.
    #[cfg(test)]
    pub(crate) fn of_version(mut self, version: &str, protocol: u32) -> Self {
        (self.greeting.version, self.greeting.protocol) = (version.into(), protocol);
        self
    }

    pub fn node(&self) -> &str {
        &self.greeting.node
    }

    /// `leader` is `HOST:PORT`. The link works while its [`Upkeep`] runs.
    pub async fn dial(&self, leader: &str) -> io::Result<(Uplink, Upkeep)> {
        self.dial_for(leader, None).await
    }

    /// The link keeps pace with the crowd of `host`, on whose network thread it has to stay.
    pub(crate) async fn dial_for(
        &self,
        leader: &str,
        host: Option<Arc<dyn Host>>,
    ) -> io::Result<(Uplink, Upkeep)> {
        let silent = || Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"));
        grace::timeout(SETUP_TIMEOUT, self.greet(leader, host)).await.unwrap_or_else(silent)
    }

    async fn greet(
        &self,
        leader: &str,
        host: Option<Arc<dyn Host>>,
    ) -> io::Result<(Uplink, Upkeep)> {
        let leader = Url::of_server(leader, true, 0).map_err(io::Error::other)?;
        let socket = TcpStream::connect((&*leader.host, leader.port)).await?;
        socket.set_nodelay(true)?;
        let stream = self.credentials.connect(&leader.host, socket).await?;
        let line = Line::new(stream, self.max_silence, host.clone());
        let handshake = for_a_fleet!(Builder::new()).handshake(line);
        let (requests, mut connection) = handshake.await.map_err(into_io)?;
        let places = Arc::new(Semaphore::new(CLIENTS_PER_LINK));
        let uplink = Uplink { requests, places, opened: Arc::default() };
        let greeting = Purpose::Greeting(self.greeting.clone());
        let pulse = tokio::select! {
            biased;
            channel = uplink.open(&greeting, Bytes::new()) => channel,
            end = &mut connection => Err(cut_off(end)),
        };
        Ok((uplink, Upkeep { connection, pulse: Pulse::new(pulse?), host }))
    }
}

/// Opens streams, from any thread.
#[derive(Clone)]
pub struct Uplink {
    requests: SendRequest<Bytes>,
    places: Arc<Semaphore>,
    opened: Arc<AtomicUsize>,
}

impl Uplink {
    /// How many more clients it takes.
    pub fn room(&self) -> usize {
        self.places.available_permits().min(MAX_OPENED.saturating_sub(self.opened.load(Relaxed)))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.places, &other.places)
    }

    /// The place is to be kept as long as the channel. `first` is what the client has sent so far.
    pub async fn carry(
        &self,
        client: Introduction,
        first: Bytes,
    ) -> io::Result<(Channel, OwnedSemaphorePermit)> {
        let place = self.places.clone().try_acquire_owned().map_err(io::Error::other)?;
        Ok((self.open(&Purpose::Client(client), first).await?, place))
    }

    /// A connection to the leader's API.
    pub async fn open_admin(&self) -> io::Result<Channel> {
        self.open(&Purpose::Admin, Bytes::new()).await
    }

    /// Resolves once the leader has noted it.
    pub async fn report_refusal(&self, address: SocketAddr, cause: String) -> io::Result<()> {
        self.open(&Purpose::Refusal(Refusal { address, cause }), Bytes::new()).await.map(drop)
    }

    async fn open(&self, purpose: &Purpose, first: Bytes) -> io::Result<Channel> {
        self.opened.fetch_add(1, Relaxed);
        let opened = self.requests.clone().send_request(purpose.to_request()?, false);
        let (response, mut sender) = opened.map_err(into_io)?;
        if !first.is_empty() {
            sender.send_data(first, false).map_err(into_io)?;
        }
        Ok(Channel::new(sender, requests::accepted(response.await.map_err(into_io)?)?))
    }
}

/// Moves a link's bytes. Dropping it cuts the link.
pub struct Upkeep {
    connection: Connection<Line<TlsStream<TcpStream>>>,
    pulse: Pulse,
    host: Option<Arc<dyn Host>>,
}

impl Upkeep {
    /// Calls `on_closing` when the link takes no more clients. If the leader is stopping, the link
    /// then lasts until its clients have gone and every [`Uplink`] of it has been dropped.
    pub async fn run(self, on_closing: impl FnOnce()) -> io::Result<()> {
        let Self { mut connection, mut pulse, host } = self;
        let hurry = || host.iter().for_each(|host| host.crowd().hurry(host.clock().now()));
        let end = tokio::select! {
            biased;
            end = &mut connection => Some(end),
            () = poll_fn(|task| pulse.poll(task, hurry)) => None,
        };
        on_closing();
        pulse.end();
        match end {
            Some(end) => Err(cut_off(end)),
            None => connection.await.map_err(into_io),
        }
    }
}

/// Why a link has ended that the leader had not closed.
fn cut_off(end: Result<(), h2::Error>) -> io::Error {
    end.map_or_else(into_io, |()| io::Error::other("it has hung up"))
}
