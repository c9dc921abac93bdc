//! Writing a run to the store.

use smallvec::SmallVec;

use super::targets::{Target, Targets};
use super::{Publisher, Router, Subscriber};
use crate::clock::Time;
use crate::config::UserId;
use crate::message::Publication;
use crate::protocol::QoS;
use crate::queue::{Consumers, Deferred, Place, RETAINED_QUEUE, marks};
use crate::store::{Placement, QueueId, Wait};

/// What a run needs of the store, as `admit` has worked it out from all of its destinations.
pub(super) struct Storing {
    /// Some destination stores it.
    pub has_copies: bool,
    /// Its acknowledgement promises that it survives a crash.
    pub must_sync: bool,
    /// The slowest forecast among those destinations. It decides whether the write is deferred.
    pub consumers: Consumers,
    pub retains: bool,
}

impl Storing {
    /// Takes the groups out of it, since they store this run themselves.
    pub fn leave_to_groups(&mut self, targets: &mut Targets<'_>) {
        let is_group = |it: &&mut Target<'_>| matches!(it.subscriber, Subscriber::Group(_));
        targets.iter_mut().filter(is_group).for_each(|group| group.place = Place::NOWHERE);
        self.has_copies = targets.iter().any(|target| target.place != Place::NOWHERE);
        self.must_sync &= self.has_copies || self.consumers == Consumers::Absent;
    }
}

/// Stores each message once for all its destinations, in one commit with its packet id.
pub(super) fn store(
    router: &Router,
    run: &[Publication<'_>],
    targets: &mut Targets<'_>,
    publisher: Publisher<'_>,
    storing: &Storing,
    (wait, now): (&mut Wait, Time),
) {
    let is_stored = |target: &Target<'_>| target.place.queue != Place::NOWHERE.queue;
    // Not in a hash table's order, so that the same traffic always writes the same log.
    targets.sort_unstable_by_key(|target| target.place.queue);
    let stored = targets.iter().filter(|target| is_stored(target));
    let notes: SmallVec<[_; 4]> = stored.map(|one| (one.place.queue, one.options.note())).collect();
    let mut copies: SmallVec<[_; 4]> =
        notes.iter().map(|(queue, note)| placement(*queue, note)).collect();
    if storing.consumers == Consumers::Prompt {
        let bodies = Deferred::of(run, Publication::content, Publication::keep);
        let Router { context, .. } = router;
        context.store.defer(&mut copies, (bodies, context.deferral(now)), wait);
    } else {
        append(router, run, &mut copies, publisher, storing, wait);
    }
    let stored = targets.iter_mut().filter(|target| is_stored(target));
    stored.zip(&copies).for_each(|(target, copy)| target.place.seq = copy.seq);
}

/// Leaves in `first` the seqs of the run's first message.
fn append(
    router: &Router,
    run: &[Publication<'_>],
    first: &mut [Placement<'_>],
    publisher: Publisher<'_>,
    storing: &Storing,
    wait: &mut Wait,
) {
    let is_retained = run[0].content().envelope().retain;
    let user = if is_retained { publisher.user() } else { UserId::NOBODY };
    let user_bytes = user.0.to_be_bytes();
    let retained_note = if user == UserId::ANONYMOUS { &[][..] } else { &user_bytes };
    let mut copies = SmallVec::<[_; 4]>::from_slice(first);
    let mut retained = is_retained.then(|| router.retained.write());
    let mut journal = router.context.store.journal();
    if run[0].content().envelope().qos == QoS::AtMostOnce && publisher.originals.is_empty() {
        journal.set_unhurried();
    }
    for (index, publication) in run.iter().enumerate() {
        let content = publication.content();
        let retains = storing.retains && !content.payload().is_empty();
        copies.truncate(first.len());
        copies.extend(retains.then(|| placement(RETAINED_QUEUE, retained_note)));
        if !copies.is_empty() {
            content.with_stored(|body| journal.append(&mut copies, body));
        }
        if let Some(retained) = &mut retained {
            let kept = copies.get(first.len()).map(|copy| (publication.keep(), copy.seq, user));
            retained.replace(content, kept, &mut journal);
        }
        if index == 0 {
            first.iter_mut().zip(&copies).for_each(|(first, copy)| first.seq = copy.seq);
        }
    }
    for &(Place { queue, seq }, size) in publisher.originals {
        journal.release(queue, seq, size);
    }
    if !publisher.originals.is_empty() {
        let sizes = publisher.originals.iter().map(|&(_, size)| size);
        router.context.scheduled_bytes.release(publisher.user(), sizes, &mut journal);
    }
    if let Some(session) = publisher.outbox.and_then(|outbox| outbox.admission.durable_id()) {
        publisher.qos2_ids.iter().for_each(|&id| journal.set_mark(session, marks::received(id), 0));
    }
    if storing.consumers == Consumers::Online {
        journal.await_appended(first, run.len(), wait);
    } else if storing.must_sync || !publisher.qos2_ids.is_empty() {
        wait.add_sync(journal.ticket());
    }
}

fn placement(queue: QueueId, note: &[u8]) -> Placement<'_> {
    Placement { queue, note, seq: 0 }
}
