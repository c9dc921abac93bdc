//! Entries that someone waits for, until they are synced or completed, whichever comes first.
//!
//! An entry that is likely to be completed in a moment is *deferred*: it has its seq, but stays out
//! of the frame. If it is completed in time, the log never hears of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;
use std::time::Instant;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::change::{Change, SeqSpan};
use super::entry::{Key, LogEntry};
use super::frame::Frame;
use super::{Placement, QueueId, Store, Ticket};

/// Bodies that the journal keeps, in case it has to write them after all.
pub trait Bodies: Send {
    fn count(&self) -> usize;
    /// The size of these bodies together.
    fn bytes(&self, indexes: Range<usize>) -> usize;
    /// Shows `write` each body in turn, as parts to concatenate.
    fn for_each(&self, write: &mut dyn FnMut(&[&[u8]]));
}

impl Bodies for Vec<u8> {
    fn count(&self) -> usize {
        1
    }

    fn bytes(&self, indexes: Range<usize>) -> usize {
        indexes.len() * self.len()
    }

    fn for_each(&self, write: &mut dyn FnMut(&[&[u8]])) {
        write(&[self]);
    }
}

/// When a deferred batch is written, unless something else needs it sooner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deferral {
    /// Once one is overdue, all that are ripe go with it, so that they share a commit.
    UnlessCompleted { ripe_at: Instant, overdue_at: Instant },
    /// As soon as no earlier batch is deferred.
    Receipt,
}

impl Deferral {
    pub fn is_ripe(self, now: Instant) -> bool {
        !matches!(self, Self::UnlessCompleted { ripe_at, .. } if now < ripe_at)
    }
}

/// What has to happen before some publishes are acknowledged. The default is nothing.
///
/// It is over once its ticket is synced, and each entry that it awaits is either synced or completed
/// by its consumer. It belongs to one publisher, whose task polls it.
#[derive(Default)]
pub struct Wait {
    ticket: Ticket,
    outstanding: Option<Arc<Outstanding>>,
}

/// How many batches of one [`Wait`] are neither synced nor completed.
#[derive(Default)]
struct Outstanding {
    batches: AtomicUsize,
    waker: Mutex<Option<Waker>>,
}

impl Wait {
    /// Nothing but a sync up to `ticket` will do.
    pub fn add_sync(&mut self, ticket: Ticket) {
        self.ticket = self.ticket.max(ticket);
    }

    /// Whether `later` is sure to be over once this is.
    pub fn covers(&self, later: &Self) -> bool {
        later.outstanding.is_none() && later.ticket <= self.ticket
    }

    pub fn is_over(&self, store: &Store) -> bool {
        let is_done = |outstanding: &Arc<Outstanding>| outstanding.batches.load(Acquire) == 0;
        store.is_synced(self.ticket) && self.outstanding.as_ref().is_none_or(is_done)
    }

    /// Like [`Wait::is_over`], but if the answer is no, `waker` is woken when it may have changed.
    pub fn poll(&self, store: &Store, waker: &Waker) -> bool {
        if let Some(outstanding) = self.outstanding.as_ref().filter(|_| !self.is_over(store)) {
            outstanding.waker.lock().get_or_insert_with(|| waker.clone()).clone_from(waker);
        }
        store.poll_synced(self.ticket, waker) && self.is_over(store)
    }
}

/// Entries that were appended together: the same bodies, in one or more queues.
pub struct AwaitedBatch {
    outstanding: Arc<Outstanding>,
    /// Each queue's seqs, by the last of them.
    keys: SmallVec<[Key; 2]>,
    count: u64,
    unfinished: u64,
    stage: Stage,
}

enum Stage {
    Deferred(Deferred),
    /// It is in the frame with this ticket.
    Written(Ticket),
}

struct Deferred {
    until: Deferral,
    bodies: Box<dyn Bodies>,
    bytes: usize,
    /// One for each queue.
    notes: SmallVec<[SmallVec<[u8; 16]>; 1]>,
    /// The releases and marks of its entries so far. They follow the entries into the frame.
    changes: Changes,
}

pub type Batches = SmallVec<[Box<AwaitedBatch>; 4]>;
pub type Changes = SmallVec<[Change; 2]>;

impl Deferred {
    fn bytes_of(&self, seqs: &Range<u64>, first_seq: u64) -> u64 {
        self.bodies.bytes((seqs.start - first_seq) as usize..(seqs.end - first_seq) as usize) as u64
    }
}

impl AwaitedBatch {
    fn new(count: u64, stage: Stage, wait: &mut Wait) -> Box<Self> {
        let outstanding = Arc::clone(wait.outstanding.get_or_insert_default());
        outstanding.batches.fetch_add(1, Relaxed);
        Box::new(Self { outstanding, keys: SmallVec::new(), count, unfinished: 0, stage })
    }

    /// `copies` have the seqs of the first of `count` bodies, which are in the frame of `ticket`.
    pub fn written(
        copies: &[Placement<'_>],
        count: u64,
        ticket: Ticket,
        wait: &mut Wait,
    ) -> Box<Self> {
        let mut batch = Self::new(count, Stage::Written(ticket), wait);
        batch.place(copies);
        batch
    }

    /// It has yet to be [placed](Self::place).
    pub fn deferred(
        copies: &[Placement<'_>],
        bodies: Box<dyn Bodies>,
        until: Deferral,
        wait: &mut Wait,
    ) -> Box<Self> {
        let (count, bytes) = (bodies.count() as u64, bodies.bytes(0..bodies.count()));
        let notes = copies.iter().map(|copy| SmallVec::from_slice(copy.note)).collect();
        let deferred = Deferred { until, bodies, bytes, notes, changes: SmallVec::new() };
        Self::new(count, Stage::Deferred(deferred), wait)
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// `copies` have the seqs of its first body.
    pub fn place(&mut self, copies: &[Placement<'_>]) {
        for copy in copies {
            self.keys.push(Key { queue: copy.queue, seq: copy.seq + self.count - 1 });
        }
        self.unfinished = self.count * copies.len() as u64;
    }

    /// Called without the journal's lock, since it wakes a task and frees messages.
    pub fn confirm(self: Box<Self>) {
        let Outstanding { batches, waker } = &*self.outstanding;
        if batches.fetch_sub(1, Release) == 1 {
            let waker = waker.lock().take();
            waker.into_iter().for_each(Waker::wake);
        }
    }

    fn deferred_bytes(&self) -> usize {
        if let Stage::Deferred(deferred) = &self.stage { deferred.bytes } else { 0 }
    }

    fn deferral(&self) -> Option<Deferral> {
        if let Stage::Deferred(deferred) = &self.stage { Some(deferred.until) } else { None }
    }

    fn write(&mut self, frame: &mut Frame, ticket: Ticket) {
        let Stage::Deferred(deferred) = &mut self.stage else { return };
        let mut behind = self.count;
        deferred.bodies.for_each(&mut |parts| {
            behind -= 1;
            let body = frame.push_body(parts);
            for (last, note) in self.keys.iter().zip(&deferred.notes) {
                let key = Key { seq: last.seq - behind, ..*last };
                frame.directory.entries.push(LogEntry { key, body, note });
            }
        });
        for mut change in std::mem::take(&mut deferred.changes) {
            if let Change::Released(span) = &mut change
                && let Some(last) = self.keys.iter().find(|last| last.queue == span.queue)
            {
                span.body_bytes = deferred.bytes_of(&span.seqs, last.seq + 1 - self.count);
            }
            change.encode(&mut frame.directory.changes);
        }
        self.stage = Stage::Written(ticket);
    }
}

/// The batches that are neither synced nor completed. It lives under the journal's lock.
///
/// Batches are written oldest first, and the journal has them written before it appends anything
/// else to their queues. So each queue's seqs still rise in the order of the log.
#[derive(Default)]
pub struct Awaited {
    /// By number, which is their order of arrival.
    batches: BTreeMap<u64, Box<AwaitedBatch>>,
    /// The number of the batch that ends with each key.
    numbers: BTreeMap<Key, u64>,
    next_number: u64,
    /// No batch with a lower number is deferred.
    written_below: u64,
    deferred_bytes: usize,
    deferred_receipts: usize,
}

impl Awaited {
    #[inline]
    pub fn has_receipts(&self) -> bool {
        self.deferred_receipts > 0
    }

    /// When the oldest deferred batch is overdue. That is never a receipt.
    #[inline]
    pub fn next_overdue(&mut self) -> Option<Instant> {
        let mut unwritten = self.batches.range(self.written_below..);
        let oldest = unwritten.find_map(|(&number, batch)| Some((number, batch.deferral()?)));
        self.written_below = oldest.map_or(self.next_number, |(number, _)| number);
        match oldest? {
            (_, Deferral::UnlessCompleted { overdue_at, .. }) => Some(overdue_at),
            (_, Deferral::Receipt) => None,
        }
    }

    pub fn deferred_bytes(&self) -> usize {
        self.deferred_bytes
    }

    pub fn add(&mut self, batch: Box<AwaitedBatch>) {
        self.numbers.extend(batch.keys.iter().map(|&key| (key, self.next_number)));
        self.deferred_bytes += batch.deferred_bytes();
        self.deferred_receipts += usize::from(batch.deferral() == Some(Deferral::Receipt));
        self.batches.insert(self.next_number, batch);
        self.next_number += 1;
    }

    /// The queue's first batch that reaches as far as `seq`: its number, and its seqs there.
    fn find(&mut self, queue: QueueId, seq: u64) -> Option<(u64, Range<u64>, &mut AwaitedBatch)> {
        let (last, &number) = self.numbers.range(Key { queue, seq }..).next()?;
        let batch = self.batches.get_mut(&number).filter(|_| last.queue == queue)?;
        Some((number, last.seq + 1 - batch.count..last.seq + 1, batch))
    }

    /// A queue's deferred entries are always its newest.
    #[inline]
    pub fn has_deferred(&self, queue: QueueId) -> bool {
        let newest = || self.numbers.range(..=Key { queue, seq: u64::MAX }).next_back();
        self.deferred_bytes > 0
            && newest().is_some_and(|(last, number)| {
                last.queue == queue && self.batches[number].deferred_bytes() > 0
            })
    }

    /// If this entry is deferred: the seqs of its batch, and where changes to them wait.
    pub fn deferred_changes(
        &mut self,
        queue: QueueId,
        seq: u64,
    ) -> Option<(Range<u64>, &mut Changes)> {
        match self.find(queue, seq)? {
            (_, seqs, AwaitedBatch { stage: Stage::Deferred(deferred), .. })
                if seqs.contains(&seq) =>
            {
                Some((seqs, &mut deferred.changes))
            }
            _ => None,
        }
    }

    /// Notes that these entries are completed, and moves the batches that this finishes to
    /// `finished`. Returns the part of `span` that the log has to be told of.
    pub fn complete(&mut self, mut span: SeqSpan, finished: &mut Batches) -> SeqSpan {
        let (queue, Range { mut start, end }) = (span.queue, span.seqs.clone());
        while start < end
            && let Some((number, seqs, batch)) = self.find(queue, start)
            && seqs.start < end
        {
            let (first_seq, seqs) = (seqs.start, seqs.start.max(start)..seqs.end.min(end));
            (start, batch.unfinished) = (seqs.end, batch.unfinished - (seqs.end - seqs.start));
            if let Stage::Deferred(deferred) = &mut batch.stage {
                span.seqs.end = span.seqs.end.min(seqs.start);
                if !span.seqs.is_empty() {
                    span.body_bytes -= deferred.bytes_of(&seqs, first_seq);
                }
                if batch.unfinished > 0 {
                    deferred.changes.push(Change::Released(SeqSpan { queue, seqs, body_bytes: 0 }));
                }
            }
            if batch.unfinished == 0 {
                finished.extend(self.remove(number));
            }
        }
        span
    }

    fn remove(&mut self, number: u64) -> Option<Box<AwaitedBatch>> {
        let batch = self.batches.remove(&number)?;
        batch.keys.iter().for_each(|key| _ = self.numbers.remove(key));
        self.deferred_bytes -= batch.deferred_bytes();
        Some(batch)
    }

    /// Puts the oldest deferred batches in `frame`, which will have `ticket`, as far as each
    /// `is_due`. Returns whether there were any.
    pub fn write_deferred(
        &mut self,
        is_due: impl Fn(Deferral) -> bool,
        frame: &mut Frame,
        ticket: Ticket,
    ) -> bool {
        let before = self.deferred_bytes;
        for (number, batch) in self.batches.range_mut(self.written_below..) {
            if batch.deferral().is_some_and(|deferral| !is_due(deferral)) {
                break;
            }
            self.deferred_bytes -= batch.deferred_bytes();
            self.deferred_receipts -= usize::from(batch.deferral() == Some(Deferral::Receipt));
            batch.write(frame, ticket);
            self.written_below = number + 1;
        }
        self.deferred_bytes < before
    }

    /// Takes out the batches that are on disk once `synced` is.
    pub fn take_synced(&mut self, synced: Ticket) -> Batches {
        let is_synced =
            |batch: &AwaitedBatch| matches!(batch.stage, Stage::Written(it) if it <= synced);
        let numbers = self.batches.iter().filter(|(_, batch)| is_synced(batch));
        let numbers = Vec::from_iter(numbers.map(|(&number, _)| number));
        numbers.into_iter().filter_map(|number| self.remove(number)).collect()
    }
}
