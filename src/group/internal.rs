//! The group that is an internal client's own queue.

use super::GroupName;
use crate::auth::Account;
use crate::config::INTERNAL_SHARE_NAME;

impl GroupName {
    pub fn of_internal_client(name: &str) -> Self {
        Self::new(INTERNAL_SHARE_NAME, name)
    }

    /// If so, its filter is only the client's name, and the configuration says what it collects.
    #[inline]
    pub fn is_internal(&self) -> bool {
        *self.share_name == *INTERNAL_SHARE_NAME
    }

    /// Whether this is that client's own queue, which takes nothing that the client publishes.
    #[inline]
    pub fn is_queue_of(&self, client: &Account) -> bool {
        client.internal_name() == Some(&self.filter) && self.is_internal()
    }
}
