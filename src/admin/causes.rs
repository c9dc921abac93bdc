//! Counters that are reported as one figure, split by cause.

use crate::broker::Broker;
use crate::metrics::Counter;

/// Each with the name that it has as a label.
pub struct Causes(pub &'static [(&'static str, Counter)]);

/// Why a connection was turned away.
pub const CONNECTION_REFUSALS: Causes = Causes(&[
    ("handshake", Counter::RefusedHandshake),
    ("protocol", Counter::RefusedProtocol),
    ("bad_credentials", Counter::RefusedCredentials),
    ("not_authorized", Counter::RefusedNotAuthorized),
    ("quota", Counter::RefusedQuota),
    ("unavailable", Counter::RefusedUnavailable),
]);

/// Why a publish was not accepted.
pub const REFUSALS: Causes = Causes(&[
    ("full", Counter::PublishesRefused),
    ("not_authorized", Counter::PublishesDenied),
    ("invalid", Counter::PublishesInvalid),
]);

/// Why a message was accepted and then not delivered.
pub const DROPS: Causes = Causes(&[
    ("slow_subscriber", Counter::DroppedSlow),
    ("overflow", Counter::DroppedOverflow),
    ("too_large", Counter::DroppedTooLarge),
    ("expired", Counter::Expired),
]);

impl Causes {
    pub fn total(&self, broker: &Broker) -> u64 {
        self.0.iter().map(|&(_, counter)| broker.context.metrics.get(counter)).sum()
    }
}
