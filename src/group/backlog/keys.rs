//! Under `hash`: which member has each key's jobs in flight, and which keys have parked messages.

use std::collections::{BTreeMap, VecDeque, hash_map};

use xxhash_rust::xxh3::xxh3_64;

use super::parked::Spot;
use crate::collections::Map;
use crate::config::HashKey;
use crate::events;
use crate::group::Priority;
use crate::message::Content;
use crate::protocol::{QoS, user_property};

/// A key is known by its hash. Every key with parked messages is waiting for exactly one thing:
/// an answer to its jobs in flight, a member's credit (it is then in that member's line), the end
/// of a delay, or a change of members. Whichever it is puts the key among those to try.
pub(super) struct Keys {
    kind: HashKey,
    /// Only keys with something in flight or parked are here.
    active: Map<u64, Key>,
    /// By member index: the keys that wait only for that member's credit, by the priority of their
    /// next messages and whether those are retries.
    lines: Vec<BTreeMap<(Priority, bool), VecDeque<u64>>>,
    to_try: Vec<u64>,
    are_lines_stale: bool,
}

#[derive(Default)]
struct Key {
    /// The member that has the key's jobs `in_flight`. No other gets one until it is done.
    holder: usize,
    in_flight: u32,
    newest: InFlight,
    parked: VecDeque<Spot>,
    is_in_line: bool,
}

/// What may follow a job to the same member before it is answered.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum InFlight {
    #[default]
    Qos2,
    /// After a crash QoS 1 comes back to the group while QoS 2 is sent again at once, so QoS 2
    /// could overtake if it were in flight behind QoS 1.
    Qos1,
    /// Nothing, since it may well fail, and its retry has to come before the key's later jobs.
    Alone,
}

impl Keys {
    pub fn new(kind: HashKey) -> Self {
        let (active, lines, to_try) = (Map::default(), Vec::new(), Vec::new());
        Self { kind, active, lines, to_try, are_lines_stale: false }
    }

    pub fn len(&self) -> usize {
        self.active.len()
    }

    #[inline]
    pub fn key_of(&self, content: Content<'_>) -> u64 {
        match &self.kind {
            // A client's coming and its going have different topics.
            HashKey::Topic if !events::is_presence(content.topic()) => xxh3_64(content.topic()),
            HashKey::Topic | HashKey::ClientId => content.envelope().publisher.0,
            HashKey::Payload => xxh3_64(content.payload()),
            HashKey::UserProperty(name) => {
                xxh3_64(user_property(content.properties(), name).unwrap_or(content.topic()))
            }
        }
    }

    /// Whether the key's jobs in flight keep its next message from going to `member` at `qos`.
    #[inline]
    pub fn blocks(&self, key: u64, member: usize, qos: QoS) -> bool {
        self.active.get(&key).filter(|key| key.in_flight > 0).is_some_and(|key| match key.newest {
            InFlight::Alone => true,
            InFlight::Qos1 if qos == QoS::ExactlyOnce => true,
            _ => key.holder != member,
        })
    }

    #[inline]
    pub fn note_sent(&mut self, key: u64, member: usize, job: InFlight) {
        let key = self.active.entry(key).or_default();
        if key.in_flight == 0 || key.holder == member {
            (key.holder, key.in_flight, key.newest) = (member, key.in_flight + 1, job);
        }
    }

    /// One of the key's jobs is no longer in flight.
    #[inline]
    pub fn note_finished(&mut self, key: u64, member: usize) {
        // Jobs that were dealt before the strategy changed are not counted here.
        self.change(key, |key| {
            key.in_flight -= u32::from(key.in_flight > 0 && key.holder == member)
        });
    }

    /// Lets the member's keys go on without waiting for its answers.
    pub fn disown(&mut self, member: usize) {
        let held = self.active.values_mut().filter(|key| key.holder == member);
        held.for_each(|key| key.in_flight = 0);
        self.active.retain(|_, key| key.in_flight > 0 || !key.parked.is_empty());
        self.are_lines_stale = true;
    }

    #[inline]
    pub fn has_parked(&self, key: u64) -> bool {
        self.active.get(&key).is_some_and(|key| !key.parked.is_empty())
    }

    pub fn park_first(&mut self, key: u64, spot: Spot) {
        self.active.entry(key).or_default().parked.push_front(spot);
    }

    pub fn park_last(&mut self, key: u64, spot: Spot) {
        self.active.entry(key).or_default().parked.push_back(spot);
    }

    pub fn take_first_parked(&mut self, key: u64) -> Option<Spot> {
        self.active.get_mut(&key)?.parked.pop_front()
    }

    pub fn unpark(&mut self, key: u64, spot: Spot) {
        self.change(key, |key| {
            key.parked.binary_search(&spot).ok().and_then(|index| key.parked.remove(index));
        });
    }

    pub fn forget_if_idle(&mut self, key: u64) {
        self.change(key, |_| {});
    }

    /// Forgets a key that `change` leaves idle, and tries again one that it may have unblocked.
    #[inline]
    fn change(&mut self, hash: u64, change: impl FnOnce(&mut Key)) {
        let hash_map::Entry::Occupied(mut entry) = self.active.entry(hash) else { return };
        let key = entry.get_mut();
        change(key);
        if key.in_flight == 0 && key.parked.is_empty() {
            entry.remove();
        } else if key.in_flight == 0 && !key.is_in_line {
            self.to_try.push(hash);
        }
    }

    pub fn try_again(&mut self, key: u64) {
        self.to_try.push(key);
    }

    #[inline]
    pub fn next_to_try(&mut self) -> Option<u64> {
        self.to_try.pop()
    }

    pub fn line_up(&mut self, hash: u64, member: usize, (priority, is_retry): (Priority, bool)) {
        if let Some(key) = self.active.get_mut(&hash).filter(|key| !key.is_in_line) {
            key.is_in_line = true;
            self.lines.resize_with(self.lines.len().max(member + 1), BTreeMap::new);
            self.lines[member].entry((priority, is_retry)).or_default().push_back(hash);
            // Messages that expire or are dropped leave their keys standing in line.
            self.are_lines_stale |= self.line_length(member) > 2 * self.active.len() + 1024;
        }
    }

    pub fn line_length(&self, member: usize) -> usize {
        self.lines.get(member).map_or(0, |lines| lines.values().map(VecDeque::len).sum())
    }

    pub fn next_in_line(&mut self, member: usize) -> Option<u64> {
        let hash = self.lines.get_mut(member)?.values_mut().rev().find_map(VecDeque::pop_front)?;
        self.active.entry(hash).and_modify(|key| key.is_in_line = false);
        Some(hash)
    }

    #[inline]
    pub fn are_lines_stale(&self) -> bool {
        self.are_lines_stale
    }

    /// Once owners have changed, every parked key is tried afresh, the longest waiting first.
    pub fn redraw_lines(&mut self) {
        self.are_lines_stale = false;
        self.lines.clear();
        let mut waiting = Vec::new();
        for (&hash, key) in &mut self.active {
            key.is_in_line = false;
            waiting.extend(key.parked.front().map(|&spot| (spot, hash)));
        }
        waiting.sort_unstable();
        self.to_try.retain(|hash| self.active.get(hash).is_none_or(|key| key.parked.is_empty()));
        self.to_try.extend(waiting.into_iter().rev().map(|(_, hash)| hash));
    }

    /// `parked` and `in_flight` are the group's own counts.
    pub fn check_invariants(&self, parked: usize, in_flight: u64) {
        assert_eq!(parked, self.active.values().map(|key| key.parked.len()).sum::<usize>());
        assert!(in_flight >= self.active.values().map(|key| u64::from(key.in_flight)).sum());
        assert!(self.active.values().all(|key| key.parked.iter().is_sorted()));
    }
}
