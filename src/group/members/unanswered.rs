//! The jobs that one member has to answer for explicitly.

use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::group::answer::Token;
use crate::message::{Message, Publication};
use crate::outbox::{self, Delivery};
use crate::protocol::{AddedProperties, QoS, user_properties, without_user_properties};
use crate::queue::marks::{DeliveryMark, Secret};
use crate::queue::{ENTRY_OVERHEAD, Entry, Queue};
use crate::store::Journal;

const TOKEN: &str = "divvy-job";
const TIMEOUT: &str = "divvy-ack-timeout";
/// The most that those two properties add to a packet.
pub(super) const ADDED_BYTES: u32 = 80;
const MAX_BYTES: usize = 8 << 20;
/// A member with no job keeps room for at most this many.
const KEPT_SLOTS: usize = 1024;

/// MQTT's acknowledgement says nothing about these jobs, so they are kept here and not in the
/// member's outbox. They count against the same memory budget.
pub(super) struct Unanswered {
    context: Arc<Context>,
    /// The group's number and the member's index, for tokens.
    origin: (u64, usize),
    /// The properties for the latest job, which end with its token, and the `ack_timeout` in them.
    added: (Vec<u8>, Duration),
    jobs: Slab<Job>,
    /// The slots that have been filled since [`Unanswered::save_tokens`].
    unsaved: Vec<usize>,
    bytes: usize,
    has_suspect: bool,
    /// Whether the member has answered on this connection.
    has_answered: bool,
    charge: Charge,
}

struct Job {
    delivery: Delivery,
    secret: Secret,
    is_saved: bool,
    /// Its `ack_timeout` counts from here.
    renewed_at: Time,
}

fn memory(delivery: &Delivery) -> usize {
    delivery.entry.as_ref().map_or(0, Entry::size) + 2 * ENTRY_OVERHEAD
}

/// A copy of `message` with another QoS and other properties.
#[cold]
fn altered(message: &Message, qos: QoS, properties: &[u8]) -> Message {
    let (content, mut envelope) = (message.content(), *message.content().envelope());
    envelope.qos = qos;
    Publication::new(envelope, content.topic(), properties, content.payload()).take()
}

impl Unanswered {
    pub fn new(context: Arc<Context>, origin: (u64, usize)) -> Box<Self> {
        Box::new(Self {
            context,
            origin,
            added: Default::default(),
            jobs: Slab::new(),
            unsaved: Vec::new(),
            bytes: 0,
            has_suspect: false,
            has_answered: false,
            charge: Charge::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn sending_times(&self) -> impl Iterator<Item = Time> {
        self.jobs.iter().map(|(_, job)| job.delivery.sent_at)
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        !self.has_suspect && self.bytes < self.context.buffer_limit(MAX_BYTES)
    }

    /// Sends the delivery's job with a new token, and keeps it.
    #[inline]
    pub fn send(&mut self, mut delivery: Delivery, outbox: &mut outbox::State, timeout: Duration) {
        let (Some(job), now) = (&mut delivery.entry, delivery.sent_at) else { return };
        let [secret @ .., _, _, _, _, _, _] = rand::random::<u128>().to_le_bytes();
        let ((group, member), slot) = (self.origin, self.jobs.vacant_key());
        let added = self.added_properties(Token { group, member, slot, secret }, timeout);

        // A job that a worker has passed on may still have the properties of its own delivery.
        let (content, qos) = (job.content(), job.content().envelope().qos);
        let is_ours =
            |name: &[u8]| [TOKEN, TIMEOUT, "divvy-attempt"].map(str::as_bytes).contains(&name);
        let cleaned =
            user_properties(content.properties()).any(|(name, _)| is_ours(name)).then(|| {
                altered(&job.message, qos, &without_user_properties(content.properties(), is_ours))
            });
        let message = cleaned.as_ref().unwrap_or(&job.message);
        outbox.send_for_answer((message, &job.options), added, now);

        // Whatever its QoS, it is a job now, which can be retried or fail.
        if qos == QoS::AtMostOnce {
            job.message = altered(&job.message, QoS::AtLeastOnce, content.properties());
        }
        job.options.set_qos(QoS::AtLeastOnce);

        self.has_suspect |= delivery.is_suspect;
        self.set_bytes(self.bytes + memory(&delivery));
        self.jobs.insert(Job { delivery, secret, is_saved: false, renewed_at: now });
        self.unsaved.push(slot);
    }

    #[inline]
    fn added_properties(&mut self, token: Token, timeout: Duration) -> &[u8] {
        if self.added.1 != timeout {
            let mut added = AddedProperties::default();
            added.user_property(TIMEOUT, &timeout.as_secs().to_string());
            added.user_property(TOKEN, &" ".repeat(Token::LENGTH));
            self.added = (added.bytes().into(), timeout);
        }
        let (added, _) = &mut self.added;
        let start = added.len() - Token::LENGTH;
        token.write(&mut added[start..]);
        added
    }

    pub fn has_unsaved_tokens(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Stores the new tokens of jobs that are still unanswered, so that they outlast a crash.
    pub fn save_tokens(&mut self, journal: &mut Journal<'_>) {
        for slot in std::mem::take(&mut self.unsaved) {
            if let Some(Job { delivery, secret, is_saved, .. }) = self.jobs.get_mut(slot)
                && let Some(job) = delivery.entry.as_ref().filter(|job| job.place.is_stored())
                && !std::mem::replace(is_saved, true)
            {
                let (attempt, secret) = (job.options.attempt, Some(*secret));
                DeliveryMark { attempt, secret, ..DeliveryMark::default() }
                    .save(job.place, journal);
            }
        }
    }

    /// Compares all of the secret, so that its timing gives none of it away.
    #[inline]
    fn find(&mut self, token: &Token) -> Option<&mut Job> {
        let differences = |job: &Job| {
            job.secret.iter().zip(token.secret).fold(0, |all, (own, given)| all | own ^ given)
        };
        self.jobs.get_mut(token.slot).filter(|job| differences(job) == 0)
    }

    #[inline]
    fn set_bytes(&mut self, bytes: usize) {
        self.bytes = bytes;
        self.context.output_memory.set(&mut self.charge, bytes);
    }

    /// For an answer that ends the delivery.
    #[inline]
    pub fn take_answered(&mut self, token: &Token) -> Option<Delivery> {
        self.find(token)?;
        self.has_answered = true;
        Some(self.take(token.slot).1)
    }

    #[inline]
    fn take(&mut self, slot: usize) -> (Secret, Delivery) {
        let Job { delivery, secret, .. } = self.jobs.remove(slot);
        self.has_suspect &= !delivery.is_suspect;
        self.set_bytes(self.bytes - memory(&delivery));
        if self.jobs.is_empty() && self.jobs.capacity() > KEPT_SLOTS {
            self.jobs = Slab::new();
        }
        (secret, delivery)
    }

    /// Starts a job's `ack_timeout` again. Returns whether it is here.
    pub fn renew(&mut self, token: &Token, now: Time) -> bool {
        self.find(token).map(|job| job.renewed_at = now).is_some()
    }

    /// Takes out the jobs that `must_go`, which sees them oldest first with the time from which
    /// their `ack_timeout` counts.
    pub fn recall(
        &mut self,
        last_sent: u32,
        mut must_go: impl FnMut(&Entry, Time) -> bool,
    ) -> Vec<(Secret, Delivery)> {
        let mut jobs = Vec::from_iter(&self.jobs);
        jobs.sort_unstable_by_key(|(_, job)| !last_sent.wrapping_sub(job.delivery.number));
        jobs.retain(|(_, job)| {
            job.delivery.entry.as_ref().is_some_and(|entry| must_go(entry, job.renewed_at))
        });
        let going = Vec::from_iter(jobs.into_iter().map(|(slot, _)| slot));
        going.into_iter().map(|slot| self.take(slot)).collect()
    }

    /// Returns whether the member answered for any job on the connection that has ended.
    pub fn end_connection(&mut self) -> bool {
        std::mem::take(&mut self.has_answered)
    }

    /// Stores its jobs in `backlog`, oldest first.
    pub fn store_jobs(&mut self, last_sent: u32, backlog: &Queue) {
        let mut all = Vec::from_iter(self.jobs.iter_mut().map(|(_, job)| &mut job.delivery));
        all.sort_unstable_by_key(|delivery| !last_sent.wrapping_sub(delivery.number));
        all.into_iter().filter_map(|it| it.entry.as_mut()).for_each(|job| backlog.store(job));
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.set_bytes(0);
    }
}
