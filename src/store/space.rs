//! How large the log may grow, and how much room is left.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::journal::{Journal, JournalBuffer};
use super::log::Log;
use super::shares::TIGHT;
use super::volume::Volume;
use super::{Options, QueueId, Shares};

const DEFAULT_MAX_SIZE: u64 = 16 << 30;
const MAX_RESERVE_BYTES: u64 = 64 << 20;
const MIN_SCALED_SEGMENT_BYTES: u64 = 4096;
/// The queue and key of the mark that holds the highest default maximum size so far.
const PEAK_MARK: (QueueId, u64) = (QueueId::LAST_RESERVED, 0);

/// Works out the *room*: how much more may be stored before the log reaches its maximum size or
/// the disk ends. The journal turns that into the pressure that publishers see.
///
/// It measures after every commit and every sweep. The results can be read without a lock.
pub struct Space {
    /// Locked while measuring, so that an older result is never published over a newer one.
    settings: Mutex<Settings>,
    largest_segment_size: u64,
    max_size: AtomicU64,
    steady_max_size: AtomicU64,
    /// What the log can grow to: the maximum size, or less on a disk that cannot hold that.
    capacity: AtomicU64,
    /// How much may still be stored in spite of a full store, until the next measurement.
    overdraft: AtomicU64,
    buffer: Arc<JournalBuffer>,
    log: Arc<Log>,
    volume: Arc<Volume>,
}

struct Settings {
    max_size: Option<u64>,
    /// What a cluster's stream has room for.
    ceiling: u64,
    peak_default: u64,
    /// The free space when the disk last said what it was.
    available_bytes: u64,
}

impl Space {
    pub fn open(
        options: &Options,
        buffer: Arc<JournalBuffer>,
        log: Arc<Log>,
        volume: Arc<Volume>,
    ) -> io::Result<Self> {
        let peak_default = log.ledger().mark(PEAK_MARK.0, PEAK_MARK.1).unwrap_or(0) as u64;
        let available_bytes = volume.disk.available_bytes()?;
        let space = Self {
            settings: Mutex::new(Settings {
                max_size: options.max_size,
                ceiling: u64::MAX,
                peak_default,
                available_bytes,
            }),
            largest_segment_size: options.segment_size,
            max_size: AtomicU64::new(0),
            steady_max_size: AtomicU64::new(0),
            capacity: AtomicU64::new(0),
            overdraft: AtomicU64::new(0),
            buffer,
            log,
            volume,
        };
        space.refill_reserve()?;
        Ok(space)
    }

    pub fn max_size(&self) -> u64 {
        self.max_size.load(Relaxed)
    }

    pub fn steady_max_size(&self) -> u64 {
        self.steady_max_size.load(Relaxed)
    }

    pub fn set_max_size(&self, max_size: Option<u64>) {
        self.settings.lock().max_size = max_size;
        self.measure();
    }

    pub fn set_ceiling(&self, bytes: u64) {
        self.settings.lock().ceiling = bytes;
        self.measure();
    }

    /// Space comes back a segment at a time, so segments stay small next to the capacity.
    pub fn segment_size(&self) -> u64 {
        let scaled = (self.capacity.load(Relaxed) / 16).max(MIN_SCALED_SEGMENT_BYTES);
        scaled.min(self.largest_segment_size)
    }

    /// The size at which the active segment is sealed. No sweep reaches its garbage before that.
    pub fn sealing_size(&self) -> u64 {
        let tight = (self.capacity.load(Relaxed) / TIGHT).max(MIN_SCALED_SEGMENT_BYTES);
        self.segment_size().min(if self.buffer.is_tight() { tight } else { u64::MAX })
    }

    fn reserve_size(&self) -> u64 {
        (self.capacity.load(Relaxed) / 4).clamp(1, MAX_RESERVE_BYTES)
    }

    /// Whether the reserve should grow, as it must once a crowded disk has been cleared.
    pub fn reserve_is_small(&self) -> bool {
        self.volume.reserve.held_bytes() < self.reserve_size() / 2
    }

    pub fn refill_reserve(&self) -> io::Result<()> {
        self.measure();
        self.volume.reserve.refill(&*self.volume.disk, self.reserve_size())?;
        self.measure();
        Ok(())
    }

    /// Whether a compaction can write this much and leave some of the reserve to commits.
    pub fn has_room_to_copy(&self, bytes: u64) -> bool {
        let available = self.settings.lock().available_bytes;
        let usable = self.volume.reserve.held_bytes().saturating_sub(self.reserve_size() / 8);
        bytes <= available.saturating_add(usable)
    }

    pub fn overdraw(&self, bytes: u64) {
        self.overdraft.update(Relaxed, Relaxed, |left| left.saturating_sub(bytes));
    }

    pub fn is_overdrawn(&self) -> bool {
        self.overdraft.load(Relaxed) == 0
    }

    pub fn measure(&self) {
        let settings = &mut *self.settings.lock();
        self.buffer.set_shares(self.shares(settings));
    }

    /// Like `measure`, once the frame that was taken from the journal is part of the log.
    pub fn measure_after_commit(&self) {
        let settings = &mut *self.settings.lock();
        self.buffer.set_written(self.shares(settings));
    }

    /// Also brings the sizes up to date.
    fn shares(&self, settings: &mut Settings) -> Shares {
        // Read in this order, a reserve that is growing is not counted twice.
        let (used, reserved) = (self.log.length(), self.volume.reserve.held_bytes());
        let available = self.volume.disk.available_bytes().unwrap_or(settings.available_bytes);
        settings.available_bytes = available;
        let within_reach = available.saturating_add(used + reserved);
        let (padding, index_to_come) = (self.log.active())
            .map_or((0, 0), |active| (active.padding_bytes(), active.unwritten_index_bytes()));

        let default = DEFAULT_MAX_SIZE.min(within_reach.saturating_add(padding) / 2);
        let max_size = settings.max_size.unwrap_or(default);
        // Small rises are passed over, or each would cost a commit.
        if settings.max_size.is_none() && max_size - max_size / 64 > settings.peak_default {
            settings.peak_default = max_size;
            Journal::lock(&self.buffer).set_mark(PEAK_MARK.0, PEAK_MARK.1, max_size.into());
        }
        let max_size = max_size.min(settings.ceiling);
        self.max_size.store(max_size, Relaxed);
        let steady = settings.max_size.unwrap_or(settings.peak_default).min(settings.ceiling);
        self.steady_max_size.store(steady, Relaxed);
        self.capacity.store(max_size.min(within_reach), Relaxed);

        // Half of the reserve is kept for releases and compaction. Only half of the rest is
        // offered, since what was overdrawn before this measurement may not be written yet.
        let spare = (within_reach - used).saturating_sub(self.reserve_size() / 2);
        self.overdraft.store(spare / 2, Relaxed);

        let on_disk = if self.volume.reserve.is_in_use() { 0 } else { available };
        let room = max_size.saturating_sub(used).min(on_disk);
        let sizes = (used + index_to_come, room.saturating_sub(index_to_come));
        Shares::new(sizes, self.steady_max_size(), self.log.ledger().holdings())
    }
}
