//! Jobs that timed out, followed for as long as a late acknowledgement could complete them.

use slab::Slab;

use crate::collections::Map;
use crate::queue::{Entry, Place};

/// A delivery that timed out and is still unanswered: its member, and its number there.
pub(super) type Claim = (usize, u32);

/// Enough to find a job in a queue and take it out, without keeping its bytes.
pub(super) struct Whereabouts {
    pub stub: Entry,
    /// Under the `hash` strategy.
    pub key: Option<u64>,
}

/// A job that times out is stored, so that its place names it. It gets a new place whenever it is
/// delayed, becomes a dead letter or is replayed, and this table is told each time.
#[derive(Default)]
pub(super) struct OverdueJobs {
    jobs: Slab<Job>,
    /// Both give indexes into `jobs`.
    by_claim: Map<Claim, usize>,
    by_place: Map<Place, usize>,
}

struct Job {
    /// `None` once a late acknowledgement has completed it.
    whereabouts: Option<Whereabouts>,
    claims: u32,
}

impl Whereabouts {
    pub fn of(entry: &Entry, key: Option<u64>) -> Self {
        Self { stub: Entry { message: entry.message.stub(), ..entry.clone() }, key }
    }
}

impl OverdueJobs {
    pub fn claim_count(&self) -> usize {
        self.by_claim.len()
    }

    pub fn add(&mut self, claim: Claim, whereabouts: Whereabouts) {
        let index = *self
            .by_place
            .entry(whereabouts.stub.place)
            .or_insert_with(|| self.jobs.insert(Job { whereabouts: Some(whereabouts), claims: 0 }));
        self.jobs[index].claims += 1;
        self.by_claim.insert(claim, index);
    }

    /// The job that was at `old` is now `copy`.
    pub fn note_move(&mut self, old: Place, copy: &Entry, key: Option<u64>) {
        if let Some(index) = self.by_place.remove(&old) {
            self.by_place.insert(copy.place, index);
            self.jobs[index].whereabouts = Some(Whereabouts::of(copy, key));
        }
    }

    /// The delivery has ended. If it `completes` its job, returns where that was last seen. It may
    /// since have expired, been purged or been completed by another member.
    pub fn end_claim(&mut self, claim: Claim, completes: bool) -> Option<Whereabouts> {
        let index = self.by_claim.remove(&claim)?;
        let job = &mut self.jobs[index];
        job.claims -= 1;
        let whereabouts = job.whereabouts.take_if(|_| completes || job.claims == 0);
        if job.claims == 0 {
            self.jobs.remove(index);
        }
        if let Some(Whereabouts { stub, .. }) = &whereabouts {
            self.by_place.remove(&stub.place);
        }
        if self.by_claim.is_empty() {
            *self = Self::default();
        }
        whereabouts.filter(|_| completes)
    }
}
