//! A client's bytes in both directions, whatever they travel in.

use std::cell::RefCell;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

use super::socket::Socket;
use super::tls::TlsStream;

pub(super) const READ_SIZE: usize = 256 << 10;
/// How long a closing connection has to take its last bytes.
pub(super) const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

thread_local! {
    /// Every connection of a thread reads into this, so an idle one owns no buffer.
    pub(super) static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_SIZE].into());
}

pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    /// The next `size` bytes to be written are whole packets. Without this, each write must be.
    fn expect_packets(&mut self, _size: usize) {}

    /// `Ready` if the node that carries the client is lost. It is called at the end of the input,
    /// and in place of a read while no input is wanted.
    #[inline]
    fn poll_lost(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Pending
    }
}

impl Transport for Socket {}

impl Transport for TlsStream<Socket> {}

#[cfg(test)]
impl Transport for tokio::io::DuplexStream {}
