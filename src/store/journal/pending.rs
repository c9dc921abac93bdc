//! What the next commit will write. It knows no lock, and nothing of when that commit is due.

use std::mem;
use std::time::Instant;

use ahash::AHashMap;

use super::Marked;
use crate::store::awaited::{Awaited, AwaitedBatch, Batches, Deferral, Wait};
use crate::store::change::{Change, SeqSpan};
use crate::store::entry::{Key, LogEntry};
use crate::store::frame::Frame;
use crate::store::ledger::{Ledger, Standing};
use crate::store::{Placement, QueueId, Ticket};

/// The next frame, and the entries that publishers wait for, some of which are deferred.
///
/// Seqs, queue ids and tickets are given out here, so it runs ahead of the ledger.
pub(super) struct Pending {
    frame: Frame,
    /// The latest change if it is a release, held back so that the next one can extend it.
    release: Option<SeqSpan>,
    awaited: Awaited,
    last_seqs: AHashMap<QueueId, u64>,
    last_id: QueueId,
    /// Of the frame that was taken last.
    taken: Ticket,
}

impl Pending {
    pub fn new(ledger: &Ledger) -> Self {
        Self {
            frame: Frame::default(),
            release: None,
            awaited: Awaited::default(),
            last_seqs: ledger.last_seqs(),
            last_id: ledger.last_id(),
            taken: Ticket::default(),
        }
    }

    /// Deferred entries do not count.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.frame.size() == 0 && self.release.is_none()
    }

    #[inline]
    pub fn frame_bytes(&self) -> usize {
        self.frame.size()
    }

    #[inline]
    pub fn awaited(&self) -> &Awaited {
        &self.awaited
    }

    /// Covers everything so far but for deferred entries.
    #[inline]
    pub fn ticket(&self) -> Ticket {
        Ticket(self.taken.0 + u64::from(!self.is_empty()))
    }

    /// The newest seq that the queue has given out. 0 if it does not exist.
    #[inline]
    pub fn last_seq(&self, queue: QueueId) -> u64 {
        self.last_seqs.get(&queue).copied().unwrap_or(0)
    }

    pub fn create_queue(&mut self) -> QueueId {
        self.last_id.0 += 1;
        self.last_seqs.insert(self.last_id, 0);
        self.record(Change::Live(SeqSpan::initial(self.last_id)));
        self.last_id
    }

    pub fn delete_queue(&mut self, queue: QueueId) {
        if queue > QueueId::LAST_RESERVED && self.last_seqs.remove(&queue).is_some() {
            self.record(Change::Deleted(queue));
        }
    }

    /// For queues that have no deferred entries.
    #[inline]
    pub fn append(&mut self, copies: &mut [Placement<'_>], body: &[&[u8]]) {
        let Self { frame, last_seqs, .. } = self;
        let mut extent = None;
        for copy in copies {
            let Some(last_seq) = last_seqs.get_mut(&copy.queue) else {
                copy.seq = 0;
                continue;
            };
            *last_seq += 1;
            copy.seq = *last_seq;
            let key = Key { queue: copy.queue, seq: copy.seq };
            let body = *extent.get_or_insert_with(|| frame.push_body(body));
            frame.directory.entries.push(LogEntry { key, body, note: copy.note });
        }
    }

    /// Makes `wait` last until the `count` bodies that were just appended are synced or completed.
    #[inline]
    pub fn await_appended(&mut self, copies: &[Placement<'_>], count: usize, wait: &mut Wait) {
        self.awaited.add(AwaitedBatch::written(copies, count as u64, self.ticket(), wait));
    }

    #[inline]
    pub fn release(&mut self, mut span: SeqSpan) {
        span.seqs.end = span.seqs.end.min(self.last_seq(span.queue) + 1);
        if !span.seqs.is_empty() && !self.release.as_mut().is_some_and(|held| held.absorb(&span)) {
            self.flush_release();
            self.release = Some(span);
        }
    }

    /// Releases entries that may be deferred, and moves the batches that this ends to `finished`.
    #[inline]
    pub fn complete(&mut self, span: SeqSpan, finished: &mut Batches) {
        let written = self.awaited.complete(span, finished);
        self.release(written);
    }

    /// A mark is deferred with the entry whose seq is its key.
    #[inline]
    pub fn set_marks(
        &mut self,
        queue: QueueId,
        marks: impl Iterator<Item = (u64, u128)>,
    ) -> Marked {
        let (mut marks, mut marked) = (marks.peekable(), Marked::default());
        let change = |(key, value)| Change::MarkSet { queue, key, value };
        while let Some(mark) = marks.next() {
            if let Some((seqs, changes)) = self.awaited.deferred_changes(queue, mark.0) {
                marked.has_deferred = true;
                changes.push(change(mark));
                while let Some(next) = marks.next_if(|(key, _)| seqs.contains(key)) {
                    changes.push(change(next));
                }
            } else {
                marked.has_written = true;
                if self.last_seqs.contains_key(&queue) {
                    self.record(change(mark));
                }
            }
        }
        marked
    }

    pub fn clear_mark(&mut self, queue: QueueId, key: u64) {
        if self.last_seqs.contains_key(&queue) {
            self.record(Change::MarkCleared { queue, key });
        }
    }

    pub fn set_standing(&mut self, queue: QueueId, standing: Standing) {
        self.frame.standings.push((queue, standing));
    }

    fn record(&mut self, change: Change) {
        self.flush_release();
        change.encode(&mut self.frame.directory.changes);
    }

    fn flush_release(&mut self) {
        if let Some(span) = self.release.take() {
            Change::Released(span).encode(&mut self.frame.directory.changes);
        }
    }

    pub fn is_deferred(&mut self, queue: QueueId, seq: u64) -> bool {
        self.awaited.deferred_changes(queue, seq).is_some()
    }

    /// Leaves in each copy the seq of the batch's first body.
    pub fn add_deferred(&mut self, mut batch: Box<AwaitedBatch>, copies: &mut [Placement<'_>]) {
        for copy in &mut *copies {
            let last_seq = self.last_seqs.entry(copy.queue).or_default();
            copy.seq = *last_seq + 1;
            *last_seq += batch.count();
        }
        batch.place(copies);
        self.awaited.add(batch);
    }

    /// Puts the oldest deferred entries in the frame, as far as each `is_due`. Returns whether
    /// there were any.
    pub fn write_deferred(&mut self, is_due: impl Fn(Deferral) -> bool) -> bool {
        self.awaited.write_deferred(is_due, &mut self.frame, Ticket(self.taken.0 + 1))
    }

    /// When the oldest deferred entry is overdue.
    #[inline]
    pub fn next_overdue(&mut self) -> Option<Instant> {
        self.awaited.next_overdue()
    }

    /// Puts the deferred entries that are ripe in the frame. Returns whether there were any.
    pub fn write_ripe(&mut self, now: Instant) -> bool {
        // A receipt must not be left behind by its entries.
        let takes_all = self.awaited.has_receipts();
        self.write_deferred(|deferral| takes_all || deferral.is_ripe(now))
    }

    /// Exchanges the work, if there is any, for the empty `frame`.
    pub fn take(&mut self, frame: &mut Frame) -> Option<Ticket> {
        if self.is_empty() {
            return None;
        }
        self.flush_release();
        mem::swap(&mut self.frame, frame);
        self.taken.0 += 1;
        Some(self.taken)
    }

    /// Takes out the batches that are on disk once `synced` is.
    pub fn take_synced(&mut self, synced: Ticket) -> Batches {
        self.awaited.take_synced(synced)
    }

    pub fn trim(&mut self) {
        if self.frame.size() == 0 {
            self.frame = Frame::default();
        }
        let room = 2 * self.last_seqs.len();
        self.last_seqs.shrink_to(room);
    }
}
