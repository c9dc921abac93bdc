//! The log as it is on disk: its segments, and which of their entries are live.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{RwLock, RwLockReadGuard};

use super::QueueId;
use super::frame::{Directory, HEADER_BYTES};
use super::ledger::{Ledger, Standing};
use super::segment::Segment;

/// What the committer adds to, the reader reads and the sweeper shrinks.
///
/// It holds only what is synced. Every live entry is in the index of one segment, and each queue's
/// seqs rise from one segment to the next. Its two locks are never held during I/O.
pub struct Log {
    /// Oldest first. The last is the active one, which commits are appended to.
    segments: RwLock<Arc<Vec<Arc<Segment>>>>,
    ledger: RwLock<Ledger>,
    /// About how much garbage has arisen since the last sweep.
    unswept_bytes: AtomicU64,
}

impl Log {
    pub fn new(segments: Vec<Arc<Segment>>, ledger: Ledger) -> Self {
        Self {
            // For all that is known so far, the whole log is garbage.
            unswept_bytes: AtomicU64::new(total_length(&segments)),
            segments: RwLock::new(Arc::new(segments)),
            ledger: RwLock::new(ledger),
        }
    }

    /// The segments as they are now. They stay readable whatever compaction does meanwhile.
    pub fn segments(&self) -> Arc<Vec<Arc<Segment>>> {
        Arc::clone(&self.segments.read())
    }

    /// The size of all segments.
    pub fn length(&self) -> u64 {
        total_length(&self.segments())
    }

    pub fn active(&self) -> Option<Arc<Segment>> {
        self.segments.read().last().cloned()
    }

    pub fn ledger(&self) -> RwLockReadGuard<'_, Ledger> {
        self.ledger.read()
    }

    pub fn set_standings(&self, changes: &[(QueueId, Standing)]) {
        if !changes.is_empty() {
            let mut ledger = self.ledger.write();
            changes.iter().for_each(|&(queue, standing)| ledger.set_standing(queue, standing));
        }
    }

    /// Takes in the commit frame that was synced at `offset` of `active`. Returns about how many
    /// bytes of the log it turned into garbage.
    pub fn apply(&self, active: &Segment, offset: u64, directory: &Directory) -> u64 {
        // The index first, since readers expect it to have whatever the ledger has.
        active.add_to_index(offset, &directory.entries);
        let released = self.ledger.write().apply(directory);
        let bookkeeping = (HEADER_BYTES + directory.changes.len()) as u64;
        let garbage = released.min(self.length()) + bookkeeping;
        self.add_unswept(garbage);
        garbage
    }

    pub fn push(&self, active: Arc<Segment>) {
        Arc::make_mut(&mut self.segments.write()).push(active);
    }

    /// Takes the neighbours `old` out of the log, and puts `new` in their place.
    pub fn replace(&self, old: &[Arc<Segment>], new: Option<Arc<Segment>>) {
        let mut shared = self.segments.write();
        let segments = Arc::make_mut(&mut shared);
        let is_old = |segment: &Arc<Segment>| old.iter().any(|old| Arc::ptr_eq(old, segment));
        if let Some(start) = segments.iter().position(is_old) {
            segments.splice(start..start + old.len(), new);
        }
    }

    pub fn trim(&self) {
        if let Some(mut ledger) = self.ledger.try_write() {
            ledger.trim();
        }
    }

    pub fn unswept_bytes(&self) -> u64 {
        self.unswept_bytes.load(Relaxed)
    }

    pub fn add_unswept(&self, bytes: u64) {
        self.unswept_bytes.fetch_add(bytes, Relaxed);
    }

    /// `bytes` is what [`Log::unswept_bytes`] was when the sweep began.
    pub fn count_swept(&self, bytes: u64) {
        self.unswept_bytes.fetch_sub(bytes, Relaxed);
    }
}

fn total_length(segments: &[Arc<Segment>]) -> u64 {
    segments.iter().map(|segment| segment.length()).sum()
}
