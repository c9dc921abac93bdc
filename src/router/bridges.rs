//! Routes to the queues of bridges.
//!
//! A bridge has one group under all of its outgoing filters. So its messages keep one order, and
//! one that matches several of the filters is queued once.

use std::sync::Arc;

use super::{Router, Subscriber, add, address, remove};
use crate::group::{Group, GroupName};

pub(super) type BridgeRoutes = Vec<(String, Arc<Group>)>;

impl Router {
    /// Replaces all of these routes between two batches.
    pub(super) fn route_to_bridges(&self) {
        let (config, mut trie) = (self.context.config(), self.trie.write());
        let mut routes = self.bridge_routes.lock();
        for (filter, queue) in routes.drain(..) {
            remove(&mut trie, &filter, address(&queue));
        }
        for bridge in &config.bridges {
            let Some(queue) = self.groups.get(&GroupName::of_bridge(&bridge.name)) else {
                continue;
            };
            for rule in bridge.queued_rules() {
                add(&mut trie, &rule.pattern, Subscriber::Group(queue.clone()));
                routes.push((rule.pattern.clone(), queue.clone()));
            }
        }
    }
}
