//! The API's JSON for users, bans and tokens.

use std::net::SocketAddr;

use serde::{Deserialize, Deserializer, Serialize};

use super::model::Timestamp;
pub use crate::broker::Role;

#[derive(Debug, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    /// `None` leaves it to the ACL file, or without one allows everything.
    pub acl: Option<Vec<String>>,
    pub changed_at: Timestamp,
    pub sessions: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct UserDetails {
    #[serde(flatten)]
    pub user: User,
    /// Of up to 100 of its sessions.
    pub client_ids: Vec<String>,
}

/// What is left out stays as it is. An unknown field is refused, since a misspelt `acl` would
/// leave the user unrestricted. It has no `Debug`, for the password's sake.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserSettings {
    /// Only in a list of users.
    pub name: Option<String>,
    pub password: Option<String>,
    pub password_hash: Option<String>,
    pub generate_password: bool,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub acl: Option<Option<Vec<String>>>,
}

/// Tells `null` from a field that is left out.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

#[derive(Serialize, Deserialize)]
pub struct SavedUser {
    pub name: String,
    pub created: bool,
    /// If one was generated. It cannot be had again.
    pub password: Option<String>,
}

/// The answer to a change of users.
#[derive(Serialize, Deserialize)]
pub struct Saved<T> {
    #[serde(flatten)]
    pub saved: T,
    /// Those that admitted anonymous clients until this first user.
    pub closed_listeners: Vec<SocketAddr>,
    /// Those that admit them still.
    pub open_listeners: Vec<SocketAddr>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedUsers {
    pub items: Vec<SavedUser>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ban {
    /// `client`, `user` or `network`.
    pub kind: String,
    pub value: String,
    pub reason: Option<String>,
    pub added_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewBan {
    #[serde(flatten)]
    pub ban: Ban,
    pub disconnected: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub added_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct NewToken {
    #[serde(flatten)]
    pub about: Token,
    /// It cannot be had again.
    pub token: String,
}

/// What the token of a request may do.
#[derive(Debug, Serialize)]
pub struct Powers {
    /// `None` for `admin.token`.
    pub name: Option<String>,
    /// `admin`, `read` or `users`.
    pub role: &'static str,
    /// Such as `GET /status`. `None` is all.
    pub routes: Option<Vec<&'static str>>,
    /// In a cluster, the node that was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}
