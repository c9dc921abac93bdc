//! Which entries are live. It follows the log and never runs ahead of what is synced.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use ahash::AHashMap;

use super::change::{Change, SeqSpan};
use super::entry::{ENTRY_OVERHEAD_BYTES, Key, LogEntries, LogEntry};
use super::frame::Directory;
use super::owners::{NO_OWNER, Owners};
use super::shares::{Holding, Holdings};
use super::{QueueId, RangeSet, Recovered, RecoveredQueue};

const FIRST_SEQ: u64 = 1;

/// Every queue's live seqs and marks: the result of applying all synced frames in order. A
/// checkpoint is a copy of it. The log locks it.
pub struct Ledger {
    queues: AHashMap<QueueId, QueueState>,
    last_id: QueueId,
    holdings: Holdings,
    owners: Owners,
}

#[derive(Default)]
struct QueueState {
    last_seq: u64,
    live: RangeSet,
    body_bytes: u64,
    /// The part of `body_bytes` that is in its [`Holding::portion`]. A checkpoint leaves it out.
    body_portion: u64,
    marks: BTreeMap<u64, u128>,
    is_dormant: bool,
    owner: u64,
}

/// How a queue counts when room is shared out. It is never written, or each checkpoint would repeat it.
#[derive(Clone, Copy)]
pub enum Standing {
    Dormant(bool),
    Owned(u64),
    OwnedAs(QueueId),
}

impl SeqSpan {
    /// What a queue holds when it is created.
    pub fn initial(queue: QueueId) -> Self {
        Self { queue, seqs: FIRST_SEQ..FIRST_SEQ, body_bytes: 0 }
    }
}

impl LogEntry<'_> {
    pub fn to_span(self) -> SeqSpan {
        let Key { queue, seq } = self.key;
        SeqSpan { queue, seqs: seq..seq.saturating_add(1), body_bytes: self.body.length }
    }
}

impl Ledger {
    pub fn new() -> Self {
        let reserved =
            (1..=QueueId::LAST_RESERVED.0).map(|id| (QueueId(id), QueueState::default()));
        Self {
            queues: reserved.collect(),
            last_id: QueueId::LAST_RESERVED,
            holdings: Holdings::new(),
            owners: Owners::default(),
        }
    }

    /// Takes in a frame, and returns about how many bytes of the log that turned into garbage.
    pub fn apply(&mut self, directory: &Directory) -> u64 {
        let mut spans = directory.entries.iter().map(LogEntry::to_span).peekable();
        while let Some(mut span) = spans.next() {
            while spans.next_if(|next| span.absorb(next)).is_some() {}
            self.add_with_portion(span.body_bytes, span);
        }
        self.split_shared_bodies(&directory.entries);
        Change::decode_all(&directory.changes)
            .fold(0, |garbage, change| garbage.saturating_add(self.apply_change(change)))
    }

    /// Each entry has been given all of its body. Those that share one are neighbours.
    fn split_shared_bodies(&mut self, entries: &LogEntries) {
        let (mut entries, mut sharers) = (entries.iter().peekable(), Vec::new());
        while let Some(LogEntry { key, body, .. }) = entries.next() {
            while let Some(next) = entries.next_if(|next| next.body == body) {
                sharers.push(next.key.queue);
            }
            if sharers.is_empty() {
                continue;
            }
            sharers.push(key.queue);
            let is_dormant = |id: &&QueueId| self.queues.get(*id).is_some_and(|it| it.is_dormant);
            let dormant = sharers.iter().filter(is_dormant).count();
            let excess = [sharers.len() - dormant, dormant]
                .map(|count| body.length - body.length / count.max(1) as u64);
            for id in sharers.drain(..) {
                self.update(id, |queue| {
                    let excess = excess[usize::from(queue.is_dormant)];
                    queue.body_portion = queue.body_portion.saturating_sub(excess);
                });
            }
        }
    }

    fn apply_change(&mut self, change: Change) -> u64 {
        match change {
            Change::Live(span) => self.add(span),
            Change::Released(span) => {
                return self.update(span.queue, |queue| queue.release(&span)).unwrap_or(0);
            }
            Change::Deleted(id) => {
                let bytes = self.update(id, |queue| std::mem::take(queue).disk_bytes());
                self.queues.remove(&id);
                return bytes.unwrap_or(0);
            }
            Change::MarkSet { queue, key, value } => _ = self.queue(queue).marks.insert(key, value),
            Change::MarkCleared { queue, key } => _ = self.queue(queue).marks.remove(&key),
            Change::IdsUsed(id) => self.last_id = self.last_id.max(id),
        }
        0
    }

    pub fn add(&mut self, span: SeqSpan) {
        self.add_with_portion(0, span);
    }

    fn add_with_portion(&mut self, portion: u64, span: SeqSpan) {
        self.queue(span.queue);
        self.update(span.queue, |queue| {
            queue.last_seq = queue.last_seq.max(span.seqs.end.saturating_sub(1));
            queue.body_bytes = queue.body_bytes.saturating_add(span.body_bytes);
            queue.body_portion = queue.body_portion.saturating_add(portion);
            queue.live.insert_range(span.seqs);
        });
    }

    pub fn set_standing(&mut self, id: QueueId, standing: Standing) {
        match standing {
            Standing::Dormant(is_dormant) => self.update(id, |queue| queue.is_dormant = is_dormant),
            Standing::Owned(owner) => self.update(id, |queue| queue.owner = owner),
            Standing::OwnedAs(other) => {
                let owner = self.owner_of(other).unwrap_or(NO_OWNER);
                self.update(id, |queue| queue.owner = owner)
            }
        };
    }

    pub fn owner_of(&self, id: QueueId) -> Option<u64> {
        self.queues.get(&id).map(|queue| queue.owner).filter(|&owner| owner != NO_OWNER)
    }

    pub fn owners(&self) -> &Owners {
        &self.owners
    }

    /// Changes a queue if it exists, and keeps the holdings and the owners' sums true.
    fn update<R>(&mut self, id: QueueId, change: impl FnOnce(&mut QueueState) -> R) -> Option<R> {
        let queue = self.queues.get_mut(&id)?;
        let (owner, before) = (queue.owner, queue.holding());
        let result = change(queue);
        let after = queue.holding();
        self.holdings.remove(before);
        self.holdings.add(after);
        self.owners.replace((owner, before.size), (queue.owner, after.size));
        Some(result)
    }

    pub fn disk_bytes(&self, id: QueueId) -> u64 {
        self.queues.get(&id).map_or(0, QueueState::disk_bytes)
    }

    pub fn holdings(&self) -> &Holdings {
        &self.holdings
    }

    /// Any mention creates a queue, in case the frame that did so was lost to damage.
    fn queue(&mut self, id: QueueId) -> &mut QueueState {
        self.last_id = self.last_id.max(id);
        self.queues.entry(id).or_default()
    }

    /// Passes over the ids that frames lost to damage may have given out.
    pub fn skip_ids(&mut self) {
        self.last_id.0 = self.last_id.0.saturating_add(1 << 32);
    }

    /// Ids and seqs only count up, so one that wrapped around would be given out twice.
    pub fn check_headroom(&self) -> io::Result<()> {
        let seqs = self.queues.values().map(|queue| queue.last_seq);
        if seqs.chain([self.last_id.0]).any(|number| number >= 1 << 63) {
            let cause = "the log has a queue id or a seq that no broker reaches";
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        Ok(())
    }

    /// The changes that turn a new ledger into this one.
    pub fn checkpoint(&self) -> Vec<u8> {
        let mut out = Vec::new();
        Change::IdsUsed(self.last_id).encode(&mut out);
        for (&id, queue) in &self.queues {
            // The last span, empty if need be, says where the queue goes on.
            let next = queue.last_seq + 1;
            let mut spans = queue.live.ranges();
            let ends_live = queue.live.contains(queue.last_seq);
            let last = if ends_live { spans.next_back() } else { None }.unwrap_or(next..next);
            for (seqs, body_bytes) in spans.map(|seqs| (seqs, 0)).chain([(last, queue.body_bytes)])
            {
                Change::Live(SeqSpan { queue: id, seqs, body_bytes }).encode(&mut out);
            }
            for (&key, &value) in &queue.marks {
                Change::MarkSet { queue: id, key, value }.encode(&mut out);
            }
        }
        out
    }

    /// Frees the table's room for queues that are gone, but leaves it room to double.
    pub fn trim(&mut self) {
        let room = 2 * self.queues.len();
        self.queues.shrink_to(room);
        self.owners.trim();
    }

    pub fn is_live(&self, key: Key) -> bool {
        self.queues.get(&key.queue).is_some_and(|queue| queue.live.contains(key.seq))
    }

    pub fn live_entries(&self) -> u64 {
        self.queues.values().fold(0, |count, queue| count.saturating_add(queue.live.len()))
    }

    pub fn count_live(&self, queue: QueueId, seqs: Range<u64>) -> u64 {
        self.queues.get(&queue).map_or(0, |queue| queue.live.count_in(seqs))
    }

    pub fn live_from(&self, queue: QueueId, mut from: u64) -> RangeSet {
        let (queue, mut seqs) = (self.queues.get(&queue), RangeSet::new());
        while let Some(range) = queue.and_then(|queue| queue.live.range_from(from)) {
            from = range.end;
            seqs.insert_range(range);
        }
        seqs
    }

    pub fn mark(&self, queue: QueueId, key: u64) -> Option<u128> {
        self.queues.get(&queue)?.marks.get(&key).copied()
    }

    pub fn last_seq(&self, queue: QueueId) -> u64 {
        self.queues.get(&queue).map_or(0, |queue| queue.last_seq)
    }

    pub fn last_seqs(&self) -> AHashMap<QueueId, u64> {
        self.queues.iter().map(|(&id, queue)| (id, queue.last_seq)).collect()
    }

    pub fn last_id(&self) -> QueueId {
        self.last_id
    }

    pub fn recovered(&self) -> Recovered {
        let recovered = |queue: &QueueState| RecoveredQueue {
            live: queue.live.clone(),
            body_bytes: queue.body_bytes,
            marks: queue.marks.iter().map(|(&key, &value)| (key, value)).collect(),
        };
        let of_callers = self.queues.iter().filter(|(id, _)| **id != QueueId::LAST_RESERVED);
        Recovered { queues: of_callers.map(|(&id, queue)| (id, recovered(queue))).collect() }
    }
}

impl QueueState {
    /// About what its live entries take on disk.
    fn disk_bytes(&self) -> u64 {
        self.body_bytes.saturating_add(self.live.len().saturating_mul(ENTRY_OVERHEAD_BYTES))
    }

    fn holding(&self) -> Holding {
        let size = self.disk_bytes();
        let portion = (size - self.body_bytes).saturating_add(self.body_portion);
        Holding { size, portion, is_dormant: self.is_dormant }
    }

    /// Returns about how many bytes on disk that frees.
    fn release(&mut self, span: &SeqSpan) -> u64 {
        let (before, bodies_before) = (self.disk_bytes(), self.body_bytes);
        let removed = self.live.remove_range(span.seqs.clone());
        if self.live.is_empty() {
            self.body_bytes = 0;
        } else if removed > 0 {
            self.body_bytes = self.body_bytes.saturating_sub(span.body_bytes);
        }
        // Which of the bodies were shared is not known, so the portion shrinks in proportion.
        let scaled = u128::from(self.body_portion) * u128::from(self.body_bytes);
        self.body_portion = (scaled / u128::from(bodies_before.max(1))) as u64;
        if !self.marks.is_empty() {
            self.marks.extract_if(span.seqs.clone(), |_, _| true).for_each(drop);
        }
        before - self.disk_bytes()
    }
}
