//! Places in a queue at which its owner has something else to send first.
//!
//! QoS 0 overtakes what is on disk, so a queue is really two lanes, each in order. A fence stands
//! after a number of entries in each, and is reached when those have left, whichever way they go.

use std::collections::VecDeque;

use super::{Entry, Queue};
use crate::store::RangeSet;

/// For QoS 0, and for QoS 1 and 2.
type Lanes<T> = [T; 2];
const RELIABLE: usize = 1;

fn lane(entry: &Entry) -> usize {
    usize::from(!entry.is_qos0())
}

/// A queue has this only while it has a fence.
#[derive(Default)]
pub(super) struct Fences {
    /// Oldest first.
    all: VecDeque<Fence>,
    /// Entries that have been popped, and those that are waiting.
    popped: Lanes<u64>,
    waiting: Lanes<u64>,
    newest_seq: u64,
    next_number: u64,
}

struct Fence {
    /// It also stands for the numbers up to the next fence's.
    number: u64,
    /// What `popped` is when it is reached.
    after: Lanes<u64>,
    /// No stored entry ahead of it has a higher seq, and all behind it do.
    last_seq: u64,
}

impl Fences {
    #[cold]
    pub fn note_push(&mut self, entry: &Entry) {
        self.waiting[lane(entry)] += 1;
        self.newest_seq = self.newest_seq.max(entry.place.seq);
    }

    #[cold]
    pub fn note_pop(&mut self, entry: &Entry) {
        self.waiting[lane(entry)] -= 1;
        self.popped[lane(entry)] += 1;
    }

    /// Entries have left out of turn. `indexes` rise, and say how many were ahead of each.
    fn note_removal(&mut self, lane: usize, indexes: &[u64]) {
        let popped = self.popped[lane];
        self.waiting[lane] -= indexes.len() as u64;
        for after in self.all.iter_mut().map(|fence| &mut fence.after[lane]) {
            *after -= indexes.partition_point(|index| popped + index < *after) as u64;
        }
        // So that there are never more fences than entries to stand between them.
        let mut last = None;
        self.all.retain(|fence| last.replace(fence.after) != Some(fence.after));
    }

    fn add(&mut self, ahead: Lanes<u64>, last_seq: u64) -> u64 {
        // Entries that expire at the front leave past the first fence, which may stand for long.
        while self.is_reached(1) {
            self.all.remove(1);
        }
        let after = [0, RELIABLE].map(|lane| self.popped[lane] + ahead[lane]);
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
}

impl Queue {
    /// Puts a fence after all that is waiting. Returns its number.
    pub fn add_fence(&mut self) -> u64 {
        let fences = self.fences();
        fences.add(fences.waiting, fences.newest_seq)
    }

    /// Puts back a fence in a queue that has just been recovered, those with lower seqs first.
    pub fn restore_fence(&mut self, last_seq: u64) -> u64 {
        let ahead =
            self.tail.as_ref().map_or(0, |it| it.seqs.count_in(0..last_seq.saturating_add(1)));
        self.fences().add([0, ahead], last_seq)
    }

    fn fences(&mut self) -> &mut Fences {
        self.fences.get_or_insert_with(|| {
            let mut fences = Box::<Fences>::default();
            self.head.iter().for_each(|entry| fences.note_push(entry));
            if let Some(tail) = &self.tail {
                fences.waiting[RELIABLE] += tail.seqs.len();
                fences.newest_seq = tail.seqs.ranges().next_back().map_or(0, |seqs| seqs.end - 1);
            }
            fences
        })
    }

    /// Takes away the fences before this one, or all of them.
    pub fn remove_fences_before(&mut self, number: Option<u64>) {
        match self.fences.as_mut().zip(number) {
            Some((fences, number)) => _ = fences.all.drain(..fences.index_of(number)),
            None => self.fences = None,
        }
    }

    #[inline]
    pub fn has_fence(&self) -> bool {
        self.fences.is_some()
    }

    /// Whether nothing is ahead of the first fence.
    #[inline]
    pub fn is_at_fence(&self) -> bool {
        self.fences.as_ref().is_some_and(|fences| fences.is_reached(0))
    }

    /// What [`Queue::restore_fence`] takes, for a durable queue.
    pub fn last_seq_before_fence(&self, number: u64) -> u64 {
        let fence = self.fences.as_ref().and_then(|it| it.all.get(it.index_of(number)));
        fence.map_or(0, |fence| fence.last_seq)
    }

    /// Called before the entries that `is_unwanted` leave the head.
    pub(super) fn move_fences_in_head(&mut self, is_unwanted: impl Fn(&Entry) -> bool) {
        let Some(fences) = &mut self.fences else { return };
        for which in [0, RELIABLE] {
            let entries = self.head.iter().filter(|entry| lane(entry) == which);
            let unwanted = (0..).zip(entries).filter(|(_, entry)| is_unwanted(entry));
            fences.note_removal(which, &Vec::from_iter(unwanted.map(|(index, _)| index)));
        }
    }

    /// Called after these seqs, in rising order, have left the tail and `rest` remains of it.
    pub(super) fn move_fences_in_tail(&mut self, seqs: impl Iterator<Item = u64>, rest: &RangeSet) {
        let Some(fences) = &mut self.fences else { return };
        let mut indexes = Vec::from_iter(seqs);
        let mut ahead = fences.waiting[RELIABLE] - rest.len() - indexes.len() as u64;
        let mut counted_to = 0;
        for index in &mut indexes {
            let seq = *index;
            *index = ahead + rest.count_in(counted_to..seq);
            (ahead, counted_to) = (*index + 1, seq);
        }
        fences.note_removal(RELIABLE, &indexes);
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
