//! The surroundings in which a session's parts work.

use std::cell::Cell;
use std::sync::Arc;

use super::{Services, WorkBudget};
use crate::auth::Account;
use crate::clock::Time;
use crate::config::{Limits, OnDenied, PublishRate, UserId};
use crate::context::Context;
use crate::metrics::Counter;
use crate::outbox::{Locked, Outbox};
use crate::quota::Resource;
use crate::store::{QueueId, Store};

/// The broker, the client's outbox and the time, for one locking of a session. It holds none of
/// the session's state, so a part that is given it cannot touch another part.
pub(super) struct Env<'a> {
    pub services: &'a Services,
    pub limits: &'a Limits,
    pub outbox: &'a Arc<Outbox>,
    pub now: Time,
    pub budget: WorkBudget,
    /// Whether the client has sent something whose result it may be waiting for.
    pub has_request: Cell<bool>,
}

impl<'a> Env<'a> {
    #[inline]
    pub fn new(
        services: &'a Services,
        limits: &'a Limits,
        outbox: &'a Arc<Outbox>,
        now: Time,
    ) -> Self {
        Self {
            services,
            limits,
            outbox,
            now,
            budget: WorkBudget::default(),
            has_request: Cell::new(false),
        }
    }

    #[inline]
    pub fn context(&self) -> &'a Arc<Context> {
        &self.services.context
    }

    #[inline]
    pub fn store(&self) -> &'a Store {
        &self.services.context.store
    }

    #[inline]
    pub fn lock_outbox(&self) -> Locked<'a> {
        self.outbox.lock(self.now)
    }

    #[inline]
    pub fn account(&self) -> &'a Account {
        &self.outbox.account
    }

    #[inline]
    pub fn client_id(&self) -> &'a str {
        self.account().client_id()
    }

    /// Whether the session outlives its connection, and so a restart.
    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.outbox.admission.is_durable()
    }

    /// The queue of a persistent session's backlog. Its id also names the session in the store.
    #[inline]
    pub fn stored_queue(&self) -> Option<QueueId> {
        self.outbox.admission.durable_id()
    }

    /// A worker whose answers bring it more messages at once was waiting for those.
    #[inline]
    pub fn note_if_answers_freed_work(&self, written_before: u32) {
        self.has_request.update(|has| has || self.outbox.messages_written() != written_before);
    }

    /// Whether a denial that the client cannot be told of ends its connection.
    pub fn disconnects_on_denial(&self) -> bool {
        self.context().config().auth.on_denied == OnDenied::Disconnect
    }

    /// Counts a publish or a will that is denied, and logs the first of each connection.
    #[cold]
    pub fn report_denial(&self, topic: &[u8]) {
        self.context().metrics.add(Counter::PublishesDenied, 1);
        self.count_denial(topic);
        if self.account().note_denied_publish() {
            let topic = String::from_utf8_lossy(topic);
            tracing::warn!(client = self.client_id(), topic = &*topic, "denied a publish");
        }
    }

    /// For the topic of a publish, or the filter of a subscription.
    #[cold]
    pub fn count_denial(&self, topic: &[u8]) {
        self.account().count_denial();
        if let Some(tap) = self.services.traces.tap(self.client_id(), self.now) {
            tap.denial(topic);
        }
    }

    /// Why `user` may not have one more, while all users together have `total`.
    pub fn over_quota(
        &self,
        resource: Resource,
        total: usize,
        user: UserId,
    ) -> Option<&'static str> {
        self.context().usage.refusal((resource, total), user, || 1, &self.context().config())
    }

    /// `None` is no limit.
    #[inline]
    pub fn publish_rate(&self) -> Option<PublishRate> {
        let rate = self.limits.quotas.publish_rate(|| self.account().user_id());
        rate.filter(|_| !self.account().is_internal())
    }

    /// Offline sessions have a common share of the store.
    pub fn tell_store_if_offline(&self, is_offline: bool) {
        if let Some(queue) = self.stored_queue() {
            self.store().journal().set_dormant(queue, is_offline);
        }
    }
}
