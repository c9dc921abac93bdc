//! Listeners, transports, worker threads, and the task that moves one connection's bytes.
//!
//! A socket goes from `listener` through `workers` to `entrance`, which does the handshakes that
//! its listener asks for. `reception` hands the byte stream to `connection`. On a cluster's standby
//! `carrier` takes it instead, and a `link` brings it to the leader's `reception`.

mod alarms;
mod batching;
mod carrier;
mod certificates;
mod connection;
mod descriptors;
mod entrance;
pub(crate) mod grace;
pub mod host;
pub mod link;
mod listener;
mod pause;
mod proxy;
mod readable;
mod reception;
mod rounds;
mod socket;
#[cfg(test)]
mod tests;
pub mod tls;
pub mod transport;
mod turnstile;
pub(crate) mod websocket;
mod workers;

pub(crate) use batching::hand_over;
pub(crate) use carrier::{Carrier, Route};
pub use certificates::Certificates;
pub(crate) use listener::bind_for_nodes;
pub use listener::{BindError, Listener, bind, bind_or_inherit, check_addresses};
pub(crate) use reception::Reception;
pub(crate) use workers::Workers;

/// An error in what the other end sent, as opposed to one of the network.
pub(crate) fn invalid(
    cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, cause)
}
