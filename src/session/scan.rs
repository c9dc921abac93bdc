//! A subscription's walk through the retained messages.

use super::record::ScanRecord;
use super::{Scans, Turn};
use crate::message::{Message, PublisherId};
use crate::outbox;
use crate::protocol::lower_qos;
use crate::queue::{DeliveryOptions, Entry, Place};
use crate::router::RetainedScan;

/// The retained messages that one SUBSCRIBE asked for. They take their place in the backlog as if
/// they had all been queued then, so that no older value follows a newer one.
pub(crate) struct Scan {
    pub cursor: RetainedScan,
    /// The number of its fence in the backlog.
    pub position: u64,
    /// The scan is void unless its subscription still has this number.
    pub number: u32,
}

impl Scan {
    /// Numbers rise along `scans`, and may wrap.
    pub fn find(scans: &Scans, number: u32) -> Option<&Self> {
        let first = scans.front()?.number;
        let offset = |number: u32| number.wrapping_sub(first);
        scans.get(scans.binary_search_by_key(&offset(number), |scan| offset(scan.number)).ok()?)
    }
}

impl Turn<'_> {
    pub(crate) fn add_scan(&mut self, scan: Scan) {
        let (scans, subscriptions) =
            (self.state.scans.get_or_insert_default(), &self.state.subscriptions);
        // A client that subscribes again and again without reading piles up void scans.
        if scans.len() > 2 * subscriptions.len() + 16 {
            scans.retain(|old| {
                subscriptions.get(&old.cursor.filter).is_some_and(|it| it.scan_number == old.number)
            });
            self.session
                .outbox
                .lock(self.now)
                .set_barrier(Some(scans.front().unwrap_or(&scan).position));
        }
        scans.push_back(scan);
    }

    /// Goes on with the scans that a restart interrupted.
    pub(crate) fn restore_scans(&mut self, mut records: Vec<ScanRecord>) {
        records.sort_by_key(|record| record.last_seq);
        for ScanRecord { cursor, last_seq } in records {
            let position = self.outbox().backlog.restore_fence(last_seq);
            self.state.scans_begun += 1;
            let number = self.state.scans_begun;
            if let Some(subscription) = self.state.subscriptions.get_mut(&cursor.filter) {
                subscription.scan_number = number;
            }
            self.state.scans.get_or_insert_default().push_back(Scan { cursor, position, number });
        }
    }

    /// Goes on with the first scan. Returns false if the outbox ran out of room.
    /// Its filter is added to `advanced` if what is stored of it is now out of date.
    pub(crate) fn advance_scan(
        &mut self,
        outbox: &mut outbox::State,
        advanced: &mut Vec<Box<str>>,
    ) -> bool {
        let (publisher, state) = (PublisherId::of(self.client_id()), &mut *self.state);
        let scan = state.scans.as_mut().and_then(|scans| scans.front_mut());
        let Some(scan) = scan.filter(|_| state.connection.is_some()) else { return false };
        let subscription = state.subscriptions.get(&scan.cursor.filter);
        let Some(subscription) = subscription.filter(|it| it.scan_number == scan.number) else {
            scan.cursor.abandon();
            return true;
        };
        let (mut has_room, mut has_sent) = (true, false);
        self.broker.router.retained.advance(&mut scan.cursor, self.now, |message: &Message| {
            let envelope = message.content().envelope();
            let qos = lower_qos(envelope.qos, subscription.options.qos);
            let is_own = subscription.options.no_local && envelope.publisher == publisher;
            has_room = is_own || outbox.lacks(qos).is_none();
            if has_room && !is_own {
                let options = DeliveryOptions::new(qos, true, subscription.id);
                outbox.send_own(
                    Entry { message: message.clone(), options, place: Place::NOWHERE },
                    self.now,
                );
                has_sent = true;
            }
            has_room
        });
        state.is_groups_turn |= has_sent;
        let is_outdated = subscription.saved.exists() && (has_sent || scan.cursor.is_done());
        if is_outdated && advanced.last() != Some(&scan.cursor.filter) {
            advanced.push(scan.cursor.filter.clone());
        }
        has_room
    }
}
