//! Takes jobs off the lanes for members, and keeps aside those that have to wait.

use std::io;
use std::time::Duration;

use super::by_key::KeyOrder;
use super::by_turn;
use super::delayed::DelayedJobs;
use super::lanes::PriorityLanes;
use super::listing::Excerpt;
use super::parked::{Parked, Spot};
use crate::clock::Time;
use crate::config::{GroupSettings, Strategy};
use crate::group::Priority;
use crate::group::members::Members;
use crate::group::overdue::Whereabouts;
use crate::message::Content;
use crate::metrics::Counter;
use crate::queue::{Entry, Page, Queue, Read};

/// A review of more than this many messages and keys is followed by a pause.
const QUICK_REVIEW: usize = 256;
const REVIEW_INTERVAL: Duration = Duration::from_millis(20);
const KEYS_READ_AT_ONCE: usize = 64;

/// Deals by turn, or under `hash` by key. A job that was next but could not go stays here:
/// *parked* if it waits for one particular member, *held* if for a delayed job of its key.
///
/// It keeps the order of the keys in step with what is parked. `main` is always the main lane.
pub(super) struct Dealer {
    parked: Parked,
    /// Only under `hash`.
    key_order: Option<Box<KeyOrder>>,
    /// Parked messages are not looked over again before this.
    next_review: Time,
}

fn key_order(settings: &GroupSettings) -> Option<Box<KeyOrder>> {
    let Strategy::Hash(kind) = &settings.strategy else { return None };
    Some(KeyOrder::new(kind, settings))
}

impl Dealer {
    pub fn new(settings: &GroupSettings) -> Self {
        Self { parked: Parked::default(), key_order: key_order(settings), next_review: Time::ZERO }
    }

    pub fn reconfigure(
        &mut self,
        old: &GroupSettings,
        new: &GroupSettings,
        lanes: &mut PriorityLanes,
    ) {
        if new.strategy != old.strategy {
            self.give_all_back(lanes);
            self.key_order = key_order(new);
        }
        self.key_order.iter_mut().for_each(|order| order.reconfigure(new));
    }

    #[inline]
    pub fn is_by_key(&self) -> bool {
        self.key_order.is_some()
    }

    /// `None` unless the strategy is `hash`.
    #[inline]
    pub fn key_of(&self, content: Content<'_>) -> Option<u64> {
        self.key_order.as_ref().map(|order| order.key_of(content))
    }

    /// Under `hash` one lane keeps every key's order, and priorities count only once it is parked.
    #[inline]
    pub fn lane_for(&mut self, priority: Priority) -> Priority {
        let Some(order) = &mut self.key_order else { return priority };
        order.note_priority(priority);
        Priority::DEFAULT
    }

    #[inline]
    pub fn parked(&self) -> &Parked {
        &self.parked
    }

    /// The messages that are parked or held.
    #[inline]
    pub fn len(&self) -> u64 {
        self.parked.len() as u64 + self.key_order.as_ref().map_or(0, |it| it.holds().count())
    }

    /// What counts against `max_backlog`.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.parked.job_bytes() as u64 + self.key_order.as_ref().map_or(0, |it| it.holds().bytes())
    }

    /// See [`super::Backlog::deal`].
    #[inline]
    pub fn deal(
        &mut self,
        lanes: &mut PriorityLanes,
        members: &mut Members,
        mut give_up: impl FnMut(Entry) -> bool,
        now: Time,
    ) {
        self.review_if_due(lanes, members, now);
        if let Some(order) = &mut self.key_order {
            lanes.merge(now);
            return order.deal((lanes.main_mut(), &mut self.parked), members, give_up, now);
        }
        for lane in lanes.iter_mut() {
            // What a lane has on disk goes before the next lane, too.
            if !by_turn::deal((lane, &mut self.parked), members, &mut give_up, now) {
                return;
            }
        }
    }

    #[inline]
    pub fn review_due(&self, members: &Members) -> Time {
        match members.next_change() {
            Time::ZERO => self.next_review,
            _ if self.key_order.as_ref().is_some_and(|it| it.needs_review()) => self.next_review,
            _ if self.parked.is_empty() => Time::NEVER,
            time => time,
        }
    }

    /// Looks at all that is parked afresh, if who can take it has changed.
    #[inline]
    fn review_if_due(&mut self, lanes: &mut PriorityLanes, members: &mut Members, now: Time) {
        if self.review_due(members) > now {
            return;
        }
        members.take_change(now);
        let work = self.parked.len() + self.key_order.as_ref().map_or(0, |it| it.active_keys());
        self.next_review = if work > QUICK_REVIEW { now + REVIEW_INTERVAL } else { Time::ZERO };
        match &mut self.key_order {
            Some(order) => order.review(),
            None => self.unpark_all(lanes),
        }
    }

    /// While nothing is dealt, parked messages would only keep the backlog from going to disk.
    pub fn rest(&mut self, lanes: &mut PriorityLanes, members: &mut Members, now: Time) {
        while members.next_freed().is_some() {}
        self.review_if_due(lanes, members, now);
        // In the queue they would be behind their keys' held jobs, which are newer.
        if self.key_order.as_ref().is_none_or(|order| order.holds().count() == 0) {
            self.unpark_all(lanes);
        }
    }

    /// These jobs are no longer in flight with this member.
    #[inline]
    pub fn note_finished<'a>(&mut self, jobs: impl IntoIterator<Item = &'a Entry>, member: usize) {
        if let Some(order) = &mut self.key_order {
            jobs.into_iter().for_each(|job| order.note_finished(job, member));
        }
    }

    /// The member had this QoS 2 job in flight before a restart.
    pub fn note_recovered(&mut self, job: &Entry, member: usize) {
        self.key_order.iter_mut().for_each(|order| order.note_recovered(job, member));
    }

    /// Lets later jobs of the member's keys go on without waiting for its answers.
    pub fn disown(&mut self, member: usize) {
        self.key_order.iter_mut().for_each(|order| order.disown(member));
    }

    /// Until the delay ends, later jobs of its key are held.
    pub fn add_delay(&mut self, job: &Entry) {
        self.key_order.iter_mut().for_each(|order| order.add_delay(order.key_of(job.content())));
    }

    pub fn end_delay(&mut self, key: Option<u64>) {
        if let Some((order, key)) = self.key_order.as_mut().zip(key) {
            order.end_delay(key);
        }
    }

    /// Lets keys whose delayed jobs have vanished go on.
    #[inline]
    pub fn end_stale_delays(&mut self, delayed: &DelayedJobs) {
        if let Some(order) = &mut self.key_order
            && delayed.is_in_use()
            && delayed.len() == 0
        {
            order.end_all_delays();
        }
    }

    /// After a restart, learns which keys have delayed jobs. Blocks while it reads the disk.
    pub fn recover_delays(&mut self, delayed: &mut DelayedJobs) -> io::Result<()> {
        let Some(order) = &mut self.key_order else { return Ok(()) };
        delayed.visit(|job| {
            order.add_delay(order.key_of(job.content()));
            !order.holds().is_full()
        })
    }

    /// Puts a job that came back ahead of all that waits.
    pub fn put_back(&mut self, job: Entry, lanes: &mut PriorityLanes) {
        match &mut self.key_order {
            Some(order) => order.put_back(job, &mut self.parked),
            None => lanes.push_front(job),
        }
    }

    /// Returns whether the job was here. The caller releases it.
    pub fn remove(&mut self, Whereabouts { stub, key }: &Whereabouts, main: &Queue) -> bool {
        let order = self.key_order.as_mut().zip(*key);
        let is_of_queue = main.admission().store_id() == Some(stub.place.queue);
        order.is_some_and(|(order, key)| is_of_queue && order.remove_held(key, stub))
            || self.parked.spot_of(stub.place).and_then(|spot| self.unpark(spot)).is_some()
    }

    /// Takes out those of `jobs` that are here. The caller releases them.
    pub fn take_all(&mut self, jobs: &[Entry], main: &Queue) -> Vec<Entry> {
        let mut taken = Vec::new();
        if let Some(order) = &mut self.key_order {
            let id = main.admission().store_id();
            let stored = jobs.iter().filter(|job| Some(job.place.queue) == id);
            taken.extend(
                stored.filter(|it| order.remove_held(order.key_of(it.content()), it)).cloned(),
            );
        }
        taken.extend(self.parked.spots_of(jobs).into_iter().filter_map(|spot| self.unpark(spot)));
        taken
    }

    /// The caller releases it.
    pub fn take_oldest_parked(&mut self) -> Option<Entry> {
        self.unpark(self.parked.oldest()?)
    }

    pub fn expire(&mut self, main: &Queue, now: Time) {
        for spot in self.parked.expired(now) {
            self.unpark(spot).inspect(|entry| main.discard(entry, Counter::Expired));
        }
    }

    fn unpark(&mut self, spot: Spot) -> Option<Entry> {
        let entry = self.parked.take(spot)?;
        self.key_order.iter_mut().for_each(|order| order.note_unparked(&entry, spot));
        Some(entry)
    }

    fn unpark_all(&mut self, lanes: &mut PriorityLanes) {
        while let Some(entry) = self.parked.newest().and_then(|spot| self.unpark(spot)) {
            lanes.push_front(entry);
        }
    }

    /// Returns all that is here to the lanes, whatever that does to a key's order.
    pub fn give_all_back(&mut self, lanes: &mut PriorityLanes) {
        if let Some(held) = self.key_order.as_mut().map(|order| order.take_held()) {
            lanes.main_mut().take_back_stored(&held.seqs, held.bytes);
        }
        self.unpark_all(lanes);
    }

    pub fn store_parked(&mut self, main: &Queue) {
        self.parked.entries_mut().for_each(|entry| main.store(entry));
    }

    #[inline]
    pub fn next_read_of_held(&self, now: Time) -> Time {
        let order = self.key_order.as_ref().filter(|_| !self.parked.is_full());
        order.map_or(Time::NEVER, |order| order.holds().next_read(now))
    }

    /// The reads of held jobs that are due, each with its key.
    pub fn plan_reads(&mut self, main: &Queue, now: Time) -> impl Iterator<Item = (u64, Read)> {
        let is_due = self.next_read_of_held(now) <= now;
        let mut order = self.key_order.as_mut().filter(|_| is_due);
        std::iter::from_fn(move || order.as_mut()?.plan_read(main)).take(KEYS_READ_AT_ONCE)
    }

    pub fn absorb(&mut self, (key, page): (u64, Page), main: &Queue, is_dealing: bool, now: Time) {
        if let Some(order) = &mut self.key_order {
            // Otherwise an older job of the key may be waiting in the queue.
            let parked = (is_dealing && !self.parked.is_full()).then_some(&mut self.parked);
            order.absorb((key, page), (main, parked), now);
        }
    }

    pub fn list(&mut self, excerpt: &mut Excerpt, main: &Queue) {
        excerpt.add_parked(&mut self.parked);
        self.key_order.iter().for_each(|order| excerpt.add_held(order.holds(), main));
    }

    pub fn check_invariants(&self, members: &Members) {
        self.parked.check_invariants();
        if let Some(order) = &self.key_order {
            order.check_invariants(self.parked.len(), members.counts().in_flight);
        }
    }
}
