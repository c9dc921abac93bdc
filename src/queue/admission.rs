//! What publishers need to know of a queue, readable without its owner's lock.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU64};
use std::time::Duration;

use crate::clock::Time;
use crate::protocol::QoS;
use crate::store::QueueId;

/// How long QoS 0 publishers wait for a subscriber that is past its allowance.
const STALL: Duration = Duration::from_millis(250);

/// Whether a queue has room for a message, and whether that must be stored. Publishers ask every
/// destination before they give any a message. It is written only under the owner's lock.
#[derive(Default)]
pub struct AdmissionState {
    store_id: AtomicU64,
    /// While there is too much QoS 0: the end of the stall, after which messages are dropped.
    stall_end: AtomicU64,
    durable: AtomicBool,
    spilling: AtomicBool,
    full: AtomicBool,
    closed: AtomicBool,
    selective: AtomicBool,
    consumers: AtomicU8,
    /// The minute in which the log last said that it is full. It wraps, and publishers write it.
    reported_in: AtomicU16,
}

/// A forecast of how soon a queue's consumers will complete a new message.
///
/// It chooses how the message is stored, and so what its PUBACK waits for. A wrong forecast costs
/// only time: no PUBACK goes out before its message is synced or completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Consumers {
    /// Not soon. The message is written, and only the sync counts.
    Absent = 0,
    /// Perhaps before a sync, if the disk is slow. It is written, and whichever is first counts.
    Online = 1,
    /// So soon that writing it can be put off.
    Prompt = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    InMemory,
    /// The message goes to the store first. Only if `durable` does its publisher wait for that.
    Stored {
        queue: QueueId,
        durable: bool,
    },
    /// Try again in a moment.
    Stall,
    Full,
    /// The queue has overflowed and collects no more.
    Closed,
}

impl AdmissionState {
    #[inline]
    pub fn check(&self, qos: QoS, now: Time) -> Admission {
        if self.is_closed() {
            return Admission::Closed;
        }
        if qos == QoS::AtMostOnce {
            let is_stalling = now.0 < self.stall_end.load(Acquire);
            return if is_stalling { Admission::Stall } else { Admission::InMemory };
        }
        if self.full.load(Acquire) {
            return Admission::Full;
        }
        let durable = self.is_durable();
        match self.store_id() {
            Some(queue) if durable || self.is_spilling() => Admission::Stored { queue, durable },
            _ => Admission::InMemory,
        }
    }

    /// Whether new messages go to the tail.
    #[inline]
    pub fn is_spilling(&self) -> bool {
        self.spilling.load(Acquire)
    }

    #[inline]
    pub fn is_durable(&self) -> bool {
        self.durable.load(Acquire)
    }

    #[inline]
    pub fn consumers(&self) -> Consumers {
        match self.consumers.load(Acquire) {
            0 => Consumers::Absent,
            1 => Consumers::Online,
            _ => Consumers::Prompt,
        }
    }

    #[inline]
    pub(super) fn set_consumers(&self, consumers: Consumers) {
        if self.consumers() != consumers {
            self.consumers.store(consumers as u8, Release);
        }
    }

    /// Whether its owner wants only some topics, and has to be asked which.
    #[inline]
    pub fn is_selective(&self) -> bool {
        self.selective.load(Acquire)
    }

    #[inline]
    pub fn set_selective(&self, selective: bool) {
        change(&self.selective, selective);
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    #[inline]
    pub fn store_id(&self) -> Option<QueueId> {
        Some(self.store_id.load(Acquire)).filter(|&id| id != 0).map(QueueId)
    }

    #[inline]
    pub fn durable_id(&self) -> Option<QueueId> {
        self.store_id().filter(|_| self.is_durable())
    }

    /// True once a minute.
    pub fn is_report_due(&self, now: Time) -> bool {
        let minute = (now.0 / 60_000_000 % u64::from(u16::MAX)) as u16 + 1;
        self.reported_in.swap(minute, Release) != minute
    }

    pub(super) fn set_store_id(&self, id: QueueId) {
        self.store_id.store(id.0, Release);
    }

    pub(super) fn forget_store(&self) -> Option<QueueId> {
        self.set_durable(false);
        self.store_id().inspect(|_| self.store_id.store(0, Release))
    }

    pub(super) fn set_durable(&self, durable: bool) {
        self.durable.store(durable, Release);
    }

    pub(super) fn set_spilling(&self, spilling: bool) {
        change(&self.spilling, spilling);
    }

    pub(super) fn set_full(&self, full: bool) {
        change(&self.full, full);
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Release);
    }

    #[inline]
    pub(super) fn is_dropping(&self, now: Time) -> bool {
        (1..=now.0).contains(&self.stall_end.load(Acquire))
    }

    /// A consumer that makes some room during the stall loses nothing. One that does not must
    /// catch up by half before publishers wait for it again, so it cannot keep slowing them.
    pub(super) fn weigh_qos0(
        &self,
        waiting: usize,
        allowance: usize,
        has_consumer: bool,
        now: Time,
    ) {
        let relief = if self.is_dropping(now) { allowance / 2 } else { allowance - allowance / 8 };
        match self.stall_end.load(Acquire) {
            0 if waiting > allowance => {
                self.stall_end
                    .store(if has_consumer { now + STALL } else { now }.0.max(1), Release);
            }
            1.. if waiting <= relief => self.stall_end.store(0, Release),
            _ => {}
        }
    }
}

/// Writes only on a change, so that other cores keep their copy of the cache line.
fn change(flag: &AtomicBool, value: bool) {
    if flag.load(Acquire) != value {
        flag.store(value, Release);
    }
}
