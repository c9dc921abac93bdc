//! All sessions, and what they share.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arc_swap::{ArcSwap, Guard};
use dashmap::DashMap;
use parking_lot::Mutex;

use super::Session;
use super::lifecycle::Ending;
use super::storage_watch::StorageWatch;
use crate::auth::{Auth, AuthError, Gatekeeper};
use crate::clock::Time;
use crate::collections::Seeded;
use crate::config::Config;
use crate::context::Context;
use crate::outbox::Outbox;
use crate::protocol::{Reason, Violation};
use crate::router::Router;

pub(super) const SHUTTING_DOWN: Violation =
    Violation::new(Reason::ServerShuttingDown, "the broker is shutting down");

pub struct Broker {
    pub context: Arc<Context>,
    pub router: Router,
    auth: ArcSwap<Auth>,
    pub(super) gatekeeper: Gatekeeper,
    /// No session is locked under its locks.
    sessions: DashMap<Arc<str>, Arc<Session>, Seeded>,
    pub(super) connected: AtomicUsize,
    pub(super) persistent: AtomicUsize,
    pub(super) storage_watch: Arc<StorageWatch>,
    is_stopping: AtomicBool,
}

impl Broker {
    pub(super) fn new(context: Arc<Context>, auth: Auth) -> Arc<Self> {
        Arc::new_cyclic(|broker| Self {
            storage_watch: StorageWatch::new(broker.clone()),
            router: Router::new(context.clone()),
            context,
            auth: ArcSwap::from_pointee(auth),
            gatekeeper: Gatekeeper::new(),
            sessions: DashMap::default(),
            connected: AtomicUsize::new(0),
            persistent: AtomicUsize::new(0),
            is_stopping: AtomicBool::new(false),
        })
    }

    pub(super) fn auth(&self) -> Guard<Arc<Auth>> {
        self.auth.load()
    }

    pub fn session_count(&self) -> usize {
        self.sessions.len()
    }

    pub fn connected_count(&self) -> usize {
        self.connected.load(SeqCst)
    }

    /// Sessions that outlive their connection.
    pub fn persistent_count(&self) -> usize {
        self.persistent.load(SeqCst)
    }

    /// In no order.
    pub fn client_ids(&self) -> Vec<Arc<str>> {
        self.sessions.iter().map(|session| session.key().clone()).collect()
    }

    /// The client's session, or a new one that has not begun.
    pub(super) fn session(self: &Arc<Self>, client_id: &str) -> Arc<Session> {
        let client_id: Arc<str> = client_id.into();
        let create = |itself: &_| Session {
            broker: Arc::downgrade(self),
            itself: std::sync::Weak::clone(itself),
            outbox: Outbox::new(self.context.clone(), client_id.clone()),
            state: Mutex::default(),
        };
        self.sessions.entry(client_id.clone()).or_insert_with(|| Arc::new_cyclic(create)).clone()
    }

    pub(super) fn find(&self, client_id: &str) -> Option<Arc<Session>> {
        self.sessions.get(client_id).map(|session| session.clone())
    }

    pub(super) fn unregister(&self, client_id: &str) {
        self.sessions.remove(client_id);
    }

    fn all_sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.iter().map(|session| session.clone()).collect()
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(SeqCst)
    }

    /// Puts new settings in force, or on an error leaves the old ones.
    pub fn reload(&self, config: Config, now: Time) -> Result<(), AuthError> {
        self.auth.store(Arc::new(Auth::load(&config.auth)?));
        self.context.store.set_max_size(config.storage.max_size);
        self.context.set_config(config);
        self.router.reconfigure_groups(now);
        self.reconfigure_sessions(now);
        Ok(())
    }

    /// Applies what is in force to every session, and drops the clients that have lost access.
    pub fn reconfigure_sessions(&self, now: Time) {
        for session in self.all_sessions() {
            session.with(self, now, |turn| turn.reconfigure());
        }
    }

    /// Ends every connection, and refuses new ones.
    pub fn shut_down(&self, now: Time) {
        self.is_stopping.store(true, SeqCst);
        for session in self.all_sessions() {
            session.with(self, now, |turn| turn.disconnect(Ending::ByBroker(SHUTTING_DOWN)));
        }
    }
}
