//! The broker as a whole: the registry of sessions, recovery, and what an operator can see and do.

mod access;
mod clock_watch;
mod inspect;
mod memos;
mod recovery;
mod registry;
mod storage_watch;

use std::sync::{Arc, Weak};

use access::KeyWatch;
pub use access::{
    AccessError, AdminToken, AdminTokens, FollowedTokens, Password, Role, StoredBans, StoredUsers,
    UserChange,
};
pub use clock_watch::{ClockWatch, StoredClock};
use memos::Memos;
use registry::Registry;
use storage_watch::StorageWatch;

use crate::auth::{Auth, AuthError, Gatekeeper};
use crate::clock::Time;
use crate::config::Config;
use crate::context::Context;
use crate::exchanges::Exchanges;
use crate::protocol::{Reason, Violation};
use crate::router::Router;
use crate::scheduled::Schedule;
use crate::session::{Attachment, ConnectRequest, Ending, Services, Session};
pub use crate::session::{
    ClientReport, ConnectionReport, Counts, Farewell, Farewells, NodeId, SubscriptionReport,
};
use crate::timer::TimerTask;
pub use crate::trace::{Direction, Line, Selector, Trace};

const SHUTTING_DOWN: Violation =
    Violation::new(Reason::ServerShuttingDown, "the broker is shutting down");

/// All that a broker is, but for its sockets and threads. Every thread shares it. It has no lock
/// of its own, and its methods lock one session at a time.
pub struct Broker {
    pub context: Arc<Context>,
    pub router: Arc<Router>,
    pub exchanges: Arc<Exchanges>,
    pub schedule: Arc<Schedule>,
    pub memos: Memos,
    pub(crate) services: Arc<Services>,
    pub(crate) gatekeeper: Gatekeeper,
    pub admin_tokens: AdminTokens,
    /// Held to change users, bans or the files that they must agree with, and before any session.
    access_changes: parking_lot::Mutex<()>,
    key_watch: Arc<KeyWatch>,
    sessions: Registry,
    storage_watch: Arc<StorageWatch>,
}

impl Broker {
    fn new(context: Arc<Context>, auth: Auth, admin_tokens: AdminTokens) -> Arc<Self> {
        Arc::new_cyclic(|broker: &Weak<Self>| {
            let storage_watch = StorageWatch::new(broker.clone());
            let key_watch = KeyWatch::new(broker.clone());
            let broker = broker.clone();
            let unregister =
                move |id: &str| _ = broker.upgrade().inspect(|broker| broker.sessions.remove(id));
            let services = Services::new(context.clone(), auth, Box::new(unregister));
            Self {
                memos: Memos::new(context.store.clone()),
                context,
                router: services.router.clone(),
                exchanges: services.exchanges.clone(),
                schedule: services.schedule.clone(),
                services,
                gatekeeper: Gatekeeper::new(),
                admin_tokens,
                access_changes: Default::default(),
                key_watch,
                sessions: Registry::default(),
                storage_watch,
            }
        })
    }

    /// Reads the clock, so it is for the edges only.
    #[inline]
    pub fn now(&self) -> Time {
        self.context.clock.now()
    }

    pub fn users(&self) -> StoredUsers<'_> {
        StoredUsers(self)
    }

    pub fn bans(&self) -> StoredBans<'_> {
        StoredBans(self)
    }

    /// What a client's origin calls the node that carries it. `None` if too many have come and gone.
    pub fn node_id(&self, name: &str) -> Option<NodeId> {
        self.services.nodes.id(name)
    }

    pub fn session_count(&self) -> usize {
        self.sessions.len()
    }

    pub fn connected_count(&self) -> usize {
        self.services.connected_count()
    }

    /// Sessions that outlive their connection.
    pub fn persistent_count(&self) -> usize {
        self.services.persistent_count()
    }

    /// In no order.
    pub fn client_ids(&self) -> Vec<Arc<str>> {
        self.sessions.client_ids()
    }

    /// Gives a CONNECT its session. Returns that, and the connection's epoch in it, or `None` if it
    /// has to try again in its next turn.
    pub(crate) fn connect(
        &self,
        mut request: ConnectRequest<'_>,
        now: Time,
    ) -> Result<Option<(Arc<Session>, u32)>, Violation> {
        // The session that is found may end before it is locked, or for a clean start.
        loop {
            let session = self.sessions.get_or_create(request.client_id(), &self.services);
            match session.with(&self.services, now, |it| it.connect(&mut request))? {
                Attachment::Attached(epoch) => return Ok(Some((session, epoch))),
                Attachment::Busy => return Ok(None),
                Attachment::Ended => {}
            }
        }
    }

    /// Puts new settings in force, or on an error leaves the old ones.
    pub fn reload(&self, config: Config, now: Time) -> Result<(), AuthError> {
        let (auth, alone) = (Auth::load(&config.auth)?, self.access_changes.lock());
        self.services.set_auth(auth.after(&self.services.auth())?);
        drop(alone);
        self.key_watch.on_timer(now);
        self.context.store.set_max_size(config.storage.max_size);
        self.context.set_config(config);
        self.router.reconfigure_groups(now);
        self.reconfigure_sessions(now);
        Ok(())
    }

    /// Applies what is in force to every session, and drops the clients that have lost access.
    pub fn reconfigure_sessions(&self, now: Time) {
        for session in self.sessions.all() {
            session.with(&self.services, now, |session| session.reconfigure());
        }
    }

    /// Ends every connection, and refuses new ones.
    pub fn shut_down(&self, now: Time) {
        self.services.begin_stopping();
        for session in self.sessions.all() {
            session.with(&self.services, now, |session| {
                session.disconnect(Ending::ByBroker(SHUTTING_DOWN))
            });
        }
        while self.router.publish_dead_letter_events(now) {}
    }
}
