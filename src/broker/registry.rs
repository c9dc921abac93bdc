//! Sessions by client id.

use std::sync::Arc;

use dashmap::DashMap;

use crate::collections::Seeded;
use crate::session::{Services, Session};

/// Holds every session that has not ended. A session takes itself out as it ends, while it is
/// locked, so no session is locked under the table's locks.
#[derive(Default)]
pub(super) struct Registry(DashMap<Arc<str>, Arc<Session>, Seeded>);

impl Registry {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn client_ids(&self) -> Vec<Arc<str>> {
        self.0.iter().map(|session| session.key().clone()).collect()
    }

    pub fn all(&self) -> Vec<Arc<Session>> {
        self.0.iter().map(|session| session.clone()).collect()
    }

    pub fn get(&self, client_id: &str) -> Option<Arc<Session>> {
        self.0.get(client_id).map(|session| session.clone())
    }

    /// The client's session, or a new one that has not begun.
    pub fn get_or_create(&self, client_id: &str, services: &Arc<Services>) -> Arc<Session> {
        let client_id: Arc<str> = client_id.into();
        self.0.entry(client_id.clone()).or_insert_with(|| Session::new(services, client_id)).clone()
    }

    pub fn remove(&self, client_id: &str) {
        self.0.remove(client_id);
    }
}
