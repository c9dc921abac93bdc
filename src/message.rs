//! An application message: borrowed while it passes through, shared once something keeps it.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smallvec::SmallVec;
use triomphe::ThinArc;

use crate::clock::Time;
use crate::protocol::{QoS, Reader, Violation, qos_from_bits};

/// From this size on, sharing a message costs next to nothing beside copying it.
pub const LARGE_SIZE: usize = 4 << 10;

/// Stands for a client id. It is stored, so it must not change between runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublisherId(pub u64);

impl PublisherId {
    pub fn of(client_id: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(client_id.as_bytes()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub qos: QoS,
    pub retain: bool,
    /// The last moment at which the message may be sent.
    pub expires_at: Time,
    pub publisher: PublisherId,
    received_second: u32,
}

impl Envelope {
    #[inline]
    pub fn new(
        qos: QoS,
        retain: bool,
        expiry_seconds: Option<u32>,
        publisher: PublisherId,
        now: Time,
    ) -> Self {
        let expires_at = expiry_seconds.map_or(Time::NEVER, |seconds| now.after_seconds(seconds));
        Self { qos, retain, expires_at, publisher, received_second: (now.0 / 1_000_000) as u32 }
    }

    /// To the second.
    pub fn received_at(&self) -> Time {
        Time::ZERO.after_seconds(self.received_second)
    }
}

/// The bytes beside it are the topic, a gap, the properties and the payload, as in a PUBLISH.
#[derive(Clone, Copy)]
struct Layout {
    envelope: Envelope,
    topic_size: u16,
    properties_size: u32,
    payload_start: u32,
    size: u32,
    is_pooled: bool,
}

impl Layout {
    #[inline]
    fn new(envelope: Envelope, [topic, properties, payload]: [usize; 3], bytes: &[u8]) -> Self {
        let optional =
            8 * usize::from(envelope.expires_at != Time::NEVER) + 4 * usize::from(properties > 0);
        let size = FIXED_PREFIX + optional + topic + properties + payload;
        Self {
            envelope,
            topic_size: topic as u16,
            properties_size: properties as u32,
            payload_start: (bytes.len() - payload) as u32,
            size: size as u32,
            is_pooled: size >= LARGE_SIZE || envelope.retain,
        }
    }
}

/// A view of a message, wherever its bytes are.
#[derive(Clone, Copy)]
pub struct Content<'a> {
    layout: &'a Layout,
    bytes: &'a [u8],
}

impl<'a> Content<'a> {
    #[inline]
    pub fn envelope(self) -> &'a Envelope {
        &self.layout.envelope
    }

    #[inline]
    pub fn topic(self) -> &'a [u8] {
        &self.bytes[..self.layout.topic_size.into()]
    }

    #[inline]
    pub fn properties(self) -> &'a [u8] {
        let end = self.layout.payload_start as usize;
        &self.bytes[end - self.layout.properties_size as usize..end]
    }

    #[inline]
    pub fn payload(self) -> &'a [u8] {
        &self.bytes[self.layout.payload_start as usize..]
    }

    /// The topic, a gap, the properties and the payload.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// What the message counts for in every limit, which is also its size in the store.
    #[inline]
    pub fn size(self) -> usize {
        self.layout.size as usize
    }

    /// Shows `write` the stored form, in parts. docs/storage.md describes it.
    #[inline]
    pub fn with_stored<R>(self, write: impl FnOnce(&[&[u8]]) -> R) -> R {
        let Layout { envelope, topic_size, properties_size, payload_start, .. } = *self.layout;
        let mut fixed = [0; FIXED_PREFIX];
        fixed[0] = envelope.qos as u8 | if envelope.retain { RETAIN } else { 0 };
        fixed[1..3].copy_from_slice(&topic_size.to_be_bytes());
        fixed[3..11].copy_from_slice(&envelope.publisher.0.to_be_bytes());
        fixed[11..].copy_from_slice(&envelope.received_second.to_be_bytes());
        let mut prefix = SmallVec::<[u8; 32]>::from_slice(&fixed);
        if envelope.expires_at != Time::NEVER {
            prefix[0] |= EXPIRES;
            prefix.extend_from_slice(&envelope.expires_at.0.to_be_bytes());
        }
        if properties_size > 0 {
            prefix[0] |= HAS_PROPERTIES;
            prefix.extend_from_slice(&properties_size.to_be_bytes());
        }
        write(&[&prefix, self.topic(), &self.bytes[(payload_start - properties_size) as usize..]])
    }
}

const FIXED_PREFIX: usize = 15;
const RETAIN: u8 = 0x04;
const EXPIRES: u8 = 0x08;
const HAS_PROPERTIES: u8 = 0x10;

/// A message in one allocation of its own size, so that waiting pins no read buffer.
///
/// A *pooled* message counts once against a memory budget however many hold it: the first holder
/// adds it, and the last takes it off. Any other is charged to each holder, which takes no atomics.
#[derive(Clone)]
pub struct Message(ThinArc<Header, u8>);

struct Header {
    layout: Layout,
    /// Of a pooled message, for each [`Pool`].
    holders: [AtomicU32; 2],
}

/// Which memory budget a holder draws on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    Output,
    Backlog,
}

impl Message {
    /// As the one place that allocates, this has the allocation inlined. A header that went there by
    /// way of the stack would stall the processor for longer than all the rest takes.
    #[inline(never)]
    fn new(layout: &Layout, must_pool: bool, bytes: &[u8]) -> Self {
        let layout = Layout { is_pooled: layout.is_pooled | must_pool, ..*layout };
        Self(ThinArc::from_header_and_slice(Header { layout, holders: Default::default() }, bytes))
    }

    #[inline]
    fn layout(&self) -> &Layout {
        &self.0.header.header.layout
    }

    #[inline]
    pub fn is_pooled(&self) -> bool {
        self.layout().is_pooled
    }

    /// Counts a holder of a pooled message. Returns what to add to the budget.
    pub fn hold(&self, pool: Pool) -> isize {
        let is_first = self.0.header.header.holders[pool as usize].fetch_add(1, Relaxed) == 0;
        if is_first { self.memory() } else { 0 }
    }

    /// Undoes [`Message::hold`]. Returns what to add to the budget, which is 0 or less.
    pub fn let_go(&self, pool: Pool) -> isize {
        let is_last = self.0.header.header.holders[pool as usize].fetch_sub(1, Relaxed) == 1;
        if is_last { -self.memory() } else { 0 }
    }

    /// With its reference count and its length.
    fn memory(&self) -> isize {
        (size_of::<(Header, [usize; 2])>() + self.0.slice.len()) as isize
    }

    #[inline]
    pub fn content(&self) -> Content<'_> {
        Content { layout: self.layout(), bytes: &self.0.slice }
    }

    /// The envelope and the size, without the bytes. It is pooled, so that budgets count only what
    /// it really takes.
    pub fn stub(&self) -> Self {
        let layout =
            Layout { topic_size: 0, properties_size: 0, payload_start: 0, ..*self.layout() };
        Self::new(&layout, true, &[])
    }

    /// An equal message in a new allocation.
    pub fn reallocated(&self) -> Self {
        Self::new(self.layout(), false, &self.0.slice)
    }

    /// The same message, with its whole expiry interval ahead of it if it has one.
    pub fn renewed(&self, now: Time) -> Self {
        let mut layout = *self.layout();
        let Envelope { expires_at, .. } = layout.envelope;
        if expires_at == Time::NEVER {
            return self.clone();
        }
        let seconds = (expires_at - layout.envelope.received_at()).as_secs() as u32;
        let Envelope { qos, retain, publisher, .. } = layout.envelope;
        layout.envelope = Envelope::new(qos, retain, Some(seconds), publisher, now);
        Self::new(&layout, false, &self.0.slice)
    }

    pub fn is_stub(&self) -> bool {
        self.0.slice.is_empty()
    }

    /// Whether it has another handle than this one.
    pub fn is_shared(&self) -> bool {
        ThinArc::strong_count(&self.0) > 1
    }

    pub fn from_stored(stored: &[u8]) -> Result<Self, Violation> {
        Self::parse(stored).map(|(layout, bytes)| Self::new(&layout, false, bytes))
    }

    /// For a body that several queues may come to hold.
    pub fn pooled_from_stored(stored: &[u8]) -> Result<Self, Violation> {
        let (layout, bytes) = Self::parse(stored)?;
        Ok(Self::new(&layout, true, bytes))
    }

    #[inline]
    fn parse(stored: &[u8]) -> Result<(Layout, &[u8]), Violation> {
        let mut reader = Reader::new(stored);
        let (flags, topic_size, publisher) = (reader.u8()?, reader.u16()?, reader.u64()?);
        let envelope = Envelope {
            qos: qos_from_bits(flags)?,
            retain: flags & RETAIN != 0,
            received_second: reader.u32()?,
            expires_at: if flags & EXPIRES != 0 { Time(reader.u64()?) } else { Time::NEVER },
            publisher: PublisherId(publisher),
        };
        let properties_size = if flags & HAS_PROPERTIES != 0 { reader.u32()? } else { 0 };
        let bytes = reader.rest();
        let (topic_size, properties_size) = (usize::from(topic_size), properties_size as usize);
        reader.bytes(topic_size + properties_size)?;
        let layout =
            Layout::new(envelope, [topic_size, properties_size, reader.rest().len()], bytes);
        Ok((layout, bytes))
    }
}

/// Small messages, copied end to end. For many, that is cheaper than a reference to each.
pub struct Copies {
    /// Each with the place of its bytes.
    layouts: Vec<(Layout, Range<u32>)>,
    bytes: Vec<u8>,
}

impl Copies {
    /// `None` if they are few, or not small.
    #[inline]
    pub fn of<'a>(messages: impl ExactSizeIterator<Item = Content<'a>> + Clone) -> Option<Self> {
        const SMALL: usize = 256;
        let (count, size) = (messages.len(), messages.clone().map(|it| it.bytes.len()).sum());
        (count > 2 && size <= count * SMALL).then(|| {
            let mut bytes = Vec::with_capacity(size);
            let copy = |message: Content<'_>| {
                let start = bytes.len() as u32;
                bytes.extend_from_slice(message.bytes);
                (*message.layout, start..bytes.len() as u32)
            };
            Self { layouts: messages.map(copy).collect(), bytes }
        })
    }

    pub fn count(&self) -> usize {
        self.layouts.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Content<'_> {
        let (layout, Range { start, end }) = &self.layouts[index];
        Content { layout, bytes: &self.bytes[*start as usize..*end as usize] }
    }
}

/// A message on its way through the router. QoS 0 goes from buffer to buffer; otherwise the first
/// destination that keeps it makes the one copy that all of them share.
pub struct Publication<'a> {
    layout: Layout,
    bytes: Cow<'a, [u8]>,
    kept: Cell<Option<Message>>,
    must_pool: Cell<bool>,
}

impl<'a> Publication<'a> {
    pub fn new(envelope: Envelope, topic: &[u8], properties: &[u8], payload: &[u8]) -> Self {
        let bytes = [topic, properties, payload].concat();
        Self::laid_out(envelope, bytes.into(), topic.len(), properties.len(), payload.len())
    }

    /// Borrows `bytes`, which start with the topic and end with the properties and the payload.
    #[inline]
    pub fn laid_out(
        envelope: Envelope,
        bytes: Cow<'a, [u8]>,
        topic_size: usize,
        properties_size: usize,
        payload_size: usize,
    ) -> Self {
        let layout = Layout::new(envelope, [topic_size, properties_size, payload_size], &bytes);
        Self { layout, bytes, kept: Cell::new(None), must_pool: Cell::new(false) }
    }

    pub fn into_owned(self) -> Publication<'static> {
        let Self { layout, bytes, kept, must_pool } = self;
        Publication { layout, bytes: bytes.into_owned().into(), kept, must_pool }
    }

    #[inline]
    pub fn content(&self) -> Content<'_> {
        Content { layout: &self.layout, bytes: &self.bytes }
    }

    /// Has the message pooled even if it is small. No destination has kept it yet.
    pub fn pool(&self) {
        self.must_pool.set(true);
    }

    /// For a destination that is one of several.
    #[inline]
    pub fn keep(&self) -> Message {
        let message = self.take();
        self.kept.set(Some(message.clone()));
        message
    }

    /// For the last destination, or the only one.
    #[inline]
    pub fn take(&self) -> Message {
        let copy = || Message::new(&self.layout, self.must_pool.get(), &self.bytes);
        self.kept.take().unwrap_or_else(copy)
    }
}
