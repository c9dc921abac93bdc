//! The file under a segment: its name, and what is done when parts of it are bad.

use std::collections::BTreeSet;
use std::fmt::Arguments;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustix::io::Errno;

use super::disk::{DiskFile, SECTOR_BYTES};
use super::name::{Name, Status};
use super::volume::Volume;

/// An open segment file. Its name on disk always tells its status, and once damage is found in it,
/// it is never deleted. Writes that find the disk full draw on the reserve.
pub struct SegmentFile {
    name: Name,
    /// Always open, so that reading needs no descriptor and goes on after the file is retired.
    file: Box<dyn DiskFile>,
    volume: Arc<Volume>,
    status: Mutex<Status>,
    /// Set even if the file could not be renamed to say so.
    damaged: AtomicBool,
    /// Their offsets. They are not tried again, since a disk may take many seconds to give up.
    bad_sectors: Mutex<BTreeSet<u64>>,
}

impl SegmentFile {
    /// Creates the file if it is missing.
    pub fn open(volume: &Arc<Volume>, name: Name, status: Status) -> io::Result<Self> {
        if status == Status::Damaged {
            volume.note_damage();
        }
        Ok(Self {
            name,
            file: volume.create(&name.file(status))?,
            volume: Arc::clone(volume),
            status: Mutex::new(status),
            damaged: AtomicBool::new(status == Status::Damaged),
            bad_sectors: Mutex::default(),
        })
    }

    pub fn salt(&self) -> u64 {
        self.name.salt
    }

    pub fn length(&self) -> io::Result<u64> {
        self.file.length()
    }

    /// Fills the buffer. A sector that a working disk cannot read is reported as damage and read
    /// as zeros, so that checksums then tell what is lost with it.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let sectors = offset - offset % SECTOR_BYTES..offset + buffer.len() as u64;
        let is_known_bad =
            self.is_damaged() && self.bad_sectors.lock().range(sectors).next().is_some();
        let result = match is_known_bad {
            true => self.read_by_sector(buffer, offset),
            false => match self.file.read_at(buffer, offset) {
                Err(error) if is_unreadable(&error) => self.read_by_sector(buffer, offset),
                result => result,
            },
        };
        result.map_err(|error| {
            let file = self.name.file(*self.status.lock());
            io::Error::new(error.kind(), format!("cannot read {file}: {error}"))
        })
    }

    fn read_by_sector(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let first_bytes = (SECTOR_BYTES - offset % SECTOR_BYTES).min(buffer.len() as u64);
        let (first, rest) = buffer.split_at_mut(first_bytes as usize);
        let mut offset = offset;
        for part in [first].into_iter().chain(rest.chunks_mut(SECTOR_BYTES as usize)) {
            if !self.read_sector(part, offset)? {
                part.fill(0);
            }
            offset += part.len() as u64;
        }
        Ok(())
    }

    /// Returns false if the sector is bad.
    fn read_sector(&self, part: &mut [u8], offset: u64) -> io::Result<bool> {
        let sector = offset - offset % SECTOR_BYTES;
        if self.bad_sectors.lock().contains(&sector) {
            return Ok(false);
        }
        let read = self.file.read_at(part, offset).or_else(|error| {
            // A disk that is away for a moment fails every read, and has lost nothing.
            if is_unreadable(&error) {
                self.volume.reserve.probe_disk().map_err(io::Error::other)?;
            }
            self.file.read_at(part, offset)
        });
        match read {
            Err(error) if is_unreadable(&error) => {
                self.bad_sectors.lock().insert(sector);
                let bytes = sector..sector + SECTOR_BYTES;
                self.report_damage(format_args!("bytes {bytes:?} cannot be read: {error}"));
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.volume.reserve.write_at(&*self.volume.disk, &*self.file, bytes, offset)
    }

    /// For bytes that only make later writes faster. It does not draw on the reserve.
    pub fn write_if_room(&self, bytes: &[u8], offset: u64) {
        _ = self.file.write_at(bytes, offset);
    }

    pub fn truncate(&self, length: u64) -> io::Result<()> {
        self.file.truncate(length)
    }

    /// Removes what a failed write left from `offset` on. If that fails too, so does the store,
    /// since the remains could end up behind a shorter frame.
    pub fn undo_write(&self, offset: u64) {
        if let Err(error) = self.file.truncate(offset) {
            self.volume.fail(error);
        }
    }

    pub fn sync(&self) -> io::Result<()> {
        self.volume.sync_file(&*self.file)
    }

    /// Turns a draft into part of the log.
    pub fn publish(&self) -> io::Result<()> {
        self.rename(&mut self.status.lock(), Status::Sound)?;
        self.volume.sync_names()
    }

    /// Deletes the file, or sets it aside if it is damaged.
    pub fn retire(&self) -> io::Result<()> {
        let mut status = self.status.lock();
        *status = self.name.retire(&self.volume, *status, self.is_damaged())?;
        Ok(())
    }

    fn rename(&self, status: &mut Status, to: Status) -> io::Result<()> {
        self.volume.rename(&self.name.file(*status), &self.name.file(to))?;
        *status = to;
        Ok(())
    }

    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Relaxed)
    }

    /// Logs the damage, and makes sure that the file is never deleted.
    pub fn report_damage(&self, what: Arguments<'_>) {
        let mut status = self.status.lock();
        self.damaged.store(true, Relaxed);
        self.volume.note_damage();
        if *status == Status::Sound
            && let Err(error) = self.rename(&mut status, Status::Damaged)
        {
            tracing::warn!("cannot rename a damaged file: {error}");
        }
        tracing::error!("{} is damaged and will be kept: {what}", self.name.file(*status));
    }

    pub fn report_lost_frames(&self, bytes: &Range<u64>) {
        self.report_damage(format_args!("what was committed in bytes {bytes:?} is lost"));
    }
}

/// A bad sector, or a file that was cut short while it was open.
fn is_unreadable(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::IO) || error.kind() == ErrorKind::UnexpectedEof
}

impl Drop for SegmentFile {
    fn drop(&mut self) {
        if *self.status.get_mut() == Status::Draft {
            // If this fails, the next start removes the draft.
            _ = self.retire();
        }
    }
}
