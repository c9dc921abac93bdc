//! A set of the hashes of `divvy-id`s, to which a million may be added in a moment.

use std::hash::BuildHasher;
use std::hint::black_box;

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
const SLOTS_PER_LINE: usize = 16;
/// On average, so that few lines are full.
const MAX_PER_LINE: usize = 11;

/// One cache line of the table, filled from the front. A slot is 0, or else a *tag* of a digest's
/// bits above the index of its entry.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([u32; SLOTS_PER_LINE]);

#[inline]
fn tag(&[.., high, low]: &Digest) -> u32 {
    u32::from(u16::from_be_bytes([high, low]) | 1) << INDEX_BITS
}

impl Line {
    /// Without a branch, which would often be mispredicted.
    #[inline]
    fn count(&self, is_counted: impl Fn(u32) -> bool) -> usize {
        self.0.iter().map(|&slot| u32::from(is_counted(slot))).sum::<u32>() as usize
    }
}

/// Digests, each with a number.
///
/// Its table is far larger than the caches. A library's waits for each miss in turn, which takes
/// longer than all else that is done for a job. Here a digest has one line, and those of a whole
/// run are fetched together.
#[derive(Default)]
pub(super) struct Digests {
    entries: Vec<(Digest, u32)>,
    lines: Vec<Line>,
}

/// What a search has come to: an entry's index, or the line and the slot where it would go.
type Found = Result<usize, (usize, usize)>;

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
        self.lines.fill(Line::default());
    }

    pub fn reserve(&mut self, count: usize) {
        let wanted = self.len() + count;
        if wanted <= self.lines.len() * MAX_PER_LINE {
            return;
        }
        let capacity = wanted.next_power_of_two();
        self.lines = vec![Line::default(); capacity.div_ceil(MAX_PER_LINE)];
        let entries = std::mem::replace(&mut self.entries, Vec::with_capacity(capacity));
        for run in entries.chunks(256) {
            let hashes = Vec::from_iter(run.iter().map(|(digest, _)| hash(digest)));
            self.fetch(&hashes);
            run.iter().zip(hashes).for_each(|(it, hash)| _ = self.insert((&it.0, hash), it.1));
        }
    }

    /// Brings the lines of these hashes into the cache.
    #[inline]
    pub fn fetch(&self, hashes: &[u64]) {
        let lines = hashes.iter().filter_map(|&hash| self.lines.get(self.line_of(hash)));
        black_box(lines.fold(0, |all, line| all | line.0[0]));
    }

    #[inline]
    fn line_of(&self, hash: u64) -> usize {
        (((hash >> 32) * self.lines.len() as u64) >> 32) as usize
    }

    /// The table has a line that is not full.
    #[inline(always)]
    fn find(&self, (digest, hash): (&Digest, u64)) -> Found {
        let (mut at, tag) = (self.line_of(hash), tag(digest));
        let has_tag = |slot: u32| (slot ^ tag) >> INDEX_BITS == 0;
        loop {
            let line = &self.lines[at];
            if line.count(has_tag) > 0 {
                let tagged = line.0.iter().filter(|&&slot| has_tag(slot));
                let mut indexes = tagged.map(|slot| (slot ^ tag) as usize);
                if let Some(index) = indexes.find(|&index| self.entries[index].0 == *digest) {
                    return Ok(index);
                }
            }
            match line.count(|slot| slot != 0) {
                SLOTS_PER_LINE => at = (at + 1) % self.lines.len(),
                slot => return Err((at, slot)),
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, id: (&Digest, u64)) -> Option<u32> {
        let index = (!self.is_empty()).then(|| self.find(id).ok())??;
        Some(self.entries[index].1)
    }

    /// Returns false, and changes nothing, if it has the digest. Room has been reserved.
    #[inline(always)]
    pub fn insert(&mut self, id: (&Digest, u64), number: u32) -> bool {
        let Err((line, slot)) = self.find(id) else { return false };
        self.lines[line].0[slot] = tag(id.0) | self.len() as u32;
        self.entries.push((*id.0, number));
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_map_through_growth_and_clearing() {
        let (mut random, mut digests) = (fastrand::Rng::with_seed(1), Digests::default());
        for count in [60_000, 100] {
            let mut model = HashMap::new();
            for number in 0..count {
                let id = digest(&random.u32(..count).to_be_bytes(), QoS::AtLeastOnce);
                let known = model.get(&id).copied();
                assert_eq!(digests.get((&id, hash(&id))), known);
                digests.reserve(1);
                assert_eq!(digests.insert((&id, hash(&id)), number), known.is_none());
                model.entry(id).or_insert(number);
            }
            assert_eq!(digests.len(), model.len());
            digests.clear();
        }
    }

    #[test]
    fn digests_of_one_line_and_tag_spill_into_the_next_lines_and_round_the_end() {
        let (mut digests, ids) =
            (Digests::default(), (0..50).map(|n| [n, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]));
        digests.reserve(50);
        assert!(ids.clone().all(|id| digests.insert((&id, u64::MAX), id[0].into())));
        assert!(ids.clone().all(|id| digests.get((&id, u64::MAX)) == Some(id[0].into())));
    }
}
