//! Routing a run of messages: find its targets, admit it, store it, hand it over.
//!
//! A run is consecutive messages of one publisher that match the same filters and have the same
//! QoS and retain flag. All the work that does not depend on the bytes is done once for the run.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Router, Subscriber, Subscribers, address};
use crate::clock::Time;
use crate::collections::Keyed;
use crate::context::Context;
use crate::lock::ReadGuard;
use crate::lock::rank::TRIE;
use crate::message::{Message, Publication};
use crate::metrics::Counter;
use crate::outbox::{Encodings, Outbox, Run};
use crate::protocol::{QoS, lower_qos};
use crate::queue::{Admission, Consumers, DeliveryOptions, Place, RETAINED_QUEUE, marks};
use crate::store::{Bodies, Placement, Pressure, QueueId, Wait, entry_bytes};
use crate::topic::Trie;

/// The subscriptions, held still for one batch.
pub struct Routes<'a> {
    router: &'a Router,
    trie: ReadGuard<'a, Trie<Subscribers>, TRIE>,
}

/// The filters that a topic matches.
#[derive(Default)]
pub struct Matches<'a>(SmallVec<[&'a Subscribers; 4]>);

impl Matches<'_> {
    #[inline]
    fn is_same(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        self.0.len() == other.0.len() && pairs.all(|(&one, &other)| std::ptr::eq(one, other))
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
    pub when_blocked: WhenBlocked,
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

struct Target<'a> {
    subscriber: &'a Subscriber,
    options: DeliveryOptions,
    /// The queue to store the run in, and then the place of its first message.
    place: Place,
}

impl Target<'_> {
    fn is_stored_at(&self, now: Time) -> bool {
        let admission = match self.subscriber {
            Subscriber::Session { outbox, .. } => &outbox.admission,
            Subscriber::Group(group) => &group.admission,
        };
        matches!(admission.check(self.options.qos, now), Admission::Stored { .. })
    }
}

type Targets<'a> = SmallVec<[Target<'a>; 4]>;

/// What a run needs of the store.
struct Storing {
    has_copies: bool,
    must_sync: bool,
    /// The slowest of those who could spare the publisher the wait for that sync.
    consumers: Consumers,
    retains: bool,
}

/// The messages of a run whose writing is put off.
struct Deferred(Vec<Message>);

impl Bodies for Deferred {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn bytes(&self, indexes: Range<usize>) -> usize {
        self.0[indexes].iter().map(|message| message.content().size()).sum()
    }

    fn for_each(&self, write: &mut dyn FnMut(&[&[u8]])) {
        self.0.iter().for_each(|message| message.content().with_stored(&mut *write));
    }
}

impl Router {
    #[inline]
    pub fn routes(&self) -> Routes<'_> {
        Routes { router: self, trie: self.trie.read() }
    }
}

impl Routes<'_> {
    #[inline]
    pub fn matches(&self, topic: &[u8]) -> Matches<'_> {
        let mut matches = Matches::default();
        self.trie.find(topic, |subscribers| matches.0.push(subscribers));
        matches
    }

    /// How many messages at the front of `batch` make one run, of at most `most`. The first one
    /// has `matches`. Also returns the matches of the next message, if they are others.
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
                && !next_matches.is_same(matches)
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
        run: &[Publication<'_>],
        matches: &Matches<'_>,
        publisher: Publisher<'_>,
        wait: &mut Wait,
        now: Time,
    ) -> Result<Accepted, Refusal> {
        let mut targets = Targets::new();
        let Some(envelope) = run.first().map(|first| first.content().envelope()) else {
            return Ok(Accepted { has_subscribers: false });
        };
        find_targets(&mut targets, matches, envelope.qos, envelope.retain, publisher.outbox);
        let has_subscribers = !targets.is_empty();
        let storing = self.admit(run, &mut targets, publisher, now)?;
        if storing.has_copies
            || storing.must_sync
            || envelope.retain
            || !publisher.qos2_ids.is_empty()
        {
            self.store(run, &mut targets, publisher, &storing, wait);
        }
        let encodings = Encodings::default();
        let shared = (targets.len() > 1 || envelope.retain).then_some(&encodings);
        for Target { subscriber, options, place } in &targets {
            let run = Run { messages: run, first: *place, shared };
            match subscriber {
                Subscriber::Session { outbox, .. } => outbox.deliver(run, options, now),
                Subscriber::Group(group) => group.deliver(run, options.qos, now),
            }
        }
        Ok(Accepted { has_subscribers })
    }

    /// For a will, or a message of the broker's own.
    pub fn publish_unasked(
        &self,
        message: Publication<'_>,
        publisher: Option<&Arc<Outbox>>,
        now: Time,
    ) {
        let matches = self.matches(message.content().topic());
        let publisher =
            Publisher { outbox: publisher, qos2_ids: &[], when_blocked: WhenBlocked::SkipIfFull };
        let accepted = self.publish(&[message], &matches, publisher, &mut Wait::default(), now);
        debug_assert!(accepted.is_ok(), "it is never refused");
    }

    /// Asks every destination before any is given anything, so that a refusal is all or nothing.
    #[inline]
    fn admit(
        &self,
        run: &[Publication<'_>],
        targets: &mut Targets<'_>,
        publisher: Publisher<'_>,
        now: Time,
    ) -> Result<Storing, Refusal> {
        let context = &self.router.context;
        // Every target bounds the number of copies. Only a will, which may take from the little
        // that a full store spares, needs the exact number.
        let copies = match publisher.when_blocked {
            WhenBlocked::SkipIfFull => {
                targets.iter().filter(|target| target.is_stored_at(now)).count()
            }
            _ => targets.len(),
        };
        let mut known_store_refusal = None;
        let mut store_refusal = || {
            *known_store_refusal
                .get_or_insert_with(|| store_refusal(context, run, copies, publisher.when_blocked))
        };
        let (consumers, mut refusal, mut left_out) = (Consumers::Prompt, None, 0);
        let mut storing =
            Storing { has_copies: false, must_sync: false, consumers, retains: false };
        targets.retain(|target| {
            let (admission, full) = match target.subscriber {
                Subscriber::Session { outbox, .. } => (&outbox.admission, SESSION_FULL),
                Subscriber::Group(group) => (&group.admission, GROUP_FULL),
            };
            let own_refusal = match admission.check(target.options.qos, now) {
                Admission::InMemory => return true,
                Admission::Closed => {
                    // Or a crash could undo the overflow, and its client never learn of the gap.
                    storing.must_sync |=
                        admission.is_durable() && target.options.qos != QoS::AtMostOnce;
                    (storing.consumers, left_out) = (Consumers::Absent, left_out + run.len());
                    return false;
                }
                Admission::Stall => Some(Refusal::Stall),
                Admission::Full => Some(full),
                Admission::Stored { queue, durable } => {
                    target.place.queue = queue;
                    storing.has_copies = true;
                    storing.must_sync |= durable;
                    let consumers = if durable { admission.consumers() } else { Consumers::Absent };
                    storing.consumers = storing.consumers.min(consumers);
                    store_refusal()
                }
            };
            refusal = refusal.max(own_refusal);
            let is_full = matches!(own_refusal, Some(Refusal::Full(_)));
            left_out += if is_full { run.len() } else { 0 };
            !is_full
        });
        let envelope = run[0].content().envelope();
        if envelope.retain {
            let own_refusal = self.router.retained.refusal(run, store_refusal());
            storing.retains = !matches!(own_refusal, Some(Refusal::Full(_)));
            // QoS 0 cannot be refused. It still reaches those who are subscribed now.
            let can_refuse = envelope.qos != QoS::AtMostOnce;
            storing.must_sync |= can_refuse;
            refusal = refusal.max(own_refusal.filter(|_| can_refuse || storing.retains));
        }
        if let (Some(refusal), WhenBlocked::Wait)
        | (Some(refusal @ Refusal::Full(_)), WhenBlocked::RefuseIfFull) =
            (refusal, publisher.when_blocked)
        {
            return Err(refusal);
        }
        if let Some(Refusal::Full(cause)) = refusal {
            let topic = String::from_utf8_lossy(run[0].content().topic());
            tracing::warn!(topic = &*topic, cause, "a will did not reach all of its destinations");
        }
        // These store more than the run, which no consumer can complete.
        if envelope.retain
            || !publisher.qos2_ids.is_empty()
            || publisher.when_blocked == WhenBlocked::SkipIfFull
        {
            storing.consumers = Consumers::Absent;
        }
        if left_out > 0 {
            context.metrics.add(Counter::DroppedOverflow, left_out);
        }
        Ok(storing)
    }

    /// Stores each message once for all its destinations, in one commit with its packet id.
    fn store(
        &self,
        run: &[Publication<'_>],
        targets: &mut Targets<'_>,
        publisher: Publisher<'_>,
        storing: &Storing,
        wait: &mut Wait,
    ) {
        let is_stored = |target: &Target<'_>| target.place.queue != Place::NOWHERE.queue;
        // Not in a hash table's order, so that the same traffic always writes the same log.
        targets.sort_unstable_by_key(|target| target.place.queue);
        let stored = targets.iter().filter(|target| is_stored(target));
        let notes: SmallVec<[_; 4]> =
            stored.map(|one| (one.place.queue, one.options.note())).collect();
        let mut copies: SmallVec<[_; 4]> =
            notes.iter().map(|(queue, note)| placement(*queue, note)).collect();
        if storing.consumers == Consumers::Prompt {
            let bodies = Deferred(run.iter().map(Publication::keep).collect());
            self.router.context.store.journal().defer(&mut copies, bodies, wait);
        } else {
            self.append(run, &mut copies, publisher, storing, wait);
        }
        let stored = targets.iter_mut().filter(|target| is_stored(target));
        stored.zip(&copies).for_each(|(target, copy)| target.place.seq = copy.seq);
    }

    /// Leaves in `first` the seqs of the run's first message.
    fn append(
        &self,
        run: &[Publication<'_>],
        first: &mut [Placement<'_>],
        publisher: Publisher<'_>,
        storing: &Storing,
        wait: &mut Wait,
    ) {
        let mut copies = SmallVec::<[_; 4]>::from_slice(first);
        let is_retained = run[0].content().envelope().retain;
        let mut retained = is_retained.then(|| self.router.retained.write());
        let mut journal = self.router.context.store.journal();
        if run[0].content().envelope().qos == QoS::AtMostOnce {
            journal.set_unhurried();
        }
        for (index, publication) in run.iter().enumerate() {
            let content = publication.content();
            let retains = storing.retains && !content.payload().is_empty();
            copies.truncate(first.len());
            copies.extend(retains.then(|| placement(RETAINED_QUEUE, &[])));
            if !copies.is_empty() {
                content.with_stored(|body| journal.append(&mut copies, body));
            }
            if let Some(retained) = &mut retained {
                let kept = copies.get(first.len()).map(|copy| (publication.keep(), copy.seq));
                retained.replace(content, kept, &mut journal);
            }
            if index == 0 {
                first.copy_from_slice(&copies[..first.len()]);
            }
        }
        if let Some(session) = publisher.outbox.and_then(|outbox| outbox.admission.durable_id()) {
            publisher
                .qos2_ids
                .iter()
                .for_each(|&id| journal.set_mark(session, marks::received(id), 0));
        }
        if storing.consumers == Consumers::Online {
            journal.await_appended(first, run.len(), wait);
        } else if storing.must_sync || !publisher.qos2_ids.is_empty() {
            wait.add_sync(journal.ticket());
        }
    }
}

const GROUP_FULL: Refusal =
    Refusal::Full("a group is at its max_backlog, or has no room for dead letters");
const SESSION_FULL: Refusal = Refusal::Full("a subscriber's backlog is at sessions.max_backlog");

fn store_refusal(
    context: &Context,
    run: &[Publication<'_>],
    copies: usize,
    when_blocked: WhenBlocked,
) -> Option<Refusal> {
    const FULL: Refusal = Refusal::Full("the disk is full, or at storage.max_size");
    /// A run up to this size may overshoot the limit. The store's reserve covers it.
    const SMALL_RUN: usize = 512 << 10;
    /// Flags and one subscription identifier.
    const NOTE_BYTES: usize = 5;
    let overhead = copies * entry_bytes(NOTE_BYTES) as usize;
    let bytes: usize = run.iter().map(|publication| publication.content().size() + overhead).sum();
    match context.store.pressure() {
        Pressure::Full
            if when_blocked == WhenBlocked::SkipIfFull && context.has_room_to_spare(bytes) =>
        {
            None
        }
        Pressure::Full => Some(FULL),
        Pressure::Busy => Some(Refusal::Stall),
        Pressure::Fine => {
            (bytes > SMALL_RUN && bytes as u64 > context.store.room()).then_some(FULL)
        }
    }
}

fn placement(queue: QueueId, note: &[u8]) -> Placement<'_> {
    Placement { queue, note, seq: 0 }
}

/// A client whose filters overlap gets one copy, at the highest QoS and with every subscription
/// identifier [MQTT-3.3.4-2, -4].
#[inline]
fn find_targets<'a>(
    targets: &mut Targets<'a>,
    matches: &Matches<'a>,
    qos: QoS,
    retain: bool,
    publisher: Option<&Arc<Outbox>>,
) {
    targets.reserve(matches.subscriptions());
    for subscriber in matches.0.iter().flat_map(|subscribers| subscribers.iter()) {
        let options = match subscriber {
            Subscriber::Group(group)
                if publisher.is_some_and(|it| group.name.is_queue_of(&it.account)) =>
            {
                continue;
            }
            Subscriber::Group(_) => DeliveryOptions::new(qos, retain, 0),
            Subscriber::Session { options, .. }
                if options.no_local && Some(subscriber.key()) == publisher.map(address) =>
            {
                continue;
            }
            Subscriber::Session { options, subscription_id, .. } => {
                let retain = retain && options.retain_as_published;
                DeliveryOptions::new(lower_qos(qos, options.qos), retain, *subscription_id)
            }
        };
        targets.push(Target { subscriber, options, place: Place::NOWHERE });
    }
    if matches.0.len() > 1 {
        targets.sort_unstable_by_key(|target| target.subscriber.key());
        targets.dedup_by(|other, kept| {
            let is_same = other.subscriber.key() == kept.subscriber.key();
            if is_same {
                kept.options.merge(&other.options);
            }
            is_same
        });
    }
}
