//! How much room is left, and the reserve that keeps a full disk usable.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Options;
use super::disk::{DiskFile, is_out_of_space};
use super::journal::JournalBuffer;
use super::log::Log;
use super::volume::Volume;

const DEFAULT_MAX_SIZE: u64 = 16 << 30;
const MAX_RESERVE_BYTES: u64 = 64 << 20;
const MIN_SCALED_SEGMENT_BYTES: u64 = 4096;

/// Works out the *room*: how much more may be stored before the log reaches its maximum size or
/// the disk ends. The journal turns that into the pressure that publishers see.
pub struct Space {
    max_size: AtomicU64,
    default_max_size: u64,
    largest_segment_size: u64,
    /// What the log can grow to: the maximum size, or less on a disk that cannot hold that.
    capacity: AtomicU64,
    reserve: Mutex<Reserve>,
    /// What may still be written, before the next measurement, that could have been avoided.
    overdraft: AtomicU64,
    buffer: Arc<JournalBuffer>,
    log: Arc<Log>,
    volume: Arc<Volume>,
}

/// A file that holds nothing but space. While it is given up, the store is full.
struct Reserve {
    file: Box<dyn DiskFile>,
    held_bytes: u64,
}

impl Space {
    pub fn open(
        options: &Options,
        buffer: Arc<JournalBuffer>,
        log: Arc<Log>,
        volume: Arc<Volume>,
    ) -> io::Result<Self> {
        let (disk, used) = (&volume.disk, log.length());
        let file = disk.open("reserve")?;
        let held_bytes = file.length()?;
        let within_reach = disk.available_bytes()?.saturating_add(used + held_bytes);
        let default_max_size = DEFAULT_MAX_SIZE.min(within_reach / 2);
        let max_size = options.max_size.unwrap_or(default_max_size);
        Ok(Self {
            max_size: AtomicU64::new(max_size),
            default_max_size,
            largest_segment_size: options.segment_size,
            capacity: AtomicU64::new(max_size),
            reserve: Mutex::new(Reserve { file, held_bytes }),
            overdraft: AtomicU64::new(0),
            buffer,
            log,
            volume,
        })
    }

    pub fn max_size(&self) -> u64 {
        self.max_size.load(Relaxed)
    }

    pub fn set_max_size(&self, max_size: Option<u64>) {
        self.max_size.store(max_size.unwrap_or(self.default_max_size), Relaxed);
    }

    /// Space comes back a segment at a time, so segments stay small next to the capacity.
    pub fn segment_size(&self) -> u64 {
        let scaled = (self.capacity.load(Relaxed) / 16).max(MIN_SCALED_SEGMENT_BYTES);
        scaled.min(self.largest_segment_size)
    }

    fn reserve_size(&self) -> u64 {
        (self.capacity.load(Relaxed) / 4).clamp(1, MAX_RESERVE_BYTES)
    }

    /// Works out how much more may be written, and passes that to `publish`.
    fn measure_room(&self, publish: impl FnOnce(u64)) {
        // The lock keeps a stale measurement from being published over a newer one.
        let reserve = self.reserve.lock();
        // A disk that cannot say how full it is will still refuse a write when it is.
        let available = self.volume.disk.available_bytes().unwrap_or(u64::MAX);
        let (used, max_size) = (self.log.length(), self.max_size());
        let within_reach = available.saturating_add(used + reserve.held_bytes);
        self.capacity.store(max_size.min(within_reach), Relaxed);
        // Half of the reserve is for releases and compaction alone. The rest is offered by halves,
        // since what was drawn before this measurement may not have been written yet.
        let spare = (within_reach - used).saturating_sub(self.reserve_size() / 2);
        self.overdraft.store(spare / 2, Relaxed);
        let on_disk = if reserve.held_bytes == 0 { 0 } else { available };
        publish(max_size.saturating_sub(used).min(on_disk));
    }

    /// Notes a write that had to be made although the store is full.
    pub fn overdraw(&self, bytes: u64) {
        self.overdraft.update(Relaxed, Relaxed, |left| left.saturating_sub(bytes));
    }

    /// Whether whatever causes such writes must stop, or the disk may have no room for a commit.
    pub fn is_overdrawn(&self) -> bool {
        self.overdraft.load(Relaxed) == 0
    }

    /// Like `measure`, once the frame that was taken from the journal is part of the log.
    pub fn measure_after_commit(&self) {
        self.measure_room(|room| self.buffer.set_written(room));
    }

    pub fn measure(&self) {
        self.measure_room(|room| self.buffer.set_room(room));
    }

    /// Runs `write`, and once more with the reserve given up if the disk is full.
    pub fn with_reserve<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match write() {
            Err(error) if is_out_of_space(&error) => {
                self.give_up_reserve()?;
                write()
            }
            result => result,
        }
    }

    fn give_up_reserve(&self) -> io::Result<()> {
        let mut reserve = self.reserve.lock();
        if reserve.held_bytes > 0 {
            tracing::warn!("the disk is full: no new messages are stored until space comes back");
            reserve.held_bytes = 0;
            self.buffer.set_room(0);
            reserve.file.truncate(0)?;
            // Some file systems reuse freed blocks only after a sync.
            self.volume.sync_file(&*reserve.file)?;
        }
        Ok(())
    }

    /// Claims the reserve if it is given up or too small, provided that some room remains.
    pub fn restore_reserve(&self) -> io::Result<()> {
        self.measure();
        let wanted = self.reserve_size();
        let mut reserve = self.reserve.lock();
        let missing = wanted.saturating_sub(reserve.held_bytes);
        if missing > 0 && self.volume.disk.available_bytes()? >= missing + wanted / 4 {
            match reserve.file.allocate(wanted) {
                Ok(()) => reserve.held_bytes = wanted,
                Err(error) if is_out_of_space(&error) => {
                    reserve.file.truncate(reserve.held_bytes)?
                }
                Err(error) => return Err(error),
            }
        }
        drop(reserve);
        self.measure();
        Ok(())
    }
}
