//! Reading several lanes as one, in the order of their ids.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;

use super::lanes::Front;
use super::{Entry, Id, Schedule};
use crate::queue::{ENTRY_OVERHEAD, Place};
use crate::store::QueueId;

/// Pages double, so that a lane with little to give costs little.
const FIRST_PAGE_BYTES: usize = 256;
const MAX_PAGE_BYTES: usize = 64 << 10;
/// A walk that has read further ahead than this lets go of it.
const MAX_READ_AHEAD: usize = 8 << 20;
/// What one turn reads.
const TURN_BYTES: usize = 1 << 20;

/// It blocks while it reads the disk, and holds no lock meanwhile. It removes only what is damaged,
/// so an entry that it gives may be gone by then, unless the caller holds the takers' lock.
pub(super) struct Walk<'a> {
    schedule: &'a Schedule,
    /// By the next id that each will give, or by a lower bound of that.
    cursors: BTreeMap<(Id, QueueId), Cursor>,
    first: Id,
    last: Id,
    bytes_read: usize,
    bytes_ahead: usize,
}

/// A walk's place in one lane.
struct Cursor {
    page: VecDeque<Entry>,
    /// The seq after the page.
    from: u64,
    page_bytes: usize,
}

fn memory(entry: &Entry) -> usize {
    entry.size() + ENTRY_OVERHEAD
}

impl<'a> Walk<'a> {
    /// Over the ids in `first..=last`.
    pub fn new(schedule: &'a Schedule, fronts: &[Front], first: Id, last: Id) -> Self {
        let cursor = || Cursor { page: VecDeque::new(), from: 0, page_bytes: FIRST_PAGE_BYTES };
        let cursors = fronts.iter().map(|front| ((front.least, front.queue), cursor())).collect();
        Self { schedule, cursors, first, last, bytes_read: 0, bytes_ahead: 0 }
    }

    /// After an error it can be called again.
    pub fn next(&mut self) -> io::Result<Option<Entry>> {
        while let Some(is_ready) = self.is_ready() {
            if is_ready {
                return Ok(self.pop());
            }
            self.read_page()?;
        }
        Ok(None)
    }

    /// As many entries as one turn may take. That may be none although more follow.
    pub fn take_turn(&mut self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        while let Some(is_ready) = self.is_ready() {
            if is_ready {
                entries.extend(self.pop());
            } else if self.bytes_read >= TURN_BYTES {
                break;
            } else if let Err(error) = self.read_page() {
                // The next turn meets it again.
                return if entries.is_empty() { Err(error) } else { Ok(entries) };
            }
        }
        Ok(entries)
    }

    /// Tells the lanes what was read ahead, which spares reading it again before it is due.
    pub fn finish(self) {
        let mut lanes = self.schedule.lanes.lock();
        self.cursors.values().filter_map(|it| it.page.front()).for_each(|it| lanes.note_read(it));
    }

    /// Whether the next entry is in memory. `None` at the end.
    fn is_ready(&self) -> Option<bool> {
        let ((next, _), cursor) = self.cursors.first_key_value()?;
        (*next <= self.last).then_some(!cursor.page.is_empty())
    }

    fn pop(&mut self) -> Option<Entry> {
        let ((_, queue), mut cursor) = self.cursors.pop_first()?;
        let entry = cursor.page.pop_front()?;
        self.bytes_ahead -= memory(&entry);
        self.cursors.insert((cursor.page.front().unwrap_or(&entry).id, queue), cursor);
        Some(entry)
    }

    /// Fills the page of the first cursor, or drops that at the end of its lane.
    fn read_page(&mut self) -> io::Result<()> {
        if self.bytes_ahead > MAX_READ_AHEAD {
            self.cursors.values_mut().for_each(Cursor::unread);
            self.bytes_ahead = 0;
        }
        let Some(mut first) = self.cursors.first_entry() else { return Ok(()) };
        let ((least, queue), cursor) = (*first.key(), first.get_mut());
        if least < self.first && cursor.from == 0 {
            cursor.from = seek(self.schedule, queue, self.first)?;
        }
        let Some(seqs) = self.schedule.lanes.lock().seqs_from(queue, cursor.from) else {
            first.remove();
            return Ok(());
        };
        let (page, from) = read(self.schedule, queue, seqs, cursor.page_bytes)?;
        let page_bytes = (2 * cursor.page_bytes).min(MAX_PAGE_BYTES);
        first.remove();
        page.first().inspect(|entry| self.schedule.lanes.lock().note_read(entry));
        let bytes: usize = page.iter().map(memory).sum();
        (self.bytes_read, self.bytes_ahead) = (self.bytes_read + bytes, self.bytes_ahead + bytes);
        let next = page.first().map_or(least, |entry| entry.id);
        self.cursors.insert((next, queue), Cursor { page: page.into(), from, page_bytes });
        Ok(())
    }
}

impl Cursor {
    fn unread(&mut self) {
        self.from = self.page.front().map_or(self.from, |entry| entry.place.seq);
        (self.page, self.page_bytes) = (VecDeque::new(), FIRST_PAGE_BYTES);
    }
}

/// The seq from which the lane's ids are at least `wanted`. It gallops before it bisects, since the
/// store reads forwards fastest, and a list is mostly read near its start.
fn seek(schedule: &Schedule, queue: QueueId, wanted: Id) -> io::Result<u64> {
    let (mut low, mut high) = {
        let lanes = schedule.lanes.lock();
        (lanes.seqs_from(queue, 0).map_or(0, |seqs| seqs.start), lanes.end_of(queue))
    };
    let mut step = 0;
    while low < high {
        let middle = low + step.min((high - low) / 2);
        step = step.saturating_mul(4).max(1);
        let Some(seqs) = schedule.lanes.lock().seqs_from(queue, middle) else {
            high = middle;
            continue;
        };
        match read(schedule, queue, seqs.start..seqs.start + 1, 1)?.0.first() {
            Some(entry) if entry.id < wanted => low = seqs.start + 1,
            Some(_) => high = middle,
            None => {}
        }
    }
    Ok(low)
}

/// Returns the entries, and the seq to go on from. What is damaged is released.
fn read(
    schedule: &Schedule,
    queue: QueueId,
    seqs: Range<u64>,
    max_bytes: usize,
) -> io::Result<(Vec<Entry>, u64)> {
    let (store, mut entries) = (&schedule.context.store, Vec::new());
    let next = store.read(queue, seqs.clone(), max_bytes, |seq, note, body| {
        match Entry::from_stored(Place { queue, seq }, note, body) {
            Some(entry) => entries.push(entry),
            None => tracing::error!(queue = queue.0, seq, "unreadable scheduled message"),
        }
    })?;
    if (entries.len() as u64) < next - seqs.start {
        let (mut lanes, mut journal) = (schedule.lanes.lock(), store.journal());
        let mut found = entries.iter().map(|entry| entry.place.seq).peekable();
        for seq in (seqs.start..next).filter(|seq| found.next_if_eq(seq).is_none()) {
            lanes.release(Place { queue, seq }, 0, &mut journal);
        }
    }
    Ok((entries, next))
}
