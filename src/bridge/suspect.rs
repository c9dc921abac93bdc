//! Telling a message that the remote always hangs up on from a link that keeps failing.
//!
//! MQTT 3 has no other way to refuse, and at QoS 2 a group counts no attempts. So a message that
//! has gone unanswered first on several links is put on trial: it is sent alone, over a link that
//! has stayed up without it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use crate::protocol::Publish;

/// How long a link must stay up idle before a trial.
pub(super) const QUIET_BEFORE_TRIAL: Duration = Duration::from_millis(500);
/// A hang-up that comes later than this after a message is not an answer to it.
pub(super) const PROMPTLY: Duration = Duration::from_secs(10);
const HANG_UPS_BEFORE_TRIAL: u16 = 3;

/// The oldest unanswered message at the last hang-up. This outlasts a link.
#[derive(Default)]
pub(super) struct Suspect {
    /// Packet ids and properties change from one link to the next.
    fingerprint: u64,
    hang_ups: u16,
}

impl Suspect {
    pub fn is_due_for_trial(&self) -> bool {
        self.hang_ups >= HANG_UPS_BEFORE_TRIAL
    }

    /// Notes a hang-up. Returns whether that was the message's last attempt.
    pub fn accuse(&mut self, publish: &Publish<'_>, max_attempts: u16) -> bool {
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default()
            .hash_one((publish.topic, publish.payload));
        if fingerprint != self.fingerprint {
            *self = Self { fingerprint, hang_ups: 0 };
        }
        let was_on_trial = self.is_due_for_trial();
        self.hang_ups = self.hang_ups.saturating_add(1);
        was_on_trial && self.hang_ups >= max_attempts
    }

    pub fn clear(&mut self) {
        self.hang_ups = 0;
    }
}
