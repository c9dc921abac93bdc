//! Sessions by client id.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashmap::DashMap;

use crate::collections::Seeded;
use crate::session::{Services, Session};

/// Holds every session that has not ended. A session takes itself out as it ends, while it is
/// locked, so no session is locked under the table's locks.
#[derive(Default)]
pub(super) struct Registry(DashMap<ByClientId, (), Seeded>);

/// A session as its own key, which takes a third of the room of one beside it.
struct ByClientId(Arc<Session>);

impl Borrow<str> for ByClientId {
    fn borrow(&self) -> &str {
        self.0.account().client_id()
    }
}

impl Hash for ByClientId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.account().client_id().hash(state);
    }
}

impl PartialEq for ByClientId {
    fn eq(&self, other: &Self) -> bool {
        self.0.account().client_id() == other.0.account().client_id()
    }
}

impl Eq for ByClientId {}

impl Registry {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn client_ids(&self) -> Vec<Arc<str>> {
        self.0.iter().map(|session| session.key().0.account().client_id().clone()).collect()
    }

    pub fn all(&self) -> Vec<Arc<Session>> {
        self.0.iter().map(|session| session.key().0.clone()).collect()
    }

    pub fn get(&self, client_id: &str) -> Option<Arc<Session>> {
        self.0.get(client_id).map(|session| session.key().0.clone())
    }

    /// The client's session, or a new one that has not begun.
    pub fn get_or_create(&self, client_id: &str, services: &Arc<Services>) -> Arc<Session> {
        self.get(client_id).unwrap_or_else(|| {
            let new = ByClientId(Session::new(services, client_id.into()));
            self.0.entry(new).or_default().key().0.clone()
        })
    }

    pub fn remove(&self, client_id: &str) {
        self.0.remove(client_id);
    }
}
