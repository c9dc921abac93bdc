//! divvy: an MQTT broker whose shared subscriptions are real work queues.
//!
//! A module uses only those listed before it. docs/architecture.md follows a PUBLISH through them.

pub mod collections;

pub mod clock;

mod allocator;

pub mod timer;

pub mod budget;

pub mod protocol;

pub mod topic;

pub mod message;

pub mod config;

pub mod metrics;

pub mod auth;

pub mod store;

pub mod context;

pub mod queue;

pub mod outbox;

pub mod group;

pub mod exchanges;

pub mod router;

pub mod session;

pub mod broker;

pub mod connection;

mod health;

pub mod net;

pub mod client;

pub mod bridge;

pub mod admin;

pub mod server;

pub mod address;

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
