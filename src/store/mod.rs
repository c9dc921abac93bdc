//! What survives a crash: queues of entries in an append-only log. It knows nothing of MQTT.
//!
//! An entry is a private note and a body that many entries may share, under a queue and a seq.
//! It is live until released. docs/storage.md describes the format.
//!
//! | Part | Its job |
//! |---|---|
//! | `journal` | Collects work in memory. Callers write here, and get a [`Ticket`] to wait on. |
//! | `awaited` | Entries whose publishers [`Wait`] for a sync or a completion, and deferred writes. |
//! | `commit_path` | Hands the journal's work to the committer, in a cluster by way of the stream. |
//! | `committer` | Writes that work as one `frame`, syncs it, and advances the tickets. |
//! | `log` | The `segment`s on disk, and the `ledger` of which entries are live. |
//! | `reader` | Finds entries again, through each segment's `index`. |
//! | `sweeper` | Deletes and compacts segments. |
//! | `snapshot` | The log at one commit, for a backup. |
//! | `replica` | In a cluster: sends commits by way of the stream, and builds a log from it. |
//! | `space` | Says how much room is left, `shares` who may use it, and `owners` who has used it. |
//! | `volume` | The `disk`, with a `reserve` for when it is full, and syncs that fail for good. |
//!
//! Lock order: the sweeper's usages, the committer's writer, the space's settings, a segment's
//! index, the ledger, a file's status, the reserve, the segment list, the journal. The commit hold
//! ([`Store::hold_commit`]) comes after the committer's writer and before the journal.

mod awaited;
mod change;
mod clean_stop;
mod commit_clock;
mod commit_path;
mod committer;
mod compact;
mod disk;
mod encoding;
mod entry;
mod frame;
mod index;
mod journal;
mod ledger;
mod log;
mod name;
mod owners;
mod range_set;
mod reader;
mod recovery;
mod replica;
mod reserve;
mod scan;
mod segment;
mod segment_file;
mod shares;
mod snapshot;
mod space;
mod stopwatch;
mod sweeper;
#[cfg(test)]
mod tests;
mod threads;
mod tickets;
mod usage;
mod volume;

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

pub use self::awaited::{Bodies, Wait};
pub use self::commit_clock::postponed_requests;
pub use self::disk::{Disk, DiskFile, Folder, SimulatedDisk};
pub use self::entry::entry_bytes;
pub use self::journal::{Journal, Pressure};
pub use self::range_set::RangeSet;
pub use self::reader::{BodyId, Found, Visitor};
pub use self::replica::{Base, MemberFolder, Membership, Position, Rebuild, Replica, Standing};
pub use self::shares::{Attendance, Share, Shares};
pub use self::snapshot::SnapshotFile;
pub use self::threads::Threads;
pub use self::tickets::Ticket;

use self::commit_path::CommitPath;
use self::committer::Committer;
use self::journal::JournalBuffer;
use self::log::Log;
use self::reader::Reader;
use self::recovery::FoundLog;
use self::replica::Pipeline;
use self::space::Space;
use self::sweeper::Sweeper;
use self::threads::Signal;
use self::volume::Volume;
use crate::clock::Time;

/// No working disk takes this long over a commit.
const STUCK_AFTER: Duration = Duration::from_secs(15);

/// Names a queue. No id is used twice, also across restarts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub u64);

impl QueueId {
    /// The queues from 1 to this one always exist. This one is the store's own.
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
    /// store has and could still take, if that is less.
    pub max_size: Option<u64>,
    /// The size at which a segment is sealed. A small store uses smaller ones.
    pub segment_size: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_size: None, segment_size: 64 << 20 }
    }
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
    #[error(
        "the data folder belongs to a cluster; restore the [cluster] table, or run \
         `divvy cluster leave` to use it alone"
    )]
    InCluster,
    #[error("cannot open the data folder: {0}")]
    Io(#[from] io::Error),
}

/// The parts of the store, joined. It has no lock of its own, and any thread may call it.
///
/// Only `open`, `commit`, `maintain` and the reads wait for the disk. [`Store::start`] gives
/// `commit` and `maintain` a thread each; tests call them by hand.
pub struct Store {
    buffer: Arc<JournalBuffer>,
    commit_path: CommitPath,
    log: Arc<Log>,
    reader: Reader,
    sweeper: Sweeper,
    space: Arc<Space>,
    volume: Arc<Volume>,
    maintenance_due: Signal,
    spaces_next_commit: AtomicBool,
}

impl Store {
    /// Opens the store on `disk`, or creates one there.
    pub fn open(disk: impl Disk, options: Options) -> Result<(Arc<Self>, Recovered), OpenError> {
        if Membership::find(&disk)?.is_some() {
            return Err(OpenError::InCluster);
        }
        Self::open_with(Arc::new(disk), options, None)
    }

    fn open_with(
        disk: Arc<dyn Disk>,
        options: Options,
        pipeline: Option<Arc<Pipeline>>,
    ) -> Result<(Arc<Self>, Recovered), OpenError> {
        let volume = Arc::new(Volume::open(disk)?);
        let first_segment_size =
            options.segment_size.min(options.max_size.unwrap_or(u64::MAX) / 16);
        let FoundLog { sealed: mut segments, active, totals, ledger } =
            recovery::recover(&volume, first_segment_size)?;
        ledger.check_headroom()?;
        segments.push(active.clone());
        let recovered = ledger.recovered();
        let buffer = Arc::new(JournalBuffer::new(&ledger));
        let log = Arc::new(Log::new(segments, ledger));
        let space = Arc::new(Space::open(&options, buffer.clone(), log.clone(), volume.clone())?);
        let committer = Committer::new(
            active,
            totals,
            buffer.clone(),
            log.clone(),
            space.clone(),
            volume.clone(),
        );
        let store = Self {
            commit_path: CommitPath::new(committer, pipeline, buffer.clone(), volume.clone()),
            reader: Reader::new(log.clone()),
            sweeper: Sweeper::new(buffer.clone(), log.clone(), space.clone(), volume.clone()),
            maintenance_due: Signal::default(),
            spaces_next_commit: AtomicBool::new(false),
            buffer,
            log,
            space,
            volume,
        };
        // Moves off a damaged segment, and stores what `Space` has journalled. If either finds no
        // space, the store's threads try again and report it.
        _ = store.commit_path.committer().roll_if_due();
        _ = store.commit();
        store.volume.check()?;
        Ok((Arc::new(store), recovered))
    }

    /// Runs [`Store::commit`] and [`Store::maintain`] whenever they have work. A store can be
    /// started once.
    ///
    /// `on_failure` is called at most once, when the store can no longer promise durability. It
    /// runs on the thread that met the error, and must neither block nor call the store.
    pub fn start(
        self: &Arc<Self>,
        on_failure: impl Fn(&io::Error) + Send + Sync + 'static,
    ) -> io::Result<Threads> {
        self.volume.on_failure(Box::new(on_failure));
        Threads::start(self.clone())
    }

    /// Writes and syncs all that is pending, deferred entries too.
    ///
    /// After an error of kind `StorageFull` or `QuotaExceeded` the work stays pending. Any other
    /// error is final. In a cluster it only hands the work to the stream, if that has room.
    pub fn commit(&self) -> io::Result<()> {
        self.journal().write_deferred();
        self.commit_undeferred()
    }

    /// Like [`Store::commit`], but entries that are still deferred stay so.
    pub fn commit_undeferred(&self) -> io::Result<()> {
        self.commit_path.commit(|outcome| self.ask_for_maintenance(outcome))
    }

    /// In a cluster, writes and syncs the commits that the stream has. It fails as a commit does.
    pub fn write_confirmed(&self) -> io::Result<()> {
        self.commit_path.write_confirmed(|outcome| self.ask_for_maintenance(outcome))
    }

    /// If there is cause, after a write with this outcome.
    fn ask_for_maintenance(&self, outcome: io::Result<()>) -> io::Result<()> {
        let is_short = self.pressure() == Pressure::Full || self.space.reserve_is_small();
        if outcome.is_err()
            || is_short
            || self.commit_path.committer().has_failed_to_roll()
            || self.sweeper.is_due()
        {
            self.maintenance_due.raise();
        }
        outcome
    }

    /// Starts a segment if one is overdue, and gives back the space of released entries.
    ///
    /// Unless a sync failed, an error leaves the store working and the step can be tried again.
    pub fn maintain(&self) -> io::Result<()> {
        self.volume.check()?;
        let rolled = self.commit_path.committer().roll_if_due();
        let swept = self.sweeper.sweep_if_due();
        self.space.refill_reserve()?;
        rolled.and(swept)
    }

    fn finish(&self) -> io::Result<()> {
        self.commit()?;
        self.commit_path.committer().record_clean_stop()
    }

    /// Frees the memory that only makes a busy store faster.
    fn trim(&self) {
        self.commit_path.trim();
        self.buffer.trim();
        self.reader.trim();
        self.log.trim();
        self.maintenance_due.raise();
    }

    /// Visits the seq, note and body of the entries in `seqs`, in order. It stops once about
    /// `max_bytes` of bodies were visited, or at an entry that is not committed yet. It waits for
    /// the disk to read, but never for a commit.
    ///
    /// Returns the seq to go on from, which is `seqs.end` when done. A seq below it that was not
    /// visited is gone: released, or damaged and logged. A released entry may still be visited.
    ///
    /// If the very first entry is not committed, it asks for a commit and fails with `WouldBlock`.
    /// Try again after [`Store::read_retry_delay`].
    pub fn read(
        &self,
        queue: QueueId,
        seqs: Range<u64>,
        max_bytes: usize,
        mut visit: impl FnMut(u64, &[u8], &[u8]),
    ) -> io::Result<u64> {
        if seqs.is_empty() {
            return Ok(seqs.end);
        }
        self.visit(queue, seqs.into(), max_bytes, &mut visit)
    }

    /// Like [`Store::read`], for a caller that may have some of the bodies already. It goes through
    /// the index once, from the first of `seqs` to the last.
    pub fn visit(
        &self,
        queue: QueueId,
        mut seqs: RangeSet,
        max_bytes: usize,
        visitor: &mut impl Visitor,
    ) -> io::Result<u64> {
        let Some(last) = seqs.ranges().next_back() else { return Ok(0) };
        let end = self.first_uncommitted(queue).unwrap_or(u64::MAX).min(last.end);
        if end < last.end {
            seqs.remove_range(end..last.end);
        }
        if seqs.is_empty() {
            return Err(self.ask_for_commit());
        }
        Ok(self.reader.read(queue, &seqs, max_bytes as u64, visitor)?.unwrap_or(end))
    }

    /// Like [`Store::read`] over a whole set, in one pass however fragmented it is. If any of it
    /// is not committed, it visits nothing and fails with `WouldBlock`.
    pub fn read_all(
        &self,
        queue: QueueId,
        seqs: &RangeSet,
        mut visit: impl FnMut(u64, &[u8], &[u8]),
    ) -> io::Result<()> {
        if self.first_uncommitted(queue).is_some_and(|first| seqs.range_from(first).is_some()) {
            return Err(self.ask_for_commit());
        }
        self.reader.read(queue, seqs, u64::MAX, &mut visit).map(drop)
    }

    /// For a reader of a log that it does not write: the queue's live entries, from this seq on.
    pub fn live_from(&self, queue: QueueId, from: u64) -> RangeSet {
        self.log.ledger().live_from(queue, from)
    }

    /// As of the last write.
    pub fn is_live(&self, queue: QueueId, seq: u64) -> bool {
        self.log.ledger().count_live(queue, seq..seq + 1) > 0
    }

    fn first_uncommitted(&self, queue: QueueId) -> Option<u64> {
        let committed = self.log.ledger().last_seq(queue);
        (self.buffer.last_seq(queue) > committed).then_some(committed + 1)
    }

    fn ask_for_commit(&self) -> io::Error {
        self.journal().ticket_with_deferred();
        io::Error::new(io::ErrorKind::WouldBlock, "the messages are not written yet")
    }

    /// When to repeat a read that would block. It grows while a commit takes long, so that many
    /// waiting readers do not spin.
    pub fn read_retry_delay(&self) -> Duration {
        (self.commit_path.delay(Instant::now()) / 4)
            .clamp(Duration::from_millis(1), Duration::from_secs(1))
    }

    /// Locks the journal. The lock is never held during I/O.
    pub fn journal(&self) -> Journal<'_> {
        Journal::lock(&self.buffer)
    }

    /// Says that many publishers share the commits and none is in a hurry. So the commit after the
    /// next begins a few milliseconds after that one did, and carries more.
    #[inline]
    pub fn space_next_commit(&self) {
        if !self.spaces_next_commit.load(Relaxed) {
            self.spaces_next_commit.store(true, Relaxed);
        }
    }

    /// Like appending each body and then [`Journal::await_appended`], but entries that are
    /// completed within half of `patience` are never written, and the others are by its end. The
    /// queues exist, and nothing else that is journalled may rely on these entries being committed
    /// with it or before it.
    #[inline]
    pub fn defer(
        &self,
        copies: &mut [Placement<'_>],
        (bodies, patience): (impl Bodies + 'static, Duration),
        wait: &mut Wait,
    ) {
        self.buffer.defer(copies, (Box::new(bodies), patience), wait);
    }

    /// For a thread that serves many clients in each round: begins the commit that they have asked
    /// for. Once a thread has called this, its requests wait for its next call, so that they share
    /// a commit. It must call it before it sleeps.
    #[inline]
    pub fn end_round(&self) {
        self.buffer.end_round();
    }

    /// All that is journalled while the guard lives goes in one commit, but for deferred entries.
    /// A thread takes it at most once, and before it locks a group or an outbox.
    pub fn hold_commit(&self) -> impl Drop {
        self.buffer.hold_commit()
    }

    /// Stands for all that has been journalled so far, and asks for a sync at once.
    pub fn ticket(&self) -> Ticket {
        self.journal().ticket()
    }

    /// Like [`Store::ticket`], and for the entries whose writing has been put off too.
    pub fn ticket_with_deferred(&self) -> Ticket {
        self.journal().ticket_with_deferred()
    }

    /// What any acknowledgement has to wait for, even of a message that is not stored: nothing,
    /// unless another node may lead the cluster by `now`. Then only a commit can show that none does.
    /// Nor is a damaged node to be trusted, since it may have lost a subscription.
    #[inline]
    pub fn fence(&self, now: Time) -> Ticket {
        if !self.commit_path.is_in_doubt(now) {
            return Ticket::default();
        }
        let mut journal = self.journal();
        journal.clear_mark(QueueId::LAST_RESERVED, replica::UNUSED_KEY);
        journal.ticket()
    }

    pub fn is_synced(&self, ticket: Ticket) -> bool {
        self.commit_path.committer().tickets().is_synced(ticket)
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
        self.commit_path.committer().tickets().poll_synced(ticket, waker)
    }

    /// Whether nothing can be acknowledged: a commit has hung or waited for space for 15 seconds,
    /// or the store has failed. Never waits for the disk.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck_at(Instant::now())
    }

    fn is_stuck_at(&self, now: Instant) -> bool {
        self.commit_path.delay(now) >= STUCK_AFTER || self.volume.check().is_err()
    }

    /// How long the commit thread lets the pending work wait, if there is any.
    pub fn commit_delay(&self) -> Option<Duration> {
        self.buffer.commit_delay()
    }

    pub fn pressure(&self) -> Pressure {
        self.buffer.pressure()
    }

    /// How much more can be appended before the store is full. Takes the journal's lock.
    ///
    /// Ask before appending a body of megabytes: a commit that outgrows both the disk and the
    /// reserve holds up every later one until space is freed from outside.
    pub fn room(&self) -> u64 {
        self.buffer.shares().room()
    }

    /// The shares once `bytes` more are stored, unless every queue is within its own.
    #[inline]
    pub fn shortage(&self, bytes: u64) -> Option<Shares> {
        (bytes > 0 || self.buffer.is_short())
            .then(|| self.buffer.shares().after(bytes))
            .filter(Shares::is_short)
    }

    /// What a queue takes on disk, as of the last commit.
    pub fn queue_bytes(&self, queue: QueueId) -> u64 {
        self.log.ledger().disk_bytes(queue)
    }

    /// As of the last commit.
    pub fn owner_of(&self, queue: QueueId) -> Option<u64> {
        self.log.ledger().owner_of(queue)
    }

    /// The sum of [`Store::queue_bytes`] over an owner's queues.
    pub fn owned_bytes(&self, owner: u64) -> u64 {
        self.log.ledger().owners().bytes(owner)
    }

    /// Unless it is configured, this follows the free space.
    pub fn max_size(&self) -> u64 {
        self.space.max_size()
    }

    /// The configured maximum size, or else the highest default that this store has ever had.
    /// Limits that drop data derive from this, so that a crowded disk never lowers them.
    pub fn steady_max_size(&self) -> u64 {
        self.space.steady_max_size()
    }

    /// Whether a commit has found no space, even in the reserve. No ticket is synced meanwhile.
    pub fn waits_for_space(&self) -> bool {
        self.commit_path.committer().waits_for_space()
    }

    /// Runs `write`, which makes a small file in the data folder, and runs it again with a piece
    /// of the reserve if the disk is full. Blocks.
    pub fn with_reserve<T>(&self, write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let result = self.volume.reserve.cover(write);
        // It refills the reserve.
        self.maintenance_due.raise();
        result
    }

    /// Changes [`Options::max_size`].
    pub fn set_max_size(&self, max_size: Option<u64>) {
        self.space.set_max_size(max_size);
        // If the store is now full, this makes a sweep due.
        self.log.add_unswept(1);
        self.maintenance_due.raise();
    }

    /// Counts a write that had to be made although the store is full.
    pub fn overdraw(&self, bytes: u64) {
        self.space.overdraw(bytes);
    }

    /// Whether whatever causes such writes must stop, or the disk may have no room for a commit.
    pub fn is_overdrawn(&self) -> bool {
        self.space.is_overdrawn()
    }

    /// The files of a data folder that holds all that is synced now. Waits for a commit that is
    /// under way, and holds up no later one.
    pub fn snapshot(&self) -> io::Result<Vec<SnapshotFile>> {
        self.write_confirmed()?;
        let list = || SnapshotFile::list(&self.log.segments());
        let files = self.commit_path.committer().between_commits(STUCK_AFTER, list);
        files.ok_or_else(|| io::Error::new(io::ErrorKind::TimedOut, "the store is stuck"))
    }

    pub fn stats(&self) -> Stats {
        Stats {
            disk_bytes: self.log.length(),
            segments: self.log.segments().len(),
            syncs: self.volume.syncs(),
            sync_time: self.volume.sync_time(),
        }
    }
}
