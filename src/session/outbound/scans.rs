//! Sending a new subscription the retained messages that it matches.

use std::collections::VecDeque;

use super::subscriptions::{Subscription, Subscriptions};
use crate::message::{Message, PublisherId};
use crate::outbox::Locked;
use crate::protocol::lower_qos;
use crate::queue::{DeliveryOptions, Entry, Place};
use crate::router::RetainedScan;
use crate::session::record::ScanRecord;
use crate::session::{Env, WorkBudget};

/// A session's unfinished scans of the retained messages, oldest first.
///
/// A scan is a cursor, so it copies nothing until the client has room. It puts a fence in the
/// backlog, and is sent when the backlog gets there, as if all of its messages had been queued at
/// the SUBSCRIBE. So no older value follows a newer one.
#[derive(Default)]
pub(super) struct RetainedScans(Option<Box<Line>>);

#[derive(Default)]
struct Line {
    /// Their numbers rise, and may wrap.
    scans: VecDeque<Scan>,
    last_number: u32,
}

struct Scan {
    cursor: RetainedScan,
    /// The number of its fence in the backlog.
    fence: u64,
    number: u32,
}

impl Scan {
    /// `None` if the scan is void: its subscription has ended, or has begun a later one.
    fn subscription<'a>(&self, all: &'a Subscriptions) -> Option<&'a Subscription> {
        all.get(&self.cursor.filter).filter(|it| it.scan_number == self.number)
    }
}

/// What one step of a scan came to.
#[derive(Default)]
pub(super) struct Slice {
    pub has_sent: bool,
    /// False if the outbox ran out of room.
    pub can_go_on: bool,
}

impl RetainedScans {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Returns the scan's number, for its subscription to keep.
    pub fn begin(
        &mut self,
        cursor: RetainedScan,
        fence: u64,
        subscriptions: &Subscriptions,
        env: &Env<'_>,
    ) -> u32 {
        // A client that subscribes again and again without reading piles up void scans.
        if let Some(line) = &mut self.0
            && line.scans.len() > 2 * subscriptions.len() + 16
        {
            line.scans.retain(|scan| scan.subscription(subscriptions).is_some());
            let first = line.scans.front().map_or(fence, |scan| scan.fence);
            env.lock_outbox().backlog.remove_fences_before(Some(first));
        }
        self.push(cursor, fence)
    }

    fn push(&mut self, cursor: RetainedScan, fence: u64) -> u32 {
        let line = self.0.get_or_insert_default();
        line.last_number = line.last_number.wrapping_add(1);
        line.scans.push_back(Scan { cursor, fence, number: line.last_number });
        line.last_number
    }

    /// Takes cursors, each with the last seq of the backlog that comes before it.
    pub fn restore(
        &mut self,
        mut scans: Vec<(u64, RetainedScan)>,
        subscriptions: &mut Subscriptions,
        env: &Env<'_>,
    ) {
        scans.sort_by_key(|&(last_seq, _)| last_seq);
        for (last_seq, cursor) in scans {
            let fence = env.lock_outbox().backlog.restore_fence(last_seq);
            let subscription = subscriptions.get_mut(&cursor.filter);
            let number = self.push(cursor, fence);
            if let Some(subscription) = subscription {
                subscription.scan_number = number;
            }
        }
    }

    /// What to store of the subscription's scan, if it has an unfinished one.
    pub fn record(&self, subscription: &Subscription, env: &Env<'_>) -> Option<ScanRecord<'_>> {
        let scans = &self.0.as_ref()?.scans;
        let first = scans.front()?.number;
        let offset = |number: u32| number.wrapping_sub(first);
        let index =
            scans.binary_search_by_key(&offset(subscription.scan_number), |it| offset(it.number));
        // Numbers start again once no scan is left, so an old one may now be another's.
        let scan = scans.get(index.ok()?).filter(|it| *it.cursor.filter == *subscription.text())?;
        let bookmark = scan.cursor.bookmark()?;
        let last_seq = env.lock_outbox().backlog.last_seq_before_fence(scan.fence);
        Some(ScanRecord { last_seq, bookmark })
    }

    /// Sends one slice of the first scan, and lifts its fence if that was the last. Adds its filter
    /// to `outdated` if what is stored of it is now behind.
    pub fn advance(
        &mut self,
        subscriptions: &Subscriptions,
        outbox: &mut Locked<'_>,
        outdated: &mut Vec<Box<str>>,
        env: &Env<'_>,
    ) -> Slice {
        let Some(line) = &mut self.0 else { return Slice::default() };
        let Some(scan) = line.scans.front_mut() else { return Slice::default() };
        env.budget.spend_on_subscription(&scan.cursor.filter);
        let mut slice = Slice { can_go_on: true, ..Slice::default() };
        if let Some(subscription) = scan.subscription(subscriptions) {
            slice = send_slice(&mut scan.cursor, subscription, outbox, env);
            let has_moved = slice.has_sent || scan.cursor.is_done();
            let filter = &scan.cursor.filter;
            if has_moved && subscription.saved.exists() && outdated.last() != Some(filter) {
                outdated.push(filter.clone());
            }
        } else {
            scan.cursor.abandon();
        }
        if slice.can_go_on {
            line.scans.pop_front_if(|scan| scan.cursor.is_done());
            outbox.backlog.remove_fences_before(line.scans.front().map(|scan| scan.fence));
            self.0.take_if(|line| line.scans.is_empty());
        }
        slice
    }
}

fn send_slice(
    cursor: &mut RetainedScan,
    subscription: &Subscription,
    outbox: &mut Locked<'_>,
    env: &Env<'_>,
) -> Slice {
    let (publisher, permissions) = (PublisherId::of(env.client_id()), env.account().permissions());
    let (mut has_room, mut has_sent) = (true, false);
    let retained = &env.services.router.retained;
    let steps = retained.advance_with_seqs(cursor, env.now, |message: &Message, seq| {
        let envelope = message.content().envelope();
        let qos = lower_qos(envelope.qos, subscription.options.qos);
        let is_own = subscription.options.no_local && envelope.publisher == publisher;
        has_room = is_own || outbox.lacks(qos).is_none();
        if has_room && !is_own {
            let options = DeliveryOptions::new(qos, true, subscription.id);
            let entry = Entry { message: message.clone(), options, place: Place::NOWHERE };
            outbox.send_retained(entry, seq, permissions.as_deref(), env.now);
            has_sent = true;
        }
        has_room
    });
    env.budget.spend(steps * WorkBudget::RETAINED_TOPIC);
    Slice { has_sent, can_go_on: has_room }
}
