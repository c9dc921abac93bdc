//! What lies between h2 and TLS. It sends in batches, and fails when the other end falls silent.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Interval;

use super::pulse::{self, BEAT_INTERVAL};
use crate::clock::Time;
use crate::net::alarms::Alarm;
use crate::net::host::Host;
use crate::net::pause::give_way;
use crate::net::rounds::{self, ROUNDS_PER_BATCH};
use crate::net::transport::READ_SIZE;

/// A batch of this size waits for nothing.
const FULL_BATCH: usize = 64 << 10;

pub(super) struct Line<S> {
    stream: S,
    unsent: BytesMut,
    /// h2 flushes after each large frame, so `unsent` stays until the task's next poll.
    has_waited: bool,
    pacing: Option<Pacing>,
    /// h2 reads until nothing is left, and only then do the clients' tasks get to consume it.
    read_in_a_row: usize,
    silence: Silence,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Line<S> {
    /// With a `host`, it has to stay on one of that host's network threads.
    pub fn new(stream: S, max_silence: Duration, host: Option<Arc<dyn Host>>) -> Self {
        Self {
            stream,
            unsent: BytesMut::new(),
            has_waited: false,
            pacing: host.map(|host| Pacing { host, sent_at: Time::ZERO, alarm: Alarm::UNSET }),
            read_in_a_row: 0,
            silence: Silence { ticks: pulse::ticks(), length: Duration::ZERO, max: max_silence },
        }
    }

    fn poll_send(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut send = || {
            while !self.unsent.is_empty() {
                match ready!(Pin::new(&mut self.stream).poll_write(task, &self.unsent))? {
                    0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    count => self.unsent.advance(count),
                }
            }
            self.has_waited = false;
            Pin::new(&mut self.stream).poll_flush(task)
        };
        match send() {
            Poll::Pending => self.silence.poll_too_long(task),
            done => done,
        }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Line<S> {
    /// Each poll of h2 begins with this.
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.has_waited = !self.unsent.is_empty();
        let (room, read_before) = (buffer.remaining(), std::mem::take(&mut self.read_in_a_row));
        if read_before >= READ_SIZE {
            give_way(task);
            return Poll::Pending;
        }
        if Pin::new(&mut self.stream).poll_read(task, buffer)?.is_pending() {
            return self.silence.poll_too_long(task);
        }
        self.read_in_a_row = read_before + room - buffer.remaining();
        self.silence.length = Duration::ZERO;
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Line<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.unsent.len() >= FULL_BATCH {
            ready!(self.poll_send(task))?;
        }
        self.unsent.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    /// This may put the sending off, and then has the task woken for it.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.unsent.is_empty() {
            if !self.has_waited {
                task.waker().wake_by_ref();
                return Poll::Ready(Ok(()));
            }
            if self.pacing.as_mut().is_some_and(|pacing| pacing.poll_turn(task).is_pending()) {
                return Poll::Ready(Ok(()));
            }
        }
        self.poll_send(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(task))?;
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}

/// Spaces a standby's batches, since it is each wake-up that costs the leader, not each message.
struct Pacing {
    host: Arc<dyn Host>,
    sent_at: Time,
    alarm: Alarm,
}

impl Pacing {
    fn poll_turn(&mut self, task: &mut Context<'_>) -> Poll<()> {
        let now = self.host.clock().now();
        let round = rounds::gathering_delay(&*self.host, now);
        // Half a round early, so that a round which is a little short does not miss its turn.
        let due = self.sent_at + (round * ROUNDS_PER_BATCH - round / 2);
        if now < due {
            self.alarm.set_by(due, task.waker(), now);
            return Poll::Pending;
        }
        (self.sent_at, self.alarm) = (now, Alarm::UNSET);
        Poll::Ready(())
    }
}

/// It counts ticks and not time, so a pause of this process is not blamed on the other end.
struct Silence {
    ticks: Interval,
    length: Duration,
    max: Duration,
}

impl Silence {
    fn poll_too_long(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.length <= self.max {
            ready!(self.ticks.poll_tick(task));
            self.length += BEAT_INTERVAL;
        }
        let cause = format!("the other end has been silent for {:?}", self.max);
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, cause)))
    }
}
