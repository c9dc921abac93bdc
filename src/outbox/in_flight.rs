//! The QoS 1 and 2 exchanges that a client has not finished.

use super::pace::Pace;
use super::table::{DeliveryTable, LazyTable};
use super::{Awaiting, Delivery, Finished, Outcome, Source};
use crate::budget::Budget;
use crate::clock::Time;
use crate::message::Message;
use crate::protocol::{Ack, AckKind, Violation};
use crate::queue::marks::DeliveryMark;
use crate::queue::{Entry, Place};

const READ_AHEAD_BYTES: usize = 1 << 20;
const READ_AHEAD_DELIVERIES: usize = 1024;

/// A session's deliveries from their PUBLISH to their last acknowledgement, across connections.
///
/// It decides what each acknowledgement means and what a new connection is sent again
/// [MQTT-4.4.0-1]. It writes no packets and stores nothing. While the session is offline, its own
/// larger deliveries keep only a stub of their message, since the rest is on disk.
pub(super) struct InFlight {
    table: LazyTable,
    /// `None` unless some delivery `needs_resend`.
    resends: Option<Box<Resends>>,
}

struct Resends {
    /// The next one is last. Some may have been answered meanwhile.
    ids: Vec<u16>,
    /// How many still need it.
    left: usize,
}

/// What an acknowledgement has done.
pub(super) enum Effect {
    None,
    Finished(Source),
    /// It is a PUBREC, to be answered with PUBREL.
    Received,
}

impl InFlight {
    /// Ids start at random, so that an acknowledgement meant for a client's earlier session is
    /// most unlikely to complete a message of this one.
    pub fn new() -> Self {
        Self { table: LazyTable::new(fastrand::u16(..u16::MAX)), resends: None }
    }

    #[inline]
    pub fn table(&self) -> &DeliveryTable {
        &self.table
    }

    /// The packet id of the delivery that is pushed next.
    #[inline]
    pub fn next_id(&mut self) -> u16 {
        self.table.next_id()
    }

    #[inline(always)]
    pub fn push(&mut self, delivery: Delivery) {
        self.table.push(delivery);
    }

    /// See [`LazyTable::update_charge`].
    #[inline]
    pub fn update_charge(&mut self, budget: &Budget) -> usize {
        self.table.update_charge(budget)
    }

    pub fn reserve(&mut self, count: usize) {
        self.table.reserve(count);
    }

    #[inline]
    pub fn shrink_if_empty(&mut self) {
        self.table.shrink_if_empty();
    }

    /// Takes a PUBACK, PUBREC or PUBCOMP. One for a packet id that is not in use is harmless.
    #[inline(always)]
    pub fn acknowledge(
        &mut self,
        ack: Ack,
        finished: &mut Vec<Finished>,
    ) -> Result<Effect, Violation> {
        let delivery = self.table.get_mut(ack.packet_id);
        let source = delivery.as_ref().map_or(Source::OWN, |delivery| delivery.source);
        let awaiting = delivery.map(|delivery| delivery.awaiting);
        let outcome = match (ack.kind, awaiting) {
            (AckKind::PubAck, Some(Awaiting::PubAck))
            | (AckKind::PubRec, Some(Awaiting::PubRec))
                if ack.is_refusal() =>
            {
                Outcome::Refused(ack.reason)
            }
            (AckKind::PubAck, Some(Awaiting::PubAck))
            | (AckKind::PubComp, Some(Awaiting::PubComp)) => Outcome::Acknowledged,
            (AckKind::PubRec, None) if ack.is_refusal() => return Ok(Effect::None),
            (AckKind::PubRec, None | Some(Awaiting::PubRec | Awaiting::PubComp)) => {
                return Ok(Effect::Received);
            }
            (_, None) => return Ok(Effect::None),
            _ => return Err(Violation::forbidden("the acknowledgement is of the wrong kind")),
        };
        self.finish(ack.packet_id, outcome, finished);
        Ok(Effect::Finished(source))
    }

    /// Like `acknowledge`, for successful PUBACKs with these ids, as far as they come in the order of
    /// sending. Most do. Returns how many it took, and tells `pace` of them.
    #[inline]
    pub fn acknowledge_in_turn(
        &mut self,
        ids: impl Iterator<Item = u16>,
        pace: &mut Pace,
        finished: &mut Vec<Finished>,
    ) -> usize {
        if self.table.count() == 0 || self.has_resends() {
            return 0;
        }
        let (mut own, mut sent_since, mut since_own) = (0, self.table.span(), 0);
        let awaits_puback = |delivery: &Delivery| delivery.awaiting == Awaiting::PubAck;
        let count = self.table.remove_oldest(ids, awaits_puback, |delivery| {
            sent_since -= 1;
            if delivery.source == Source::OWN {
                (own, since_own) = (own + 1, sent_since);
            }
            if delivery.must_be_reported() {
                finished.push(Finished { delivery, outcome: Outcome::Acknowledged });
            }
        });
        if count > 0 {
            pace.note_finished();
        }
        if own > 0 {
            pace.note_own_finished(own, since_own as u16);
        }
        count
    }

    /// Ends a delivery. It is added to `finished` only if a group or the store has to be told.
    #[inline(always)]
    pub fn finish(&mut self, id: u16, outcome: Outcome, finished: &mut Vec<Finished>) {
        let must_be_told = |delivery: &Delivery| {
            if delivery.needs_resend {
                count_out(&mut self.resends);
            }
            delivery.must_be_reported()
        };
        self.table
            .remove(id, must_be_told, |delivery| finished.push(Finished { delivery, outcome }));
    }

    /// Notes that PUBREL is being sent. The PUBLISH is never sent again after that [MQTT-4.3.3-6].
    pub fn await_pubcomp(&mut self, id: u16) -> Option<&Delivery> {
        let delivery = self.table.get_mut(id)?;
        delivery.awaiting = Awaiting::PubComp;
        if std::mem::take(&mut delivery.needs_resend) {
            count_out(&mut self.resends);
        }
        Some(delivery)
    }

    /// See [`super::State::recall`].
    pub fn recall(
        &mut self,
        source: Source,
        stuck_deadline: Time,
        mut must_go: impl FnMut(&Entry, Time) -> bool,
    ) -> Vec<(Entry, u32)> {
        let mut recalled = Vec::new();
        for id in self.table.ids() {
            if let Some(delivery) = self.table.get_mut(id)
                && (delivery.source, delivery.awaiting) == (source, Awaiting::PubAck)
                && delivery.entry.as_ref().is_some_and(|entry| must_go(entry, delivery.sent_at))
            {
                let number = delivery.number;
                recalled
                    .extend(self.table.abandon(id, stuck_deadline).map(|entry| (entry, number)));
            }
        }
        recalled
    }

    /// Calls `visit` with each of the entries from `source`, its packet id and its stage.
    pub fn for_each_from(
        &mut self,
        source: Source,
        mut visit: impl FnMut(&mut Entry, u16, Awaiting),
    ) {
        for id in self.table.ids() {
            if let Some(delivery) = self.table.get_mut(id).filter(|it| it.source == source)
                && let Some(entry) = &mut delivery.entry
            {
                visit(entry, id, delivery.awaiting);
            }
        }
    }

    /// A new connection has come. Returns the ids for which it is sent PUBREL, not the PUBLISH.
    pub fn begin_connection(&mut self) -> Vec<u16> {
        let (mut ids, mut received) = (Vec::new(), Vec::new());
        for id in self.table.ids() {
            let Some(delivery) = self.table.get_mut(id) else { continue };
            delivery.needs_resend = delivery.awaiting != Awaiting::PubComp;
            if delivery.needs_resend { &mut ids } else { &mut received }.push(id);
        }
        ids.reverse();
        self.resends = (!ids.is_empty()).then(|| Box::new(Resends { left: ids.len(), ids }));
        received
    }

    /// QoS 1 jobs are finished as returned, which section 4.8.2 allows. All else stays for the next
    /// connection. If `must_blame`, the oldest job that the client had not received is blamed.
    pub fn end_connection(&mut self, mut must_blame: bool, finished: &mut Vec<Finished>) {
        self.resends = None;
        for id in self.table.ids() {
            let Some(delivery) = self.table.get_mut(id) else { continue };
            delivery.needs_resend = false;
            // A group's job is left whole, because the group may need it at any time.
            if delivery.source == Source::OWN && delivery.entry.is_none() {
                // Its job goes back to the group, or its message was not kept and the session ends.
                // A QoS 2 client still has to release the id.
                match delivery.awaiting {
                    Awaiting::PubAck => self.finish(id, Outcome::Acknowledged, finished),
                    _ => delivery.awaiting = Awaiting::PubComp,
                }
            } else if delivery.source == Source::OWN {
                self.table.replace_entry(id, Entry::shed);
            } else if delivery.awaiting != Awaiting::PubComp {
                let is_to_blame = std::mem::take(&mut must_blame);
                if delivery.awaiting == Awaiting::PubAck {
                    self.finish(id, Outcome::Returned { is_to_blame }, finished);
                }
            }
        }
        self.table.shrink_if_empty();
    }

    pub fn end_session(&mut self, finished: &mut Vec<Finished>) {
        for id in self.table.ids() {
            let outcome = match self.table.get_mut(id).map(|delivery| delivery.awaiting) {
                Some(Awaiting::PubComp) => Outcome::Acknowledged,
                _ => Outcome::SessionEnded,
            };
            self.finish(id, outcome, finished);
        }
    }

    /// Puts back the deliveries from before a restart. Packet ids go on after `last_id`.
    pub fn restore(
        &mut self,
        mut deliveries: Vec<(Entry, DeliveryMark, Source)>,
        last_id: u16,
        now: Time,
    ) {
        self.table = LazyTable::new(last_id);
        deliveries.sort_by_key(|(_, progress, _)| progress.packet_id.wrapping_sub(last_id));
        for (entry, progress, source) in deliveries {
            let mut delivery = Delivery::new(entry, source, now);
            if progress.is_received {
                delivery.awaiting = Awaiting::PubComp;
            }
            self.table.restore(progress.packet_id, delivery);
        }
    }

    /// No new delivery begins until they have been sent.
    #[inline]
    pub fn has_resends(&self) -> bool {
        self.resends.is_some()
    }

    /// The next delivery to send again, unless this connection has `receive_maximum` in flight. It
    /// stays the next until it is `resent` or finished.
    pub fn next_resend(&mut self, receive_maximum: u16) -> Option<(u16, Source, &Entry)> {
        let resends = self.resends.as_mut()?;
        if self.table.count() - resends.left >= receive_maximum.into() {
            return None;
        }
        let mut is_void = |id: &mut u16| !self.table.get_mut(*id).is_some_and(|it| it.needs_resend);
        while resends.ids.pop_if(&mut is_void).is_some() {}
        let id = *resends.ids.last()?;
        let delivery = self.table.get_mut(id)?;
        Some((id, delivery.source, delivery.entry.as_ref()?))
    }

    pub fn resent(&mut self, id: u16) {
        if self.table.get_mut(id).is_some_and(|it| std::mem::take(&mut it.needs_resend)) {
            count_out(&mut self.resends);
        }
    }

    /// The stubs that resending will get to next.
    pub fn stubs_ahead(&mut self) -> Vec<(u16, Place)> {
        let (mut stubs, mut bytes) = (Vec::new(), 0);
        let ahead = self.resends.iter().flat_map(|resends| resends.ids.iter().rev());
        for &id in ahead.take(READ_AHEAD_DELIVERIES) {
            let Some(entry) = self.table.get_mut(id).and_then(|it| it.entry.as_ref()) else {
                continue;
            };
            stubs.extend(entry.message.is_stub().then_some((id, entry.place)));
            bytes += entry.size();
            if bytes >= READ_AHEAD_BYTES {
                break;
            }
        }
        stubs
    }

    pub fn fill_stub(&mut self, id: u16, message: Message) {
        self.table.replace_entry(id, |stub| Entry { message, ..stub });
    }

    /// The entry with this packet id, if it is still the one that is stored at `place`.
    pub fn entry_mut(&mut self, id: u16, place: Place) -> Option<&mut Entry> {
        self.table.get_mut(id)?.entry.as_mut().filter(|entry| entry.place == place)
    }
}

/// One delivery no longer needs to be sent again.
#[cold]
fn count_out(resends: &mut Option<Box<Resends>>) {
    resends.take_if(|resends| {
        resends.left -= 1;
        resends.left == 0
    });
}
