//! Numbering connections, and telling subscribers when they begin and end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::{Ending, Env};
use crate::clock::Time;
use crate::context::Context;
use crate::events::{self, Client, Event};
use crate::queue::{STATE_QUEUE, marks};
use crate::router::Router;
use crate::store::Recovered;

/// A connection's number is the microsecond in which it began, or the next that is free. So it
/// takes no memory of its own, and needs storing only against a clock that goes back.
pub struct Presence {
    context: Arc<Context>,
    router: Arc<Router>,
    last_number: AtomicU64,
}

impl Presence {
    pub(super) fn new(context: Arc<Context>, router: Arc<Router>) -> Self {
        Self { context, router, last_number: AtomicU64::new(0) }
    }

    pub(super) fn next_number(&self, now: Time) -> Time {
        let next = |last: u64| now.0.max(last.saturating_add(1));
        Time(next(self.last_number.update(SeqCst, SeqCst, next)))
    }

    pub fn recover(&self, recovered: &Recovered) {
        let stored = recovered.queues.get(&STATE_QUEUE).map_or(&[][..], |queue| &queue.marks);
        let last = stored.iter().find(|(key, _)| *key == marks::LAST_CONNECTION);
        self.last_number.store(last.map_or(0, |&(_, number)| number as u64), SeqCst);
    }

    /// Once the groups and sessions are back, tells them that all earlier connections have ended.
    pub fn announce_start(&self, now: Time) {
        if self.router.is_subscribed_to(events::STARTED) {
            self.publish(&Event::Started { connection: self.next_number(now).0 }, now);
        }
    }

    pub(super) fn announce_arrival(&self, number: Time, session_present: bool, env: &Env<'_>) {
        if self.is_wanted(events::CONNECTED, env) {
            let user = env.account().user();
            let client = describe(number, user.as_deref(), env);
            self.publish(&Event::Connected { client, session_present }, env.now);
        }
    }

    pub(super) fn announce_departure(&self, number: Time, ending: Ending, env: &Env<'_>) {
        if self.is_wanted(events::DISCONNECTED, env) {
            let (user, detail) = (env.account().user(), ending.detail());
            let client = describe(number, user.as_deref(), env);
            self.publish(&Event::Disconnected { client, cause: ending.cause(), detail }, env.now);
        }
    }

    fn is_wanted(&self, topic: &str, env: &Env<'_>) -> bool {
        !env.account().is_internal() && self.router.is_subscribed_to(topic)
    }

    fn publish(&self, event: &Event<'_>, now: Time) {
        // Read with the journal locked, so that the stored number never falls.
        let mut journal = self.context.store.journal();
        journal.set_unhurried();
        journal.set_mark(STATE_QUEUE, marks::LAST_CONNECTION, self.last_number.load(SeqCst).into());
        drop(journal);
        self.router.publish_event(event, now);
    }
}

fn describe<'a>(number: Time, user: Option<&'a str>, env: &Env<'a>) -> Client<'a> {
    let address = env.account().address();
    Client { client_id: env.client_id(), user, address, connection: number.0 }
}
