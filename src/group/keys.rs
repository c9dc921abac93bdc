//! The books of the `hash` strategy: who owns a key, who holds its messages, and what waits.

use std::collections::{VecDeque, hash_map};

use xxhash_rust::xxh3::xxh3_64;

use super::member::Member;
use super::parked::Spot;
use super::seats::Seats;
use crate::collections::Map;
use crate::config::HashKey;
use crate::message::Content;
use crate::protocol::{QoS, user_properties};

pub(super) struct Keys {
    kind: HashKey,
    pub seats: Seats,
    /// Only keys with something in flight or parked are here.
    pub active: Map<u64, Key>,
    /// By member index.
    desks: Vec<Desk>,
    /// Keys whose parked messages must be looked at again.
    pub keys_to_try: Vec<u64>,
    pub are_lines_stale: bool,
}

#[derive(Default)]
pub(super) struct Key {
    /// The member that has the key's messages `in_flight`. No other gets one until it is done.
    holder: usize,
    in_flight: u32,
    has_qos1_in_flight: bool,
    pub parked: VecDeque<Spot>,
    /// Whether it stands in a member's line.
    pub is_in_line: bool,
}

impl Key {
    /// After a crash QoS 1 comes back to the group while QoS 2 is sent again at once, so QoS 2
    /// could overtake if it were in flight behind QoS 1.
    #[inline]
    pub fn blocks(&self, member: usize, qos: QoS) -> bool {
        let could_overtake = self.has_qos1_in_flight && qos == QoS::ExactlyOnce;
        self.in_flight > 0 && (self.holder != member || could_overtake)
    }
}

#[derive(Default)]
struct Desk {
    seat: Option<usize>,
    /// Keys with parked messages that wait only for this member's credit.
    line: VecDeque<u64>,
}

impl Keys {
    pub fn new(kind: HashKey) -> Self {
        Self {
            kind,
            seats: Seats::default(),
            active: Map::default(),
            desks: Vec::new(),
            keys_to_try: Vec::new(),
            are_lines_stale: false,
        }
    }

    #[inline]
    pub fn key_of(&self, content: Content<'_>) -> u64 {
        match &self.kind {
            HashKey::Topic => xxh3_64(content.topic()),
            HashKey::ClientId => content.envelope().publisher.0,
            HashKey::Payload => xxh3_64(content.payload()),
            HashKey::UserProperty(name) => {
                let mut properties = user_properties(content.properties());
                let found = properties.find(|(found, _)| *found == name.as_bytes());
                xxh3_64(found.map_or(content.topic(), |(_, value)| value))
            }
        }
    }

    /// Called after every change to a member, other than being sent a message.
    pub fn update(&mut self, index: usize, member: &Member) {
        self.desks.resize_with(self.desks.len().max(index + 1), Desk::default);
        let desk = &mut self.desks[index];
        if desk.seat.is_some() != member.is_serving() {
            desk.seat.take_if(|_| !member.is_serving()).inspect(|&seat| self.seats.vacate(seat));
            desk.seat = desk.seat.or_else(|| member.is_serving().then(|| self.seats.sit(index)));
            self.are_lines_stale = true;
        }
    }

    /// Once owners have changed, every parked key is tried afresh, the longest waiting first.
    pub fn redraw_lines(&mut self) {
        self.are_lines_stale = false;
        let mut waiting = Vec::new();
        for (&hash, key) in &mut self.active {
            key.is_in_line = false;
            waiting.extend(key.parked.front().map(|&spot| (spot, hash)));
        }
        if !waiting.is_empty() {
            self.desks.iter_mut().for_each(|desk| desk.line.clear());
        }
        waiting.sort_unstable();
        self.keys_to_try = waiting.into_iter().rev().map(|(_, hash)| hash).collect();
    }

    pub fn line_up(&mut self, hash: u64, member: usize) {
        if let Some(key) = self.active.get_mut(&hash).filter(|key| !key.is_in_line) {
            key.is_in_line = true;
            let line = &mut self.desks[member].line;
            line.push_back(hash);
            // Messages that expire or are dropped leave their keys standing in line.
            self.are_lines_stale |= line.len() > 2 * self.active.len() + 1024;
        }
    }

    pub fn line_length(&self, member: usize) -> usize {
        self.desks[member].line.len()
    }

    pub fn next_in_line(&mut self, member: usize) -> Option<u64> {
        let hash = self.desks[member].line.pop_front()?;
        self.active.entry(hash).and_modify(|key| key.is_in_line = false);
        Some(hash)
    }

    /// One of the key's messages is no longer in flight.
    #[inline]
    pub fn landed(&mut self, content: Content<'_>, member: usize) {
        // Jobs that were dealt before the strategy changed are not in the books.
        self.lighten(self.key_of(content), |key| {
            key.in_flight -= u32::from(key.in_flight > 0 && key.holder == member);
        });
    }

    pub fn unpark(&mut self, content: Content<'_>, spot: Spot) {
        self.lighten(self.key_of(content), |key| {
            key.parked.binary_search(&spot).ok().and_then(|index| key.parked.remove(index));
        });
    }

    /// Lets the member's keys go on without waiting for its answers.
    pub fn disown(&mut self, member: usize) {
        self.active
            .values_mut()
            .filter(|key| key.holder == member)
            .for_each(|key| key.in_flight = 0);
        self.active.retain(|_, key| key.in_flight > 0 || !key.parked.is_empty());
        self.are_lines_stale = true;
    }

    pub fn forget_if_idle(&mut self, hash: u64) {
        self.lighten(hash, |_| {});
    }

    /// Forgets a key that `change` leaves idle, and retries one that it may have unblocked.
    #[inline]
    fn lighten(&mut self, hash: u64, change: impl FnOnce(&mut Key)) {
        let hash_map::Entry::Occupied(mut entry) = self.active.entry(hash) else { return };
        let key = entry.get_mut();
        change(key);
        if key.in_flight == 0 && key.parked.is_empty() {
            entry.remove();
        } else if key.in_flight == 0 && !key.is_in_line {
            self.keys_to_try.push(hash);
        }
    }

    /// One of the key's messages has been sent to `member`.
    #[inline]
    pub fn sent(&mut self, hash: u64, member: usize, qos: QoS) {
        let key = self.active.entry(hash).or_default();
        if key.in_flight == 0 || key.holder == member {
            key.has_qos1_in_flight = qos == QoS::AtLeastOnce;
            (key.holder, key.in_flight) = (member, key.in_flight + 1);
        }
    }
}
