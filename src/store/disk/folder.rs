//! The real disk.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, FallocateFlags};
use rustix::io::Errno;

use super::{Disk, DiskFile};
use crate::store::OpenError;

/// The unit of `st_blocks`.
const STAT_BLOCK_BYTES: u64 = 512;

/// A data folder, locked against other brokers for as long as this value lives.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// Kept open so that syncing works when the process has no descriptor to spare.
    directory: File,
    _lock: File,
}

impl Folder {
    /// Creates the folder if it is missing, private to its owner, and locks it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref().to_owned();
        let lock = match create_folder(&path).and_then(|()| open_private(&path.join("lock"))) {
            Ok(lock) => lock,
            Err(source) => return Err(OpenError::Unwritable { path, source }),
        };
        match lock.try_lock() {
            Ok(()) => Ok(Self { directory: File::open(&path)?, path, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(OpenError::Locked { path }),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

fn create_folder(path: &Path) -> io::Result<()> {
    let missing = std::path::absolute(path)?.ancestors().take_while(|path| !path.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    // A new folder survives a power cut only once its parent is synced.
    for parent in path.canonicalize()?.ancestors().skip(1).take(missing) {
        File::open(parent)?.sync_all()?;
    }
    Ok(rustix::fs::access(path, Access::WRITE_OK)?)
}

fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

impl Disk for Folder {
    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let path = self.path.join(name);
        match open_private(&path) {
            Ok(file) => Ok(Box::new(file)),
            Err(error) => Err(io::Error::new(error.kind(), format!("{}: {error}", path.display()))),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        self.directory.sync_all()
    }

    fn available_bytes(&self) -> io::Result<u64> {
        let status = rustix::fs::fstatvfs(&self.directory)?;
        Ok(status.f_bavail.saturating_mul(status.f_frsize))
    }
}

impl DiskFile for File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn allocate(&self, bytes: Range<u64>) -> io::Result<()> {
        match rustix::fs::fallocate(
            self,
            FallocateFlags::empty(),
            bytes.start,
            bytes.end - bytes.start,
        ) {
            // ZFS reports success, and only makes the file longer.
            Ok(()) if self.metadata()?.blocks() * STAT_BLOCK_BYTES < bytes.end => {
                write_noise(self, bytes)
            }
            Err(Errno::OPNOTSUPP) => write_noise(self, bytes),
            result => Ok(result?),
        }
    }

    fn is_sparse(&self) -> io::Result<bool> {
        let metadata = self.metadata()?;
        Ok(metadata.blocks() * STAT_BLOCK_BYTES < metadata.len())
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

/// Zeros or a pattern would take no space on a file system that compresses or deduplicates.
fn write_noise(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let (mut noise, mut random) = (vec![0; 1 << 16], fastrand::Rng::new());
    for offset in bytes.clone().step_by(noise.len()) {
        noise.truncate((bytes.end - offset) as usize);
        random.fill(&mut noise);
        file.write_all_at(&noise, offset)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn space_that_is_claimed_by_writing_holds_no_block_twice() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_noise(file.as_file(), 0..200_000).unwrap();
        let bytes = fs::read(file.path()).unwrap();
        let blocks: HashSet<_> = bytes.chunks(100).collect();
        assert_eq!((bytes.len(), blocks.len()), (200_000, 2000));
    }
}
