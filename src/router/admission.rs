//! Whether every destination of a run, and the store, has room for it.

use std::cell::OnceCell;

use super::overflow::{self, Verdict};
use super::storing::Storing;
use super::targets::Targets;
use super::{Publisher, Refusal, Router, Subscriber, WhenBlocked};
use crate::clock::Time;
use crate::context::Context;
use crate::events;
use crate::message::Publication;
use crate::metrics::Counter;
use crate::protocol::QoS;
use crate::queue::{Admission, Consumers};
use crate::quota::StoredExcess;
use crate::store::{Pressure, QueueId, Shares, entry_bytes};

/// A run up to this size may overshoot a limit of the store. Its reserve covers that.
const SMALL_RUN: usize = 512 << 10;
/// Flags and one subscription identifier.
const NOTE_BYTES: usize = 5;

/// Asks every destination before any is given anything, so that a refusal is all or nothing.
/// Also returns whether the run has any subscriber.
#[inline]
pub(super) fn admit(
    router: &Router,
    run: &[Publication<'_>],
    targets: &mut Targets<'_>,
    publisher: Publisher<'_>,
    now: Time,
) -> Result<(Storing, bool), Refusal> {
    let context = &router.context;
    // Every target bounds the number of copies. Only a will, which may take from the little
    // that a full store spares, needs the exact number.
    let copies = match publisher.when_blocked {
        WhenBlocked::SkipIfFull => {
            let admissions = targets.iter().map(|it| it.admission().check(it.options.qos(), now));
            admissions.filter(|it| matches!(it, Admission::Stored { .. })).count()
        }
        _ => targets.len(),
    };
    let known_room = OnceCell::new();
    let room = || known_room.get_or_init(|| Room::new(context, run, copies, publisher));
    let (consumers, mut refusal, mut left_out) = (Consumers::Prompt, None, 0);
    let mut storing = Storing { has_copies: false, must_sync: false, consumers, retains: false };
    let (mut has_subscribers, is_acknowledged) = (false, !publisher.originals.is_empty());
    targets.retain(|target| {
        let admission = target.admission();
        let answer = admission.check(target.options.qos(), now);
        let verdict = match answer {
            Admission::InMemory => Verdict::Takes,
            Admission::Closed => Verdict::IsClosed,
            Admission::Stall => Verdict::Refuses(Refusal::Stall),
            Admission::Full => overflow::when_full(target.subscriber, is_acknowledged, now),
            Admission::Stored { queue, .. } => {
                room().verdict((target.subscriber, queue), is_acknowledged, context, now)
            }
        };
        has_subscribers |= !matches!(verdict, Verdict::StopsCollecting);
        let stays = match verdict {
            Verdict::Takes => true,
            Verdict::Refuses(own_refusal) => {
                refusal = refusal.max(Some(own_refusal));
                if own_refusal != Refusal::Stall
                    && publisher.when_blocked == WhenBlocked::SkipIfFull
                    && events::is_event(run[0].content().topic())
                {
                    router.missed_events.note(target.subscriber, now);
                }
                own_refusal == Refusal::Stall
            }
            Verdict::IsClosed => {
                // Or a crash could undo the overflow, and its client never learn of the gap.
                storing.must_sync |=
                    admission.is_durable() && target.options.qos() != QoS::AtMostOnce;
                storing.consumers = Consumers::Absent;
                false
            }
            Verdict::StopsCollecting => false,
        };
        if !stays {
            left_out += run.len();
        } else if let Admission::Stored { queue, durable } = answer {
            target.place.queue = queue;
            storing.has_copies = true;
            storing.must_sync |= durable;
            let consumers = if durable { admission.consumers() } else { Consumers::Absent };
            storing.consumers = storing.consumers.min(consumers);
        }
        stays
    });
    let envelope = run[0].content().envelope();
    if envelope.retain {
        let own_refusal = router.retained.refusal(
            run,
            publisher.user(),
            room().refusal,
            room().shortage.as_ref(),
        );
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
        tracing::warn!(topic = &*topic, cause, "a will or an event did not reach all destinations");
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
    Ok((storing, has_subscribers))
}

/// What the store says to a run.
struct Room {
    refusal: Option<Refusal>,
    shortage: Option<Shares>,
    /// What the run adds to one queue.
    bytes_each: u64,
}

impl Room {
    fn new(
        context: &Context,
        run: &[Publication<'_>],
        copies: usize,
        Publisher { outbox, originals, when_blocked, .. }: Publisher<'_>,
    ) -> Self {
        const FULL: Refusal = Refusal::Full("the disk is full, or at storage.max_size");
        let bodies: usize = run.iter().map(|publication| publication.content().size()).sum();
        let entries = run.len() * entry_bytes(NOTE_BYTES) as usize;
        let bytes = bodies + copies * entries;
        let weighed = if bytes > SMALL_RUN { bytes as u64 } else { 0 };
        let mut shortage = context.store.shortage(weighed);
        // Events would soon use up what a full store spares, which new consumers need too.
        let is_will = when_blocked == WhenBlocked::SkipIfFull && outbox.is_some();
        let refusal = match context.store.pressure() {
            Pressure::Full if is_will && context.has_room_to_spare(bytes) => {
                shortage = None;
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
            Pressure::Fine => (weighed > 0 && weighed > context.store.room()).then_some(FULL),
        };
        if !originals.is_empty() {
            shortage = shortage.map(Shares::for_moving);
        }
        Self { refusal, shortage, bytes_each: (bodies + entries) as u64 }
    }

    /// For a destination that would store the run.
    #[inline]
    fn verdict(
        &self,
        (subscriber, queue): (&Subscriber, QueueId),
        is_acknowledged: bool,
        context: &Context,
        now: Time,
    ) -> Verdict {
        let (run, shortage) = ((self.bytes_each, is_acknowledged), self.shortage.as_ref());
        let excess = context.stored_excess((queue, self.bytes_each), shortage, is_acknowledged);
        let of_user = |excess| overflow::when_user_is_full(subscriber, excess, run, now);
        let of_queue = |shares| overflow::when_short(subscriber, shares, run, now);
        let own = match excess {
            Some(excess @ StoredExcess::OverQuota) => of_user(excess),
            // A queue that is too large itself gives way, rather than hold up its publishers.
            _ => match shortage.map_or(Verdict::Takes, of_queue) {
                Verdict::Takes => excess.map_or(Verdict::Takes, of_user),
                verdict => verdict,
            },
        };
        match (own, self.refusal) {
            (Verdict::Takes, Some(refusal))
            | (Verdict::Refuses(_), Some(refusal @ Refusal::Full(_))) => Verdict::Refuses(refusal),
            (verdict, _) => verdict,
        }
    }
}
