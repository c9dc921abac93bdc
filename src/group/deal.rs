//! Dealing waiting messages to members in turn.

use std::time::Duration;

use super::parked::Spot;
use super::{Dealer, State};
use crate::clock::Time;
use crate::message::{Content, Publication};
use crate::metrics::Counter;
use crate::outbox::Run;
use crate::protocol::QoS;
use crate::queue::{self, Cause, Entry, Place};

const QUICK_REVIEW: usize = 256;
const REVIEW_INTERVAL: Duration = Duration::from_millis(20);

/// Who could take a message that the strategy's choice of member cannot.
pub(super) enum Taker {
    Member(usize),
    /// Only a member that is offline or stuck, or one that may yet join.
    Later,
    Nobody,
}

impl State {
    /// Deals until no member can take what is waiting.
    #[inline]
    pub(super) fn deal(&mut self, now: Time) {
        if self.review_due() <= now {
            self.review_parked(now);
        }
        match self.dealer {
            _ if !self.is_dealing() => self.members_to_serve.clear(),
            Dealer::ByTurn(_) => self.deal_by_turn(now),
            Dealer::ByKey(_) => self.deal_by_key(now),
        }
    }

    fn deal_by_turn(&mut self, now: Time) {
        while let Some(index) = self.members_to_serve.pop() {
            self.deal_parked(index, now);
        }
        let batch = self.backlog.ready();
        while let Dealer::ByTurn(picker) = &mut self.dealer
            && let Some(first) = self.backlog.front(now)
            && let qos = first.content().envelope().qos
            && let Some((index, unfinished)) = picker.resume_or_pick(qos)
        {
            let member = &mut self.members[index];
            if !member.accepts(first.content()) {
                let Some(entry) = self.pop_for_parking() else { return };
                self.deal_odd_one(entry, now);
                continue;
            }
            member.credit.age(now);
            let outbox = member.spec.outbox.clone();
            let mut outbox = outbox.lock(now);
            let mut left = match unfinished {
                // A turn goes on from the last batch only if that saves a write.
                Some(left) => left * usize::from(outbox.has_unwritten()),
                None => picker.run_length(
                    qos,
                    (batch, self.backlog.ready()),
                    member,
                    (&self.totals.completed, now),
                ),
            };
            outbox.reserve_deliveries(if qos == QoS::AtMostOnce {
                0
            } else {
                left.min(self.backlog.ready()).min(64)
            });
            while left > 0
                && let Some(next) = self.backlog.front(now).map(Entry::content)
                && member.accepts(next)
                && member.has_room(&mut outbox, next.envelope().qos, now)
                && let Some(entry) = self.backlog.pop()
            {
                let is_job = member.send(&mut outbox, entry, &self.settings, &mut self.totals, now);
                (self.in_flight, left) = (self.in_flight + u64::from(is_job), left - 1);
            }
            picker.update(index, member, now);
            if left > 0 && self.backlog.ready() == 0 {
                picker.suspend_turn(index, left);
            }
        }
    }

    /// Copies QoS 0 messages straight from the publisher's buffer. Returns how many.
    pub(super) fn deal_qos0(&mut self, run: &[Publication<'_>], now: Time) -> usize {
        let Dealer::ByTurn(picker) = &mut self.dealer else { return 0 };
        let mut left = run;
        while let Some(first) = left.first()
            && let Some(index) = picker.pick(QoS::AtMostOnce)
        {
            let member = &mut self.members[index];
            let length = picker.run_length(
                QoS::AtMostOnce,
                (run.len(), left.len()),
                member,
                (&self.totals.completed, now),
            );
            let length = (length as u64).min(member.still_wanted) as usize;
            let turn = left.iter().take(length).take_while(|next| member.accepts(next.content()));
            let turn @ [_, ..] = &left[..turn.count()] else { break };
            let outbox = member.spec.outbox.clone();
            let mut outbox = outbox.lock(now);
            if member.has_room(&mut outbox, QoS::AtMostOnce, now) {
                let turn = Run { messages: turn, first: Place::NOWHERE, shared: None };
                let sent = outbox.send_qos0(turn, &member.options(first.content()), now);
                member.still_wanted -= sent as u64;
                member.complete(sent as u64, &mut self.totals, now);
                left = &left[sent..];
            } else {
                picker.update(index, member, now);
            }
        }
        run.len() - left.len()
    }

    /// The backlog's next message, unless the look-ahead is used up or dealing has just stalled.
    pub(super) fn pop_for_parking(&mut self) -> Option<Entry> {
        if self.parked.is_full() || self.is_stalled { None } else { self.backlog.pop() }
    }

    /// For a message that the member whose turn it is cannot take. It is parked if it has to wait.
    fn deal_odd_one(&mut self, entry: Entry, now: Time) {
        let unsent = match self.find_taker(entry.content(), now) {
            Taker::Nobody => return self.give_up_on(entry, now),
            Taker::Later => Some(entry),
            Taker::Member(index) => self.send_out_of_turn(index, entry, now).err(),
        };
        unsent.map(|entry| self.parked.push_back(entry));
    }

    /// Gives a member the parked messages that it can take. It looks at each one only once.
    fn deal_parked(&mut self, index: usize, now: Time) {
        while let Some(member) = self.members.get_mut(index) {
            let spot =
                self.parked.find(member.parked_from, |entry| member.accepts(entry.content()));
            member.parked_from = spot;
            let Some(entry) = self.parked.take(spot) else { return };
            if entry.expires_at() < now {
                self.discard(&entry, Counter::Expired);
            } else if let Err(entry) = self.send_out_of_turn(index, entry, now) {
                self.parked.insert(spot, entry);
                return;
            }
        }
    }

    fn send_out_of_turn(&mut self, index: usize, entry: Entry, now: Time) -> Result<bool, Entry> {
        let sent = self.send_to(index, entry, now);
        if let Dealer::ByTurn(picker) = &mut self.dealer {
            picker.update(index, &self.members[index], now);
        }
        sent
    }

    #[inline]
    pub(super) fn review_due(&self) -> Time {
        let are_lines_stale = matches!(&self.dealer, Dealer::ByKey(keys) if keys.are_lines_stale);
        match self.grace_ends {
            _ if self.must_review || are_lines_stale => self.next_review,
            ends if ends != Time::ZERO && self.parked.len() > 0 => ends,
            _ => Time::NEVER,
        }
    }

    /// What members can take has changed.
    pub(super) fn note_change_of_members(&mut self, now: Time) {
        (self.must_review, self.grace_ends) = (true, now + self.settings.linger);
    }

    /// Looks at all that is parked afresh. After a long look, further changes wait for the next.
    fn review_parked(&mut self, now: Time) {
        let work = self.parked.len() + self.dealer.keys().map_or(0, |keys| keys.active.len());
        self.must_review = false;
        if self.grace_ends <= now {
            self.grace_ends = Time::ZERO;
        }
        self.next_review = if work > QUICK_REVIEW { now + REVIEW_INTERVAL } else { Time::ZERO };
        match self.dealer.keys() {
            Some(keys) => keys.redraw_lines(),
            None => self.unpark_all(),
        }
    }

    /// This looks at every member, which is why it is only for the odd message.
    pub(super) fn find_taker(&self, content: Content<'_>, now: Time) -> Taker {
        let able =
            self.members.iter().filter(|(_, one)| one.is_candidate() && one.accepts(content));
        let qos = content.envelope().qos;
        match able.max_by_key(|(_, one)| (one.is_serving(), one.is_ready_for(qos, now))) {
            Some((index, member)) if member.is_serving() => Taker::Member(index),
            Some(_) => Taker::Later,
            // A member that may read little must not turn everyone else's jobs into dead letters.
            None if now < self.grace_ends
                && self.members.iter().any(|(_, one)| one.fits(content)) =>
            {
                Taker::Later
            }
            None => Taker::Nobody,
        }
    }

    /// Returns whether an answer is due, or gives the message back if the member has no room.
    #[inline]
    pub(super) fn send_to(&mut self, index: usize, entry: Entry, now: Time) -> Result<bool, Entry> {
        let member = &mut self.members[index];
        let qos = entry.content().envelope().qos;
        member.credit.age(now);
        if !member.is_ready_for(qos, now) {
            return Err(entry);
        }
        let outbox = member.spec.outbox.clone();
        let mut outbox = outbox.lock(now);
        if !member.has_room(&mut outbox, qos, now) {
            return Err(entry);
        }
        let is_job = member.send(&mut outbox, entry, &self.settings, &mut self.totals, now);
        self.in_flight += u64::from(is_job);
        Ok(is_job)
    }

    /// For a message that no member can take.
    pub(super) fn give_up_on(&mut self, entry: Entry, now: Time) {
        if entry.is_qos0() {
            self.discard(&entry, Counter::DroppedTooLarge);
        } else {
            self.bury(entry, Cause::Undeliverable, None, now);
        }
    }

    pub(super) fn discard(&self, entry: &Entry, counter: Counter) {
        queue::release(&self.context.store, [entry]);
        self.context.metrics.add(counter, 1);
    }

    pub(super) fn unpark(&mut self, spot: Spot) -> Option<Entry> {
        let entry = self.parked.take(spot)?;
        if let Dealer::ByKey(keys) = &mut self.dealer {
            keys.unpark(entry.content(), spot);
        }
        Some(entry)
    }

    pub(super) fn unpark_all(&mut self) {
        while let Some(entry) = self.parked.newest().and_then(|spot| self.unpark(spot)) {
            self.backlog.push_front(entry);
        }
    }

    pub(super) fn drop_parked(&mut self, spot: Spot, counter: Counter) {
        if let Some(entry) = self.unpark(spot) {
            self.discard(&entry, counter);
        }
    }

    /// Parked messages are the oldest part of the backlog, and count against its limit.
    #[inline]
    pub(super) fn settle_parked(&mut self, now: Time) {
        if !self.is_dealing() {
            self.unpark_all();
        }
        self.backlog.set_lent_bytes(self.parked.job_bytes);
        while let Some(spot) = self.parked.oldest().filter(|_| self.backlog.must_drop_oldest()) {
            self.drop_parked(spot, Counter::DroppedOverflow);
            self.deal(now);
            self.backlog.set_lent_bytes(self.parked.job_bytes);
        }
    }
}
