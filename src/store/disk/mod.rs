//! What the store needs from a file system, so that tests can supply one that fails.

mod folder;
mod simulated;

use std::io;
use std::ops::Range;

pub use folder::Folder;
pub use simulated::SimulatedDisk;

/// The unit in which a disk goes bad, as reads through the page cache see it.
pub(super) const SECTOR_BYTES: u64 = 4096;

/// One flat folder. Changes to its names may be lost, in any order, until [`Disk::sync`].
pub trait Disk: Send + Sync + 'static {
    fn list(&self) -> io::Result<Vec<String>>;
    /// Opens a file for reading and writing, and creates it if it is missing.
    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    fn available_bytes(&self) -> io::Result<u64>;
}

/// An open file. It stays readable after its name is removed.
pub trait DiskFile: Send + Sync {
    fn length(&self) -> io::Result<u64>;
    /// Fills the whole buffer.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes all the bytes, or fails having written any part of them.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    /// Claims space for these bytes, whose contents are then unknown. The file grows if need be.
    fn allocate(&self, bytes: Range<u64>) -> io::Result<()>;
    /// Whether the file takes less space than its length.
    fn is_sparse(&self) -> io::Result<bool>;
    fn sync(&self) -> io::Result<()>;
}

pub fn is_out_of_space(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
