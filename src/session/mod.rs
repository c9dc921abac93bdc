//! One client's session: the MQTT state machine, with no sockets and no clock.
//!
//! [`LockedSession`] coordinates parts that each keep their own state: `inbound` for what the
//! client publishes, `outbound` for what it subscribes to, `lifetime` for its will and expiry, and
//! `connection` for what lasts only while it is connected.

mod connect;
mod connection;
mod env;
mod farewells;
mod final_outputs;
mod inbound;
mod keep_alive;
mod lifecycle;
mod lifetime;
mod login;
mod nodes;
mod outbound;
mod owners;
mod presence;
mod record;
mod report;
mod restore;
mod serve;
mod services;
mod throttle;
mod traffic;
mod unread;
mod will;
mod work;

use std::sync::{Arc, Weak};

pub use connect::ConnectRequest;
use connection::ConnectionState;
use env::Env;
pub use farewells::{Farewell, Farewells};
use final_outputs::FinalOutputs;
use inbound::Inbound;
pub use keep_alive::Timeout;
pub use lifecycle::{Attachment, Ending};
use lifetime::Lifetime;
pub use login::{CertificateCheck, Origin};
pub(crate) use login::{USER_REMOVED, has_certificate_logins};
pub use nodes::NodeId;
use outbound::Outbound;
pub use record::{SessionRecord, SubscriptionRecord, WillRecord};
pub use report::{ClientReport, ConnectionReport, SubscriptionReport};
pub use restore::{Restoring, publish_stored_will};
pub use services::Services;
pub use traffic::Counts;
use traffic::Traffic;
pub use unread::Unread;
pub use work::WorkBudget;

use crate::auth::Account;
use crate::clock::Time;
use crate::lock::Mutex;
use crate::lock::rank::SESSION;
use crate::outbox::Outbox;
use crate::queue::Saved;
use crate::timer::TimerTask;

/// All that the broker keeps for one client id, between connections too.
///
/// It has at most one connection at a time. That connection's task locks it for each read and each
/// poll, and so do timers, operators, and a CONNECT that takes it over. Publishers never do: they
/// reach the client through its [`Outbox`].
pub struct Session {
    services: Weak<Services>,
    /// For its timer.
    itself: Weak<Session>,
    outbox: Arc<Outbox>,
    state: Mutex<State, SESSION>,
}

#[derive(Default)]
struct State {
    connection: Option<ConnectionState>,
    final_outputs: FinalOutputs,
    inbound: Inbound,
    outbound: Outbound,
    lifetime: Lifetime,
    traffic: Traffic,
    /// Its [`SessionRecord`], if it is persistent, and otherwise its [`WillRecord`].
    saved: Saved,
}

/// A session while it is locked for one piece of work.
///
/// It only decides which part acts, and in which order: `serve.rs` for a connected client's packets
/// and polls, `lifecycle.rs` for the beginning and end of connections and of the session.
pub struct LockedSession<'a> {
    env: Env<'a>,
    state: &'a mut State,
    itself: &'a Weak<Session>,
}

impl Session {
    /// It has not begun until a CONNECT is accepted, or its record is restored.
    pub fn new(services: &Arc<Services>, client_id: Arc<str>) -> Arc<Self> {
        Arc::new_cyclic(|itself| Self {
            services: Arc::downgrade(services),
            itself: itself.clone(),
            outbox: Outbox::new(services.context.clone(), client_id),
            state: Mutex::default(),
        })
    }

    pub fn account(&self) -> &Account {
        &self.outbox.account
    }

    /// Locks the session for as long as `work` takes.
    #[inline]
    pub fn with<R>(
        &self,
        services: &Services,
        now: Time,
        work: impl FnOnce(&mut LockedSession<'_>) -> R,
    ) -> R {
        let (state, config) = (&mut *self.state.lock(), services.context.config());
        let env = Env::new(services, &config.limits, &self.outbox, now);
        work(&mut LockedSession { env, state, itself: &self.itself })
    }
}

impl TimerTask for Session {
    fn on_timer(&self, now: Time) {
        if let Some(services) = self.services.upgrade() {
            self.with(&services, now, |session| session.on_timer());
        }
    }
}

#[cfg(test)]
mod tests {
    /// The allocator's next size is 320, and every connection has one.
    #[test]
    fn a_session_fits_256_bytes_with_its_counts() {
        let size = size_of::<([usize; 2], super::Session)>();
        assert!(size <= 256, "{size}");
    }
}
