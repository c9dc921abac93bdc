//! Messages go out as far as the client has room, and otherwise wait in its backlog.

use super::State;
use crate::auth::Permissions;
use crate::clock::Time;
use crate::context::SCARCE_BUFFER;
use crate::message::{LARGE_SIZE, Message, Publication};
use crate::metrics::Counter;
use crate::outbox::stored::Progress;
use crate::outbox::writer::{OutgoingPublish, Writer};
use crate::outbox::{
    Awaiting, Delivery, Finished, Label, Need, Outcome, Run, Source, fits, stored,
};
use crate::protocol::QoS;
use crate::queue::{self, DeliveryOptions, Entry, Place};

/// Past this many unwritten bytes, messages wait in a backlog.
const MAX_PENDING_BYTES: usize = 1 << 20;
const MAX_IN_FLIGHT_BYTES: usize = 8 << 20;

#[inline]
fn may_read(permissions: Option<&Permissions>, entry: &Entry) -> bool {
    permissions.is_none_or(|permissions| permissions.may_read(entry.content().topic()))
}

impl State {
    /// Takes messages for the session's plain subscriptions.
    #[inline]
    pub(in crate::outbox) fn deliver(
        &mut self,
        run: Run<'_>,
        options: &DeliveryOptions,
        now: Time,
    ) {
        let is_clear =
            self.backlog.is_empty() && !self.backlog.has_fence() && !self.in_flight.has_resends();
        let (count, mut sent) = (run.messages.len(), 0);
        if is_clear && options.qos() == QoS::AtMostOnce {
            sent = self.send_qos0(run, options, now);
        } else if is_clear && self.lacks(options.qos()).is_none() {
            self.in_flight.reserve(count);
            if !self.backlog.admission().is_durable() && !run.first.is_stored() {
                sent = self.send_unkept(run.messages, options, now);
            }
            while sent < count && self.lacks(options.qos()).is_none() {
                let (message, place) = (run.message(sent), run.first.later_by(sent));
                if self.transmit(&message, options, place, Source::OWN, now) {
                    let entry = Entry { message, options: options.clone(), place };
                    self.in_flight.push(Delivery::new(entry, Source::OWN, now));
                }
                sent += 1;
            }
        }
        if options.qos() != QoS::AtMostOnce || self.writer.is_some() {
            (sent..count)
                .for_each(|index| self.backlog.push(run.entry(index, options.clone()), now));
        }
    }

    /// What stands in the way of a plain subscription's message at this QoS, if anything.
    #[inline(always)]
    pub fn lacks(&self, qos: QoS) -> Option<Need> {
        let must_wait = match qos {
            QoS::AtMostOnce => self.in_flight.has_resends(),
            _ => self.writer.as_ref().is_some_and(Writer::is_paced_out),
        };
        self.lacks_room(qos).or(must_wait.then_some(Need::Window))
    }

    #[inline(always)]
    fn lacks_room(&self, qos: QoS) -> Option<Need> {
        let Some(writer) = &self.writer else { return Some(Need::Buffer) };
        if writer.pending_bytes() >= self.context.modest_buffer_limit(MAX_PENDING_BYTES) {
            return Some(Need::Buffer);
        }
        let is_window_full = || {
            let table = self.in_flight.table();
            self.in_flight.has_resends()
                || table.count() >= writer.max_in_flight()
                || table.bytes() >= self.window_bytes(writer)
        };
        (qos != QoS::AtMostOnce && is_window_full()).then_some(Need::Window)
    }

    #[inline]
    fn window_bytes(&self, writer: &Writer) -> usize {
        match writer.pace.is_keeping_up() {
            true => self.context.buffer_limit(MAX_IN_FLIGHT_BYTES),
            false => self.context.modest_buffer_limit(MAX_IN_FLIGHT_BYTES),
        }
    }

    /// Whether it is a shortage of memory that leaves the window no room.
    #[inline]
    pub(super) fn is_window_cut(&self) -> bool {
        let bytes = self.in_flight.table().bytes();
        (SCARCE_BUFFER..MAX_IN_FLIGHT_BYTES).contains(&bytes)
            && self.writer.as_ref().is_some_and(|writer| bytes >= self.window_bytes(writer))
    }

    /// Like `lacks`, for a group's message. The group does its own pacing.
    #[inline(always)]
    pub fn job_lacks(&self, qos: QoS) -> Option<Need> {
        let is_isolated = self.in_flight.table().has_suspect() && qos != QoS::AtMostOnce;
        self.lacks_room(qos).or(is_isolated.then_some(Need::Window))
    }

    /// Whether the connection has yet to take some bytes, so that more would go in the same write.
    #[inline]
    pub fn has_unwritten(&self) -> bool {
        self.writer.as_ref().is_some_and(|writer| writer.pending_bytes() > 0)
    }

    pub fn reserve_deliveries(&mut self, count: usize) {
        self.in_flight.reserve(count);
    }

    /// Copies QoS 0 messages from the publisher's buffer while there is room. Returns how many.
    pub fn send_qos0(&mut self, run: Run<'_>, options: &DeliveryOptions, now: Time) -> usize {
        let Some(writer) = &mut self.writer else { return 0 };
        let limit = self.context.modest_buffer_limit(MAX_PENDING_BYTES);
        if writer.pending_bytes() < limit && writer.write_encoded(run, options, now) {
            return run.messages.len();
        }
        for (index, publication) in run.messages.iter().enumerate() {
            let content = publication.content();
            if writer.pending_bytes() >= limit {
                return index;
            } else if fits(writer.peer(), content, options) {
                let publish = OutgoingPublish { content, options, packet_id: 0, duplicate: false };
                writer.write(publish, now, || publication.keep());
            } else {
                self.context.metrics.add(Counter::DroppedTooLarge, 1);
            }
        }
        run.messages.len()
    }

    /// Like `send_qos0` at QoS 1 and 2, for a session that ends with its connection. Nothing is sent
    /// to that again, so only the packet ids are kept.
    #[inline(never)]
    fn send_unkept(
        &mut self,
        messages: &[Publication<'_>],
        options: &DeliveryOptions,
        now: Time,
    ) -> usize {
        for (index, publication) in messages.iter().enumerate() {
            let (None, Some(writer)) = (self.lacks(options.qos()), &mut self.writer) else {
                return index;
            };
            let content = publication.content();
            if fits(writer.peer(), content, options) {
                let packet_id = self.in_flight.next_id();
                let publish = OutgoingPublish { content, options, packet_id, duplicate: false };
                writer.write(publish, now, || publication.keep());
                writer.pace.note_own_sent();
                self.in_flight.push(Delivery::unkept(content.size(), options.qos(), now));
            } else {
                self.context.metrics.add(Counter::DroppedTooLarge, 1);
            }
        }
        messages.len()
    }

    /// Sends a message of the session's own, for which nothing `lacks`. It has waited, so the ACL
    /// may have changed since it was routed.
    #[inline]
    pub fn send_own(&mut self, mut entry: Entry, permissions: Option<&Permissions>, now: Time) {
        if !may_read(permissions, &entry) {
            return queue::release(&self.context.store, [&entry]);
        }
        if self.backlog.admission().is_durable() {
            self.backlog.store(&mut entry);
        }
        self.send(entry, Label::OWN, now);
    }

    /// Like `send_own`, for the retained message with this seq. Sessions share a large one's body.
    pub fn send_retained(
        &mut self,
        mut entry: Entry,
        seq: u64,
        permissions: Option<&Permissions>,
        now: Time,
    ) {
        let (content, options) = (entry.content(), &entry.options);
        if content.size() >= LARGE_SIZE
            && seq != 0
            && !entry.is_qos0()
            && self.backlog.admission().is_durable()
            && may_read(permissions, &entry)
            && self.writer.as_ref().is_some_and(|writer| fits(writer.peer(), content, options))
        {
            let body = self.context.shared_bodies.of_retained(seq, content, &options.note());
            entry.set_shared_body(body);
        }
        self.send_own(entry, permissions, now);
    }

    /// Sends a message for which nothing `lacks`.
    #[inline(always)]
    pub fn send(&mut self, entry: Entry, label: Label, now: Time) {
        if self.transmit(&entry.message, &entry.options, entry.place, label.source, now) {
            self.in_flight.push(Delivery::labelled(entry, label, now));
        }
    }

    /// Sends a job that its group keeps until it is answered explicitly, with the properties that
    /// say how. Nothing `lacks` for it.
    #[inline]
    pub fn send_for_answer(
        &mut self,
        (message, options): (&Message, &DeliveryOptions),
        properties: &[u8],
        now: Time,
    ) {
        let (Some(writer), mut packet_id) = (&mut self.writer, 0) else { return };
        if options.qos() != QoS::AtMostOnce {
            packet_id = self.in_flight.next_id();
            self.packet_ids.cover(packet_id, &mut self.backlog);
            self.in_flight.push(Delivery::exchange_only(options.qos(), now));
        }
        let content = message.content();
        let publish = OutgoingPublish { content, options, packet_id, duplicate: false };
        writer.write_with(publish, properties, now, || message.clone());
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
        let (Some(writer), content) = (&mut self.writer, message.content()) else { return false };
        let packet_id = if options.qos() == QoS::AtMostOnce { 0 } else { self.in_flight.next_id() };
        // A group has checked the size before it chose this member.
        let is_sent = source != Source::OWN || fits(writer.peer(), content, options);
        if is_sent {
            let publish = OutgoingPublish { content, options, packet_id, duplicate: false };
            writer.write(publish, now, || message.clone());
        } else {
            // It is done with as if it had been sent [MQTT-3.1.2-25].
            self.context.metrics.add(Counter::DroppedTooLarge, 1);
        }
        if !is_sent || packet_id == 0 {
            stored::complete(place, content, &self.context.store);
            return false;
        }
        if source == Source::OWN {
            writer.pace.note_own_sent();
        }
        // A QoS 1 job goes back to its group after a restart, so its packet id does not matter.
        if place.is_stored() && (source == Source::OWN || options.qos() == QoS::ExactlyOnce) {
            let awaiting = Awaiting::first(options.qos());
            writer.note_progress(Progress::new((place, options.attempt), packet_id, awaiting));
        }
        self.packet_ids.cover(packet_id, &mut self.backlog);
        true
    }

    /// Sends from the backlog while there is room, up to a fence. Returns whether it sent anything.
    pub fn send_backlog(&mut self, permissions: Option<&Permissions>, now: Time) -> bool {
        let before = self.backlog.ready();
        while let Some(qos) = self.backlog.front(now).map(|entry| entry.options.qos())
            && !self.backlog.is_at_fence()
            && self.lacks(qos).is_none()
            && let Some(entry) = self.backlog.pop()
        {
            self.send_own(entry, permissions, now);
        }
        self.backlog.ready() < before
    }

    /// Sends again what an earlier connection left unacknowledged, as far as this one has room.
    pub fn resend(
        &mut self,
        permissions: Option<&Permissions>,
        finished: &mut Vec<Finished>,
        now: Time,
    ) {
        while self.in_flight.has_resends()
            && self.lacks_room(QoS::AtMostOnce).is_none()
            && let Some(writer) = &mut self.writer
            && !writer.is_paced_out()
            && let Some((packet_id, source, entry)) =
                self.in_flight.next_resend(writer.peer().receive_maximum)
        {
            if entry.message.is_stub() {
                return self.start_filling_stubs();
            }
            let (content, options) = (entry.content(), &entry.options);
            let may_read = may_read(permissions, entry);
            if may_read && fits(writer.peer(), content, options) {
                let publish = OutgoingPublish { content, options, packet_id, duplicate: true };
                writer.write(publish, now, || entry.message.clone());
                if source == Source::OWN {
                    writer.pace.note_own_sent();
                }
                self.in_flight.resent(packet_id);
            } else {
                let is_dropped = may_read && source == Source::OWN;
                self.context.metrics.add(Counter::DroppedTooLarge, is_dropped.into());
                self.in_flight.finish(packet_id, Outcome::Undeliverable, finished);
            }
        }
    }
}
