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
    count: u16,
    /// How many of them have timed out, and so have no entry.
    overdue: u16,
    /// An `ack_timeout` after the last of those did.
    stuck_deadline: Time,
    has_suspect: bool,
    weight: Weight,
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
            count: 0,
            overdue: 0,
            stuck_deadline: Time::NEVER,
            has_suspect: false,
            weight: Weight::NONE,
        }
    }

    #[inline]
    pub fn has_suspect(&self) -> bool {
        self.has_suspect
    }

    /// When to give up on a client that takes this many, if that many have timed out.
    pub fn stuck_deadline(&self, max_in_flight: usize) -> Time {
        if usize::from(self.overdue) >= max_in_flight { self.stuck_deadline } else { Time::NEVER }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count as usize
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.weight.bytes()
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
        self.has_suspect |= delivery.is_suspect;
        self.count += 1;
        self.weight.add(delivery.entry.as_ref());
        self.recent.push_back(Some(delivery));
    }

    /// Puts back a delivery from before a restart.
    pub fn restore(&mut self, id: u16, delivery: Delivery) {
        self.remove(id, |_| false, drop);
        self.count += 1;
        self.weight.add(delivery.entry.as_ref());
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
        let offset = self.offset_of(id);
        match self.recent.get_mut(offset) {
            Some(Some(delivery)) => Some(delivery),
            _ => self.stragglers.as_mut()?.deliveries.get_mut(&id).map(|(_, delivery)| delivery),
        }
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
        self.has_suspect &= !delivery.is_suspect;
        self.count -= 1;
        self.overdue = self.overdue.saturating_sub(delivery.is_overdue().into());
        self.weight.subtract(delivery.entry.as_ref());
        if is_wanted(delivery) {
            slot.take().into_iter().for_each(keep);
        } else {
            *slot = None;
        }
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
        let delivery = self.get_mut(id)?;
        let (entry, was_suspect) =
            (delivery.entry.take()?, std::mem::take(&mut delivery.is_suspect));
        self.has_suspect &= !was_suspect;
        (self.overdue, self.stuck_deadline) = (self.overdue + 1, stuck_deadline);
        self.weight.subtract(Some(&entry));
        Some(entry)
    }

    /// The only way to give a delivery's entry another message.
    pub fn replace_entry(&mut self, id: u16, replace: impl FnOnce(Entry) -> Entry) {
        let Some(old) = self.get_mut(id).and_then(|it| it.entry.take()) else { return };
        self.weight.subtract(Some(&old));
        let new = Some(replace(old));
        self.weight.add(new.as_ref());
        if let Some(delivery) = self.get_mut(id) {
            delivery.entry = new;
        }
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
        budget.add(table.weight.take_unsettled());
        table.weight.own_memory()
    }

    #[inline]
    pub fn shrink_if_empty(&mut self) {
        let is_idle = |it: &mut Box<DeliveryTable>| it.count == 0 && it.weight.is_settled();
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
