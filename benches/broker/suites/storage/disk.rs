//! What the disk does without a broker, and how much of it a broker uses.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

/// Disk use has settled once it has not changed for this long.
const QUIET_PERIOD: Duration = Duration::from_secs(5);
const SETTLE_LIMIT: Duration = Duration::from_secs(60);

/// A plain file that is appended to and synced.
pub struct PlainLog {
    file: File,
    block: Vec<u8>,
}

impl PlainLog {
    pub fn create(folder: &Path, bytes_per_sync: usize) -> Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, block: vec![b'x'; bytes_per_sync] })
    }

    pub fn append_and_sync(&mut self) -> Result<()> {
        self.file.write_all(&self.block)?;
        Ok(self.file.sync_data()?)
    }
}

/// The blocks taken by everything under `path`. A file that is deleted meanwhile takes none.
pub fn used_bytes(path: &Path) -> u64 {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let own = fs::metadata(path).map_or(0, |metadata| metadata.blocks() * 512);
    own + entries.map(|entry| used_bytes(&entry.path())).sum::<u64>()
}

/// Space is given back in the background, so this waits for that to end.
pub fn settled_bytes(path: &Path) -> u64 {
    let (started, mut used) = (Instant::now(), used_bytes(path));
    loop {
        thread::sleep(QUIET_PERIOD);
        let before = std::mem::replace(&mut used, used_bytes(path));
        if used == before || started.elapsed() > SETTLE_LIMIT {
            return used;
        }
    }
}
