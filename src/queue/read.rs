//! Reading a queue's entries back from disk.
//!
//! A read is planned under the lock of the queue's owner, done on the reading thread without it,
//! and absorbed under it again. The queue may have changed in between, so it checks what it is given.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Entry, Place, Queue, paging};
use crate::clock::Time;
use crate::context::Context;
use crate::message::Message;
use crate::protocol::Violation;
use crate::read_queue::{MessageCache, Priority};
use crate::shared_bodies::{SHARED_QUEUE, SharedBody};
use crate::store::{Found, QueueId, RangeSet, Store, Visitor};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Ranges of seqs that are closer than this are read in one pass. It is about a block of the index.
const MAX_GAP: u64 = 512;

/// For the reading thread. It blocks. `None` if the entry is damaged.
pub fn read_one(context: &Context, place: Place) -> io::Result<Option<Entry>> {
    Ok(read_resolved(context, place)?.map(|(entry, _)| entry))
}

/// Like [`read_one`], for recovery. The entry holds the shared body that it refers to, if any.
pub(super) fn recover_one(context: &Context, place: Place) -> io::Result<Option<Entry>> {
    Ok(read_resolved(context, place)?.map(|(mut entry, shared)| {
        shared.inspect(|&seq| entry.set_shared_body(context.shared_bodies.claim(seq)));
        entry
    }))
}

/// Also returns the seq of the shared body that it followed a reference to.
fn read_resolved(context: &Context, place: Place) -> io::Result<Option<(Entry, Option<u64>)>> {
    let cache = &mut *context.reads.cache();
    let mut read = |queue, seq: u64| {
        let mut collector = Collector::new(queue, Some(cache), Purpose::Fetch);
        collector.read(&context.store, (seq..seq.saturating_add(1)).into(), 1)?;
        io::Result::Ok((collector.entries.pop(), collector.reference))
    };
    Ok(match read(place.queue, place.seq)? {
        (entry, None) => entry.map(|entry| (entry, None)),
        (_, Some((seq, note))) => (read(SHARED_QUEUE, seq)?.0)
            .and_then(|shared| Entry::from_stored(place, &note, shared.message).ok())
            .map(|entry| (entry, Some(seq))),
    })
}

/// When to repeat a read that failed. Logs the error, unless the read only came before its commit.
pub fn retry_at(store: &Store, error: &io::Error, now: Time) -> Time {
    if error.kind() == io::ErrorKind::WouldBlock {
        return now + store.read_retry_delay();
    }
    tracing::error!(%error, "cannot read stored messages; trying again");
    now + RETRY_AFTER
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Fetch,
    /// It reads less if memory has become short since it was planned.
    ReadAhead,
    /// Stubs will do.
    FindExpired,
}

/// Makes entries of what the store finds, with the cache's messages where it has them.
struct Collector<'a> {
    queue: QueueId,
    cache: Option<&'a mut MessageCache>,
    takes_stubs: bool,
    entries: Vec<Entry>,
    /// The last entry that refers to a shared body: that body's seq, and the entry's note. One is
    /// in a tail only if a crash came before it was sent. It is then left out, and its scan repeats it.
    reference: Option<(u64, Vec<u8>)>,
}

impl<'a> Collector<'a> {
    fn new(queue: QueueId, cache: Option<&'a mut MessageCache>, purpose: Purpose) -> Self {
        let takes_stubs = purpose == Purpose::FindExpired;
        Self { queue, cache, takes_stubs, entries: Vec::new(), reference: None }
    }

    /// Adds to `entries`, unless it fails. Returns the seq to go on from.
    fn read(&mut self, store: &Store, seqs: RangeSet, max_bytes: usize) -> io::Result<u64> {
        let before = self.entries.len();
        let next = store.visit(self.queue, seqs, max_bytes, self);
        self.entries[before..].sort_unstable_by_key(|entry| entry.place.seq);
        next.inspect_err(|_| self.entries.truncate(before))
    }

    #[inline]
    fn add(&mut self, Found { seq, note, .. }: Found<'_>, message: Result<Message, Violation>) {
        let queue = self.queue;
        match message.and_then(|message| Entry::from_stored(Place { queue, seq }, note, message)) {
            Ok(entry) => self.entries.push(entry),
            Err(error) => {
                tracing::error!(queue = queue.0, seq, %error, "unreadable stored message")
            }
        }
    }
}

impl Visitor for Collector<'_> {
    #[inline]
    fn needs_body(&mut self, found: Found<'_>) -> bool {
        let cached = self.cache.as_mut().and_then(|cache| cache.get(found.body));
        let cached = cached.filter(|message| self.takes_stubs || !message.is_stub()).cloned();
        cached.map(|message| self.add(found, Ok(message))).is_none()
    }

    #[inline]
    fn visit(&mut self, found: Found<'_>, body: &[u8]) {
        if let Some(seq) = SharedBody::referred_to(body) {
            self.reference = Some((seq, found.note.into()));
            return;
        }
        let is_wanted = self.cache.as_mut().is_some_and(|it| it.wants(found.body, body.len()));
        let message = match self.cache.as_mut().filter(|_| is_wanted) {
            None => Message::from_stored(body),
            Some(cache) => Message::pooled_from_stored(body)
                .map(|message| if self.takes_stubs { message.stub() } else { message })
                .inspect(|message| cache.insert(found.body, message.clone())),
        };
        self.add(found, message);
    }
}

#[derive(Clone)]
pub struct Read {
    store: Arc<Store>,
    /// Weak, since the context holds the reads that wait.
    context: Weak<Context>,
    queue: QueueId,
    seqs: RangeSet,
    max_bytes: usize,
    purpose: Purpose,
}

/// What a [`Read`] found.
pub struct Page {
    store: Arc<Store>,
    queue: QueueId,
    purpose: Purpose,
    /// The seqs that it got to. One without an entry is damaged, and the store has said so.
    covered: RangeSet,
    entries: Vec<Entry>,
    error: Option<io::Error>,
}

impl Read {
    pub(super) fn new(
        context: &Arc<Context>,
        (queue, seqs): (QueueId, RangeSet),
        max_bytes: usize,
        purpose: Purpose,
    ) -> Self {
        let (store, context) = (context.store.clone(), Arc::downgrade(context));
        Self { store, context, queue, seqs, max_bytes, purpose }
    }

    /// Has the reading thread do it and then call `absorb`, unless `owner` is gone by then.
    pub fn start<T: Send + Sync + 'static>(
        mut self,
        owner: Weak<T>,
        absorb: impl FnOnce(&T, Page, Time) + Send + 'static,
    ) {
        let Some(context) = self.context.upgrade() else { return };
        let is_sweep = self.purpose == Purpose::FindExpired;
        let priority = if is_sweep { Priority::Expiry } else { Priority::Delivery };
        context.reads.push(priority, move |now| {
            let Some((owner, context)) = owner.upgrade().zip(self.context.upgrade()) else {
                return;
            };
            if self.purpose == Purpose::ReadAhead {
                self.max_bytes = self.max_bytes.min(paging::largest_page(&context));
            }
            let page = self.run_with(Some(&mut context.reads.cache()));
            absorb(&owner, page, now());
        });
    }

    /// For an operator's request, which has a thread that may block.
    pub fn run(self) -> Page {
        self.run_with(None)
    }

    /// It stops once it has about `max_bytes`.
    fn run_with(self, cache: Option<&mut MessageCache>) -> Page {
        let Self { store, queue, seqs, max_bytes, purpose, .. } = self;
        let mut collector = Collector::new(queue, cache, purpose);
        let (mut covered, mut error, mut bytes) = (RangeSet::new(), None, 0);
        let mut ranges = seqs.ranges().peekable();
        while let Some(first) = ranges.next() {
            let (mut end, mut nearby) = (first.end, RangeSet::from(first));
            while let Some(range) = ranges.next_if(|range| range.start - end < MAX_GAP) {
                end = range.end;
                nearby.insert_range(range);
            }
            let before = collector.entries.len();
            match collector.read(&store, nearby.clone(), max_bytes - bytes) {
                Ok(next) => (nearby.ranges().take_while(|range| range.start < next))
                    .for_each(|range| covered.insert_range(range.start..range.end.min(next))),
                Err(failure) => error = Some(failure),
            }
            bytes += collector.entries[before..].iter().map(Entry::size).sum::<usize>();
            if bytes >= max_bytes || !covered.contains(end - 1) {
                break;
            }
        }
        Page { store, queue, purpose, covered, entries: collector.entries, error }
    }
}

impl Page {
    pub(super) fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub(super) fn count(&self) -> usize {
        self.entries.len()
    }

    /// The seq after the last one that it got to.
    pub(super) fn end_seq(&self) -> u64 {
        self.covered.ranges().next_back().map_or(0, |range| range.end)
    }

    pub fn is_of(&self, queue: &Queue) -> bool {
        queue.admission().store_id() == Some(self.queue)
    }

    /// If the read failed, when to try again.
    pub fn retry_at(&self, now: Time) -> Time {
        self.error.as_ref().map_or(Time::ZERO, |error| retry_at(&self.store, error, now))
    }

    /// Each seq that it got to, with its entry unless that is damaged.
    pub fn into_seqs(self) -> impl Iterator<Item = (u64, Option<Entry>)> {
        let (ranges, entries) = (Vec::from_iter(self.covered.ranges()), self.entries);
        let mut entries = entries.into_iter().peekable();
        let with_entry = move |seq| (seq, entries.next_if(|entry| entry.place.seq == seq));
        ranges.into_iter().flatten().map(with_entry)
    }
}

/// Some entries of a queue, for an operator to look at.
#[derive(Clone)]
pub struct Snapshot {
    in_memory: Vec<Entry>,
    on_disk: Option<Read>,
}

impl Snapshot {
    pub fn new(in_memory: Vec<Entry>, on_disk: Option<Read>) -> Self {
        Self { in_memory, on_disk }
    }

    pub fn count(&self) -> usize {
        self.in_memory.len() + self.on_disk.as_ref().map_or(0, |read| read.seqs.len() as usize)
    }

    /// Takes some from the front, if any are left. Blocks while it reads the disk. Fails with
    /// `WouldBlock` if they are not committed yet, and can then be called again.
    pub fn next_page(&mut self) -> io::Result<Option<Vec<Entry>>> {
        const PAGE_BYTES: usize = 1 << 20;
        if !self.in_memory.is_empty() {
            return Ok(Some(std::mem::take(&mut self.in_memory)));
        }
        let Some(Read { store, queue, seqs, .. }) = &mut self.on_disk else { return Ok(None) };
        let Some(first) = seqs.first_range() else { return Ok(None) };
        let mut collector = Collector::new(*queue, None, Purpose::Fetch);
        seqs.remove_range(first.start..collector.read(store, first.into(), PAGE_BYTES)?);
        Ok(Some(collector.entries))
    }

    /// All at once. See [`Snapshot::next_page`].
    pub fn read(mut self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        while let Some(mut page) = self.next_page()? {
            entries.append(&mut page);
        }
        Ok(entries)
    }
}
