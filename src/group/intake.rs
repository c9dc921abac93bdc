//! What a group takes of the messages that are routed to it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Controls;
use super::backlog::Backlog;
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
        let controls = run.messages.iter().map(|it| Controls::of(it.content()));
        let (mut taken, window) = (Vec::from_iter(controls.enumerate()), self.dedup_window);
        let has_ids = !window.is_zero() && taken.iter().any(|(_, it)| it.id().is_some());
        let stores_ids = has_ids && backlog.admission().is_durable() && qos != QoS::AtMostOnce;
        if has_ids {
            let ids = self.recent_ids.get_or_insert_with(|| RecentIds::new(self.context.clone()));
            ids.begin_run(window, now);
            let given = taken.iter().filter_map(|(_, controls)| controls.id());
            let mut are_new = ids.admit((given, qos), window, now).into_iter();
            taken.retain(|(_, controls)| controls.id().is_none() || are_new.next() == Some(true));
            ids.end_run(stores_ids.then(|| backlog.main_lane()), now);
            self.duplicates += (run.messages.len() - taken.len()) as u64;
            self.context.metrics.add(Counter::Duplicates, run.messages.len() - taken.len());
        }
        self.note_received(taken.len(), now);
        let jobs = taken.into_iter().map(|(index, controls)| {
            (controls.priority(), run.entry(index, DeliveryOptions::new(qos, false, 0)))
        });
        // An id must outlast its job, so no completion can stand in for the sync.
        let consumers = if stores_ids { Consumers::Absent } else { consumers };
        backlog.store_and_extend(jobs, (consumers, wait), now);
        if stores_ids {
            // For a repeat too, since the first may not be synced yet.
            wait.add_sync(self.context.store.ticket());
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
