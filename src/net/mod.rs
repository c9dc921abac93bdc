//! Listeners, transports, worker threads, and the task that moves one connection's bytes.
//!
//! A socket goes from `listener` through `workers` to `entrance`, which does the handshakes that
//! its listener asks for and hands a byte stream to `connection`.

mod alarms;
mod batching;
mod connection;
mod descriptors;
mod entrance;
pub(crate) mod grace;
mod listener;
mod pause;
mod proxy;
mod readable;
mod refusal;
mod rounds;
mod socket;
#[cfg(test)]
mod tests;
pub mod tls;
pub(crate) mod websocket;
mod workers;

pub(crate) use batching::hand_over;
pub use entrance::{Certificates, Entrance};
pub use listener::{BindError, Listener, bind, bind_or_inherit, check_addresses};
pub use refusal::Refusals;
pub use workers::Workers;

/// An error in what the other end sent, as opposed to one of the network.
pub(crate) fn invalid(
    cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, cause)
}
