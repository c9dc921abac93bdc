//! When a member's jobs time out, and when the member counts as absent or silent.

use std::time::Duration;

use crate::clock::Time;
use crate::collections::Set;

/// How long a member sits on a full adaptive window before it is given one job more.
pub(super) const SILENCE: Duration = Duration::from_secs(5);

/// The times of one member. It keeps none for each job: a [`Check`] is shown when each was sent.
pub(super) struct Timeouts {
    /// No job of its times out before this.
    next: Time,
    /// When it last acknowledged a job, got one while it had none, came or went.
    last_progress: Time,
    /// When the newest delivery that it has answered was sent, and when it answered that.
    newest_answer: (Time, Time),
}

impl Timeouts {
    pub fn new() -> Self {
        Self {
            next: Time::NEVER,
            last_progress: Time::ZERO,
            newest_answer: (Time::ZERO, Time::ZERO),
        }
    }

    pub fn next(&self) -> Time {
        self.next
    }

    /// Something has changed that may make jobs time out sooner.
    pub fn make_check_due(&mut self, now: Time) {
        self.next = now;
    }

    #[inline]
    pub fn note_job(&mut self, is_only_job: bool, timeout: Duration, now: Time) {
        if is_only_job {
            (self.last_progress, self.next) = (now, now + timeout);
        } else if self.next == Time::NEVER {
            self.next = now + timeout;
        }
    }

    #[inline]
    pub fn note_newest_answer(&mut self, sent_at: Time, now: Time) {
        self.newest_answer = (sent_at, now);
    }

    #[inline]
    pub fn note_progress(&mut self, now: Time) {
        self.last_progress = now;
    }

    pub fn silent_from(&self) -> Time {
        self.last_progress + SILENCE
    }

    /// For a member that is offline: whether it has been so for `timeout`.
    pub fn check_absence(&mut self, timeout: Duration, now: Time) -> bool {
        let is_up = self.last_progress + timeout <= now;
        self.next = if is_up { Time::NEVER } else { self.last_progress + timeout };
        is_up
    }

    pub fn begin_check(&self, timeout: Duration, now: Time) -> Check {
        let newest_answer = self.newest_answer;
        Check { timeout, now, newest_answer, late_keys: Set::default(), first_left: Time::NEVER }
    }

    /// `check` has been shown every job that can be taken back.
    pub fn end_check(&mut self, check: &Check) {
        self.next = check.first_left + check.timeout;
    }
}

/// One look through a member's jobs, oldest first. Jobs have keys only under `hash`.
pub(super) struct Check {
    timeout: Duration,
    now: Time,
    newest_answer: (Time, Time),
    late_keys: Set<u64>,
    /// When the earliest of the jobs that stay had its turn.
    first_left: Time,
}

impl Check {
    /// Whether the job has timed out, or would overtake one of its key that has.
    pub fn must_go(&mut self, key: Option<u64>, sent_at: Time) -> bool {
        let (answered_sent_at, answered_at) = self.newest_answer;
        // A job that waited behind another had its turn only once that was answered.
        let began = if sent_at < answered_sent_at { sent_at } else { sent_at.max(answered_at) };
        let is_late = began + self.timeout <= self.now;
        self.late_keys.extend(key.filter(|_| is_late));
        let must_go = is_late || key.is_some_and(|key| self.late_keys.contains(&key));
        if !must_go {
            self.first_left = self.first_left.min(began);
        }
        must_go
    }

    /// For the jobs that went, oldest first: true once for each key, and for each job without one.
    pub fn take_first_of_key(&mut self, key: Option<u64>) -> bool {
        key.is_none_or(|key| self.late_keys.remove(&key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);

    fn at(seconds: u64) -> Time {
        Time::ZERO + Duration::from_secs(seconds)
    }

    #[test]
    fn a_job_is_timed_from_the_answer_before_it_unless_it_was_skipped() {
        let mut timeouts = Timeouts::new();
        timeouts.note_newest_answer(at(2), at(8));
        let mut check = timeouts.begin_check(TIMEOUT, at(15));
        assert!(check.must_go(None, at(1)) && !check.must_go(None, at(3)));
        timeouts.end_check(&check);
        assert_eq!(timeouts.next(), at(18));
    }

    #[test]
    fn later_jobs_of_its_key_go_with_one_that_has_timed_out() {
        let mut check = Timeouts::new().begin_check(TIMEOUT, at(11));
        let jobs = [(7, at(1)), (8, at(5)), (7, at(6))];
        assert_eq!(jobs.map(|(key, sent)| check.must_go(Some(key), sent)), [true, false, true]);
        assert!(check.take_first_of_key(Some(7)) && !check.take_first_of_key(Some(7)));
    }
}
