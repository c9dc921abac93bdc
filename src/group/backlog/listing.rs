//! A page of a backlog's jobs, for an operator to look at.

use super::holds::Holds;
use super::parked::Parked;
use crate::queue::{Entry, Queue, Snapshot};

/// Up to `count` jobs after the first `skip`, out of parts that are added one after another. It
/// copies what is in memory, and only plans the reads for the rest.
pub(super) struct Excerpt {
    /// Both count down as parts are added.
    skip: u64,
    count: usize,
    parts: Vec<Snapshot>,
}

impl Excerpt {
    pub fn new(skip: u64, count: usize) -> Self {
        Self { skip, count, parts: Vec::new() }
    }

    pub fn add_parked(&mut self, parked: &mut Parked) {
        self.add(parked.len() as u64, |skip, count| {
            let entries = parked.entries_mut().skip(skip as usize).take(count);
            Snapshot::new(entries.map(Entry::name_and_copy).collect(), None)
        });
    }

    /// The held jobs are stored in `queue`.
    pub fn add_held(&mut self, holds: &Holds, queue: &Queue) {
        self.add(holds.count(), |skip, count| {
            let seqs = holds.seqs().slice(skip, count as u64);
            Snapshot::new(Vec::new(), queue.plan_read_of(seqs, usize::MAX))
        });
    }

    pub fn add_queue(&mut self, queue: &mut Queue) {
        self.add(queue.len(), |skip, count| queue.snapshot(skip, count));
    }

    fn add(&mut self, length: u64, snapshot: impl FnOnce(u64, usize) -> Snapshot) {
        if self.skip < length && self.count > 0 {
            self.parts.push(snapshot(self.skip, self.count));
        }
        self.count -= length.saturating_sub(self.skip).min(self.count as u64) as usize;
        self.skip = self.skip.saturating_sub(length);
    }

    pub fn into_snapshots(self) -> Vec<Snapshot> {
        self.parts
    }
}
