//! The task that moves bytes between one socket and its [`Client`].
//!
//! Each poll writes what is ready and then reads once. What that read causes is written in a later
//! poll, after the other ready connections have been read too.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Buf;
use tokio::io::ReadBuf;

use super::alarms::Alarm;
use super::grace::Grace;
use super::pause::{Pause, give_way};
use super::rounds;
use super::transport::{CLOSE_TIMEOUT, READ_SIZE, SCRATCH, Transport};
use crate::clock::Time;
use crate::connection::Client;
use crate::metrics::Counter;
use crate::outbox::Output;

/// How many reads in a row may fill the buffer before their answers are written.
pub(super) const FULL_READS_PER_WRITE: u8 = 4;
/// Must be even: headers and shared payloads alternate, and each write has to offer whole packets.
const MAX_SLICES: usize = 64;

/// The future that a connection's task runs. It ends once the socket can be closed.
pub(super) struct Connection<S> {
    stream: S,
    client: Client,
    /// What has been taken from the client and not yet written.
    output: Option<Box<Output>>,
    alarm: Alarm,
    grace: Grace<Time>,
    close_by: Time,
    /// What the client has sent is still read and served after a write has failed.
    is_write_side_open: bool,
    is_read_side_open: bool,
    /// Reads in a row that filled the buffer. While this is not 0, more input is probably waiting,
    /// so writing is put off and one write answers all of it.
    full_reads: u8,
    /// After a whole turn's work.
    pause: Option<Arc<Pause>>,
}

impl<S: Transport> Future for Connection<S> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        if let Some(pause) = &this.pause {
            if pause.is_over() {
                this.pause = None;
                // This puts it behind the tasks whose sockets were found ready.
                task.waker().wake_by_ref();
            }
            return Poll::Pending;
        }
        let outcome = this.take_turn(task);
        if this.client.must_give_way() {
            this.pause = Some(Pause::begin(task));
        }
        outcome
    }
}

impl<S: Transport> Connection<S> {
    pub fn new(stream: S, client: Client) -> Self {
        Self {
            stream,
            client,
            output: None,
            alarm: Alarm::UNSET,
            grace: Grace::new(),
            close_by: Time::NEVER,
            is_write_side_open: true,
            is_read_side_open: true,
            full_reads: 0,
            pause: None,
        }
    }

    #[inline]
    fn take_turn(&mut self, task: &mut Context<'_>) -> Poll<()> {
        let now = self.client.broker().now();
        rounds::note_turn(&self.client.broker().context, now);
        self.write(task);
        let takes_output = self.output.is_none() && self.full_reads == 0;
        if let Some(output) = self.client.poll(task.waker(), takes_output, now) {
            self.output = Some(output);
            self.write(task);
        }
        let times_out_at = self.grace.extend(self.client.silence_deadline(), now);
        if times_out_at <= now {
            self.client.time_out(now);
        }
        if self.client.is_closed() {
            return self.poll_close(task, now);
        }
        let input = match self.client.wants_input() {
            true => self.read(task, now),
            false => self.watch_for_loss(task, now),
        };
        if input.is_pending() {
            let owes_write = std::mem::take(&mut self.full_reads) > 0;
            let deadline = self.client.deadline().min(times_out_at);
            self.wake_at(if owes_write { now } else { deadline }, task, now);
        }
        Poll::Pending
    }

    /// Reads once and serves what came. If it returns `Ready`, the task will be polled again.
    fn read(&mut self, task: &mut Context<'_>, now: Time) -> Poll<()> {
        SCRATCH.with_borrow_mut(|scratch| {
            let mut buffer = ReadBuf::new(&mut scratch[..READ_SIZE.min(self.client.read_limit())]);
            let result = ready!(Pin::new(&mut self.stream).poll_read(task, &mut buffer));
            self.is_read_side_open = result.is_ok() && !buffer.filled().is_empty();
            match self.is_read_side_open {
                true => self.client.receive(buffer.filled(), now),
                false if self.stream.poll_lost(task).is_ready() => self.client.cut_off(now),
                false => self.client.hang_up(now),
            }
            let is_full = buffer.remaining() == 0;
            self.full_reads =
                if is_full { (self.full_reads + 1) % FULL_READS_PER_WRITE } else { 0 };
            match is_full && self.full_reads == 0 {
                true => give_way(task),
                false => task.waker().wake_by_ref(),
            }
            Poll::Ready(())
        })
    }

    /// If it returns `Ready`, the task will be polled again.
    fn watch_for_loss(&mut self, task: &mut Context<'_>, now: Time) -> Poll<()> {
        if !self.is_read_side_open {
            return Poll::Pending;
        }
        ready!(self.stream.poll_lost(task));
        self.is_read_side_open = false;
        self.client.cut_off(now);
        task.waker().wake_by_ref();
        Poll::Ready(())
    }

    /// Writes all of `output`, or has the task woken when more can be written.
    fn write(&mut self, task: &mut Context<'_>) {
        if self.output.is_some() && self.is_write_side_open {
            let Poll::Ready(result) = self.poll_write(task) else { return };
            self.is_write_side_open = result.is_ok();
        }
        self.output = None;
    }

    fn poll_write(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(output) = &mut self.output else { return Poll::Ready(Ok(())) };
        let (context, mut stream) = (&self.client.broker().context, Pin::new(&mut self.stream));
        while output.has_remaining() {
            let written = if output.chunk().len() == output.remaining() {
                ready!(stream.as_mut().poll_write(task, output.chunk()))?
            } else {
                let mut slices = [IoSlice::new(&[]); MAX_SLICES];
                let count = output.chunks_vectored(&mut slices);
                ready!(stream.as_mut().poll_write_vectored(task, &slices[..count]))?
            };
            if written == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            output.advance(written);
            context.metrics.add(Counter::BytesSent, written);
        }
        stream.poll_flush(task)
    }

    /// Writes the last bytes, then reads until the other end closes too: closing with unread
    /// input would reset the connection, and could destroy the DISCONNECT on its way.
    fn poll_close(&mut self, task: &mut Context<'_>, now: Time) -> Poll<()> {
        self.close_by = self.close_by.min(now + CLOSE_TIMEOUT);
        if self.output.is_none() {
            self.output = self.client.poll(task.waker(), true, now);
            self.write(task);
        }
        let has_written_all =
            self.output.is_none() && (self.client.is_finished() || !self.is_write_side_open);
        if now >= self.close_by || has_written_all && !self.is_read_side_open {
            return Poll::Ready(());
        }
        if has_written_all && self.is_write_side_open {
            self.is_write_side_open = Pin::new(&mut self.stream).poll_shutdown(task).is_pending();
        }
        if self.is_read_side_open {
            _ = self.read(task, now);
        }
        self.wake_at(self.close_by, task, now);
        Poll::Pending
    }

    fn wake_at(&mut self, deadline: Time, task: &mut Context<'_>, now: Time) {
        match deadline <= now {
            true => give_way(task),
            false => self.alarm.set_by(deadline, task.waker(), now),
        }
    }
}
