//! Sessions, subscriptions, groups and exchanges are entries of one queue, replaced on a change.

use crate::store::{Journal, Placement, QueueId};

pub const STATE_QUEUE: QueueId = QueueId(1);
pub const RETAINED_QUEUE: QueueId = QueueId(2);

/// What an entry of the state queue describes. It is the entry's note.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum StateKind {
    Session = 1,
    Subscription = 2,
    Group = 3,
    Exchange = 4,
    /// Someone whom a group collects for.
    Reader = 5,
    /// That of a client whose session is not stored.
    Will = 6,
    /// What an internal client remembers.
    Memo = 7,
}

impl StateKind {
    pub fn from_note(note: &[u8]) -> Option<Self> {
        [
            Self::Session,
            Self::Subscription,
            Self::Group,
            Self::Exchange,
            Self::Reader,
            Self::Will,
            Self::Memo,
        ]
        .into_iter()
        .find(|&kind| note == [kind as u8])
    }
}

/// The entry, if any, that holds something's current state: its seq and its size.
#[derive(Default)]
pub struct Saved(Option<Box<(u64, usize)>>);

impl Saved {
    pub fn recovered(seq: u64, record: &[u8]) -> Self {
        Self(Some(Box::new((seq, record.len()))))
    }

    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    /// 0 if there is none.
    pub fn seq(&self) -> u64 {
        self.0.as_deref().map_or(0, |&(seq, _)| seq)
    }

    pub fn replace(&mut self, kind: StateKind, record: &[u8], journal: &mut Journal<'_>) {
        self.discard(journal);
        let mut placement = [Placement { queue: STATE_QUEUE, note: &[kind as u8], seq: 0 }];
        journal.append(&mut placement, &[record]);
        *self = Self::recovered(placement[0].seq, record);
    }

    pub fn discard(&mut self, journal: &mut Journal<'_>) {
        if let Some(&(seq, size)) = self.0.take().as_deref() {
            journal.release(STATE_QUEUE, seq, size);
        }
    }
}
