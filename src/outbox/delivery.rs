//! One message in flight to a client, and how that ends.

use crate::clock::Time;
use crate::protocol::QoS;
use crate::queue::Entry;

/// Where a delivery came from: one of the session's group memberships, or its own backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source(pub u32);

impl Source {
    pub const OWN: Self = Self(u32::MAX);
}

/// The packet from the client that a delivery waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, so that the tag of `Option<Delivery>` is one too, and moves stay aligned.
#[repr(u32)]
pub enum Awaiting {
    PubAck,
    PubRec,
    PubComp,
}

impl Awaiting {
    #[inline]
    pub(super) fn first(qos: QoS) -> Self {
        if qos == QoS::ExactlyOnce { Self::PubRec } else { Self::PubAck }
    }
}

/// A QoS 1 or 2 message that has been sent to a client, and not fully acknowledged.
pub struct Delivery {
    /// `None` for a job that timed out and went back to its group. Its packet id stays taken.
    /// With `Source::OWN`, `None` is for a job that awaits an explicit answer in its group, or for
    /// a message that is [not kept](Delivery::unkept).
    pub entry: Option<Entry>,
    pub source: Source,
    pub sent_at: Time,
    /// For a job: how many its group had sent to this member, this one included. It may wrap.
    /// For a message that is not kept: its size.
    pub number: u32,
    pub awaiting: Awaiting,
    /// Sent to a member that held almost nothing else, so its round trip includes no queueing.
    pub is_probe: bool,
    /// It may be what brings its workers down. No other job follows it until it is answered.
    pub is_suspect: bool,
    /// Sent on an earlier connection, and not yet on this one.
    pub(super) needs_resend: bool,
}

impl Delivery {
    /// An exchange whose end means nothing to anyone.
    #[inline]
    pub(super) fn exchange_only(qos: QoS, now: Time) -> Self {
        Self::of(None, Awaiting::first(qos), Source::OWN, now)
    }

    /// For a session that ends with its connection, and so is never sent a message again.
    #[inline]
    pub(super) fn unkept(size: usize, qos: QoS, now: Time) -> Self {
        Self { number: size as u32, ..Self::exchange_only(qos, now) }
    }

    #[inline]
    pub(super) fn unkept_size(&self) -> Option<u32> {
        (self.entry.is_none() && self.source == Source::OWN && self.number > 0)
            .then_some(self.number)
    }

    /// Whether its group or the store has to hear of its end.
    #[inline]
    pub(super) fn must_be_reported(&self) -> bool {
        self.source != Source::OWN || self.entry.as_ref().is_some_and(|it| it.place.is_stored())
    }

    #[inline]
    pub(super) fn is_overdue(&self) -> bool {
        self.entry.is_none() && self.source != Source::OWN
    }

    #[inline(always)]
    pub fn labelled(entry: Entry, label: Label, now: Time) -> Self {
        let Label { source, number, is_probe, is_suspect } = label;
        Self { number, is_probe, is_suspect, ..Self::new(entry, source, now) }
    }

    #[inline(always)]
    pub fn new(entry: Entry, source: Source, now: Time) -> Self {
        let awaiting = Awaiting::first(entry.options.qos());
        Self::of(Some(entry), awaiting, source, now)
    }

    #[inline]
    fn of(entry: Option<Entry>, awaiting: Awaiting, source: Source, now: Time) -> Self {
        Self {
            entry,
            source,
            sent_at: now,
            number: 0,
            awaiting,
            is_probe: false,
            is_suspect: false,
            needs_resend: false,
        }
    }
}

/// What a delivery's source has it carry. See the fields of [`Delivery`].
#[derive(Clone, Copy)]
pub struct Label {
    pub source: Source,
    pub number: u32,
    pub is_probe: bool,
    pub is_suspect: bool,
}

impl Label {
    pub const OWN: Self =
        Self { source: Source::OWN, number: 0, is_probe: false, is_suspect: false };
}

/// A delivery that has ended. Its source is told once the outbox is unlocked.
pub struct Finished {
    pub delivery: Delivery,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged,
    Refused(u8),
    /// The connection ended. The oldest unanswered job is the one that may have caused that.
    Returned {
        is_to_blame: bool,
    },
    /// A QoS 2 message that may have been received, so no one else may get it.
    SessionEnded,
    /// The session's new connection cannot take it, or may no longer read it.
    Undeliverable,
}
