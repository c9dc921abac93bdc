//! Keeps clients from taking the file descriptors that the store and the API need.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use mio::net::TcpStream;
use rustix::process::{Resource, getrlimit};

const MOST_SPARED: u64 = 2048;

/// The descriptor numbers that clients may have: all but the highest few. The kernel always gives
/// out the lowest free number, so this needs no count of what is open.
#[derive(Clone, Copy)]
pub(super) struct ClientDescriptors {
    /// The first number that the broker had not used for itself when it began to listen.
    first: u64,
}

impl ClientDescriptors {
    pub fn measure(any_open_file: impl AsFd) -> io::Result<Self> {
        Ok(Self { first: any_open_file.as_fd().try_clone_to_owned()?.as_raw_fd() as u64 })
    }

    /// Reads the limit each time, since `prlimit` can change it.
    pub fn contain(self, socket: &impl AsRawFd) -> bool {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let spared = (limit.saturating_sub(self.first) / 4).min(MOST_SPARED);
        (socket.as_raw_fd() as u64) < limit - spared
    }

    /// Moves the socket to the lowest free number, if clients may have that one.
    pub fn renumber(self, stream: TcpStream) -> TcpStream {
        match stream.as_fd().try_clone_to_owned() {
            Ok(copy) if self.contain(&copy) => TcpStream::from_std(copy.into()),
            _ => stream,
        }
    }
}
