//! The users that were added at run time. `broker/access/users.rs` changes and stores them.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::RwLock;

use super::AclLines;
use super::hash::Hash;
use super::passwords::Account;
use crate::clock::Time;

/// How many users are looked at under one lock, so that a search holds up no login.
const WALK_STEP: usize = 512;

#[derive(Clone)]
pub struct User {
    /// As in a password file. Parsed, it would take twice the room.
    pub hash: Box<str>,
    pub acl: Option<AclLines>,
    pub changed_at: Time,
    /// Of its entry in the log.
    pub seq: u64,
}

/// It outlives reloads, and its locks are leaves. A tree never stops to rehash a million names.
#[derive(Default)]
pub struct Users {
    by_name: RwLock<BTreeMap<Arc<str>, User>>,
    /// Names whose certificates and tokens are refused, each with the seq of its entry.
    removed: RwLock<BTreeMap<Arc<str>, u64>>,
    /// It stays so when the last user is removed, which must not open a listener.
    has_had_any: AtomicBool,
}

impl Users {
    pub fn new(
        by_name: BTreeMap<Arc<str>, User>,
        removed: BTreeMap<Arc<str>, u64>,
        has_had_any: bool,
    ) -> Self {
        let has_had_any = (has_had_any || !by_name.is_empty()).into();
        Self { by_name: by_name.into(), removed: removed.into(), has_had_any }
    }

    pub fn has_had_any(&self) -> bool {
        self.has_had_any.load(SeqCst)
    }

    /// Turns logins on.
    pub fn expect_first(&self) {
        self.has_had_any.store(true, SeqCst);
    }

    pub fn count(&self) -> usize {
        self.by_name.read().len()
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.read().contains_key(name)
    }

    pub fn get(&self, name: &str) -> Option<User> {
        self.by_name.read().get(name).cloned()
    }

    pub fn insert(&self, name: Arc<str>, user: User) {
        self.by_name.write().insert(name, user);
    }

    pub fn remove(&self, name: &str) -> Option<User> {
        self.by_name.write().remove(name)
    }

    pub fn removed_count(&self) -> usize {
        self.removed.read().len()
    }

    pub fn is_removed(&self, name: &str) -> bool {
        self.removed.read().contains_key(name)
    }

    pub fn mark_removed(&self, name: &str, seq: u64) {
        self.removed.write().insert(name.into(), seq);
    }

    /// Returns the seq that it was marked with.
    pub fn forget_removed(&self, name: &str) -> Option<u64> {
        self.removed.write().remove(name)
    }

    /// Shows `visit` the users from `start` on, by name, for as long as it returns true.
    pub fn walk(&self, start: &str, mut visit: impl FnMut(&str, &User) -> bool) {
        let mut next = Some(Arc::<str>::from(start));
        while let Some(start) = next {
            let all = self.by_name.read();
            let mut rest = all.range::<str, _>((Included(&*start), Unbounded));
            if !rest.by_ref().take(WALK_STEP).all(|(name, user)| visit(name, user)) {
                return;
            }
            next = rest.next().map(|(name, _)| name.clone());
        }
    }

    pub(super) fn acl(&self, name: &str) -> Option<AclLines> {
        self.by_name.read().get(name)?.acl.clone()
    }

    pub(super) fn account(&self, name: &str) -> Option<Account> {
        self.by_name.read().get_key_value(name).and_then(account)
    }

    /// The account whose hashing time an unknown name borrows: that of the next name.
    pub(super) fn stand_in(&self, name: &str) -> Option<Account> {
        let all = self.by_name.read();
        all.range::<str, _>((Included(name), Unbounded)).chain(&*all).next().and_then(account)
    }
}

fn account((name, user): (&Arc<str>, &User)) -> Option<Account> {
    Some(Account { user: name.clone(), hash: Hash::parse(&user.hash).ok()?.into() })
}
