//! The unit of writing: a header, records, and a directory of entries and changes.

use std::io;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::QueueId;
use super::encoding::{Cursor, put_number};
use super::entry::{CHECKSUM_BYTES, EntryCoder, Extent, LogEntries, LogEntry, checksum};
use super::ledger::Standing;
use super::segment_file::SegmentFile;

/// Salt, kind, length of the records, length of the directory, checksum.
pub const HEADER_BYTES: usize = 40;
const CHECKED_HEADER_BYTES: usize = HEADER_BYTES - 8;

const SMALL_BYTES: usize = 64 << 10;
const LARGE_BYTES: usize = 4 << 20;
const HUGE_BYTES: usize = 24 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Commit = 1,
    Checkpoint = 2,
    Index = 3,
}

/// What a frame says. The offsets of its entries count from the start of the frame.
#[derive(Default)]
pub struct Directory {
    pub entries: LogEntries,
    pub changes: Vec<u8>,
}

/// A frame being put together.
#[derive(Default)]
pub struct Frame {
    /// Room for the header, then the records, whose checksums are filled in on writing.
    bytes: Vec<u8>,
    pub directory: Directory,
    /// Changes in how queues count. It goes to the ledger, and is not written.
    pub standings: Vec<(QueueId, Standing)>,
}

impl Frame {
    /// Adds a record. The entries that share it must be added before the next record is.
    #[inline]
    pub fn push_body(&mut self, parts: &[&[u8]]) -> Extent {
        self.make_room_for_header();
        let offset = self.bytes.len();
        self.bytes.extend_from_slice(&[0; CHECKSUM_BYTES]);
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        Extent {
            offset: offset as u64,
            length: (self.bytes.len() - offset - CHECKSUM_BYTES) as u64,
        }
    }

    /// Adds an entry from elsewhere. `copied` remembers where the last body came from and where it
    /// went, so that entries which shared it still do.
    pub fn copy_entry(
        &mut self,
        entry: LogEntry<'_>,
        body: &[u8],
        copied: &mut Option<(Extent, Extent)>,
    ) {
        let extent = match *copied {
            Some((from, to)) if from == entry.body => to,
            _ => self.push_body(&[body]),
        };
        *copied = Some((entry.body, extent));
        self.directory.entries.push(LogEntry { body: extent, ..entry });
    }

    pub fn body(&self, extent: Extent) -> &[u8] {
        &self.bytes[extent.offset as usize + CHECKSUM_BYTES..extent.end() as usize]
    }

    /// The memory in use, which is close to the size on disk or above it.
    pub fn size(&self) -> usize {
        self.bytes.len()
            + self.directory.entries.memory_bytes()
            + self.directory.changes.len()
            + self.standings.len()
    }

    /// Empties the frame. Its buffers are kept, since fresh pages cost more than filling them does,
    /// unless they are huge or the load that made them large has passed.
    pub fn recycle(&mut self) {
        let size = self.size();
        let capacity = self.bytes.capacity() + self.directory.changes.capacity();
        if size > HUGE_BYTES || (capacity > LARGE_BYTES && size < SMALL_BYTES) {
            *self = Self::default();
        }
        self.bytes.clear();
        self.directory.entries.clear();
        self.directory.changes.clear();
        self.standings = Vec::new();
    }

    /// Has a frame with no entries fill whole `units`. Zeros end a list of changes.
    pub fn pad_changes_to_multiple_of(&mut self, unit: usize) {
        const BEFORE_CHANGES: usize = HEADER_BYTES + 1;
        let changes = &mut self.directory.changes;
        changes.resize((BEFORE_CHANGES + changes.len()).next_multiple_of(unit) - BEFORE_CHANGES, 0);
    }

    /// Writes the frame at `offset` and returns where it ends. It can be tried again.
    pub fn write(&mut self, kind: Kind, file: &SegmentFile, offset: u64) -> io::Result<u64> {
        self.make_room_for_header();
        let records_end = self.bytes.len();
        self.finish_records_and_append_directory();

        let (front, directory) = self.bytes.split_at_mut(records_end);
        let fields =
            [file.salt(), kind as u64, (records_end - HEADER_BYTES) as u64, directory.len() as u64];
        front[..CHECKED_HEADER_BYTES].copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
        let checksum = frame_checksum(front, directory, offset);
        front[CHECKED_HEADER_BYTES..HEADER_BYTES].copy_from_slice(&checksum.to_le_bytes());

        let end = offset + self.bytes.len() as u64;
        let written = file.write_at(&self.bytes, offset);
        self.bytes.truncate(records_end);
        written.map(|()| end)
    }

    fn make_room_for_header(&mut self) {
        if self.bytes.is_empty() {
            self.bytes.resize(HEADER_BYTES, 0);
        }
    }

    fn finish_records_and_append_directory(&mut self) {
        put_number(&mut self.bytes, self.directory.entries.len() as u64);
        let mut coder = EntryCoder::default();
        let mut finished = Extent::default();
        for entry in self.directory.entries.iter() {
            if entry.body != finished {
                finished = entry.body;
                let checksum = checksum(self.body(finished));
                self.bytes[finished.offset as usize..][..CHECKSUM_BYTES].copy_from_slice(&checksum);
            }
            coder.encode(entry, &mut self.bytes);
        }
        self.bytes.extend_from_slice(&self.directory.changes);
    }
}

/// Covers the offset too, so that a frame is valid only where it was written.
fn frame_checksum(header: &[u8], directory: &[u8], offset: u64) -> u64 {
    xxh3_64_with_seed(directory, xxh3_64_with_seed(&header[..CHECKED_HEADER_BYTES], offset))
}

/// A frame found on disk, with an intact header and directory. Its records are not yet checked.
pub struct StoredFrame {
    pub kind: Kind,
    pub offset: u64,
    pub end: u64,
    pub directory: Directory,
}

struct Header {
    kind: Kind,
    directory_offset: u64,
    end: u64,
    checksum: u64,
}

impl StoredFrame {
    /// The frame at `offset` in a file of `length` bytes, if there is a valid one.
    pub fn read(file: &SegmentFile, length: u64, offset: u64) -> io::Result<Option<Self>> {
        if length.saturating_sub(offset) < HEADER_BYTES as u64 {
            return Ok(None);
        }
        let mut header_bytes = [0; HEADER_BYTES];
        file.read_at(&mut header_bytes, offset)?;
        let header = Header::decode(&header_bytes, file.salt(), offset);
        let Some(Header { kind, directory_offset, end, checksum }) =
            header.filter(|header| header.end <= length)
        else {
            return Ok(None);
        };
        let mut bytes = vec![0; (end - directory_offset) as usize];
        file.read_at(&mut bytes, directory_offset)?;
        if frame_checksum(&header_bytes, &bytes, offset) != checksum {
            return Ok(None);
        }
        Ok(Directory::decode(&bytes).map(|directory| Self { kind, offset, end, directory }))
    }

    pub fn records_are_intact(&self, file: &SegmentFile) -> io::Result<bool> {
        let mut bytes = vec![0; (self.end - self.offset) as usize];
        file.read_at(&mut bytes, self.offset)?;
        let mut checked = None;
        Ok(self.directory.entries.iter().all(|entry| {
            checked.replace(entry.body) == Some(entry.body)
                || entry.body.verified(&bytes, 0).is_some()
        }))
    }
}

impl Header {
    fn decode(bytes: &[u8], salt: u64, offset: u64) -> Option<Self> {
        let mut cursor = Cursor(bytes);
        cursor.fixed().filter(|&found| found == salt)?;
        let code = cursor.fixed()?;
        let kinds = [Kind::Commit, Kind::Checkpoint, Kind::Index];
        let kind = kinds.into_iter().find(|&kind| kind as u64 == code)?;
        let directory_offset = (offset + HEADER_BYTES as u64).checked_add(cursor.fixed()?)?;
        let end = directory_offset.checked_add(cursor.fixed()?)?;
        Some(Self { kind, directory_offset, end, checksum: cursor.fixed()? })
    }
}

impl Directory {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (mut cursor, mut coder) = (Cursor(bytes), EntryCoder::default());
        let mut entries = LogEntries::default();
        for _ in 0..cursor.number()? {
            entries.push(coder.decode(&mut cursor)?);
        }
        Some(Self { entries, changes: cursor.0.to_vec() })
    }
}
