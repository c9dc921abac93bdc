//! What a session uses of the broker.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arc_swap::{ArcSwap, Guard};

use super::Farewells;
use super::nodes::NodeNames;
use super::owners::Owners;
use super::presence::Presence;
use crate::auth::{Auth, Bans};
use crate::config::UserId;
use crate::context::Context;
use crate::exchanges::Exchanges;
use crate::quota::Resource;
use crate::router::Router;
use crate::scheduled::Schedule;
use crate::trace::Traces;

/// Takes the session with this client id out of the registry. It locks no session.
type Unregister = Box<dyn Fn(&str) + Send + Sync>;

/// The parts of the broker that all sessions share. No session looks up another through it.
pub struct Services {
    pub context: Arc<Context>,
    pub router: Arc<Router>,
    pub exchanges: Arc<Exchanges>,
    pub schedule: Arc<Schedule>,
    pub presence: Presence,
    pub departures: Farewells,
    pub refusals: Farewells,
    pub traces: Arc<Traces>,
    pub owners: Owners,
    pub bans: Bans,
    pub nodes: NodeNames,
    auth: ArcSwap<Auth>,
    connected: AtomicUsize,
    persistent: AtomicUsize,
    is_stopping: AtomicBool,
    unregister: Unregister,
}

impl Services {
    pub fn new(context: Arc<Context>, auth: Auth, unregister: Unregister) -> Arc<Self> {
        context.acl.store(auth.acl());
        let router = Router::new(context.clone());
        Arc::new(Self {
            exchanges: Arc::new(Exchanges::new(context.clone(), router.groups.clone())),
            schedule: Schedule::new(context.clone(), router.clone()),
            presence: Presence::new(context.clone(), router.clone()),
            departures: Farewells::default(),
            refusals: Farewells::default(),
            traces: Arc::default(),
            context,
            router,
            owners: Owners::default(),
            bans: Bans::default(),
            nodes: NodeNames::default(),
            auth: ArcSwap::from_pointee(auth),
            connected: AtomicUsize::new(0),
            persistent: AtomicUsize::new(0),
            is_stopping: AtomicBool::new(false),
            unregister,
        })
    }

    pub fn auth(&self) -> Guard<Arc<Auth>> {
        self.auth.load()
    }

    pub fn set_auth(&self, auth: Auth) {
        self.context.acl.store(auth.acl());
        self.auth.store(Arc::new(auth));
    }

    pub fn connected_count(&self) -> usize {
        self.connected.load(SeqCst)
    }

    pub fn persistent_count(&self) -> usize {
        self.persistent.load(SeqCst)
    }

    pub(super) fn count_connected(&self, user: UserId, change: isize) {
        self.context.usage.add(Resource::Connections, user, change);
        self.connected.fetch_add(change.cast_unsigned(), SeqCst);
    }

    pub(super) fn count_persistent(&self, user: UserId, change: isize) {
        self.context.usage.add(Resource::Sessions, user, change);
        self.persistent.fetch_add(change.cast_unsigned(), SeqCst);
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(SeqCst)
    }

    /// From now on every CONNECT is refused.
    pub fn begin_stopping(&self) {
        self.is_stopping.store(true, SeqCst);
    }

    pub(super) fn unregister(&self, client_id: &str) {
        (self.unregister)(client_id);
    }
}
