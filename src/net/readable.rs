//! Waiting for a descriptor that tokio has no type for.

use std::io;
use std::os::fd::AsFd;

use tokio::net::unix::pipe::Receiver;

/// It watches a copy of the descriptor as it would a pipe, and never reads it. `AsyncFd` would do
/// the same, but is unsafe.
pub(super) struct Readable(Receiver);

impl Readable {
    /// For the runtime that has been entered.
    pub fn new(source: impl AsFd) -> io::Result<Self> {
        Receiver::from_owned_fd_unchecked(source.as_fd().try_clone_to_owned()?).map(Self)
    }

    /// Calls `take` whenever there may be something to take, until it no longer says `WouldBlock`.
    pub async fn take<T>(&self, mut take: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        loop {
            self.0.readable().await?;
            match self.0.try_io(&mut take) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
    }
}
