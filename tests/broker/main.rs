//! Tests of the real server, seen only through its sockets.
//!
//! They share one binary so that the server is linked once. None of them sleeps to show that
//! something does not happen, or sets an upper bound on time other than `support::PATIENCE`.

mod support;

mod acknowledgements;
mod addresses;
#[cfg(target_os = "linux")]
mod admin;
mod bad_connect;
mod bad_input;
mod bridges;
mod clauses;
mod client;
mod connecting;
#[cfg(target_os = "linux")]
mod daemon;
mod delivery;
#[cfg(target_os = "linux")]
mod durability;
mod groups;
mod limits;
#[cfg(target_os = "linux")]
mod logins;
mod packet_size;
mod pauses;
mod properties;
mod proxy;
mod rates;
mod reload;
mod retained;
#[cfg(target_os = "linux")]
mod service;
mod sessions;
mod subscriptions;
mod tls;
mod transports;
mod websocket;
mod wills;
mod work;
mod work_queue;
