//! The outbox under its lock: connections come and go, and acknowledgements come back.

mod send;
mod share;

use std::sync::{Arc, Weak};
use std::task::Waker;

use super::in_flight::{Effect, InFlight};
use super::stored::{self, PacketIdLease, Progress};
use super::waiters::Waiters;
use super::writer::Writer;
use super::{Awaiting, Finished, Need, Outbox, Outcome, Output, Source};
use crate::auth::Account;
use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::metrics::Counter;
use crate::protocol::reply::{self, Peer};
use crate::protocol::{Ack, AckKind, AckReason, QoS, Violation};
use crate::queue::marks::DeliveryMark;
use crate::queue::{self, Consumers, Entry, Limit, Place, Queue};
use crate::read_queue::Priority;
use crate::store::Ticket;
use crate::timer::Timer;

/// Moves messages between an outbox's parts.
///
/// A message for a plain subscription is in the backlog or in flight, never both, and none passes
/// one that is in the backlog. A group's job is never in the backlog: if there is no room for it,
/// the group keeps it and joins the waiters.
pub struct State {
    context: Arc<Context>,
    /// Messages for the session's plain subscriptions.
    pub backlog: Queue,
    in_flight: InFlight,
    packet_ids: PacketIdLease,
    waiters: Waiters,
    /// `None` without a connection.
    writer: Option<Writer>,
    /// Counts connections, so that one that was taken over can tell.
    epoch: u32,
    has_reported_overflow: bool,
    /// The backlog's limit is lowered, since the store is short of room.
    is_squeezed: bool,
    /// For this connection.
    has_reported_small_window: bool,
    is_filling_stubs: bool,
    /// The store has been told whose the backlog is.
    has_owner: bool,
    /// For the timer and the reading thread.
    outbox: Weak<Outbox>,
    timer: Timer,
    charge: Charge,
}

fn backlog_limit(context: &Context) -> Limit {
    let sessions = &context.config().sessions;
    let max_bytes =
        sessions.max_backlog.unwrap_or((context.store.steady_max_size() / 4).min(1 << 30));
    Limit { max_bytes, overflow: sessions.overflow }
}

impl State {
    pub(super) fn new(context: Arc<Context>, outbox: Weak<Outbox>) -> Self {
        Self {
            backlog: Queue::new(context.clone(), backlog_limit(&context)),
            context,
            in_flight: InFlight::new(),
            packet_ids: PacketIdLease::default(),
            waiters: Waiters::default(),
            writer: None,
            epoch: 0,
            has_reported_overflow: false,
            is_squeezed: false,
            has_reported_small_window: false,
            is_filling_stubs: false,
            has_owner: false,
            outbox,
            timer: Timer::default(),
            charge: Charge::default(),
        }
    }

    /// Takes up what the configuration now says.
    pub fn reconfigure(&mut self) {
        self.is_squeezed = false;
        self.backlog.set_limit(backlog_limit(&self.context));
    }

    /// Whether some subscription matches topics that the client may not read. The router then asks
    /// the ACL.
    pub fn set_needs_acl_filter(&mut self, needs_acl_filter: bool) {
        self.backlog.admission().set_selective(needs_acl_filter);
    }

    /// How many the output holds.
    #[inline]
    pub fn messages_written(&self) -> u32 {
        self.writer.as_ref().map_or(0, Writer::message_count)
    }

    pub fn in_flight_count(&self) -> usize {
        self.in_flight.table().count()
    }

    /// The messages in flight that are not jobs of a group.
    pub fn own_in_flight_count(&self) -> usize {
        let deliveries = self.in_flight.table().deliveries();
        let own = deliveries.filter(|it| it.source == Source::OWN);
        own.filter(|it| it.entry.is_some() || it.unkept_size().is_some()).count()
    }

    /// When the oldest unfinished delivery from `source` was sent.
    pub fn oldest_sent_at(&self, source: Source) -> Option<Time> {
        let deliveries = self.in_flight.table().deliveries();
        deliveries.filter(|it| it.source == source).map(|it| it.sent_at).min()
    }

    /// Whether nothing is waiting for room.
    #[inline]
    pub fn is_caught_up(&self) -> bool {
        !self.in_flight.has_resends() && self.waiters.is_empty() && self.backlog.is_empty()
    }

    /// Whether the session has overflowed and has since delivered all that it held.
    pub fn is_drained_after_overflow(&self) -> bool {
        self.backlog.admission().is_closed()
            && self.backlog.is_empty()
            && self.in_flight_count() == 0
    }

    /// When to end the connection of a client that can be sent nothing, because jobs that have
    /// timed out take all of its Receive Maximum.
    pub fn stuck_deadline(&self) -> Time {
        let deadline =
            |writer: &Writer| self.in_flight.table().stuck_deadline(writer.max_in_flight());
        self.writer.as_ref().map_or(Time::NEVER, deadline)
    }

    /// Starts a connection with its CONNACK. Returns the connection's epoch.
    pub fn attach(&mut self, peer: Peer, connack: &[u8], gate: Ticket) -> u32 {
        (self.epoch, self.has_reported_small_window) = (self.epoch.wrapping_add(1), false);
        (self.writer, self.waiters) = (Some(Writer::new(peer)), Waiters::default());
        self.reply(connack, gate);
        self.backlog.set_consumers(Consumers::Online);
        // Receive Maximum does not hold back PUBREL [MQTT-3.3.4-10].
        for packet_id in self.in_flight.begin_connection() {
            self.send_pubrel(packet_id);
        }
        self.epoch
    }

    /// All that there is to write, with a DISCONNECT if there is a `cause`.
    pub(super) fn take_final_output(&mut self, cause: Option<Violation>) -> Option<Box<Output>> {
        if let (Some(writer), Some(cause)) = (&mut self.writer, cause) {
            let peer = *writer.peer();
            writer.reply(|out| reply::disconnect(out, peer, cause));
        }
        self.take_output()
    }

    /// Returns the waker of the connection's task, which has to learn of it.
    pub(super) fn end_connection(
        &mut self,
        is_blameless: impl FnOnce(bool) -> bool,
        finished: &mut Vec<Finished>,
    ) -> Option<Waker> {
        let writer = self.writer.take()?;
        self.waiters = Waiters::default();
        self.backlog.set_consumers(Consumers::Absent);
        self.backlog.drop_where(Entry::is_qos0);
        self.in_flight.end_connection(!is_blameless(writer.pace.has_finished_any()), finished);
        writer.into_waker()
    }

    /// The session has ended. It has no connection, and no subscriptions any more.
    pub fn end(&mut self, finished: &mut Vec<Finished>) {
        self.in_flight.end_session(finished);
        self.backlog.destroy();
    }

    /// Puts back the deliveries from before a restart. Packet ids go on after `last_id`.
    pub fn restore(
        &mut self,
        deliveries: Vec<(Entry, DeliveryMark, Source)>,
        last_id: u16,
        now: Time,
    ) {
        self.in_flight.restore(deliveries, last_id, now);
    }

    /// Queues a reply, which waits until the store has synced up to `gate`.
    pub fn reply(&mut self, packets: &[u8], gate: Ticket) {
        if let Some(writer) = &mut self.writer {
            writer.reply(|out| out.extend_from_slice(packets));
            writer.gate(gate);
        }
    }

    pub fn answer_ping(&mut self) {
        self.reply(&reply::ping_response(), Ticket::default());
        self.writer.iter_mut().for_each(|writer| writer.pace.note_ping());
    }

    /// The topic that the client has been told an alias stands for.
    pub fn aliased_topic(&self, alias: u16) -> Option<Box<[u8]>> {
        self.writer.as_ref()?.aliased_topic(alias)
    }

    pub fn has_too_many_replies(&self) -> bool {
        self.writer.as_ref().is_some_and(Writer::has_too_many_replies)
    }

    /// Hands over all that there is to write. The connection has written what it took before.
    pub fn take_output(&mut self) -> Option<Box<Output>> {
        self.save_progress();
        self.in_flight.shrink_if_empty();
        let writer = self.writer.as_mut()?;
        if let count @ 1.. = writer.take_message_count() {
            self.context.metrics.add(Counter::MessagesSent, count);
        }
        writer.charge_shared_parts(&self.context.output_memory);
        writer.take()
    }

    /// Has the connection polled, though it may have nothing to write.
    pub fn wake(&mut self) {
        self.writer.iter_mut().for_each(Writer::request_wake);
    }

    /// Has `waker` woken when there is more to write, or the connection has lost the session.
    pub fn set_waker(&mut self, waker: &Waker) {
        if let Some(writer) = &mut self.writer {
            writer.set_waker(waker);
        }
    }

    /// Takes a PUBACK, PUBREC or PUBCOMP.
    #[inline(always)]
    pub fn acknowledge(&mut self, ack: Ack, finished: &mut Vec<Finished>) -> Result<(), Violation> {
        match (self.in_flight.acknowledge(ack, finished)?, &mut self.writer) {
            (Effect::Finished(source), Some(writer)) => {
                writer.pace.note_finished();
                if source == Source::OWN {
                    let sent_since = self.in_flight.table().ids_since(ack.packet_id);
                    writer.pace.note_own_finished(1, sent_since);
                }
            }
            (Effect::Received, _) => self.send_pubrel(ack.packet_id),
            _ => {}
        }
        Ok(())
    }

    /// Takes up to `most` PUBACKs off the front of `input`, as far as they are plain and come in the
    /// order of sending. Returns the rest.
    #[inline]
    pub fn acknowledge_in_turn<'i>(
        &mut self,
        input: &'i [u8],
        most: usize,
        finished: &mut Vec<Finished>,
    ) -> &'i [u8] {
        let Some(writer) = &mut self.writer else { return input };
        let ids = Ack::plain_puback_ids(input).take(most);
        let count = self.in_flight.acknowledge_in_turn(ids, &mut writer.pace, finished);
        &input[count * Ack::PLAIN_SIZE..]
    }

    fn send_pubrel(&mut self, packet_id: u16) {
        let Some(writer) = &mut self.writer else { return };
        let delivery = self.in_flight.await_pubcomp(packet_id);
        let reason = delivery.map_or(AckReason::PacketIdNotFound, |_| AckReason::Success);
        let version = writer.peer().version;
        writer.reply(|out| Ack::new(AckKind::PubRel, packet_id, reason).encode(version, out));
        if let Some(entry) = delivery.and_then(|it| it.entry.as_ref())
            && entry.place.is_stored()
        {
            let job = (entry.place, entry.options.attempt);
            writer.note_progress(Progress::new(job, packet_id, Awaiting::PubComp));
        }
    }

    /// Comes before the output is taken, and before the outbox is unlocked.
    #[inline]
    fn save_progress(&mut self) {
        if let Some(all) = self.writer.as_mut().and_then(Writer::take_progress) {
            stored::save_progress(&all, &self.backlog, self.writer.as_mut(), &self.context.store);
        }
    }

    /// Takes back the QoS 1 jobs from `source` that `must_go`, which sees them oldest first with
    /// the time they were sent. Returns them with their numbers. If they leave the client no room,
    /// it has until `stuck_deadline` to answer one.
    pub fn recall(
        &mut self,
        source: Source,
        stuck_deadline: Time,
        must_go: impl FnMut(&Entry, Time) -> bool,
    ) -> Vec<(Entry, u32)> {
        let recalled = self.in_flight.recall(source, stuck_deadline, must_go);
        if let Some(writer) = self.writer.as_mut().filter(|_| !recalled.is_empty()) {
            // Other groups may have been waiting for a suspect to be answered.
            writer.request_wake();
        }
        recalled
    }

    /// For a group that turns durable: stores its jobs that are in flight here in its `backlog`.
    pub fn store_jobs(&mut self, source: Source, backlog: &Queue) {
        self.in_flight.for_each_from(source, |entry, packet_id, awaiting| {
            if entry.place.is_stored() {
                return;
            }
            backlog.store(entry);
            if awaiting != Awaiting::PubAck {
                let job = (entry.place, entry.options.attempt);
                let (progress, writer) =
                    (Progress::new(job, packet_id, awaiting), self.writer.as_mut());
                stored::save_progress(&[progress], &self.backlog, writer, &self.context.store);
            }
        });
    }

    /// Notes that the group behind `source` is to be resumed once `need` is met.
    pub fn wait(&mut self, source: Source, need: Need) {
        self.waiters.push(source, need);
    }

    pub fn stop_waiting(&mut self, source: Source) {
        self.waiters.remove(source);
    }

    /// The next waiter whose need is met.
    pub fn next_waiter(&mut self) -> Option<(Source, Need)> {
        if self.waiters.is_empty() {
            return None;
        }
        self.waiters.pop(self.job_lacks(QoS::AtLeastOnce))
    }

    /// The packet ids and places of messages to read back, and what to read them with.
    pub(super) fn stubs_ahead(&mut self) -> (Arc<Context>, Vec<(u16, Place)>) {
        (self.context.clone(), self.in_flight.stubs_ahead())
    }

    pub(super) fn fill_stub(
        &mut self,
        packet_id: u16,
        place: Place,
        stored: Option<Entry>,
        client: &str,
    ) {
        match (self.in_flight.entry_mut(packet_id, place), stored) {
            (None, _) => {}
            (Some(_), Some(stored)) => self.in_flight.fill_stub(packet_id, stored.message),
            (Some(entry), None) => {
                tracing::error!(client, "a message in flight is unreadable");
                queue::release(&self.context.store, [&*entry]);
                self.in_flight.finish(packet_id, Outcome::Undeliverable, &mut Vec::new());
            }
        }
    }

    /// Has the reading thread read back the stubs that are about to be sent again.
    fn start_filling_stubs(&mut self) {
        if !std::mem::replace(&mut self.is_filling_stubs, true) {
            let outbox = self.outbox.clone();
            self.context.reads.push(Priority::Delivery, move |now| {
                if let Some(outbox) = outbox.upgrade() {
                    let outcome = outbox.fill_stubs(now);
                    outbox.lock(now()).end_filling_stubs(outcome);
                }
            });
        }
    }

    fn end_filling_stubs(&mut self, outcome: Result<(), Time>) {
        self.is_filling_stubs = false;
        match outcome {
            Ok(()) => self.wake(),
            // Woken now, the connection would only ask for the same read again.
            Err(retry_at) => self.context.timers.schedule(&mut self.timer, retry_at, &self.outbox),
        }
    }

    pub(super) fn on_timer(&mut self, account: &Account, now: Time) {
        self.context.timers.cancel(&mut self.timer);
        self.backlog.expire(now);
        if let Some(limit) = self.backlog.take_qos0_loss() {
            let client = &**account.client_id();
            tracing::warn!(client, limit, "a slow subscriber loses QoS 0 messages");
        }
        if let Some(read) = self.backlog.plan_read(now) {
            read.start(self.outbox.clone(), |outbox, page, now| {
                let mut state = outbox.lock(now);
                state.backlog.absorb(page, now);
                // The connection sends what was read, between its other sources.
                state.wake();
            });
        }
        self.wake();
    }

    #[inline]
    pub(super) fn after_lock(&mut self, now: Time) {
        if let Some(writer) = &mut self.writer {
            writer.pace.age(now);
        }
    }

    /// The bookkeeping for all that was done under one lock. Returns the task to wake, if any.
    #[inline]
    pub(super) fn before_unlock(&mut self, account: &Account, now: Time) -> Option<Waker> {
        self.save_progress();
        if self.backlog.is_over_limit() && !self.stays_squeezed() {
            // The default limit rises when the disk gains room.
            self.reconfigure();
        }
        let due = self.backlog.end_change(now);
        if !self.has_owner && self.backlog.admission().store_id().is_some() {
            self.set_owner(account);
        }
        self.backlog.trim();
        self.context.timers.schedule(&mut self.timer, due, &self.outbox);
        let budget = &self.context.output_memory;
        let mut memory = self.in_flight.update_charge(budget);
        if let Some(writer) = &mut self.writer {
            writer.pace.update(now);
            writer.charge_shared_parts(budget);
            memory += writer.memory();
        }
        budget.set(&mut self.charge, memory);
        if self.is_window_cut() && !std::mem::replace(&mut self.has_reported_small_window, true) {
            report_small_window(account.client_id());
        }
        if self.backlog.admission().is_closed() {
            self.report_overflow(account.client_id(), "it is past sessions.max_backlog");
        }
        self.writer.as_mut()?.take_due_waker()
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.in_flight.end_session(&mut Vec::new());
        self.in_flight.update_charge(&self.context.output_memory);
        self.context.output_memory.set(&mut self.charge, 0);
        self.context.timers.cancel(&mut self.timer);
    }
}

#[cold]
fn report_small_window(client: &str) {
    tracing::warn!(
        client,
        "limits.max_buffer_memory is running short: a subscriber is sent no more until it \
         acknowledges"
    );
}
