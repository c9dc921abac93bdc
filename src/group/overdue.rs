//! Jobs that were taken back, followed for as long as a late answer could complete them.

use std::collections::VecDeque;

use slab::Slab;
use smallvec::SmallVec;

use crate::collections::Map;
use crate::queue::marks::Secret;
use crate::queue::{Entry, Place};

/// The worker that has a token may be gone for good, so only the newest are followed.
const MAX_TOKENS: usize = 50_000;

/// A delivery that is still unanswered, though its job was taken back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Claim {
    /// By its member and its number there. It lasts as long as the connection.
    Delivery(usize, u32),
    Token(Secret),
}

/// Enough to find a job in a queue and take it out, without keeping its bytes.
pub(super) struct Whereabouts {
    pub stub: Entry,
    /// Under the `hash` strategy.
    pub key: Option<u64>,
}

/// A job that is taken back is stored, so that its place names it. It gets a new place whenever it
/// is delayed, becomes a dead letter or is replayed, and this table is told each time.
#[derive(Default)]
pub(super) struct OverdueJobs {
    jobs: Slab<Job>,
    /// Both give indexes into `jobs`.
    by_claim: Map<Claim, usize>,
    by_place: Map<Place, usize>,
    /// Oldest first. Some have ended.
    tokens: VecDeque<Secret>,
}

struct Job {
    whereabouts: Whereabouts,
    /// Never empty.
    claims: SmallVec<[Claim; 1]>,
}

impl Whereabouts {
    pub fn of(entry: &Entry, key: Option<u64>) -> Self {
        Self { stub: Entry { message: entry.message.stub(), ..entry.clone() }, key }
    }
}

impl OverdueJobs {
    pub fn delivery_count(&self) -> usize {
        self.by_claim.keys().filter(|claim| matches!(claim, Claim::Delivery(..))).count()
    }

    pub fn contains(&self, claim: Claim) -> bool {
        self.by_claim.contains_key(&claim)
    }

    pub fn add(&mut self, claim: Claim, whereabouts: Whereabouts) {
        let index = *self
            .by_place
            .entry(whereabouts.stub.place)
            .or_insert_with(|| self.jobs.insert(Job { whereabouts, claims: SmallVec::new() }));
        self.jobs[index].claims.push(claim);
        self.by_claim.insert(claim, index);
        if let Claim::Token(secret) = claim {
            self.tokens.push_back(secret);
            if self.tokens.len() > MAX_TOKENS {
                self.tokens.pop_front().inspect(|&oldest| self.drop_claim(Claim::Token(oldest)));
            }
        }
    }

    /// The job that was at `old` is now `copy`.
    pub fn note_move(&mut self, old: Place, copy: &Entry, key: Option<u64>) {
        if let Some(index) = self.by_place.remove(&old) {
            self.by_place.insert(copy.place, index);
            self.jobs[index].whereabouts = Whereabouts::of(copy, key);
        }
    }

    /// These jobs are done, so no claim to them counts any more.
    #[inline]
    pub fn note_done<'a>(&mut self, jobs: impl Iterator<Item = &'a Entry>) {
        if !self.by_place.is_empty() {
            for job in jobs {
                self.by_place.get(&job.place).copied().map(|index| self.remove(index));
            }
        }
    }

    /// The delivery has ended without completing its job.
    pub fn drop_claim(&mut self, claim: Claim) {
        let Some(index) = self.by_claim.remove(&claim) else { return };
        self.jobs[index].claims.retain(|other| *other != claim);
        if self.jobs[index].claims.is_empty() {
            self.remove(index);
        }
    }

    /// Stops following the job that this claim completes, and returns where it was last seen. It
    /// may since have expired or been purged.
    pub fn take_job(&mut self, claim: Claim) -> Option<Whereabouts> {
        self.by_claim.get(&claim).copied().map(|index| self.remove(index))
    }

    fn remove(&mut self, index: usize) -> Whereabouts {
        let Job { whereabouts, claims } = self.jobs.remove(index);
        claims.iter().for_each(|claim| _ = self.by_claim.remove(claim));
        self.by_place.remove(&whereabouts.stub.place);
        if self.jobs.is_empty() {
            *self = Self::default();
        }
        whereabouts
    }
}
