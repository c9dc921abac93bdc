//! The task that moves bytes between one client and its stream of a link.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncWriteExt, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};

use super::Route;
use super::packets::Packets;
use crate::crowd::Tempo;
use crate::net::entrance::{Arrival, is_one_packet};
use crate::net::grace;
use crate::net::host::Host;
use crate::net::link::{Channel, Introduction};
use crate::net::transport::{CLOSE_TIMEOUT, SCRATCH, Transport};

const STANDING_BY: &str = "this node stands by; connect to the leader";
const NO_LEADER: &str = "this node cannot reach a leader that serves it";
const TOO_LARGE: &str = "the client's certificates are too large for a standby to pass on";
/// The most that is read before the leader has taken the client.
const FIRST_READ: usize = 4 << 10;
/// For the route to forget a link that has failed.
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// The phases before and after are boxed, so that the task is sized for the long one between them.
pub(super) async fn run(
    stream: impl Transport,
    arrival: Box<Arrival>,
    host: Arc<dyn Host>,
    route: Option<Arc<Route>>,
) {
    let mut client = Client { stream, packets: Packets::default(), tempo: Tempo::default(), host };
    let (address, unavailable) =
        (arrival.address, route.as_ref().map_or(STANDING_BY, |_| NO_LEADER));
    let mut relay = match Box::pin(client.introduce(arrival, route)).await {
        Ok(relay) => relay,
        Err(cause) => {
            let answer = if cause.kind() == io::ErrorKind::InvalidInput {
                tracing::warn!(%address, cause = TOO_LARGE, "refused a connection");
                TOO_LARGE
            } else {
                tracing::debug!(%address, %cause, "did not carry a connection");
                unavailable
            };
            return Box::pin(client.close(None, Some(answer))).await;
        }
    };
    let is_lost = poll_fn(|task| relay.poll(&mut client, task)).await.is_err();
    Box::pin(client.close(Some(relay), is_lost.then_some(unavailable))).await;
}

/// The side of a client's socket.
struct Client<S> {
    stream: S,
    packets: Packets,
    tempo: Tempo,
    host: Arc<dyn Host>,
}

impl<S: Transport> Client<S> {
    /// A connection that sends nothing, such as a health check, never troubles the leader.
    async fn introduce(
        &mut self,
        arrival: Box<Arrival>,
        route: Option<Arc<Route>>,
    ) -> io::Result<Relay> {
        let patience = self.host.config().limits.connect_timeout;
        let waited = self.host.clock().now() - arrival.accepted_at;
        let first = poll_fn(|task| self.poll_read(FIRST_READ, task));
        let first = grace::timeout(patience.saturating_sub(waited), first).await;
        let mut first = first.flatten().ok_or(io::Error::other("it has sent nothing"))?;
        let route = route.ok_or(io::Error::other("this node has no cluster.bind"))?;
        let Arrival { address, listener, thread, certificate, .. } = *arrival;
        let mut client = Introduction::new(address, listener, &self.host.config().listeners);
        certificate.iter().try_for_each(|shown| client.show(shown))?;
        let deadline = Instant::now() + patience;
        loop {
            let link = route.link(thread, deadline - Instant::now()).await?;
            match poll_fn(|task| Poll::Ready(self.poll_read(FIRST_READ, task))).await {
                Poll::Ready(Some(more)) => first = [first, more].concat().into(),
                // It may have connected to another node since.
                Poll::Ready(None) if is_one_packet(&first) => {
                    return Err(io::Error::other("it has given up"));
                }
                _ => {}
            }
            match link.carry(client.clone(), first.clone()).await {
                Ok((channel, _place)) => {
                    return Ok(Relay { channel, _place, is_reading: true, is_writing: true });
                }
                Err(cause) if is_final(&cause) || deadline <= Instant::now() => return Err(cause),
                // The lost leader may have served it, so nothing but a CONNECT is sent again.
                Err(cause) if !is_one_packet(&first) => return Err(cause),
                Err(_) => sleep(RETRY_PAUSE).await,
            }
        }
    }

    /// `None` at the end of its input.
    fn poll_read(&mut self, limit: usize, task: &mut Context<'_>) -> Poll<Option<Bytes>> {
        SCRATCH.with_borrow_mut(|scratch| {
            let mut buffer = ReadBuf::new(&mut scratch[..limit]);
            let outcome = ready!(Pin::new(&mut self.stream).poll_read(task, &mut buffer));
            let input = Some(buffer.filled()).filter(|it| outcome.is_ok() && !it.is_empty());
            self.packets.note_input(input.unwrap_or_default());
            self.tempo.note_read(false, self.host.crowd(), self.host.clock().now());
            Poll::Ready(input.map(Bytes::copy_from_slice))
        })
    }

    /// Writes what `channel` has, but for a fixed header that is not whole yet.
    fn poll_write(
        &mut self,
        channel: &mut Channel,
        task: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            if let Some(size) = self.packets.begin(channel.unread()) {
                self.stream.expect_packets(size);
            }
            let output = self.packets.begun(channel.unread());
            if output.is_empty() {
                return Pin::new(&mut self.stream).poll_flush(task);
            }
            let count @ 1.. = ready!(Pin::new(&mut self.stream).poll_write(task, output))? else {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            };
            self.packets.note_written(count);
            channel.consume(count);
        }
    }

    /// Writes the leader's last bytes, and a farewell in its place if it is `unavailable`. Then reads
    /// until the client closes too: closing over unread input could destroy those bytes.
    async fn close(mut self, relay: Option<Relay>, unavailable: Option<&'static str>) {
        let close = async {
            if let Some(mut relay) = relay {
                relay.channel.finish();
                poll_fn(|task| self.poll_write(&mut relay.channel, task)).await?;
            }
            if let Some(cause) = unavailable {
                while self.packets.awaits_version() && self.skip_input().await {}
                self.stream.write_all(&self.packets.farewell(cause)).await?;
            }
            self.stream.shutdown().await?;
            while self.skip_input().await {}
            io::Result::Ok(())
        };
        _ = timeout(CLOSE_TIMEOUT, close).await;
    }

    async fn skip_input(&mut self) -> bool {
        poll_fn(|task| self.poll_read(FIRST_READ, task)).await.is_some()
    }
}

/// Whether a client was not carried for a reason of its own, and not the link's.
fn is_final(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidInput)
}

/// The side of the link.
struct Relay {
    channel: Channel,
    _place: OwnedSemaphorePermit,
    is_reading: bool,
    /// What the client has sent is still passed on after a write has failed.
    is_writing: bool,
}

impl Relay {
    /// `Ready` once nothing more will come from the leader.
    fn poll(
        &mut self,
        client: &mut Client<impl Transport>,
        task: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        if let end @ Poll::Ready(_) = self.channel.poll_collect(task) {
            return end;
        }
        self.is_writing = self.is_writing
            && !matches!(client.poll_write(&mut self.channel, task), Poll::Ready(Err(_)));
        if !self.is_writing {
            self.channel.consume(self.channel.unread().len());
        }
        // Without credit the input stays in the socket. A stream's failure is found above.
        if self.is_reading
            && let Ok(credit) = ready!(self.channel.poll_credit(task))
        {
            match ready!(client.poll_read(credit, task)) {
                Some(input) => _ = self.channel.send(input),
                None => {
                    self.is_reading = false;
                    self.channel.finish();
                }
            }
            task.waker().wake_by_ref();
        }
        Poll::Pending
    }
}
