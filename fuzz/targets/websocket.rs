//! The PROXY header, the upgrade and the frames, with an echo in place of MQTT. Reads and writes
//! are cut short and have to wait. A naive reader of frames judges both directions.

#![no_main]

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use divvy_fuzz::net;
use divvy_fuzz::support::World;
use divvy_mqtt::config::Listener;
use divvy_mqtt::context;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};

const UPGRADE: &[u8] = b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\n\
    Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a\r\n\r\n";

// The input starts with the part that it stands for, and the lengths of three reads or writes.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [part, one, two, three, rest @ ..] = input else { return };
    let (open_head, has_proxy) = (&UPGRADE[..UPGRADE.len() - 2], part % 4 == 0);
    let sent = match part % 4 {
        0 => [rest, UPGRADE].concat(),
        1 => rest.into(),
        2 => [open_head, rest].concat(),
        _ => [UPGRADE, rest].concat(),
    };
    let whole = exchange(&sent, has_proxy, [u8::MAX; 3]);
    assert_eq!(exchange(&sent, has_proxy, [*one, *two, *three]), whole);
    if let (Some(received), false) = (whole, has_proxy) {
        let (head, frames) = split_head(&sent);
        check_upgrade(&String::from_utf8_lossy(head).to_lowercase());
        let (expected, is_faultless) = payloads(&mut { frames }, true);
        assert!(if is_faultless { received == expected } else { expected.starts_with(&received) });
    }
});

/// Returns what MQTT would have read, unless the handshake failed.
fn exchange(sent: &[u8], proxy_protocol: bool, lengths: [u8; 3]) -> Option<Vec<u8>> {
    thread_local!(static WORLD: World = World::new(""));
    let context = WORLD.with(|world| world.broker.context.clone());
    let plain = Listener::plain(([127, 0, 0, 1], 1).into());
    let listener = Listener { websocket: true, proxy_protocol, ..plain };
    let mut socket = Socket { unread: sent, written: Vec::new(), lengths, has_waited: false };
    let echoed = finish(echo(&mut socket, &listener, context.clone()));
    assert_eq!(context.input_memory.used(), 0);
    assert_eq!(socket.written.starts_with(b"HTTP/1.1 101 "), echoed.is_some());

    let (received, echoed_size) = echoed?;
    let (answered, is_faultless) = payloads(&mut split_head(&socket.written).1, false);
    assert!(is_faultless && answered == received[..echoed_size]);
    Some(received)
}

/// Returns what was read, and how much of that could be written back before the close.
async fn echo(
    socket: &mut Socket<'_>,
    listener: &Listener,
    context: Arc<context::Context>,
) -> Option<(Vec<u8>, usize)> {
    let mut stream = net::accept(socket, listener, context).await.ok()?;
    let (mut received, mut echoed_size, mut buffer) = (Vec::new(), 0, [0; 300]);
    while let size @ 1.. = stream.read(&mut buffer).await.unwrap() {
        received.extend(&buffer[..size]);
        echoed_size += stream.write_all(&buffer[..size]).await.map_or(0, |()| size);
    }
    _ = stream.shutdown().await;
    Some((received, echoed_size))
}

fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}

fn split_head(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4)
}

/// Of a request that was accepted. Only a page from this machine may use an open loopback listener.
fn check_upgrade(head: &str) {
    let lines = || head.lines().take_while(|line| !line.is_empty());
    assert!(head.starts_with("get ") && lines().any(|line| line.starts_with("sec-websocket-key:")));
    let mut origins = lines().filter_map(|line| line.strip_prefix("origin:"));
    assert!(
        origins.all(|page| ["localhost", "127.", "1]", ":1"].iter().any(|it| page.contains(it)))
    );
}

/// The whole binary messages before any close, and whether nothing else was wrong (RFC 6455, 5.2).
fn payloads(bytes: &mut &[u8], are_masked: bool) -> (Vec<u8>, bool) {
    let (mut whole, mut unfinished) = (Vec::new(), None::<Vec<u8>>);
    while !bytes.is_empty() {
        let Some((first_byte, payload)) = take_frame(bytes, are_masked) else {
            return (whole, false);
        };
        match (first_byte, &mut unfinished) {
            (0x02 | 0x82, None) => unfinished = Some(payload),
            (0x00 | 0x80, Some(start)) => start.extend(payload),
            (0x89 | 0x8A, _) if payload.len() <= 125 => continue,
            _ => return (whole, first_byte == 0x88),
        }
        whole.extend(unfinished.take_if(|_| first_byte >= 0x80).unwrap_or_default());
    }
    (whole, true)
}

fn take_frame(bytes: &mut &[u8], is_masked: bool) -> Option<(u8, Vec<u8>)> {
    let &[first_byte, second] = bytes.split_off(..2)? else { return None };
    let mut number = |width| {
        Some(bytes.split_off(..width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    };
    let length = match second & 0x7F {
        _ if is_masked != (second >= 0x80) => return None,
        126 => number(2).filter(|&length| length >= 126)?,
        127 => number(8).filter(|&length| length > 0xFFFF)?,
        length => length.into(),
    };
    let mask = if is_masked { bytes.split_off(..4)? } else { &[0] };
    let payload = bytes.split_off(..length)?.iter().zip(mask.iter().cycle());
    Some((first_byte, payload.map(|(byte, mask)| byte ^ mask).collect()))
}

struct Socket<'a> {
    unread: &'a [u8],
    written: Vec<u8>,
    lengths: [u8; 3],
    has_waited: bool,
}

impl Socket<'_> {
    /// How many bytes the next call may move. An even length waits first.
    fn allowance(&mut self, task: &mut Context<'_>) -> Poll<usize> {
        self.has_waited = !self.has_waited && self.lengths[1].is_multiple_of(2);
        if self.has_waited {
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.lengths.rotate_left(1);
        Poll::Ready(1 + usize::from(self.lengths[0]))
    }
}

impl AsyncRead for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let size = ready!(self.allowance(task)).min(buffer.remaining()).min(self.unread.len());
        buffer.put_slice(self.unread.split_off(..size).unwrap());
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let size = ready!(self.allowance(task)).min(bytes.len());
        self.written.extend(&bytes[..size]);
        Poll::Ready(Ok(size))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
