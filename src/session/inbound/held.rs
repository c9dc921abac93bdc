//! Publishes that could not be routed when they came.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::batch::{Routed, Stop, answer};
use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::message::Publication;
use crate::metrics::Counter;
use crate::protocol::reply::Peer;
use crate::protocol::{AckReason, Reason, Version, Violation};
use crate::queue::ENTRY_OVERHEAD;
use crate::router::Refusal;
use crate::session::Env;

/// Past this, nothing more is read from the client.
const MAX_BYTES: usize = 1 << 20;
/// The read that passes `MAX_BYTES` is still held whole. Only long aliased topics can make it this
/// much larger than its largest packet.
const MAX_OVERSHOOT: usize = 16 << 20;
const MIN_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// A connection's unrouted publishes, oldest first. None has been acknowledged.
///
/// They are held before they are refused, because common clients never retry a refusal. The
/// client's other packets are still served. They are tried again on a timer, less often the longer
/// it takes, so that no queue has to keep a list of who waits for it.
pub(super) struct HeldPublishes {
    context: Arc<Context>,
    /// These three have one element for each publish.
    publications: VecDeque<Publication<'static>>,
    ids: VecDeque<u16>,
    arrivals: VecDeque<Time>,
    bytes: usize,
    charge: Charge,
    /// Whether the first one waits for something full, which can take long.
    waits_for_room: bool,
    /// How many at the front the metrics have counted as held.
    counted: usize,
    last_progress: Time,
    retry_at: Time,
    logged_at: Time,
}

impl HeldPublishes {
    pub fn new(context: &Arc<Context>, now: Time) -> Box<Self> {
        Box::new(Self {
            context: context.clone(),
            publications: VecDeque::new(),
            ids: VecDeque::new(),
            arrivals: VecDeque::new(),
            bytes: 0,
            charge: Charge::default(),
            waits_for_room: false,
            counted: 0,
            last_progress: now,
            retry_at: now,
            logged_at: Time::ZERO,
        })
    }

    /// Takes publishes with their packet ids.
    pub fn extend<'i>(
        &mut self,
        publications: impl Iterator<Item = (Publication<'i>, u16)>,
        max_packet_size: usize,
        now: Time,
    ) -> Result<(), Violation> {
        for (publication, id) in publications {
            self.bytes += memory(&publication);
            self.publications.push_back(publication.into_owned());
            self.ids.push_back(id);
            self.arrivals.push_back(now);
        }
        self.context.input_memory.set(&mut self.charge, self.bytes);
        if self.bytes > MAX_OVERSHOOT + max_packet_size {
            let detail = "held publishes take 16 MiB more than limits.max_packet_size";
            return Err(Violation::new(Reason::QuotaExceeded, detail));
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.bytes > if self.context.input_memory.is_spent() { 0 } else { MAX_BYTES }
    }

    /// Reading goes on only during a long wait, and as long as more can be held.
    pub fn stops_reading(&self) -> bool {
        !self.waits_for_room || self.is_full()
    }

    pub fn retry_at(&self) -> Time {
        self.retry_at
    }

    /// Whether to try again now: it is time, or it is the first one's last chance.
    pub fn is_due(&self, version: Version, env: &Env<'_>) -> bool {
        self.retry_at <= env.now || self.waits_for_room && self.must_refuse(version, env)
    }

    /// Lets go of as many as `route` takes. Returns why that was not all of them.
    pub fn retry(
        &mut self,
        route: impl FnOnce(&[Publication<'_>], &[u16]) -> Routed,
        now: Time,
    ) -> Option<Stop> {
        let Routed { taken, stop } =
            route(self.publications.make_contiguous(), self.ids.make_contiguous());
        self.remove_front(taken, now);
        self.waits_for_room = matches!(stop, Some(Stop::Refused(Refusal::Full(_))));
        stop
    }

    pub fn postpone(&mut self, now: Time) {
        self.retry_at = now + ((now - self.last_progress) / 8).clamp(MIN_PAUSE, MAX_PAUSE);
    }

    /// Counts in the metrics those that have begun to wait for room.
    pub fn count_newly_held(&mut self) {
        let new = if self.waits_for_room { self.ids.len() - self.counted } else { 0 };
        self.counted += new;
        self.context.metrics.add(Counter::PublishesHeld, new);
    }

    /// Whether the first one has been held for as long as it can be.
    pub fn must_refuse(&self, version: Version, env: &Env<'_>) -> bool {
        let timeout = env.limits.hold_timeout;
        let has_waited = self.arrivals.front().is_some_and(|&since| since + timeout <= env.now);
        match version {
            // It passes on the messages of others, who would drop what it refused.
            _ if env.account().is_internal() => false,
            // A client that owes acknowledgements must be read: they may be what makes room.
            Version::V5 => has_waited || self.is_full() && env.lock_outbox().in_flight_count() > 0,
            // MQTT 3 has no way to refuse, so its publishes are held for as long as they fit.
            _ => has_waited && self.is_full(),
        }
    }

    /// Drops the first one because `what` is full, and returns the packet that says so. In MQTT 3
    /// there is none, so the connection has to end.
    pub fn refuse_first(
        &mut self,
        what: &'static str,
        peer: Peer,
        env: &Env<'_>,
    ) -> Result<Vec<u8>, Violation> {
        if peer.version != Version::V5 {
            self.context.metrics.add(Counter::PublishesRefused, self.ids.len());
            return Err(Violation::new(Reason::QuotaExceeded, what));
        }
        if self.logged_at + LOG_INTERVAL <= env.now {
            self.logged_at = env.now;
            tracing::warn!(client = env.client_id(), cause = what, "refusing publishes");
        }
        let (qos, mut ack) = (self.publications[0].content().envelope().qos, Vec::new());
        answer(qos, self.ids[0], AckReason::QuotaExceeded).encode_explained(peer, what, &mut ack);
        self.drop_first(env.now);
        self.retry_at = env.now;
        Ok(ack)
    }

    /// It counts as refused.
    pub fn drop_first(&mut self, now: Time) {
        self.context.metrics.add(Counter::PublishesRefused, 1);
        self.remove_front(1, now);
    }

    /// They count as refused.
    pub fn drop_all(self) {
        self.context.metrics.add(Counter::PublishesRefused, self.ids.len());
    }

    fn remove_front(&mut self, count: usize, now: Time) {
        self.bytes -= self.publications.drain(..count).map(|one| memory(&one)).sum::<usize>();
        self.ids.drain(..count);
        self.arrivals.drain(..count);
        self.counted = self.counted.saturating_sub(count);
        self.last_progress = if count > 0 { now } else { self.last_progress };
        self.context.input_memory.set(&mut self.charge, self.bytes);
    }
}

impl Drop for HeldPublishes {
    fn drop(&mut self) {
        self.context.input_memory.set(&mut self.charge, 0);
    }
}

fn memory(publication: &Publication<'_>) -> usize {
    publication.content().size() + ENTRY_OVERHEAD
}
