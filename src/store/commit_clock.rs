//! When the next commit is due, and whether the commit thread has to be woken for it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::allocator::RELEASE_INTERVAL;

/// How long a publisher waits for others, whose work is about to be ready, to share its commit.
const SHARED_DELAY: Duration = Duration::from_millis(3);
/// Work that nobody waits for is committed after this long.
const LAZY_DELAY: Duration = Duration::from_millis(50);
/// Work that a crash may undo waits this long, which spares a flash card most of its writes.
const UNHURRIED_DELAY: Duration = Duration::from_secs(5);
const FIRST_SLACK: Duration = Duration::from_millis(5);
const MAX_SLACK: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    #[default]
    Idle,
    Unhurried,
    Lazy,
    Soon,
    Now,
}

impl Urgency {
    pub fn delay(self) -> Option<Duration> {
        match self {
            Self::Idle => None,
            Self::Unhurried => Some(UNHURRIED_DELAY),
            Self::Lazy => Some(LAZY_DELAY),
            Self::Soon => Some(SHARED_DELAY),
            Self::Now => Some(Duration::ZERO),
        }
    }
}

/// It lives under the journal's lock.
#[derive(Default)]
pub struct CommitClock {
    urgency: Urgency,
    due: Option<Instant>,
    /// How often the next commit has been asked for `Soon`.
    sharers: u32,
    /// Otherwise commits are made by hand, and nothing may depend on the real time.
    has_thread: bool,
    /// While the commit thread sleeps.
    wakes_at: Option<Instant>,
    /// Since it last went to sleep: a commit was taken, or an entry deferred.
    was_busy: bool,
    /// How late it may notice an overdue deferred entry. Publishers look for those too, so this
    /// grows while it finds none, and a group that keeps up hardly wakes it.
    slack: Duration,
}

impl CommitClock {
    pub fn urgency(&self) -> Urgency {
        self.urgency
    }

    pub fn sharers(&self) -> u32 {
        self.sharers
    }

    pub fn has_thread(&self) -> bool {
        self.has_thread
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    /// Returns whether to wake the commit thread.
    #[inline]
    pub fn raise(&mut self, urgency: Urgency) -> bool {
        self.sharers = self.sharers.saturating_add((urgency == Urgency::Soon).into());
        let Some(delay) = urgency.delay().filter(|_| urgency > self.urgency) else { return false };
        let due = Instant::now() + delay;
        (self.urgency, self.due) = (urgency, Some(self.due.map_or(due, |old| old.min(due))));
        self.wakes_at.take_if(|wakes_at| due < *wakes_at).is_some()
    }

    /// An entry was deferred until `overdue_at`. Returns whether to wake the commit thread.
    #[inline]
    pub fn note_deferral(&mut self, overdue_at: Instant) -> bool {
        self.was_busy = true;
        self.wakes_at.take_if(|wakes_at| overdue_at + self.slack < *wakes_at).is_some()
    }

    pub fn note_overdue_entries(&mut self) {
        self.slack = Duration::ZERO;
    }

    pub fn note_taken(&mut self) {
        (self.urgency, self.due, self.was_busy) = (Urgency::Idle, None, true);
        self.sharers = 0;
    }

    /// For the commit thread, given when the oldest deferred entry is overdue. Returns when to
    /// wake, or `None` for a sleep of `RELEASE_INTERVAL` in an idle store.
    pub fn begin_sleep(&mut self, overdue_at: Option<Instant>, now: Instant) -> Option<Instant> {
        // More is likely to come, and need not wake a thread that will look soon anyway.
        let next_look = std::mem::take(&mut self.was_busy).then(|| {
            self.slack = (2 * self.slack).clamp(FIRST_SLACK, MAX_SLACK);
            now + if self.slack == MAX_SLACK { LAZY_DELAY } else { self.slack }
        });
        let times = [self.due, overdue_at.map(|time| time + self.slack), next_look];
        let wakes_at = times.into_iter().flatten().min();
        (self.wakes_at, self.has_thread) = (Some(wakes_at.unwrap_or(now + RELEASE_INTERVAL)), true);
        wakes_at
    }

    pub fn end_sleep(&mut self) {
        self.wakes_at = None;
    }
}

thread_local! {
    /// On a thread that works in rounds: how often it has asked for a commit in this one.
    static POSTPONED: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Notes a request for a commit that `sharers` others wait for too, and returns true, if this thread
/// makes those at the end of a round.
#[inline]
pub fn postpone_request(sharers: u32) -> bool {
    let count = POSTPONED.get().map(|count| count.max(sharers).saturating_add(1));
    POSTPONED.replace(count).is_some()
}

#[inline]
pub fn postponed_requests() -> u32 {
    POSTPONED.get().unwrap_or(0)
}

/// Returns whether this thread has postponed a request. From now on it postpones them all.
#[inline]
pub fn take_postponed_requests() -> bool {
    POSTPONED.replace(Some(0)) > Some(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFERRAL: Duration = Duration::from_millis(10);

    #[test]
    fn an_idle_thread_is_woken_once_for_lazy_work_and_again_for_a_ticket() {
        let mut clock = CommitClock::default();
        assert_eq!(clock.begin_sleep(None, Instant::now()), None);
        assert!(clock.raise(Urgency::Lazy) && !clock.raise(Urgency::Lazy));
        assert!(clock.begin_sleep(None, Instant::now()).is_some());
        assert!(clock.raise(Urgency::Now) && clock.is_due(Instant::now()));
    }

    #[test]
    fn deferred_entries_that_are_completed_wake_it_ever_less_until_one_is_not() {
        let (mut clock, mut now) = (CommitClock::default(), Instant::now());
        clock.begin_sleep(None, now);
        assert!(clock.note_deferral(now + DEFERRAL));
        let mut sleep = |clock: &mut CommitClock| {
            let (began, wakes_at) = (now, clock.begin_sleep(None, now).unwrap());
            assert!(!clock.note_deferral(now + DEFERRAL));
            now = wakes_at;
            (now - began).as_millis()
        };
        assert_eq!([(); 5].map(|()| sleep(&mut clock)), [5, 10, 20, 50, 50]);
        clock.note_overdue_entries();
        assert_eq!(sleep(&mut clock), 5);
    }
}
