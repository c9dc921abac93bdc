//! Deliveries by packet id.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

use super::Delivery;
use super::weight::Weight;
use crate::budget::Budget;
use crate::clock::Time;
use crate::collections::Map;
use crate::queue::Entry;

const PACKET_IDS: usize = u16::MAX as usize;

/// For less than twice `PACKET_IDS`.
#[inline]
fn wrap(number: usize) -> usize {
    number.checked_sub(PACKET_IDS).unwrap_or(number)
}

/// Ids are given in turn and mostly come back in turn, so a delivery is found by its offset.
pub(super) struct DeliveryTable {
    recent: VecDeque<Option<Delivery>>,
    /// The id of `recent[0]`, less one.
    first: u16,
    /// Deliveries that stayed behind while many later ones ended.
    stragglers: Option<Box<Stragglers>>,
    /// An `ack_timeout` after the last delivery that timed out did.
    stuck_deadline: Time,
    sums: Sums,
}

struct Sums {
    count: u16,
    /// How many have timed out, and so have no entry.
    overdue: u16,
    has_suspect: bool,
    weight: Weight,
}

impl Sums {
    #[inline(always)]
    fn count_in(&mut self, delivery: &Delivery) {
        self.has_suspect |= delivery.is_suspect;
        self.count += 1;
        self.overdue += u16::from(delivery.is_overdue());
        self.weight.add(delivery);
    }

    #[inline(always)]
    fn count_out(&mut self, delivery: &Delivery) {
        self.has_suspect &= !delivery.is_suspect;
        self.count -= 1;
        self.overdue -= u16::from(delivery.is_overdue());
        self.weight.subtract(delivery);
    }
}

#[derive(Default)]
struct Stragglers {
    /// Each with its place in the order of sending.
    deliveries: Map<u16, (u64, Delivery)>,
    added: u64,
}

impl DeliveryTable {
    /// Half of the ids, so that the next free one is never far.
    pub const MAX_COUNT: usize = 1 << 15;

    /// Its ids go on after `last_id`.
    pub const fn new(last_id: u16) -> Self {
        Self {
            recent: VecDeque::new(),
            first: last_id % u16::MAX,
            stragglers: None,
            stuck_deadline: Time::NEVER,
            sums: Sums { count: 0, overdue: 0, has_suspect: false, weight: Weight::NONE },
        }
    }

    #[inline]
    pub fn has_suspect(&self) -> bool {
        self.sums.has_suspect
    }

    /// When to give up on a client that takes this many, if that many have timed out.
    pub fn stuck_deadline(&self, max_in_flight: usize) -> Time {
        if usize::from(self.sums.overdue) >= max_in_flight {
            self.stuck_deadline
        } else {
            Time::NEVER
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.sums.count as usize
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.sums.weight.bytes()
    }

    #[inline]
    fn id_at(&self, offset: usize) -> u16 {
        wrap(usize::from(self.first) + offset) as u16 + 1
    }

    #[inline]
    fn offset_of(&self, id: u16) -> usize {
        wrap(usize::from(id) + PACKET_IDS - 1 - usize::from(self.first))
    }

    /// At least how many ids have been given out after this one, unless they have gone full circle.
    #[inline]
    pub fn ids_since(&self, id: u16) -> u16 {
        self.id_at(self.recent.len()).wrapping_sub(id).wrapping_sub(1)
    }

    /// How many ids have been given out from the oldest recent delivery on.
    #[inline]
    pub fn span(&self) -> usize {
        self.recent.len()
    }

    /// The id that [`DeliveryTable::push`] will use.
    #[inline]
    pub fn next_id(&mut self) -> u16 {
        if self.recent.len() > self.count() + 1024 || self.stragglers.is_some() {
            self.skip_taken_ids();
        }
        self.id_at(self.recent.len())
    }

    #[cold]
    fn skip_taken_ids(&mut self) {
        loop {
            while self.recent.len() > self.count() + 1024 {
                let id = self.id_at(0);
                if let Some(delivery) = self.pop_front() {
                    self.add_straggler(id, delivery);
                }
            }
            let id = self.id_at(self.recent.len());
            if !self.stragglers.as_ref().is_some_and(|old| old.deliveries.contains_key(&id)) {
                return;
            }
            self.recent.push_back(None);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, delivery: Delivery) {
        self.sums.count_in(&delivery);
        self.recent.push_back(Some(delivery));
    }

    /// Puts back a delivery from before a restart.
    pub fn restore(&mut self, id: u16, delivery: Delivery) {
        self.remove(id, |_| false, drop);
        self.sums.count_in(&delivery);
        self.add_straggler(id, delivery);
    }

    fn add_straggler(&mut self, id: u16, delivery: Delivery) {
        let stragglers = self.stragglers.get_or_insert_default();
        stragglers.added += 1;
        stragglers.deliveries.insert(id, (stragglers.added, delivery));
    }

    #[inline]
    fn pop_front(&mut self) -> Option<Delivery> {
        self.first = self.id_at(1) - 1;
        self.recent.pop_front().flatten()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u16) -> Option<&mut Delivery> {
        self.with_sums(id).map(|(delivery, _)| delivery)
    }

    #[inline(always)]
    fn with_sums(&mut self, id: u16) -> Option<(&mut Delivery, &mut Sums)> {
        let offset = self.offset_of(id);
        let delivery = match self.recent.get_mut(offset) {
            Some(Some(delivery)) => delivery,
            _ => &mut self.stragglers.as_mut()?.deliveries.get_mut(&id)?.1,
        };
        Some((delivery, &mut self.sums))
    }

    /// Ends a delivery, and hands it to `keep` if `is_wanted`. Most are dropped where they lie.
    #[inline(always)]
    pub fn remove(
        &mut self,
        id: u16,
        is_wanted: impl FnOnce(&Delivery) -> bool,
        keep: impl FnMut(Delivery),
    ) {
        let offset = self.offset_of(id);
        let mut straggler;
        let slot = match self.recent.get_mut(offset) {
            Some(slot @ Some(_)) => slot,
            _ => {
                straggler = self.remove_straggler(id);
                &mut straggler
            }
        };
        let Some(delivery) = slot else { return };
        self.sums.count_out(delivery);
        if is_wanted(delivery) {
            slot.take().into_iter().for_each(keep);
        } else {
            *slot = None;
        }
        self.skip_ended();
    }

    /// Ends the oldest deliveries for as long as `ids` names them in turn, and each `is_ended` by
    /// that. Hands them to `take`, and returns how many.
    #[inline(always)]
    pub fn remove_oldest(
        &mut self,
        ids: impl Iterator<Item = u16>,
        is_ended: impl Fn(&Delivery) -> bool,
        mut take: impl FnMut(Delivery),
    ) -> usize {
        let in_turn = self.recent.iter().zip(ids).enumerate().take_while(|(offset, (slot, id))| {
            *id == self.id_at(*offset) && slot.as_ref().is_some_and(&is_ended)
        });
        let count = in_turn.count();
        for delivery in self.recent.drain(..count).flatten() {
            self.sums.count_out(&delivery);
            take(delivery);
        }
        self.first = self.id_at(count) - 1;
        self.skip_ended();
        count
    }

    #[inline(always)]
    fn skip_ended(&mut self) {
        while let Some(None) = self.recent.front() {
            self.pop_front();
        }
    }

    #[cold]
    fn remove_straggler(&mut self, id: u16) -> Option<Delivery> {
        let (_, delivery) = self.stragglers.as_mut()?.deliveries.remove(&id)?;
        self.stragglers.take_if(|old| old.deliveries.is_empty());
        Some(delivery)
    }

    /// Takes a delivery's entry and leaves its id taken.
    pub fn abandon(&mut self, id: u16, stuck_deadline: Time) -> Option<Entry> {
        let entry = self.change(id, |delivery| {
            delivery.is_suspect = false;
            delivery.entry.take()
        })??;
        self.stuck_deadline = stuck_deadline;
        Some(entry)
    }

    /// The only way to give a delivery's entry another message.
    pub fn replace_entry(&mut self, id: u16, replace: impl FnOnce(Entry) -> Entry) {
        self.change(id, |delivery| delivery.entry = delivery.entry.take().map(replace));
    }

    /// For a change that the sums depend on.
    fn change<R>(&mut self, id: u16, change: impl FnOnce(&mut Delivery) -> R) -> Option<R> {
        let (delivery, sums) = self.with_sums(id)?;
        sums.count_out(delivery);
        let result = change(delivery);
        sums.count_in(delivery);
        Some(result)
    }

    /// In the order of sending.
    pub fn ids(&self) -> Vec<u16> {
        let stragglers = self.stragglers.iter().flat_map(|old| &old.deliveries);
        let mut old: Vec<_> = stragglers.map(|(&id, &(order, _))| (order, id)).collect();
        old.sort_unstable();
        let recent = (0..self.recent.len()).filter(|&offset| self.recent[offset].is_some());
        old.into_iter().map(|(_, id)| id).chain(recent.map(|offset| self.id_at(offset))).collect()
    }

    /// In no order.
    pub fn deliveries(&self) -> impl Iterator<Item = &Delivery> {
        let stragglers = self.stragglers.iter().flat_map(|old| old.deliveries.values());
        stragglers.map(|(_, delivery)| delivery).chain(self.recent.iter().flatten())
    }

    pub fn reserve(&mut self, count: usize) {
        self.recent.reserve(count);
    }
}

/// A table that takes no memory while its client is idle.
pub(super) struct LazyTable {
    table: Option<Box<DeliveryTable>>,
    /// Where a new table goes on.
    last_id: u16,
}

impl LazyTable {
    pub fn new(last_id: u16) -> Self {
        Self { table: None, last_id }
    }

    /// Tells `budget` of pooled messages, and returns what the client itself is to be charged.
    #[inline]
    pub fn update_charge(&mut self, budget: &Budget) -> usize {
        let Some(table) = &mut self.table else { return 0 };
        budget.add(table.sums.weight.take_unsettled());
        table.sums.weight.own_memory()
    }

    #[inline]
    pub fn shrink_if_empty(&mut self) {
        let is_idle = |it: &mut Box<DeliveryTable>| it.count() == 0 && it.sums.weight.is_settled();
        if let Some(table) = self.table.take_if(is_idle) {
            self.last_id = table.id_at(table.recent.len()) - 1;
        }
    }
}

impl Deref for LazyTable {
    type Target = DeliveryTable;

    #[inline(always)]
    fn deref(&self) -> &DeliveryTable {
        static EMPTY: DeliveryTable = DeliveryTable::new(0);
        self.table.as_deref().unwrap_or(&EMPTY)
    }
}

impl DerefMut for LazyTable {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut DeliveryTable {
        self.table.get_or_insert_with(|| Box::new(DeliveryTable::new(self.last_id)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outbox::{Awaiting, Source};
    use crate::protocol::qos_from_bits;

    #[test]
    fn the_oldest_are_removed_together_as_far_as_they_are_named_in_turn_and_ended() {
        let mut table = DeliveryTable::new(u16::MAX - 2);
        for qos in [1, 1, 1, 1, 1, 2, 1].map(|bits| qos_from_bits(bits).unwrap()) {
            table.push(Delivery::unkept(100, qos, Time::ZERO));
        }
        table.remove(2, |_| false, drop);
        let mut remove = |ids: &[u16]| {
            table.remove_oldest(ids.iter().copied(), |it| it.awaiting == Awaiting::PubAck, drop)
        };
        assert_eq!(remove(&[u16::MAX]), 0);
        assert_eq!(remove(&[u16::MAX - 1, u16::MAX, 1, 2]), 3);
        assert_eq!(remove(&[3, 4, 5]), 1);
        assert_eq!((table.ids(), table.count(), table.bytes()), (vec![4, 5], 2, 200));
    }

    #[test]
    fn ids_are_never_given_twice_and_keep_their_order_across_wraps() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut table, mut model) = (DeliveryTable::new(7), Vec::new());
        for step in 0..200_000 {
            let id = table.next_id();
            assert!(id != 0 && !model.iter().any(|&(taken, _)| taken == id), "[MQTT-2.2.1-4]");
            let (source, sent_at, awaiting) = (Source::OWN, Time(step), Awaiting::PubAck);
            let (is_probe, is_suspect, needs_resend) = (false, false, false);
            table.push(Delivery {
                entry: None,
                source,
                sent_at,
                number: 0,
                awaiting,
                is_probe,
                is_suspect,
                needs_resend,
            });
            model.push((id, sent_at));
            if model.len() > 20 {
                // The oldest few stay for more than a wrap.
                let stuck = if random.u32(..30_000) == 0 { 0 } else { 5 };
                let (id, sent_at) = model.remove(random.usize(stuck..model.len()));
                let mut removed = Vec::new();
                (0..2).for_each(|_| table.remove(id, |_| true, |it| removed.push(it.sent_at)));
                assert_eq!(removed, [sent_at]);
            }
        }
        assert_eq!(table.ids(), model.iter().map(|&(id, _)| id).collect::<Vec<_>>());
        assert!(table.recent.len() < 2000);
    }
}
