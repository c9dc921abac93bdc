//! What the store is told of a session's deliveries. No other part of the outbox writes to it.

use super::Awaiting;
use super::writer::Writer;
use crate::message::Content;
use crate::queue::marks::{self, DeliveryMark};
use crate::queue::{Place, Queue};
use crate::store::Store;

/// Stores how far a stored message's delivery has come, so that it goes on after a restart.
///
/// At QoS 2 the output of `writer` waits for this record. It need not if a crash would leave no
/// trace of the message or of the session.
pub(super) fn save_progress(
    (place, attempt): (Place, u16),
    (packet_id, awaiting): (u16, Awaiting),
    backlog: &Queue,
    writer: Option<&mut Writer>,
    store: &Store,
) {
    let (session, is_received) = (backlog.admission().durable_id(), awaiting == Awaiting::PubComp);
    let mut journal = store.journal();
    let is_deferred = DeliveryMark { attempt, packet_id, is_received, session, secret: None }
        .save(place, &mut journal);
    if let Some(writer) = writer.filter(|_| awaiting != Awaiting::PubAck) {
        match is_deferred {
            false => writer.gate(journal.ticket()),
            true if session.is_some() => writer.gate(journal.ticket_with_deferred()),
            true => {}
        }
    }
}

/// For a message that needs no acknowledgement.
#[inline]
pub(super) fn complete(place: Place, content: Content<'_>, store: &Store) {
    if place.is_stored() {
        store.journal().complete(place.queue, place.seq..place.seq + 1, content.size() as u64);
    }
}

/// Keeps a stored mark ahead of the packet ids in use. After a restart they count on from there, so
/// that a late acknowledgement completes nothing else.
#[derive(Default)]
pub(super) struct PacketIdLease {
    /// Whether the mark has been set since the broker started.
    is_taken: bool,
}

impl PacketIdLease {
    /// The mark is moved once for so many ids.
    const LENGTH: u16 = 1024;

    #[inline(always)]
    pub fn cover(&mut self, packet_id: u16, backlog: &mut Queue) {
        if packet_id % Self::LENGTH == 1 || !self.is_taken {
            self.renew(packet_id, backlog);
        }
    }

    /// The mark is at the start of a lease, so the first id after a restart moves it again.
    #[cold]
    fn renew(&mut self, packet_id: u16, backlog: &mut Queue) {
        self.is_taken = true;
        let start = (packet_id - 1) / Self::LENGTH * Self::LENGTH;
        backlog
            .stored()
            .set_mark(marks::NEXT_PACKET_ID, start.wrapping_add(2 * Self::LENGTH).into());
    }
}
