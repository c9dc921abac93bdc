//! Messages that have been read back, so that the queues which share a body on disk share it in
//! memory too, and read it once.

use crate::collections::Map;
use crate::message::{LARGE_SIZE, Message};
use crate::store::BodyId;

/// It is trimmed whenever this much has been added, so about twice as much is kept for no one.
const TRIM_BYTES: usize = 4 << 20;
/// What a message takes here beyond its bytes.
const OVERHEAD: usize = 128;
const MAX_MESSAGES: usize = 1 << 17;
const SIGHTING_BITS: usize = 1 << 21;
/// After this many they are all forgotten, so that few are mistaken for another.
const MAX_SIGHTINGS: usize = SIGHTING_BITS / 32;

/// A message stays while some queue or delivery holds it, or it has been asked for lately.
#[derive(Default)]
pub struct MessageCache {
    messages: Map<BodyId, Cached>,
    added_bytes: usize,
    /// A bit for each small body that was read lately. Most are read by one queue only, so one is
    /// not kept until it is read again. Two that share a bit cost only a needless insertion.
    sightings: Vec<u64>,
    sighting_count: usize,
    /// Since the last trim.
    has_new_sightings: bool,
}

struct Cached {
    message: Message,
    /// Since the last trim.
    was_used: bool,
}

impl MessageCache {
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.sightings.is_empty()
    }

    /// It may be a stub, if that is all that has been wanted so far.
    #[inline]
    pub fn get(&mut self, body: BodyId) -> Option<&Message> {
        let cached = self.messages.get_mut(&body)?;
        cached.was_used = true;
        Some(&cached.message)
    }

    /// Notes that a body of this size has been read. Returns whether to [`MessageCache::insert`] it.
    #[inline]
    pub fn wants(&mut self, body: BodyId, size: usize) -> bool {
        if size >= LARGE_SIZE {
            return true;
        }
        if self.sightings.is_empty() || self.sighting_count == MAX_SIGHTINGS {
            (self.sightings, self.sighting_count) = (vec![0; SIGHTING_BITS / 64], 0);
        }
        let index = (body.digest() >> (64 - SIGHTING_BITS.ilog2())) as usize;
        let (word, bit) = (&mut self.sightings[index / 64], 1 << (index % 64));
        let was_seen = *word & bit != 0;
        *word |= bit;
        self.sighting_count += usize::from(!was_seen);
        self.has_new_sightings = true;
        was_seen
    }

    pub fn insert(&mut self, body: BodyId, message: Message) {
        if self.added_bytes >= TRIM_BYTES {
            self.trim();
        }
        self.added_bytes += OVERHEAD + if message.is_stub() { 0 } else { message.content().size() };
        if self.messages.len() < MAX_MESSAGES {
            self.messages.insert(body, Cached { message, was_used: true });
        }
    }

    /// Drops what no one else holds, and no one has asked for since the last trim.
    pub fn trim(&mut self) {
        self.messages.retain(|_, it| std::mem::take(&mut it.was_used) || it.message.is_shared());
        self.messages.shrink_to(2 * self.messages.len());
        self.added_bytes = 0;
        if !std::mem::take(&mut self.has_new_sightings) {
            self.sightings = Vec::new();
        }
    }
}
