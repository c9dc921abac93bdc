//! Queueing the retained messages that were there before an outgoing rule.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::sleep;

use super::local_client_id;
use super::rules::matches;
use crate::broker::Broker;
use crate::config::Bridge;
use crate::group::GroupName;
use crate::message::{Message, PublisherId};
use crate::queue::Admission;
use crate::router::RetainedScan;
use crate::store::Pressure;

/// Between two slices, or while there is no room.
const PAUSE: Duration = Duration::from_millis(2);

/// Whatever is retained after this is made reaches the queue by itself.
pub(super) struct EarlierRetained {
    name: String,
    /// Filters whose messages are in the queue already, or have been.
    covered: BTreeSet<String>,
    scans: Vec<(String, RetainedScan)>,
}

impl EarlierRetained {
    pub fn new(broker: &Broker, settings: &Bridge, covered: BTreeSet<String>) -> Self {
        let new_filters = settings.queued_rules().map(|rule| &rule.pattern);
        let scans = new_filters
            .filter(|filter| !covered.contains(*filter))
            .filter_map(|filter| Some((filter.clone(), broker.router.retained.scan(filter)?)))
            .collect();
        Self { name: settings.name.clone(), covered, scans }
    }

    /// Returns once they are all on disk.
    pub async fn queue(mut self, broker: &Broker) {
        let Some(queue) = broker.router.groups.get(&GroupName::of_bridge(&self.name)) else {
            return;
        };
        let (store, own) = (&broker.context.store, PublisherId::of(&local_client_id(&self.name)));
        for (filter, mut scan) in self.scans {
            while !scan.is_done() {
                let now = broker.now();
                // A newer value cannot be retained during this call, and so cannot be overtaken.
                broker.router.retained.advance(&mut scan, now, |message: &Message| {
                    let (topic, envelope) =
                        (message.content().topic(), message.content().envelope());
                    if envelope.publisher == own || self.covered.iter().any(|it| matches(it, topic))
                    {
                        return true;
                    }
                    let admission = queue.admission.check(envelope.qos, now);
                    let has_room = !matches!(admission, Admission::Full | Admission::Stall)
                        && store.pressure() == Pressure::Fine;
                    has_room.then(|| queue.add_earlier(message.clone(), now)).is_some()
                });
                sleep(PAUSE).await;
            }
            self.covered.insert(filter);
        }
        store.all_synced().await;
    }
}
