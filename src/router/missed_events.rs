//! Telling a subscriber that was full that it has missed events.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Matches, Publisher, Router, Subscriber, Subscribers, WhenBlocked};
use crate::clock::Time;
use crate::collections::{Keyed, Map};
use crate::context::Context;
use crate::events::{self, Event};
use crate::store::Wait;
use crate::timer::{Timer, TimerTask};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Counts what each subscriber has missed, until it has room to be told. It is not stored: after a
/// restart, `started` says all there is to know of who is connected.
///
/// Only the timer queue is locked under its lock.
pub(super) struct MissedEvents {
    context: Arc<Context>,
    router: Weak<Router>,
    this: Weak<Self>,
    /// By the subscriber's key. Each try drops those that do not subscribe to the news.
    counts: Mutex<(Map<usize, u64>, Timer)>,
}

impl MissedEvents {
    pub fn new(context: Arc<Context>, router: Weak<Router>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            context,
            router,
            this: this.clone(),
            counts: Mutex::default(),
        })
    }

    #[cold]
    pub fn note(&self, subscriber: &Subscriber, now: Time) {
        self.add(subscriber, 1, now);
    }

    fn add(&self, subscriber: &Subscriber, count: u64, now: Time) {
        let (counts, timer) = &mut *self.counts.lock();
        *counts.entry(subscriber.key()).or_default() += count;
        self.context.timers.schedule(timer, now + RETRY_AFTER, &self.this);
    }

    fn take(&self) -> Map<usize, u64> {
        let (counts, timer) = &mut *self.counts.lock();
        self.context.timers.cancel(timer);
        std::mem::take(counts)
    }
}

impl TimerTask for MissedEvents {
    fn on_timer(&self, now: Time) {
        let Some(router) = self.router.upgrade() else { return };
        let (mut counts, routes) = (self.take(), router.routes());
        let all = routes.matches(events::MISSED.as_bytes());
        for subscriber in all.subscribers() {
            let Some(count) = counts.remove(&subscriber.key()) else { continue };
            let event = [Event::Missed { count }.to_publication(&self.context.clock, now)];
            let alone = Subscribers::One(subscriber.clone());
            let matches = Matches([&alone].into_iter().collect());
            let publisher = Publisher::new(None, WhenBlocked::RefuseIfFull);
            if routes.publish(&event, &matches, publisher, &mut Wait::default(), now).is_err() {
                self.add(subscriber, count, now);
            }
        }
    }
}
