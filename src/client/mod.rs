//! A small MQTT 5 and 3.1.1 client.
//!
//! A [`Dialer`] opens a [`Connection`], which moves packets in batches and keeps the link alive.
//! The caller handles packet ids, acknowledgements and reconnection, since only it knows when a
//! message is safely stored.
//!
//! ```no_run
//! # use divvy_mqtt::client::{Dialer, TlsOptions};
//! # use divvy_mqtt::protocol::{Response, Version, request::ConnectOptions};
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let dialer = Dialer::new("localhost:1883".parse()?, &TlsOptions::default())?;
//! let mut connection = dialer.connect(&ConnectOptions::new(Version::V5, "example")).await?;
//! loop {
//!     connection.transfer().await?;
//!     while let Some(packet) = connection.incoming.next_packet()? {
//!         if let Response::Publish(publish) = packet {
//!             connection.outgoing.acknowledge(publish.qos, publish.packet_id);
//!         }
//!     }
//! }
//! # }
//! ```

mod backoff;
mod connection;
mod dial;
mod incoming;
mod keep_alive;
mod outgoing;
mod websocket;

use std::io;

pub use backoff::Backoff;
pub use connection::Connection;
pub use dial::Dialer;
pub use incoming::{Incoming, Oversized};
pub use outgoing::Outgoing;

pub use crate::config::{TlsOptions, Url};
use crate::protocol::{Verdict, Violation};

/// Why a connection could not be made, or is over.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the broker refused the connection: {0}")]
    Refused(Verdict),
    #[error("the broker disconnected: {0}")]
    Disconnected(Verdict),
    #[error("the broker closed the connection")]
    Closed,
    #[error("the broker does not answer")]
    Silent,
    #[error("the broker does not answer a SUBSCRIBE or UNSUBSCRIBE")]
    Unanswered,
    #[error("cannot accept what the broker sent: {0}")]
    Violation(#[from] Violation),
    #[error("the client id, user name and password must each be under 64 KiB")]
    LoginTooLong,
}
