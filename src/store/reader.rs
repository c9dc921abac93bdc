//! Reads a queue's entries back from the log.

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use ahash::AHashMap;
use parking_lot::Mutex;

use super::entry::{Key, LogEntries, LogEntry};
use super::log::Log;
use super::{QueueId, RangeSet};

/// How many entries are looked up before their bodies are fetched.
const BATCH_ENTRIES: usize = 4096;
const MAX_BOOKMARKS: usize = 100_000;

/// Tells bodies apart. Entries that share a body have the same, which changes if compaction moves it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BodyId {
    salt: u64,
    offset: u64,
}

impl BodyId {
    /// A cheap hash, whose high bits are the best.
    #[inline]
    pub fn digest(self) -> u64 {
        (self.salt ^ self.offset).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

/// An entry, before its body is read.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub seq: u64,
    pub note: &'a [u8],
    pub body: BodyId,
}

/// Takes the entries that a read finds.
pub trait Visitor {
    /// If not, the body is not read and the entry is not visited. It is asked ahead of the visits.
    fn needs_body(&mut self, _: Found<'_>) -> bool {
        true
    }

    fn visit(&mut self, found: Found<'_>, body: &[u8]);
}

/// A closure takes the seq, the note and the body.
impl<F: FnMut(u64, &[u8], &[u8])> Visitor for F {
    fn visit(&mut self, found: Found<'_>, body: &[u8]) {
        self(found.seq, found.note, body);
    }
}

/// Finds entries by queue and seq, and fetches their bodies.
///
/// Any number of threads may read at once, each on a snapshot of the segment list. A read takes
/// no lock that a commit holds while it waits for the disk.
pub struct Reader {
    log: Arc<Log>,
    bookmarks: Bookmarks,
}

/// For each queue, the seq up to which it was last read and the number of the segment that held
/// it, so that the next read does not search the earlier segments again.
#[derive(Default)]
struct Bookmarks(Mutex<AHashMap<QueueId, (u64, u64)>>);

impl Bookmarks {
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
    /// The wanted range at or after the entry seen last.
    range: Range<u64>,
    /// The seqs that have not been looked at.
    remaining: Range<u64>,
    budget_bytes: u64,
    batch: LogEntries,
}

impl Selection<'_> {
    fn offer(&mut self, entry: LogEntry<'_>) -> ControlFlow<()> {
        let seq = entry.key.seq;
        self.remaining.start = seq + 1;
        if seq >= self.range.end {
            self.range = self.wanted.range_from(seq).unwrap_or_default();
        }
        if self.range.contains(&seq) {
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

impl Reader {
    pub fn new(log: Arc<Log>) -> Self {
        Self { log, bookmarks: Bookmarks::default() }
    }

    /// Frees the bookmarks, which only make reading faster.
    pub fn trim(&self) {
        *self.bookmarks.0.lock() = AHashMap::default();
    }

    /// Visits those of `wanted` that are committed. Returns the seq to go on from, if it stopped
    /// because it had visited `max_bytes` of bodies.
    pub fn read(
        &self,
        queue: QueueId,
        wanted: &RangeSet,
        max_bytes: u64,
        visitor: &mut impl Visitor,
    ) -> io::Result<Option<u64>> {
        let Some((range, last_range)) = wanted.first_range().zip(wanted.ranges().next_back())
        else {
            return Ok(None);
        };
        // LogEntries that are committed from here on may lie in a segment that is not searched.
        let written_end = self.log.ledger().last_seq(queue) + 1;
        let remaining = range.start..last_range.end.min(written_end);
        let (budget_bytes, batch) = (max_bytes.max(1), LogEntries::default());
        let mut selection = Selection { wanted, range, remaining, budget_bytes, batch };
        let visited = self.search(queue, &mut selection, visitor)?;

        let Selection { remaining, budget_bytes, .. } = selection;
        let stopped_at = (budget_bytes == 0 && !remaining.is_empty()).then_some(remaining.start);
        self.report_missing(queue, wanted, stopped_at.unwrap_or(remaining.end), visited);
        Ok(stopped_at)
    }

    /// Returns how many entries it found intact.
    fn search(
        &self,
        queue: QueueId,
        selection: &mut Selection<'_>,
        visitor: &mut impl Visitor,
    ) -> io::Result<u64> {
        let mut intact = 0;
        let earliest = self.bookmarks.earliest_segment(queue, selection.remaining.start);
        let segments = self.log.segments();
        let mut position = segments.partition_point(|segment| segment.name.last < earliest);
        while !selection.is_done()
            && let Some(segment) = segments.get(position)
        {
            let Range { start, end } = selection.remaining;
            let keys = Key { queue, seq: start }..Key { queue, seq: end };
            selection.batch.clear();
            segment.visit_entries(keys, |entry| selection.offer(entry))?;
            let (salt, batch) = (segment.name.salt, &selection.batch);
            let needed =
                Vec::from_iter(batch.iter().filter(|&it| visitor.needs_body(found(it, salt))));
            intact += (batch.len() - needed.len()) as u64;
            segment.visit_bodies(needed.iter().copied(), |entry, body| {
                intact += 1;
                visitor.visit(found(entry, salt), body);
                Ok(())
            })?;
            if selection.remaining.start > start {
                self.bookmarks.set(queue, selection.remaining.start, segment.name.last);
            }
            if selection.batch.len() < BATCH_ENTRIES {
                position += 1;
            }
        }
        Ok(intact)
    }

    /// Catches what no checksum can, such as a file that someone deleted.
    fn report_missing(&self, queue: QueueId, wanted: &RangeSet, end: u64, visited: u64) {
        let covered = || {
            wanted
                .ranges()
                .take_while(|range| range.start < end)
                .map(|range| range.start..range.end.min(end))
        };
        if covered().map(|range| range.end - range.start).sum::<u64>() == visited {
            return;
        }
        let live: u64 = covered().map(|range| self.log.ledger().count_live(queue, range)).sum();
        if live > visited {
            let (lost, queue) = (live - visited, queue.0);
            tracing::error!("{lost} entries of queue {queue} below seq {end} are lost to damage");
        }
    }
}

#[inline]
fn found(entry: LogEntry<'_>, salt: u64) -> Found<'_> {
    Found { seq: entry.key.seq, note: entry.note, body: BodyId { salt, offset: entry.body.offset } }
}
