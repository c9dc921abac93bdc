//! The jobs that one member has to answer for explicitly.

use std::sync::Arc;
use std::time::Duration;

use crate::budget::Charge;
use crate::clock::Time;
use crate::collections::Map;
use crate::context::Context;
use crate::group::answer::Token;
use crate::message::{Message, Publication};
use crate::outbox::{self, Delivery};
use crate::protocol::{AddedProperties, QoS, user_properties, without_user_properties};
use crate::queue::marks::{DeliveryMark, Secret};
use crate::queue::{ENTRY_OVERHEAD, Entry, Queue};

const TOKEN: &str = "divvy-job";
const TIMEOUT: &str = "divvy-ack-timeout";
/// The most that those two properties add to a packet.
pub(super) const ADDED_BYTES: u32 = 80;
const MAX_BYTES: usize = 8 << 20;

/// MQTT's acknowledgement says nothing about these jobs, so they are kept here and not in the
/// member's outbox. They count against the same memory budget.
pub(super) struct Unanswered {
    context: Arc<Context>,
    /// The group's number and the member's index, for tokens.
    origin: (u64, usize),
    /// The `ack_timeout`, and its property.
    timeout: Option<(Duration, AddedProperties)>,
    jobs: Map<Secret, Job>,
    bytes: usize,
    has_suspect: bool,
    /// Whether the member has answered on this connection.
    has_answered: bool,
    charge: Charge,
}

struct Job {
    delivery: Delivery,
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
            timeout: None,
            jobs: Map::default(),
            bytes: 0,
            has_suspect: false,
            has_answered: false,
            charge: Charge::default(),
        })
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        !self.has_suspect && self.bytes < self.context.buffer_limit(MAX_BYTES)
    }

    /// Sends the delivery's job with a new token, and keeps it.
    #[inline]
    pub fn send(&mut self, mut delivery: Delivery, outbox: &mut outbox::State, timeout: Duration) {
        let (Some(job), now) = (&mut delivery.entry, delivery.sent_at) else { return };
        let ((group, member), secret) = (self.origin, rand::random());
        let mut added = AddedProperties::default();
        added.user_property(TOKEN, Token { group, member, secret }.text(&mut [0; Token::LENGTH]));
        added.append(self.timeout_property(timeout));

        // A job that a worker has passed on may still have the token of the job that it came from.
        let (content, qos) = (job.content(), job.content().envelope().qos);
        let is_ours = |name: &[u8]| name == TOKEN.as_bytes() || name == TIMEOUT.as_bytes();
        let cleaned =
            user_properties(content.properties()).any(|(name, _)| is_ours(name)).then(|| {
                altered(&job.message, qos, &without_user_properties(content.properties(), is_ours))
            });
        let message = cleaned.as_ref().unwrap_or(&job.message);
        outbox.send_for_answer((message, &job.options), added.bytes(), now);

        // Whatever its QoS, it is a job now, which can be retried or fail.
        if qos == QoS::AtMostOnce {
            job.message = altered(&job.message, QoS::AtLeastOnce, content.properties());
        }
        job.options.qos = QoS::AtLeastOnce;
        let (attempt, secret_to_save) = (job.options.attempt, Some(secret));
        let progress = DeliveryMark { attempt, secret: secret_to_save, ..DeliveryMark::default() };
        progress.save_if_stored(job.place, &self.context.store);

        self.has_suspect |= delivery.is_suspect;
        self.set_bytes(self.bytes + memory(&delivery));
        self.jobs.insert(secret, Job { delivery, renewed_at: now });
    }

    #[inline]
    fn timeout_property(&mut self, timeout: Duration) -> &[u8] {
        self.timeout.take_if(|(known, _)| *known != timeout);
        let (_, property) = self.timeout.get_or_insert_with(|| {
            let mut property = AddedProperties::default();
            property.user_property(TIMEOUT, &timeout.as_secs().to_string());
            (timeout, property)
        });
        property.bytes()
    }

    #[inline]
    fn set_bytes(&mut self, bytes: usize) {
        self.bytes = bytes;
        self.context.output_memory.set(&mut self.charge, bytes);
    }

    /// For an answer that ends the delivery.
    #[inline]
    pub fn take_answered(&mut self, secret: &Secret) -> Option<Delivery> {
        self.take(secret).inspect(|_| self.has_answered = true)
    }

    #[inline]
    fn take(&mut self, secret: &Secret) -> Option<Delivery> {
        let Job { delivery, .. } = self.jobs.remove(secret)?;
        self.has_suspect &= !delivery.is_suspect;
        self.set_bytes(self.bytes - memory(&delivery));
        Some(delivery)
    }

    /// Starts a job's `ack_timeout` again. Returns whether it is here.
    pub fn renew(&mut self, secret: &Secret, now: Time) -> bool {
        self.jobs.get_mut(secret).map(|job| job.renewed_at = now).is_some()
    }

    /// Takes out the jobs that `must_go`, which sees them oldest first with the time from which
    /// their `ack_timeout` counts. Also returns the earliest such time of those that stay.
    pub fn recall(
        &mut self,
        last_sent: u32,
        mut must_go: impl FnMut(&Entry, Time) -> bool,
    ) -> (Vec<(Secret, Delivery)>, Time) {
        let mut jobs = Vec::from_iter(&self.jobs);
        jobs.sort_unstable_by_key(|(_, job)| !last_sent.wrapping_sub(job.delivery.number));
        let (going, staying): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|(_, job)| {
            job.delivery.entry.as_ref().is_some_and(|entry| must_go(entry, job.renewed_at))
        });
        let earliest = staying.iter().map(|(_, job)| job.renewed_at).min().unwrap_or(Time::NEVER);
        let going = Vec::from_iter(going.into_iter().map(|(&secret, _)| secret));
        let recalled = going.into_iter().filter_map(|it| Some((it, self.take(&it)?))).collect();
        self.jobs.shrink_to(4 * self.jobs.len());
        (recalled, earliest)
    }

    /// Returns whether the member answered for any job on the connection that has ended.
    pub fn end_connection(&mut self) -> bool {
        std::mem::take(&mut self.has_answered)
    }

    /// Stores its jobs in `backlog`, oldest first.
    pub fn store_jobs(&mut self, last_sent: u32, backlog: &Queue) {
        let mut all = Vec::from_iter(self.jobs.values_mut().map(|job| &mut job.delivery));
        all.sort_unstable_by_key(|delivery| !last_sent.wrapping_sub(delivery.number));
        all.into_iter().filter_map(|it| it.entry.as_mut()).for_each(|job| backlog.store(job));
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.set_bytes(0);
    }
}
