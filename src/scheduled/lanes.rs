//! Where scheduled messages are stored.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::entry::OVERHEAD_BYTES;
use super::{DelayedTopic, Entry, Id};
use crate::clock::Time;
use crate::config::UserId;
use crate::message::{Content, Publication};
use crate::queue::{Place, STATE_QUEUE, marks};
use crate::store::{Journal, Placement, QueueId, RangeSet, Recovered};

/// Above this, short lanes are merged.
const MANY_LANES: usize = 8192;
/// At this many, publishers wait for the merging.
pub(super) const MAX_LANES: usize = 2 * MANY_LANES;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub count: u64,
    pub bytes: u64,
    /// Those of `count` that are due, and wait for a full destination.
    pub waiting: u64,
}

impl Totals {
    pub fn disk_bytes(&self) -> u64 {
        self.bytes + self.count * OVERHEAD_BYTES
    }
}

/// The value of a lane's mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Its messages wait for their time.
    Timed = 0,
    /// Its messages are due, and wait for a full destination.
    Waiting = 1,
}

/// A queue of the store whose ids rise. It exists only while it holds a message.
struct Lane {
    kind: Kind,
    live: RangeSet,
    bytes: u64,
    /// At most this many deleted messages break `live` into ranges, each of which takes memory.
    holes: u64,
    /// Its ids are within these. Finding out exactly takes a read, so they are only bounds.
    least: Id,
    most: Id,
}

impl Lane {
    fn new(kind: Kind, live: RangeSet, bytes: u64, (least, most): (Id, Id)) -> Self {
        let holes = live.ranges().skip(1).count() as u64;
        Self { kind, live, bytes, holes, least, most }
    }

    fn is_fragmented(&self) -> bool {
        self.kind == Kind::Timed && self.holes > 8 + self.live.len() / 64
    }
}

/// Where a walk starts in one lane.
#[derive(Clone, Copy)]
pub(super) struct Front {
    pub queue: QueueId,
    /// No id in the lane is lower.
    pub least: Id,
}

/// Every lane. A new message goes to the end of the lane where it fits most tightly, as in patience
/// sorting. That takes no more lanes than there are different delays, and about 2√n lanes for n
/// random ones. A lane is taken from at its front only, so its live seqs stay one range.
#[derive(Default)]
pub(super) struct Lanes {
    by_queue: BTreeMap<QueueId, Lane>,
    /// The timed lanes.
    by_least: BTreeSet<(Id, QueueId)>,
    /// The timed lanes that take new messages, by their last id.
    open: BTreeMap<Id, QueueId>,
    /// Timed lanes that are worth copying to be rid of their holes.
    fragmented: BTreeSet<QueueId>,
    totals: Totals,
    last_number: u64,
    /// Threads read the clock at different moments, and no new id may sort before a published one.
    latest: Time,
}

impl Lanes {
    /// Returns the waiting lanes, oldest first. No recovered lane takes new messages.
    pub fn recover(
        &mut self,
        recovered: &mut Recovered,
        journal: &mut Journal<'_>,
    ) -> Vec<QueueId> {
        let mark = |marks: &[(u64, u128)], key| marks.iter().find(|it| it.0 == key).map(|it| it.1);
        let state = recovered.queues.get(&STATE_QUEUE);
        let last_number = state.and_then(|it| mark(&it.marks, marks::LAST_SCHEDULED));
        self.last_number = last_number.unwrap_or(0) as u64;
        let lanes = recovered.queues.extract_if(|_, it| mark(&it.marks, marks::LANE).is_some());
        for (queue, stored) in BTreeMap::from_iter(lanes) {
            if stored.live.is_empty() {
                journal.delete_queue(queue);
                continue;
            }
            let is_waiting = mark(&stored.marks, marks::LANE) == Some(Kind::Waiting as u128);
            let kind = if is_waiting { Kind::Waiting } else { Kind::Timed };
            let (live, bytes) = (stored.live, stored.body_bytes);
            self.totals.count += live.len();
            self.totals.bytes += bytes;
            self.totals.waiting += if is_waiting { live.len() } else { 0 };
            self.insert(queue, Lane::new(kind, live, bytes, (Id::MIN, Id::MAX)));
        }
        let waiting = self.by_queue.iter().filter(|(_, lane)| lane.kind == Kind::Waiting);
        waiting.map(|(&queue, _)| queue).collect()
    }

    pub fn len(&self) -> usize {
        self.by_queue.len()
    }

    pub fn are_many(&self) -> bool {
        self.by_least.len() > MANY_LANES
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    pub fn last_number(&self) -> u64 {
        self.last_number
    }

    /// Returns when the first of them is due.
    pub fn add(
        &mut self,
        messages: &[(DelayedTopic<'_>, Content<'_>)],
        user: UserId,
        journal: &mut Journal<'_>,
        now: Time,
    ) -> Time {
        let mut first_due = Time::NEVER;
        self.latest = self.latest.max(now);
        for &(DelayedTopic { seconds, topic }, content) in messages {
            self.last_number += 1;
            let id = Id::new(self.latest.after_seconds(seconds), self.last_number);
            let tightest = self.open.range(..id).next_back().map(|(&last, _)| last);
            let lane = tightest.and_then(|last| self.open.remove(&last));
            let (properties, payload) = (content.properties(), content.payload());
            let message = Publication::new(*content.envelope(), topic, properties, payload);
            let queue = self.append((id, user, message.content()), lane, Kind::Timed, journal);
            self.open.insert(id, queue);
            first_due = first_due.min(id.due());
        }
        journal.set_mark(STATE_QUEUE, marks::LAST_SCHEDULED, self.last_number.into());
        first_due
    }

    /// Moves a message to the end of `lane`, or if it does not fit there, to a new lane of this
    /// kind. Returns the lane that it is in.
    pub fn move_to(
        &mut self,
        entry: &Entry,
        lane: Option<QueueId>,
        kind: Kind,
        journal: &mut Journal<'_>,
    ) -> QueueId {
        let fits = |queue: &QueueId| self.by_queue.get(queue).is_some_and(|it| it.most < entry.id);
        let lane = lane.filter(fits);
        let queue =
            self.append((entry.id, entry.user, entry.message.content()), lane, kind, journal);
        self.release(entry.place, entry.size(), journal);
        queue
    }

    fn append(
        &mut self,
        (id, user, content): (Id, UserId, Content<'_>),
        lane: Option<QueueId>,
        kind: Kind,
        journal: &mut Journal<'_>,
    ) -> QueueId {
        let queue = lane.unwrap_or_else(|| {
            let queue = journal.create_queue();
            journal.set_mark(queue, marks::LANE, kind as u128);
            self.insert(queue, Lane::new(kind, RangeSet::new(), 0, (id, id)));
            queue
        });
        let mut copy = [Placement { queue, note: &id.to_note(user), seq: 0 }];
        content.with_stored(|body| journal.append(&mut copy, body));
        if let Some(lane) = self.by_queue.get_mut(&queue) {
            lane.live.insert(copy[0].seq);
            (lane.bytes, lane.most) = (lane.bytes + content.size() as u64, id);
            self.totals.count += 1;
            self.totals.bytes += content.size() as u64;
            self.totals.waiting += u64::from(kind == Kind::Waiting);
        }
        queue
    }

    fn insert(&mut self, queue: QueueId, lane: Lane) {
        if lane.kind == Kind::Timed {
            self.by_least.insert((lane.least, queue));
        }
        self.fragmented.extend(lane.is_fragmented().then_some(queue));
        self.by_queue.insert(queue, lane);
    }

    /// Removes a message here and in the store. Returns whether it was still there.
    pub fn release(&mut self, place: Place, size: usize, journal: &mut Journal<'_>) -> bool {
        let is_live = self.by_queue.get(&place.queue).is_some_and(|it| it.live.contains(place.seq));
        if is_live {
            journal.release(place.queue, place.seq, size);
            self.forget(place, size, journal);
        }
        is_live
    }

    /// Removes a message that has been released in the store.
    pub fn forget(&mut self, Place { queue, seq }: Place, size: usize, journal: &mut Journal<'_>) {
        let Some(lane) = self.by_queue.get_mut(&queue) else { return };
        if !lane.live.remove(seq) {
            return;
        }
        if lane.live.contains(seq - 1) && lane.live.contains(seq + 1) {
            lane.holes += 1;
            self.fragmented.extend(lane.is_fragmented().then_some(queue));
        }
        // The size of a damaged message is not known, so the last one takes what is left.
        let size = if lane.live.is_empty() { lane.bytes } else { lane.bytes.min(size as u64) };
        lane.bytes -= size;
        self.totals.count -= 1;
        self.totals.bytes -= size;
        self.totals.waiting -= u64::from(lane.kind == Kind::Waiting);
        if lane.live.is_empty() {
            self.by_least.remove(&(lane.least, queue));
            self.fragmented.remove(&queue);
            self.close(queue);
            self.by_queue.remove(&queue);
            journal.delete_queue(queue);
        }
    }

    fn close(&mut self, queue: QueueId) {
        if let Some(lane) = self.by_queue.get(&queue)
            && self.open.get(&lane.most) == Some(&queue)
        {
            self.open.remove(&lane.most);
        }
    }

    /// Takes note of an entry that was read, which makes its lane's bound exact if it is the first.
    pub fn note_read(&mut self, Entry { id, place, .. }: &Entry) {
        let Some(lane) = self.by_queue.get_mut(&place.queue) else { return };
        if lane.live.first_range().is_some_and(|seqs| seqs.start == place.seq) {
            if self.by_least.remove(&(lane.least, place.queue)) {
                self.by_least.insert((*id, place.queue));
            }
            lane.least = *id;
        }
    }

    /// The first live seqs at or after `from`.
    pub fn seqs_from(&self, queue: QueueId, from: u64) -> Option<Range<u64>> {
        self.by_queue.get(&queue)?.live.range_from(from)
    }

    /// The seq after the lane's last live one.
    pub fn end_of(&self, queue: QueueId) -> u64 {
        let last = self.by_queue.get(&queue).and_then(|lane| lane.live.ranges().next_back());
        last.map_or(0, |seqs| seqs.end)
    }

    /// `None` once the lane is empty.
    pub fn front(&self, queue: QueueId) -> Option<Front> {
        self.by_queue.get(&queue).map(|lane| Front { queue, least: lane.least })
    }

    /// The timed lanes that may have a message that is due, earliest first.
    pub fn fronts_due(&mut self, now: Time) -> impl Iterator<Item = Front> {
        self.latest = self.latest.max(now);
        let fronts = self.by_least.iter().map(|&(least, queue)| Front { queue, least });
        fronts.take_while(move |front| front.least.due() <= now)
    }

    /// Nothing is due before this.
    pub fn next_due(&self) -> Time {
        self.by_least.first().map_or(Time::NEVER, |(least, _)| least.due())
    }

    /// The lanes that may hold an id from `first` on.
    pub fn fronts_from(&self, first: Id) -> Vec<Front> {
        let lanes = self.by_queue.iter().filter(|(_, lane)| lane.most >= first);
        lanes.map(|(&queue, lane)| Front { queue, least: lane.least }).collect()
    }

    /// The oldest lane of this kind that is newer than `queue` and may hold an id from `first` on.
    pub fn front_after(&self, queue: QueueId, kind: Kind, first: Id) -> Option<Front> {
        let mut newer = self.by_queue.range(QueueId(queue.0 + 1)..);
        let (&queue, _) = newer.find(|(_, lane)| lane.kind == kind && lane.most >= first)?;
        self.front(queue)
    }

    /// Picks up to `count` lanes that should be merged, and lets them take no new messages.
    pub fn close_for_merging(&mut self, count: usize) -> Vec<QueueId> {
        let picked = match self.are_many() {
            true => self.shortest(count),
            false => self.fragmented.iter().copied().take(count).collect(),
        };
        picked.iter().for_each(|&queue| self.close(queue));
        picked
    }

    fn shortest(&self, count: usize) -> Vec<QueueId> {
        let timed = self.by_queue.iter().filter(|(_, lane)| lane.kind == Kind::Timed);
        let mut lanes = Vec::from_iter(timed.map(|(&queue, lane)| (lane.bytes, queue)));
        if lanes.len() > count {
            lanes.select_nth_unstable(count);
        }
        lanes.into_iter().take(count).map(|(_, queue)| queue).collect()
    }
}
