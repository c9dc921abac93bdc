//! Passing a standby's requests on to the leader: HTTP/1.1, on a stream of its own for each.
//!
//! `sending` is the standby's end and `receiving` the leader's. Only `receiving` reads the header
//! that says who asks, and it reaches only a broker's routes. So no caller can make that claim for
//! itself, and no request is passed on twice.

mod receiving;
mod sending;
#[cfg(test)]
mod tests;

use std::io;
use std::net::IpAddr;
use std::pin::Pin;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

pub use self::receiving::NodeEndpoint;
pub use self::sending::send;

/// Holds a [`Claim`], as JSON.
const CLAIM_HEADER: &str = "divvy-caller";

/// What a standby says of whoever asks it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Claim {
    pub address: IpAddr,
    /// It has shown the standby's `admin.token`, which stays there.
    pub is_administrator: bool,
}

/// Bytes to and from another node.
pub trait NodeStream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> NodeStream for T {}

pub type Opening = Pin<Box<dyn Future<Output = io::Result<Box<dyn NodeStream>>> + Send>>;

/// A standby's way to the leader.
pub trait LeaderAccess: Send + Sync {
    /// Whether this node can carry clients now.
    fn is_ready(&self) -> bool;

    /// A new stream, authenticated and encrypted, that the leader gives to
    /// [`serve_node`](super::Admin::serve_node). It waits some seconds if no node leads, and its
    /// error is shown to the operator. The admin thread polls both this and the stream.
    fn open(&self) -> Opening;
}
