//! Dead letters: jobs that are set aside for an operator, never dropped.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::GroupName;
use crate::clock::Time;
use crate::context::Context;
use crate::events::{self, Event};
use crate::metrics::Counter;
use crate::queue::{
    Cause, Consumers, DeadLetterInfo, DeliveryOptions, Entry, Limit, Page, Queue, Read, Snapshot,
};
use crate::store::{QueueId, Recovered};

const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// One group's dead letters, oldest first, and how many of them are being replayed.
pub(super) struct DeadLetters {
    queue: Queue,
    replays_left: u64,
    /// Since the broker started.
    added: u64,
    last_logged: Time,
}

impl DeadLetters {
    pub fn new(context: Arc<Context>) -> Self {
        let queue = Queue::new(context, Limit::NONE);
        Self { queue, replays_left: 0, added: 0, last_logged: Time::ZERO }
    }

    pub fn len(&self) -> u64 {
        self.queue.len()
    }

    pub fn bytes(&self) -> u64 {
        self.queue.bytes()
    }

    pub fn added(&self) -> u64 {
        self.added
    }

    /// Adds a copy of `job`, and returns that.
    pub fn add(&mut self, job: &Entry, info: DeadLetterInfo, group: &GroupName) -> Entry {
        let (cause, now) = (info.cause, info.time);
        if self.last_logged + LOG_INTERVAL <= now {
            self.last_logged = now;
            tracing::warn!(?group, client = info.member, %cause, "a job became a dead letter");
        }
        self.added += 1;
        let options = DeliveryOptions::of_dead_letter(job.content().envelope().qos, info);
        self.queue.push_copy(job, options, now)
    }

    /// Returns whether the letter was here. The caller releases it.
    pub fn remove(&mut self, letter: &Entry) -> bool {
        self.queue.remove(letter)
    }

    /// See [`Queue::take_all`].
    pub fn take_all(&mut self, letters: &[Entry]) -> Vec<Entry> {
        self.queue.take_all(letters)
    }

    /// Returns how many there were.
    pub fn purge(&mut self) -> u64 {
        self.replays_left = 0;
        self.queue.purge()
    }

    /// Returns how many will be replayed: those that are here now.
    pub fn start_replay(&mut self) -> u64 {
        self.replays_left = self.queue.len();
        self.replays_left
    }

    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.replays_left > 0
    }

    /// Unless it has yet to be read from disk.
    #[inline]
    pub fn next_to_replay(&mut self, now: Time) -> Option<&Entry> {
        if self.is_replaying() { self.queue.front(now) } else { None }
    }

    /// The caller releases it.
    pub fn take_to_replay(&mut self) -> Option<Entry> {
        self.queue.pop().inspect(|_| self.replays_left -= 1)
    }

    pub fn snapshot(&mut self, skip: u64, count: usize) -> Snapshot {
        self.queue.snapshot(skip, count)
    }

    pub fn plan_read(&mut self, now: Time) -> Option<Read> {
        self.queue.plan_read(now)
    }

    pub fn absorb(&mut self, page: Page, now: Time) {
        self.queue.absorb(page, now);
    }

    pub fn expire(&mut self, now: Time) {
        self.queue.expire(now);
    }

    /// See [`Queue::end_change`].
    #[inline]
    pub fn end_change(&mut self, now: Time) -> Time {
        // Some may have expired, or been completed late.
        self.replays_left = self.replays_left.min(self.queue.len());
        let consumers = if self.is_replaying() { Consumers::Online } else { Consumers::Absent };
        self.queue.set_consumers(consumers);
        self.queue.end_change(now)
    }

    pub fn set_durable(&mut self, is_durable: bool) -> QueueId {
        self.queue.set_durable(is_durable)
    }

    pub fn recover(&mut self, id: QueueId, recovered: &mut Recovered) -> io::Result<()> {
        self.queue.recover(id, recovered, std::convert::identity).map(drop)
    }

    pub fn destroy(&mut self) {
        self.queue.destroy();
    }

    pub fn check_invariants(&self) {
        self.queue.check_invariants();
        assert!(self.replays_left <= self.queue.len());
    }
}

/// Has an event published for a new dead letter. Such an event gets none when it dies in its turn,
/// or that might never end.
#[cold]
pub(super) fn announce(letter: &Entry, group: &GroupName, context: &Context) {
    let topic = String::from_utf8_lossy(letter.content().topic());
    let Some(info) = letter.options.dead_letter().filter(|_| topic != events::DEAD_LETTER) else {
        return;
    };
    let event = Event::DeadLetter {
        group: &group.to_string(),
        id: letter.id().map(|id| id.to_string()),
        topic: &topic,
        cause: match info.cause {
            Cause::Refused(_) => "refused",
            Cause::SessionEnded => "session_ended",
            Cause::Undeliverable => "undeliverable",
            Cause::MaxAttempts => "max_attempts",
            Cause::GroupEnded => "group_ended",
            Cause::Failed => "failed",
        },
        reason: (info.cause == Cause::Failed).then_some(&info.reason),
        member: info.member.as_deref(),
    };
    let event = event.to_publication(&context.clock, info.time);
    if !context.dead_letter_events.add(event, &context.timers, info.time) {
        context.metrics.add(Counter::DroppedOverflow, 1);
    }
}
