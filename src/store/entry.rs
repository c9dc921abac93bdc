//! Where an entry's body lies, and lists of such entries in memory and on disk.

use xxhash_rust::xxh3::xxh3_64;

use super::QueueId;
use super::encoding::{Cursor, put_near, put_number};

pub const CHECKSUM_BYTES: usize = 4;
/// About what an entry takes on disk besides its note and its record: half in its frame's
/// directory, and half in the index.
pub const ENTRY_OVERHEAD_BYTES: u64 = 16;

/// About what one queue's copy of a body adds to the log, beyond the body that all copies share.
#[inline]
pub const fn entry_bytes(note_length: usize) -> u64 {
    // The note is in the directory and in the index too.
    ENTRY_OVERHEAD_BYTES + 2 * note_length as u64
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub queue: QueueId,
    pub seq: u64,
}

impl Key {
    pub const MIN: Self = Self { queue: QueueId(0), seq: 0 };
    pub const MAX: Self = Self { queue: QueueId(u64::MAX), seq: u64::MAX };
}

/// The place of a record: a checksum at `offset`, then a body of `length` bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub offset: u64,
    pub length: u64,
}

impl Extent {
    /// The size of the record, with its checksum.
    pub fn size(self) -> u64 {
        self.length.saturating_add(CHECKSUM_BYTES as u64)
    }

    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size())
    }

    /// The body, if it is intact, out of `bytes` that were read from offset `base`.
    pub fn verified(self, bytes: &[u8], base: u64) -> Option<&[u8]> {
        let record = bytes.get(self.offset.checked_sub(base)? as usize..)?;
        let (stored, body) = record.get(..self.size() as usize)?.split_first_chunk()?;
        (*stored == checksum(body)).then_some(body)
    }
}

pub fn checksum(body: &[u8]) -> [u8; CHECKSUM_BYTES] {
    (xxh3_64(body) as u32).to_le_bytes()
}

#[derive(Clone, Copy, Debug)]
pub struct LogEntry<'a> {
    pub key: Key,
    pub body: Extent,
    pub note: &'a [u8],
}

/// A list of entries that allocates nothing for each.
#[derive(Default)]
pub struct LogEntries {
    slots: Vec<Slot>,
    notes: Vec<u8>,
}

struct Slot {
    key: Key,
    body: Extent,
    /// The note starts where that of the previous slot ends.
    note_end: usize,
}

impl LogEntries {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn note_bytes(&self) -> usize {
        self.notes.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.slots.len() * size_of::<Slot>() + self.notes.len()
    }

    #[inline]
    pub fn push(&mut self, entry: LogEntry<'_>) {
        self.notes.extend_from_slice(entry.note);
        self.slots.push(Slot { key: entry.key, body: entry.body, note_end: self.notes.len() });
    }

    #[inline]
    pub fn get(&self, position: usize) -> LogEntry<'_> {
        let note_start = position.checked_sub(1).map_or(0, |before| self.slots[before].note_end);
        let Slot { key, body, note_end } = self.slots[position];
        LogEntry { key, body, note: &self.notes[note_start..note_end] }
    }

    pub fn iter(&self) -> impl Iterator<Item = LogEntry<'_>> + Clone {
        (0..self.len()).map(|position| self.get(position))
    }

    pub fn clear(&mut self) {
        self.slots.clear();
        self.notes.clear();
    }

    /// Leaves room to double, so that trimming and growing do not alternate.
    pub fn trim(&mut self) {
        self.slots.shrink_to(2 * self.slots.len());
        self.notes.shrink_to(2 * self.notes.len());
    }
}

/// Codes each entry as its difference from the one before: about five bytes and the note.
#[derive(Default)]
pub struct EntryCoder {
    key: Key,
    body_end: u64,
}

impl EntryCoder {
    #[inline]
    pub fn encode(&mut self, entry: LogEntry<'_>, out: &mut Vec<u8>) {
        put_near(out, entry.key.queue.0, self.key.queue.0);
        put_near(out, entry.key.seq, self.key.seq);
        put_near(out, entry.body.offset, self.body_end);
        put_number(out, entry.body.length);
        put_number(out, entry.note.len() as u64);
        out.extend_from_slice(entry.note);
        *self = Self { key: entry.key, body_end: entry.body.end() };
    }

    #[inline]
    pub fn decode<'a>(&mut self, cursor: &mut Cursor<'a>) -> Option<LogEntry<'a>> {
        let queue = QueueId(cursor.near(self.key.queue.0)?);
        let key = Key { queue, seq: cursor.near(self.key.seq)? };
        let body = Extent { offset: cursor.near(self.body_end)?, length: cursor.number()? };
        *self = Self { key, body_end: body.end() };
        Some(LogEntry { key, body, note: cursor.bytes()? })
    }
}
