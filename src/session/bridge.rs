//! The sessions that this broker's own bridges have with it.
//!
//! They are known by their client ids, which no client on the network may take. The configuration
//! vouches for them, so logins, the ACL and the limits on clients do not apply.

use std::net::Ipv4Addr;

use super::{Broker, Origin, Turn};
use crate::clock::Time;
use crate::config::BRIDGE_CLIENT_PREFIX;

impl Origin {
    pub fn bridge() -> Self {
        let address = (Ipv4Addr::UNSPECIFIED, 0).into();
        Self::new(address, usize::MAX)
    }

    pub(super) fn is_bridge(&self) -> bool {
        self.listener == usize::MAX
    }
}

impl Turn<'_> {
    pub(super) fn is_bridge(&self) -> bool {
        self.client_id().starts_with(BRIDGE_CLIENT_PREFIX)
    }
}

impl Broker {
    /// Ends those of a session's subscriptions that are not `wanted`, connected or not.
    pub fn keep_subscriptions(&self, client_id: &str, wanted: impl Fn(&str) -> bool, now: Time) {
        self.with_session(client_id, now, |turn| {
            let texts = turn.state.subscriptions.iter().map(|it| it.text.clone());
            for text in Vec::from_iter(texts.filter(|text| !wanted(text))) {
                if let Some(subscription) = turn.state.subscriptions.remove(&text) {
                    turn.cancel(*subscription);
                }
            }
        });
    }
}
