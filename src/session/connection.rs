//! What a session knows of the connection that it has now.

use super::keep_alive::KeepAlive;
use super::login::Login;
use crate::clock::Time;
use crate::protocol::reply::{Granted, Peer};

pub(super) struct ConnectionState {
    /// Counts the session's connections, so that one that has been taken over can tell.
    pub epoch: u32,
    pub negotiated: Negotiated,
    /// No two connections have the same, so it is also the number that events give it.
    pub since: Time,
    pub login: Login,
    pub keep_alive: KeepAlive,
}

/// What CONNECT and CONNACK have fixed for a connection.
#[derive(Clone, Copy)]
pub(super) struct Negotiated {
    /// The client's version, and its limits on what it is sent.
    pub peer: Peer,
    /// The broker's limits on what the client sends.
    pub granted: Granted,
}

impl Negotiated {
    /// Of a packet from the client.
    #[inline]
    pub fn max_packet_size(&self) -> usize {
        self.granted.max_packet_size as usize
    }
}
