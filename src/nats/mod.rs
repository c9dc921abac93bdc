//! A cluster's engine: NATS JetStream, and the threads that join it to a [`crate::cluster::Node`].
//!
//! | Part | Its job |
//! |---|---|
//! | `driver` | The `cluster` thread. It feeds the node, and passes on what the node asks for. |
//! | `engine` | The `nats` thread. It keeps a `connection`, and serves the node's requests. |
//! | `stream` | Appends, reads and purges, as `calls` to JetStream's API. |
//! | `inspector` | Makes the stream, and watches that it and its servers keep the `requirements`. |
//! | `monitor` | Asks a server's monitoring port whether it syncs. |
//! | `report`, `profile` | What operators are told, and what the other nodes are. |

mod calls;
mod connection;
mod driver;
mod engine;
mod inspector;
mod monitor;
mod profile;
mod report;
mod requirements;
mod stream;

pub use connection::{Access, AccessError};
pub use driver::{Driver, Order};
pub use profile::differences;
pub use report::Report;
