//! What survives a crash: queues of entries in an append-only log. It knows nothing of MQTT.
//!
//! An entry is a private note and a body that many entries may share, under a queue and a seq.
//! It is live until released. A write passes through `journal`, `commit`, `frame` and `ledger`;
//! `read` finds it again by `index`; `sweep` and `compact` give its space back. The format is
//! described in docs/storage.md.
//!
//! Lock order: surveys, writer, a segment's index, ledger, reserve, segment list, journal.

mod awaited;
mod change;
mod commit;
mod compact;
mod disk;
mod encoding;
mod entry;
mod frame;
mod index;
mod journal;
mod ledger;
mod name;
mod range_set;
mod read;
mod recovery;
mod scan;
mod segment;
mod space;
mod stop_note;
mod stopwatch;
mod survey;
mod sweep;
#[cfg(test)]
mod tests;
mod threads;
mod tickets;
mod volume;

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

pub use self::awaited::{Bodies, Wait};
pub use self::disk::{Disk, DiskFile, Folder, SimulatedDisk};
pub use self::journal::Journal;
pub use self::range_set::RangeSet;
pub use self::threads::Threads;
pub use self::tickets::Ticket;

use self::commit::Writer;
use self::journal::Intake;
use self::ledger::Ledger;
use self::read::Bookmarks;
use self::recovery::Log;
use self::segment::Segment;
use self::space::Space;
use self::stopwatch::Stopwatch;
use self::sweep::Surveys;
use self::threads::Signal;
use self::tickets::Tickets;
use self::volume::Volume;

/// No working disk takes this long over a commit.
const STUCK_AFTER: Duration = Duration::from_secs(15);

/// Names a queue. No id is used twice, also across restarts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub u64);

impl QueueId {
    /// The queues from 1 to this one always exist.
    pub const LAST_RESERVED: Self = Self(15);
}

/// One queue's copy of a body that is being appended.
#[derive(Clone, Copy, Debug)]
pub struct Placement<'a> {
    pub queue: QueueId,
    /// A few bytes that belong to this copy alone.
    pub note: &'a [u8],
    /// Filled in by [`Journal::append`]. Each queue counts from 1.
    pub seq: u64,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The size at which the store is full. `None` means 16 GiB, or half of the space that the
    /// store could take when it was opened, if that is less.
    pub max_size: Option<u64>,
    /// The size at which a segment is sealed. A small store uses smaller ones.
    pub segment_size: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_size: None, segment_size: 64 << 20 }
    }
}

/// Whether new messages should be stored. This is advice: the journal refuses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pressure {
    Fine = 0,
    /// Writing has fallen behind.
    Busy = 1,
    /// The maximum size is reached, or the disk is full.
    Full = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The size of the log, without the reserve and any files set aside.
    pub disk_bytes: u64,
    pub segments: usize,
    pub syncs: u64,
    pub sync_time: Duration,
}

/// Every queue that existed when the store was opened, the reserved ones included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovered {
    pub queues: HashMap<QueueId, RecoveredQueue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecoveredQueue {
    pub live: RangeSet,
    /// The bytes appended less those that releases stated. Zero whenever the queue is empty.
    pub body_bytes: u64,
    /// In key order.
    pub marks: Vec<(u64, u128)>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the data folder {} is in use by another broker", path.display())]
    Locked { path: PathBuf },
    #[error("cannot write to the data folder {}: {source}", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
    #[error(
        "the data folder has format {found}, from a newer divvy; this one reads up to {supported}"
    )]
    NewerFormat { found: u32, supported: u32 },
    #[error("cannot open the data folder: {0}")]
    Io(#[from] io::Error),
}

pub struct Store {
    intake: Intake,
    tickets: Tickets,
    writer: Mutex<Writer>,
    committing: Stopwatch,
    ledger: RwLock<Ledger>,
    /// In log order. The last is the active one.
    segments: RwLock<Arc<Vec<Arc<Segment>>>>,
    bookmarks: Bookmarks,
    space: Space,
    surveys: Mutex<Surveys>,
    /// About how much garbage has arisen since the last sweep.
    unswept_bytes: AtomicU64,
    maintenance_due: Signal,
    volume: Arc<Volume>,
}

impl Store {
    /// Opens the store on `disk`, or creates one there.
    pub fn open(disk: impl Disk, options: Options) -> Result<(Arc<Self>, Recovered), OpenError> {
        let volume = Arc::new(Volume::new(disk));
        let Log { sealed: mut segments, active, growth, ledger } = recovery::recover(&volume)?;
        ledger.check_headroom()?;
        segments.push(Arc::clone(&active));
        let used = total_length(&segments);
        let recovered = ledger.recovered();
        let store = Self {
            intake: Intake::new(&ledger),
            tickets: Tickets::default(),
            writer: Mutex::new(Writer::new(active, growth)),
            committing: Stopwatch::default(),
            ledger: RwLock::new(ledger),
            segments: RwLock::new(Arc::new(segments)),
            bookmarks: Bookmarks::default(),
            space: Space::open(&*volume.disk, &options, used)?,
            surveys: Mutex::default(),
            // For all that is known so far, the whole log is garbage.
            unswept_bytes: AtomicU64::new(used),
            maintenance_due: Signal::default(),
            volume,
        };
        store.restore_reserve()?;
        // Moves off a damaged segment. If that fails, maintenance tries again and reports it.
        _ = store.roll_if_due(&mut store.writer.lock());
        store.volume.check()?;
        Ok((Arc::new(store), recovered))
    }

    /// Locks the journal. The lock is never held during I/O.
    pub fn journal(&self) -> Journal<'_> {
        self.intake.journal()
    }

    pub fn is_synced(&self, ticket: Ticket) -> bool {
        self.tickets.is_synced(ticket)
    }

    /// Resolves once all that has been written so far is on disk.
    pub async fn all_synced(&self) {
        let ticket = self.journal().ticket_with_deferred();
        poll_fn(|task| match self.poll_synced(ticket, task.waker()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }

    /// Like [`Store::is_synced`], but if the answer is no, `waker` is woken when it changes.
    pub fn poll_synced(&self, ticket: Ticket, waker: &Waker) -> bool {
        self.tickets.poll_synced(ticket, waker)
    }

    /// Whether nothing can be acknowledged: a commit has hung or waited for space for 15 seconds,
    /// or the store has failed. Never waits for the disk.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck_at(Instant::now())
    }

    fn is_stuck_at(&self, now: Instant) -> bool {
        self.committing.elapsed(now) >= STUCK_AFTER || self.volume.check().is_err()
    }

    pub fn pressure(&self) -> Pressure {
        self.intake.pressure()
    }

    /// How much more can be appended before the store is full. Takes the journal's lock.
    ///
    /// Ask before appending a body of megabytes: a commit that outgrows both the disk and the
    /// reserve holds up every later one until space is freed from outside.
    pub fn room(&self) -> u64 {
        self.intake.room()
    }

    pub fn max_size(&self) -> u64 {
        self.space.max_size()
    }

    /// Changes [`Options::max_size`].
    pub fn set_max_size(&self, max_size: Option<u64>) {
        self.space.set_max_size(max_size);
        self.refresh_room();
        // If the store is now full, this makes a sweep due.
        self.unswept_bytes.fetch_add(1, Relaxed);
        self.maintenance_due.raise();
    }

    pub fn stats(&self) -> Stats {
        let segments = self.segments();
        Stats {
            disk_bytes: total_length(&segments),
            segments: segments.len(),
            syncs: self.volume.syncs(),
            sync_time: self.volume.sync_time(),
        }
    }

    /// The segments as they are now. They stay readable whatever compaction does meanwhile.
    fn segments(&self) -> Arc<Vec<Arc<Segment>>> {
        Arc::clone(&self.segments.read())
    }

    fn used_bytes(&self) -> u64 {
        total_length(&self.segments())
    }
}

fn total_length(segments: &[Arc<Segment>]) -> u64 {
    segments.iter().map(|segment| segment.length()).sum()
}
