//! One stream of a link, as bytes.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use h2::{RecvStream, SendStream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{CLIENT_WINDOW, into_io};
use crate::net::batching::{hand_over, join};
use crate::net::transport::Transport;

/// The window is renewed in steps of this, since each call into h2 takes the link's lock.
const STEP: u32 = CLIENT_WINDOW / 4;

/// It owns no buffer while idle. What the leader has sent still arrives after it has dropped its end.
pub struct Channel {
    sender: SendStream<Bytes>,
    receiver: RecvStream,
    /// How much may be sent without asking h2.
    credit: u32,
    /// Consumed, and not yet given back to the other end.
    owed: u32,
    unread: Option<Box<BytesMut>>,
}

impl Channel {
    pub(super) fn new(sender: SendStream<Bytes>, receiver: RecvStream) -> Self {
        Self { sender, receiver, credit: 0, owed: 0, unread: None }
    }

    /// Adds what has arrived to [`Channel::unread`]. `Ready` once nothing more will.
    ///
    /// Call it also while nothing can be consumed. In h2, each frame of a few bytes takes hundreds,
    /// and keeps alive the buffer that it was read into.
    pub fn poll_collect(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_frames(task, |frame| frame)
    }

    /// Collects what `take` leaves of each frame.
    fn poll_frames(
        &mut self,
        task: &mut Context<'_>,
        mut take: impl FnMut(Bytes) -> Bytes,
    ) -> Poll<io::Result<()>> {
        while let Some(frame) = ready!(self.receiver.poll_data(task)) {
            let rest = take(frame.map_err(into_io)?);
            if !rest.is_empty() {
                self.unread.get_or_insert_default().extend_from_slice(&rest);
            }
        }
        Poll::Ready(Ok(()))
    }

    pub fn unread(&self) -> &[u8] {
        self.unread.as_deref().map_or(&[], |unread| unread)
    }

    pub fn consume(&mut self, count: usize) {
        self.unread.take_if(|unread| {
            unread.advance(count);
            unread.is_empty()
        });
        self.give_back(count);
    }

    fn give_back(&mut self, count: usize) {
        self.owed += count as u32;
        if self.owed >= STEP {
            _ = self.receiver.flow_control().release_capacity(self.owed as usize);
            self.owed = 0;
        }
    }

    /// Waits until something may be sent, and returns how much.
    pub fn poll_credit(&mut self, task: &mut Context<'_>) -> Poll<io::Result<usize>> {
        if self.credit < STEP {
            self.sender.reserve_capacity(CLIENT_WINDOW as usize);
            self.credit = match self.sender.capacity() {
                0 => {
                    self.credit = 0;
                    let granted = ready!(self.sender.poll_capacity(task));
                    granted.ok_or(io::ErrorKind::BrokenPipe)?.map_err(into_io)?
                }
                capacity => capacity,
            } as u32;
        }
        Poll::Ready(Ok(self.credit as usize))
    }

    /// No more than [`Channel::poll_credit`] has allowed.
    pub fn send(&mut self, bytes: Bytes) -> io::Result<()> {
        self.credit -= bytes.len() as u32;
        self.sender.send_data(bytes, false).map_err(into_io)
    }

    /// Nothing more will be sent.
    pub fn finish(&mut self) {
        _ = self.sender.send_data(Bytes::new(), true);
    }
}

/// h2 discards what it has not sent yet of a stream that is dropped unfinished.
impl Drop for Channel {
    fn drop(&mut self) {
        self.finish();
    }
}

/// The box keeps a connection's task as small as that of a socket.
impl Transport for Box<Channel> {
    fn poll_lost(&mut self, task: &mut Context<'_>) -> Poll<()> {
        match self.poll_collect(task) {
            Poll::Ready(Err(_)) => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }
}

impl AsyncRead for Channel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let kept = self.unread().len().min(room);
        buffer.put_slice(&self.unread()[..kept]);
        self.consume(kept);
        let end = self.poll_frames(task, |mut frame| {
            hand_over(&mut frame, buffer);
            frame
        });
        self.give_back(room - kept - buffer.remaining());
        if buffer.remaining() < room { Poll::Ready(Ok(())) } else { end }
    }
}

impl AsyncWrite for Channel {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let joined = join(slices, ready!(self.poll_credit(task))?);
        let count = joined.len();
        // h2 takes a run of empty frames for an attack.
        Poll::Ready(if count == 0 { Ok(0) } else { self.send(joined.into()).map(|()| count) })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.finish();
        Poll::Ready(Ok(()))
    }
}
