//! Collects work in memory for the next commit. This is the part that network threads run.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Journal`] | What callers do, and which of that forces deferred entries out or needs a sync. |
//! | `pending` | What the next commit will write. |
//! | `buffer` | The lock around that, and the commit thread's wait for it. |
//! | `pressure` | Whether new messages should be stored. |

mod buffer;
mod pending;
mod pressure;

use std::ops::Range;

pub use self::buffer::JournalBuffer;
use self::buffer::PendingGuard;
pub use self::pressure::Pressure;
use super::awaited::{AwaitedBatch, Batches, Deferral, Wait};
use super::change::SeqSpan;
use super::ledger::Standing;
use super::{Placement, QueueId, Ticket};

/// Exclusive access to the next commit. All that is done through one guard commits atomically.
pub struct Journal<'a> {
    pending: PendingGuard<'a>,
    /// After `pending`, so that it is dropped once the journal is unlocked.
    completed: Completed,
}

/// Where some marks have gone.
#[derive(Clone, Copy, Default)]
pub struct Marked {
    pub has_written: bool,
    pub has_deferred: bool,
}

/// Batches whose publishers are told when this is dropped.
struct Completed(Batches);

impl Drop for Completed {
    fn drop(&mut self) {
        self.0.drain(..).for_each(AwaitedBatch::confirm);
    }
}

impl<'a> Journal<'a> {
    pub(super) fn lock(buffer: &'a JournalBuffer) -> Self {
        Self { pending: buffer.lock(), completed: Completed(Batches::new()) }
    }

    pub fn create_queue(&mut self) -> QueueId {
        self.pending.create_queue()
    }

    /// Deletes a queue with its entries and marks. Reserved queues are left as they are.
    pub fn delete_queue(&mut self, queue: QueueId) {
        self.write_deferred_of(queue);
        self.pending.delete_queue(queue);
    }

    /// Stores one body, the concatenation of the parts, for every placement, and fills in their
    /// seqs. A placement in a queue that does not exist is skipped and gets seq 0.
    pub fn append(&mut self, copies: &mut [Placement<'_>], body: &[&[u8]]) {
        copies.iter().for_each(|copy| self.write_deferred_of(copy.queue));
        self.pending.append(copies, body);
    }

    /// Makes `wait` last until the `count` bodies that were just appended are synced, or completed
    /// in every queue. `copies` have the seqs of the first.
    pub fn await_appended(&mut self, copies: &[Placement<'_>], count: usize, wait: &mut Wait) {
        let ticket = self.ticket();
        if copies.iter().any(|copy| copy.seq == 0) {
            return wait.add_sync(ticket);
        }
        self.pending.await_appended(copies, count, wait);
    }

    /// Appends a record about the entries that were just journalled, and makes `wait` last until it
    /// is synced. If they were deferred, from `first` on, it is committed with them or after they
    /// are completed, and so does not force them to be written. The caller holds the commit.
    pub fn append_receipt(
        &mut self,
        (queue, record): (QueueId, Vec<u8>),
        first: Option<(QueueId, u64)>,
        wait: &mut Wait,
    ) -> u64 {
        let mut copies = [Placement { queue, note: &[], seq: 0 }];
        if first.is_some_and(|(queue, seq)| self.pending.is_deferred(queue, seq)) {
            let batch = AwaitedBatch::deferred(&copies, Box::new(record), Deferral::Receipt, wait);
            self.pending.add_deferred(batch, &mut copies);
        } else {
            first.inspect(|_| self.write_deferred());
            self.append(&mut copies, &[&record]);
            wait.add_sync(self.ticket());
        }
        copies[0].seq
    }

    /// Puts every deferred entry in the next commit.
    pub fn write_deferred(&mut self) {
        if self.pending.write_deferred(|_| true) {
            self.pending.ask_for_sync();
        }
    }

    /// Comes before work that must not be committed ahead of a deferred entry's receipt.
    #[inline]
    pub fn write_receipts(&mut self) {
        if self.pending.awaited().has_receipts() {
            self.write_deferred();
        }
    }

    #[inline]
    fn write_deferred_of(&mut self, queue: QueueId) {
        if self.pending.awaited().has_deferred(queue) {
            self.write_deferred();
        }
    }

    /// Ends an entry's life, and clears the mark whose key is `seq`.
    pub fn release(&mut self, queue: QueueId, seq: u64, body_len: usize) {
        self.release_range(queue, seq..seq.saturating_add(1), body_len as u64);
    }

    /// Releases every seq in the range that has been assigned so far.
    pub fn release_range(&mut self, queue: QueueId, seqs: Range<u64>, body_bytes: u64) {
        self.write_deferred_of(queue);
        self.pending.release(SeqSpan { queue, seqs, body_bytes });
    }

    /// Releases entries that their consumer is done with, so that no one need wait for their sync.
    /// An entry is completed at most once, and not after it was released.
    pub fn complete(&mut self, queue: QueueId, seqs: Range<u64>, body_bytes: u64) {
        self.pending.complete(SeqSpan { queue, seqs, body_bytes }, &mut self.completed.0);
        if self.pending.awaited().has_receipts()
            && !self.completed.0.is_empty()
            && self.pending.write_deferred(|it| it == Deferral::Receipt)
        {
            // The entries of the other receipts are likely to be completed in a moment too.
            match self.pending.awaited().has_receipts() {
                true => self.pending.ask_for_sync_soon(),
                false => self.pending.ask_for_sync(),
            }
        }
    }

    pub fn set_mark(&mut self, queue: QueueId, key: u64, value: u128) {
        self.mark_entries(queue, [(key, value)]);
    }

    /// Sets marks whose keys are seqs. The mark of a deferred entry is deferred with it.
    #[inline]
    pub fn mark_entries(
        &mut self,
        queue: QueueId,
        marks: impl IntoIterator<Item = (u64, u128)>,
    ) -> Marked {
        self.pending.set_marks(queue, marks.into_iter())
    }

    pub fn clear_mark(&mut self, queue: QueueId, key: u64) {
        self.pending.clear_mark(queue, key);
    }

    /// A dormant queue counts towards their common [`Shares`](super::Shares).
    /// No queue is one after a restart.
    pub fn set_dormant(&mut self, queue: QueueId, is_dormant: bool) {
        self.pending.set_standing(queue, Standing::Dormant(is_dormant));
    }

    /// The queue counts towards what `owner` holds. 0 is no one, as for every queue after a restart.
    pub fn set_owner(&mut self, queue: QueueId, owner: u64) {
        self.pending.set_standing(queue, Standing::Owned(owner));
    }

    /// Gives the queue the owner that `other` has been given.
    pub fn share_owner(&mut self, queue: QueueId, other: QueueId) {
        self.pending.set_standing(queue, Standing::OwnedAs(other));
    }

    /// Says that all that is done through this guard may wait seconds for its commit.
    pub fn set_unhurried(&mut self) {
        self.pending.set_unhurried();
    }

    /// Like [`Journal::ticket`], and covers deferred entries too.
    pub fn ticket_with_deferred(&mut self) -> Ticket {
        self.write_deferred();
        self.ticket()
    }

    /// Covers everything journalled so far but for deferred entries, and asks for a sync at once.
    pub fn ticket(&mut self) -> Ticket {
        if !self.pending.is_empty() {
            self.pending.ask_for_sync();
        }
        self.pending.ticket()
    }
}
