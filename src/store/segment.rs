//! One file of the log.

use std::io;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;

use super::QueueId;
use super::entry::{Extent, Key, LogEntries, LogEntry};
use super::frame::{Frame, Kind};
use super::index::{Index, MemoryIndex, SealedIndex};
use super::name::{Name, Status};
use super::scan::scan;
use super::segment_file::SegmentFile;
use super::volume::Volume;

/// Reading through a gap of up to this size is cheaper than another system call.
const MAX_GAP_BYTES: u64 = 4096;
const MAX_READ_BYTES: u64 = 256 << 10;

/// A file of frames, and the index of the entries in them.
///
/// It starts as a draft, is published into the log, is sealed with its index, and is retired when
/// compaction no longer needs it. Up to its length it is synced and never changes. One thread at a
/// time appends, while any number read.
pub struct Segment {
    pub name: Name,
    pub file: SegmentFile,
    length: AtomicU64,
    /// How far the file may go on in zeros.
    padded_to: AtomicU64,
    index: RwLock<Index>,
}

impl Segment {
    /// Opens a file, or creates a draft, with nothing in its index.
    pub fn open(volume: &Arc<Volume>, name: Name, status: Status) -> io::Result<Self> {
        let file = SegmentFile::open(volume, name, status)?;
        Ok(Self {
            name,
            length: AtomicU64::new(file.length()?),
            padded_to: AtomicU64::new(0),
            file,
            index: RwLock::new(Index::Memory(MemoryIndex::default())),
        })
    }

    pub fn length(&self) -> u64 {
        self.length.load(Relaxed)
    }

    /// The zeros that may follow its last frame.
    pub fn padding_bytes(&self) -> u64 {
        self.padded_to.load(Relaxed).saturating_sub(self.length())
    }

    /// About how much sealing will add to the file.
    pub fn unwritten_index_bytes(&self) -> u64 {
        match &*self.index.read() {
            Index::Memory(index) => index.bytes_when_sealed(),
            Index::Sealed(_) => 0,
        }
    }

    /// Writes and syncs a frame that ends the file, and returns its offset.
    pub fn append(&self, kind: Kind, frame: &mut Frame) -> io::Result<u64> {
        if self.padded_to.swap(0, Relaxed) > self.length() {
            self.file.truncate(self.length())?;
        }
        self.append_padded(kind, frame, 0)
    }

    /// Like `append`, but a small frame that outgrows the file brings `padding` zeros along. The
    /// next ones then overwrite those, and their syncs need not record a new length.
    /// One thread at a time may append.
    pub fn append_padded(&self, kind: Kind, frame: &mut Frame, padding: u64) -> io::Result<u64> {
        let offset = self.length();
        let end =
            frame.write(kind, &self.file, offset).inspect_err(|_| self.file.undo_write(offset))?;
        if end > self.padded_to.load(Relaxed) && end - offset < padding / 4 {
            self.padded_to.store(end + padding, Relaxed);
            self.file.write_if_room(&vec![0; padding as usize], end);
        }
        self.file.sync()?;
        self.length.store(end, Relaxed);
        Ok(offset)
    }

    pub fn cut_off(&self, length: u64) -> io::Result<()> {
        self.length.store(length, Relaxed);
        self.file.truncate(length)
    }

    /// Makes the entries of the frame at `frame_offset` findable.
    pub fn add_to_index(&self, frame_offset: u64, entries: &LogEntries) {
        if let Index::Memory(index) = &mut *self.index.write() {
            index.add(frame_offset, entries);
        }
    }

    pub fn trim_index(&self) {
        if let Index::Memory(index) = &mut *self.index.write() {
            index.trim();
        }
    }

    /// Appends the index to the file. The segment can go on growing until it is sealed with it.
    pub fn write_index(&self) -> io::Result<SealedIndex> {
        let mut frame = match &*self.index.read() {
            Index::Memory(index) => index.to_frame(self.length()),
            Index::Sealed(_) => return Err(io::Error::other("the segment is already sealed")),
        };
        let offset = self.append(Kind::Index, &mut frame)?;
        Ok(SealedIndex::new(offset, &frame.directory.entries))
    }

    /// Switches to the index on disk, and hands the memory of the old one to an empty `successor`.
    pub fn seal(&self, index: SealedIndex, successor: Option<&Self>) {
        let old = std::mem::replace(&mut *self.index.write(), Index::Sealed(index));
        if let (Index::Memory(old), Some(successor)) = (old, successor) {
            *successor.index.write() = Index::Memory(old.recycled());
        }
    }

    pub fn load_index(&self) -> io::Result<()> {
        match SealedIndex::load(&self.file, self.length())? {
            Some(index) => self.seal(index, None),
            None => self.rebuild_index()?,
        }
        Ok(())
    }

    /// The index only repeats what the frames say, so losing it loses no entry.
    fn rebuild_index(&self) -> io::Result<()> {
        self.file.report_damage(format_args!("its index is being rebuilt"));
        let mut index = MemoryIndex::default();
        let scan = scan(&self.file, false, |frame| {
            if frame.kind == Kind::Commit {
                index.add(frame.offset, &frame.directory.entries);
            }
            Ok(())
        })?;
        scan.damaged.iter().for_each(|bytes| self.file.report_lost_frames(bytes));
        *self.index.write() = Index::Memory(index);
        Ok(())
    }

    /// Visits the entries within `keys`, in key order.
    pub fn visit_entries(
        &self,
        mut keys: Range<Key>,
        mut visit: impl FnMut(LogEntry<'_>) -> ControlFlow<()>,
    ) -> io::Result<()> {
        loop {
            let damaged_from = match &*self.index.read() {
                Index::Sealed(index) => index.visit(&self.file, &keys, &mut visit)?,
                Index::Memory(index) => {
                    let entries = index.iter_from(keys.start);
                    _ = entries.take_while(|entry| entry.key < keys.end).try_for_each(&mut visit);
                    None
                }
            };
            let Some(start) = damaged_from else { return Ok(()) };
            keys.start = start;
            self.rebuild_index()?;
        }
    }

    pub fn visit_all_entries(&self, mut visit: impl FnMut(LogEntry<'_>)) -> io::Result<()> {
        self.visit_entries(Key::MIN..Key::MAX, |entry| {
            visit(entry);
            ControlFlow::Continue(())
        })
    }

    /// Visits `entries`, given in log order, with their bodies. Damaged ones are reported instead.
    pub fn visit_bodies<'a>(
        &self,
        mut entries: impl Iterator<Item = LogEntry<'a>> + Clone,
        mut visit: impl FnMut(LogEntry<'a>, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut bytes = Vec::new();
        while let Some((span, count)) = next_read(entries.clone().map(|entry| entry.body)) {
            let end = span.end.min(self.length());
            bytes.resize(end.saturating_sub(span.start) as usize, 0);
            self.file.read_at(&mut bytes, span.start.min(end))?;
            let mut checked = (None, None);
            for entry in entries.by_ref().take(count) {
                if checked.0 != Some(entry.body) {
                    checked = (Some(entry.body), entry.body.verified(&bytes, span.start));
                }
                let Key { queue: QueueId(queue), seq } = entry.key;
                match checked.1 {
                    Some(body) => visit(entry, body)?,
                    None => self
                        .file
                        .report_damage(format_args!("entry {seq} of queue {queue} is lost")),
                }
            }
        }
        Ok(())
    }
}

/// The bytes that one read should fetch, and how many of the leading records they cover.
fn next_read(mut records: impl Iterator<Item = Extent>) -> Option<(Range<u64>, usize)> {
    let first = records.next()?;
    let (mut span, mut count) = (first.offset..first.end(), 1);
    let limit = span.end.max(span.start.saturating_add(MAX_READ_BYTES));
    for record in records {
        let is_near =
            (span.start..=span.end.saturating_add(MAX_GAP_BYTES)).contains(&record.offset);
        if !is_near || record.end() > limit {
            break;
        }
        span.end = span.end.max(record.end());
        count += 1;
    }
    Some((span, count))
}
