//! What a group has had to store although the store is full.

use std::time::Duration;

use super::GroupName;
use crate::clock::Time;
use crate::queue::{ENTRY_OVERHEAD, Entry};
use crate::store::{Pressure, Store};

/// A group that is not durable may add this much to a full store before it holds its publishers.
const MAX_BYTES: u64 = 256 << 10;
pub(super) const FULL_STORE_PAUSE: Duration = Duration::from_millis(250);

/// Counts the dead letters and delayed jobs that a group writes to a full store.
///
/// Those writes cannot wait for room, since their jobs have already come back. To bound them, the
/// group first holds its publishers, and stops dealing if the store is overdrawn.
#[derive(Default)]
pub(super) struct Overdraft {
    /// Since the store became full.
    bytes: u64,
    stops_dealing: bool,
}

impl Overdraft {
    #[inline]
    pub fn stops_dealing(&self) -> bool {
        self.stops_dealing
    }

    #[inline]
    pub fn holds_publishers(&self) -> bool {
        self.stops_dealing || self.bytes > MAX_BYTES
    }

    pub fn charge(&mut self, copy: &Entry, store: &Store, group: &GroupName) {
        if !copy.place.is_stored() || store.pressure() != Pressure::Full {
            return;
        }
        let bytes = (copy.size() + ENTRY_OVERHEAD) as u64;
        self.bytes += bytes;
        store.overdraw(bytes);
        if store.is_overdrawn() && !std::mem::replace(&mut self.stops_dealing, true) {
            tracing::warn!(
                ?group,
                "the disk has no room for more dead letters or retries: the group deals no jobs \
                 until it has, or until its dead letters are purged"
            );
        }
    }

    pub fn look_for_room(&mut self, store: &Store) {
        if store.pressure() != Pressure::Full {
            self.bytes = 0;
        }
        self.stops_dealing &= self.bytes > 0 && store.is_overdrawn();
    }

    /// When to call [`Overdraft::look_for_room`].
    #[inline]
    pub fn next_look(&self, now: Time) -> Time {
        if self.bytes > 0 { now + FULL_STORE_PAUSE } else { Time::NEVER }
    }
}
