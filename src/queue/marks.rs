//! The small facts that are stored beside a queue's entries. docs/storage.md describes them.
//!
//! A mark whose key is an entry's seq is that entry's [`DeliveryMark`]. The other keys are here.

use super::{Entry, Place};
use crate::store::{Journal, QueueId, Recovered, Store};

/// Some entry has an expiry.
pub const EXPIRING: u64 = u64::MAX;
/// The session overflowed.
pub const CLOSED: u64 = u64::MAX - 1;
/// A packet id that the session has not reached yet.
pub const NEXT_PACKET_ID: u64 = u64::MAX - 2;
/// On the state queue: how the broker's timeline relates to the wall clock.
pub const CLOCK: u64 = u64::MAX - 15;
/// On the state queue: the highest number of a connection that an event may have named.
pub const LAST_CONNECTION: u64 = u64::MAX - 16;
/// On the state queue: the number of the last message that was scheduled.
pub const LAST_SCHEDULED: u64 = u64::MAX - 31;
/// The queue is a lane of scheduled messages. The value is its kind.
pub const LANE: u64 = u64::MAX - 32;

const RECEIVED: u64 = 1 << 63;

/// Queues that belong to a group, and that a restart finds by a mark on the group's backlog.
#[derive(Clone, Copy)]
pub enum SideQueue {
    /// The value is how long each of its jobs waits, in microseconds.
    Delay = 0,
    /// The value is the priority of its jobs.
    Priority = 1,
    /// The `divvy-id`s that the group has seen lately.
    Ids = 2,
}

impl SideQueue {
    pub const ALL: [Self; 3] = [Self::Delay, Self::Priority, Self::Ids];

    pub fn key(self, id: QueueId) -> u64 {
        3 << 62 | (self as u64) << 56 | id.0
    }

    /// The queues of this kind that the backlog `owner` names, with the values of their marks.
    pub fn find(self, owner: QueueId, recovered: &Recovered) -> Vec<(QueueId, u128)> {
        let marks = recovered.queues.get(&owner).into_iter().flat_map(|queue| &queue.marks);
        let named = marks.map(|&(key, value)| (QueueId(key ^ self.key(QueueId(0))), value));
        named.filter(|(id, _)| recovered.queues.contains_key(id)).collect()
    }
}

/// The client's QoS 2 message with this packet id has been accepted and not yet released.
pub fn received(packet_id: u16) -> u64 {
    RECEIVED | u64::from(packet_id)
}

pub fn received_packet_id(key: u64) -> Option<u16> {
    (key ^ RECEIVED).try_into().ok()
}

pub(super) fn is_seq(key: u64) -> bool {
    key < RECEIVED
}

/// Entries whose delivery had begun before a restart, oldest first.
pub type Started = Vec<(Entry, DeliveryMark)>;

/// How far the delivery of an entry has come. The default says only that the entry goes before
/// those without a mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeliveryMark {
    pub attempt: u16,
    /// 0 unless the entry is in flight and must be sent again under this id.
    pub packet_id: u16,
    /// PUBREC has arrived.
    pub is_received: bool,
    /// The queue of the session that has it in flight, if that session is stored.
    pub session: Option<QueueId>,
    /// Of the token, for a job that awaits an explicit answer. Such a job has no session.
    pub secret: Option<Secret>,
}

/// The part of a job's token that cannot be guessed.
pub type Secret = [u8; 10];

const HAS_SECRET: u128 = 1 << 17;

impl DeliveryMark {
    pub fn save_if_stored(self, place: Place, store: &Store) {
        if place.is_stored() {
            self.save(place, &mut store.journal());
        }
    }

    pub fn save(self, place: Place, journal: &mut Journal<'_>) {
        journal.set_mark(place.queue, place.seq, self.to_mark());
    }

    #[inline]
    pub fn to_mark(self) -> u128 {
        let secret = self.secret.map_or(0, |secret| {
            let mut bytes = [0; 16];
            bytes[6..].copy_from_slice(&secret);
            HAS_SECRET | u128::from_le_bytes(bytes)
        });
        secret
            | u128::from(self.packet_id)
            | u128::from(self.is_received) << 16
            | u128::from(self.attempt) << 32
            | u128::from(self.session.map_or(0, |queue| queue.0)) << 64
    }

    pub(super) fn from_mark(value: u128) -> Self {
        let secret = value.to_le_bytes().last_chunk().copied().filter(|_| value & HAS_SECRET != 0);
        Self {
            packet_id: value as u16,
            is_received: value >> 16 & 1 == 1,
            attempt: (value >> 32) as u16,
            session: Some((value >> 64) as u64)
                .filter(|&id| id != 0 && secret.is_none())
                .map(QueueId),
            secret,
        }
    }
}
