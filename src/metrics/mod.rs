//! Counters that every layer may bump.

mod meter;

pub use meter::{Histogram, Meter};

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    ConnectionsAccepted,
    /// Connections refused for their PROXY header, TLS or WebSocket upgrade.
    RefusedHandshake,
    /// Connections whose CONNECT was late, invalid or unsupported.
    RefusedProtocol,
    RefusedCredentials,
    RefusedNotAuthorized,
    RefusedQuota,
    RefusedUnavailable,
    /// Connections that waited for their listener's `max_connection_rate`.
    ConnectionsDelayed,
    /// Times that a client began to be slowed to its publish rate.
    ClientsThrottled,
    BytesReceived,
    BytesSent,
    MessagesReceived,
    MessagesSent,
    /// Publishes that waited for a full destination.
    PublishesHeld,
    PublishesRefused,
    /// Publishes that the ACL does not allow, or to `$SYS`.
    PublishesDenied,
    /// Publishes that misuse one of divvy's own topics or user properties.
    PublishesInvalid,
    /// QoS 0 messages that a subscriber was too slow for.
    DroppedSlow,
    /// Messages lost to `max_backlog`.
    DroppedOverflow,
    /// Messages over a subscriber's Maximum Packet Size.
    DroppedTooLarge,
    /// QoS 0 messages delivered but not retained, for lack of room.
    NotRetained,
    Expired,
    /// Messages that were taken for `$delayed/`.
    Scheduled,
    ScheduledPublished,
    Redelivered,
    DeadLetters,
    /// Jobs that a group did not take, since it had their `divvy-id`.
    Duplicates,
    /// Groups whose `linger` ran out while they held jobs.
    GroupsEndedWithJobs,
    SessionsOverflowed,
}

const COUNTERS: usize = Counter::SessionsOverflowed as usize + 1;
const SHARDS: usize = 32;

/// Each thread writes cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Shard([AtomicU64; COUNTERS]);

#[derive(Default)]
pub struct Metrics {
    shards: [Shard; SHARDS],
}

impl Metrics {
    #[inline]
    pub fn add(&self, counter: Counter, amount: usize) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        SHARD.with(|&shard| {
            self.shards[shard].0[counter as usize].fetch_add(amount as u64, Relaxed)
        });
    }

    pub fn get(&self, counter: Counter) -> u64 {
        self.shards.iter().map(|shard| shard.0[counter as usize].load(Relaxed)).sum()
    }
}
