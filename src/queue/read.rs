//! Reading a queue's entries back from disk.
//!
//! A read is planned under the lock of the queue's owner, done without it, and absorbed under it
//! again. The queue may have changed in between, so it checks what it is given.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Entry, Place, Queue};
use crate::clock::Time;
use crate::lock::Mutex;
use crate::store::{QueueId, RangeSet, Store};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Does the one disk read that a queue most needs, if any, without holding its owner's lock.
pub fn page_in<T, const RANK: u8>(
    owner: &Mutex<T, RANK>,
    queue: impl Fn(&mut T) -> &mut Queue,
    now: Time,
) {
    let Some(read) = queue(&mut owner.lock()).plan_read(now) else { return };
    let page = read.run();
    queue(&mut owner.lock()).absorb(page, now);
}

/// Blocks while it reads the disk. `None` if the entry is damaged.
pub fn read_one(store: &Store, Place { queue, seq }: Place) -> io::Result<Option<Entry>> {
    let mut entries = Vec::new();
    read_into(&mut entries, store, queue, seq..seq + 1, 1)?;
    Ok(entries.pop())
}

/// When to repeat a read that failed. Logs the error, unless the read only came before its commit.
pub fn retry_at(store: &Store, error: &io::Error, now: Time) -> Time {
    if error.kind() == io::ErrorKind::WouldBlock {
        return now + store.read_retry_delay();
    }
    tracing::error!(%error, "cannot read stored messages; trying again");
    now + RETRY_AFTER
}

/// Returns the seq to go on from.
fn read_into(
    entries: &mut Vec<Entry>,
    store: &Store,
    queue: QueueId,
    seqs: Range<u64>,
    max_bytes: usize,
) -> io::Result<u64> {
    store.read(queue, seqs, max_bytes, |seq, note, body| {
        match Entry::from_stored(Place { queue, seq }, note, body) {
            Ok(entry) => entries.push(entry),
            Err(error) => {
                tracing::error!(queue = queue.0, seq, %error, "unreadable stored message")
            }
        }
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Deliver,
    FindExpired,
}

pub struct Read {
    store: Arc<Store>,
    queue: QueueId,
    seqs: RangeSet,
    max_bytes: usize,
    purpose: Purpose,
}

/// What a [`Read`] found.
pub struct Page {
    store: Arc<Store>,
    pub(super) queue: QueueId,
    pub(super) purpose: Purpose,
    /// The seqs that it got to. One without an entry is damaged, and the store has said so.
    pub(super) covered: RangeSet,
    pub(super) entries: Vec<Entry>,
    pub(super) error: Option<io::Error>,
}

impl Read {
    pub(super) fn new(
        store: &Arc<Store>,
        (queue, seqs): (QueueId, RangeSet),
        max_bytes: usize,
        purpose: Purpose,
    ) -> Self {
        Self { store: store.clone(), queue, seqs, max_bytes, purpose }
    }

    /// Blocks. It stops once it has about `max_bytes`.
    pub fn run(self) -> Page {
        let Self { store, queue, seqs, max_bytes, purpose } = self;
        let (mut entries, mut covered, mut error) = (Vec::new(), RangeSet::new(), None);
        let mut bytes = 0;
        for range in seqs.ranges() {
            let before = entries.len();
            match read_into(&mut entries, &store, queue, range.clone(), max_bytes - bytes) {
                Ok(next) => covered.insert_range(range.start..next),
                Err(failure) => {
                    entries.truncate(before);
                    error = Some(failure);
                }
            }
            bytes += entries[before..].iter().map(Entry::size).sum::<usize>();
            if bytes >= max_bytes || !covered.contains(range.end - 1) {
                break;
            }
        }
        Page { store, queue, purpose, covered, entries, error }
    }
}

impl Page {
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

    /// Blocks while it reads the disk. Fails with `WouldBlock` if some are not committed yet.
    pub fn read(mut self) -> io::Result<Vec<Entry>> {
        if let Some(Read { store, queue, seqs, .. }) = self.on_disk {
            for mut seqs in seqs.ranges() {
                while !seqs.is_empty() {
                    seqs.start =
                        read_into(&mut self.in_memory, &store, queue, seqs.clone(), usize::MAX)?;
                }
            }
        }
        Ok(self.in_memory)
    }
}
