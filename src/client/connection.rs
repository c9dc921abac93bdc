//! One connection to a broker, from CONNECT to DISCONNECT.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context as Task, Poll};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, ReadBuf};
use tokio::time::{Instant, Sleep, sleep_until, timeout};

use super::dial::Stream;
use super::keep_alive::{Due, KeepAlive};
use super::{ClientError, Incoming, Outgoing};
use crate::net::grace::Grace;
use crate::protocol::request::{self, ConnectOptions};
use crate::protocol::{Response, ServerLimits, Violation};

/// How long a broker gets to close its end after a DISCONNECT.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The socket and buffers of a command's own MQTT client.
pub struct Connection {
    pub incoming: Incoming,
    pub outgoing: Outgoing,
    /// The caller must respect these. Only the keep-alive is handled here.
    pub limits: ServerLimits,
    stream: Box<dyn Stream>,
    needs_flush: bool,
    keep_alive: KeepAlive,
    grace: Grace<Instant>,
    timer: Pin<Box<Sleep>>,
    /// While requests are open: how many had been answered, and since when.
    awaited: Option<(u64, Instant)>,
}

impl Connection {
    pub(super) async fn open(
        stream: Box<dyn Stream>,
        options: &ConnectOptions<'_>,
    ) -> Result<Self, ClientError> {
        let fields = [options.user_name.map(str::len), options.password.map(<[u8]>::len)];
        if fields.into_iter().flatten().fold(options.client_id.len(), usize::max) > u16::MAX.into()
        {
            return Err(ClientError::LoginTooLong);
        }
        let mut connection = Self {
            incoming: Incoming::new(options.version, options.max_packet_size),
            outgoing: Outgoing::new(options.version),
            limits: ServerLimits::UNSTATED,
            stream,
            needs_flush: false,
            keep_alive: KeepAlive::new(0, Instant::now()),
            grace: Grace::new(),
            timer: Box::pin(sleep_until(Instant::now())),
            awaited: None,
        };
        connection.outgoing.connect(options);
        connection.limits = loop {
            connection.transfer().await?;
            match connection.incoming.next_packet()? {
                None => {}
                Some(Response::ConnAck { verdict, .. }) if verdict.is_refusal() => {
                    return Err(ClientError::Refused(verdict));
                }
                Some(Response::ConnAck { limits, .. }) => break limits,
                Some(_) => return Err(Violation::forbidden("a packet before CONNACK").into()),
            }
        };
        let imposed = connection.limits.keep_alive_seconds.filter(|&seconds| seconds > 0);
        connection.keep_alive =
            KeepAlive::new(imposed.unwrap_or(options.keep_alive_seconds), Instant::now());
        connection.timer.as_mut().reset(connection.keep_alive.deadline());
        Ok(connection)
    }

    /// Writes and reads, until a packet is there to take or something was written.
    /// Dropping the future loses nothing.
    pub async fn transfer(&mut self) -> Result<(), ClientError> {
        poll_fn(|task| self.poll_transfer(task, true)).await
    }

    /// Like `transfer`. Unless the caller `wants_input`, nothing is read, but pings are still sent.
    pub fn poll_transfer(
        &mut self,
        task: &mut Task<'_>,
        wants_input: bool,
    ) -> Poll<Result<(), ClientError>> {
        let now = Instant::now();
        // Reading comes first, since a broker's DISCONNECT is a better error than a broken pipe.
        let has_packet = wants_input && self.read(task, now)?;
        if !wants_input {
            self.keep_alive.heard(now);
        }
        self.poll_keep_alive(task, now)?;
        // The answer may be behind input that is unread, or still on its way over a slow link.
        if self.is_request_overdue(now) && wants_input && self.incoming.is_empty() {
            return Poll::Ready(Err(ClientError::Unanswered));
        }
        match self.write(task, now) {
            _ if has_packet => Poll::Ready(Ok(())),
            Ok(false) => Poll::Pending,
            written => Poll::Ready(written.map(drop).map_err(ClientError::Io)),
        }
    }

    /// Writes all that waits and a DISCONNECT, and lets the broker close first: closing with
    /// unread input resets the connection, which can cost the broker what it has yet to read.
    pub async fn close(mut self) -> Result<(), ClientError> {
        self.outgoing.put(&request::DISCONNECT);
        while !self.outgoing.is_empty() || self.needs_flush {
            self.transfer().await?;
            while self.incoming.next_frame()?.is_some() {}
        }
        let linger = async {
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        _ = timeout(CLOSE_TIMEOUT, linger).await;
        Ok(())
    }

    /// Reads what has arrived. Returns whether there is a whole packet to take.
    fn read(&mut self, task: &mut Task<'_>, now: Instant) -> Result<bool, ClientError> {
        while !self.incoming.has_packet()? {
            let mut room = ReadBuf::new(self.incoming.room());
            let count = match Pin::new(&mut *self.stream).poll_read(task, &mut room) {
                Poll::Pending => return Ok(false),
                Poll::Ready(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => {
                    return Err(error.into());
                }
                Poll::Ready(_) => room.filled().len(),
            };
            if count == 0 {
                return Err(ClientError::Closed);
            }
            self.incoming.fill(count);
            self.keep_alive.heard(now);
        }
        Ok(true)
    }

    /// Writes what the socket takes. Returns whether anything was written or flushed.
    fn write(&mut self, task: &mut Task<'_>, now: Instant) -> io::Result<bool> {
        let (mut stream, mut has_moved) = (Pin::new(&mut *self.stream), false);
        while !self.outgoing.is_empty() {
            match stream.as_mut().poll_write(task, self.outgoing.unwritten())? {
                Poll::Pending => break,
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(count) => {
                    self.outgoing.advance(count);
                    self.keep_alive.wrote(count, now);
                    (self.needs_flush, has_moved) = (true, true);
                }
            }
        }
        if self.needs_flush && stream.poll_flush(task)?.is_ready() {
            (self.needs_flush, has_moved) = (false, true);
        }
        Ok(has_moved)
    }

    /// How long the broker may take over an answer.
    pub fn answer_timeout(&self) -> Duration {
        self.keep_alive.answer_timeout()
    }

    /// Only once the broker has sent something else after the answer was due, which shows that
    /// the answer is not merely unread. Pings see to that, so this needs no timer.
    fn is_request_overdue(&mut self, now: Instant) -> bool {
        let replies = self.incoming.replies;
        self.awaited.take_if(|(earlier_replies, _)| *earlier_replies != replies);
        if replies < self.outgoing.requests && self.outgoing.is_empty() {
            self.awaited.get_or_insert((replies, now));
        }
        self.awaited
            .is_some_and(|(_, since)| since + self.answer_timeout() <= self.keep_alive.last_heard())
    }

    /// The deadline only moves later, so the timer is set once a period and not once a read.
    fn poll_keep_alive(&mut self, task: &mut Task<'_>, now: Instant) -> Result<(), ClientError> {
        while self.timer.as_mut().poll(task).is_ready() {
            let now = now.max(self.timer.deadline());
            if self.keep_alive.due(self.outgoing.unwritten().len(), now) == Due::Ping {
                self.outgoing.put(&request::PING);
            }
            match self.grace.extend(self.keep_alive.deadline(), now) {
                due if due > now => self.timer.as_mut().reset(due),
                _ => return Err(ClientError::Silent),
            }
        }
        Ok(())
    }
}
