//! A single-threaded load generator that checks every message it counts.
//!
//! [`Traffic`] describes a load and [`Load`] drives it. Below them, `clients` speaks MQTT,
//! `connection` moves the bytes, and `ledger` accounts for what arrives.

mod clients;
mod connection;
mod layer;
mod ledger;
mod load;
mod traffic;
mod websocket;
mod wire;

pub use clients::Endpoint;
pub use layer::{LayerKind, SERVER_NAME};
pub use load::Load;
pub use traffic::{Feature, Pace, SHARE_NAME, Shape, Spread, TOPIC_ROOT, Traffic};
pub use wire::{Change, Connect, Delivery, Login, decode_connack};
