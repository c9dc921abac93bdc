//! A set of the hashes of `divvy-id`s, to which a million may be added in a moment.

use std::hash::BuildHasher;

use hashbrown::hash_table::{Entry, HashTable};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::collections::Seeded;
use crate::protocol::QoS;

/// 96 bits of an id's hash.
pub(super) type Digest = [u8; 12];

/// The ids of QoS 0 messages are kept apart, since such a message may be lost.
#[inline]
pub(super) fn digest(id: &[u8], qos: QoS) -> Digest {
    let [digest @ .., _, _, _, _] =
        xxh3_128_with_seed(id, (qos == QoS::AtMostOnce).into()).to_le_bytes();
    digest
}

/// Keyed, since clients choose the ids.
#[inline]
pub(super) fn hash(digest: &Digest) -> u64 {
    let [front @ .., _, _, _, _] = *digest;
    Seeded::default().hash_one(u64::from_le_bytes(front))
}

const INDEX_BITS: u32 = 20;

/// The index of an entry, and 12 more bits of its digest, which rule most other digests out.
#[derive(Clone, Copy)]
struct Slot(u32);

impl Slot {
    #[inline]
    fn new(&[.., high, low]: &Digest, index: usize) -> Self {
        Self(u32::from(u16::from_be_bytes([high, low])) << INDEX_BITS | index as u32)
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize % Digests::MAX_COUNT
    }

    #[inline]
    fn holds(self, digest: &Digest, entries: &[(Digest, u32)]) -> bool {
        Self::new(digest, self.index()).0 == self.0 && entries[self.index()].0 == *digest
    }
}

/// Digests, each with a number. They lie in the order in which they came, so that the table, which
/// is what each one touches at random, is a quarter of the size and misses the caches less.
#[derive(Default)]
pub(super) struct Digests {
    entries: Vec<(Digest, u32)>,
    slots: HashTable<Slot>,
}

impl Digests {
    pub const MAX_COUNT: usize = 1 << INDEX_BITS;

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// It keeps its memory.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.slots.clear();
    }

    /// The table's own way to grow would read the entries at random.
    pub fn reserve(&mut self, count: usize) {
        let Self { entries, slots } = self;
        if entries.len() + count > slots.capacity() {
            *slots = HashTable::with_capacity(entries.len() + count);
            let rehash = |slot: &Slot| hash(&entries[slot.index()].0);
            for (index, (digest, _)) in entries.iter().enumerate() {
                slots.insert_unique(hash(digest), Slot::new(digest, index), rehash);
            }
        }
    }

    #[inline]
    pub fn get(&self, (digest, own_hash): (&Digest, u64)) -> Option<u32> {
        let slot = self.slots.find(own_hash, |slot| slot.holds(digest, &self.entries))?;
        Some(self.entries[slot.index()].1)
    }

    /// Returns false, and changes nothing, if it has the digest. It has room.
    #[inline]
    pub fn insert(&mut self, (digest, own_hash): (&Digest, u64), number: u32) -> bool {
        let Self { entries, slots } = self;
        let rehash = |slot: &Slot| hash(&entries[slot.index()].0);
        let found = slots.entry(own_hash, |slot| slot.holds(digest, entries), rehash);
        let Entry::Vacant(place) = found else { return false };
        place.insert(Slot::new(digest, entries.len()));
        entries.push((*digest, number));
        true
    }
}
