//! Whether every destination of a run, and the store, has room for it.

use super::storing::Storing;
use super::targets::Targets;
use super::{Publisher, Refusal, Router, Subscriber, WhenBlocked};
use crate::clock::Time;
use crate::context::Context;
use crate::message::Publication;
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::{Admission, Consumers};
use crate::store::{Pressure, entry_bytes};

const GROUP_FULL: Refusal =
    Refusal::Full("a group is at its max_backlog, or has no room for dead letters");
const SESSION_FULL: Refusal = Refusal::Full("a subscriber's backlog is at sessions.max_backlog");

/// Asks every destination before any is given anything, so that a refusal is all or nothing.
#[inline]
pub(super) fn admit(
    router: &Router,
    run: &[Publication<'_>],
    targets: &mut Targets<'_>,
    publisher: Publisher<'_>,
    now: Time,
) -> Result<Storing, Refusal> {
    let context = &router.context;
    // Every target bounds the number of copies. Only a will, which may take from the little
    // that a full store spares, needs the exact number.
    let copies = match publisher.when_blocked {
        WhenBlocked::SkipIfFull => {
            let admissions = targets.iter().map(|it| it.admission().check(it.options.qos, now));
            admissions.filter(|it| matches!(it, Admission::Stored { .. })).count()
        }
        _ => targets.len(),
    };
    let mut known_store_refusal = None;
    let mut store_refusal = || {
        *known_store_refusal.get_or_insert_with(|| store_refusal(context, run, copies, publisher))
    };
    let (consumers, mut refusal, mut left_out) = (Consumers::Prompt, None, 0);
    let mut storing = Storing { has_copies: false, must_sync: false, consumers, retains: false };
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
        let own_refusal = router.retained.refusal(run, store_refusal());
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
        || !publisher.originals.is_empty()
        || publisher.when_blocked == WhenBlocked::SkipIfFull
    {
        storing.consumers = Consumers::Absent;
    }
    if left_out > 0 {
        context.metrics.add(Counter::DroppedOverflow, left_out);
    }
    Ok(storing)
}

fn store_refusal(
    context: &Context,
    run: &[Publication<'_>],
    copies: usize,
    Publisher { originals, when_blocked, .. }: Publisher<'_>,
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
        // It frees as much as it takes, and its consumers may be the only ones who can make room.
        Pressure::Full if !originals.is_empty() && !context.store.is_overdrawn() => {
            context.store.overdraw(bytes as u64);
            None
        }
        Pressure::Fine if !originals.is_empty() => None,
        Pressure::Full => Some(FULL),
        Pressure::Busy => Some(Refusal::Stall),
        Pressure::Fine => {
            (bytes > SMALL_RUN && bytes as u64 > context.store.room()).then_some(FULL)
        }
    }
}
