//! The client's side of MQTT over WebSocket, as a plain byte stream.

use std::io;
use std::pin::Pin;
use std::task::{Context as Task, Poll, ready};

use base64::prelude::*;
use bytes::Bytes;
use futures_core::Stream as _;
use futures_sink::Sink;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, ReadBuf};
use tokio_websockets::{ClientBuilder, Limits, Message, WebSocketStream};

use super::dial::Stream;
use crate::net::websocket::upgrade::{MAX_HEADERS, proof, read_head};
use crate::net::websocket::{JOINED, into_io};
use crate::net::{hand_over, invalid};

/// Some services refuse larger frames.
const MAX_FRAME_SIZE: usize = 64 << 10;

pub(super) struct WebSocket {
    frames: WebSocketStream<BufReader<Box<dyn Stream>>>,
    /// The rest of the last message.
    unread: Bytes,
}

/// The library's own handshake would read an answer of any length.
pub(super) async fn upgrade(
    stream: Box<dyn Stream>,
    authority: &str,
    path: &str,
    max_packet_size: usize,
) -> io::Result<WebSocket> {
    let key = BASE64_STANDARD.encode(fastrand::u128(..).to_be_bytes());
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: {authority}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Key: {key}\r\nSec-WebSocket-Version: 13\r\n\
         Sec-WebSocket-Protocol: mqtt\r\n\r\n"
    );
    let mut stream = BufReader::new(stream);
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    check_answer(&read_head(&mut stream, "the broker does not answer in HTTP").await?, &key)?;
    let limits = Limits::default().max_payload_len(Some(max_packet_size + JOINED));
    let frames = ClientBuilder::new().limits(limits).take_over(stream);
    Ok(WebSocket { frames, unread: Bytes::new() })
}

fn check_answer(head: &[u8], key: &str) -> io::Result<()> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut answer = httparse::Response::new(&mut headers);
    let is_whole = answer.parse(head).is_ok_and(|status| status.is_complete());
    let is_proof = |header: &httparse::Header<'_>| {
        header.name.eq_ignore_ascii_case("Sec-WebSocket-Accept")
            && header.value == proof(key).as_bytes()
    };
    match answer.code {
        Some(101) if is_whole && answer.headers.iter().any(is_proof) => Ok(()),
        Some(101) | None => Err(invalid("a malformed answer to the WebSocket upgrade")),
        Some(status) => Err(invalid(format!("the WebSocket upgrade got HTTP status {status}"))),
    }
}

impl AsyncRead for WebSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Task<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            match ready!(Pin::new(&mut self.frames).poll_next(task)).transpose().map_err(into_io)? {
                Some(message) if message.is_binary() => self.unread = message.into_payload().into(),
                // The library answers pings. It must not be fed more while its pongs are stuck.
                Some(message) if !message.is_close() => ready!(self.as_mut().poll_flush(task))?,
                _ => break,
            }
        }
        hand_over(&mut self.unread, buffer);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for WebSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Task<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let (mut frames, size) = (Pin::new(&mut self.frames), bytes.len().min(MAX_FRAME_SIZE));
        ready!(frames.as_mut().poll_ready(task)).map_err(into_io)?;
        frames.start_send(Message::binary(bytes[..size].to_vec())).map_err(into_io)?;
        Poll::Ready(Ok(size))
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.frames).poll_flush(task).map_err(into_io)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.frames).poll_close(task).map_err(into_io)
    }
}
