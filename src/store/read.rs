//! Reads a queue's entries back from the log.

use std::io;
use std::ops::{ControlFlow, Range};

use ahash::AHashMap;
use parking_lot::Mutex;

use super::entry::{Entries, Entry, Key};
use super::{QueueId, RangeSet, Store};

/// How many entries are looked up before their bodies are fetched.
const BATCH_ENTRIES: usize = 4096;
const MAX_BOOKMARKS: usize = 100_000;

/// The seq at which each queue was last read and the segment that held it, so that reading on
/// does not search the earlier segments again.
#[derive(Default)]
pub struct Bookmarks(Mutex<AHashMap<QueueId, (u64, u64)>>);

impl Bookmarks {
    pub fn forget_all(&self) {
        *self.0.lock() = AHashMap::default();
    }

    fn earliest_segment(&self, queue: QueueId, from: u64) -> u64 {
        self.0.lock().get(&queue).filter(|(seq, _)| *seq <= from).map_or(0, |&(_, number)| number)
    }

    fn set(&self, queue: QueueId, seq: u64, segment_number: u64) {
        let mut bookmarks = self.0.lock();
        if bookmarks.len() > MAX_BOOKMARKS {
            bookmarks.clear();
        }
        bookmarks.insert(queue, (seq, segment_number));
    }
}

/// Picks the wanted entries out of a queue's, until it has enough.
struct Selection<'a> {
    wanted: &'a RangeSet,
    /// The wanted run at or after the entry seen last.
    run: Range<u64>,
    /// The seqs that have not been looked at.
    remaining: Range<u64>,
    budget_bytes: u64,
    batch: Entries,
}

impl Selection<'_> {
    fn offer(&mut self, entry: Entry<'_>) -> ControlFlow<()> {
        let seq = entry.key.seq;
        self.remaining.start = seq + 1;
        if seq >= self.run.end {
            self.run = self.wanted.range_from(seq).unwrap_or_default();
        }
        if self.run.contains(&seq) {
            self.batch.push(entry);
            self.budget_bytes = self.budget_bytes.saturating_sub(entry.body.length.max(1));
        }
        if self.is_done() || self.batch.len() == BATCH_ENTRIES {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn is_done(&self) -> bool {
        self.budget_bytes == 0 || self.remaining.is_empty()
    }
}

impl Store {
    /// Visits the seq, note and body of the entries in `seqs`, in order, and stops once about
    /// `max_bytes` of bodies were visited. Blocks.
    ///
    /// Returns the seq to go on from, which is `seqs.end` when done. A seq below it that was not
    /// visited is gone: released, or damaged and logged. A released entry may still be visited.
    pub fn read(
        &self,
        queue: QueueId,
        seqs: Range<u64>,
        max_bytes: usize,
        visit: impl FnMut(u64, &[u8], &[u8]),
    ) -> io::Result<u64> {
        let stopped_at = self.read_set(queue, &seqs.clone().into(), max_bytes as u64, visit)?;
        Ok(stopped_at.unwrap_or(seqs.end))
    }

    /// Like [`Store::read`] over a whole set, in one pass however fragmented it is.
    pub fn read_all(
        &self,
        queue: QueueId,
        seqs: &RangeSet,
        visit: impl FnMut(u64, &[u8], &[u8]),
    ) -> io::Result<()> {
        self.read_set(queue, seqs, u64::MAX, visit).map(drop)
    }

    fn read_set(
        &self,
        queue: QueueId,
        wanted: &RangeSet,
        max_bytes: u64,
        mut visit: impl FnMut(u64, &[u8], &[u8]),
    ) -> io::Result<Option<u64>> {
        let Some((run, last_run)) = wanted.first_range().zip(wanted.ranges().next_back()) else {
            return Ok(None);
        };
        if self.ledger.read().last_seq(queue) < last_run.end - 1 {
            self.commit()?;
        }
        // Entries that are committed from here on may lie in a segment that is not searched.
        let written_end = self.ledger.read().last_seq(queue) + 1;
        let remaining = run.start..last_run.end.min(written_end);
        let (budget_bytes, batch) = (max_bytes.max(1), Entries::default());
        let mut selection = Selection { wanted, run, remaining, budget_bytes, batch };
        let mut visited = 0;
        self.search(queue, &mut selection, |entry, body| {
            visited += 1;
            visit(entry.key.seq, entry.note, body);
        })?;

        let Selection { remaining, budget_bytes, .. } = selection;
        let stopped_at = (budget_bytes == 0 && !remaining.is_empty()).then_some(remaining.start);
        self.report_missing(queue, wanted, stopped_at.unwrap_or(remaining.end), visited);
        Ok(stopped_at)
    }

    fn search(
        &self,
        queue: QueueId,
        selection: &mut Selection<'_>,
        mut visit: impl FnMut(Entry<'_>, &[u8]),
    ) -> io::Result<()> {
        let earliest = self.bookmarks.earliest_segment(queue, selection.remaining.start);
        let segments = self.segments();
        let mut position = segments.partition_point(|segment| segment.name.last < earliest);
        while !selection.is_done()
            && let Some(segment) = segments.get(position)
        {
            let Range { start, end } = selection.remaining;
            let keys = Key { queue, seq: start }..Key { queue, seq: end };
            selection.batch.clear();
            segment.visit_entries(keys, |entry| selection.offer(entry))?;
            segment.visit_bodies(selection.batch.iter(), |entry, body| {
                visit(entry, body);
                Ok(())
            })?;
            if selection.remaining.start > start {
                self.bookmarks.set(queue, selection.remaining.start, segment.name.last);
            }
            if selection.batch.len() < BATCH_ENTRIES {
                position += 1;
            }
        }
        Ok(())
    }

    /// Catches what no checksum can, such as a file that someone deleted.
    fn report_missing(&self, queue: QueueId, wanted: &RangeSet, end: u64, visited: u64) {
        let covered = || {
            wanted.ranges().take_while(|run| run.start < end).map(|run| run.start..run.end.min(end))
        };
        if covered().map(|run| run.end - run.start).sum::<u64>() == visited {
            return;
        }
        let live: u64 = covered().map(|run| self.ledger.read().count_live(queue, run)).sum();
        if live > visited {
            let (lost, queue) = (live - visited, queue.0);
            tracing::error!("{lost} entries of queue {queue} below seq {end} are lost to damage");
        }
    }
}
