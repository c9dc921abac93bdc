//! Queueing the retained messages that were there before an outgoing rule.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::rules::matches;
use crate::broker::Broker;
use crate::config::Bridge;
use crate::connection::InternalClient;
use crate::router::RetainedScan;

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
    pub async fn queue(mut self, broker: &Arc<Broker>) {
        let client = InternalClient::new(broker, &self.name);
        for (filter, mut scan) in self.scans {
            while !scan.is_done() {
                client.queue_retained(&mut scan, |content| {
                    !self.covered.iter().any(|covered| matches(covered, content.topic()))
                });
                sleep(PAUSE).await;
            }
            self.covered.insert(filter);
        }
        broker.context.store.all_synced().await;
    }
}
