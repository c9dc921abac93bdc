//! When to ping, and when to give up.

use std::time::Duration;

use tokio::time::Instant;

pub(super) struct KeepAlive {
    period: Duration,
    last_written: Instant,
    last_heard: Instant,
    ping: Option<Ping>,
}

/// A PINGREQ that has been queued, with nothing received since.
struct Ping {
    /// Unwritten bytes queued before it. Its timeout starts once they are written, since on a
    /// slow link that can take long.
    bytes_ahead: usize,
    waiting_since: Instant,
}

#[derive(Debug, PartialEq)]
pub(super) enum Due {
    Nothing,
    Ping,
    GiveUp,
}

impl KeepAlive {
    /// A broker that asks for no pings is still pinged, or a dead link would never be noticed.
    const LONGEST_SECONDS: u16 = u16::MAX;

    pub fn new(seconds: u16, now: Instant) -> Self {
        let seconds = if seconds == 0 { Self::LONGEST_SECONDS } else { seconds };
        let period = Duration::from_secs(seconds.into());
        Self { period, last_written: now, last_heard: now, ping: None }
    }

    /// How long the broker may take over an answer.
    pub fn answer_timeout(&self) -> Duration {
        2 * self.period
    }

    pub fn wrote(&mut self, count: usize, now: Instant) {
        self.last_written = now;
        if let Some(ping) = self.ping.as_mut().filter(|ping| ping.bytes_ahead > 0) {
            (ping.bytes_ahead, ping.waiting_since) = (ping.bytes_ahead.saturating_sub(count), now);
        }
    }

    pub fn heard(&mut self, now: Instant) {
        (self.last_heard, self.ping) = (now, None);
    }

    pub fn last_heard(&self) -> Instant {
        self.last_heard
    }

    pub fn deadline(&self) -> Instant {
        let idle_since = self.last_written.min(self.last_heard);
        self.ping.as_ref().map_or(idle_since, |ping| ping.waiting_since) + self.period
    }

    pub fn due(&mut self, unwritten_size: usize, now: Instant) -> Due {
        if now < self.deadline() {
            Due::Nothing
        } else if self.ping.is_some() {
            Due::GiveUp
        } else {
            self.ping = Some(Ping { bytes_ahead: unwritten_size, waiting_since: now });
            self.last_written = now;
            Due::Ping
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ping_is_given_one_period_from_when_it_leaves() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut keep_alive = KeepAlive::new(10, start);
        keep_alive.wrote(1, at(9));
        assert_eq!(keep_alive.due(100, at(9)), Due::Nothing);
        assert_eq!(keep_alive.due(100, at(10)), Due::Ping);
        keep_alive.wrote(102, at(19));
        keep_alive.wrote(50, at(27));
        assert_eq!(keep_alive.due(0, at(28)), Due::Nothing);
        assert_eq!(keep_alive.due(0, at(29)), Due::GiveUp);
    }
}
