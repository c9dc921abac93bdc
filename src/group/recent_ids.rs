//! The `divvy-id`s of the jobs that a group has taken lately.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::digests::{Digest, Digests, Hashed};
use crate::budget::Charge;
use crate::clock::Time;
use crate::context::Context;
use crate::queue::marks::SideQueue;
use crate::queue::{Place, Queue};
use crate::store::{QueueId, RangeSet, Recovered, Wait};

/// A generation ends early with this many ids.
const GENERATION: usize = 900_000;
/// Or with this many, while all groups together have too many.
const SMALL_GENERATION: usize = 1000;

/// Ids are forgotten a generation at a time, so that none costs a step of its own. The one before
/// the current is kept until its last id is older than the window, or until the current is full.
///
/// A durable group stores them in a queue of their own: with their jobs, or once those are done.
pub(super) struct RecentIds {
    context: Arc<Context>,
    /// When each came, in milliseconds after its generation began.
    ids: Digests,
    current: Generation,
    previous: Generation,
    queue: Option<QueueId>,
    charge: Charge,
}

#[derive(Default)]
struct Generation {
    began: Time,
    last_added: Option<Time>,
    /// The entries that hold them in the store, and their size.
    seqs: RangeSet,
    stored_bytes: u64,
}

impl Generation {
    fn came_at(&self, millis: u32) -> Time {
        self.began + Duration::from_millis(millis.into())
    }

    /// Rounded up, so that no id is forgotten early.
    fn millis_at(&self, time: Time) -> u32 {
        (time - self.began).as_micros().div_ceil(1000) as u32
    }

    fn ends_at(&self, window: Duration) -> Time {
        self.last_added.map_or(Time::NEVER, |time| time + window)
    }
}

impl RecentIds {
    pub fn new(context: Arc<Context>) -> Box<Self> {
        let (ids, current, previous, charge) = Default::default();
        Box::new(Self { context, ids, current, previous, queue: None, charge })
    }

    /// Comes before the ids of each run.
    fn begin_run(&mut self, window: Duration, now: Time) {
        let limit = if self.context.recent_ids.is_spent() { SMALL_GENERATION } else { GENERATION };
        let count = self.ids.current_len();
        if count >= limit || count > 0 && self.current.began + window <= now {
            self.begin_generation();
        }
        if self.ids.current_len() == 0 {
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
        self.ids.begin_generation();
        self.count();
    }

    /// Speeds up admitting this id a moment later.
    #[inline]
    pub fn prefetch(&self, id: &Hashed) {
        self.ids.prefetch(id);
    }

    /// Notes these ids, and shows `repeated` the index beside each that came within `window`.
    /// Returns the record of the others.
    pub fn admit(
        &mut self,
        digests: &[(Hashed, usize)],
        mut repeated: impl FnMut(usize),
        window: Duration,
        now: Time,
    ) -> Vec<u8> {
        self.begin_run(window, now);
        let Self { ids, current, previous, .. } = self;
        let mut record =
            Vec::with_capacity(size_of::<Time>() + size_of::<Digest>() * digests.len());
        record.extend(now.0.to_be_bytes());
        ids.reserve(digests.len());
        let is_recent = |millis| now < previous.came_at(millis) + window;
        let millis = current.millis_at(now);
        for (id, index) in digests {
            // The current generation is younger than the window, so all of its ids count.
            let is_old = ids.get_previous(id).is_some_and(is_recent);
            if !is_old && ids.insert(id, millis) {
                record.extend_from_slice(&id.0);
                current.last_added = Some(now);
            } else {
                repeated(*index);
            }
        }
        self.count();
        record
    }

    /// Stores what `admit` returned, once its jobs are in `backlog`, perhaps deferred from `first`
    /// on. An id must outlast its job, so `wait` lasts until it is synced even if the job is done.
    pub fn store(
        &mut self,
        record: Vec<u8>,
        (backlog, first): (&Queue, Option<Place>),
        wait: &mut Wait,
    ) {
        let queue = *self.queue.get_or_insert_with(|| {
            let queue = self.context.store.journal().create_queue();
            backlog.stored().name_side_queue((SideQueue::Ids, queue), 0);
            queue
        });
        let (bytes, first) = (record.len(), first.map(|place| (place.queue, place.seq)));
        let seq = self.context.store.journal().append_receipt((queue, record), first, wait);
        self.note_stored(seq, bytes);
    }

    fn note_stored(&mut self, seq: u64, bytes: usize) {
        self.current.seqs.insert(seq);
        self.current.stored_bytes += bytes as u64;
    }

    fn count(&mut self) {
        let count = self.ids.current_len() + self.ids.previous_len();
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
        let mut ids = Self::new(context.clone());
        ids.queue = Some(queue);
        context.store.read_all(queue, &live, |seq, _, record| ids.restore(seq, record, window))?;
        Ok(Some(ids))
    }

    /// Each id of a record was taken at its time, even if today's window would call it a repeat.
    fn restore(&mut self, seq: u64, record: &[u8], window: Duration) {
        let Some((time, digests)) = record.split_first_chunk() else { return };
        let time = Time(u64::from_be_bytes(*time));
        let hashed = digests.as_chunks().0.iter().copied().map(Hashed::new);
        let ids = Vec::from_iter(hashed.inspect(|id| self.prefetch(id)));
        self.begin_run(window, time);
        self.ids.reserve(ids.len());
        let millis = self.current.millis_at(time);
        ids.iter().for_each(|id| self.ids.push(id, millis));
        self.current.last_added = Some(time);
        self.note_stored(seq, record.len());
        self.count();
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
