//! What the tokens with less power may ask for.
//!
//! A route that is not listed here is for `admin.token` alone, so a new one is safe by default.

use crate::broker::Role;

/// What any token needs to find its way.
const ALL: &[&str] = &["GET /time", "GET /whoami"];

/// Not a backup or a trace, which show everything that passes, nor the other tokens.
const READ: &[&str] = &[
    "GET /bans",
    "GET /client",
    "GET /client/subscriptions",
    "GET /clients",
    "GET /cluster",
    "GET /departures",
    "GET /exchanges",
    "GET /group",
    "GET /group/backlog",
    "GET /group/dead",
    "GET /group/delayed",
    "GET /group/history",
    "GET /group/members",
    "GET /group/payload",
    "GET /group/waiting",
    "GET /groups",
    "GET /history",
    "GET /metrics",
    "GET /quota",
    "GET /refusals",
    "GET /retained",
    "GET /retained/message",
    "GET /retained/tree",
    "GET /scheduled",
    "GET /status",
    "GET /user",
    "GET /users",
];

const USERS: &[&str] = &["DELETE /user", "GET /user", "GET /users", "PUT /user", "PUT /users"];

/// Each is a method and a path, without `/api/v1`.
pub fn routes_of(role: Role) -> impl Iterator<Item = &'static str> {
    let own = match role {
        Role::Read => READ,
        Role::Users => USERS,
    };
    ALL.iter().chain(own).copied()
}

pub fn allows(role: Role, method: &str, path: &str) -> bool {
    routes_of(role).any(|route| route.split_once(' ') == Some((method, path)))
}
