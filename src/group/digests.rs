//! A set of the hashes of `divvy-id`s, to which a million may be added in a moment.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use prefetch_index::prefetch_index;
use xxhash_rust::xxh3::xxh3_128;

use crate::collections::Seeded;
use crate::protocol::QoS;

/// 96 bits of an id's hash.
pub(super) type Digest = [u8; 12];

/// The ids of QoS 0 messages are kept apart, since such a message may be lost.
#[inline]
pub(super) fn digest(id: &[u8], qos: QoS) -> Digest {
    // Not by a seed: under another seed, a short id has the very hash of one of its neighbours.
    let hash = xxh3_128(id) ^ u128::from(qos == QoS::AtMostOnce);
    let [digest @ .., _, _, _, _] = hash.to_le_bytes();
    digest
}

/// A digest with the hash that gives its place in a table.
#[derive(Clone, Copy)]
pub(super) struct Hashed(pub Digest, u64);

impl Hashed {
    /// Keyed, since clients choose the ids.
    #[inline]
    pub fn new(digest: Digest) -> Self {
        let [front @ .., _, _, _, _] = digest;
        Self(digest, Seeded::default().hash_one(u64::from_le_bytes(front)))
    }
}

/// On average, so that a new digest is seldom taken for one that may be there.
const MAX_PER_BUCKET: usize = 10;

/// A Bloom filter of some entries, and the start of the list of them.
#[derive(Clone, Copy, Default)]
struct Bucket {
    bits: [u64; 3],
    newest: Link,
}

/// One more than an entry's index.
type Link = Option<NonZeroU32>;

/// Two bits in each word. The line goes by the hash's other bits.
#[inline]
fn bits_of(hash: u64) -> [u64; 3] {
    [0, 12, 24].map(|shift| 1 << (hash >> shift & 63) | 1 << (hash >> (shift + 6) & 63))
}

/// One cache line, with a bucket for each generation.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([Bucket; 2]);

struct Entry {
    digest: Digest,
    number: u32,
    older: Link,
}

/// Two generations of digests, each digest with a number.
///
/// They are far larger than the caches. A library's table waits for each miss in turn, which takes
/// longer than all else that is done for a job. Here a new digest nearly always needs one line for
/// both generations, and that is fetched while the rest of its run is hashed.
#[derive(Default)]
pub(super) struct Digests {
    lines: Vec<Line>,
    entries: [Vec<Entry>; 2],
    /// Which of the two generations is the current one.
    current: usize,
}

impl Digests {
    #[inline]
    pub fn current_len(&self) -> usize {
        self.entries[self.current].len()
    }

    #[inline]
    pub fn previous_len(&self) -> usize {
        self.entries[self.current ^ 1].len()
    }

    /// Forgets the previous generation, and keeps about the memory that the current one needed.
    pub fn begin_generation(&mut self) {
        let capacity = capacity_for(self.current_len());
        self.current ^= 1;
        self.entries[self.current].clear();
        self.entries.iter_mut().for_each(|entries| entries.shrink_to(capacity));
        if self.lines.len() > capacity.div_ceil(MAX_PER_BUCKET) {
            return self.rebuild(capacity);
        }
        self.lines.iter_mut().for_each(|line| line.0[self.current] = Bucket::default());
    }

    /// Makes room in the current generation.
    pub fn reserve(&mut self, count: usize) {
        let wanted = self.current_len() + count;
        self.entries[self.current].reserve_exact(capacity_for(wanted) - (wanted - count));
        if wanted > self.lines.len() * MAX_PER_BUCKET {
            self.rebuild(capacity_for(wanted));
        }
    }

    fn rebuild(&mut self, capacity: usize) {
        const RUN: usize = 256;
        self.lines = vec![Line::default(); capacity.div_ceil(MAX_PER_BUCKET)];
        for generation in 0..2 {
            for start in (0..self.entries[generation].len()).step_by(RUN) {
                let run = self.entries[generation][start..].iter().take(RUN);
                let ids = run.map(|entry| Hashed::new(entry.digest));
                let ids = Vec::from_iter(ids.inspect(|id| self.prefetch(id)));
                for (index, id) in (start..).zip(&ids) {
                    self.entries[generation][index].older = self.link(id, generation, index);
                }
            }
        }
    }

    /// Begins to bring the line of this digest into the cache.
    #[inline]
    pub fn prefetch(&self, id: &Hashed) {
        if !self.lines.is_empty() {
            prefetch_index(&self.lines, self.line_of(id));
        }
    }

    #[inline]
    fn line_of(&self, Hashed(_, hash): &Hashed) -> usize {
        (((hash >> 36) * self.lines.len() as u64) >> 28) as usize
    }

    /// Puts the entry with this index first in its bucket. Returns the one that was first.
    #[inline(always)]
    fn link(&mut self, id: &Hashed, generation: usize, index: usize) -> Link {
        let line = self.line_of(id);
        let bucket = &mut self.lines[line].0[generation];
        bucket.bits.iter_mut().zip(bits_of(id.1)).for_each(|(word, bits)| *word |= bits);
        std::mem::replace(&mut bucket.newest, NonZeroU32::new(index as u32 + 1))
    }

    #[inline(always)]
    fn find(&self, id: &Hashed, generation: usize) -> Option<u32> {
        let bucket = &self.lines.get(self.line_of(id))?.0[generation];
        let lacking = bucket.bits.iter().zip(bits_of(id.1)).map(|(word, bits)| bits & !word);
        let mut link = bucket.newest.filter(|_| lacking.fold(0, |all, bits| all | bits) == 0);
        loop {
            let entry = &self.entries[generation][link?.get() as usize - 1];
            if entry.digest == id.0 {
                return Some(entry.number);
            }
            link = entry.older;
        }
    }

    #[inline(always)]
    pub fn get_previous(&self, id: &Hashed) -> Option<u32> {
        self.find(id, self.current ^ 1)
    }

    /// Returns false, and changes nothing, if the current generation has the digest. Room has been
    /// reserved.
    #[inline(always)]
    pub fn insert(&mut self, id: &Hashed, number: u32) -> bool {
        let is_new = self.find(id, self.current).is_none();
        if is_new {
            self.push(id, number);
        }
        is_new
    }

    /// Like `insert`, but if the current generation has the digest, this number now counts.
    #[inline(always)]
    pub fn push(&mut self, id: &Hashed, number: u32) {
        let older = self.link(id, self.current, self.current_len());
        self.entries[self.current].push(Entry { digest: id.0, number, older });
    }
}

fn capacity_for(count: usize) -> usize {
    if count == 0 { 0 } else { count.next_power_of_two() }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_agrees_with_two_maps_as_generations_grow_and_shrink() {
        let (mut random, mut digests) = (fastrand::Rng::with_seed(1), Digests::default());
        let mut previous = HashMap::new();
        for count in [5000, 5000, 5000, 30_000, 100, 5000, 0, 0] {
            let mut current = HashMap::new();
            for number in 0..count {
                let id = digest(&random.u32(..count).to_be_bytes(), QoS::AtLeastOnce);
                digests.reserve(1);
                assert_eq!(digests.get_previous(&Hashed::new(id)), previous.get(&id).copied());
                assert_eq!(digests.insert(&Hashed::new(id), number), !current.contains_key(&id));
                current.entry(id).or_insert(number);
            }
            assert_eq!(
                (digests.current_len(), digests.previous_len()),
                (current.len(), previous.len())
            );
            digests.begin_generation();
            previous = current;
        }
        let [one, other] = &digests.entries;
        assert_eq!(digests.lines.capacity() + one.capacity() + other.capacity(), 0);
    }

    #[test]
    fn digests_with_the_same_hash_are_told_apart() {
        let mut digests = Digests::default();
        let id = |number| Hashed([number; 12], u64::MAX);
        digests.reserve(50);
        assert!((0..50).all(|number| digests.insert(&id(number), number.into())));
        digests.begin_generation();
        assert!((0..50).all(|number| digests.get_previous(&id(number)) == Some(number.into())));
        assert_eq!(digests.get_previous(&id(50)), None);
    }
}
