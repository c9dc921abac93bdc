//! The TOML file as checked types.
//!
//! Reading takes two steps. Serde fills one `*Table` for each table of the file, and the types in
//! `values` refuse whatever is wrong in a single value. Each table's `resolve` then fills in the
//! defaults and refuses keys that contradict each other. The result is a [`Config`].

mod assignment;
mod auth;
mod bridges;
mod client_ids;
mod cluster;
mod document;
mod error;
mod groups;
mod limits;
mod listeners;
mod memory;
mod quotas;
mod reload;
mod secret;
mod settings;
#[cfg(test)]
mod tests;
mod url;
mod values;

pub use assignment::Assignment;
pub use auth::{Auth, HttpUrl, Jwt, JwtAlgorithm, JwtKeys, LoginService, OnDenied};
pub(crate) use bridges::overlap;
pub use bridges::{Bridge, BridgeRule};
pub(crate) use bridges::{INTERNAL_CLIENT_PREFIX, INTERNAL_SHARE_NAME};
pub use client_ids::ClientIds;
pub(crate) use cluster::NAME_RULE;
pub use cluster::{Cluster, Digests, Link, NatsLogin, Proof};
pub use document::Overrides;
pub use error::ConfigError;
pub use quotas::{PublishRate, Quota, Quotas, UserId};
pub(crate) use secret::read_password;
pub use settings::*;
pub use url::{TlsOptions, Url};

pub use crate::protocol::{QoS, Version};
