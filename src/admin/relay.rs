//! Passing a standby's requests on to the leader.

use std::io;
use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};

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
