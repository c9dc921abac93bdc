//! Dealing under the `hash` strategy: each key's messages go out in order, to one member at a time.

use super::holds::{HeldJobs, Holds};
use super::keys::{InFlight, Keys};
use super::parked::{Parked, Spot};
use crate::clock::Time;
use crate::config::{GroupSettings, HashKey, OnRefusal};
use crate::group::Priority;
use crate::group::members::{Members, Taker};
use crate::message::Content;
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::{Entry, Page, Queue, Read};
use crate::store::RangeSet;

/// How many of a key's held jobs are read back at a time.
const READ_COUNT: u64 = 128;
const READ_BYTES: usize = 128 << 10;

/// Keeps each key's order. A message that cannot go yet is taken off the backlog, so that other
/// keys can pass it. It is parked in memory if it waits for a member, and held on disk if it waits
/// for a delayed job.
pub(super) struct KeyOrder {
    keys: Keys,
    holds: Holds,
    /// Whether any job may be refused and retried, so that none of its key may follow it closely.
    sends_one_at_a_time: bool,
    has_seen_priorities: bool,
}

/// One pass of dealing.
struct Dealing<'a, F> {
    queue: &'a mut Queue,
    parked: &'a mut Parked,
    members: &'a mut Members,
    /// Takes each message that no member ever could, and returns whether to go on.
    give_up: F,
    may_go_on: bool,
    /// How many more messages may be sent before their keys have to line up.
    sends_left: usize,
    now: Time,
}

/// A message that must wait, and the member whose credit it waits for, if that is why.
type Unsent = (Entry, Option<usize>);

impl KeyOrder {
    pub fn new(kind: &HashKey, settings: &GroupSettings) -> Box<Self> {
        let (keys, holds) = (Keys::new(kind.clone()), Holds::default());
        let mut order =
            Box::new(Self { keys, holds, sends_one_at_a_time: false, has_seen_priorities: false });
        order.reconfigure(settings);
        order
    }

    pub fn reconfigure(&mut self, settings: &GroupSettings) {
        self.sends_one_at_a_time = settings.on_refusal == OnRefusal::Retry;
    }

    #[inline]
    pub fn key_of(&self, content: Content<'_>) -> u64 {
        self.keys.key_of(content)
    }

    #[inline]
    pub fn note_priority(&mut self, priority: Priority) {
        self.has_seen_priorities |= priority != Priority::DEFAULT;
    }

    pub fn active_keys(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub fn holds(&self) -> &Holds {
        &self.holds
    }

    /// Deals until no member can take what is waiting.
    pub fn deal(
        &mut self,
        (queue, parked): (&mut Queue, &mut Parked),
        members: &mut Members,
        give_up: impl FnMut(Entry) -> bool,
        now: Time,
    ) {
        let (may_go_on, sends_left) = (true, usize::MAX);
        let dealing = &mut Dealing { queue, parked, members, give_up, may_go_on, sends_left, now };
        if !self.has_seen_priorities {
            self.serve_lines(usize::MAX, dealing);
            return self.take_in(dealing);
        }
        // Every key lines up first, and the lines then say which message is next.
        loop {
            dealing.sends_left = 0;
            self.take_in(dealing);
            let parked = dealing.parked.len();
            self.serve_lines(1, dealing);
            if dealing.parked.len() == parked {
                return;
            }
        }
    }

    /// Sends or parks the messages of keys that may have been unblocked, and those of the queue.
    fn take_in(&mut self, dealing: &mut Dealing<'_, impl FnMut(Entry) -> bool>) {
        while let Some(key) = self.keys.next_to_try() {
            self.deal_parked(key, dealing);
        }
        while dealing.may_go_on
            && !dealing.parked.is_full()
            && let Some(next) = dealing.queue.front(dealing.now)
            // A retry may be what the held jobs are waiting for.
            && (!self.holds.is_full() || next.options.attempt > 1)
            && let Some(entry) = dealing.queue.pop()
        {
            let key = self.key_of(entry.content());
            let Err(entry) = self.hold_if_behind(key, entry, dealing.queue) else { continue };
            let sent = match !dealing.parked.is_empty() && self.keys.has_parked(key) {
                true => Err((entry, None)),
                false => self.send(key, entry, dealing),
            };
            if let Err((entry, member)) = sent {
                let rank = rank(&entry);
                self.note_priority(rank.0);
                self.keys.park_last(key, dealing.parked.push_back(entry));
                member.inspect(|&member| self.keys.line_up(key, member, rank));
            }
        }
    }

    /// Gives the keys in each freed member's line a turn of `length` messages, while it has credit.
    fn serve_lines(&mut self, length: usize, dealing: &mut Dealing<'_, impl FnMut(Entry) -> bool>) {
        while let Some(index) = dealing.members.next_freed() {
            for _ in 0..self.keys.line_length(index) {
                let member = dealing.members.get(index);
                let is_ready =
                    member.is_some_and(|it| it.is_ready_for(QoS::AtLeastOnce, dealing.now));
                let Some(key) = is_ready.then(|| self.keys.next_in_line(index)).flatten() else {
                    break;
                };
                dealing.sends_left = length;
                self.deal_parked(key, dealing);
            }
        }
    }

    /// Sends a key's parked messages until one has to wait.
    fn deal_parked(&mut self, key: u64, dealing: &mut Dealing<'_, impl FnMut(Entry) -> bool>) {
        // Held jobs come back in the order of their seqs, and parked ones must stay ahead of them.
        let oldest_held = self.holds.oldest(key);
        let stays_ahead = |job: &Entry| {
            oldest_held.is_none_or(|seq| job.place.is_stored() && job.place.seq < seq)
        };
        while let Some(spot) = self.keys.take_first_parked(key)
            && let Some(entry) = dealing.parked.take(spot)
        {
            let sent = if entry.expires_at() < dealing.now {
                dealing.queue.discard(&entry, Counter::Expired);
                Ok(())
            } else if self.holds.is_delayed(key) && !entry.is_qos0() && stays_ahead(&entry) {
                self.hold_if_behind(key, entry, dealing.queue).map_err(|entry| (entry, None))
            } else {
                self.send(key, entry, dealing)
            };
            if let Err((entry, member)) = sent {
                let rank = rank(&entry);
                self.keys.park_first(key, dealing.parked.insert(spot, entry));
                member.inspect(|&member| self.keys.line_up(key, member, rank));
                return;
            }
        }
        self.keys.forget_if_idle(key);
        self.holds.want(key);
    }

    /// Sends the oldest waiting message of a key.
    #[inline]
    fn send(
        &mut self,
        key: u64,
        entry: Entry,
        dealing: &mut Dealing<'_, impl FnMut(Entry) -> bool>,
    ) -> Result<(), Unsent> {
        if self.holds.is_delayed(key) && !entry.is_qos0() {
            return Err((entry, None));
        }
        let index = match dealing.members.taker_of_key(key, &entry, dealing.now) {
            Taker::Member(index) => index,
            Taker::Later => return Err((entry, None)),
            Taker::Nobody => {
                dealing.may_go_on &= (dealing.give_up)(entry);
                return Ok(());
            }
        };
        let member = dealing.members.get(index);
        // Such a member may ask for a retry of any job.
        let is_explicit = member.is_some_and(|member| member.is_explicit());
        let qos = member.map(|member| member.options(entry.content()).qos());
        let Some(qos) = qos.filter(|&qos| !self.keys.blocks(key, index, qos)) else {
            return Err((entry, None));
        };
        if dealing.sends_left == 0 {
            dealing.members.note_freed(index);
            return Err((entry, Some(index)));
        }
        dealing.sends_left -= 1;
        let job = match qos {
            _ if self.sends_one_at_a_time || is_explicit || entry.options.attempt > 1 => {
                InFlight::Alone
            }
            QoS::ExactlyOnce => InFlight::Qos2,
            _ => InFlight::Qos1,
        };
        let sent = dealing.members.send_to(index, (entry, dealing.queue), dealing.now);
        if sent.map_err(|entry| (entry, Some(index)))? {
            self.keys.note_sent(key, index, job);
        }
        Ok(())
    }

    /// Holds the job if its key is delayed or has held jobs, and otherwise gives it back. QoS 0 is
    /// never stored, and a job that has failed would lose its count of attempts.
    #[inline]
    fn hold_if_behind(&mut self, key: u64, mut job: Entry, queue: &Queue) -> Result<(), Entry> {
        if !self.holds.applies_to(key) || job.is_qos0() || job.options.attempt > 1 {
            return Err(job);
        }
        queue.store(&mut job);
        if queue.admission().store_id() != Some(job.place.queue) {
            // It was dealt from another lane, before the strategy changed.
            return Err(job);
        }
        self.holds.hold(key, &job);
        Ok(())
    }

    /// Parks a job that came back ahead of all that waits.
    pub fn put_back(&mut self, job: Entry, parked: &mut Parked) {
        let key = self.key_of(job.content());
        self.keys.park_first(key, parked.push_front(job));
        self.keys.try_again(key);
    }

    /// The message at `spot` has been taken out of the parked ones.
    pub fn note_unparked(&mut self, entry: &Entry, spot: Spot) {
        let key = self.key_of(entry.content());
        self.keys.unpark(key, spot);
        if !self.keys.has_parked(key) {
            self.holds.want(key);
        }
    }

    #[inline]
    pub fn note_finished(&mut self, job: &Entry, member: usize) {
        self.keys.note_finished(self.key_of(job.content()), member);
    }

    pub fn note_recovered(&mut self, job: &Entry, member: usize) {
        let may_fail = self.sends_one_at_a_time || job.options.attempt > 1;
        let kind = if may_fail { InFlight::Alone } else { InFlight::Qos2 };
        self.keys.note_sent(self.key_of(job.content()), member, kind);
    }

    pub fn disown(&mut self, member: usize) {
        self.keys.disown(member);
    }

    #[inline]
    pub fn needs_review(&self) -> bool {
        self.keys.are_lines_stale()
    }

    pub fn review(&mut self) {
        self.keys.redraw_lines();
    }

    pub fn add_delay(&mut self, key: u64) {
        self.holds.add_delay(key);
        self.keys.try_again(key);
    }

    pub fn end_delay(&mut self, key: u64) {
        self.holds.end_delay(key);
        self.keys.try_again(key);
    }

    /// For when no job is delayed any more. Damage or a purge may have taken some unannounced.
    pub fn end_all_delays(&mut self) {
        self.holds.end_all_delays().into_iter().for_each(|key| self.keys.try_again(key));
    }

    /// Returns whether the job was held. The caller releases it.
    pub fn remove_held(&mut self, key: u64, job: &Entry) -> bool {
        self.holds.remove(key, job.place.seq, job.size())
    }

    pub fn take_held(&mut self) -> HeldJobs {
        self.holds.take_all()
    }

    /// A key that is ready for held jobs, and the read that fetches the oldest from `queue`.
    pub fn plan_read(&mut self, queue: &Queue) -> Option<(u64, Read)> {
        let (key, seqs) = self.holds.next_wanted(READ_COUNT)?;
        let read = queue.plan_read_of(seqs, READ_BYTES)?;
        self.holds.begin_read();
        Some((key, read))
    }

    /// Parks the held jobs that were read, unless older ones have been held meanwhile. With no
    /// room in `parked`, they are read again later.
    pub fn absorb(
        &mut self,
        (key, page): (u64, Page),
        (queue, parked): (&Queue, Option<&mut Parked>),
        now: Time,
    ) {
        self.holds.end_read(page.retry_at(now));
        self.keys.try_again(key);
        let Some(parked) = parked else { return };
        let mut damaged = RangeSet::new();
        for (seq, job) in page.into_seqs() {
            if self.holds.oldest(key) != Some(seq) || self.holds.is_delayed(key) {
                break;
            }
            self.holds.remove(key, seq, job.as_ref().map_or(0, Entry::size));
            match job {
                Some(job) => self.keys.park_last(key, parked.push_back(job)),
                None => damaged.insert(seq),
            }
        }
        queue.stored().release(&damaged, 0);
    }

    pub fn check_invariants(&self, parked: usize, in_flight: u64) {
        self.keys.check_invariants(parked, in_flight);
        self.holds.check_invariants();
    }
}

/// Which of a member's lines a key with this next message joins. The highest is served first.
fn rank(entry: &Entry) -> (Priority, bool) {
    (Priority::of(entry.content()), entry.options.attempt > 0)
}
