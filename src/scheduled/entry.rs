//! One scheduled message.

use std::fmt;
use std::str::FromStr;

use smallvec::SmallVec;

use crate::clock::Time;
use crate::config::UserId;
use crate::message::{Envelope, Message, Publication};
use crate::protocol::Reader;
use crate::queue::Place;
use crate::store::entry_bytes;

/// What a message takes on disk beside its own size.
pub(super) const OVERHEAD_BYTES: u64 = entry_bytes(size_of::<Id>() + size_of::<UserId>());

/// Names a message for as long as it is scheduled, and sorts in the order of publishing: by due
/// time, then by arrival. It starts the note of the message's entry in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    due: Time,
    number: u64,
}

impl Id {
    pub const MIN: Self = Self { due: Time::ZERO, number: 0 };
    pub const MAX: Self = Self::last_at(Time::NEVER);

    pub(super) fn new(due: Time, number: u64) -> Self {
        Self { due, number }
    }

    /// Sorts after every message that is due by then.
    pub(super) const fn last_at(due: Time) -> Self {
        Self { due, number: u64::MAX }
    }

    pub fn due(self) -> Time {
        self.due
    }

    pub(super) fn number(self) -> u64 {
        self.number
    }

    pub(super) fn to_note(self, user: UserId) -> SmallVec<[u8; 24]> {
        let user = (user != UserId::NOBODY).then_some(user.0);
        [self.due.0, self.number].into_iter().chain(user).flat_map(u64::to_be_bytes).collect()
    }

    fn from_note(note: &[u8]) -> Option<(Self, UserId)> {
        let mut reader = Reader::new(note);
        let id = Self { due: Time(reader.u64().ok()?), number: reader.u64().ok()? };
        Some((id, reader.u64().map_or(UserId::NOBODY, UserId)))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:x}-{:x}", self.due.0, self.number)
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let parts = text.split_once('-').and_then(|(due, number)| hex(due).zip(hex(number)));
        let (due, number) = parts.ok_or("that is not the id of a scheduled message")?;
        Ok(Self { due: Time(due), number })
    }
}

pub struct Entry {
    pub id: Id,
    /// Its topic is the one that it will be published to.
    pub message: Message,
    pub(super) place: Place,
    /// Whose quota it uses.
    pub(super) user: UserId,
}

impl Entry {
    pub(super) fn from_stored(place: Place, note: &[u8], body: &[u8]) -> Option<Self> {
        let (id, user) = Id::from_note(note)?;
        Some(Self { id, message: Message::from_stored(body).ok()?, place, user })
    }

    pub(super) fn size(&self) -> usize {
        self.message.content().size()
    }

    pub(super) fn envelope(&self) -> &Envelope {
        self.message.content().envelope()
    }

    /// It counts as received now, or its delay would show as the age of a backlog. Its expiry has
    /// been running since it came [MQTT-3.3.2-6].
    pub(super) fn to_publication(&self, now: Time) -> Publication<'static> {
        let (content, old) = (self.message.content(), self.envelope());
        let mut envelope = Envelope::new(old.qos, old.retain, None, old.publisher, now);
        envelope.expires_at = old.expires_at;
        Publication::new(envelope, content.topic(), content.properties(), content.payload())
    }
}
