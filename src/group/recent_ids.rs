//! The `divvy-id`s of the jobs that a group has taken lately.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::budget::Charge;
use crate::clock::Time;
use crate::collections::Map;
use crate::context::Context;
use crate::protocol::QoS;
use crate::queue::Queue;
use crate::queue::marks::SideQueue;
use crate::store::{Placement, QueueId, RangeSet, Recovered};

/// A generation ends early with this many ids, which just fill its table.
const GENERATION: usize = 900_000;
/// Or with this many, while all groups together have too many.
const SMALL_GENERATION: usize = 1000;

/// 96 bits of an id's hash.
type Digest = [u8; 12];

/// Ids are forgotten a generation at a time, so that none costs a step of its own. The one before
/// the current is kept until its last id is older than the window, or until the current is full.
///
/// A durable group stores them in a queue of their own, in the same commit as their jobs.
pub(super) struct RecentIds {
    context: Arc<Context>,
    current: Generation,
    previous: Generation,
    queue: Option<QueueId>,
    /// The digests that `admit` has added since the last `end_run`.
    unsaved: Vec<u8>,
    charge: Charge,
}

#[derive(Default)]
struct Generation {
    /// When each came, in milliseconds after `began`.
    ids: Map<Digest, u32>,
    began: Time,
    last_added: Time,
    /// The entries that hold them in the store, and their size.
    seqs: RangeSet,
    stored_bytes: u64,
}

impl Generation {
    fn came_at(&self, millis: u32) -> Time {
        self.began + Duration::from_millis(millis.into())
    }

    fn ends_at(&self, window: Duration) -> Time {
        if self.ids.is_empty() { Time::NEVER } else { self.last_added + window }
    }
}

impl RecentIds {
    pub fn new(context: Arc<Context>) -> Box<Self> {
        let (current, previous, unsaved, charge) = Default::default();
        Box::new(Self { context, current, previous, queue: None, unsaved, charge })
    }

    /// Comes before the ids of each run.
    pub fn begin_run(&mut self, window: Duration, now: Time) {
        let limit = if self.context.recent_ids.is_spent() { SMALL_GENERATION } else { GENERATION };
        let count = self.current.ids.len();
        if count >= limit || count > 0 && self.current.began + window <= now {
            self.begin_generation();
        }
        if self.current.ids.is_empty() {
            self.current.began = now;
        }
    }

    fn begin_generation(&mut self) {
        let forgotten = std::mem::replace(&mut self.previous, std::mem::take(&mut self.current));
        if let Some(queue) = self.queue.filter(|_| !forgotten.seqs.is_empty()) {
            let (mut journal, mut bytes) = (self.context.store.journal(), forgotten.stored_bytes);
            let release = |seqs| journal.release_range(queue, seqs, std::mem::take(&mut bytes));
            forgotten.seqs.ranges().for_each(release);
        }
        if forgotten.ids.len() >= GENERATION {
            // The next is likely to fill up too, and growing a table takes longer than clearing it.
            self.current.ids = forgotten.ids;
            self.current.ids.clear();
        }
        self.count();
    }

    /// Notes these ids. Returns for each whether it is new, and so did not come within `window`.
    /// Those of QoS 0 messages are kept apart, since such a message may be lost.
    pub fn admit<'a>(
        &mut self,
        (ids, qos): (impl Iterator<Item = &'a [u8]>, QoS),
        window: Duration,
        now: Time,
    ) -> Vec<bool> {
        let digest = |id| {
            let [digest @ .., _, _, _, _] =
                xxh3_128_with_seed(id, (qos == QoS::AtMostOnce).into()).to_le_bytes();
            digest
        };
        let digests = Vec::from_iter(ids.map(digest));
        let are_new = self.add(&digests, window, now);
        let new = digests.iter().zip(&are_new).filter(|(_, is_new)| **is_new);
        new.for_each(|(digest, _)| self.unsaved.extend_from_slice(digest));
        are_new
    }

    /// The tables are far larger than the caches. In short loops their misses overlap.
    fn add(&mut self, digests: &[Digest], window: Duration, now: Time) -> Vec<bool> {
        let count = self.current.ids.len();
        self.current.ids.reserve(digests.len());
        let is_new = |digest| {
            let is_recent = |&millis| now < self.previous.came_at(millis) + window;
            // The current generation is younger than the window, so all of its ids count.
            !self.current.ids.contains_key(digest)
                && !self.previous.ids.get(digest).is_some_and(is_recent)
        };
        let mut are_new = Vec::from_iter(digests.iter().map(is_new));
        let millis = (now - self.current.began).as_micros().div_ceil(1000) as u32;
        for (&digest, is_new) in digests.iter().zip(&mut are_new) {
            *is_new = *is_new && self.current.ids.insert(digest, millis).is_none();
        }
        if self.current.ids.len() > count {
            self.current.last_added = now;
        }
        are_new
    }

    /// Stores the run's new ids if there is a `backlog` that stores their jobs.
    pub fn end_run(&mut self, backlog: Option<&Queue>, now: Time) {
        self.count();
        if let Some(backlog) = backlog.filter(|_| !self.unsaved.is_empty()) {
            let queue = *self.queue.get_or_insert_with(|| {
                let queue = self.context.store.journal().create_queue();
                backlog.name_side_queue((SideQueue::Ids, queue), 0);
                queue
            });
            let (mut placement, time) =
                ([Placement { queue, note: &[], seq: 0 }], now.0.to_be_bytes());
            self.context.store.journal().append(&mut placement, &[&time, &self.unsaved]);
            self.note_stored(placement[0].seq, time.len() + self.unsaved.len());
        }
        self.unsaved.clear();
    }

    fn note_stored(&mut self, seq: u64, bytes: usize) {
        self.current.seqs.insert(seq);
        self.current.stored_bytes += bytes as u64;
    }

    fn count(&mut self) {
        let count = self.current.ids.len() + self.previous.ids.len();
        self.context.recent_ids.set(&mut self.charge, count);
    }

    /// When to call [`RecentIds::expire`].
    #[inline]
    pub fn next_expiry(&self, window: Duration) -> Time {
        self.previous.ends_at(window).min(self.current.ends_at(window))
    }

    pub fn expire(&mut self, window: Duration, now: Time) {
        while self.next_expiry(window) <= now {
            self.begin_generation();
            self.current = Generation::default();
        }
    }

    /// Takes the queue that the backlog `owner` names out of `recovered`, if it names one.
    pub fn recover(
        context: &Arc<Context>,
        (owner, window): (QueueId, Duration),
        recovered: &mut Recovered,
    ) -> io::Result<Option<Box<Self>>> {
        let Some((queue, _)) = SideQueue::Ids.find(owner, recovered).pop() else { return Ok(None) };
        let live = recovered.queues.remove(&queue).map(|stored| stored.live).unwrap_or_default();
        let (mut ids, mut runs) = (Self::new(context.clone()), Vec::new());
        ids.queue = Some(queue);
        context.store.read_all(queue, &live, |seq, _, body| runs.push((seq, body.to_vec())))?;
        for (seq, body) in runs {
            let Some((time, digests)) = body.split_first_chunk() else { continue };
            let time = Time(u64::from_be_bytes(*time));
            ids.begin_run(window, time);
            ids.add(digests.as_chunks().0, window, time);
            ids.note_stored(seq, body.len());
            ids.count();
        }
        Ok(Some(ids))
    }

    pub fn destroy(&mut self) {
        self.queue.take().inspect(|&queue| self.context.store.journal().delete_queue(queue));
    }
}

impl Drop for RecentIds {
    fn drop(&mut self) {
        self.context.recent_ids.set(&mut self.charge, 0);
    }
}
