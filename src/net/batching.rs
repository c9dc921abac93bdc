//! Keeps reads large around TLS and WebSocket. Left alone, those give one record or frame at a
//! time, WebSocket takes a few kilobytes from the socket, and the broker works per read.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::transport::Transport;

const READ_AHEAD: usize = 64 << 10;

/// A buffered reader that owns no buffer while idle.
pub(super) struct ReadAhead<S> {
    stream: S,
    unread: BytesMut,
}

impl<S> ReadAhead<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, unread: BytesMut::new() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ReadAhead<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut unread = std::mem::take(&mut self.unread);
        if unread.is_empty() {
            unread.reserve(READ_AHEAD);
            ready!(pin!(self.stream.read_buf(&mut unread)).poll(task))?;
        }
        hand_over(&mut unread, buffer);
        if !unread.is_empty() {
            self.unread = unread;
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Transport> Transport for ReadAhead<S> {}

/// Reads until the buffer is full or nothing more has arrived.
pub(super) struct Filling<S> {
    stream: S,
    address: SocketAddr,
    has_ended: bool,
}

impl<S> Filling<S> {
    pub fn new(stream: S, address: SocketAddr) -> Self {
        Self { stream, address, has_ended: false }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Filling<S> {
    /// An error counts as the end of the stream, so that what came before it is still served.
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        while !self.has_ended && buffer.remaining() > 0 {
            let room_before = buffer.remaining();
            match Pin::new(&mut self.stream).poll_read(task, buffer) {
                Poll::Pending if room_before == room => return Poll::Pending,
                Poll::Pending => break,
                Poll::Ready(Err(cause)) if cause.kind() == io::ErrorKind::InvalidData => {
                    tracing::warn!(address = %self.address, %cause, "closed a connection");
                }
                Poll::Ready(_) => {}
            }
            self.has_ended = buffer.remaining() == room_before;
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: Transport> Transport for Filling<S> {
    fn expect_packets(&mut self, size: usize) {
        self.stream.expect_packets(size);
    }
}

/// The first `limit` bytes of `slices`.
pub(super) fn join(slices: &[IoSlice<'_>], limit: usize) -> Vec<u8> {
    let size = slices.iter().map(|slice| slice.len()).sum::<usize>().min(limit);
    let mut joined = Vec::with_capacity(size);
    for slice in slices {
        joined.extend_from_slice(&slice[..slice.len().min(size - joined.len())]);
    }
    joined
}

/// Moves as many bytes as fit.
pub fn hand_over(unread: &mut impl Buf, buffer: &mut ReadBuf<'_>) {
    let count = unread.chunk().len().min(buffer.remaining());
    buffer.put_slice(&unread.chunk()[..count]);
    unread.advance(count);
}

macro_rules! pass_writes_through {
    ($($wrapper:ident),*) => {$(
        impl<S: AsyncWrite + Unpin> AsyncWrite for $wrapper<S> {
            fn poll_write(
                mut self: Pin<&mut Self>,
                task: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.stream).poll_write(task, bytes)
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                task: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.stream).poll_write_vectored(task, slices)
            }

            fn is_write_vectored(&self) -> bool {
                self.stream.is_write_vectored()
            }

            fn poll_flush(
                mut self: Pin<&mut Self>,
                task: &mut Context<'_>,
            ) -> Poll<io::Result<()>> {
                Pin::new(&mut self.stream).poll_flush(task)
            }

            fn poll_shutdown(
                mut self: Pin<&mut Self>,
                task: &mut Context<'_>,
            ) -> Poll<io::Result<()>> {
                Pin::new(&mut self.stream).poll_shutdown(task)
            }
        }
    )*};
}

pass_writes_through!(ReadAhead, Filling);
