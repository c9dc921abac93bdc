//! The disk as the store uses it: a full one draws on the reserve, and a failed sync is final.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::disk::{Disk, DiskFile};
use super::reserve::Reserve;

type FailureHandler = Box<dyn Fn(&io::Error) + Send + Sync>;

/// Every sync of the log goes through this, so that after one has failed no other can succeed.
pub struct Volume {
    pub disk: Arc<dyn Disk>,
    pub reserve: Reserve,
    syncs: AtomicU64,
    sync_nanoseconds: AtomicU64,
    has_damage: AtomicBool,
    failure: OnceLock<io::Error>,
    on_failure: Mutex<Option<FailureHandler>>,
}

impl Volume {
    pub fn open(disk: Arc<dyn Disk>) -> io::Result<Self> {
        Ok(Self {
            reserve: Reserve::open(&*disk)?,
            disk,
            syncs: AtomicU64::new(0),
            sync_nanoseconds: AtomicU64::new(0),
            has_damage: AtomicBool::new(false),
            failure: OnceLock::new(),
            on_failure: Mutex::new(None),
        })
    }

    /// Opens a file, or creates it.
    pub fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.reserve.cover(|| self.disk.open(name))
    }

    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.reserve.cover(|| self.disk.rename(from, to))
    }

    /// On a copy-on-write file system, even this takes space.
    pub fn remove(&self, name: &str) -> io::Result<()> {
        self.reserve.cover(|| self.disk.remove(name))
    }

    pub fn sync_file(&self, file: &dyn DiskFile) -> io::Result<()> {
        self.sync(|| file.sync())
    }

    pub fn sync_names(&self) -> io::Result<()> {
        self.sync(|| self.disk.sync())
    }

    /// The kernel may drop the pages that it failed to write and report success the next time, so
    /// a sync is never tried again.
    fn sync(&self, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let started = Instant::now();
        if let Err(error) = sync() {
            self.fail(error);
        }
        self.syncs.fetch_add(1, Relaxed);
        self.sync_nanoseconds.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        self.check()
    }

    pub fn syncs(&self) -> u64 {
        self.syncs.load(Relaxed)
    }

    pub fn sync_time(&self) -> Duration {
        Duration::from_nanos(self.sync_nanoseconds.load(Relaxed))
    }

    pub fn note_damage(&self) {
        self.has_damage.store(true, SeqCst);
    }

    /// Whether any has been found, or a damaged file opened.
    pub fn has_damage(&self) -> bool {
        self.has_damage.load(SeqCst)
    }

    /// Stops the store for good. Returns the error that [`Volume::check`] gives from now on.
    pub fn fail(&self, error: io::Error) -> io::Error {
        let first = self.failure.get_or_init(|| error);
        self.report_failure();
        failed(first)
    }

    /// Fails if the store has stopped.
    pub fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(failed(cause)))
    }

    pub fn on_failure(&self, handler: FailureHandler) {
        *self.on_failure.lock() = Some(handler);
        self.report_failure();
    }

    fn report_failure(&self) {
        let Some(error) = self.failure.get() else { return };
        let handler = self.on_failure.lock().take();
        if let Some(handler) = handler {
            handler(error);
        }
    }
}

fn failed(cause: &io::Error) -> io::Error {
    io::Error::other(format!("the store has failed: {cause}"))
}
