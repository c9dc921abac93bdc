//! Finds a segment's entries by key: in memory while the segment grows, on disk once it is sealed.

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;

use super::QueueId;
use super::encoding::{Cursor, put_number};
use super::entry::{ENTRY_OVERHEAD_BYTES, EntryCoder, Extent, Key, LogEntries, LogEntry};
use super::frame::{Frame, Kind, StoredFrame};
use super::segment_file::SegmentFile;

/// A segment is sealed at this many entries, which bounds the memory of its index.
pub const MAX_ENTRIES: u64 = 250_000;
const BLOCK_BYTES: usize = 4096;

pub enum Index {
    Memory(MemoryIndex),
    Sealed(SealedIndex),
}

#[derive(Default)]
pub struct MemoryIndex {
    entries: LogEntries,
    /// Each queue's positions in `entries`. Log order is seq order, so they need no sorting.
    positions: BTreeMap<QueueId, SmallVec<[u32; 4]>>,
}

impl MemoryIndex {
    pub fn add(&mut self, frame_offset: u64, entries: &LogEntries) {
        for mut entry in entries.iter() {
            entry.body.offset = entry.body.offset.saturating_add(frame_offset);
            self.positions.entry(entry.key.queue).or_default().push(self.entries.len() as u32);
            self.entries.push(entry);
        }
    }

    /// An empty index that reuses this one's memory, unless it grew unusually large.
    pub fn recycled(mut self) -> Self {
        if self.entries.len() as u64 > 2 * MAX_ENTRIES {
            return Self::default();
        }
        self.entries.clear();
        Self { entries: self.entries, positions: BTreeMap::new() }
    }

    pub fn trim(&mut self) {
        self.entries.trim();
    }

    pub fn bytes_when_sealed(&self) -> u64 {
        self.entries.len() as u64 * ENTRY_OVERHEAD_BYTES / 2 + self.entries.note_bytes() as u64
    }

    /// The entries from `start` on, in key order.
    pub fn iter_from(&self, start: Key) -> impl Iterator<Item = LogEntry<'_>> {
        let entry = |position: &u32| self.entries.get(*position as usize);
        self.positions.range(start.queue..).flat_map(move |(_, positions)| {
            let skipped = positions.partition_point(|position| entry(position).key < start);
            positions[skipped..].iter().map(entry)
        })
    }

    /// The frame that seals the segment when written at `offset`. Its records are blocks of sorted
    /// entries, and its directory gives each block's first and last key.
    pub fn to_frame(&self, offset: u64) -> Frame {
        let mut frame = Frame::default();
        let (mut block, mut note) = (Vec::new(), Vec::new());
        let mut entries = self.iter_from(Key::MIN).peekable();
        while let Some(first) = entries.peek().map(|entry| entry.key) {
            let (mut coder, mut last) = (EntryCoder::default(), first);
            while block.len() < BLOCK_BYTES
                && let Some(entry) = entries.next()
            {
                coder.encode(entry, &mut block);
                last = entry.key;
            }
            put_number(&mut note, last.queue.0);
            put_number(&mut note, last.seq);
            let body = frame.push_body(&[&block]);
            frame.directory.entries.push(LogEntry { key: first, body, note: &note });
            block.clear();
            note.clear();
        }
        // These end up as the last bytes of the file, and lead back to the frame.
        frame.directory.changes.extend(offset.to_le_bytes());
        frame
    }
}

/// The first and last key of each block, which is all that a sealed segment keeps in memory.
pub struct SealedIndex(Box<[BlockBounds]>);

struct BlockBounds {
    first: Key,
    last: Key,
    block: Extent,
}

impl SealedIndex {
    pub fn new(frame_offset: u64, blocks: &LogEntries) -> Self {
        let bounds = |entry: LogEntry<'_>| {
            let mut note = Cursor(entry.note);
            let last = note.number().zip(note.number());
            BlockBounds {
                first: entry.key,
                last: last.map_or(Key::MAX, |(queue, seq)| Key { queue: QueueId(queue), seq }),
                block: Extent {
                    offset: entry.body.offset.saturating_add(frame_offset),
                    ..entry.body
                },
            }
        };
        Self(blocks.iter().map(bounds).collect())
    }

    /// The index at the end of the file, if it is there and intact.
    pub fn load(file: &SegmentFile, length: u64) -> io::Result<Option<Self>> {
        let mut trailer = [0; 8];
        let Some(trailer_offset) = length.checked_sub(trailer.len() as u64) else {
            return Ok(None);
        };
        file.read_at(&mut trailer, trailer_offset)?;
        Ok(StoredFrame::read(file, length, u64::from_le_bytes(trailer))?
            .filter(|frame| frame.kind == Kind::Index && frame.end == length)
            .map(|frame| Self::new(frame.offset, &frame.directory.entries))
            .filter(|index| index.0.iter().all(|bounds| bounds.block.end() <= length)))
    }

    /// Visits the entries within `keys`. Returns the key to go on from if a block is damaged.
    pub fn visit(
        &self,
        file: &SegmentFile,
        keys: &Range<Key>,
        visit: &mut impl FnMut(LogEntry<'_>) -> ControlFlow<()>,
    ) -> io::Result<Option<Key>> {
        let skipped = self.0.partition_point(|bounds| bounds.last < keys.start);
        let mut bytes = Vec::new();
        for bounds in self.0[skipped..].iter().take_while(|bounds| bounds.first < keys.end) {
            bytes.resize(bounds.block.size() as usize, 0);
            file.read_at(&mut bytes, bounds.block.offset)?;
            let Some(block) = bounds.block.verified(&bytes, bounds.block.offset) else {
                return Ok(Some(bounds.first.max(keys.start)));
            };
            let (mut cursor, mut coder) = (Cursor(block), EntryCoder::default());
            while let Some(entry) = coder.decode(&mut cursor) {
                if entry.key >= keys.end || (entry.key >= keys.start && visit(entry).is_break()) {
                    return Ok(None);
                }
            }
        }
        Ok(None)
    }
}
