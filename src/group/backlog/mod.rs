//! The jobs that wait in a group, and the order in which they are dealt.

mod by_key;
mod by_turn;
mod dealer;
mod delayed;
mod holds;
mod keys;
mod lanes;
mod listing;
mod parked;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use dealer::Dealer;
use delayed::DelayedJobs;
pub(super) use delayed::backoff;
use lanes::PriorityLanes;
use listing::Excerpt;
pub(super) use parked::Spot;

use super::Priority;
use super::members::Members;
use super::overdue::Whereabouts;
use crate::clock::Time;
use crate::config::GroupSettings;
use crate::context::Context;
use crate::message::Content;
use crate::metrics::Counter;
use crate::queue::marks::{Secret, Started};
use crate::queue::{
    AdmissionState, Consumers, DeliveryOptions, Entry, Limit, Page, Place, Queue, Read, Snapshot,
};
use crate::store::{QueueId, Recovered, Wait};

/// So many delayed jobs that are due go to the front of the backlog at a time.
const DUE_BATCH: usize = 256;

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
/// - `dealer`, if it was next but has to wait for one member, or for a delayed job of its key.
/// - `delayed`, until its retry is due. It then counts as a job that has come back.
///
/// It lives under its group's lock.
pub(super) struct Backlog {
    lanes: PriorityLanes,
    dealer: Dealer,
    delayed: DelayedJobs,
    /// Jobs that were in flight before a restart have yet to find their members.
    is_recovering: bool,
}

fn limit(settings: &GroupSettings) -> Limit {
    Limit { max_bytes: settings.max_backlog.unwrap_or(u64::MAX), overflow: settings.overflow }
}

impl Backlog {
    pub fn new(context: Arc<Context>, settings: &GroupSettings) -> Self {
        Self {
            lanes: PriorityLanes::new(context.clone(), limit(settings)),
            dealer: Dealer::new(settings),
            delayed: DelayedJobs::new(context),
            is_recovering: false,
        }
    }

    pub fn reconfigure(&mut self, old: &GroupSettings, new: &GroupSettings) {
        self.dealer.reconfigure(old, new, &mut self.lanes);
        self.lanes.set_limit(limit(new));
    }

    pub fn admission(&self) -> &Arc<AdmissionState> {
        self.lanes.main().admission()
    }

    /// The messages that wait for a member, which leaves out the delayed ones.
    #[inline]
    pub fn waiting(&self) -> u64 {
        self.lanes.len() + self.dealer.len()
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
        self.lanes.iter().all(|queue| queue.is_empty()) && !self.dealer.is_by_key()
    }

    /// `None` unless the strategy is `hash`.
    pub fn key_of(&self, content: Content<'_>) -> Option<u64> {
        self.dealer.key_of(content)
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
            let lane = &mut by_level[self.dealer.lane_for(priority).level()];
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

    /// Adds a copy of `entry` as a new job, and returns that.
    pub fn add_copy(&mut self, entry: &Entry, now: Time) -> Entry {
        let priority = self.dealer.lane_for(Priority::of(entry.content()));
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
        self.dealer.put_back(job, &mut self.lanes);
    }

    /// Adds a copy of `job` that waits for `delay`, and returns that.
    pub fn delay(&mut self, job: &Entry, delay: Duration, now: Time) -> Entry {
        self.dealer.add_delay(job);
        self.delayed.add(job, delay, self.lanes.main(), now)
    }

    fn pop_due(&mut self, time: Time) -> Option<Entry> {
        let job = self.delayed.pop_due(time)?;
        self.dealer.end_delay(self.key_of(job.content()));
        Some(job)
    }

    /// Due jobs stay on disk until there is a use for them. Parked messages may be waiting for one,
    /// so members that have nothing to do always get more.
    fn has_room_for_due(&self, members: &Members) -> bool {
        let is_idle = members.counts().in_flight == 0 && members.counts().available > 0;
        let parked = self.dealer.parked();
        !self.lanes.has_returned(DUE_BATCH) && parked.has_room_for_retries()
            || is_idle && parked.len() < 2 * parked::MAX_COUNT && parked.is_full()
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
    pub fn remove(&mut self, job: &Whereabouts) -> bool {
        if self.delayed.remove(&job.stub) {
            self.dealer.end_delay(job.key);
            return true;
        }
        self.dealer.remove(job, self.lanes.main())
            || self.lanes.iter_mut().any(|lane| lane.remove(&job.stub))
    }

    /// Takes out those of `jobs` that are still here. The caller releases them.
    pub fn take_all(&mut self, jobs: &[Entry]) -> Vec<Entry> {
        let mut taken = Vec::from_iter(self.delayed.queues().flat_map(|it| it.take_all(jobs)));
        taken.iter().for_each(|job| self.dealer.end_delay(self.key_of(job.content())));
        taken.extend(self.dealer.take_all(jobs, self.lanes.main()));
        taken.extend(self.lanes.iter_mut().flat_map(|lane| lane.take_all(jobs)));
        taken
    }

    /// Deals until no member can take what is waiting. `give_up` takes each message that no member
    /// ever could, and returns whether to go on.
    #[inline]
    pub fn deal(&mut self, members: &mut Members, give_up: impl FnMut(Entry) -> bool, now: Time) {
        self.dealer.deal(&mut self.lanes, members, give_up, now);
    }

    /// See [`Dealer::note_finished`].
    #[inline]
    pub fn note_finished<'a>(&mut self, jobs: impl IntoIterator<Item = &'a Entry>, member: usize) {
        self.dealer.note_finished(jobs, member);
    }

    /// See [`Dealer::note_recovered`].
    pub fn note_recovered(&mut self, job: &Entry, member: usize) {
        self.dealer.note_recovered(job, member);
    }

    /// See [`Dealer::disown`].
    pub fn disown(&mut self, member: usize) {
        self.dealer.disown(member);
    }

    /// Puts all that is parked or held back in the queue, whatever that does to a key's order.
    pub fn gather(&mut self) {
        self.dealer.give_all_back(&mut self.lanes);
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
        self.dealer.expire(self.lanes.main(), now);
    }

    /// The disk reads that its parts need now, to be done without the group's lock.
    pub fn plan_reads(&mut self, is_dealing: bool, now: Time) -> Vec<(Part, Read)> {
        let of_lanes = self.lanes.iter_mut().filter_map(|lane| lane.plan_read(now));
        let mut reads = Vec::from_iter(of_lanes.map(|read| (Part::Lane, read)));
        reads.extend(self.delayed.plan_reads(now).map(|read| (Part::Delayed, read)));
        if is_dealing {
            let held = self.dealer.plan_reads(self.lanes.main(), now);
            reads.extend(held.map(|(key, read)| (Part::HeldJobsOf(key), read)));
        }
        reads
    }

    pub fn absorb(&mut self, part: Part, page: Page, is_dealing: bool, now: Time) {
        match part {
            Part::Lane => {
                if let Some(lane) = self.lanes.iter_mut().find(|lane| page.is_of(lane)) {
                    lane.absorb(page, now);
                }
            }
            Part::Delayed => self.delayed.absorb(page, now),
            Part::HeldJobsOf(key) => {
                self.dealer.absorb((key, page), self.lanes.main(), is_dealing, now)
            }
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
        let oldest = self.pop_due(Time::NEVER).or_else(|| self.dealer.take_oldest_parked());
        oldest.inspect(|job| self.lanes.main().discard(job, Counter::DroppedOverflow)).is_some()
    }

    /// Jobs that wait outside the lanes count against their limit too.
    #[inline]
    fn count_lent_bytes(&mut self) {
        self.lanes.count_lent_bytes(self.bytes_outside_lanes());
    }

    #[inline]
    fn bytes_outside_lanes(&self) -> u64 {
        self.dealer.bytes() + if self.delayed.is_in_use() { self.delayed.bytes() } else { 0 }
    }

    /// Called instead of `deal` while nothing is dealt.
    pub fn rest(&mut self, members: &mut Members, now: Time) {
        self.dealer.rest(&mut self.lanes, members, now);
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
        self.lanes.main_mut().set_ordered_by_seq(self.dealer.is_by_key());
        if self.lanes.main().is_about_to_spill() {
            self.store_taken(members, now);
        }
        if outlook.is_dealing {
            due = due.min(self.dealer.next_read_of_held(now)).min(self.dealer.review_due(members));
        }
        let of_lanes = self.lanes.end_change(outlook.consumers, outlook.holds_publishers, now);
        due.min(of_lanes).min(self.dealer.parked().next_expiry())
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
        self.dealer.end_stale_delays(&self.delayed);
    }

    /// Stores what has left the queue and could come back to it, so that it gets older seqs than
    /// what is still there.
    fn store_taken(&mut self, members: &mut Members, now: Time) {
        members.store_jobs(self.lanes.main(), now);
        self.dealer.store_parked(self.lanes.main());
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
        self.dealer.recover_delays(&mut self.delayed)?;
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
    pub fn snapshot(&mut self, skip: u64, count: usize) -> Vec<Snapshot> {
        let mut excerpt = Excerpt::new(skip, count);
        self.dealer.list(&mut excerpt, self.lanes.main());
        self.lanes.iter_mut().chain(self.delayed.queues()).for_each(|it| excerpt.add_queue(it));
        excerpt.into_snapshots()
    }

    /// The next message to be dealt, and the next of each priority. The oldest is among them.
    pub fn fronts(&mut self) -> Vec<Snapshot> {
        let mut fronts = self.snapshot(0, 1);
        fronts.extend(self.lanes.iter_mut().map(|lane| lane.snapshot(0, 1)));
        fronts
    }

    pub fn check_invariants(&self, members: &Members) {
        self.lanes.iter().for_each(Queue::check_invariants);
        self.dealer.check_invariants(members);
        self.delayed.check_invariants();
    }
}

/// What the rest of the group means for a backlog and its publishers.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    pub is_dealing: bool,
    pub consumers: Consumers,
    pub holds_publishers: bool,
}
