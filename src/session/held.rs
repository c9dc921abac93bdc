//! Publishes that could not be routed when they came. They are held before they are refused,
//! because common clients never retry a refusal. The client's other packets are still served.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::Turn;
use super::offer::{Obstacle, RECEIVE_MAXIMUM_EXCEEDED, answer};
use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::message::Publication;
use crate::metrics::Counter;
use crate::protocol::{AckReason, Reason, Version, Violation};
use crate::queue::ENTRY_OVERHEAD;
use crate::router::{Patience, Refusal};
use crate::store::Wait;

/// Past this, nothing more is read from the client.
const MAX_BYTES: usize = 1 << 20;
/// One read goes past that. Only long aliased topics could take it this far, beside one packet.
const MAX_OVERSHOOT: usize = 16 << 20;
const MIN_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Held {
    context: Arc<Context>,
    publications: VecDeque<Publication<'static>>,
    ids: VecDeque<u16>,
    arrivals: VecDeque<Time>,
    bytes: usize,
    charge: Charge,
    /// Whether the first one waits for something full, which can take long.
    is_for_room: bool,
    /// How many at the front have been counted as held.
    counted: usize,
    last_progress: Time,
    retry_at: Time,
    logged_at: Time,
}

impl Held {
    fn is_full(&self) -> bool {
        self.bytes > if self.context.input_memory.is_spent() { 0 } else { MAX_BYTES }
    }

    pub fn stops_reading(&self) -> bool {
        !self.is_for_room || self.is_full()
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

impl Drop for Held {
    fn drop(&mut self) {
        self.context.input_memory.set(&mut self.charge, 0);
    }
}

fn memory(publication: &Publication<'_>) -> usize {
    publication.content().size() + ENTRY_OVERHEAD
}

impl Turn<'_> {
    pub(crate) fn hold<'i>(
        &mut self,
        publications: impl Iterator<Item = (Publication<'i>, u16)>,
    ) -> Result<(), Violation> {
        let Some(connection) = &mut self.state.connection else { return Ok(()) };
        let held = connection.held.get_or_insert_with(|| {
            Box::new(Held {
                context: self.broker.context.clone(),
                publications: VecDeque::new(),
                ids: VecDeque::new(),
                arrivals: VecDeque::new(),
                bytes: 0,
                charge: Charge::default(),
                is_for_room: false,
                counted: 0,
                last_progress: self.now,
                retry_at: self.now,
                logged_at: Time::ZERO,
            })
        });
        for (publication, id) in publications {
            held.bytes += memory(&publication);
            held.publications.push_back(publication.into_owned());
            held.ids.push_back(id);
            held.arrivals.push_back(self.now);
        }
        held.context.input_memory.set(&mut held.charge, held.bytes);
        if held.bytes > MAX_OVERSHOOT + connection.granted.max_packet_size as usize {
            let detail = "held publishes take 16 MiB more than limits.max_packet_size";
            return Err(Violation::new(Reason::QuotaExceeded, detail));
        }
        Ok(())
    }

    fn take_held(&mut self) -> Option<Box<Held>> {
        self.state.connection.as_mut()?.held.take()
    }

    fn offer_held(&mut self, held: &mut Held, patience: Patience) -> Option<Obstacle> {
        let progress =
            self.offer(held.publications.make_contiguous(), held.ids.make_contiguous(), patience);
        held.remove_front(progress.taken, self.now);
        progress.obstacle
    }

    /// Tries again if it is time. Returns when it next will be.
    ///
    /// Asking again, less often the longer it takes, needs no list of waiters in every queue.
    #[inline]
    pub(crate) fn retry_held(&mut self) -> Result<Time, Violation> {
        let Some(mut held) = self.take_held() else { return Ok(Time::NEVER) };
        while held.retry_at <= self.now || held.is_for_room && self.must_refuse(&held) {
            let obstacle = self.offer_held(&mut held, Patience::CanWait);
            held.is_for_room = matches!(obstacle, Some(Obstacle::Refused(Refusal::Full(_))));
            let pause = ((self.now - held.last_progress) / 8).clamp(MIN_PAUSE, MAX_PAUSE);
            match obstacle {
                None => return Ok(Time::NEVER),
                Some(Obstacle::Violation(violation)) => return Err(violation),
                Some(Obstacle::TurnIsOver) => break,
                Some(Obstacle::Refused(Refusal::Full(what))) if self.must_refuse(&held) => {
                    self.refuse_first(&mut held, what)?;
                }
                Some(Obstacle::Refused(_)) => held.retry_at = self.now + pause,
            }
        }
        let (retry_at, is_newly_held) =
            (held.retry_at, held.is_for_room && held.counted < held.ids.len());
        let Some(connection) = &mut self.state.connection else { return Ok(Time::NEVER) };
        let held = connection.held.insert(held);
        if is_newly_held {
            let new = held.ids.len() - std::mem::replace(&mut held.counted, held.ids.len());
            held.context.metrics.add(Counter::PublishesHeld, new);
            let unanswered =
                held.ids.iter().filter(|&&id| id != 0).count() + usize::from(connection.unreleased);
            if connection.peer.version == Version::V5
                && unanswered > connection.granted.receive_maximum.into()
            {
                return Err(RECEIVE_MAXIMUM_EXCEEDED);
            }
        }
        Ok(retry_at)
    }

    /// MQTT 3 has no way to refuse, so its publishes are held for as long as they fit.
    fn must_refuse(&self, held: &Held) -> bool {
        let timeout = self.limits.hold_timeout;
        let has_waited = held.arrivals.front().is_some_and(|&since| since + timeout <= self.now);
        match self.state.connection.as_ref().map(|connection| connection.peer.version) {
            // A remote broker would drop what its bridge refused.
            _ if self.is_bridge() => false,
            // A client that owes acknowledgements must be read: they may be what makes room.
            Some(Version::V5) => {
                has_waited || held.is_full() && self.outbox().in_flight_count() > 0
            }
            _ => has_waited && held.is_full(),
        }
    }

    fn refuse_first(&mut self, held: &mut Held, what: &'static str) -> Result<(), Violation> {
        let peer = self.state.connection.as_ref().map(|connection| connection.peer);
        let Some(peer) = peer.filter(|peer| peer.version == Version::V5) else {
            held.context.metrics.add(Counter::PublishesRefused, held.ids.len());
            return Err(Violation::new(Reason::QuotaExceeded, what));
        };
        if held.logged_at + LOG_INTERVAL <= self.now {
            held.logged_at = self.now;
            tracing::warn!(client = self.client_id(), cause = what, "refusing publishes");
        }
        let (qos, mut ack) = (held.publications[0].content().envelope().qos, Vec::new());
        answer(qos, held.ids[0], AckReason::QuotaExceeded).encode_explained(peer, what, &mut ack);
        self.send_acks(ack, Wait::default());
        held.context.metrics.add(Counter::PublishesRefused, 1);
        held.remove_front(1, self.now);
        held.retry_at = self.now;
        Ok(())
    }

    /// The connection is ending. What still finds no room was never acknowledged, and is dropped.
    pub(crate) fn flush_held(&mut self) {
        let Some(mut held) = self.take_held() else { return };
        while self.offer_held(&mut held, Patience::LastWords).is_some() {
            held.context.metrics.add(Counter::PublishesRefused, 1);
            held.remove_front(1, self.now);
        }
    }
}
