//! Writes pending work to the active segment, and starts the next segment when that one is full.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ahash::AHashMap;

use super::change::{Change, Run};
use super::disk::is_out_of_space;
use super::entry::Entry;
use super::frame::{Directory, Frame, HEADER_BYTES, Kind};
use super::index::MAX_ENTRIES;
use super::name::{Name, Status};
use super::segment::Segment;
use super::stop_note::StopNote;
use super::volume::Volume;
use super::{QueueId, RangeSet, Store, Ticket};

/// With two, one bad spot on the disk does not cost the ledger.
const CHECKPOINT_COPIES: usize = 2;
pub const MAX_PADDING_BYTES: u64 = 64 << 10;

pub struct Writer {
    active: Arc<Segment>,
    growth: Growth,
    frame: Frame,
    /// Set while `frame` holds work, which outlasts a commit only if the disk had no room for it.
    unwritten: Option<Ticket>,
    /// After a failure to start a segment, commits leave the next try to maintenance.
    roll_failed: bool,
}

/// How much the active segment holds.
#[derive(Default)]
pub struct Growth {
    pub checkpoint_bytes: u64,
    /// Entries and frames: what recovery has to go through.
    items: u64,
    /// The garbage that arose meanwhile. Sweeps could not reach the part that lies in this segment.
    garbage_bytes: u64,
}

impl Growth {
    pub fn count(&mut self, directory: &Directory) {
        self.items += directory.entries.len() as u64 + 1;
    }
}

impl Writer {
    pub fn new(active: Arc<Segment>, growth: Growth) -> Self {
        Self { active, growth, frame: Frame::default(), unwritten: None, roll_failed: false }
    }

    pub fn waits_for_space(&self) -> bool {
        self.unwritten.is_some()
    }

    fn should_roll(&self, segment_size: u64) -> bool {
        let length = self.active.length();
        let is_full = length >= segment_size || self.growth.items >= MAX_ENTRIES;
        // However large the ledger is, checkpoints make up at most half of all that is written.
        let paid_for_checkpoint = length >= 2 * self.growth.checkpoint_bytes;
        self.active.is_damaged() || (is_full && paid_for_checkpoint)
    }
}

impl Store {
    /// Writes and syncs all that is pending, deferred entries too.
    ///
    /// After an error of kind `StorageFull` or `QuotaExceeded` the work stays pending. Any other
    /// error is final.
    pub fn commit(&self) -> io::Result<()> {
        self.journal().write_deferred();
        self.commit_frame()
    }

    /// Like [`Store::commit`], but entries that are still deferred stay so.
    pub(super) fn commit_frame(&self) -> io::Result<()> {
        self.committing.start();
        let writer = &mut *self.writer.lock();
        self.volume.check()?;
        self.write_frame(writer)?;
        writer.unwritten = self.intake.take(&mut writer.frame);
        drop_released_entries(&mut writer.frame);
        self.write_frame(writer)?;
        let roll_failed = !writer.roll_failed && self.roll_if_due(writer).is_err();
        if roll_failed || self.sweep_is_due() {
            self.maintenance_due.raise();
        }
        self.committing.stop();
        self.volume.check()
    }

    /// Lets go of the memory that is kept only to make a busy store faster.
    pub(super) fn trim(&self) {
        // Waiting here would hold up the next commit, unseen by `is_stuck`.
        let Some(mut writer) = self.writer.try_lock() else { return };
        if writer.unwritten.is_none() {
            writer.frame = Frame::default();
        }
        writer.active.trim_index();
        self.intake.trim();
        self.bookmarks.forget_all();
    }

    fn write_frame(&self, writer: &mut Writer) -> io::Result<()> {
        let Some(ticket) = writer.unwritten else { return Ok(()) };
        let Writer { active, frame, .. } = writer;
        let padding = MAX_PADDING_BYTES.min(self.space.segment_size() / 2);
        let offset = match self.with_reserve(|| active.append_padded(Kind::Commit, frame, padding))
        {
            Ok(offset) => offset,
            Err(error) if is_out_of_space(&error) => {
                self.maintenance_due.raise();
                return Err(error);
            }
            Err(error) => {
                self.volume.fail(error);
                return self.volume.check();
            }
        };
        self.tickets.advance(ticket);
        self.intake.confirm_synced(ticket);
        writer.unwritten = None;

        // Readers trust the index to have whatever the ledger has.
        active.add_to_index(offset, &frame.directory.entries);
        let released = self.ledger.write().apply(&frame.directory);
        let bookkeeping = (HEADER_BYTES + frame.directory.changes.len()) as u64;
        let garbage = released.min(self.used_bytes()) + bookkeeping;
        self.unswept_bytes.fetch_add(garbage, Relaxed);
        writer.growth.garbage_bytes += garbage;
        writer.growth.count(&frame.directory);
        frame.recycle();

        self.measure_room(|room| self.intake.set_written(room));
        Ok(())
    }

    /// Seals the active segment and starts the next. On failure the active one stays in use.
    pub(super) fn roll_if_due(&self, writer: &mut Writer) -> io::Result<()> {
        if !writer.should_roll(self.space.segment_size()) {
            return Ok(());
        }
        writer.roll_failed = true;
        let number = writer.active.name.last.saturating_add(1);
        let next = self.with_reserve(|| {
            let next = draft_segment(&self.volume, number, || self.ledger.read().checkpoint())?;
            // In this order, every segment but the last has an index, whenever the power fails.
            let index = writer.active.write_index()?;
            next.publish()?;
            writer.active.seal(index, Some(&next));
            Ok(Arc::new(next))
        })?;
        let Growth { checkpoint_bytes, garbage_bytes, .. } = writer.growth;
        self.unswept_bytes.fetch_add(checkpoint_bytes + garbage_bytes, Relaxed);
        writer.growth = Growth { checkpoint_bytes: next.length(), ..Growth::default() };
        writer.active = Arc::clone(&next);
        writer.roll_failed = false;
        Arc::make_mut(&mut self.segments.write()).push(next);
        self.refresh_room();
        Ok(())
    }

    /// Commits, then adds an empty frame and notes where that ends, so that neither damage to the
    /// last commit nor the loss of the log's end can pass for a tear.
    pub(super) fn finish(&self) -> io::Result<()> {
        self.commit()?;
        let writer = self.writer.lock();
        self.with_reserve(|| writer.active.append(Kind::Commit, &mut Frame::default()))?;
        let note = StopNote { segment: writer.active.name, length: writer.active.length() };
        self.with_reserve(|| note.write(&self.volume))
    }
}

/// A segment that starts with a checkpoint, which is made only once the file could be opened.
pub fn draft_segment(
    volume: &Arc<Volume>,
    number: u64,
    checkpoint: impl FnOnce() -> Vec<u8>,
) -> io::Result<Segment> {
    let segment = Segment::open(volume, Name::new(number, number), Status::Draft)?;
    let mut frame = Frame::default();
    frame.directory.changes = checkpoint();
    for _ in 0..CHECKPOINT_COPIES {
        segment.append(Kind::Checkpoint, &mut frame)?;
    }
    Ok(segment)
}

/// Leaves out the entries that the frame itself releases. Only their seqs are still recorded.
fn drop_released_entries(frame: &mut Frame) {
    let mut released = AHashMap::<QueueId, RangeSet>::new();
    for change in Change::decode_all(&frame.directory.changes) {
        if let Change::Released(run) = change {
            released.entry(run.queue).or_default().insert_range(run.seqs);
        }
    }
    let is_released = |entry: Entry<'_>| {
        released.get(&entry.key.queue).is_some_and(|seqs| seqs.contains(entry.key.seq))
    };
    if released.is_empty() || !frame.directory.entries.iter().any(is_released) {
        return;
    }

    let mut kept = Frame::default();
    let mut copied = None;
    let mut dropped = Vec::<Run>::new();
    for entry in frame.directory.entries.iter() {
        if !is_released(entry) {
            kept.copy_entry(entry, frame.body(entry.body), &mut copied);
        } else if !dropped.last_mut().is_some_and(|run| run.absorb(&entry.to_run())) {
            dropped.push(entry.to_run());
        }
    }
    dropped.into_iter().for_each(|run| Change::Live(run).encode(&mut kept.directory.changes));
    kept.directory.changes.append(&mut frame.directory.changes);
    *frame = kept;
}
