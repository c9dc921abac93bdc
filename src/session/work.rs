//! How much is done for one client before the others are served.

use std::cell::Cell;

/// Counts the work of one locking of a session, in units of about one copy of a message. Once it is
/// spent, whatever is left waits for the next: held publishes, unserved packets, and pending tasks.
///
/// It counts and reads no clock, so the same input always makes the same turns.
#[derive(Default)]
pub struct WorkBudget {
    spent: Cell<usize>,
}

impl WorkBudget {
    /// A few milliseconds.
    pub const TURN: usize = 1 << 16;

    /// Taking an acknowledgement or a ping, or checking a filter.
    pub(super) const SMALL_STEP: usize = 2;
    /// Finding the job that an answer is for, or the place of something in a sorted table.
    pub(super) const LOOKUP: usize = 8;
    /// Looking at a retained message, and maybe sending it.
    pub(super) const RETAINED_TOPIC: usize = 16;
    /// One call to a group.
    pub(super) const GROUP_CALL: usize = 64;
    /// Making, renewing or ending a subscription with a short filter.
    const SUBSCRIPTION: usize = 128;

    #[inline]
    pub(super) fn spend(&self, units: usize) {
        self.spent.set(self.spent.get() + units);
    }

    pub(super) fn spend_on_subscription(&self, filter: &str) {
        self.spend(Self::SUBSCRIPTION + filter.len());
    }

    #[inline]
    pub(super) fn spent(&self) -> usize {
        self.spent.get()
    }

    #[inline]
    pub(super) fn is_spent(&self) -> bool {
        self.spent() >= Self::TURN
    }
}
