//! Each user's sessions, so that a change to one user need not look at all the others.

use std::sync::{Arc, Weak};

use dashmap::DashMap;

use super::Session;
use crate::collections::{Keyed, Seeded, SmallSet};

/// A session is listed under its user while it is live, and under a CONNECT's user while that is
/// judged. Its locks are leaves.
#[derive(Default)]
pub struct Owners(DashMap<Arc<str>, SmallSet<Weak<Session>>, Seeded>);

impl Keyed for Weak<Session> {
    type Key<'a> = *const Session;

    fn key(&self) -> *const Session {
        self.as_ptr()
    }

    fn has_key(&self, key: *const Session) -> bool {
        self.as_ptr() == key
    }
}

impl Owners {
    /// Lock each, and see whether it [is the user's](super::LockedSession::is_owned_by).
    pub fn sessions_of(&self, user: &str) -> Vec<Arc<Session>> {
        self.0.get(user).map_or_else(Vec::new, |all| all.iter().filter_map(Weak::upgrade).collect())
    }

    pub fn count_of(&self, user: &str) -> usize {
        self.0.get(user).map_or(0, |sessions| sessions.len())
    }

    pub(super) fn add(&self, user: Option<Arc<str>>, session: &Weak<Session>) {
        if let Some(user) = user {
            self.0.entry(user).or_default().insert(session.clone());
        }
    }

    pub(super) fn remove(&self, user: Option<Arc<str>>, session: &Weak<Session>) {
        if let Some(user) = user {
            self.0.remove_if_mut(&user, |_, sessions| {
                sessions.remove(session.as_ptr());
                sessions.is_empty()
            });
        }
    }
}
