//! Routing a run of messages: find its targets, admit it, store it, hand it over.
//!
//! A run is consecutive messages of one publisher that match the same filters and have the same
//! QoS and retain flag. All the work that does not depend on the bytes is done once for the run.

use std::cell::Cell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::admission::admit;
use super::storing::store;
use super::table::Table;
use super::targets::{Target, Targets, find_targets, select};
use super::{Router, Subscriber, Subscribers};
use crate::clock::Time;
use crate::config::UserId;
use crate::group::Controls;
use crate::lock::ReadGuard;
use crate::lock::rank::TRIE;
use crate::message::Publication;
use crate::outbox::{Encodings, Outbox, Run};
use crate::queue::Place;
use crate::store::Wait;

/// The steps in the trie that come with any message, and are paid for with its copy.
const ORDINARY_STEPS: usize = 16;
/// Past this many steps, or ACL lookups, a run is cut, so that its publisher can give way to others.
pub(super) const MAX_SEARCH: usize = 1 << 13;

/// How many topics are prefetched together.
const PREFETCHED: usize = 64;

/// The subscriptions, held still for one batch.
pub struct Routes<'a> {
    router: &'a Router,
    trie: ReadGuard<'a, Table, TRIE>,
    /// Steps in the trie and ACL lookups that no one has been charged for yet.
    search_work: Cell<usize>,
}

/// The filters that a topic matches.
#[derive(Default)]
pub struct Matches<'a>(pub(super) SmallVec<[&'a Subscribers; 4]>);

impl Matches<'_> {
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        self.0.len() == other.0.len() && pairs.all(|(&one, &other)| std::ptr::eq(one, other))
    }

    pub(super) fn subscribers(&self) -> impl Iterator<Item = &Subscriber> {
        self.0.iter().flat_map(|subscribers| subscribers.iter())
    }

    /// At least as many as the copies that one message makes.
    #[inline]
    pub fn subscriptions(&self) -> usize {
        self.0.iter().map(|subscribers| subscribers.len()).sum()
    }
}

/// Who publishes a run.
#[derive(Clone, Copy)]
pub struct Publisher<'a> {
    /// The publisher's own outbox, for No Local.
    pub outbox: Option<&'a Arc<Outbox>>,
    /// For QoS 2 from a persistent session: the packet ids, which are committed with the messages.
    pub qos2_ids: &'a [u16],
    /// For a run that was scheduled: the place and size of each message in the store. They are
    /// released in the commit that stores the run.
    pub originals: &'a [(Place, usize)],
    pub when_blocked: WhenBlocked,
    /// Without an outbox: whose quota a scheduled or retained message uses.
    pub on_behalf_of: UserId,
}

impl<'a> Publisher<'a> {
    #[inline]
    pub fn new(outbox: Option<&'a Arc<Outbox>>, when_blocked: WhenBlocked) -> Self {
        Self { outbox, qos2_ids: &[], originals: &[], when_blocked, on_behalf_of: UserId::NOBODY }
    }

    pub fn user(&self) -> UserId {
        self.outbox.map_or(self.on_behalf_of, |outbox| outbox.account.user_id())
    }
}

/// What becomes of a run if a destination is full, or needs a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenBlocked {
    /// It is refused, and the publisher holds it and tries again.
    Wait,
    /// The connection is ending, so it cannot wait. Only something full refuses it.
    RefuseIfFull,
    /// There is no one to refuse, as for a will, so it goes wherever there is room.
    SkipIfFull,
}

#[derive(Clone, Copy, Debug)]
pub struct Accepted {
    /// How many at the front of the run. Fewer than all if a destination takes only some of them,
    /// or a client gets several copies of each.
    pub count: usize,
    pub has_subscribers: bool,
}

/// Nothing of a refused run has gone anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// A subscriber or the disk needs a moment.
    Stall,
    /// Says what is full.
    Full(&'static str),
}

impl Router {
    #[inline]
    pub fn routes(&self) -> Routes<'_> {
        Routes { router: self, trie: self.trie.read(), search_work: Cell::new(0) }
    }
}

impl Routes<'_> {
    #[inline]
    pub fn matches(&self, topic: &[u8]) -> Matches<'_> {
        let mut matches = Matches::default();
        let steps = self.trie.find(topic, |subscribers| matches.0.push(subscribers));
        if steps > ORDINARY_STEPS {
            self.search_work.update(|work| work + steps);
        }
        matches
    }

    /// Speeds up the matching of the first few of these messages. Returns how many that is.
    #[inline]
    pub fn prefetch(&self, messages: &[Publication<'_>]) -> usize {
        let first = &messages[..messages.len().min(PREFETCHED)];
        self.trie.prefetch(first.iter().map(|message| message.content().topic()));
        first.len()
    }

    /// What finding destinations has cost since the last call, in units of the work budget.
    #[inline]
    pub fn take_search_work(&self) -> usize {
        self.search_work.take()
    }

    /// Whether to end a run rather than match another topic.
    #[inline]
    pub fn has_searched_long(&self) -> bool {
        self.search_work.get() > MAX_SEARCH
    }

    /// How many messages at the front of `batch` make one run, of at most `most`. The first one
    /// has `matches`. Also returns the matches of the next message, if it was cut for them.
    #[inline]
    pub fn run_length<'a>(
        &'a self,
        batch: &[Publication<'_>],
        matches: &Matches<'a>,
        most: usize,
    ) -> (usize, Option<Matches<'a>>) {
        for (index, pair) in batch.windows(2).enumerate() {
            let (last, next, length) = (pair[0].content(), pair[1].content(), index + 1);
            if next.topic() != last.topic()
                && let next_matches = self.matches(next.topic())
                && (!next_matches.is_same(matches) || self.has_searched_long())
            {
                return (length, Some(next_matches));
            }
            let (last, next) = (last.envelope(), next.envelope());
            if length == most || (last.qos, last.retain) != (next.qos, next.retain) {
                return (length, None);
            }
        }
        (batch.len(), None)
    }

    /// Adds to `wait` what has to happen before the run is acknowledged.
    pub fn publish(
        &self,
        mut run: &[Publication<'_>],
        matches: &Matches<'_>,
        mut publisher: Publisher<'_>,
        wait: &mut Wait,
        now: Time,
    ) -> Result<Accepted, Refusal> {
        let mut targets = Targets::new();
        let Some(envelope) = run.first().map(|first| first.content().envelope()) else {
            return Ok(Accepted { count: 0, has_subscribers: false });
        };
        targets.reserve(matches.subscriptions());
        if find_targets(&mut targets, &matches.0, envelope, publisher) {
            let (count, lookups) = select(&mut targets, run);
            self.search_work.update(|work| work + lookups);
            run = &run[..count];
            publisher.qos2_ids = publisher.qos2_ids.get(..count).unwrap_or_default();
            publisher.originals = publisher.originals.get(..count).unwrap_or_default();
        }
        let (mut storing, has_subscribers) = admit(self.router, run, &mut targets, publisher, now)?;
        if targets.len() > 1 {
            let bytes: usize = run.iter().map(|it| it.content().size()).sum();
            if self.router.context.should_pool(bytes * targets.len()) {
                run.iter().for_each(Publication::pool);
            }
        }
        let first_match = matches.0.first().filter(|_| envelope.retain);
        let _in_order = first_match.map(|first| self.router.retained_order.lock(first));
        // Only a group knows which of these are repeats, and where each priority goes.
        let has_controls = Controls::are_among(run);
        let _one_commit = has_controls.then(|| self.router.context.store.hold_commit());
        if has_controls {
            storing.leave_to_groups(&mut targets);
        }
        if storing.has_copies
            || storing.must_sync
            || envelope.retain
            || !publisher.qos2_ids.is_empty()
            || !publisher.originals.is_empty()
        {
            store(self.router, run, &mut targets, publisher, &storing, (wait, now));
        }
        let encodings = Encodings::default();
        let shared = (targets.len() > 1 || envelope.retain).then_some(&encodings);
        for Target { subscriber, options, place } in &targets {
            let run = Run { messages: run, first: *place, shared };
            match subscriber {
                Subscriber::Session { outbox, .. } => outbox.deliver(run, options, now),
                Subscriber::Group(group) if has_controls => {
                    group.store_and_deliver(run, (storing.consumers, wait), now);
                }
                Subscriber::Group(group) => group.deliver(run, options.qos(), now),
            }
        }
        Ok(Accepted { count: run.len(), has_subscribers })
    }

    /// Publishes a will, or a message of the broker's own. Destinations that are full miss it.
    pub fn publish_best_effort(
        &self,
        message: Publication<'_>,
        publisher: Option<&Arc<Outbox>>,
        now: Time,
    ) {
        let matches = self.matches(message.content().topic());
        let publisher = Publisher::new(publisher, WhenBlocked::SkipIfFull);
        let accepted = self.publish(&[message], &matches, publisher, &mut Wait::default(), now);
        debug_assert!(accepted.is_ok(), "it is never refused");
    }
}
