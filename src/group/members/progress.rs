//! How fast a group's members are getting through their jobs.

use std::ops::Range;
use std::time::Duration;

use crate::clock::Time;
use crate::metrics::{Histogram, Meter};

/// A job that is likely to be completed within this time is not worth writing to disk.
/// That time grows with the jobs in flight, whose publishers then wait for more than one sync anyway.
const PROMPT_MICROS: Range<u64> = 1000..4500;
const PROMPT_MICROS_PER_JOB: u64 = 16;
const PROMPT_ROUNDS: u64 = 3;

#[derive(Default)]
pub(in crate::group) struct Progress {
    /// Acknowledged by a member, or sent to one at QoS 0.
    completed: Meter,
    ack_times: Histogram,
    /// A moving average of the time from dealing a job to its answer. `None` before the first.
    ack_micros: Option<u64>,
    /// When a job was last answered, or one was dealt while none was in flight.
    last_at: Time,
}

impl Progress {
    #[inline]
    pub fn completed(&self) -> &Meter {
        &self.completed
    }

    pub fn ack_times(&self) -> &Histogram {
        &self.ack_times
    }

    /// Whether a new job, behind this many others, is likely to be completed in a moment. While
    /// the broker's threads take a long `round`, a PUBACK waits for a few of those either way.
    #[inline]
    pub fn is_prompt(&self, (waiting, in_flight): (u64, u64), round: Duration, now: Time) -> bool {
        let silence = if in_flight > 0 { now.0.saturating_sub(self.last_at.0) } else { 0 };
        let answer = self.ack_micros.unwrap_or(u64::MAX).max(silence).max(1);
        // Each round of answers takes as many jobs off the backlog as are in flight.
        let limit =
            (PROMPT_MICROS.start + PROMPT_MICROS_PER_JOB * in_flight).min(PROMPT_MICROS.end);
        let limit = limit.max(PROMPT_ROUNDS * round.as_micros() as u64);
        answer.saturating_mul(in_flight.max(1) + waiting) <= limit * in_flight.max(1)
    }

    /// Whether jobs have lately been answered within this time of being dealt.
    #[inline]
    pub fn are_answers_within(&self, time: Duration) -> bool {
        self.ack_micros.is_some_and(|micros| Duration::from_micros(micros) < time)
    }

    #[inline]
    pub(super) fn note_start(&mut self, now: Time) {
        self.last_at = now;
    }

    #[inline]
    pub(super) fn note_answers(
        &mut self,
        (count, are_done): (u32, bool),
        (took, is_qos2): (Duration, bool),
        now: Time,
    ) {
        self.ack_times.record(took, count);
        // A written QoS 2 job waits for two syncs, which it is spared once its group is prompt.
        self.note_pace(took.as_micros() as u64 / if is_qos2 { 3 } else { 1 }, now);
        if are_done {
            self.completed.add(count.into(), now);
        }
    }

    #[inline]
    pub(super) fn note_sent_at_qos0(&mut self, count: u64, now: Time) {
        if count > 0 {
            self.note_pace(0, now);
            self.completed.add(count, now);
        }
    }

    pub(super) fn note_late_completion(&mut self, now: Time) {
        self.completed.add(1, now);
    }

    #[inline]
    fn note_pace(&mut self, micros: u64, now: Time) {
        self.ack_micros = Some(self.ack_micros.map_or(micros, |usual| (7 * usual + micros) / 8));
        self.last_at = now;
    }
}
