//! Dealing under the `hash` strategy: each key's messages go out in order, to one member at a time.

use super::deal::Taker;
use super::keys::Keys;
use super::{Dealer, State};
use crate::clock::Time;
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::Entry;

/// A message that must wait, and the member whose credit it waits for, if that is why.
type Unsent = (Entry, Option<usize>);

impl Dealer {
    #[inline]
    pub(super) fn keys(&mut self) -> Option<&mut Keys> {
        match self {
            Self::ByKey(keys) => Some(keys),
            Self::ByTurn(_) => None,
        }
    }
}

impl State {
    pub(super) fn deal_by_key(&mut self, now: Time) {
        while let Some(index) = self.members_to_serve.pop() {
            self.serve_line(index, now);
        }
        while let Some(hash) = self.dealer.keys().and_then(|keys| keys.keys_to_try.pop()) {
            self.deal_key(hash, now);
        }
        while self.backlog.front(now).is_some()
            && let Some(entry) = self.pop_for_parking()
            && let Some(keys) = self.dealer.keys()
        {
            let hash = keys.key_of(entry.content());
            let is_behind_others = self.parked.len() > 0
                && keys.active.get(&hash).is_some_and(|key| !key.parked.is_empty());
            let sent = if is_behind_others {
                Err((entry, None))
            } else {
                self.send_keyed(hash, entry, now)
            };
            if let (Err((entry, member)), Some(keys)) = (sent, self.dealer.keys()) {
                keys.active.entry(hash).or_default().parked.push_back(self.parked.push_back(entry));
                member.inspect(|&member| keys.line_up(hash, member));
            }
        }
    }

    /// Gives a member's keys one turn each, while it has credit.
    fn serve_line(&mut self, index: usize, now: Time) {
        for _ in 0..self.dealer.keys().map_or(0, |keys| keys.line_length(index)) {
            let member = self.members.get(index);
            if member.is_some_and(|member| member.is_ready_for(QoS::AtLeastOnce, now))
                && let Some(hash) = self.dealer.keys().and_then(|keys| keys.next_in_line(index))
            {
                self.deal_key(hash, now);
            } else {
                return;
            }
        }
    }

    /// Sends a key's parked messages until one has to wait.
    fn deal_key(&mut self, hash: u64, now: Time) {
        while let Some(keys) = self.dealer.keys()
            && let Some(key) = keys.active.get_mut(&hash)
            && let Some(spot) = key.parked.pop_front()
            && let Some(entry) = self.parked.take(spot)
        {
            if entry.expires_at() < now {
                self.discard(&entry, Counter::Expired);
            } else if let Err((entry, member)) = self.send_keyed(hash, entry, now)
                && let Some(keys) = self.dealer.keys()
            {
                keys.active
                    .entry(hash)
                    .or_default()
                    .parked
                    .push_front(self.parked.insert(spot, entry));
                member.inspect(|&member| keys.line_up(hash, member));
                return;
            }
        }
        if let Some(keys) = self.dealer.keys() {
            keys.forget_if_idle(hash);
        }
    }

    /// Sends the oldest waiting message of a key.
    #[inline]
    fn send_keyed(&mut self, hash: u64, entry: Entry, now: Time) -> Result<(), Unsent> {
        let Dealer::ByKey(keys) = &self.dealer else { return Err((entry, None)) };
        let owner =
            keys.seats.owner(hash).filter(|&one| self.members[one].accepts(entry.content()));
        let index = match owner.map_or_else(|| self.find_taker(entry.content(), now), Taker::Member)
        {
            Taker::Member(index) => index,
            Taker::Later => return Err((entry, None)),
            Taker::Nobody => {
                self.give_up_on(entry, now);
                return Ok(());
            }
        };
        let qos = self.members[index].options(entry.content()).qos;
        if keys.active.get(&hash).is_some_and(|key| key.blocks(index, qos)) {
            return Err((entry, None));
        }
        let is_job = self.send_to(index, entry, now).map_err(|entry| (entry, Some(index)))?;
        if let Some(keys) = self.dealer.keys().filter(|_| is_job) {
            keys.sent(hash, index, qos);
        }
        Ok(())
    }

    /// Puts a job that came back ahead of all that waits.
    pub(super) fn put_back(&mut self, entry: Entry) {
        let Some(keys) = self.dealer.keys() else { return self.backlog.push_front(entry) };
        let hash = keys.key_of(entry.content());
        keys.active.entry(hash).or_default().parked.push_front(self.parked.push_front(entry));
        keys.keys_to_try.push(hash);
    }
}
