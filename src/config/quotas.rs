//! The `[quota_defaults]` and `[[quota]]` tables: what one user may have.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::error::Mistake;
use super::values::{Count, Size};

/// Stands for a user name. It is stored, so it must not change between runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UserId(pub u64);

impl UserId {
    /// Stands for the broker and its operator, who have no quota.
    pub const NOBODY: Self = Self(0);
    /// All clients without a user name.
    pub const ANONYMOUS: Self = Self(1);

    pub fn of(user: Option<&str>) -> Self {
        match user {
            None | Some("") => Self::ANONYMOUS,
            Some(name) => Self(xxhash_rust::xxh3::xxh3_64(name.as_bytes())),
        }
    }
}

/// What one client may publish in a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PublishRate {
    pub messages: Option<u64>,
    pub bytes: Option<u64>,
}

/// Without a maximum, a user may have all of the broker's limit but the part that is kept for others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub max_connections: Option<u64>,
    pub max_sessions: Option<u64>,
    pub max_groups: Option<u64>,
    pub max_retained_size: Option<u64>,
    pub max_stored_size: Option<u64>,
    /// Of each of its clients.
    pub publish_rate: PublishRate,
}

/// Every user's [`Quota`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quotas {
    defaults: Quota,
    by_user: BTreeMap<UserId, Quota>,
    limits_any_rate: bool,
}

impl Quotas {
    pub fn of(&self, user: UserId) -> &Quota {
        self.by_user.get(&user).unwrap_or(&self.defaults)
    }

    /// `None` is no limit. `user` is asked only if that makes a difference.
    #[inline]
    pub fn publish_rate(&self, user: impl FnOnce() -> UserId) -> Option<PublishRate> {
        if !self.limits_any_rate {
            return None;
        }
        let quota = if self.by_user.is_empty() { &self.defaults } else { self.of(user()) };
        Some(quota.publish_rate).filter(|&rate| rate != PublishRate::default())
    }

    pub fn limits_any_rate(&self) -> bool {
        self.limits_any_rate
    }

    pub fn limits_any_stored_size(&self) -> bool {
        self.all().any(|quota| quota.max_stored_size.is_some())
    }

    fn all(&self) -> impl Iterator<Item = &Quota> {
        self.by_user.values().chain([&self.defaults])
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of quotas")]
pub(super) struct QuotaTable {
    user: Option<Spanned<String>>,
    max_connections: Option<Count<u64, 0>>,
    max_sessions: Option<Count<u64, 0>>,
    max_groups: Option<Count<u64, 0>>,
    max_retained_size: Option<Size<u64>>,
    max_stored_size: Option<Size<u64>>,
    max_publish_rate: Option<Spanned<Count<u64>>>,
    max_publish_bytes: Option<Spanned<Size<u64>>>,
}

impl QuotaTable {
    fn over(&self, base: Quota) -> Quota {
        let messages = self.max_publish_rate.as_ref().map(|it| it.get_ref().0);
        let bytes = self.max_publish_bytes.as_ref().map(|it| it.get_ref().0);
        Quota {
            max_connections: self.max_connections.map(|it| it.0).or(base.max_connections),
            max_sessions: self.max_sessions.map(|it| it.0).or(base.max_sessions),
            max_groups: self.max_groups.map(|it| it.0).or(base.max_groups),
            max_retained_size: self.max_retained_size.map(|it| it.0).or(base.max_retained_size),
            max_stored_size: self.max_stored_size.map(|it| it.0).or(base.max_stored_size),
            publish_rate: PublishRate {
                messages: messages.or(base.publish_rate.messages),
                bytes: bytes.or(base.publish_rate.bytes),
            },
        }
    }

    fn check_as_defaults(&self) -> Result<(), Mistake> {
        const RATE: &str = "the rate for all clients belongs in [limits]";
        match (&self.user, &self.max_publish_rate, &self.max_publish_bytes) {
            (Some(user), ..) => Err(Mistake::at(user, "`user` belongs in a [[quota]] table")),
            (_, Some(rate), _) => Err(Mistake::at(rate, RATE)),
            (.., Some(rate)) => Err(Mistake::at(rate, RATE)),
            _ => Ok(()),
        }
    }
}

/// `publish_rate` is that of `[limits]`.
pub(super) fn resolve(
    defaults: &QuotaTable,
    tables: &[Spanned<QuotaTable>],
    publish_rate: PublishRate,
) -> Result<Quotas, Mistake> {
    defaults.check_as_defaults()?;
    let defaults = defaults.over(Quota { publish_rate, ..Quota::default() });
    let mut quotas = Quotas { defaults, ..Quotas::default() };
    for table in tables {
        let Some(user) = &table.get_ref().user else {
            return Err(Mistake::at(table, "a [[quota]] table needs a `user`"));
        };
        let (id, quota) = (UserId::of(Some(user.get_ref())), table.get_ref().over(defaults));
        if quotas.by_user.insert(id, quota).is_some() {
            return Err(Mistake::at(user, "this user has a [[quota]] table already"));
        }
    }
    let limits_any_rate = quotas.all().any(|it| it.publish_rate != PublishRate::default());
    Ok(Quotas { limits_any_rate, ..quotas })
}
