//! Moving entries between a queue's head and its tail.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::marks::{self, Progress, Started};
use super::{ENTRY_OVERHEAD, Entry, Place, Queue, Tail, release};
use crate::clock::Time;
use crate::metrics::Counter;
use crate::store::{QueueId, RangeSet, Recovered, Store};

const RETRY_AFTER: Duration = Duration::from_secs(1);
const SWEEP_PAGE_BYTES: usize = 128 << 10;

/// Does the one disk read that a queue most needs, if any, without holding its owner's lock.
pub fn page_in<T>(owner: &Mutex<T>, queue: impl Fn(&mut T) -> &mut Queue, now: Time) {
    let Some(read) = queue(&mut owner.lock()).plan_read(now) else { return };
    let page = read_page(&read.store, read.queue, read.seqs.clone(), read.max_bytes);
    queue(&mut owner.lock()).absorb(&read, page, now);
}

struct Read {
    store: Arc<Store>,
    queue: QueueId,
    seqs: Range<u64>,
    max_bytes: usize,
    /// Only to find expired entries.
    is_sweep: bool,
}

/// Some entries, and the seq to go on from.
type Page = (Vec<Entry>, u64);

fn read_page(store: &Store, queue: QueueId, seqs: Range<u64>, bytes: usize) -> io::Result<Page> {
    let mut entries = Vec::new();
    let next = store.read(queue, seqs, bytes, |seq, note, body| {
        match Entry::from_stored(Place { queue, seq }, note, body) {
            Ok(entry) => entries.push(entry),
            Err(error) => {
                tracing::error!(queue = queue.0, seq, %error, "unreadable stored message")
            }
        }
    })?;
    Ok((entries, next))
}

/// Blocks while it reads the disk. `None` if the entry is damaged.
pub fn read_one(store: &Store, Place { queue, seq }: Place) -> io::Result<Option<Entry>> {
    Ok(read_page(store, queue, seq..seq + 1, 1)?.0.pop())
}

impl Queue {
    pub(super) fn head_memory(&self) -> usize {
        if self.head_bytes == 0 { 0 } else { self.head_bytes + self.head.len() * ENTRY_OVERHEAD }
    }

    /// Heads shrink as more queues compete for the memory.
    fn head_limit(&self) -> usize {
        let budget = &self.context.backlog_memory;
        match budget.used() / budget.limit() {
            _ if !self.has_consumer && self.admission.is_durable() => 0,
            0 => budget.limit() / 6,
            _ if !self.has_consumer => 0,
            1 => 256 << 10,
            _ => 4 << 10,
        }
    }

    #[inline]
    pub(super) fn add_to_tail(&mut self, entry: &Entry) {
        self.tail.get_or_insert_default().add(entry);
    }

    #[inline]
    pub fn has_spilled(&self) -> bool {
        self.tail.is_some()
    }

    /// Whether `settle` may begin a tail. Entries are read back in the order in which they were
    /// stored, so an owner that may give older ones back has to store those first.
    #[inline]
    pub fn is_about_to_spill(&self) -> bool {
        self.head_has_grown
            && self.head_bytes > 0
            && self.tail.is_none()
            && self.head_memory() > self.head_limit()
    }

    /// Moves the newest entries of a head that is too large to the tail.
    pub(super) fn spill(&mut self) {
        // Without this, QoS 0 entries, which cannot move, would be looked over again and again.
        let may_move = std::mem::take(&mut self.head_has_grown) || self.qos0_memory == 0;
        let mut excess = self.head_memory().saturating_sub(self.head_limit());
        if excess == 0 || !may_move {
            return;
        }
        let mut stays = self.head.len();
        // The store does not give attempts back on a read, so jobs that have any stay.
        for entry in self.head.iter().skip(self.has_consumer.into()).rev() {
            if excess == 0 || entry.options.attempt > 0 {
                break;
            }
            let freed = if entry.is_qos0() { 0 } else { entry.size() + ENTRY_OVERHEAD };
            (stays, excess) = (stays - 1, excess.saturating_sub(freed));
        }
        if stays < self.head.len() && self.tail.is_none() {
            // The whole head is stored first, so that seqs rise in the order of the queue.
            self.store_head();
        }
        for mut entry in self.head.split_off(stays) {
            if entry.is_qos0() {
                self.head.push_back(entry);
            } else {
                self.store(&mut entry);
                self.count_out(&entry);
                self.add_to_tail(&entry);
            }
        }
    }

    /// How much to bring into the head now.
    fn wanted_bytes(&self) -> Option<usize> {
        if self.head_bytes == 0 && self.must_drop_oldest() {
            return Some((self.bytes() - self.limit.max_bytes).min(1 << 20) as usize);
        }
        let limit = self.head_limit();
        (self.has_consumer && self.head_memory() <= limit / 2).then_some(limit / 8)
    }

    pub(super) fn next_read(&self, now: Time) -> Time {
        let Some(tail) = &self.tail else { return Time::NEVER };
        tail.retry_at.max(if self.wanted_bytes().is_some() { now } else { tail.sweep_due(now) })
    }

    fn plan_read(&mut self, now: Time) -> Option<Read> {
        if self.next_read(now) > now {
            return None;
        }
        let (wanted, tail) = (self.wanted_bytes(), self.tail.as_mut()?);
        let from = if wanted.is_some() { 0 } else { tail.sweep_from() };
        Some(Read {
            store: self.context.store.clone(),
            queue: self.admission.store_id()?,
            seqs: tail.seqs.range_from(from).unwrap_or(from..from),
            max_bytes: wanted.unwrap_or(SWEEP_PAGE_BYTES),
            is_sweep: wanted.is_none(),
        })
    }

    fn absorb(&mut self, read: &Read, page: io::Result<Page>, now: Time) {
        let Some(mut tail) = self.tail.take() else { return };
        match page {
            Err(error) => {
                tracing::error!(%error, "cannot read a backlog from disk; trying again");
                tail.retry_at = now + RETRY_AFTER;
            }
            Ok((mut entries, next)) if read.is_sweep => {
                tail.sweep(&mut entries, next, now);
                self.move_fences_in_tail(entries.iter().map(|entry| entry.place.seq), &tail.seqs);
                self.context.metrics.add(Counter::Expired, entries.len());
                release(&read.store, &entries);
            }
            // If older entries were spilled during the read, they have to come first.
            Ok(_) if tail.seqs.first_range().is_none_or(|seqs| seqs.start != read.seqs.start) => {}
            Ok((entries, next)) => {
                self.head.reserve(entries.len());
                for entry in entries {
                    self.give_up_before(entry.place.seq, &mut tail, read);
                    if tail.remove(&entry) {
                        self.count_in(&entry);
                        self.head.push_back(entry);
                    }
                }
                self.give_up_before(next, &mut tail, read);
            }
        }
        self.tail = Some(tail).filter(|tail| !tail.seqs.is_empty());
        self.unsettled = true;
    }

    /// What the store passed over is damaged, and it has said so.
    fn give_up_before(&mut self, seq: u64, tail: &mut Tail, read: &Read) {
        while let Some(lost) = tail.seqs.first_range().filter(|seqs| seqs.start < seq) {
            let lost = lost.start..lost.end.min(seq);
            tail.seqs.remove_range(lost.clone());
            self.move_fences_in_tail(lost.clone(), &tail.seqs);
            read.store.journal().release_range(read.queue, lost, 0);
        }
    }

    /// Makes this empty queue the durable one that was stored. Returns the entries that were in
    /// delivery or had come back, oldest first, for the owner to place. Each goes through `prepare` as it is read.
    pub fn recover(
        &mut self,
        id: QueueId,
        recovered: &mut Recovered,
        prepare: fn(Entry) -> Entry,
    ) -> io::Result<Started> {
        // Only damage can have lost the queue. Its owner then gets a new one.
        let Some(mut stored) = recovered.queues.remove(&id) else {
            self.make_durable();
            return Ok(Vec::new());
        };
        self.admission.set_store_id(id);
        self.admission.set_durable(true);
        stored.marks.sort_unstable();
        let mut started = Vec::new();
        for (key, value) in stored.marks {
            self.marked_expiring |= key == marks::EXPIRING;
            if key == marks::CLOSED {
                self.admission.close();
            } else if marks::is_seq(key)
                && stored.live.remove(key)
                && let Some(mut entry) =
                    read_one(&self.context.store, Place { queue: id, seq: key })?
            {
                let progress = Progress::from_mark(value);
                entry.options.attempt = progress.attempt;
                stored.body_bytes = stored.body_bytes.saturating_sub(entry.size() as u64);
                started.push((prepare(entry), progress));
            }
        }
        let tail = Tail::recovered(stored.live, stored.body_bytes, self.marked_expiring);
        self.tail = Some(Box::new(tail)).filter(|tail| !tail.seqs.is_empty());
        self.unsettled = true;
        Ok(started)
    }

    /// Up to `count` entries after the first `skip`, to be read without the owner's lock.
    pub fn snapshot(&self, skip: u64, count: usize) -> Snapshot {
        let in_head = self.head.iter().skip(skip.try_into().unwrap_or(usize::MAX));
        let entries: Vec<_> = in_head.take(count).cloned().collect();
        let mut skip = skip.saturating_sub(self.head.len() as u64);
        let mut on_disk = RangeSet::default();
        for seqs in self.tail.iter().flat_map(|tail| tail.seqs.ranges()) {
            let wanted = (count - entries.len()) as u64 - on_disk.len();
            let start = seqs.start.saturating_add(skip).min(seqs.end);
            skip -= start - seqs.start;
            on_disk.insert_range(start..start.saturating_add(wanted).min(seqs.end));
        }
        let (store, queue) = (self.context.store.clone(), self.admission.store_id());
        Snapshot { entries, store, queue, on_disk }
    }
}

pub struct Snapshot {
    entries: Vec<Entry>,
    store: Arc<Store>,
    queue: Option<QueueId>,
    on_disk: RangeSet,
}

impl Snapshot {
    /// Blocks while it reads the disk.
    pub fn read(mut self) -> io::Result<Vec<Entry>> {
        let Some(queue) = self.queue else { return Ok(self.entries) };
        for seqs in self.on_disk.ranges() {
            self.entries.extend(read_page(&self.store, queue, seqs, usize::MAX)?.0);
        }
        Ok(self.entries)
    }
}
