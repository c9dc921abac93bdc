//! What a group takes of the messages that are routed to it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Controls;
use super::backlog::Backlog;
use super::digests::{Hashed, digest};
use super::recent_ids::RecentIds;
use crate::clock::Time;
use crate::context::Context;
use crate::metrics::{Counter, Meter};
use crate::outbox::Run;
use crate::protocol::QoS;
use crate::queue::{Consumers, DeliveryOptions};
use crate::store::{QueueId, Recovered, Wait};

/// Counts what comes in, and leaves out repeats of a `divvy-id`. It lives under its group's lock.
pub(super) struct Intake {
    context: Arc<Context>,
    dedup_window: Duration,
    /// From the first job with an id on.
    recent_ids: Option<Box<RecentIds>>,
    received: Meter,
    duplicates: u64,
}

impl Intake {
    pub fn new(context: Arc<Context>, dedup_window: Duration) -> Self {
        Self { context, dedup_window, recent_ids: None, received: Meter::default(), duplicates: 0 }
    }

    pub fn set_dedup_window(&mut self, window: Duration) {
        self.dedup_window = window;
    }

    pub fn received(&self) -> Meter {
        self.received
    }

    pub fn duplicates(&self) -> u64 {
        self.duplicates
    }

    #[inline]
    pub fn note_received(&mut self, count: usize, now: Time) {
        self.received.add(count as u64, now);
    }

    /// Stores a run in which some message has [`Controls`], and adds it to `backlog`.
    pub fn store_and_add(
        &mut self,
        (run, backlog): (Run<'_>, &mut Backlog),
        (consumers, wait): (Consumers, &mut Wait),
        now: Time,
    ) {
        let Some(qos) = run.messages.first().map(|it| it.content().envelope().qos) else { return };
        let (window, count) = (self.dedup_window, run.messages.len());
        let (mut priorities, mut digests) = (Vec::with_capacity(count), Vec::new());
        for (index, message) in run.messages.iter().enumerate() {
            let controls = Controls::of(message.content());
            priorities.push(Some(controls.priority()));
            if let Some(id) = controls.id().filter(|_| !window.is_zero()) {
                let id = Hashed::new(digest(id, qos));
                self.recent_ids.iter().for_each(|ids| ids.prefetch(&id));
                digests.reserve(count - index);
                digests.push((id, index));
            }
        }
        let (mut repeats, mut record) = (0, None);
        if !digests.is_empty() {
            let ids = self.recent_ids.get_or_insert_with(|| RecentIds::new(self.context.clone()));
            let leave_out = |index: usize| (priorities[index], repeats) = (None, repeats + 1);
            record = Some(ids.admit(&digests, leave_out, window, now));
            self.duplicates += repeats as u64;
            self.context.metrics.add(Counter::Duplicates, repeats);
        }
        self.note_received(count - repeats, now);
        let jobs = priorities.into_iter().enumerate().filter_map(|(index, priority)| {
            Some((priority?, run.entry(index, DeliveryOptions::new(qos, false, 0))))
        });
        let first = backlog.store_and_extend(jobs, (consumers, wait), now);

        let is_stored = backlog.admission().is_durable() && qos != QoS::AtMostOnce;
        let Some((ids, record)) = self.recent_ids.as_mut().zip(record).filter(|_| is_stored) else {
            return;
        };
        if repeats < digests.len() {
            let first_deferred = first.filter(|_| consumers == Consumers::Prompt);
            ids.store(record, (backlog.main_lane(), first_deferred), wait);
        }
        if repeats > 0 {
            // The first with that id may not be synced yet.
            wait.add_sync(self.context.store.ticket_with_deferred());
        }
    }

    /// When to call [`Intake::expire`].
    #[inline]
    pub fn next_expiry(&self) -> Time {
        self.recent_ids.as_ref().map_or(Time::NEVER, |ids| ids.next_expiry(self.dedup_window))
    }

    pub fn expire(&mut self, now: Time) {
        self.recent_ids.iter_mut().for_each(|ids| ids.expire(self.dedup_window, now));
    }

    /// Takes the ids that the backlog `owner` names out of `recovered`.
    pub fn recover(&mut self, owner: QueueId, recovered: &mut Recovered) -> io::Result<()> {
        self.recent_ids = RecentIds::recover(&self.context, (owner, self.dedup_window), recovered)?;
        Ok(())
    }

    pub fn destroy(&mut self) {
        self.recent_ids.take().into_iter().for_each(|mut ids| ids.destroy());
    }
}
