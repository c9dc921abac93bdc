//! The one commit point: writes what was journalled to the log, syncs it, and says so.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ahash::AHashMap;
use parking_lot::Mutex;

use super::change::{Change, SeqSpan};
use super::clean_stop::CleanStop;
use super::disk::{SECTOR_BYTES, is_out_of_space};
use super::entry::LogEntry;
use super::frame::{Directory, Frame, Kind};
use super::index::MAX_ENTRIES;
use super::journal::JournalBuffer;
use super::log::Log;
use super::name::{Name, Status};
use super::segment::Segment;
use super::space::Space;
use super::stopwatch::Stopwatch;
use super::tickets::Tickets;
use super::volume::Volume;
use super::{QueueId, RangeSet, Ticket};

/// In smaller segments a sector of padding between the checkpoints would waste too much.
const MIN_PADDED_SEGMENT_BYTES: u64 = 256 << 10;
/// An idle store seals its active segment at this many entries, to free the memory of the index.
const MAX_IDLE_ENTRIES: u64 = 20_000;
pub const MAX_PADDING_BYTES: u64 = 64 << 10;

/// Turns journalled work into synced frames of the active segment, and *rolls*: seals that segment
/// when it is full, and starts the next.
///
/// Frames are written in the order of their tickets, each only after the one before it is synced.
/// Nothing else changes the ledger, and only a cluster advances tickets too. `writer` stays locked
/// during I/O, so only the store's own threads take it, and a backup for a moment.
pub struct Committer {
    writer: Mutex<Writer>,
    tickets: Tickets,
    stopwatch: Stopwatch,
    /// After a failure to roll, commits leave the next try to maintenance.
    roll_failed: AtomicBool,
    waits_for_space: AtomicBool,
    buffer: Arc<JournalBuffer>,
    log: Arc<Log>,
    space: Arc<Space>,
    volume: Arc<Volume>,
}

struct Writer {
    active: Arc<Segment>,
    totals: ActiveTotals,
    frame: Frame,
    /// Set while `frame` holds work, which outlasts a commit only if the disk had no room for it.
    unwritten: Option<Ticket>,
    /// Whether it was trimmed since the last frame.
    is_idle: bool,
}

/// What the active segment holds.
#[derive(Default)]
pub struct ActiveTotals {
    pub checkpoint_bytes: u64,
    /// Entries and frames: what recovery has to go through.
    items: u64,
    /// The garbage that arose while it was active. Some lies in it, where no sweep reaches, so
    /// this counts as unswept again when it is sealed.
    garbage_bytes: u64,
}

impl ActiveTotals {
    pub fn count(&mut self, directory: &Directory) {
        self.items += directory.entries.len() as u64 + 1;
    }
}

impl Writer {
    fn should_roll(&self, segment_size: u64) -> bool {
        let length = self.active.length();
        let max_items = if self.is_idle { MAX_IDLE_ENTRIES } else { MAX_ENTRIES };
        let is_full = length >= segment_size || self.totals.items >= max_items;
        // However large the ledger is, checkpoints make up at most half of all that is written.
        let paid_for_checkpoint = length >= 2 * self.totals.checkpoint_bytes;
        self.active.file.is_damaged() || (is_full && paid_for_checkpoint)
    }
}

impl Committer {
    pub fn new(
        active: Arc<Segment>,
        totals: ActiveTotals,
        buffer: Arc<JournalBuffer>,
        log: Arc<Log>,
        space: Arc<Space>,
        volume: Arc<Volume>,
    ) -> Self {
        Self {
            writer: Mutex::new(Writer {
                active,
                totals,
                frame: Frame::default(),
                unwritten: None,
                is_idle: false,
            }),
            tickets: Tickets::default(),
            stopwatch: Stopwatch::default(),
            roll_failed: AtomicBool::new(false),
            waits_for_space: AtomicBool::new(false),
            buffer,
            log,
            space,
            volume,
        }
    }

    /// Commits the frame that found no space last time, if any, and then the journal's.
    pub fn commit(&self) -> io::Result<()> {
        self.commit_from(|frame| self.buffer.take(frame))
    }

    /// Like [`Committer::commit`], for a frame that `take` fills.
    pub fn commit_from(&self, take: impl FnOnce(&mut Frame) -> Option<Ticket>) -> io::Result<()> {
        self.stopwatch.start();
        let writer = &mut *self.writer.lock();
        self.volume.check()?;
        self.commit_frame(writer)?;
        writer.unwritten = take(&mut writer.frame);
        drop_released_entries(&mut writer.frame);
        self.commit_frame(writer)?;
        if !self.has_failed_to_roll() {
            // Maintenance tries again, and reports the failure.
            _ = self.roll(writer);
        }
        self.stopwatch.stop();
        self.volume.check()
    }

    /// The commit point. All durable state passes through here, one frame at a time.
    fn commit_frame(&self, writer: &mut Writer) -> io::Result<()> {
        let Some(ticket) = writer.unwritten else { return Ok(()) };
        let Writer { active, totals, frame, unwritten, is_idle } = writer;
        let offset = self.make_durable(active, frame)?;
        (*unwritten, *is_idle) = (None, false);

        self.tickets.advance(ticket);
        self.buffer.confirm_synced(ticket);

        totals.garbage_bytes += self.log.apply(active, offset, &frame.directory);
        self.log.set_standings(&frame.standings);
        totals.count(&frame.directory);
        frame.recycle();
        self.space.measure_after_commit();
        Ok(())
    }

    /// Writes and syncs the frame, and returns its offset. Only a lack of space is not final.
    fn make_durable(&self, active: &Segment, frame: &mut Frame) -> io::Result<u64> {
        let padding = MAX_PADDING_BYTES.min(self.space.segment_size() / 2);
        let result = active.append_padded(Kind::Commit, frame, padding);
        let is_out_of_space = result.as_ref().is_err_and(is_out_of_space);
        self.waits_for_space.store(is_out_of_space, Relaxed);
        if is_out_of_space {
            self.space.measure();
            return result;
        }
        result.map_err(|error| self.volume.fail(error))
    }

    /// On failure the active segment stays in use.
    pub fn roll_if_due(&self) -> io::Result<()> {
        self.roll(&mut self.writer.lock())
    }

    fn roll(&self, writer: &mut Writer) -> io::Result<()> {
        if !writer.should_roll(self.space.sealing_size()) {
            self.roll_failed.store(false, Relaxed);
            return Ok(());
        }
        let next = self.seal_and_start_next(&writer.active);
        self.roll_failed.store(next.is_err(), Relaxed);
        let next = Arc::new(next?);
        self.log.add_unswept(writer.totals.checkpoint_bytes + writer.totals.garbage_bytes);
        writer.totals = ActiveTotals { checkpoint_bytes: next.length(), ..ActiveTotals::default() };
        writer.active = Arc::clone(&next);
        self.log.push(next);
        self.space.measure();
        Ok(())
    }

    fn seal_and_start_next(&self, active: &Segment) -> io::Result<Segment> {
        let number = active.name.last.saturating_add(1);
        let checkpoint = || self.log.ledger().checkpoint();
        let next = draft_segment(&self.volume, number, self.space.segment_size(), checkpoint)?;
        // In this order, every segment but the last has an index, whenever the power fails.
        let index = active.write_index()?;
        next.file.publish()?;
        active.seal(index, Some(&next));
        Ok(next)
    }

    /// Adds an empty frame and records where it ends. The next start then knows that nothing was
    /// being written, and that whatever is wrong with the end of the log is damage.
    pub fn record_clean_stop(&self) -> io::Result<()> {
        let active = &self.writer.lock().active;
        active.append(Kind::Commit, &mut Frame::default())?;
        let stop = CleanStop { segment: active.name, length: active.length() };
        stop.write(&self.volume)
    }

    /// Frees the buffers that only make a busy store faster. A roll may be due afterwards.
    pub fn trim(&self) {
        // Waiting here would hold up the next commit, unseen by the stopwatch.
        let Some(mut writer) = self.writer.try_lock() else { return };
        if writer.unwritten.is_none() {
            writer.frame = Frame::default();
        }
        writer.active.trim_index();
        writer.is_idle = true;
    }

    /// Runs `look` while no commit or roll is under way, unless that takes longer than `patience`.
    pub fn between_commits<T>(&self, patience: Duration, look: impl FnOnce() -> T) -> Option<T> {
        self.writer.try_lock_for(patience).map(|_writer| look())
    }

    pub fn tickets(&self) -> &Tickets {
        &self.tickets
    }

    /// How long ago the oldest commit that has not succeeded began.
    pub fn delay(&self, now: Instant) -> Duration {
        self.stopwatch.elapsed(now)
    }

    pub fn has_failed_to_roll(&self) -> bool {
        self.roll_failed.load(Relaxed)
    }

    pub fn waits_for_space(&self) -> bool {
        self.waits_for_space.load(Relaxed)
    }
}

/// A segment that starts with two copies of a checkpoint, so that one bad sector does not cost the
/// ledger. The checkpoint is made only once the file could be opened.
pub fn draft_segment(
    volume: &Arc<Volume>,
    number: u64,
    segment_size: u64,
    checkpoint: impl FnOnce() -> Vec<u8>,
) -> io::Result<Segment> {
    let segment = Segment::open(volume, Name::new(number, number), Status::Draft)?;
    let mut frame = Frame::default();
    frame.directory.changes = checkpoint();
    let length = frame.directory.changes.len();
    if segment_size >= MIN_PADDED_SEGMENT_BYTES {
        frame.pad_changes_to_multiple_of(SECTOR_BYTES as usize);
    }
    segment.append(Kind::Checkpoint, &mut frame)?;
    frame.directory.changes.truncate(length);
    segment.append(Kind::Checkpoint, &mut frame)?;
    Ok(segment)
}

/// Leaves out the entries that the frame itself releases. Only their seqs are still recorded.
pub fn drop_released_entries(frame: &mut Frame) {
    let mut released = AHashMap::<QueueId, RangeSet>::new();
    for change in Change::decode_all(&frame.directory.changes) {
        if let Change::Released(span) = change {
            released.entry(span.queue).or_default().insert_range(span.seqs);
        }
    }
    let is_released = |entry: LogEntry<'_>| {
        released.get(&entry.key.queue).is_some_and(|seqs| seqs.contains(entry.key.seq))
    };
    if released.is_empty() || !frame.directory.entries.iter().any(is_released) {
        return;
    }

    let mut kept = Frame::default();
    let mut copied = None;
    let mut dropped = Vec::<SeqSpan>::new();
    for entry in frame.directory.entries.iter() {
        if !is_released(entry) {
            kept.copy_entry(entry, frame.body(entry.body), &mut copied);
        } else if !dropped.last_mut().is_some_and(|span| span.absorb(&entry.to_span())) {
            dropped.push(entry.to_span());
        }
    }
    dropped.into_iter().for_each(|span| Change::Live(span).encode(&mut kept.directory.changes));
    kept.directory.changes.append(&mut frame.directory.changes);
    kept.standings.append(&mut frame.standings);
    *frame = kept;
}
