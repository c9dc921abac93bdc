//! Delivering a topic's retained values in the order in which they replace each other.

use std::hash::BuildHasher;

use super::Subscribers;
use crate::collections::Seeded;
use crate::lock::rank::RETAINED_ORDER;
use crate::lock::{Mutex, MutexGuard};

const LOCKS: usize = 32;

/// A publisher holds one of these locks from retaining a run until it has delivered it. Otherwise
/// a subscriber's last value could differ from the retained one.
#[derive(Default)]
pub(super) struct RetainedOrder([Mutex<(), RETAINED_ORDER>; LOCKS]);

impl RetainedOrder {
    /// A run may have many topics, but all runs that share a topic have the same `first_match`.
    pub fn lock(&self, first_match: &Subscribers) -> MutexGuard<'_, (), RETAINED_ORDER> {
        let hash = Seeded::default().hash_one(std::ptr::from_ref(first_match));
        self.0[hash as usize % LOCKS].lock()
    }
}
