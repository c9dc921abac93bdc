//! MQTT over WebSocket, as a plain byte stream.

mod origin;
pub mod upgrade;
mod wire;

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll, ready};

use bytes::Bytes;
use futures_core::Stream;
use futures_sink::Sink;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_websockets::{CloseCode, Error, Message, ServerBuilder, WebSocketStream};
use wire::Wire;

use super::batching::hand_over;
use super::host::Host;
use super::invalid;
use super::transport::Transport;
use crate::config::Listener;

/// A message may join several packets, so it may be this much larger than one packet.
const JOINED_BEFORE_CONNACK: usize = 64 << 10;
pub const JOINED: usize = 4 << 20;

pub(super) struct WebSocket<S> {
    frames: WebSocketStream<Wire<S>>,
    /// The rest of the last message.
    unread: Bytes,
    has_sent_connack: bool,
    is_closing: bool,
}

pub(super) async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
    mut stream: S,
    listener: &Listener,
    host: Arc<dyn Host>,
) -> io::Result<WebSocket<S>> {
    upgrade::answer(&mut stream, listener).await?;
    let frames = ServerBuilder::new().serve(Wire::new(stream, host));
    Ok(WebSocket { frames, unread: Bytes::new(), has_sent_connack: false, is_closing: false })
}

impl<S: AsyncRead + AsyncWrite + Unpin> WebSocket<S> {
    /// Empty for a ping or pong. `None` is the end.
    fn poll_message(&mut self, task: &mut Task<'_>) -> Poll<io::Result<Option<Bytes>>> {
        let limits = &self.frames.get_ref().host.config().limits;
        self.frames.limits_mut().set_max_payload_len(Some(match self.has_sent_connack {
            true => limits.max_packet_size + JOINED,
            false => limits.max_connect_size + JOINED_BEFORE_CONNACK,
        }));
        let (code, outcome) = match ready!(Pin::new(&mut self.frames).poll_next(task)) {
            Some(Ok(message)) if message.is_binary() => {
                self.frames.get_mut().release_all();
                return Poll::Ready(Ok(Some(message.into_payload().into())));
            }
            Some(Ok(message)) if message.is_ping() || message.is_pong() => {
                self.frames.get_mut().release_control_frame(message.as_payload().len());
                return Poll::Ready(Ok(Some(Bytes::new())));
            }
            // [MQTT-6.0.0-1]
            Some(Ok(message)) if message.is_text() => {
                (CloseCode::UNSUPPORTED_DATA, Err(invalid("a WebSocket text frame")))
            }
            Some(Ok(_)) | None => (CloseCode::NORMAL_CLOSURE, Ok(None)),
            Some(Err(error @ Error::PayloadTooLong { .. })) => {
                let key =
                    if self.has_sent_connack { "max_packet_size" } else { "max_connect_size" };
                let cause = format!("WebSocket: {error}, which follows from limits.{key}");
                (CloseCode::MESSAGE_TOO_BIG, Err(invalid(cause)))
            }
            Some(Err(error)) => (CloseCode::PROTOCOL_ERROR, Err(into_io(error))),
        };
        _ = self.poll_close(task, code);
        Poll::Ready(outcome)
    }

    fn poll_close(&mut self, task: &mut Task<'_>, code: CloseCode) -> Poll<io::Result<()>> {
        if !std::mem::replace(&mut self.is_closing, true) {
            // Refused if the library has queued a close frame of its own.
            _ = Pin::new(&mut self.frames).start_send(Message::close(Some(code), ""));
        }
        Pin::new(self).poll_flush(task)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for WebSocket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Task<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // CONNECT is served before the next frame is measured against the limit.
        let must_serve_first = !self.has_sent_connack && !buffer.filled().is_empty();
        if self.unread.is_empty() && !must_serve_first {
            // While the last message lives, the library cannot reclaim its buffer and starts a
            // small one. Else a connection would keep the size of its largest message for ever.
            let _last = std::mem::take(&mut self.unread);
            if self.frames.get_ref().has_control_frames() {
                _ = self.as_mut().poll_flush(task);
            }

            let Some(message) = ready!(self.poll_message(task))? else {
                return Poll::Ready(Ok(()));
            };
            if message.is_empty() {
                _ = self.as_mut().poll_flush(task)?;
            }
            self.unread = message;
        }
        if self.unread.is_empty() {
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        hand_over(&mut self.unread, buffer);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for WebSocket<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Task<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    /// The caller offers whole packets, so none is ever split across frames.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Task<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.is_closing {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        self.has_sent_connack = true;
        self.frames.get_mut().poll_write_frame(task, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.frames).poll_flush(task)).map_err(into_io)?;
        self.frames.get_mut().poll_drain(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_close(task, CloseCode::NORMAL_CLOSURE))?;
        Pin::new(self.frames.get_mut()).poll_shutdown(task)
    }
}

impl<S: Transport> Transport for WebSocket<S> {
    fn expect_packets(&mut self, size: usize) {
        self.frames.get_mut().set_next_frame_size(size);
    }
}

pub fn into_io(error: Error) -> io::Error {
    match error {
        Error::Io(error) => error,
        other => invalid(format!("WebSocket: {other}")),
    }
}
