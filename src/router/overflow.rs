//! What becomes of a destination that is full, or beyond its share of the store.

use super::{Refusal, Subscriber};
use crate::clock::Time;
use crate::config::Overflow;
use crate::group::Group;
use crate::outbox::{Outbox, State};
use crate::queue::Consumers;
use crate::quota::StoredExcess;
use crate::store::{Attendance, Share, Shares};

const GROUP_FULL: &str = "a group is at its max_backlog, or has no room for dead letters";
const SESSION_FULL: &str = "a subscriber's backlog is at sessions.max_backlog";
pub(super) const LAST_PART: &str = "the rest of storage.max_size is kept for smaller queues";
const OFFLINE_HALF: &str = "offline sessions may hold only half of storage.max_size";

pub(super) enum Verdict {
    Takes,
    Refuses(Refusal),
    /// A session that has overflowed, and collects no more.
    IsClosed,
    /// A lingering group, which now counts as if it had ended.
    StopsCollecting,
}

/// For a destination at its own limit.
#[cold]
pub(super) fn when_full(subscriber: &Subscriber, is_acknowledged: bool, now: Time) -> Verdict {
    match subscriber {
        Subscriber::Session { outbox, .. } => session_refuses(outbox, SESSION_FULL, now),
        Subscriber::Group(group) => group_overflows(group, GROUP_FULL, is_acknowledged, now),
    }
}

/// For a destination that would store `bytes` more in a store that is short of room.
#[cold]
pub(super) fn when_short(
    subscriber: &Subscriber,
    shares: &Shares,
    (bytes, is_acknowledged): (u64, bool),
    now: Time,
) -> Verdict {
    match subscriber {
        Subscriber::Session { outbox, .. } => {
            let mut state = outbox.lock(now);
            let cause = match state.judge_share(shares, bytes) {
                Share::Within => return Verdict::Takes,
                Share::Wait => return session_refuses(outbox, LAST_PART, now),
                Share::TooLarge => LAST_PART,
                Share::TooLargeWhileDormant => OFFLINE_HALF,
            };
            session_overflows(outbox, &mut state, cause, now)
        }
        Subscriber::Group(group) => {
            let is_drained = group.admission.consumers() != Consumers::Absent;
            let attendance = if is_drained { Attendance::Drained } else { Attendance::Unattended };
            // Even under `drop_oldest`: only a group's own `max_backlog` may cost it a job.
            match shares.judge(group.stored_size() + bytes, attendance) {
                Share::Within => Verdict::Takes,
                Share::Wait => group_refuses(group, LAST_PART, now),
                _ => group_overflows(group, LAST_PART, is_acknowledged, now),
            }
        }
    }
}

/// For a destination that would store `bytes` more, and whose user may store no more.
#[cold]
pub(super) fn when_user_is_full(
    subscriber: &Subscriber,
    excess: StoredExcess,
    (bytes, is_acknowledged): (u64, bool),
    now: Time,
) -> Verdict {
    let cause = excess.cause();
    match (subscriber, excess) {
        (Subscriber::Session { outbox, .. }, StoredExcess::OverQuota) => match outbox.lock(now) {
            state if state.keeps_up_with(bytes) => Verdict::Takes,
            mut state => session_overflows(outbox, &mut state, cause, now),
        },
        (Subscriber::Group(group), StoredExcess::OverQuota) => {
            group_overflows(group, cause, is_acknowledged, now)
        }
        // No one has set this limit, so it costs no one a message.
        (Subscriber::Session { outbox, .. }, _) => session_refuses(outbox, cause, now),
        (Subscriber::Group(group), _) => group_refuses(group, cause, now),
    }
}

fn session_overflows(
    outbox: &Outbox,
    state: &mut State,
    cause: &'static str,
    now: Time,
) -> Verdict {
    match state.overflow(cause, outbox.account.client_id(), now) {
        Overflow::Refuse => session_refuses(outbox, cause, now),
        Overflow::EndSession => Verdict::IsClosed,
        Overflow::DropOldest => Verdict::Takes,
    }
}

/// A message that `is_acknowledged` already, as a scheduled one is, must wait for room instead.
fn group_overflows(
    group: &Group,
    cause: &'static str,
    is_acknowledged: bool,
    now: Time,
) -> Verdict {
    match !is_acknowledged && group.stop_if_lingering(cause, now) {
        true => Verdict::StopsCollecting,
        false => group_refuses(group, cause, now),
    }
}

fn group_refuses(group: &Group, cause: &'static str, now: Time) -> Verdict {
    if group.admission.is_report_due(now) {
        tracing::warn!(group = ?group.name, cause, "a group holds up its publishers");
    }
    Verdict::Refuses(Refusal::Full(cause))
}

fn session_refuses(outbox: &Outbox, cause: &'static str, now: Time) -> Verdict {
    if outbox.admission.is_report_due(now) {
        let client = &**outbox.account.client_id();
        tracing::warn!(client, cause, "a session holds up its publishers");
    }
    Verdict::Refuses(Refusal::Full(cause))
}
