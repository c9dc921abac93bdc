//! Space that is kept back so that a full disk stays usable.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::disk::{Disk, DiskFile, SECTOR_BYTES, is_out_of_space};

/// The most that is freed beyond what a write needs. It lasts for hundreds of small commits.
const MAX_EXTRA_BYTES: u64 = 128 << 10;
/// The reserve grows in steps, so that a commit that needs it waits for only one.
const GROWTH_STEP_BYTES: u64 = 4 << 20;

/// A file that holds nothing but space. A write that finds the disk full cuts a piece off it.
///
/// Whatever filled the disk is likely to take any space that is freed. So a piece is little more
/// than one write needs, and that write follows at once, under the file's lock.
pub struct Reserve {
    file: Mutex<Box<dyn DiskFile>>,
    /// These two change only under the lock.
    held_bytes: AtomicU64,
    /// The most that it has held. It is whole when it holds that again.
    whole_bytes: AtomicU64,
    is_in_use: AtomicBool,
}

impl Reserve {
    pub fn open(disk: &dyn Disk) -> io::Result<Self> {
        let file = disk.open("reserve")?;
        let held_bytes = if file.is_sparse()? { 0 } else { file.length()? };
        Ok(Self {
            file: Mutex::new(file),
            held_bytes: AtomicU64::new(held_bytes),
            whole_bytes: AtomicU64::new(held_bytes),
            is_in_use: AtomicBool::new(held_bytes == 0),
        })
    }

    pub fn held_bytes(&self) -> u64 {
        self.held_bytes.load(Relaxed)
    }

    /// True from when a write finds the disk full until the reserve is whole and there is room.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use.load(Relaxed)
    }

    /// Runs a small `write`, and runs it again with a piece of the reserve if the disk is full.
    pub fn cover<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match write() {
            Err(error) if is_out_of_space(&error) => self.spend_on(0, write),
            result => result,
        }
    }

    /// Writes to `file`, with as many pieces as that takes. Spends none if all would not do.
    pub fn write_at(
        &self,
        disk: &dyn Disk,
        file: &dyn DiskFile,
        bytes: &[u8],
        offset: u64,
    ) -> io::Result<()> {
        let write = || file.write_at(bytes, offset);
        let mut result = write();
        while result.as_ref().is_err_and(is_out_of_space) {
            self.start_using();
            let needed = (offset + bytes.len() as u64).saturating_sub(file.length()?);
            let held = self.held_bytes();
            if held == 0 || held.saturating_add(disk.available_bytes()?) < needed {
                break;
            }
            result = self.spend_on(needed, write);
        }
        result
    }

    fn spend_on<T>(&self, needed: u64, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let file = self.file.lock();
        self.start_using();
        let extra = (self.held_bytes() / 16).clamp(SECTOR_BYTES, MAX_EXTRA_BYTES);
        let left = self.held_bytes().saturating_sub(needed + extra);
        self.held_bytes.store(left, Relaxed);
        file.truncate(left)?;
        match write() {
            // Some file systems reuse freed blocks only after a sync.
            Err(error) if is_out_of_space(&error) => file.sync().and_then(|()| write()),
            result => result,
        }
    }

    fn start_using(&self) {
        if !self.is_in_use.swap(true, Relaxed) {
            tracing::warn!("the disk is full: no new messages are stored until space comes back");
        }
    }

    /// Grows until it is whole and has `wanted` bytes, if that leaves room for messages. While it is in use it takes any
    /// space that has come free, before another program does.
    pub fn refill(&self, disk: &dyn Disk, wanted: u64) -> io::Result<()> {
        loop {
            let file = self.file.lock();
            let (held, available) = (self.held_bytes(), disk.available_bytes()?);
            let whole = self.whole_bytes.fetch_max(held, Relaxed);
            let missing = wanted.max(whole).saturating_sub(held);
            let claim = match available >= missing + wanted / 4 {
                true if missing == 0 => {
                    self.is_in_use.store(false, Relaxed);
                    return Ok(());
                }
                true => missing,
                false if self.is_in_use() => missing.min(available),
                false => 0,
            };
            if claim == 0 {
                return Ok(());
            }
            let end = held + claim.min(GROWTH_STEP_BYTES);
            match file.allocate(held..end) {
                Ok(()) => self.held_bytes.store(end, Relaxed),
                Err(error) if is_out_of_space(&error) => return file.truncate(held),
                Err(error) => return Err(error),
            }
        }
    }

    /// Shows that the disk works, by a write and a sync that no cache can answer.
    pub fn probe_disk(&self) -> io::Result<()> {
        let file = self.file.lock();
        file.write_at(b"probe", 0)?;
        file.sync()
    }
}
