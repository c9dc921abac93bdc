//! What each user has scheduled.

use parking_lot::RwLock;

use super::entry::OVERHEAD_BYTES;
use crate::collections::Map;
use crate::config::UserId;
use crate::store::{Journal, QueueId, Recovered};

/// It has no entries, and a mark for each user.
const QUEUE: QueueId = QueueId(4);
const MAX_USERS: usize = 1_000_000;

/// The bytes on disk of each user who has any. Users share lanes, so the store cannot tell.
///
/// A sum is stored in the commit that changes it, and a restart reads no message for it. Its lock
/// is a leaf.
#[derive(Default)]
pub struct ScheduledBytes(RwLock<Map<UserId, u64>>);

/// Of messages with these sizes.
pub(super) fn disk_bytes(sizes: impl IntoIterator<Item = usize>) -> u64 {
    sizes.into_iter().map(|size| size as u64 + OVERHEAD_BYTES).sum()
}

impl ScheduledBytes {
    pub(super) fn recover(&self, recovered: &mut Recovered) {
        let marks = recovered.queues.remove(&QUEUE).unwrap_or_default().marks;
        self.0.write().extend(marks.into_iter().map(|(user, sum)| (UserId(user), sum as u64)));
    }

    pub fn of(&self, user: UserId) -> u64 {
        self.0.read().get(&user).copied().unwrap_or(0)
    }

    pub(super) fn has_room_for(&self, user: UserId) -> bool {
        let sums = self.0.read();
        sums.len() < MAX_USERS || sums.contains_key(&user) || user == UserId::NOBODY
    }

    pub(super) fn add(&self, user: UserId, bytes: u64, journal: &mut Journal<'_>) {
        self.set(user, self.of(user) + bytes, journal);
    }

    /// For messages of these sizes that leave the schedule.
    pub fn release(
        &self,
        user: UserId,
        sizes: impl IntoIterator<Item = usize>,
        journal: &mut Journal<'_>,
    ) {
        self.set(user, self.of(user).saturating_sub(disk_bytes(sizes)), journal);
    }

    /// For when nothing is scheduled. What is left then was for messages that were lost to damage.
    pub(super) fn clear(&self, journal: &mut Journal<'_>) {
        let sums = std::mem::take(&mut *self.0.write());
        sums.keys().for_each(|user| journal.clear_mark(QUEUE, user.0));
    }

    /// The journal keeps changes apart.
    fn set(&self, user: UserId, sum: u64, journal: &mut Journal<'_>) {
        if sum > 0 && user != UserId::NOBODY {
            self.0.write().insert(user, sum);
            journal.set_mark(QUEUE, user.0, sum.into());
        } else if self.0.write().remove(&user).is_some() {
            journal.clear_mark(QUEUE, user.0);
        }
    }
}
