//! One message as one queue holds it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::clock::Time;
use crate::message::{Content, Message};
use crate::protocol::{QoS, Reader, Violation, qos_from_bits};
use crate::shared_bodies::SharedBody;
use crate::store::{Journal, Placement, QueueId, Store};

/// It is in one queue or in flight to one client at a time. Whoever takes it out for good has to
/// [`release`] or [`complete`] it, or the store keeps it.
#[derive(Clone)]
// The message is last since it holds the tag of `Option<Entry>`, and is then moved by itself.
#[repr(C)]
pub struct Entry {
    pub options: DeliveryOptions,
    pub place: Place,
    pub message: Message,
}

/// Where an entry is in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub queue: QueueId,
    pub seq: u64,
}

impl Place {
    pub const NOWHERE: Self = Self { queue: QueueId(0), seq: 0 };

    #[inline]
    pub fn is_stored(self) -> bool {
        self.seq != 0
    }

    /// The place of the entry that was stored `count` after this one.
    #[inline]
    pub fn later_by(self, count: usize) -> Self {
        if self.is_stored() { Self { seq: self.seq + count as u64, ..self } } else { self }
    }
}

/// What operators call a job. It stays the same through retries, replays and restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobId(pub u64);

/// How a message is to be delivered to one subscriber.
#[derive(Clone)]
pub struct DeliveryOptions {
    /// The QoS and `RETAIN`. As an enum and a `bool` they would hold the tag of `Option<Entry>`,
    /// and moving one would then take unaligned copies, which cost a tenth of the dealing.
    flags: u16,
    /// For a job that came back to its group, the number of its next attempt. Otherwise 0.
    pub attempt: u16,
    /// 0 for none.
    subscription_id: u32,
    rare: Option<Box<Rare>>,
}

#[derive(Clone, Default)]
struct Rare {
    /// Only what an earlier version stored has any.
    more_subscription_ids: Vec<u32>,
    info: Option<DeadLetterInfo>,
    /// For a delayed job: when its next attempt may begin.
    due: Option<Time>,
    /// Its last attempt timed out or was refused, so it did not end its worker's connection.
    spared_its_worker: bool,
    /// It was stored after entries that are behind it, so its seq does not give its place.
    is_out_of_turn: bool,
    /// What is stored for it is a reference to this.
    shared_body: Option<Arc<SharedBody>>,
    /// Unless its place gives it.
    id: Option<JobId>,
}

impl Rare {
    fn size(&self) -> usize {
        let member = self.info.as_ref().and_then(|info| info.member.as_ref());
        let reason = self.info.as_ref().map_or(0, |info| info.reason.len());
        4 * self.more_subscription_ids.len() + member.map_or(0, String::len) + reason
    }
}

/// How a message became a dead letter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetterInfo {
    pub cause: Cause,
    /// The worker's own words, for [`Cause::Failed`].
    pub reason: String,
    /// The client id of the member that had it last.
    pub member: Option<String>,
    pub time: Time,
    pub expires_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A member answered with this reason code.
    Refused(u8),
    /// It was in flight at QoS 2 when the member's session ended.
    SessionEnded,
    /// No member can take it.
    Undeliverable,
    MaxAttempts,
    GroupEnded,
    /// A worker answered `fail`.
    Failed,
}

impl Entry {
    #[inline]
    pub fn content(&self) -> Content<'_> {
        self.message.content()
    }

    /// What it counts for in every limit.
    #[inline]
    pub fn size(&self) -> usize {
        self.content().size() + self.options.rare.as_deref().map_or(0, Rare::size)
    }

    #[inline]
    pub fn is_qos0(&self) -> bool {
        self.options.qos() == QoS::AtMostOnce
    }

    /// A delayed job expires only once it is due, so that its group sees it go.
    #[inline]
    pub fn expires_at(&self) -> Time {
        match self.options.rare.as_deref() {
            Some(Rare { info: Some(dead_letter), .. }) => dead_letter.expires_at,
            Some(Rare { due: Some(_), .. }) => Time::NEVER,
            _ => self.content().envelope().expires_at,
        }
    }

    /// It comes from the first place where the job was stored, and copies carry it along. `None`
    /// for a job that has been neither stored nor [named](Entry::name_and_copy).
    pub fn id(&self) -> Option<JobId> {
        let Place { queue, seq } = self.place;
        let of_place = || JobId(xxh3_64_with_seed(&seq.to_be_bytes(), queue.0));
        self.options.id().or_else(|| self.place.is_stored().then(of_place))
    }

    /// A copy for an operator to look at. Both have an id from now on.
    pub fn name_and_copy(&mut self) -> Self {
        if self.id().is_none() {
            self.options.set_id(Some(JobId(fastrand::u64(..))));
        }
        self.clone()
    }

    /// Leaves only a stub of a stored message in memory, unless that would save next to nothing.
    pub fn shed(self) -> Self {
        let is_worth_it = self.place.is_stored() && self.content().size() >= 128;
        if is_worth_it { Self { message: self.message.stub(), ..self } } else { self }
    }

    /// For an entry that goes in flight at once, and so is never read back as part of a tail.
    pub(crate) fn set_shared_body(&mut self, body: Arc<SharedBody>) {
        self.options.rare.get_or_insert_default().shared_body = Some(body);
    }

    #[inline]
    fn shared_body(&self) -> Option<&SharedBody> {
        self.options.rare.as_ref()?.shared_body.as_deref()
    }

    /// The size of the body that is stored under its own seq.
    #[inline]
    pub(super) fn stored_size(&self) -> usize {
        self.shared_body().map_or(self.content().size(), |_| SharedBody::REFERENCE_SIZE)
    }

    pub(super) fn store(&mut self, queue: QueueId, journal: &mut Journal<'_>) {
        let note = self.options.note();
        let mut placement = [Placement { queue, note: &note, seq: 0 }];
        match self.shared_body() {
            Some(body) => journal.append(&mut placement, &[&body.reference()]),
            None => self.content().with_stored(|body| journal.append(&mut placement, body)),
        }
        self.place = Place { queue, seq: placement[0].seq };
    }

    pub(super) fn from_stored(
        place: Place,
        note: &[u8],
        message: Message,
    ) -> Result<Self, Violation> {
        Ok(Self { message, options: DeliveryOptions::from_note(note)?, place })
    }
}

/// Tells the store that these entries are no longer needed, though no consumer completed them.
#[inline]
pub fn release<'a>(store: &Store, entries: impl IntoIterator<Item = &'a Entry>) {
    for_each_range(store, entries, Journal::release_range);
}

/// Tells the store that a consumer is done with these entries. Their publishers need then no
/// longer wait for the disk.
#[inline]
pub fn complete<'a>(store: &Store, entries: impl IntoIterator<Item = &'a Entry>) {
    for_each_range(store, entries, Journal::complete);
}

/// Gives `record` the stored entries, those with consecutive seqs together.
#[inline]
fn for_each_range<'a, 'store>(
    store: &'store Store,
    entries: impl IntoIterator<Item = &'a Entry>,
    record: impl Fn(&mut Journal<'store>, QueueId, Range<u64>, u64),
) {
    let mut stored = entries.into_iter().filter(|entry| entry.place.is_stored()).peekable();
    let mut journal = None;
    while let Some(first) = stored.next() {
        let (mut end, mut bytes) = (first.place.later_by(1), first.stored_size());
        while let Some(next) = stored.next_if(|next| next.place == end) {
            (end.seq, bytes) = (end.seq + 1, bytes + next.stored_size());
        }
        let journal = journal.get_or_insert_with(|| store.journal());
        record(journal, end.queue, first.place.seq..end.seq, bytes as u64);
    }
}

const RETAIN: u8 = 0x04;
const DEAD_LETTER: u8 = 0x08;
const DELAYED: u8 = 0x10;
const SPARED_ITS_WORKER: u8 = 0x20;
const HAS_ID: u8 = 0x40;

impl DeliveryOptions {
    #[inline]
    pub fn new(qos: QoS, retain: bool, subscription_id: u32) -> Self {
        let flags = (qos as u8 | if retain { RETAIN } else { 0 }).into();
        Self { flags, attempt: 0, subscription_id, rare: None }
    }

    #[inline]
    pub fn qos(&self) -> QoS {
        match self.flags & 3 {
            0 => QoS::AtMostOnce,
            1 => QoS::AtLeastOnce,
            _ => QoS::ExactlyOnce,
        }
    }

    /// For a job that is being dealt: takes its member's QoS, retain flag and identifier.
    #[inline(always)]
    pub fn readdress(&mut self, member: Self) {
        // They are usually the same, and a part just written would slow the job's next move.
        if (self.flags, self.subscription_id) != (member.flags, member.subscription_id) {
            std::hint::cold_path();
            (self.flags, self.subscription_id) = (member.flags, member.subscription_id);
        }
        if let Some(rare) = &mut self.rare {
            **rare = Rare { id: rare.id, ..Rare::default() };
        }
    }

    pub fn set_qos(&mut self, qos: QoS) {
        self.flags = self.flags & !3 | qos as u16;
    }

    #[inline]
    pub fn retain(&self) -> bool {
        self.flags as u8 & RETAIN != 0
    }

    pub fn of_dead_letter(qos: QoS, info: DeadLetterInfo) -> Self {
        let rare = Rare { info: Some(info), ..Rare::default() };
        Self { rare: Some(Box::new(rare)), ..Self::new(qos, false, 0) }
    }

    #[inline]
    pub fn dead_letter(&self) -> Option<&DeadLetterInfo> {
        self.rare.as_ref()?.info.as_ref()
    }

    /// For a copy of `job` that waits until `due`.
    pub fn of_delayed(qos: QoS, job: &Entry, due: Time) -> Self {
        let spared_its_worker = job.options.spared_its_worker();
        let rare = Some(Box::new(Rare { due: Some(due), spared_its_worker, ..Rare::default() }));
        Self { attempt: job.options.attempt, rare, ..Self::new(qos, false, 0) }
    }

    #[inline]
    pub fn id(&self) -> Option<JobId> {
        self.rare.as_ref()?.id
    }

    #[inline]
    pub fn set_id(&mut self, id: Option<JobId>) {
        if id.is_some() {
            self.rare.get_or_insert_default().id = id;
        }
    }

    pub fn due(&self) -> Option<Time> {
        self.rare.as_ref()?.due
    }

    pub fn clear_due(&mut self) {
        self.rare.iter_mut().for_each(|rare| rare.due = None);
    }

    #[inline]
    pub fn spared_its_worker(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.spared_its_worker)
    }

    pub fn note_worker_spared(&mut self) {
        self.rare.get_or_insert_default().spared_its_worker = true;
    }

    /// Whether the stored note says all that these do. Only that of a delayed job has its attempt.
    pub(super) fn can_be_read_back(&self) -> bool {
        (self.attempt == 0 || self.due().is_some())
            && !self.rare.as_ref().is_some_and(|rare| rare.is_out_of_turn)
    }

    pub(super) fn note_out_of_turn(&mut self) {
        self.rare.get_or_insert_default().is_out_of_turn = true;
    }

    /// Makes one delivery serve another subscription with the same client and identifier too.
    pub fn merge(&mut self, other: &Self) {
        self.flags = (self.flags & 3).max(other.flags & 3) | (self.flags | other.flags) & !3;
    }

    fn add_subscription_id(&mut self, id: u32) {
        match (self.subscription_id, id) {
            (_, 0) => {}
            (0, _) => self.subscription_id = id,
            _ => self.rare.get_or_insert_default().more_subscription_ids.push(id),
        }
    }

    #[inline]
    pub fn has_subscription_id(&self) -> bool {
        self.subscription_id != 0
    }

    pub fn subscription_ids(&self) -> impl Iterator<Item = u32> {
        let more = self.rare.iter().flat_map(|rare| &rare.more_subscription_ids);
        self.has_subscription_id().then_some(self.subscription_id).into_iter().chain(more.copied())
    }

    /// The stored form. docs/storage.md describes it.
    pub fn note(&self) -> SmallVec<[u8; 16]> {
        let mut note = SmallVec::new();
        note.push(self.flags as u8);
        if let Some(info) = self.dead_letter() {
            let member = info.member.as_deref().unwrap_or_default();
            note[0] |= DEAD_LETTER;
            note.push(info.cause.to_byte());
            note.extend(info.time.0.to_be_bytes());
            note.extend(info.expires_at.0.to_be_bytes());
            note.extend((member.len() as u16).to_be_bytes());
            note.extend_from_slice(member.as_bytes());
            if info.cause == Cause::Failed {
                note.extend((info.reason.len() as u16).to_be_bytes());
                note.extend_from_slice(info.reason.as_bytes());
            }
        }
        if let Some(due) = self.due() {
            note[0] |= DELAYED | if self.spared_its_worker() { SPARED_ITS_WORKER } else { 0 };
            note.extend(self.attempt.to_be_bytes());
            note.extend(due.0.to_be_bytes());
        }
        if let Some(JobId(id)) = self.id() {
            note[0] |= HAS_ID;
            note.extend(id.to_be_bytes());
        }
        self.subscription_ids().for_each(|id| note.extend(id.to_be_bytes()));
        note
    }

    fn from_note(note: &[u8]) -> Result<Self, Violation> {
        let mut reader = Reader::new(note);
        let flags = reader.u8()?;
        let mut options = Self::new(qos_from_bits(flags)?, flags & RETAIN != 0, 0);
        if flags & DEAD_LETTER != 0 {
            let cause = Cause::from_byte(reader.u8()?);
            let (time, expires_at) = (Time(reader.u64()?), Time(reader.u64()?));
            let member = Some(reader.string()?).filter(|id| !id.is_empty()).map(String::from);
            let reason = if cause == Cause::Failed { reader.binary()? } else { &[] };
            let reason = String::from_utf8_lossy(reason).into_owned();
            options = Self::of_dead_letter(
                options.qos(),
                DeadLetterInfo { cause, reason, member, time, expires_at },
            );
        }
        if flags & DELAYED != 0 {
            options.attempt = reader.u16()?;
            let rare = options.rare.get_or_insert_default();
            rare.due = Some(Time(reader.u64()?));
            rare.spared_its_worker = flags & SPARED_ITS_WORKER != 0;
        }
        options.set_id((flags & HAS_ID != 0).then(|| reader.u64().map(JobId)).transpose()?);
        while !reader.is_empty() {
            options.add_subscription_id(reader.u32()?);
        }
        Ok(options)
    }
}

impl Cause {
    fn to_byte(self) -> u8 {
        match self {
            Self::SessionEnded => 1,
            Self::Undeliverable => 2,
            Self::MaxAttempts => 3,
            Self::GroupEnded => 4,
            Self::Failed => 5,
            Self::Refused(reason) => reason,
        }
    }

    fn from_byte(byte: u8) -> Self {
        let named = [
            Self::SessionEnded,
            Self::Undeliverable,
            Self::MaxAttempts,
            Self::GroupEnded,
            Self::Failed,
        ];
        named.into_iter().find(|cause| cause.to_byte() == byte).unwrap_or(Self::Refused(byte))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Refused(reason) => return write!(formatter, "refused with reason {reason:#04X}"),
            Self::SessionEnded => "its member's session ended during a QoS 2 delivery",
            Self::Undeliverable => "no member can take it",
            Self::MaxAttempts => "it used up max_attempts",
            Self::GroupEnded => "its group ended",
            Self::Failed => "its worker failed it",
        })
    }
}
