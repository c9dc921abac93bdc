//! Fences: places in a session's queue at which it has retained messages to send first.
//!
//! QoS 0 is never on disk, so a queue is kept as two sequences, one for each *class* of QoS. A fence
//! counts the entries that are ahead of it in each class, and is reached when those have left,
//! whether they were delivered, expired or dropped.

use std::collections::VecDeque;

use super::Entry;
use crate::store::RangeSet;

/// For QoS 0, and for QoS 1 and 2.
type PerClass<T> = [T; 2];
const RELIABLE: usize = 1;

fn class(entry: &Entry) -> usize {
    usize::from(!entry.is_qos0())
}

/// A queue has this only while it has a fence.
#[derive(Default)]
pub(super) struct Fences {
    /// Oldest first.
    all: VecDeque<Fence>,
    /// Entries that have been popped, and those that are waiting.
    popped: PerClass<u64>,
    waiting: PerClass<u64>,
    newest_seq: u64,
    next_number: u64,
}

struct Fence {
    /// Fences with no entry between them are kept as one, under the first one's number. A later
    /// number is then found as the highest one here that is not above it.
    number: u64,
    /// What `popped` is when it is reached.
    after: PerClass<u64>,
    /// No stored entry ahead of it has a higher seq, and all behind it do.
    last_seq: u64,
}

impl Fences {
    /// For a queue with these entries in memory, and these on disk.
    pub fn new<'a>(
        in_memory: impl Iterator<Item = &'a Entry>,
        tail: Option<&RangeSet>,
    ) -> Box<Self> {
        let mut fences = Box::<Self>::default();
        in_memory.for_each(|entry| fences.note_push(entry));
        if let Some(seqs) = tail {
            fences.waiting[RELIABLE] += seqs.len();
            fences.newest_seq = seqs.ranges().next_back().map_or(0, |seqs| seqs.end - 1);
        }
        fences
    }

    #[cold]
    pub fn note_push(&mut self, entry: &Entry) {
        self.waiting[class(entry)] += 1;
        self.newest_seq = self.newest_seq.max(entry.place.seq);
    }

    #[cold]
    pub fn note_pop(&mut self, entry: &Entry) {
        self.waiting[class(entry)] -= 1;
        self.popped[class(entry)] += 1;
    }

    /// Entries have left out of turn. `indexes` rise, and say how many were ahead of each.
    fn note_removal(&mut self, class: usize, indexes: &[u64]) {
        let popped = self.popped[class];
        self.waiting[class] -= indexes.len() as u64;
        for after in self.all.iter_mut().map(|fence| &mut fence.after[class]) {
            *after -= indexes.partition_point(|index| popped + index < *after) as u64;
        }
        // So that there are never more fences than entries to stand between them.
        let mut last = None;
        self.all.retain(|fence| last.replace(fence.after) != Some(fence.after));
    }

    fn add(&mut self, ahead: PerClass<u64>, last_seq: u64) -> u64 {
        // Entries that expire at the front leave past the first fence, which may stand for long.
        while self.is_reached(1) {
            self.all.remove(1);
        }
        let after = [0, RELIABLE].map(|class| self.popped[class] + ahead[class]);
        if self.all.back().is_none_or(|last| last.after != after) {
            self.all.push_back(Fence { number: self.next_number, after, last_seq });
        }
        self.next_number += 1;
        self.next_number - 1
    }

    fn is_reached(&self, index: usize) -> bool {
        self.all.get(index).is_some_and(|fence| (0..2).all(|it| self.popped[it] >= fence.after[it]))
    }

    fn index_of(&self, number: u64) -> usize {
        self.all.partition_point(|fence| fence.number <= number).saturating_sub(1)
    }

    /// Puts a fence after all that is waiting. Returns its number.
    pub fn add_last(&mut self) -> u64 {
        self.add(self.waiting, self.newest_seq)
    }

    /// Puts a fence after the first `ahead` stored entries. Returns its number.
    pub fn restore(&mut self, ahead: u64, last_seq: u64) -> u64 {
        self.add([0, ahead], last_seq)
    }

    pub fn remove_before(&mut self, number: u64) {
        self.all.drain(..self.index_of(number));
    }

    #[inline]
    pub fn is_first_reached(&self) -> bool {
        self.is_reached(0)
    }

    pub fn last_seq_before(&self, number: u64) -> u64 {
        self.all.get(self.index_of(number)).map_or(0, |fence| fence.last_seq)
    }

    /// Called before the entries from `start` on that `is_unwanted` leave memory.
    pub fn note_removal_from_memory<'a>(
        &mut self,
        in_memory: impl Iterator<Item = &'a Entry> + Clone,
        start: usize,
        is_unwanted: impl Fn(&Entry) -> bool,
    ) {
        for which in [0, RELIABLE] {
            let entries = in_memory.clone().enumerate().filter(|(_, entry)| class(entry) == which);
            let unwanted =
                (0..).zip(entries).filter(|(_, (at, entry))| *at >= start && is_unwanted(entry));
            self.note_removal(which, &Vec::from_iter(unwanted.map(|(index, _)| index)));
        }
    }

    /// Called after these seqs, in rising order, have left the tail and `rest` remains of it.
    pub fn note_removal_from_tail(&mut self, seqs: impl Iterator<Item = u64>, rest: &RangeSet) {
        let mut indexes = Vec::from_iter(seqs);
        let mut ahead = self.waiting[RELIABLE] - rest.len() - indexes.len() as u64;
        let mut counted_to = 0;
        for index in &mut indexes {
            let seq = *index;
            *index = ahead + rest.count_in(counted_to..seq);
            (ahead, counted_to) = (*index + 1, seq);
        }
        self.note_removal(RELIABLE, &indexes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As when a client subscribes again and again without reading, and messages expire meanwhile.
    #[test]
    fn fences_do_not_pile_up_while_entries_leave_past_the_first() {
        let mut fences = Fences::default();
        let first = fences.add([0, 0], 0);
        for seq in 1..=1000 {
            fences.add([0, 1], seq);
            fences.popped[RELIABLE] += 1;
        }
        let last = fences.add([0, 1], 1001);
        assert_eq!(fences.all.len(), 2);
        assert_eq!([first, last - 1, last].map(|number| fences.index_of(number)), [0, 0, 1]);
    }
}
