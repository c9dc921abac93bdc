//! The sessions that this broker's own bridges have with it.
//!
//! They are known by their client ids, which no client on the network may take. The configuration
//! vouches for them, so logins, the ACL and the limits on clients do not apply.

use std::net::Ipv4Addr;

use super::{Origin, Turn};
use crate::config::BRIDGE_CLIENT_PREFIX;

impl Origin {
    pub fn bridge() -> Self {
        let address = (Ipv4Addr::UNSPECIFIED, 0).into();
        Self::new(address, usize::MAX)
    }

    pub(crate) fn is_bridge(&self) -> bool {
        self.listener == usize::MAX
    }
}

impl Turn<'_> {
    pub(crate) fn is_bridge(&self) -> bool {
        self.client_id().starts_with(BRIDGE_CLIENT_PREFIX)
    }
}
