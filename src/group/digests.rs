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

/// Digests, each with a number. They lie in the order in which they came, so that the table, which
/// is what each one touches at random, is a quarter of the size and misses the caches less.
#[derive(Default)]
pub(super) struct Digests {
    entries: Vec<(Digest, u32)>,
    indexes: HashTable<u32>,
}

impl Digests {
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
        self.indexes.clear();
    }

    /// The table's own way to grow would read the entries at random.
    pub fn reserve(&mut self, count: usize) {
        if self.len() + count > self.indexes.capacity() {
            let Self { entries, indexes } = self;
            *indexes = HashTable::with_capacity(entries.len() + count);
            for ((digest, _), index) in entries.iter().zip(0..) {
                indexes.insert_unique(hash(digest), index, |&it| hash(&entries[it as usize].0));
            }
        }
    }

    #[inline]
    pub fn get(&self, (digest, own_hash): (&Digest, u64)) -> Option<u32> {
        let entry = |index: &u32| &self.entries[*index as usize];
        self.indexes.find(own_hash, |index| entry(index).0 == *digest).map(|index| entry(index).1)
    }

    /// Returns false, and changes nothing, if it has the digest.
    #[inline]
    pub fn insert(&mut self, (digest, own_hash): (&Digest, u64), number: u32) -> bool {
        let Self { entries, indexes } = self;
        let of = |index: &u32| &entries[*index as usize].0;
        let found = indexes.entry(own_hash, |index| of(index) == digest, |index| hash(of(index)));
        let Entry::Vacant(place) = found else { return false };
        place.insert(entries.len() as u32);
        entries.push((*digest, number));
        true
    }
}
