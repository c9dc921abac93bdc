//! What lies between the WebSocket library and the socket, to bound the memory that it takes.
//!
//! The library keeps a message until it is whole, so what it reads is charged here. It would also
//! need a copy of each payload for each subscriber, so data frames are written here, around it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context as Task, Poll, ready};
use std::time::Duration;

use bytes::BufMut;
use smallvec::SmallVec;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::budget::Charge;
use crate::net::host::Host;
use crate::net::{grace, invalid};

/// Up to this size a message is never turned away for what other clients hold.
const SMALL_MESSAGE: usize = 64 << 10;
/// How long a larger one may hold its memory without growing.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Pongs that a client may leave unread.
const MAX_CONTROL_BYTES: usize = 16 << 10;
/// Two bytes and the mask.
const CONTROL_HEADER_SIZE: usize = 6;
const FINAL_BINARY_FRAME: u8 = 0x82;

pub(super) struct Wire<S> {
    stream: S,
    pub host: Arc<dyn Host>,
    /// Bytes read since the last whole message.
    held: usize,
    charge: Charge,
    /// Runs while a large message is waiting for more.
    stall: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    /// The library's pongs and close frames, which wait for the end of the data frame.
    control: Vec<u8>,
    /// What is left to write of the data frame.
    header: Vec<u8>,
    payload_left: usize,
    next_frame_size: Option<usize>,
}

impl<S> Wire<S> {
    pub fn new(stream: S, host: Arc<dyn Host>) -> Self {
        let (control, header) = (Vec::new(), Vec::new());
        Self {
            stream,
            host,
            held: 0,
            charge: Charge::default(),
            stall: None,
            control,
            header,
            payload_left: 0,
            next_frame_size: None,
        }
    }

    /// For a frame whose payload is not all there at its first write.
    pub fn set_next_frame_size(&mut self, size: usize) {
        self.next_frame_size = Some(size);
    }

    pub fn has_control_frames(&self) -> bool {
        !self.control.is_empty()
    }

    pub fn release_all(&mut self) {
        self.hold(0);
    }

    pub fn release_control_frame(&mut self, payload_size: usize) {
        self.hold(self.held.saturating_sub(CONTROL_HEADER_SIZE + payload_size));
    }

    fn hold(&mut self, bytes: usize) {
        (self.held, self.stall) = (bytes, None);
        self.host.input_memory().set(&mut self.charge, bytes);
    }

    /// Fails once a large message has had nothing added for too long.
    fn poll_stall(&mut self, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        if self.held <= SMALL_MESSAGE {
            return Poll::Pending;
        }
        let stall = self.stall.get_or_insert_with(|| Box::pin(grace::sleep(STALL_TIMEOUT)));
        stall.as_mut().poll(task).map(|()| Err(invalid("a large message stopped for 60 seconds")))
    }
}

impl<S: AsyncWrite + Unpin> Wire<S> {
    /// Begins a frame that holds all of `slices`, or goes on with the one begun.
    pub fn poll_write_frame(
        &mut self,
        task: &mut Task<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.payload_left == 0 {
            ready!(self.poll_write_control(task))?;
            let offered = || slices.iter().map(|slice| slice.len()).sum();
            self.payload_left = self.next_frame_size.take().unwrap_or_else(offered);
            put_header(&mut self.header, self.payload_left);
        }
        loop {
            let mut room = self.payload_left;
            let payload = slices.iter().map(|slice| {
                let part = &slice[..slice.len().min(room)];
                room -= part.len();
                part
            });
            let frame: SmallVec<[_; 4]> =
                [&self.header[..]].into_iter().chain(payload).map(IoSlice::new).collect();
            let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(task, &frame))?;
            drop(frame);
            let of_payload = written - self.header.drain(..written.min(self.header.len())).len();
            self.payload_left -= of_payload;
            if of_payload > 0 || written == 0 {
                return Poll::Ready(Ok(of_payload));
            }
        }
    }

    /// Sends on all that can go without splitting the data frame.
    pub fn poll_drain(&mut self, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_write_control(task))?;
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_write_control(&mut self, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        while self.has_control_frames() && self.payload_left == 0 {
            match ready!(Pin::new(&mut self.stream).poll_write(task, &self.control))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => _ = self.control.drain(..written),
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// RFC 6455, section 5.2.
fn put_header(header: &mut Vec<u8>, payload_size: usize) {
    header.put_u8(FINAL_BINARY_FRAME);
    match payload_size {
        ..126 => header.put_u8(payload_size as u8),
        126..=0xFFFF => {
            header.put_u8(126);
            header.put_u16(payload_size as u16);
        }
        _ => {
            header.put_u8(127);
            header.put_u64(payload_size as u64);
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Wire<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Task<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        if Pin::new(&mut self.stream).poll_read(task, buffer)?.is_pending() {
            return self.poll_stall(task);
        }
        if self.held > SMALL_MESSAGE && self.host.input_memory().is_spent() {
            let cause = "messages being received are at limits.max_buffer_memory";
            return Poll::Ready(Err(invalid(cause)));
        }
        let held = self.held + room - buffer.remaining();
        self.hold(held);
        Poll::Ready(Ok(()))
    }
}

/// For the library's control frames.
impl<S: AsyncWrite + Unpin> AsyncWrite for Wire<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Task<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.control.len() > MAX_CONTROL_BYTES {
            return Poll::Ready(Err(invalid("over 16 KiB of WebSocket pongs are unread")));
        }
        self.control.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Task<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Task<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}

impl<S> Drop for Wire<S> {
    fn drop(&mut self) {
        self.release_all();
    }
}
