//! Whether a client is finishing its deliveries, and how fast.

use crate::clock::Time;

/// What Mosquitto sends unanswered, so devices are known to cope with it.
const LEAST_WINDOW: usize = 20;

/// A client keeps up for about two seconds after each delivery that it finishes.
///
/// One that states no Receive Maximum is also *paced*: its plain subscriptions get about what it
/// finishes in half a second, so a PINGRESP never waits long behind them. For a client that could
/// take more, that triples with each round trip.
#[derive(Default)]
pub(super) struct Pace {
    stage: Stage,
    /// The `tick` of its latest.
    finished_at: u16,
    /// Deliveries of plain subscriptions that this connection has yet to get to.
    ahead: u16,
    /// Those that it has finished, halved for each `short_tick` up to `aged_at`.
    recent: u16,
    aged_at: u16,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    NoneFinished,
    /// An acknowledgement does not know the time, so `update` notes it.
    JustFinished,
    KeepingUp,
    Quiet,
}

/// About a second. It wraps.
fn tick(now: Time) -> u16 {
    (now.0 >> 20) as u16
}

/// About an eighth of a second. It wraps.
fn short_tick(now: Time) -> u16 {
    (now.0 >> 17) as u16
}

impl Pace {
    /// Whether a paced client may be sent another message of a plain subscription.
    #[inline]
    pub fn has_room(&self) -> bool {
        usize::from(self.ahead) < LEAST_WINDOW + 2 * usize::from(self.recent)
    }

    #[inline]
    pub fn note_own_sent(&mut self) {
        self.ahead = self.ahead.saturating_add(1);
    }

    /// At most `sent_since` have followed the last. Answers come in order [MQTT-4.6.0-2], so the
    /// client has passed over any earlier ones, as small ones do with what overflows their buffer.
    #[inline]
    pub fn note_own_finished(&mut self, count: u16, sent_since: u16) {
        self.ahead = self.ahead.saturating_sub(count).min(sent_since);
        self.recent = self.recent.saturating_add(count);
    }

    /// Makes room for one more, in case the client has passed over all that it was sent.
    pub fn note_ping(&mut self) {
        self.ahead = self.ahead.saturating_sub(1);
    }

    #[inline]
    pub fn age(&mut self, now: Time) {
        // Another thread's `now` may be a little behind.
        if let ticks @ 1..0xFFF0 = short_tick(now).wrapping_sub(self.aged_at) {
            self.recent = self.recent.checked_shr(ticks.into()).unwrap_or(0);
            self.aged_at = short_tick(now);
        }
    }

    #[inline]
    pub fn note_finished(&mut self) {
        self.stage = Stage::JustFinished;
    }

    #[inline]
    pub fn update(&mut self, now: Time) {
        match self.stage {
            Stage::JustFinished => (self.stage, self.finished_at) = (Stage::KeepingUp, tick(now)),
            // Another thread's `now` may be a tick behind.
            Stage::KeepingUp if tick(now).wrapping_sub(self.finished_at).wrapping_add(1) > 2 => {
                self.stage = Stage::Quiet;
            }
            _ => {}
        }
    }

    #[inline]
    pub fn is_keeping_up(&self) -> bool {
        matches!(self.stage, Stage::JustFinished | Stage::KeepingUp)
    }

    pub fn has_finished_any(&self) -> bool {
        self.stage != Stage::NoneFinished
    }
}
