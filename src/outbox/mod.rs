//! What one client is owed: its backlog, the deliveries in flight, and the bytes to write.
//!
//! An outbox lasts as long as its session. Publishers' threads fill it; the connection takes from it.

mod answers;
mod attachment;
mod in_flight;
mod link;
mod output;
mod waiters;

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

pub use answers::{Outcome, Settled};
use in_flight::InFlight;
pub use in_flight::{Awaiting, Flight};
pub use link::fits;
use link::{Delivery, Link};
pub use output::Output;
use parking_lot::{Mutex, MutexGuard};
pub use waiters::Need;
use waiters::Waiters;

use crate::agenda::{Alarm, Chore};
use crate::auth::Permissions;
use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::message::{Content, Publication};
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::marks::{self, Progress};
use crate::queue::{self, Entry, Gauge, Limit, Place, Queue, Terms};

/// Past this many unwritten bytes, messages wait in a backlog.
const MAX_PENDING_BYTES: usize = 1 << 20;
const MAX_IN_FLIGHT_BYTES: usize = 8 << 20;
/// How many packet ids one stored mark covers.
const PACKET_ID_LEASE: u16 = 1024;

/// Where a delivery came from: one of the session's group memberships, or its own backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(pub u32);

impl Source {
    pub const OWN: Self = Self(u32::MAX);
}

pub struct Outbox {
    pub client_id: Arc<str>,
    pub gauge: Arc<Gauge>,
    state: Mutex<State>,
}

pub struct State {
    context: Arc<Context>,
    outbox: Weak<Outbox>,
    link: Option<Link>,
    /// Counts connections, so that one that was taken over can tell.
    epoch: u32,
    /// The last bytes for connections that have lost the session and not yet noticed.
    farewells: Vec<(u32, Box<Output>)>,
    in_flight: InFlight,
    /// Packet ids still to be sent again on this connection, the next one last.
    resends: Vec<u16>,
    resends_left: u32,
    /// Messages for the session's plain subscriptions.
    pub backlog: Queue,
    /// The backlog pauses at this position while retained messages are sent.
    barrier: u64,
    waiters: Option<Box<Waiters>>,
    /// `None` without an ACL. Whatever has waited is checked as it is sent.
    permissions: Option<Arc<Permissions>>,
    /// Whether some subscription matches topics that the client may not read.
    must_screen: bool,
    has_reported_overflow: bool,
    alarm: Alarm,
    charge: Charge,
}

/// The locked state. Letting go of it wakes the connection, once for all that was added.
pub struct Locked<'a> {
    state: MutexGuard<'a, State>,
    client_id: &'a str,
    now: Time,
}

impl Outbox {
    pub fn new(context: Arc<Context>, client_id: Arc<str>) -> Arc<Self> {
        let backlog = Queue::new(context.clone(), backlog_limit(&context));
        Arc::new_cyclic(|outbox| Self {
            client_id,
            gauge: backlog.gauge().clone(),
            state: Mutex::new(State {
                context,
                outbox: outbox.clone(),
                link: None,
                epoch: 0,
                farewells: Vec::new(),
                in_flight: InFlight::default(),
                resends: Vec::new(),
                resends_left: 0,
                backlog,
                barrier: u64::MAX,
                waiters: None,
                permissions: None,
                must_screen: false,
                has_reported_overflow: false,
                alarm: Alarm::default(),
                charge: Charge::default(),
            }),
        })
    }

    #[inline]
    pub fn lock(&self, now: Time) -> Locked<'_> {
        Locked { state: self.state.lock(), client_id: &self.client_id, now }
    }

    /// Takes messages for the session's plain subscriptions. `first` is where the run was stored.
    pub fn deliver(&self, run: &[Publication<'_>], terms: &Terms, first: Place, now: Time) {
        let mut state = self.lock(now);
        if !state.must_screen {
            return state.take(run, terms, first, now);
        }
        let mut place = first;
        for alike in run.chunk_by(|one, next| one.content().topic() == next.content().topic()) {
            if state.may_read(alike[0].content()) {
                state.take(alike, terms, place, now);
            } else if place.is_stored() {
                let bytes = alike.iter().map(|it| it.content().size() as u64).sum();
                let seqs = place.seq..place.later_by(alike.len()).seq;
                state.context.store.journal().release_range(place.queue, seqs, bytes);
            }
            place = place.later_by(alike.len());
        }
    }
}

fn backlog_limit(context: &Context) -> Limit {
    let sessions = &context.config().sessions;
    let max_bytes = sessions.max_backlog.unwrap_or((context.store.max_size() / 4).min(1 << 30));
    Limit { max_bytes, overflow: sessions.overflow }
}

impl Chore for Outbox {
    fn attend(&self, now: Time) {
        queue::page_in(&self.state, |state| &mut state.backlog, now);
        let state = &mut *self.lock(now);
        state.context.agenda.cancel(&mut state.alarm);
        state.backlog.expire(now);
        // The connection sends what was read, between its other sources.
        if let Some(link) = &mut state.link {
            link.wake();
        }
    }
}

impl State {
    /// Sends what can be sent at once, and queues the rest.
    #[inline]
    fn take(&mut self, run: &[Publication<'_>], terms: &Terms, first: Place, now: Time) {
        let is_clear = self.backlog.is_empty() && self.barrier == u64::MAX;
        let entry = |index: usize| Entry {
            message: run[index].keep(),
            terms: terms.clone(),
            place: first.later_by(index),
        };
        let mut sent = 0;
        if is_clear && terms.qos == QoS::AtMostOnce {
            sent = self.send_qos0(run, terms, now);
        } else if is_clear && self.lacks(terms.qos).is_none() {
            self.in_flight.reserve(run.len());
            while sent < run.len() && self.lacks(terms.qos).is_none() {
                self.send_readable(entry(sent), now);
                sent += 1;
            }
        }
        if terms.qos != QoS::AtMostOnce || self.link.is_some() {
            (sent..run.len()).for_each(|index| self.backlog.push(entry(index), now));
        }
    }

    pub fn set_permissions(&mut self, permissions: Option<Arc<Permissions>>, must_screen: bool) {
        (self.permissions, self.must_screen) = (permissions, must_screen);
    }

    #[inline]
    fn may_read(&self, content: Content<'_>) -> bool {
        self.permissions.as_ref().is_none_or(|permissions| permissions.may_read(content.topic()))
    }

    /// Takes up what the configuration now says.
    pub fn reconfigure(&mut self) {
        self.backlog.set_limit(backlog_limit(&self.context));
    }

    /// What stands in the way of a message at this QoS, if anything.
    #[inline]
    pub fn lacks(&self, qos: QoS) -> Option<Need> {
        let Some(link) = &self.link else { return Some(Need::Buffer) };
        if link.pending_bytes() >= self.context.buffer_limit(MAX_PENDING_BYTES) {
            return Some(Need::Buffer);
        }
        let is_window_full = || {
            self.resends_left > 0
                || self.in_flight.count()
                    >= InFlight::MAX_COUNT.min(link.peer.receive_maximum.into())
                || self.in_flight.bytes() >= self.context.buffer_limit(MAX_IN_FLIGHT_BYTES)
        };
        (qos != QoS::AtMostOnce && is_window_full()).then_some(Need::Window)
    }

    /// Copies QoS 0 messages from the publisher's buffer while there is room. Returns how many.
    pub fn send_qos0(&mut self, run: &[Publication<'_>], terms: &Terms, now: Time) -> usize {
        let Some(link) = &mut self.link else { return 0 };
        let limit = self.context.buffer_limit(MAX_PENDING_BYTES);
        for (index, publication) in run.iter().enumerate() {
            let content = publication.content();
            if link.pending_bytes() >= limit {
                return index;
            } else if fits(&link.peer, content, terms) {
                let delivery = Delivery { content, terms, packet_id: 0, duplicate: false };
                link.write(delivery, now, || publication.keep());
            } else {
                self.context.metrics.add(Counter::DroppedTooLarge, 1);
            }
        }
        run.len()
    }

    /// Sends a message of the session's own, for which nothing `lacks`.
    #[inline]
    pub fn send_own(&mut self, entry: Entry, now: Time) {
        match self.may_read(entry.content()) {
            true => self.send_readable(entry, now),
            false => queue::release(&self.context.store, [&entry]),
        }
    }

    #[inline]
    fn send_readable(&mut self, mut entry: Entry, now: Time) {
        if !self.link.as_ref().is_some_and(|link| fits(&link.peer, entry.content(), &entry.terms)) {
            // As if it had been sent [MQTT-3.1.2-25].
            self.context.metrics.add(Counter::DroppedTooLarge, 1);
            return queue::release(&self.context.store, [&entry]);
        }
        if self.backlog.gauge().is_durable() {
            self.backlog.store(&mut entry);
        }
        self.send(entry, Source::OWN, false, now);
    }

    /// Sends a message that `fits`, and for which nothing `lacks`.
    #[inline(always)]
    pub fn send(&mut self, entry: Entry, source: Source, is_probe: bool, now: Time) {
        let Some(link) = &mut self.link else { return };
        let packet_id = if entry.is_qos0() { 0 } else { self.in_flight.next_id() };
        let delivery =
            Delivery { content: entry.content(), terms: &entry.terms, packet_id, duplicate: false };
        link.write(delivery, now, || entry.message.clone());
        let awaiting = match entry.terms.qos {
            QoS::AtMostOnce => return queue::release(&self.context.store, [&entry]),
            QoS::AtLeastOnce => Awaiting::PubAck,
            QoS::ExactlyOnce => Awaiting::PubRec,
        };
        // A QoS 1 job goes back to its group after a restart, so its packet id does not matter.
        if entry.place.is_stored() && (source == Source::OWN || awaiting == Awaiting::PubRec) {
            self.save_progress(entry.place, entry.terms.attempt, packet_id, awaiting);
        }
        if packet_id % PACKET_ID_LEASE == 1 {
            // Ids count on after a restart, so that a late acknowledgement completes nothing else.
            let beyond = packet_id.wrapping_add(2 * PACKET_ID_LEASE);
            self.backlog.set_mark(marks::NEXT_PACKET_ID, beyond.into());
        }
        let (entry, needs_resend) = (Some(entry), false);
        self.in_flight.push(Flight {
            entry,
            source,
            sent_at: now,
            awaiting,
            is_probe,
            needs_resend,
        });
    }

    /// At QoS 2 the packet that was just written waits for this record.
    fn save_progress(&mut self, place: Place, attempt: u16, packet_id: u16, awaiting: Awaiting) {
        let (session, is_received) =
            (self.backlog.gauge().durable_id(), awaiting == Awaiting::PubComp);
        let mut journal = self.context.store.journal();
        Progress { attempt, packet_id, is_received, session }.save(place, &mut journal);
        if let Some(link) = self.link.as_mut().filter(|_| awaiting != Awaiting::PubAck) {
            link.gate(journal.ticket());
        }
    }

    /// Sends from the backlog while there is room. Returns whether it sent anything.
    pub fn send_backlog(&mut self, now: Time) -> bool {
        let before = self.backlog.removed();
        while let Some(qos) = self.backlog.front(now).map(|entry| entry.terms.qos)
            && !self.is_at_barrier()
            && self.lacks(qos).is_none()
            && let Some(entry) = self.backlog.pop()
        {
            self.send_own(entry, now);
        }
        self.backlog.removed() > before
    }

    /// Has the backlog pause after all that it holds now, if not sooner. Returns that position.
    pub fn bar_at_end(&mut self) -> u64 {
        let end = self.backlog.removed() + self.backlog.len();
        self.barrier = self.barrier.min(end);
        end
    }

    pub fn set_barrier(&mut self, position: Option<u64>) {
        self.barrier = position.unwrap_or(u64::MAX);
    }

    pub fn is_at_barrier(&self) -> bool {
        self.backlog.removed() >= self.barrier
    }

    /// Whether nothing is waiting for room.
    #[inline]
    pub fn is_caught_up(&self) -> bool {
        self.resends_left == 0 && self.waiters.is_none() && self.backlog.is_empty()
    }

    /// Whether the session has overflowed and has since delivered all that it held.
    pub fn is_spent(&self) -> bool {
        self.backlog.gauge().is_closed() && self.backlog.is_empty() && self.in_flight.count() == 0
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.context.output_memory.set(&mut self.charge, 0);
        self.context.agenda.cancel(&mut self.alarm);
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        let state = &mut *self.state;
        let due = state.backlog.settle(self.now);
        state.context.agenda.ring_by(&mut state.alarm, due, &state.outbox);
        let memory = state.in_flight.bytes() + state.link.as_ref().map_or(0, Link::memory);
        state.context.output_memory.set(&mut state.charge, memory);
        if let Some(link) = &mut state.link {
            link.wake_for_news();
        }
        if state.backlog.gauge().is_closed() && !state.has_reported_overflow {
            state.has_reported_overflow = true;
            report_overflow(&state.context, self.client_id);
        }
    }
}

#[cold]
fn report_overflow(context: &Context, client: &str) {
    context.metrics.add(Counter::SessionsOverflowed, 1);
    tracing::warn!(
        client,
        "the session is past sessions.max_backlog: it collects no more, and ends once it has \
         delivered what it holds"
    );
}
