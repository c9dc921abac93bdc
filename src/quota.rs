//! What each user has of the broker's limits, and whether it may have more.

use dashmap::DashMap;
use dashmap::mapref::entry::Entry;

use crate::collections::Seeded;
use crate::config::{Config, UserId};
use crate::context::Context;
use crate::store::{Attendance, QueueId, Share, Shares};

/// One in so many of each limit is kept for users who have little.
const LAST_PART: u64 = 8;

/// What is counted here. The store counts a user's stored bytes.
#[derive(Clone, Copy)]
pub enum Resource {
    Connections,
    Sessions,
    Groups,
    RetainedBytes,
}

impl Resource {
    /// What `user` may have if that is set, and what all may have together.
    pub fn limits(self, user: UserId, config: &Config) -> (Option<u64>, usize) {
        let (limits, quota) = (&config.limits, config.limits.quotas.of(user));
        match self {
            Self::Connections => (quota.max_connections, limits.max_connections),
            Self::Sessions => (quota.max_sessions, limits.max_sessions),
            Self::Groups => (quota.max_groups, limits.max_groups),
            Self::RetainedBytes => (quota.max_retained_size, limits.max_retained_size),
        }
    }

    fn over_quota(self) -> &'static str {
        match self {
            Self::Connections => "the user is at its quota's max_connections",
            Self::Sessions => "the user is at its quota's max_sessions",
            Self::Groups => "the user is at its quota's max_groups",
            Self::RetainedBytes => "the user is at its quota's max_retained_size",
        }
    }

    fn kept_for_others(self) -> &'static str {
        match self {
            Self::Connections => "the rest of limits.max_connections is kept for other users",
            Self::Sessions => "the rest of limits.max_sessions is kept for other users",
            Self::Groups => "the rest of limits.max_groups is kept for other users",
            Self::RetainedBytes => "the rest of limits.max_retained_size is kept for other users",
        }
    }
}

/// A table for each [`Resource`], with a row for each user who has any. Its locks are leaves.
#[derive(Default)]
pub struct Usage([DashMap<UserId, u64, Seeded>; 4]);

impl Usage {
    pub fn of(&self, resource: Resource, user: UserId) -> u64 {
        self.0[resource as usize].get(&user).map_or(0, |used| *used)
    }

    pub fn add(&self, resource: Resource, user: UserId, change: isize) {
        if user == UserId::NOBODY {
            return;
        }
        match self.0[resource as usize].entry(user) {
            Entry::Vacant(row) => _ = row.insert(change.try_into().unwrap_or(0)),
            Entry::Occupied(mut row) => match row.get().saturating_add_signed(change as i64) {
                0 => _ = row.remove(),
                used => _ = row.insert(used),
            },
        }
    }

    /// Why `user` may not have `more`, while all users together have `total`.
    pub fn refusal(
        &self,
        (resource, total): (Resource, usize),
        user: UserId,
        more: impl FnOnce() -> u64,
        config: &Config,
    ) -> Option<&'static str> {
        let (quota, limit) = resource.limits(user, config);
        match quota.filter(|_| user != UserId::NOBODY) {
            Some(most) => {
                let more = more();
                (more > 0 && self.of(resource, user) + more > most).then(|| resource.over_quota())
            }
            None => (is_rest_for_others((total as u64, limit as u64), || self.of(resource, user))
                && must_leave_room(user, config)
                && more() > 0)
                .then(|| resource.kept_for_others()),
        }
    }
}

/// Whether what is left of `limit` is kept from a user who has `own` of `total`.
fn is_rest_for_others((total, limit): (u64, u64), own: impl FnOnce() -> u64) -> bool {
    let left = limit.saturating_sub(total);
    left <= limit / LAST_PART && own() >= left
}

/// Why `user` may not schedule `more` bytes. `all` is what all users have scheduled, and may.
pub fn refusal_to_schedule(
    user: UserId,
    more: u64,
    all: (u64, u64),
    context: &Context,
) -> Option<&'static str> {
    let config = context.config();
    match config.limits.quotas.of(user).max_stored_size.filter(|_| user != UserId::NOBODY) {
        Some(most) => (context.stored_bytes(user) + more > most)
            .then_some("the user is at its quota's max_stored_size"),
        None => (is_rest_for_others(all, || context.scheduled_bytes.of(user))
            && must_leave_room(user, &config))
        .then_some("the rest of the room for scheduled messages is kept for other users"),
    }
}

/// Where everyone is anonymous, there is no one to keep room for.
fn must_leave_room(user: UserId, config: &Config) -> bool {
    user != UserId::NOBODY && (user != UserId::ANONYMOUS || config.expects_logins())
}

/// Why the user who owns a queue may store no more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoredExcess {
    OverQuota,
    /// It has none, and its queues together are too large for the last of the store.
    KeptForOthers,
}

impl StoredExcess {
    /// If `queue` were to grow by `bytes`. A message that `was_scheduled` does not wait for the
    /// user's other scheduled ones, since those wait behind it.
    pub fn of(
        (queue, bytes): (QueueId, u64),
        shortage: Option<&Shares>,
        was_scheduled: bool,
        context: &Context,
    ) -> Option<Self> {
        let (user, config) = (UserId(context.store.owner_of(queue)?), &context.config());
        let size = match was_scheduled {
            true => context.store.owned_bytes(user.0) + bytes,
            false => context.stored_bytes(user) + bytes,
        };
        let is_large = |shares: &Shares| shares.judge(size, Attendance::Drained) != Share::Within;
        match config.limits.quotas.of(user).max_stored_size {
            Some(most) => (size > most).then_some(Self::OverQuota),
            None => (shortage.is_some_and(is_large) && must_leave_room(user, config))
                .then_some(Self::KeptForOthers),
        }
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::OverQuota => "a subscriber's user is at its quota's max_stored_size",
            Self::KeptForOthers => "the rest of storage.max_size is kept for other users",
        }
    }
}
