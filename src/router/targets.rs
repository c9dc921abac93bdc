//! Who gets a run, and with which options.

use std::sync::Arc;

use smallvec::SmallVec;

use super::publish::MAX_SEARCH;
use super::{Publisher, Subscriber, Subscribers};
use crate::collections::Keyed;
use crate::group::Selection;
use crate::message::{Envelope, Publication, PublisherId};
use crate::outbox::Outbox;
use crate::protocol::lower_qos;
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

/// A client whose filters overlap gets one copy for each subscription identifier, and one for all
/// filters without any, each at the highest QoS of its filters [MQTT-3.3.4-2, -5]. Node-RED ignores
/// a copy with several identifiers. Returns whether [`select`] has to follow.
#[inline]
pub(super) fn find_targets<'a>(
    targets: &mut Targets<'a>,
    matches: &[&'a Subscribers],
    envelope: &Envelope,
    publisher: Publisher<'_>,
) -> bool {
    let Envelope { qos, retain, .. } = *envelope;
    let mut is_selective = false;
    for subscriber in matches.iter().flat_map(|subscribers| subscribers.iter()) {
        let options = match subscriber {
            Subscriber::Group(group)
                if publisher.outbox.is_some_and(|it| group.name.is_queue_of(&it.account)) =>
            {
                continue;
            }
            Subscriber::Group(group) => {
                is_selective |= group.admission.is_selective();
                DeliveryOptions::new(qos, retain, 0)
            }
            Subscriber::Session { options, outbox, .. }
                if options.no_local && is_own(outbox, envelope, publisher) =>
            {
                continue;
            }
            Subscriber::Session { options, subscription_id, outbox } => {
                is_selective |= outbox.admission.is_selective();
                let retain = retain && options.retain_as_published;
                DeliveryOptions::new(lower_qos(qos, options.qos), retain, *subscription_id)
            }
        };
        targets.push(Target { subscriber, options, place: Place::NOWHERE });
    }
    if matches.len() > 1 {
        let key = |target: &Target<'_>| {
            (target.subscriber.key(), target.options.subscription_ids().next())
        };
        targets.sort_unstable_by_key(key);
        targets.dedup_by(|other, kept| {
            let is_same = key(other) == key(kept);
            if is_same {
                kept.options.merge(&other.options);
            }
            is_same
        });
        is_selective |= has_repeats(targets);
    }
    is_selective
}

/// Whether some client gets several copies. Those stand together.
fn has_repeats(targets: &Targets<'_>) -> bool {
    targets.windows(2).any(|pair| pair[0].subscriber.key() == pair[1].subscriber.key())
}

/// A scheduled message knows its publisher only by the client id [MQTT-3.8.3-3].
#[inline]
fn is_own(outbox: &Arc<Outbox>, envelope: &Envelope, publisher: Publisher<'_>) -> bool {
    match publisher.outbox {
        Some(own) => Arc::ptr_eq(own, outbox),
        None => envelope.publisher == PublisherId::of(outbox.account.client_id()),
    }
}

/// Leaves out the groups that do not collect the first message, and the sessions that may not read
/// it. Returns how many messages have just the targets that are left, and how often the ACL was
/// asked.
#[inline(never)]
pub(super) fn select(targets: &mut Targets<'_>, run: &[Publication<'_>]) -> (usize, usize) {
    // A target is given a whole run at consecutive seqs, so a client's copies would be out of order.
    let (mut count, mut lookups) = (if has_repeats(targets) { 1 } else { run.len() }, 0);
    targets.retain(|target| {
        let (run, max_lookups) = (&run[..count], MAX_SEARCH.saturating_sub(lookups));
        let selection = match target.subscriber {
            _ if !target.admission().is_selective() => return true,
            Subscriber::Group(group) => group.select(run, max_lookups),
            Subscriber::Session { outbox, .. } => {
                Selection::of(run, max_lookups, |topic| (outbox.account.may_read(topic), 1))
            }
        };
        (count, lookups) = (selection.count, lookups + selection.lookups);
        selection.is_wanted
    });
    (count, lookups)
}
