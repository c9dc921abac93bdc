//! What an operator sees of clients, and can do to them.

use super::{Broker, ClientReport, Farewells, Selector, SubscriptionReport, Trace};
use crate::clock::Time;
use crate::protocol::{Reason, Violation};
use crate::session::{Ending, LockedSession};

const BY_OPERATOR: Ending = Ending::ByBroker(Violation::new(
    Reason::AdministrativeAction,
    "an operator ended the connection",
));

impl Broker {
    /// `None` if the client has no session.
    pub(crate) fn with_session<R>(
        &self,
        client_id: &str,
        now: Time,
        work: impl FnOnce(&mut LockedSession<'_>) -> R,
    ) -> Option<R> {
        let session = self.sessions.get(client_id)?;
        session.with(&self.services, now, |session| session.is_live().then(|| work(session)))
    }

    pub fn client(&self, client_id: &str, now: Time) -> Option<ClientReport> {
        self.with_session(client_id, now, |session| ClientReport::of(session))
    }

    /// Up to `count` of a client's subscriptions, in no order.
    pub fn subscriptions(
        &self,
        client_id: &str,
        count: usize,
        now: Time,
    ) -> Option<Vec<SubscriptionReport>> {
        self.with_session(client_id, now, |session| SubscriptionReport::list(session, count))
    }

    pub fn departures(&self) -> &Farewells {
        &self.services.departures
    }

    pub fn refusals(&self) -> &Farewells {
        &self.services.refusals
    }

    /// It runs until it is dropped. `None` if too many are running.
    pub fn trace(&self, selector: Selector) -> Option<Trace> {
        self.services.traces.start(selector)
    }

    /// Ends the client's connection. Returns whether it had one, or `None` if it is unknown.
    pub fn kick(&self, client_id: &str, now: Time) -> Option<bool> {
        self.with_session(client_id, now, |session| session.disconnect(BY_OPERATOR))
    }

    /// Ends the client's session, with its backlog. Returns whether there was one.
    pub fn forget(&self, client_id: &str, now: Time) -> bool {
        let end = |session: &mut LockedSession<'_>| {
            session.disconnect(BY_OPERATOR);
            session.end();
        };
        self.with_session(client_id, now, end).is_some()
    }
}
