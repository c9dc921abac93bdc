//! Logins that another party vouches for.

mod service;
mod tokens;

use crate::support::*;

/// Whether the client's publish there passes the ACL.
pub fn may_write(client: &mut Client, topic: &str) -> bool {
    client.try_publish(Message::new(topic, "")) != reason::NOT_AUTHORIZED
}
