//! The little that sets a bridge's queue apart from other groups, and a bridge from other members.

use super::{GroupName, MemberSpec};
use crate::config::{BRIDGE_CLIENT_PREFIX, BRIDGE_SHARE_NAME};
use crate::message::{Content, PublisherId};

impl GroupName {
    pub fn of_bridge(name: &str) -> Self {
        Self::new(BRIDGE_SHARE_NAME, name)
    }

    /// If so, its filter is only a name.
    #[inline]
    pub fn is_of_bridge(&self) -> bool {
        *self.share_name == *BRIDGE_SHARE_NAME
    }

    /// Whether this is the queue of the bridge that has this client id.
    #[inline]
    pub fn leads_back_to(&self, client_id: &str) -> bool {
        self.is_of_bridge() && client_id.strip_prefix(BRIDGE_CLIENT_PREFIX) == Some(&self.filter)
    }
}

impl MemberSpec {
    pub(super) fn is_of_bridge(&self) -> bool {
        self.outbox.client_id.starts_with(BRIDGE_CLIENT_PREFIX)
    }

    /// Out of line, since only bridges are asked.
    #[inline(never)]
    pub(super) fn has_published(&self, content: Content<'_>) -> bool {
        content.envelope().publisher == PublisherId::of(&self.outbox.client_id)
    }
}
