//! What the store is told of a session's deliveries. No other part of the outbox writes to it.

use super::Awaiting;
use super::writer::Writer;
use crate::message::Content;
use crate::queue::marks::{self, DeliveryMark};
use crate::queue::{Place, Queue};
use crate::store::Store;

/// How far a stored message's delivery has come.
pub(super) struct Progress {
    place: Place,
    attempt: u16,
    packet_id: u16,
    awaiting: Awaiting,
}

impl Progress {
    #[inline]
    pub fn new((place, attempt): (Place, u16), packet_id: u16, awaiting: Awaiting) -> Self {
        Self { place, attempt, packet_id, awaiting }
    }
}

/// Stores the progress of deliveries, so that they go on after a restart.
///
/// At QoS 2 the output of `writer` waits for this record. It need not if a crash would leave no
/// trace of the message or of the session.
pub(super) fn save_progress(
    all: &[Progress],
    backlog: &Queue,
    writer: Option<&mut Writer>,
    store: &Store,
) {
    let (session, mut journal) = (backlog.admission().durable_id(), store.journal());
    let (mut awaits_written, mut awaits_deferred) = (false, false);
    let kind = |it: &Progress| (it.place.queue, it.awaiting == Awaiting::PubAck);
    let mark = |&Progress { place, attempt, packet_id, awaiting }: &Progress| {
        let is_received = awaiting == Awaiting::PubComp;
        (
            place.seq,
            DeliveryMark { attempt, packet_id, is_received, session, secret: None }.to_mark(),
        )
    };
    for alike in all.chunk_by(|one, next| kind(one) == kind(next)) {
        let (queue, is_qos1) = kind(&alike[0]);
        let marked = journal.mark_entries(queue, alike.iter().map(mark));
        awaits_written |= !is_qos1 && marked.has_written;
        awaits_deferred |= !is_qos1 && marked.has_deferred && session.is_some();
    }
    match writer {
        Some(writer) if awaits_deferred => writer.gate(journal.ticket_with_deferred()),
        Some(writer) if awaits_written => writer.gate(journal.ticket()),
        _ => {}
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
