//! Telling which messages would be held up by the same subscribers.

use super::Subscriber;
use super::publish::{Matches, Refusal};
use crate::collections::Keyed;
use crate::config::{Config, Overflow, UserId};
use crate::message::Envelope;
use crate::protocol::QoS;

/// A fingerprint of where a message goes. It is good for comparing within one run of the broker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Destinations {
    is_qos0: bool,
    /// Whose retained messages it joins, if any.
    retains_for: Option<UserId>,
    /// Those that can be full for it.
    bounded: u64,
    /// All of them, since any can stall it. `None` stands for whichever others there are.
    all: Option<u64>,
}

impl Destinations {
    pub fn of(
        (envelope, user): (&Envelope, UserId),
        matches: &Matches<'_>,
        config: &Config,
    ) -> Self {
        let is_qos0 = envelope.qos == QoS::AtMostOnce;
        let sessions_refuse = config.sessions.overflow == Overflow::Refuse;
        let (mut bounded, mut all) = (0u64, 0u64);
        for subscriber in matches.subscribers() {
            let hash = xxhash_rust::xxh3::xxh3_64(&subscriber.key().to_ne_bytes());
            all = all.wrapping_add(hash);
            if !is_qos0 && (sessions_refuse || matches!(subscriber, Subscriber::Group(_))) {
                bounded = bounded.wrapping_add(hash);
            }
        }
        Self { is_qos0, retains_for: envelope.retain.then_some(user), bounded, all: Some(all) }
    }

    /// Those of them that may be the cause of `refusal`.
    pub fn causing(self, refusal: Refusal) -> Self {
        // While the store is short of room, any session may refuse.
        let may_be_any = refusal == Refusal::Stall || self.bounded == 0;
        Self { all: self.all.filter(|_| may_be_any), ..self }
    }

    /// Those of `next`, told apart no more finely than these are.
    pub fn followed_by(self, next: Self) -> Self {
        Self { all: self.all.and(next.all), ..next }
    }

    pub fn covers(self, other: Self) -> bool {
        self == self.followed_by(other)
    }
}
