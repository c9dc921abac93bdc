//! A set of numbers that mostly come in runs.

use std::collections::BTreeMap;
use std::ops::Range;

/// A set of `u64` kept as merged ranges. It cannot hold `u64::MAX`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeSet {
    /// The lowest run, held inline because most sets have no other. `0..0` in an empty set.
    first: Range<u64>,
    /// The later runs, from start to end.
    rest: BTreeMap<u64, u64>,
    len: u64,
}

impl RangeSet {
    pub fn new() -> Self {
        Self::default()
    }

    /// How many numbers the set holds.
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, number: u64) -> bool {
        self.first.contains(&number)
            || self.rest.range(..=number).next_back().is_some_and(|(_, &end)| number < end)
    }

    pub fn first_range(&self) -> Option<Range<u64>> {
        (!self.is_empty()).then(|| self.first.clone())
    }

    /// The first run at or after `from`, clipped so that it starts no earlier.
    pub fn range_from(&self, from: u64) -> Option<Range<u64>> {
        if from < self.first.end {
            return Some(self.first.start.max(from)..self.first.end);
        }
        match self.rest.range(..=from).next_back() {
            Some((_, &end)) if from < end => Some(from..end),
            _ => self.rest.range(from..).next().map(|(&start, &end)| start..end),
        }
    }

    /// Every run, in rising order.
    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = Range<u64>> + '_ {
        self.first_range().into_iter().chain(self.rest.iter().map(|(&start, &end)| start..end))
    }

    /// Up to `count` of its numbers, after the lowest `skip`.
    pub fn slice(&self, mut skip: u64, count: u64) -> Self {
        let mut slice = Self::new();
        for range in self.ranges() {
            let start = range.start.saturating_add(skip).min(range.end);
            skip -= start - range.start;
            slice.insert_range(start..start.saturating_add(count - slice.len).min(range.end));
            if slice.len == count {
                break;
            }
        }
        slice
    }

    /// How many numbers of `range` the set holds.
    pub fn count_in(&self, range: Range<u64>) -> u64 {
        std::iter::successors(self.range_from(range.start), |run| self.range_from(run.end))
            .take_while(|run| run.start < range.end)
            .map(|run| run.end.min(range.end) - run.start)
            .sum()
    }

    pub fn insert(&mut self, number: u64) {
        self.insert_range(number..number.saturating_add(1));
    }

    pub fn insert_range(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let count = range.end - range.start;
        if self.is_empty() {
            self.first = range;
        } else if self.rest.is_empty() && range.start == self.first.end {
            self.first.end = range.end;
        } else if let Some(mut last) = self.rest.last_entry()
            && *last.get() == range.start
        {
            last.insert(range.end);
        } else {
            self.remove_range(range.clone());
            self.insert_absent(range);
        }
        self.len += count;
    }

    /// Adds a run that overlaps none, joining it to those that it touches.
    fn insert_absent(&mut self, range: Range<u64>) {
        if self.is_empty() {
            self.first = range;
        } else if range.end == self.first.start {
            self.first.start = range.start;
        } else if range.end < self.first.start {
            let displaced = std::mem::replace(&mut self.first, range);
            self.rest.insert(displaced.start, displaced.end);
        } else {
            let end = self.rest.remove(&range.end).unwrap_or(range.end);
            match self.rest.range_mut(..range.start).next_back() {
                Some((_, previous_end)) if *previous_end == range.start => *previous_end = end,
                _ if self.first.end == range.start => self.first.end = end,
                _ => _ = self.rest.insert(range.start, end),
            }
        }
    }

    /// Returns whether the set held `number`.
    pub fn remove(&mut self, number: u64) -> bool {
        self.remove_range(number..number.saturating_add(1)) > 0
    }

    /// Returns how many numbers were removed.
    pub fn remove_range(&mut self, range: Range<u64>) -> u64 {
        let mut removed = 0;
        let mut from = range.start;
        while from < range.end
            && let Some(run) = self.range_from(from)
            && run.start < range.end
        {
            from = run.end.min(range.end);
            removed += from - run.start;
            self.cut(run.start..from);
        }
        self.len -= removed;
        removed
    }

    /// Takes out `part`, which lies within one run.
    fn cut(&mut self, part: Range<u64>) {
        if part == self.first {
            self.first = self.rest.pop_first().map_or(0..0, |(start, end)| start..end);
            if self.rest.is_empty() {
                // An emptied map keeps its root node.
                self.rest = BTreeMap::new();
            }
        } else if part.start == self.first.start {
            self.first.start = part.end;
        } else {
            let (start, end) = match self.rest.range_mut(..=part.start).next_back() {
                Some((&start, end)) => (start, end),
                None => (self.first.start, &mut self.first.end),
            };
            let old_end = std::mem::replace(end, part.start);
            if start == part.start {
                self.rest.remove(&start);
            }
            if part.end < old_end {
                self.rest.insert(part.end, old_end);
            }
        }
    }
}

impl From<Range<u64>> for RangeSet {
    fn from(range: Range<u64>) -> Self {
        let mut set = Self::new();
        set.insert_range(range);
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn behaves_like_a_plain_set() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut set, mut plain) = (RangeSet::new(), BTreeSet::new());
            for _ in 0..150 {
                let start = random.u64(..60);
                let range = start..start + random.u64(..=1 + seed % 12);
                if random.bool() {
                    set.insert_range(range.clone());
                    plain.extend(range);
                } else {
                    let removed = range.clone().filter(|number| plain.remove(number)).count();
                    assert_eq!(set.remove_range(range), removed as u64, "seed {seed}");
                }
                assert!(set.ranges().flatten().eq(plain.iter().copied()), "seed {seed}");
                assert!(set.ranges().zip(set.ranges().skip(1)).all(|(a, b)| a.end < b.start));
                assert_eq!(set.len(), plain.len() as u64);

                let probe = random.u64(..70);
                let next = plain.range(probe..).next().copied();
                assert_eq!(set.contains(probe), plain.contains(&probe));
                assert_eq!(set.range_from(probe).map(|run| run.start), next);
                assert_eq!(set.count_in(probe..75), plain.range(probe..75).count() as u64);
            }
        }
    }

    #[test]
    fn fits_in_48_bytes() {
        assert!(size_of::<RangeSet>() <= 48);
    }
}
