//! Who gets a run, and with which options.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Subscriber, Subscribers, address};
use crate::collections::Keyed;
use crate::outbox::Outbox;
use crate::protocol::{QoS, lower_qos};
use crate::queue::{AdmissionState, DeliveryOptions, Place};

pub(super) struct Target<'a> {
    pub subscriber: &'a Subscriber,
    pub options: DeliveryOptions,
    /// The queue to store the run in, and then the place of its first message.
    pub place: Place,
}

impl<'a> Target<'a> {
    #[inline]
    pub fn admission(&self) -> &'a AdmissionState {
        match self.subscriber {
            Subscriber::Session { outbox, .. } => &outbox.admission,
            Subscriber::Group(group) => &group.admission,
        }
    }
}

pub(super) type Targets<'a> = SmallVec<[Target<'a>; 4]>;

/// A client whose filters overlap gets one copy, at the highest QoS and with every subscription
/// identifier [MQTT-3.3.4-2, -4].
#[inline]
pub(super) fn find_targets<'a>(
    targets: &mut Targets<'a>,
    matches: &[&'a Subscribers],
    qos: QoS,
    retain: bool,
    publisher: Option<&Arc<Outbox>>,
) {
    for subscriber in matches.iter().flat_map(|subscribers| subscribers.iter()) {
        let options = match subscriber {
            Subscriber::Group(group)
                if publisher.is_some_and(|it| group.name.is_queue_of(&it.account)) =>
            {
                continue;
            }
            Subscriber::Group(_) => DeliveryOptions::new(qos, retain, 0),
            Subscriber::Session { options, .. }
                if options.no_local && Some(subscriber.key()) == publisher.map(address) =>
            {
                continue;
            }
            Subscriber::Session { options, subscription_id, .. } => {
                let retain = retain && options.retain_as_published;
                DeliveryOptions::new(lower_qos(qos, options.qos), retain, *subscription_id)
            }
        };
        targets.push(Target { subscriber, options, place: Place::NOWHERE });
    }
    if matches.len() > 1 {
        targets.sort_unstable_by_key(|target| target.subscriber.key());
        targets.dedup_by(|other, kept| {
            let is_same = other.subscriber.key() == kept.subscriber.key();
            if is_same {
                kept.options.merge(&other.options);
            }
            is_same
        });
    }
}
