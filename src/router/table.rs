//! Who subscribes to what.

use std::sync::Arc;

use super::{Subscriber, Subscribers};
use crate::context::Context;
use crate::events::DEAD_LETTER;
use crate::group::Group;
use crate::topic::Trie;

/// The trie of fewer filters is likely to stay in the cache.
const MANY_FILTERS: usize = 10_000;

/// The trie of plain subscriptions and groups. A group is here exactly while it collects.
pub(super) struct Table {
    context: Arc<Context>,
    trie: Trie<Subscribers>,
    filter_count: usize,
}

impl Table {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, trie: Trie::default(), filter_count: 0 }
    }

    /// See [`Trie::find`].
    #[inline]
    pub fn find<'a>(&'a self, topic: &[u8], found: impl FnMut(&'a Subscribers)) -> usize {
        self.trie.find(topic, found)
    }

    /// See [`Trie::prefetch`].
    #[inline]
    pub fn prefetch<'a>(&self, topics: impl Iterator<Item = &'a [u8]>) {
        if self.filter_count >= MANY_FILTERS {
            self.trie.prefetch(topics);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.trie.is_empty()
    }

    pub fn is_subscribed_to(&self, topic: &str) -> bool {
        let mut is_found = false;
        self.find(topic.as_bytes(), |_| is_found = true);
        is_found
    }

    pub fn add(&mut self, filter: &str, subscriber: Subscriber) {
        self.trie.update(filter, |all| {
            self.filter_count += usize::from(all.is_none());
            all.get_or_insert_default().insert(subscriber)
        });
        self.note_change(filter);
    }

    pub fn add_group(&mut self, group: &Arc<Group>) {
        if !group.name.is_internal() {
            self.add(&group.name.filter, Subscriber::Group(group.clone()));
        }
    }

    pub fn remove(&mut self, filter: &str, key: usize) {
        let emptied = self.trie.update(filter, |subscribers| {
            subscribers.take_if(|subscribers| {
                subscribers.remove(key);
                subscribers.is_empty()
            })
        });
        self.filter_count -= usize::from(emptied.is_some());
        self.note_change(filter);
    }

    /// A group cannot look here while it is locked, so it is told whether to make events.
    fn note_change(&self, filter: &str) {
        if filter.starts_with('$') {
            self.context.dead_letter_events.set_wanted(self.is_subscribed_to(DEAD_LETTER));
        }
    }
}
