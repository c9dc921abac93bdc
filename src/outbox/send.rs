//! Messages go out as far as the client has room, and otherwise wait in its backlog.

use super::{
    Awaiting, Delivery, Encodings, Need, Outbox, OutgoingPublish, Run, Source, State, fits,
};
use crate::clock::Time;
use crate::message::Message;
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::marks::{self, Progress};
use crate::queue::{self, DeliveryOptions, Entry, Place};

/// Past this many unwritten bytes, messages wait in a backlog.
const MAX_PENDING_BYTES: usize = 1 << 20;
const MAX_IN_FLIGHT_BYTES: usize = 8 << 20;
/// How many packet ids one stored mark covers.
const PACKET_ID_LEASE: u16 = 1024;

impl Outbox {
    /// Takes messages for the session's plain subscriptions.
    pub fn deliver(&self, run: Run<'_>, options: &DeliveryOptions, now: Time) {
        let mut state = self.lock(now);
        if !state.needs_acl_filter {
            return state.take(run, options, now);
        }
        let mut first = run.first;
        for messages in
            run.messages.chunk_by(|one, next| one.content().topic() == next.content().topic())
        {
            if state.may_read(messages[0].content()) {
                let encodings = Encodings::default();
                state.take(
                    Run { messages, first, shared: run.shared.and(Some(&encodings)) },
                    options,
                    now,
                );
            } else if first.is_stored() {
                let bytes = messages.iter().map(|it| it.content().size() as u64).sum();
                let seqs = first.seq..first.later_by(messages.len()).seq;
                state.context.store.journal().release_range(first.queue, seqs, bytes);
            }
            first = first.later_by(messages.len());
        }
    }
}

impl State {
    #[inline]
    fn take(&mut self, run: Run<'_>, options: &DeliveryOptions, now: Time) {
        let is_clear = self.backlog.is_empty() && !self.backlog.has_fence();
        let (count, mut sent) = (run.messages.len(), 0);
        if is_clear && options.qos == QoS::AtMostOnce {
            sent = self.send_qos0(run, options, now);
        } else if is_clear && self.lacks(options.qos).is_none() {
            self.in_flight.reserve(count);
            while sent < count && self.lacks(options.qos).is_none() {
                let (message, place) = (run.message(sent), run.first.later_by(sent));
                if self.transmit(&message, options, place, Source::OWN, now) {
                    let entry = Entry { message, options: options.clone(), place };
                    self.in_flight.push(Delivery::new(entry, Source::OWN, now));
                }
                sent += 1;
            }
        }
        if options.qos != QoS::AtMostOnce || self.link.is_some() {
            (sent..count)
                .for_each(|index| self.backlog.push(run.entry(index, options.clone()), now));
        }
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
                || self.in_flight.count() >= link.max_in_flight()
                || self.in_flight.bytes() >= self.context.buffer_limit(MAX_IN_FLIGHT_BYTES)
        };
        (qos != QoS::AtMostOnce && is_window_full()).then_some(Need::Window)
    }

    /// Like `lacks`, for a group's message.
    #[inline]
    pub fn job_lacks(&self, qos: QoS) -> Option<Need> {
        let is_isolated = self.in_flight.has_suspect && qos != QoS::AtMostOnce;
        self.lacks(qos).or(is_isolated.then_some(Need::Window))
    }

    /// Whether the connection has yet to take some bytes, so that more would go in the same write.
    #[inline]
    pub fn has_unwritten(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.pending_bytes() > 0)
    }

    pub fn reserve_deliveries(&mut self, count: usize) {
        self.in_flight.reserve(count);
    }

    /// Copies QoS 0 messages from the publisher's buffer while there is room. Returns how many.
    pub fn send_qos0(&mut self, run: Run<'_>, options: &DeliveryOptions, now: Time) -> usize {
        let Some(link) = &mut self.link else { return 0 };
        let limit = self.context.buffer_limit(MAX_PENDING_BYTES);
        if link.pending_bytes() < limit && link.write_encoded(run, options, now) {
            return run.messages.len();
        }
        for (index, publication) in run.messages.iter().enumerate() {
            let content = publication.content();
            if link.pending_bytes() >= limit {
                return index;
            } else if fits(&link.peer, content, options) {
                let publish = OutgoingPublish { content, options, packet_id: 0, duplicate: false };
                link.write(publish, now, || publication.keep());
            } else {
                self.context.metrics.add(Counter::DroppedTooLarge, 1);
            }
        }
        run.messages.len()
    }

    /// Sends a message of the session's own, for which nothing `lacks`.
    #[inline]
    pub fn send_own(&mut self, mut entry: Entry, now: Time) {
        if !self.may_read(entry.content()) {
            return queue::release(&self.context.store, [&entry]);
        }
        if self.backlog.admission().is_durable() {
            self.backlog.store(&mut entry);
        }
        self.send(Delivery::new(entry, Source::OWN, now));
    }

    /// Sends a message for which nothing `lacks`.
    #[inline(always)]
    pub fn send(&mut self, delivery: Delivery) {
        if let Some(Entry { message, options, place }) = &delivery.entry
            && self.transmit(message, options, *place, delivery.source, delivery.sent_at)
        {
            self.in_flight.push(delivery);
        }
    }

    /// Writes the PUBLISH. Returns whether it is now in flight, which the caller then notes.
    #[inline(always)]
    fn transmit(
        &mut self,
        message: &Message,
        options: &DeliveryOptions,
        place: Place,
        source: Source,
        now: Time,
    ) -> bool {
        let (Some(link), content) = (&mut self.link, message.content()) else { return false };
        let packet_id = if options.qos == QoS::AtMostOnce { 0 } else { self.in_flight.next_id() };
        // A group has checked the size before it chose this member.
        let is_sent = source != Source::OWN || fits(&link.peer, content, options);
        if is_sent {
            link.write(
                OutgoingPublish { content, options, packet_id, duplicate: false },
                now,
                || message.clone(),
            );
        } else {
            // It is done with as if it had been sent [MQTT-3.1.2-25].
            self.context.metrics.add(Counter::DroppedTooLarge, 1);
        }
        if !is_sent || packet_id == 0 {
            if place.is_stored() {
                let (seqs, bytes) = (place.seq..place.seq + 1, content.size() as u64);
                self.context.store.journal().complete(place.queue, seqs, bytes);
            }
            return false;
        }
        // A QoS 1 job goes back to its group after a restart, so its packet id does not matter.
        if place.is_stored() && (source == Source::OWN || options.qos == QoS::ExactlyOnce) {
            self.save_progress(place, options.attempt, packet_id, Awaiting::first(options.qos));
        }
        if packet_id % PACKET_ID_LEASE == 1 || !self.has_leased_packet_ids {
            self.lease_packet_ids(packet_id);
        }
        true
    }

    /// Ids count on after a restart, so that a late acknowledgement completes nothing else. They
    /// go on from the start of a lease, which leads here again.
    #[cold]
    fn lease_packet_ids(&mut self, current: u16) {
        self.has_leased_packet_ids = true;
        let start = (current - 1) / PACKET_ID_LEASE * PACKET_ID_LEASE;
        self.backlog
            .set_mark(marks::NEXT_PACKET_ID, start.wrapping_add(2 * PACKET_ID_LEASE).into());
    }

    /// At QoS 2 the packet that was just written waits for this record. It need not if a crash
    /// would leave no trace of the message or of the session.
    pub(super) fn save_progress(
        &mut self,
        place: Place,
        attempt: u16,
        packet_id: u16,
        awaiting: Awaiting,
    ) {
        let (session, is_received) =
            (self.backlog.admission().durable_id(), awaiting == Awaiting::PubComp);
        let mut journal = self.context.store.journal();
        Progress { attempt, packet_id, is_received, session }.save(place, &mut journal);
        if let Some(link) = self.link.as_mut().filter(|_| awaiting != Awaiting::PubAck) {
            match journal.is_deferred(place.queue, place.seq) {
                false => link.gate(journal.ticket()),
                true if session.is_some() => link.gate(journal.ticket_with_deferred()),
                true => {}
            }
        }
    }

    /// Sends from the backlog while there is room. Returns whether it sent anything.
    pub fn send_backlog(&mut self, now: Time) -> bool {
        let before = self.backlog.ready();
        while let Some(qos) = self.backlog.front(now).map(|entry| entry.options.qos)
            && !self.backlog.is_at_fence()
            && self.lacks(qos).is_none()
            && let Some(entry) = self.backlog.pop()
        {
            self.send_own(entry, now);
        }
        self.backlog.ready() < before
    }
}
