//! Routes to the queues of internal clients.
//!
//! Such a client has one group under all of its filters. So its messages keep one order, and one
//! that matches several of the filters is queued once.

use std::sync::Arc;

use super::{Router, Subscriber, address};
use crate::group::{Group, GroupName};

/// The filters that are in the trie for them, so that a reload can take them out again.
pub(super) type InternalRoutes = Vec<(String, Arc<Group>)>;

impl Router {
    /// Replaces all of these routes between two batches.
    pub(super) fn route_to_internal_clients(&self) {
        let (config, mut trie) = (self.context.config(), self.trie.write());
        let mut routes = self.internal_routes.lock();
        for (filter, queue) in routes.drain(..) {
            trie.remove(&filter, address(&queue));
        }
        for (name, filter) in config.internal_routes() {
            if let Some(queue) = self.groups.get(&GroupName::of_internal_client(name)) {
                trie.add(filter, Subscriber::Group(queue.clone()));
                routes.push((filter.into(), queue));
            }
        }
    }
}
