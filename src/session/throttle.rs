//! Slowing a client that publishes faster than its rate. Its packets wait unread, so none is lost.

use std::time::Duration;

use super::Env;
use crate::bucket::Bucket;
use crate::clock::Time;
use crate::config::PublishRate;
use crate::metrics::Counter;
use crate::protocol::{Frame, reply};
use crate::store::Ticket;

/// So that a high rate is still served in batches.
const MIN_PAUSE: Duration = Duration::from_millis(20);
/// So that a reload takes effect.
const MAX_PAUSE: Duration = Duration::from_secs(1);
/// A client that has not had to wait for this long has caught up.
const CAUGHT_UP_AFTER: Duration = Duration::from_secs(2);
/// Some libraries wait only 10 seconds for a PINGRESP, whatever their keep-alive.
const MAX_PONG_INTERVAL: Duration = Duration::from_secs(5);

/// A session has one only while a rate applies to it.
#[derive(Default)]
pub(super) struct Throttle {
    messages: Bucket,
    bytes: Bucket,
    /// Set while a publish is waiting.
    resumes_at: Option<Time>,
    waited_at: Time,
    /// Or when it began to be slowed.
    last_pong: Time,
    is_logged: bool,
}

impl Throttle {
    /// The length of those publishes at the front of `input` that may be served now, or of `most`
    /// of them. [`Throttle::charge`] has to follow.
    pub fn allow(&mut self, input: &[u8], most: usize, rate: PublishRate, env: &Env<'_>) -> usize {
        if self.resumes_at.is_some() {
            self.waited_at = env.now;
        }
        let refill = |bucket: &mut Bucket, rate: Option<u64>| {
            bucket.refill(rate.unwrap_or(u64::MAX), env.now)
        };
        let mut messages = refill(&mut self.messages, rate.messages).min(most as u64);
        let (bytes, mut length) = (refill(&mut self.bytes, rate.bytes), 0);
        while messages > 0
            && (length as u64) < bytes
            && let Ok(Some((frame, rest))) = Frame::split(&input[length..])
        {
            messages -= u64::from(frame.is_publish());
            length = input.len() - rest.len();
        }
        self.resumes_at = (length == 0).then(|| self.pause(rate, env));
        length
    }

    /// Returns when the pause ends.
    fn pause(&mut self, rate: PublishRate, env: &Env<'_>) -> Time {
        if !self.is_slowing(env.now) {
            self.last_pong = env.now;
            env.context().metrics.add(Counter::ClientsThrottled, 1);
        }
        if !std::mem::replace(&mut self.is_logged, true) {
            tracing::warn!(
                client = env.client_id(),
                "a client is slowed to its max_publish_rate or max_publish_bytes"
            );
        }
        self.waited_at = env.now;
        let for_message = rate.messages.map(|it| self.messages.wait(it));
        let wait = for_message.max(rate.bytes.map(|it| self.bytes.wait(it)));
        env.now + wait.unwrap_or_default().clamp(MIN_PAUSE, MAX_PAUSE)
    }

    pub fn charge(&mut self, messages: usize, bytes: usize) {
        self.messages.take(messages);
        self.bytes.take(bytes);
    }

    pub fn is_slowing(&self, now: Time) -> bool {
        now < self.waited_at + CAUGHT_UP_AFTER
    }

    /// What it owes stays, so that reconnecting to a stored session gains nothing.
    pub fn begin_connection(&mut self) {
        (self.resumes_at, self.waited_at, self.is_logged) = (None, Time::ZERO, false);
    }

    /// Returns when to serve the waiting input again, if there is any.
    ///
    /// The client's PINGREQ may be far behind that input, and the client would give up on the
    /// broker. So it is sent a PINGRESP whenever one could be due.
    pub fn poll(&mut self, keep_alive_seconds: u16, env: &Env<'_>) -> Option<Time> {
        let resumes_at = self.resumes_at?;
        if keep_alive_seconds == 0 {
            return Some(resumes_at);
        }
        let interval = MAX_PONG_INTERVAL.min(Duration::from_secs(keep_alive_seconds.into()) / 2);
        if self.last_pong + interval <= env.now {
            self.last_pong = env.now;
            env.lock_outbox().reply(&reply::ping_response(), Ticket::default());
        }
        Some(resumes_at.min(self.last_pong + interval))
    }
}
