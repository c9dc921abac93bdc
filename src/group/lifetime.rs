//! How long a group lasts, and whether it collects messages meanwhile.

use std::time::Duration;

use crate::clock::Time;

/// A group goes through these in order, and is `Active` again whenever a member joins.
///
/// [`Lifetime::collects`] may change only while the router's subscriptions are locked for writing,
/// so that the router sends messages to a group exactly while it collects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// It has a subscriber, or is kept. It will go on collecting while it lingers if it has had a
    /// member at QoS 1 or 2.
    Active { had_reliable_member: bool },
    /// It waits `linger` for a new member.
    Lingering { since: Time, collects: bool },
    /// None came. Its backlog becomes dead letters, and it stays for as long as it has any.
    Ended,
    /// It has left the table of groups. Whoever still finds it must look there again.
    Removed,
}

impl Lifetime {
    pub fn collects(self) -> bool {
        matches!(self, Self::Active { .. } | Self::Lingering { collects: true, .. })
    }

    /// Whether it would collect if it had no subscriber. This is what outlasts a restart.
    pub(super) fn collects_while_lingering(self) -> bool {
        use Lifetime::{Active, Lingering};
        matches!(self, Active { had_reliable_member: true } | Lingering { collects: true, .. })
    }

    pub(super) fn activate(&mut self, has_reliable_member: bool) {
        let had_reliable_member = has_reliable_member || self.collects_while_lingering();
        *self = Self::Active { had_reliable_member };
    }

    /// It has no subscriber and is not kept.
    pub(super) fn deactivate(&mut self, may_collect: bool, now: Time) {
        if let Self::Active { had_reliable_member } = *self {
            *self = Self::Lingering { since: now, collects: had_reliable_member && may_collect };
        }
    }

    pub(super) fn stop_collecting(&mut self) {
        if let Self::Lingering { collects, .. } = self {
            *collects = false;
        }
    }

    /// Gives jobs that have just come back the whole of `linger` to find a member.
    pub(super) fn linger_again(&mut self, now: Time) {
        if let Self::Lingering { .. } | Self::Ended = self {
            *self = Self::Lingering { since: now, collects: self.collects() };
        }
    }

    pub(super) fn linger_ends(self, linger: Duration) -> Time {
        if let Self::Lingering { since, .. } = self { since + linger } else { Time::NEVER }
    }
}
