//! The jobs that wait in a group, and the order in which they are dealt.

mod by_key;
mod by_turn;
mod delayed;
mod holds;
mod keys;
mod lanes;
mod parked;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use by_key::KeyOrder;
use delayed::DelayedJobs;
pub(super) use delayed::backoff;
use lanes::PriorityLanes;
use parked::Parked;
pub(super) use parked::Spot;

use super::Priority;
use super::members::Members;
use super::overdue::Whereabouts;
use crate::clock::Time;
use crate::config::{GroupSettings, Strategy};
use crate::context::Context;
use crate::message::Content;
use crate::metrics::Counter;
use crate::queue::marks::{Secret, Started};
use crate::queue::{
    AdmissionState, Consumers, DeliveryOptions, Entry, Limit, Page, Place, Queue, Read, Snapshot,
};
use crate::store::{QueueId, Recovered, Wait};

/// A review of more than this many messages and keys is followed by a pause.
const QUICK_REVIEW: usize = 256;
const REVIEW_INTERVAL: Duration = Duration::from_millis(20);
/// So many delayed jobs that are due go to the front of the backlog at a time.
const DUE_BATCH: usize = 256;
const KEYS_READ_AT_ONCE: usize = 64;

/// Which part of a backlog a read is for.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Lane,
    Delayed,
    HeldJobsOf(u64),
}

/// A waiting job is in exactly one of these:
///
/// - `lanes`, by priority and then in the order of arrival. Jobs that come back go to the front.
/// - `parked`, if it was next but has to wait for one particular member.
/// - `delayed`, until its retry is due. It then counts as a job that has come back.
/// - Under `hash`, the holds of `key_order`, behind a delayed job of its key.
///
/// It lives under its group's lock.
pub(super) struct Backlog {
    lanes: PriorityLanes,
    parked: Parked,
    delayed: DelayedJobs,
    /// Only under `hash`.
    key_order: Option<Box<KeyOrder>>,
    /// Parked messages are not looked over again before this.
    next_review: Time,
    /// Jobs that were in flight before a restart have yet to find their members.
    is_recovering: bool,
}

fn limit(settings: &GroupSettings) -> Limit {
    Limit { max_bytes: settings.max_backlog.unwrap_or(u64::MAX), overflow: settings.overflow }
}

fn key_order(settings: &GroupSettings) -> Option<Box<KeyOrder>> {
    let Strategy::Hash(kind) = &settings.strategy else { return None };
    Some(KeyOrder::new(kind, settings))
}

impl Backlog {
    pub fn new(context: Arc<Context>, settings: &GroupSettings) -> Self {
        Self {
            lanes: PriorityLanes::new(context.clone(), limit(settings)),
            parked: Parked::default(),
            delayed: DelayedJobs::new(context),
            key_order: key_order(settings),
            next_review: Time::ZERO,
            is_recovering: false,
        }
    }

    pub fn reconfigure(&mut self, old: &GroupSettings, new: &GroupSettings) {
        if new.strategy != old.strategy {
            self.gather();
            self.key_order = key_order(new);
        }
        self.key_order.iter_mut().for_each(|order| order.reconfigure(new));
        self.lanes.set_limit(limit(new));
    }

    pub fn admission(&self) -> &Arc<AdmissionState> {
        self.lanes.main().admission()
    }

    /// The messages that wait for a member, which leaves out the delayed ones.
    #[inline]
    pub fn waiting(&self) -> u64 {
        let held = self.key_order.as_ref().map_or(0, |order| order.holds().count());
        self.lanes.len() + self.parked.len() as u64 + held
    }

    pub fn delayed(&self) -> u64 {
        self.delayed.len()
    }

    /// Messages that have expired, or were dropped to keep a limit.
    pub fn dropped(&self) -> u64 {
        self.lanes.iter().map(Queue::dropped).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting() == 0 && self.delayed() == 0
    }

    /// Whether it has more than QoS 0 messages, once it has been gathered.
    pub fn has_jobs(&self) -> bool {
        self.lanes.bytes() > 0 || self.delayed() > 0
    }

    /// Of all its parts.
    pub fn bytes(&self) -> u64 {
        self.lanes.bytes() + self.bytes_outside_lanes()
    }

    /// Whether QoS 0 messages may go straight to the members without overtaking anything.
    #[inline]
    pub fn can_be_bypassed(&self) -> bool {
        self.lanes.iter().all(|queue| queue.is_empty()) && self.key_order.is_none()
    }

    /// `None` unless the strategy is `hash`.
    pub fn key_of(&self, content: Content<'_>) -> Option<u64> {
        self.key_order.as_ref().map(|order| order.key_of(content))
    }

    /// See [`Queue::push_all`].
    #[inline]
    pub fn extend(
        &mut self,
        entries: impl ExactSizeIterator<Item = Entry>,
        are_stored: bool,
        now: Time,
    ) {
        self.lanes.main_mut().push_all(entries, are_stored, now);
    }

    /// Like `extend`, for entries of any priority. See [`Queue::store_and_push`]. Returns the place
    /// of the one that was stored first.
    #[inline]
    pub fn store_and_extend(
        &mut self,
        entries: impl Iterator<Item = (Priority, Entry)>,
        (consumers, wait): (Consumers, &mut Wait),
        now: Time,
    ) -> Option<Place> {
        let mut by_level: [Vec<Entry>; Priority::COUNT] = Default::default();
        let mut expected = entries.size_hint().1.unwrap_or(0);
        for (priority, entry) in entries {
            let lane = &mut by_level[self.lane_for(priority).level()];
            if lane.is_empty() {
                // Most often all have the priority of the first.
                lane.reserve(expected);
                expected = expected.min(32);
            }
            lane.push(entry);
        }
        let mut first = None;
        for (level, entries) in by_level.into_iter().enumerate() {
            if let Some(priority) = Priority::new(level).filter(|_| !entries.is_empty()) {
                let lane = self.lanes.lane(priority);
                first.get_or_insert(lane.store_and_push(entries, (consumers, wait), now));
            }
        }
        first
    }

    /// Under `hash` one lane keeps every key's order, and priorities count only once it is parked.
    #[inline]
    fn lane_for(&mut self, priority: Priority) -> Priority {
        let Some(order) = &mut self.key_order else { return priority };
        order.note_priority(priority);
        Priority::DEFAULT
    }

    /// Adds a copy of `entry` as a new job, and returns that.
    pub fn add_copy(&mut self, entry: &Entry, now: Time) -> Entry {
        let priority = self.lane_for(Priority::of(entry.content()));
        self.lanes.lane(priority).push_copy(
            entry,
            DeliveryOptions::new(entry.options.qos(), false, 0),
            now,
        )
    }

    /// The queue whose marks name the group's other queues.
    pub fn main_lane(&self) -> &Queue {
        self.lanes.main()
    }

    /// Gives a job that came from here a place in the store, if it has none.
    pub fn store(&self, job: &mut Entry) {
        self.lanes.main().store(job);
    }

    /// Puts a job that came back ahead of all that waits.
    pub fn put_back(&mut self, mut job: Entry) {
        self.lanes.main().store_if_due(&mut job);
        match &mut self.key_order {
            Some(order) => order.put_back(job, &mut self.parked),
            None => self.lanes.push_front(job),
        }
    }

    /// Adds a copy of `job` that waits for `delay`, and returns that.
    pub fn delay(&mut self, job: &Entry, delay: Duration, now: Time) -> Entry {
        if let Some(order) = &mut self.key_order {
            order.add_delay(order.key_of(job.content()));
        }
        self.delayed.add(job, delay, self.lanes.main(), now)
    }

    fn pop_due(&mut self, time: Time) -> Option<Entry> {
        let job = self.delayed.pop_due(time)?;
        self.key_order.iter_mut().for_each(|order| order.end_delay(order.key_of(job.content())));
        Some(job)
    }

    /// Due jobs stay on disk until there is a use for them. Parked messages may be waiting for one,
    /// so members that have nothing to do always get more.
    fn has_room_for_due(&self, members: &Members) -> bool {
        let is_idle = members.counts().in_flight == 0 && members.counts().available > 0;
        !self.lanes.has_returned(DUE_BATCH) && self.parked.has_room_for_retries()
            || is_idle && self.parked.len() < 2 * parked::MAX_COUNT && self.parked.is_full()
    }

    /// Puts some delayed jobs that are due at the front. Returns whether there were any.
    #[inline]
    pub fn take_in_due(&mut self, members: &Members, now: Time) -> bool {
        if !self.delayed.is_in_use() || !self.has_room_for_due(members) {
            return false;
        }
        let due = Vec::from_iter(std::iter::from_fn(|| self.pop_due(now)).take(DUE_BATCH));
        due.into_iter().rev().map(|job| self.put_back(job)).count() > 0
    }

    /// Takes out a job, wherever it waits. Returns whether it was here. The caller releases it.
    pub fn remove(&mut self, Whereabouts { stub, key }: &Whereabouts) -> bool {
        let order = self.key_order.as_mut().zip(*key);
        if self.delayed.remove(stub) {
            order.into_iter().for_each(|(order, key)| order.end_delay(key));
            return true;
        }
        let is_of_queue = self.lanes.main().admission().store_id() == Some(stub.place.queue);
        order.is_some_and(|(order, key)| is_of_queue && order.remove_held(key, stub))
            || self.parked.spot_of(stub.place).and_then(|spot| self.unpark(spot)).is_some()
            || self.lanes.iter_mut().any(|lane| lane.remove(stub))
    }

    /// Takes out those of `jobs` that are still here. The caller releases them.
    pub fn take_all(&mut self, jobs: &[Entry]) -> Vec<Entry> {
        let mut taken = Vec::from_iter(self.delayed.queues().flat_map(|it| it.take_all(jobs)));
        if let Some(order) = &mut self.key_order {
            taken.iter().for_each(|job| order.end_delay(order.key_of(job.content())));
            let main = self.lanes.main().admission().store_id();
            let stored = jobs.iter().filter(|job| Some(job.place.queue) == main);
            taken.extend(
                stored.filter(|it| order.remove_held(order.key_of(it.content()), it)).cloned(),
            );
        }
        taken.extend(self.parked.spots_of(jobs).into_iter().filter_map(|spot| self.unpark(spot)));
        taken.extend(self.lanes.iter_mut().flat_map(|lane| lane.take_all(jobs)));
        taken
    }

    /// Deals until no member can take what is waiting. `give_up` takes each message that no member
    /// ever could, and returns whether to go on.
    #[inline]
    pub fn deal(
        &mut self,
        members: &mut Members,
        mut give_up: impl FnMut(Entry) -> bool,
        now: Time,
    ) {
        self.review_if_due(members, now);
        if let Some(order) = &mut self.key_order {
            self.lanes.merge(now);
            return order.deal((self.lanes.main_mut(), &mut self.parked), members, give_up, now);
        }
        for lane in self.lanes.iter_mut() {
            // What a lane has on disk goes before the next lane, too.
            if !by_turn::deal((lane, &mut self.parked), members, &mut give_up, now) {
                return;
            }
        }
    }

    #[inline]
    fn review_due(&self, members: &Members) -> Time {
        match members.next_change() {
            Time::ZERO => self.next_review,
            _ if self.key_order.as_ref().is_some_and(|it| it.needs_review()) => self.next_review,
            _ if self.parked.is_empty() => Time::NEVER,
            time => time,
        }
    }

    /// Looks at all that is parked afresh, if who can take it has changed.
    #[inline]
    fn review_if_due(&mut self, members: &mut Members, now: Time) {
        if self.review_due(members) > now {
            return;
        }
        members.take_change(now);
        let work = self.parked.len() + self.key_order.as_ref().map_or(0, |it| it.active_keys());
        self.next_review = if work > QUICK_REVIEW { now + REVIEW_INTERVAL } else { Time::ZERO };
        match &mut self.key_order {
            Some(order) => order.review(),
            None => self.unpark_all(),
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

    fn unpark(&mut self, spot: Spot) -> Option<Entry> {
        let entry = self.parked.take(spot)?;
        self.key_order.iter_mut().for_each(|order| order.note_unparked(&entry, spot));
        Some(entry)
    }

    fn unpark_all(&mut self) {
        while let Some(entry) = self.parked.newest().and_then(|spot| self.unpark(spot)) {
            self.lanes.push_front(entry);
        }
    }

    /// Puts all that is parked or held back in the queue, whatever that does to a key's order.
    pub fn gather(&mut self) {
        if let Some(held) = self.key_order.as_mut().map(|order| order.take_held()) {
            self.lanes.main_mut().take_back_stored(&held.seqs, held.bytes);
        }
        self.unpark_all();
    }

    /// For a group that has ended: the size of what [`Backlog::pop_any`] would give.
    pub fn size_of_any(&mut self, now: Time) -> Option<usize> {
        if self.lanes.iter_mut().all(|lane| lane.front(now).is_none()) {
            self.pop_due(Time::NEVER).into_iter().for_each(|it| self.lanes.push_front(it));
        }
        self.lanes.iter_mut().find_map(|lane| lane.front(now)).map(Entry::size)
    }

    /// The caller releases it.
    pub fn pop_any(&mut self) -> Option<Entry> {
        self.lanes.iter_mut().find_map(Queue::pop)
    }

    /// Whether [`Backlog::size_of_any`] could find one without reading the disk.
    pub fn has_any_ready(&self) -> bool {
        self.lanes.iter().any(|lane| lane.ready() > 0) || self.delayed.next_due() != Time::NEVER
    }

    /// Deletes every job, delayed ones too. Returns how many.
    pub fn purge(&mut self) -> u64 {
        self.gather();
        self.lanes.iter_mut().map(Queue::purge).sum::<u64>() + self.delayed.purge()
    }

    /// See [`Queue::take_qos0_loss`].
    pub fn take_qos0_loss(&mut self) -> Option<&'static str> {
        self.lanes.iter_mut().find_map(Queue::take_qos0_loss)
    }

    pub fn expire(&mut self, now: Time) {
        self.lanes.iter_mut().for_each(|lane| lane.expire(now));
        for spot in self.parked.expired(now) {
            self.unpark(spot).inspect(|entry| self.lanes.main().discard(entry, Counter::Expired));
        }
    }

    /// The disk reads that its parts need now, to be done without the group's lock.
    pub fn plan_reads(&mut self, is_dealing: bool, now: Time) -> Vec<(Part, Read)> {
        let of_lanes = self.lanes.iter_mut().filter_map(|lane| lane.plan_read(now));
        let mut reads = Vec::from_iter(of_lanes.map(|read| (Part::Lane, read)));
        reads.extend(self.delayed.plan_reads(now).map(|read| (Part::Delayed, read)));
        if is_dealing
            && self.next_read_of_held(now) <= now
            && let Some(order) = &mut self.key_order
        {
            let held =
                std::iter::from_fn(|| order.plan_read(self.lanes.main())).take(KEYS_READ_AT_ONCE);
            reads.extend(held.map(|(key, read)| (Part::HeldJobsOf(key), read)));
        }
        reads
    }

    #[inline]
    fn next_read_of_held(&self, now: Time) -> Time {
        let order = self.key_order.as_ref().filter(|_| !self.parked.is_full());
        order.map_or(Time::NEVER, |order| order.holds().next_read(now))
    }

    pub fn absorb(&mut self, part: Part, page: Page, is_dealing: bool, now: Time) {
        match (part, &mut self.key_order) {
            (Part::Lane, _) => {
                if let Some(lane) = self.lanes.iter_mut().find(|lane| page.is_of(lane)) {
                    lane.absorb(page, now);
                }
            }
            (Part::Delayed, _) => self.delayed.absorb(page, now),
            (Part::HeldJobsOf(key), Some(order)) => {
                // Otherwise an older job of the key may be waiting in the queue.
                let parked = (is_dealing && !self.parked.is_full()).then_some(&mut self.parked);
                order.absorb((key, page), (self.lanes.main(), parked), now);
            }
            (Part::HeldJobsOf(_), None) => {}
        }
    }

    /// Under `drop_oldest`, drops one job that is older than all in the queue, if the backlog is
    /// over its limit. Returns whether it did.
    #[inline]
    pub fn drop_if_over_limit(&mut self) -> bool {
        self.count_lent_bytes();
        if !self.lanes.iter().any(Queue::must_drop_oldest) {
            return false;
        }
        let oldest = self.pop_due(Time::NEVER);
        let oldest = oldest.or_else(|| self.unpark(self.parked.oldest()?));
        oldest.inspect(|job| self.lanes.main().discard(job, Counter::DroppedOverflow)).is_some()
    }

    /// Jobs that wait outside the lanes count against their limit too.
    #[inline]
    fn count_lent_bytes(&mut self) {
        self.lanes.count_lent_bytes(self.bytes_outside_lanes());
    }

    #[inline]
    fn bytes_outside_lanes(&self) -> u64 {
        let held = self.key_order.as_ref().map_or(0, |order| order.holds().bytes());
        let delayed = if self.delayed.is_in_use() { self.delayed.bytes() } else { 0 };
        self.parked.job_bytes() as u64 + held + delayed
    }

    /// While nothing is dealt, parked messages would only keep the backlog from going to disk.
    pub fn rest(&mut self, members: &mut Members, now: Time) {
        while members.next_freed().is_some() {}
        self.review_if_due(members, now);
        // In the queue they would be behind their keys' held jobs, which are newer.
        if self.key_order.as_ref().is_none_or(|order| order.holds().count() == 0) {
            self.unpark_all();
        }
    }

    /// Tells publishers how things stand, and applies the queues' limits. Returns when the group's
    /// timer next has something to do here.
    #[inline]
    pub fn end_change(&mut self, members: &mut Members, outlook: Outlook, now: Time) -> Time {
        let mut due = Time::NEVER;
        if self.delayed.is_in_use() {
            due = self.end_change_of_delayed(members, now);
        }
        self.count_lent_bytes();
        self.lanes.main_mut().set_consumers(outlook.consumers);
        self.lanes.main_mut().set_ordered_by_seq(self.key_order.is_some());
        if self.lanes.main().is_about_to_spill() {
            self.store_taken(members, now);
        }
        if outlook.is_dealing {
            due = due.min(self.next_read_of_held(now)).min(self.review_due(members));
        }
        let of_lanes = self.lanes.end_change(outlook.consumers, outlook.holds_publishers, now);
        due.min(of_lanes).min(self.parked.next_expiry())
    }

    fn end_change_of_delayed(&mut self, members: &Members, now: Time) -> Time {
        if self.is_empty() && members.counts().in_flight == 0 && !self.is_recovering {
            self.delayed.destroy(self.lanes.main());
        }
        let next_read = self.delayed.end_change(now);
        if self.has_room_for_due(members) {
            next_read.min(self.delayed.next_due())
        } else {
            next_read
        }
    }

    /// Called before dealing, so that keys whose delayed jobs have vanished go on.
    #[inline]
    pub fn end_stale_delays(&mut self) {
        if let Some(order) = &mut self.key_order
            && self.delayed.is_in_use()
            && self.delayed.len() == 0
        {
            order.end_all_delays();
        }
    }

    /// Stores what has left the queue and could come back to it, so that it gets older seqs than
    /// what is still there.
    fn store_taken(&mut self, members: &mut Members, now: Time) {
        members.store_jobs(self.lanes.main(), now);
        self.parked.entries_mut().for_each(|entry| self.lanes.main().store(entry));
    }

    /// Returns the id of its queue, which it has either way. What is stored already stays so.
    pub fn set_durable(&mut self, is_durable: bool, members: &mut Members, now: Time) -> QueueId {
        let was_durable = self.lanes.main().admission().is_durable();
        if is_durable && !was_durable {
            self.store_taken(members, now);
        }
        let id = self.lanes.set_durable(is_durable);
        if is_durable != was_durable {
            self.delayed.follow_durability(self.lanes.main());
        }
        id
    }

    /// Takes its queues out of `recovered`. Returns the QoS 2 jobs that were in flight, and
    /// shows `follow` those that awaited an explicit answer.
    pub fn recover(
        &mut self,
        id: QueueId,
        recovered: &mut Recovered,
        mut follow: impl FnMut(Secret, Whereabouts),
    ) -> io::Result<Started> {
        let mut started = self.delayed.recover(id, recovered)?;
        started.extend(self.lanes.recover(id, recovered)?);
        let (in_flight, returned): (Vec<_>, _) =
            started.into_iter().partition(|(_, progress)| progress.packet_id != 0);
        for (job, progress) in returned.into_iter().rev() {
            let whereabouts = || Whereabouts::of(&job, self.key_of(job.content()));
            progress.secret.inspect(|&secret| follow(secret, whereabouts()));
            self.lanes.push_front(job);
        }
        if let Some(order) = &mut self.key_order {
            self.delayed.visit(|job| {
                order.add_delay(order.key_of(job.content()));
                !order.holds().is_full()
            })?;
        }
        self.is_recovering = true;
        Ok(in_flight)
    }

    pub fn end_recovery(&mut self) {
        self.is_recovering = false;
    }

    pub fn destroy(&mut self) {
        self.delayed.destroy(self.lanes.main());
        self.lanes.iter_mut().for_each(Queue::destroy);
    }

    /// Up to `count` messages after the first `skip`, to be read without the group's lock. They are
    /// about in the order in which they will be dealt, so the delayed ones are last.
    pub fn snapshot(&mut self, mut skip: u64, mut count: usize) -> Vec<Snapshot> {
        let mut parts = Vec::new();
        let mut add = |length: u64, snapshot: &mut dyn FnMut(u64, usize) -> Snapshot| {
            parts.extend((skip < length && count > 0).then(|| snapshot(skip, count)));
            count -= length.saturating_sub(skip).min(count as u64) as usize;
            skip = skip.saturating_sub(length);
        };
        add(self.parked.len() as u64, &mut |skip, count| {
            let parked = self.parked.entries_mut().skip(skip as usize).take(count);
            Snapshot::new(parked.map(Entry::name_and_copy).collect(), None)
        });
        if let Some(holds) = self.key_order.as_ref().map(|order| order.holds()) {
            add(holds.count(), &mut |skip, count| {
                let seqs = holds.seqs().slice(skip, count as u64);
                Snapshot::new(Vec::new(), self.lanes.main().plan_read_of(seqs, usize::MAX))
            });
        }
        for queue in self.lanes.iter_mut().chain(self.delayed.queues()) {
            add(queue.len(), &mut |skip, count| queue.snapshot(skip, count));
        }
        parts
    }

    /// The next message to be dealt, and the next of each priority. The oldest is among them.
    pub fn fronts(&mut self) -> Vec<Snapshot> {
        let mut fronts = self.snapshot(0, 1);
        fronts.extend(self.lanes.iter_mut().map(|lane| lane.snapshot(0, 1)));
        fronts
    }

    pub fn check_invariants(&self, members: &Members) {
        self.lanes.iter().for_each(Queue::check_invariants);
        self.parked.check_invariants();
        self.delayed.check_invariants();
        if let Some(order) = &self.key_order {
            order.check_invariants(self.parked.len(), members.counts().in_flight);
        }
    }
}

/// What the rest of the group means for a backlog and its publishers.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    pub is_dealing: bool,
    pub consumers: Consumers,
    pub holds_publishers: bool,
}
