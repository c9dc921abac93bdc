//! Delayed publishing: messages to `$delayed/SECONDS/TOPIC`, stored until they are due.
//!
//! | Part | Its job |
//! |---|---|
//! | `topic` | Reads `$delayed/SECONDS/TOPIC`. |
//! | `lanes` | Stores each message in a *lane*: a queue of the store that is in due order. |
//! | `walk` | Reads several lanes as one, in due order. |
//! | `dispatcher` | Publishes what is due, and sets aside what a full destination refuses. |
//! | `merger` | Keeps the lanes few, and free of holes. |
//! | `by_user` | Sums up what each user has scheduled, for its quota. |
//! | `inspect` | Lists and deletes, for operators. |
//!
//! Memory goes to lanes and never to messages, so it does not grow with how much is scheduled.

mod by_user;
mod dispatcher;
mod entry;
pub mod inspect;
mod lanes;
mod merger;
mod topic;
mod walk;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

pub use by_user::ScheduledBytes;
use dispatcher::Dispatcher;
pub use entry::{Entry, Id};
pub use lanes::Totals;
use lanes::{Lanes, MAX_LANES};
use merger::Merger;
pub use topic::{DelayedTopic, MAX_DELAY_SECONDS, PREFIX};

use crate::clock::Time;
use crate::config::UserId;
use crate::context::Context;
use crate::lock::Mutex;
use crate::lock::rank::SUPERVISOR;
use crate::message::Content;
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::{marks, retry_at};
use crate::quota;
use crate::read_queue::Priority;
use crate::router::{Publisher, Refusal, Router, WhenBlocked};
use crate::store::{Attendance, Pressure, Recovered, Share, Shares, Wait};
use crate::timer::{Timer, TimerTask};

const STORE_FULL: Refusal = Refusal::Full("the disk is full, or at storage.max_size");
const LAST_PART: Refusal = Refusal::Full("the rest of storage.max_size is kept for smaller queues");
const SHARE_USED: Refusal = Refusal::Full("scheduled messages take half of storage.max_size");
const MANY_USERS: Refusal = Refusal::Full("1,000,000 other users have scheduled messages");

/// All messages that wait for their time. Publishers add to it, and the reading thread takes
/// from it in turns, which a timer asks for.
pub struct Schedule {
    context: Arc<Context>,
    router: Arc<Router>,
    /// Held by whoever takes messages out of lanes, so that none is taken twice. Publishers never
    /// wait for it, so it may be held while the disk is read.
    takers: Mutex<(Dispatcher, Merger), SUPERVISOR>,
    /// Nothing but the journal is locked under it.
    lanes: parking_lot::Mutex<Lanes>,
    timer: parking_lot::Mutex<Timer>,
    is_turn_queued: AtomicBool,
    this: Weak<Self>,
}

impl Schedule {
    pub(crate) fn new(context: Arc<Context>, router: Arc<Router>) -> Arc<Self> {
        let (takers, lanes, timer, is_turn_queued) = Default::default();
        Arc::new_cyclic(|this| Self {
            context,
            router,
            takers,
            lanes,
            timer,
            is_turn_queued,
            this: this.clone(),
        })
    }

    /// Takes its queues out of `recovered`. They are read later, by the timer.
    pub(crate) fn recover(&self, recovered: &mut Recovered, now: Time) {
        let mut takers = self.takers.lock();
        self.context.scheduled_bytes.recover(recovered);
        let waiting = self.lanes.lock().recover(recovered, &mut self.context.store.journal());
        takers.0 = Dispatcher::with_waiting(waiting);
        if self.totals().count > 0 {
            self.wake_at(now);
        }
    }

    pub fn totals(&self) -> Totals {
        self.lanes.lock().totals()
    }

    /// Stores all of `messages`, which have one QoS, or none. Adds to `wait` what has to happen
    /// before they are acknowledged.
    pub(crate) fn add(
        &self,
        messages: &[(DelayedTopic<'_>, Content<'_>)],
        publisher: Publisher<'_>,
        wait: &mut Wait,
        now: Time,
    ) -> Result<(), Refusal> {
        let Some(qos) = messages.first().map(|(_, it)| it.envelope().qos) else { return Ok(()) };
        let bytes = messages.iter().map(|(_, content)| content.size()).sum();
        let size = |(delayed, content): &(DelayedTopic<'_>, Content<'_>)| {
            content.size() - content.topic().len() + delayed.topic.len()
        };
        let disk_bytes = by_user::disk_bytes(messages.iter().map(size));
        let user = publisher.user();
        let refusal = self.refusal(bytes, publisher.when_blocked);
        match (refusal.max(self.refusal_of(user, disk_bytes)), publisher.when_blocked) {
            (None, _) | (Some(Refusal::Stall), WhenBlocked::RefuseIfFull) => {}
            (Some(Refusal::Stall), WhenBlocked::SkipIfFull) => {}
            // There is no answer that could refuse these.
            (Some(Refusal::Full(cause)), when_blocked)
                if qos == QoS::AtMostOnce || when_blocked == WhenBlocked::SkipIfFull =>
            {
                tracing::warn!(cause, "dropped a delayed will or QoS 0 message");
                self.context.metrics.add(Counter::DroppedOverflow, messages.len());
                return Ok(());
            }
            (Some(refusal), _) => return Err(refusal),
        }
        let due = {
            let (mut lanes, mut journal) = (self.lanes.lock(), self.context.store.journal());
            let due = lanes.add(messages, user, &mut journal, now);
            self.context.scheduled_bytes.add(user, disk_bytes, &mut journal);
            if let Some(session) = publisher.outbox.and_then(|it| it.admission.durable_id()) {
                let ids = publisher.qos2_ids.iter();
                ids.for_each(|&id| journal.set_mark(session, marks::received(id), 0));
            }
            if qos != QoS::AtMostOnce {
                wait.add_sync(journal.ticket());
            }
            if lanes.are_many() { now } else { due }
        };
        self.context.metrics.add(Counter::Scheduled, messages.len());
        self.wake_at(due);
        Ok(())
    }

    /// Nothing can drain what is not due, so it may take only half of the store.
    fn refusal(&self, bytes: usize, when_blocked: WhenBlocked) -> Option<Refusal> {
        let store = &self.context.store;
        let (totals, lane_count) = {
            let lanes = self.lanes.lock();
            (lanes.totals(), lanes.len())
        };
        let is_spared =
            || when_blocked == WhenBlocked::SkipIfFull && self.context.has_room_to_spare(bytes);
        let is_beyond = |shares: Shares| {
            shares.judge(totals.disk_bytes() + bytes as u64, Attendance::Unattended)
                != Share::Within
        };
        if totals.disk_bytes() >= store.max_size() / 2 {
            Some(SHARE_USED)
        } else if bytes as u64 > store.room() {
            (!is_spared()).then_some(STORE_FULL)
        } else if store.shortage(bytes as u64).is_some_and(is_beyond) {
            Some(LAST_PART)
        } else {
            (store.pressure() == Pressure::Busy || lane_count >= MAX_LANES)
                .then_some(Refusal::Stall)
        }
    }

    fn refusal_of(&self, user: UserId, disk_bytes: u64) -> Option<Refusal> {
        if !self.context.scheduled_bytes.has_room_for(user) {
            return Some(MANY_USERS);
        }
        let all = (self.totals().disk_bytes(), self.context.store.max_size() / 2);
        quota::refusal_to_schedule(user, disk_bytes, all, &self.context).map(Refusal::Full)
    }

    fn wake_at(&self, due: Time) {
        self.context.timers.schedule(&mut self.timer.lock(), due, &self.this);
    }

    /// Does a bounded amount of work, and sets the timer for the rest. Blocks while it reads.
    fn take_turn(&self, now: Time) {
        let (dispatcher, merger) = &mut *self.takers.lock();
        dispatcher.retry_waiting(self, now);
        for next in [dispatcher.publish_due(self, now), merger.take_turn(self, now)] {
            self.wake_at(next.unwrap_or_else(|error| retry_at(&self.context.store, &error, now)));
        }
        self.wake_at(dispatcher.next_retry());
        let lanes = self.lanes.lock();
        if lanes.totals().count == 0 {
            self.context.scheduled_bytes.clear(&mut self.context.store.journal());
        }
    }
}

impl TimerTask for Schedule {
    fn on_timer(&self, _: Time) {
        self.context.timers.cancel(&mut self.timer.lock());
        if !self.is_turn_queued.swap(true, SeqCst) {
            let this = self.this.clone();
            self.context.reads.push(Priority::Delivery, move |now| {
                let Some(this) = this.upgrade() else { return };
                this.is_turn_queued.store(false, SeqCst);
                this.take_turn(now());
            });
        }
    }
}
