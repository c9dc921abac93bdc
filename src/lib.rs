//! divvy: an MQTT broker whose shared subscriptions are real work queues.
//!
//! To run it inside another program, make a [`config::Config`] and start a [`server::Server`]. The
//! server has its own threads, so the program needs no async runtime.
//!
//! ```
//! use std::path::Path;
//!
//! use divvy_mqtt::config::{Config, Overrides};
//! use divvy_mqtt::server::{self, Server};
//!
//! # let folder = tempfile::tempdir()?;
//! # let data_dir = folder.path().to_owned();
//! // The text of a configuration file. Port 0 takes a free port.
//! let text = "listener = [{ bind = '127.0.0.1:0' }]\nadmin.bind = '127.0.0.1:0'";
//! let overrides = Overrides { data_dir: Some(data_dir), ..Overrides::default() };
//! let config = Config::parse(text, Path::new("divvy.toml"), &overrides)?;
//!
//! let listeners = server::bind(&config)?;
//! let server = Server::start(config, listeners)?;
//! println!("MQTT clients can connect to {}", server.addresses()[0]);
//! server.stop()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// A module uses only those listed before it. docs/architecture.md follows a PUBLISH through them.
// The hidden ones are public only for the binary, tests, benchmarks and fuzz targets, and may change
// in any release.

mod collections;

mod lock;

#[doc(hidden)]
pub mod clock;

mod allocator;

#[doc(hidden)]
pub mod timer;

#[doc(hidden)]
pub mod budget;

mod bucket;

mod crowd;

#[doc(hidden)]
pub mod protocol;

#[doc(hidden)]
pub mod topic;

mod message;

#[doc(hidden)]
pub mod events;

pub mod config;

#[doc(hidden)]
pub mod metrics;

#[doc(hidden)]
pub mod auth;

#[doc(hidden)]
pub mod store;

#[doc(hidden)]
pub mod cluster;

#[doc(hidden)]
pub mod read_queue;

mod shared_bodies;

#[doc(hidden)]
pub mod quota;

#[doc(hidden)]
pub mod context;

#[doc(hidden)]
pub mod queue;

#[doc(hidden)]
pub mod outbox;

#[doc(hidden)]
pub mod group;

mod exchanges;

mod router;

#[doc(hidden)]
pub mod scheduled;

mod trace;

mod session;

#[doc(hidden)]
pub mod broker;

#[doc(hidden)]
pub mod connection;

mod health;

#[doc(hidden)]
pub mod net;

#[doc(hidden)]
pub mod client;

#[doc(hidden)]
pub mod bridge;

mod nats;

#[doc(hidden)]
pub mod admin;

pub mod server;

#[doc(hidden)]
pub mod address;

mod draft;

#[doc(hidden)]
pub mod import;

#[doc(hidden)]
pub mod cli;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1883);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
