//! What a queue writes to the store, and what it finds there after a restart.

use std::io;
use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::marks::{self, DeliveryMark, SideQueue, Started};
use super::read::recover_one;
use super::{AdmissionState, Consumers, Entry, Place};
use crate::context::Context;
use crate::message::{Content, Copies, Message};
use crate::store::{Bodies, Placement, QueueId, RangeSet, RecoveredQueue, Store, Wait};

/// Messages whose writing is put off.
pub enum Deferred {
    Copied(Copies),
    Shared(SmallVec<[Message; 2]>),
}

impl Deferred {
    #[inline]
    pub fn of<T>(
        all: &[T],
        content: impl Fn(&T) -> Content<'_>,
        share: impl Fn(&T) -> Message,
    ) -> Self {
        let copies = Copies::of(all.iter().map(&content));
        copies.map_or_else(|| Self::Shared(all.iter().map(share).collect()), Self::Copied)
    }

    #[inline]
    fn get(&self, index: usize) -> Content<'_> {
        match self {
            Self::Copied(copies) => copies.get(index),
            Self::Shared(messages) => messages[index].content(),
        }
    }
}

impl Bodies for Deferred {
    fn count(&self) -> usize {
        match self {
            Self::Copied(copies) => copies.count(),
            Self::Shared(messages) => messages.len(),
        }
    }

    fn bytes(&self, indexes: Range<usize>) -> usize {
        indexes.map(|index| self.get(index).size()).sum()
    }

    fn for_each(&self, write: &mut dyn FnMut(&[&[u8]])) {
        (0..self.count()).for_each(|index| self.get(index).with_stored(&mut *write));
    }
}

/// One queue's side of the store.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    store: &'a Store,
    admission: &'a AdmissionState,
}

impl<'a> Stored<'a> {
    #[inline]
    pub(super) fn new(store: &'a Store, admission: &'a AdmissionState) -> Self {
        Self { store, admission }
    }

    /// Made when first needed: most sessions' queues never touch the store.
    pub(super) fn id(self) -> QueueId {
        self.admission.store_id().unwrap_or_else(|| {
            let id = self.store.journal().create_queue();
            self.admission.set_store_id(id);
            id
        })
    }

    /// Returns whether it stored the entry, which it does unless that is stored or is QoS 0.
    #[inline]
    pub(super) fn add(self, entry: &mut Entry) -> bool {
        let is_new = !entry.place.is_stored() && !entry.is_qos0();
        if is_new {
            let id = self.id();
            entry.store(id, &mut self.store.journal());
        }
        is_new
    }

    /// Likewise, for an entry that goes before some that are stored already. A mark says so.
    pub(super) fn add_out_of_turn(self, entry: &mut Entry) {
        if self.add(entry) && self.admission.is_durable() {
            entry.options.note_out_of_turn();
            let progress =
                DeliveryMark { attempt: entry.options.attempt, ..DeliveryMark::default() };
            progress.save_if_stored(entry.place, self.store);
        }
    }

    /// Stores new entries of one QoS, for a publisher that waits until they are synced or their
    /// `consumers` have completed them.
    pub(super) fn add_awaited(
        self,
        entries: &mut [Entry],
        (consumers, wait): (Consumers, &mut Wait),
        deferral: Duration,
    ) {
        let (Some(first), queue) = (entries.first(), self.id()) else { return };
        let note = first.options.note();
        let mut placement = [Placement { queue, note: &note, seq: 0 }];
        if consumers == Consumers::Prompt {
            let bodies = Deferred::of(entries, Entry::content, |entry| entry.message.clone());
            self.store.defer(&mut placement, (bodies, deferral), wait);
        } else {
            let mut journal = self.store.journal();
            for entry in &*entries {
                entry.content().with_stored(|body| journal.append(&mut placement, body));
            }
            placement[0].seq = (placement[0].seq + 1).saturating_sub(entries.len() as u64);
            match consumers {
                Consumers::Online => journal.await_appended(&placement, entries.len(), wait),
                _ => wait.add_sync(journal.ticket()),
            }
        }
        let first = Place { queue, seq: placement[0].seq };
        entries.iter_mut().zip(0..).for_each(|(entry, index)| entry.place = first.later_by(index));
    }

    /// Releases stored entries that are not in memory, and that take `bytes` together.
    pub fn release(self, seqs: &RangeSet, mut bytes: u64) {
        if let Some(id) = self.admission.store_id().filter(|_| !seqs.is_empty()) {
            let mut journal = self.store.journal();
            seqs.ranges().for_each(|it| journal.release_range(id, it, std::mem::take(&mut bytes)));
        }
    }

    /// Does nothing for a queue that would not survive a restart.
    pub fn set_mark(self, key: u64, value: u128) {
        if let Some(id) = self.admission.durable_id() {
            self.store.journal().set_mark(id, key, value);
        }
    }

    /// Lets a restart find the queue `id`. This holds even if neither is durable, since a QoS 2 job
    /// that a persistent member has in flight is stored all the same.
    pub fn name_side_queue(self, (kind, id): (SideQueue, QueueId), value: u128) {
        let own = self.id();
        let mut journal = self.store.journal();
        journal.set_mark(own, kind.key(id), value);
        journal.share_owner(id, own);
    }

    pub fn clear_mark(self, key: u64) {
        if let Some(id) = self.admission.store_id() {
            self.store.journal().clear_mark(id, key);
        }
    }

    pub(super) fn delete(self) {
        if let Some(id) = self.admission.forget_store() {
            self.store.journal().delete_queue(id);
        }
    }
}

/// A stored queue, sorted by what its marks say.
#[derive(Default)]
pub(super) struct Loaded {
    pub started: Started,
    /// Entries that wait ahead of the unread ones.
    pub out_of_turn: Vec<Entry>,
    pub unread: RangeSet,
    pub unread_bytes: u64,
    pub may_expire: bool,
    pub is_closed: bool,
}

/// Reads the entries that have a mark. Those that are started go through `prepare`. Blocks.
pub(super) fn load(
    context: &Context,
    (queue, stored): (QueueId, RecoveredQueue),
    prepare: fn(Entry) -> Entry,
) -> io::Result<Loaded> {
    let RecoveredQueue { live, body_bytes, marks } = stored;
    let mut loaded = Loaded { unread: live, unread_bytes: body_bytes, ..Loaded::default() };
    for (key, value) in marks {
        loaded.may_expire |= key == marks::EXPIRING;
        loaded.is_closed |= key == marks::CLOSED;
        if marks::is_seq(key)
            && loaded.unread.remove(key)
            && let Some(mut entry) = recover_one(context, Place { queue, seq: key })?
        {
            let progress = DeliveryMark::from_mark(value);
            entry.options.attempt = progress.attempt;
            loaded.unread_bytes = loaded.unread_bytes.saturating_sub(entry.stored_size() as u64);
            if progress == DeliveryMark::default() {
                entry.options.note_out_of_turn();
                loaded.out_of_turn.push(entry);
            } else {
                loaded.started.push((prepare(entry), progress));
            }
        }
    }
    Ok(loaded)
}
