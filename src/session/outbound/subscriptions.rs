//! A session's subscriptions by filter, and the memory that they take.

use crate::collections::{Keyed, SmallSet};
use crate::outbox::Source;
use crate::protocol::SubscriptionOptions;
use crate::queue::Saved;
use crate::session::record::{ScanRecord, SubscriptionRecord};
use crate::store::{QueueId, Store};

/// It takes 48 bytes. At 64 the allocator would put it among the trie's nodes, which spreads those
/// out and slows matching by a sixth.
pub struct Subscription {
    /// Its [`Subscription::text`], and then its [`Subscription::address`].
    names: Box<str>,
    text_size: u32,
    pub options: SubscriptionOptions,
    /// The subscription identifier, or 0 for none.
    pub id: u32,
    /// Its membership, or `OWN` if it is not shared.
    pub(super) source: Source,
    /// The number of its latest scan of the retained messages, or 0.
    pub(super) scan_number: u32,
    pub(super) saved: Saved,
}

impl Subscription {
    /// The filter as the client wrote it, or what its address stood for.
    pub fn text(&self) -> &str {
        &self.names[..self.text_size as usize]
    }

    /// The `$address/…` that the client wrote, if it did.
    pub(super) fn address(&self) -> Option<&str> {
        Some(&self.names[self.text_size as usize..]).filter(|address| !address.is_empty())
    }

    pub(super) fn save(&mut self, session: QueueId, scan: Option<ScanRecord<'_>>, store: &Store) {
        let mut saved = std::mem::take(&mut self.saved);
        let (text, address) = (self.text(), self.address());
        SubscriptionRecord { session, options: self.options, id: self.id, text, address, scan }
            .save(&mut saved, store);
        self.saved = saved;
    }
}

impl Keyed for Box<Subscription> {
    type Key<'a> = &'a str;

    fn key(&self) -> &str {
        self.text()
    }

    fn has_key(&self, text: &str) -> bool {
        self.text() == text
    }
}

/// About what a subscription takes, with its nodes in the trie.
pub(super) fn memory(text: &str, address: Option<&str>) -> usize {
    3 * text.len() + 96 * text.split('/').count() + address.map_or(0, str::len)
}

/// Only a table: it tells neither the router nor the store.
#[derive(Default)]
pub struct Subscriptions(Option<Box<Table>>);

#[derive(Default)]
struct Table {
    by_text: SmallSet<Box<Subscription>>,
    /// The sum of their [`memory`].
    memory: usize,
}

impl Subscriptions {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |table| table.by_text.len())
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &Subscription> {
        self.0.iter().flat_map(|table| table.by_text.iter()).map(Box::as_ref)
    }

    pub(super) fn texts(&self) -> Vec<Box<str>> {
        self.iter().map(|subscription| subscription.text().into()).collect()
    }

    pub(super) fn get(&self, text: &str) -> Option<&Subscription> {
        self.0.as_ref()?.by_text.get(text).map(Box::as_ref)
    }

    pub(super) fn get_mut(&mut self, text: &str) -> Option<&mut Subscription> {
        self.0.as_mut()?.by_text.get_mut(text).map(Box::as_mut)
    }

    pub(super) fn has_room_for(&self, memory: usize, limit: usize) -> bool {
        self.0.as_ref().map_or(0, |table| table.memory) + memory <= limit
    }

    /// Takes out the subscription to `text`, or makes one, and gives it these settings.
    pub(super) fn take_or_new(
        &mut self,
        text: &str,
        address: Option<&str>,
        options: SubscriptionOptions,
        id: u32,
    ) -> Box<Subscription> {
        let names = [text, address.unwrap_or_default()].concat().into();
        let Some(mut old) = self.remove(text) else {
            let (text_size, source, saved) = (text.len() as u32, Source::OWN, Saved::default());
            let scan_number = 0;
            return Box::new(Subscription {
                names,
                text_size,
                options,
                id,
                source,
                scan_number,
                saved,
            });
        };
        (old.names, old.options, old.id) = (names, options, id);
        old
    }

    /// Its filter is not in the table.
    pub(super) fn insert(&mut self, subscription: Box<Subscription>) {
        let table = self.0.get_or_insert_default();
        table.memory += memory(subscription.text(), subscription.address());
        table.by_text.insert(subscription);
    }

    pub(super) fn remove(&mut self, text: &str) -> Option<Box<Subscription>> {
        let table = self.0.as_mut()?;
        let subscription = table.by_text.remove(text)?;
        table.memory -= memory(text, subscription.address());
        Some(subscription)
    }

    /// In no order.
    pub(super) fn take_all(&mut self) -> impl Iterator<Item = Box<Subscription>> + use<> {
        self.0.take().into_iter().flat_map(|table| table.by_text.into_values())
    }
}
