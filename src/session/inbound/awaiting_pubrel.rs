//! The packet ids of QoS 2 messages that have been accepted from the client and await its PUBREL.

use std::sync::Arc;

use crate::budget::Charge;
use crate::collections::Map;
use crate::context::Context;
use crate::protocol::{Ack, AckKind, AckReason, Reason, Version, Violation};
use crate::queue::marks;
use crate::session::Env;
use crate::session::connection::Negotiated;
use crate::store::Ticket;

const RECEIVE_MAXIMUM_EXCEEDED: Violation = Violation::new(
    Reason::ReceiveMaximumExceeded,
    "more publishes await PUBREL than the Receive Maximum, and limits.max_buffer_memory is in use",
);
/// What each id beyond the Receive Maximum is charged.
const ID_BYTES: usize = 8;

/// A PUBLISH with one of these ids is a repeat, and is not routed again [MQTT-4.3.3-10].
///
/// A persistent session has a stored mark for each. The router sets it, in one commit with the
/// message, and this type clears it.
#[derive(Default)]
pub(super) struct AwaitingPubrel(Option<Box<Ids>>);

#[derive(Default)]
struct Ids {
    all: IdSet,
    /// How many count against this connection's Receive Maximum. Never more than there are.
    on_this_connection: u16,
    excess: Option<Excess>,
}

/// A bit for each packet id, in words of which none is 0. Clients count their ids up, so few words
/// hold them all.
#[derive(Default)]
struct IdSet(Map<u16, u32>);

impl IdSet {
    #[inline]
    fn word_and_bit(id: u16) -> (u16, u32) {
        (id / 32, 1 << (id % 32))
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn contains(&self, id: u16) -> bool {
        let (word, bit) = Self::word_and_bit(id);
        self.0.get(&word).is_some_and(|bits| bits & bit != 0)
    }

    /// Returns whether it is new.
    #[inline]
    fn insert(&mut self, id: u16) -> bool {
        let (word, bit) = Self::word_and_bit(id);
        let bits = self.0.entry(word).or_default();
        std::mem::replace(bits, *bits | bit) & bit == 0
    }

    /// Returns whether it was there.
    #[inline]
    fn remove(&mut self, id: u16) -> bool {
        let (word, bit) = Self::word_and_bit(id);
        let Some(bits) = self.0.get_mut(&word) else { return false };
        let before = std::mem::replace(bits, *bits & !bit);
        if before == bit {
            self.0.remove(&word);
        }
        before & bit != 0
    }
}

/// The input memory taken by the ids of a client that ignores the Receive Maximum, as MQTT.js does.
struct Excess {
    context: Arc<Context>,
    charge: Charge,
}

impl Drop for Excess {
    fn drop(&mut self) {
        self.context.input_memory.set(&mut self.charge, 0);
    }
}

impl AwaitingPubrel {
    pub fn restored(marks: &[(u64, u128)]) -> Self {
        let (mut all, ids) =
            (IdSet::default(), marks.iter().filter_map(|it| marks::received_packet_id(it.0)));
        ids.for_each(|id| _ = all.insert(id));
        Self((!all.is_empty()).then(|| Box::new(Ids { all, ..Ids::default() })))
    }

    pub fn contains(&self, id: u16) -> bool {
        self.0.as_ref().is_some_and(|ids| ids.all.contains(id))
    }

    pub fn end_connection(&mut self) {
        if let Some(ids) = &mut self.0 {
            (ids.on_this_connection, ids.excess) = (0, None);
        }
    }

    /// Adds ids up to the first that is there already, or to the limit. Returns how many. The
    /// Receive Maximum is the limit only while memory is short.
    pub fn add(
        &mut self,
        new: &[u16],
        negotiated: &Negotiated,
        env: &Env<'_>,
    ) -> Result<usize, Violation> {
        let (ids, context) = (self.0.get_or_insert_default(), env.context());
        let granted = match negotiated.peer.version {
            Version::V5 => negotiated.granted.receive_maximum,
            _ => u16::MAX,
        };
        let limit = if context.input_memory.is_spent() { granted } else { u16::MAX };
        let room = usize::from(limit.saturating_sub(ids.on_this_connection));
        if room == 0 && new.first().is_some_and(|&id| !ids.all.contains(id)) {
            return Err(RECEIVE_MAXIMUM_EXCEEDED);
        }
        let added = new.iter().take(room).take_while(|&&id| ids.all.insert(id)).count();
        ids.on_this_connection += added as u16;
        if let count @ 1.. = ids.on_this_connection.saturating_sub(granted) {
            let excess = ids.excess.get_or_insert_with(|| Excess {
                context: context.clone(),
                charge: Charge::default(),
            });
            context.input_memory.set(&mut excess.charge, usize::from(count) * ID_BYTES);
        }
        Ok(added)
    }

    /// Forgets ids in memory only. Returns whether any of them was there.
    pub fn remove(&mut self, old: &[u16]) -> bool {
        let Some(ids) = &mut self.0 else { return false };
        let removed = old.iter().filter(|&&id| ids.all.remove(id)).count();
        ids.on_this_connection = ids.on_this_connection.saturating_sub(removed as u16);
        self.0.take_if(|ids| ids.all.is_empty());
        removed > 0
    }

    /// Takes a PUBREL and returns its PUBCOMP. In a persistent session that waits for `gate`.
    pub fn release(&mut self, id: u16, gate: &mut Ticket, env: &Env<'_>) -> Ack {
        if !self.remove(&[id]) {
            return Ack::new(AckKind::PubComp, id, AckReason::PacketIdNotFound);
        }
        if let Some(queue) = env.stored_queue() {
            let mut journal = env.store().journal();
            journal.clear_mark(queue, marks::received(id));
            *gate = journal.ticket();
        }
        Ack::new(AckKind::PubComp, id, AckReason::Success)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_set_of_ids_agrees_with_a_hash_set() {
        let (mut random, mut ids, mut model) =
            (fastrand::Rng::with_seed(1), IdSet::default(), HashSet::new());
        for _ in 0..10_000 {
            let id = random.u16(..100).wrapping_sub(50);
            assert_eq!(ids.contains(id), model.contains(&id));
            match random.bool() {
                true => assert_eq!(ids.insert(id), model.insert(id)),
                false => assert_eq!(ids.remove(id), model.remove(&id)),
            }
        }
        assert!(model.into_iter().all(|id| ids.remove(id)) && ids.is_empty());
    }
}
